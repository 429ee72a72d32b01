//! ZIP and gzipped tar archives, read in memory so that nothing unchecked reaches the disk.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io::{Cursor, Read};
use std::path::Path;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::tree::{EntryKind, InMemoryTree, SourceFile};
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::path::RelPath;
use crate::base::portable;
use crate::skill::limits::{self, FILE_BYTES, SKILL_BYTES, SKILL_FILES};

/// The largest archive, as it is stored or sent.
pub const PACKED_BYTES: u64 = 64 << 20;

/// Whether a path ends as an archive's name does.
pub fn is_named(path: &str) -> bool {
    stem(path).len() < path.len()
}

/// A name without its archive's ending, if it has one.
pub fn stem(name: &str) -> &str {
    let before = |ending: &&str| {
        let (stem, rest) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        rest.eq_ignore_ascii_case(ending).then_some(stem)
    };
    [".zip", ".skill", ".tar.gz", ".tgz"].iter().find_map(before).unwrap_or(name)
}

/// Reads an archive file into memory, checking its entries.
pub fn open(path: &Path) -> Result<InMemoryTree> {
    if fs_err::metadata(path)?.len() > PACKED_BYTES {
        return Err(limits::too_large("the archive", PACKED_BYTES));
    }
    unpack(&fs_err::read(path)?)
}

fn invalid(cause: impl Display) -> Error {
    Error::new(ErrorCode::InvalidArchive, format!("the archive was refused: {cause}"))
        .hint("ask its author for a valid archive")
}

/// The error for an archive that its decoder refused.
fn unreadable(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    invalid(&cause).caused_by(cause)
}

/// Whether the bytes start with gzip's signature.
pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// Unpacks an archive in memory. The format is detected from its first bytes, since servers often
/// give a generic content type.
pub fn unpack(bytes: &[u8]) -> Result<InMemoryTree> {
    let mut entries = ArchiveEntries::default();
    match bytes {
        [b'P', b'K', ..] => entries.read_zip(bytes)?,
        _ if is_gzip(bytes) => entries.read_tar(bytes)?,
        _ => return Err(invalid("it is neither ZIP nor gzip")),
    }
    Ok(without_macos_metadata(
        entries.files.into_iter().map(|(path, (kind, file))| (path, kind, file)).collect(),
    ))
}

/// Builds a tree of an archive's entries, leaving out those in which macOS keeps the attributes of
/// other files. A `._` file is one if it has AppleDouble's signature or lies beside its namesake.
pub fn without_macos_metadata(entries: Vec<(RelPath, EntryKind, SourceFile)>) -> InMemoryTree {
    let has_namesake = |path: &RelPath, name| {
        let namesake = path.parent().resolve(name);
        namesake.is_some_and(|namesake| {
            entries.iter().any(|(other, ..)| other.below(&namesake).is_some())
        })
    };
    let metadata = entries.iter().filter(|(path, _, file)| {
        path.parts().any(|part| part == "__MACOSX")
            || path.file_name().strip_prefix("._").is_some_and(|name| {
                file.bytes.starts_with(&[0, 5, 0x16, 7]) || has_namesake(path, name)
            })
    });
    let paths = metadata.map(|(path, ..)| path.clone()).collect();
    InMemoryTree::new(entries).omitting(&paths)
}

/// Packs files as a gzipped tar. The same files always give the same bytes, because no time, owner
/// or disk order is kept.
pub fn pack(files: &BTreeMap<RelPath, SourceFile>) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, file) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(file.bytes.len() as u64);
        header.set_mode(if file.executable { 0o755 } else { 0o644 });
        header.set_mtime(0);
        header.set_entry_type(tar::EntryType::Regular);
        archive.append_data(&mut header, path.as_str(), &file.bytes[..])?;
    }
    Ok(archive.into_inner()?.finish()?)
}

/// The entries read from an archive so far, with what is needed to check limits and name
/// collisions.
#[derive(Default)]
struct ArchiveEntries {
    files: BTreeMap<RelPath, (EntryKind, SourceFile)>,
    /// Every file and folder, by its name in lower case.
    spellings: HashMap<String, RelPath>,
    bytes: u64,
}

impl ArchiveEntries {
    fn read_zip(&mut self, bytes: &[u8]) -> Result<()> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(unreadable)?;
            let (name, mode) = (name(entry.name_raw())?, entry.unix_mode().unwrap_or(0));
            let kind = if entry.is_symlink() { EntryKind::Link } else { EntryKind::File };
            if !name.ends_with(['/', '\\']) && !name.starts_with("__MACOSX/") {
                self.add(&name, kind, mode, entry)?;
            }
        }
        Ok(())
    }

    fn read_tar(&mut self, bytes: &[u8]) -> Result<()> {
        // Headers count too, or endless empty entries would cost nothing.
        let mut stream = MultiGzDecoder::new(bytes).take(SKILL_BYTES + FILE_BYTES);
        let read = self.add_all(tar::Archive::new(&mut stream));
        if stream.limit() == 0 {
            return Err(limits::too_large("the unpacked archive", SKILL_BYTES));
        }
        read
    }

    fn add_all(&mut self, mut archive: tar::Archive<impl Read>) -> Result<()> {
        for entry in archive.entries().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = name(&entry.path_bytes())?;
            let (mode, target) = (
                entry.header().mode().unwrap_or(0),
                entry.link_name_bytes().unwrap_or_default().into_owned(),
            );
            match entry.header().entry_type() {
                tar::EntryType::Regular | tar::EntryType::Continuous => {
                    self.add(&name, EntryKind::File, mode, entry)?
                }
                tar::EntryType::Symlink => self.add(&name, EntryKind::Link, 0, &target[..])?,
                tar::EntryType::Link => {
                    let first = checked(&String::from_utf8_lossy(&target))?;
                    let (_, file) = self
                        .files
                        .get(&first)
                        .ok_or_else(|| invalid(format_args!("{name} links to no file in it")))?;
                    self.add(&name, EntryKind::File, mode, &file.bytes.clone()[..])?;
                }
                _ => drop(checked(&name)?),
            }
        }
        // Only the end of the stream holds gzip's checksum.
        std::io::copy(&mut archive.into_inner(), &mut std::io::sink()).map(drop).map_err(unreadable)
    }

    fn add(&mut self, name: &str, kind: EntryKind, mode: u32, content: impl Read) -> Result<()> {
        let path = checked(name)?;
        let mut bytes = Vec::new();
        content.take(FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        self.bytes += bytes.len() as u64;
        if bytes.len() as u64 > FILE_BYTES {
            return Err(limits::too_large(path, FILE_BYTES));
        }
        if self.bytes > SKILL_BYTES {
            return Err(limits::too_large("the unpacked archive", SKILL_BYTES));
        }
        if self.files.len() == SKILL_FILES {
            return Err(limits::exceeded(format_args!(
                "the archive is over the limit of {SKILL_FILES} files"
            )));
        }
        if kind == EntryKind::Link
            && path.parent().resolve(&String::from_utf8_lossy(&bytes)).is_none()
        {
            return Err(invalid(format_args!("the link {path} leads out of it")));
        }
        for part in path.ancestors().filter(|part| *part == path || !part.is_root()) {
            let earlier = self.spellings.insert(portable::folded(&part), part.clone());
            // Only a folder may be named twice, and only in the same spelling.
            if let Some(earlier) = earlier.filter(|earlier| {
                *earlier != part || part == path || self.files.contains_key(earlier)
            }) {
                return Err(invalid(format_args!("{earlier} and {path} collide on some systems")));
            }
        }
        self.files.insert(path, (kind, SourceFile { bytes, executable: mode & 0o100 != 0 }));
        Ok(())
    }
}

/// Decodes an entry's name. It must be UTF-8, since an archive does not name any older encoding.
fn name(bytes: &[u8]) -> Result<String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| {
        invalid(format_args!("the name {} is not UTF-8", String::from_utf8_lossy(bytes)))
    })
}

/// An entry's path, unless it leads out of the archive. Backslashes, which Windows tools write,
/// count as separators.
fn checked(name: &str) -> Result<RelPath> {
    let name = name.replace('\\', "/");
    let is_plain = name.split('/').all(|part| part != "..") && name.chars().nth(1) != Some(':');
    let path = if is_plain { RelPath::new(&name) } else { None };
    path.ok_or_else(|| invalid(format_args!("the path {name} leads out of it")))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::source::tree::FileTree;

    fn zip(names: &[&str], link: Option<&str>) -> Vec<u8> {
        let (mut archive, options) = (
            zip::ZipWriter::new(Cursor::new(Vec::new())),
            zip::write::SimpleFileOptions::default(),
        );
        for name in names {
            archive.start_file(*name, options).unwrap();
            archive.write_all(b"text").unwrap();
        }
        link.iter().for_each(|target| archive.add_symlink("link", *target, options).unwrap());
        archive.finish().unwrap().into_inner()
    }

    #[test]
    fn what_escapes_or_collides_is_refused() {
        assert!(unpack(&zip(&["a/x", "a/y"], Some("a/x"))).is_ok());
        for names in [
            &["../x"][..],
            &["/x"],
            &["a\\..\\..\\x"],
            &["C:/x"],
            &["x", "X"],
            &["a/x", "A/y"],
            &["a", "a/x"],
        ] {
            assert_eq!(
                unpack(&zip(names, None)).err().unwrap().code,
                ErrorCode::InvalidArchive,
                "{names:?}"
            );
        }
        assert!(unpack(&zip(&["x"], Some("../x"))).is_err());
    }

    #[test]
    fn macos_metadata_is_only_in_the_tree_of_the_first_release() {
        let tree = unpack(&zip(&["a/x", "a/._x", "._a", "a/._own", "a/__MACOSX/y"], None)).unwrap();
        let has = |tree: &dyn FileTree| {
            ["a/x", "a/._own", "a/._x", "._a", "a/__MACOSX"]
                .map(|path| tree.kind(&RelPath::new(path).unwrap()).unwrap().is_some())
        };
        assert_eq!(has(&tree), [true, true, false, false, false]);
        assert_eq!(has(&*std::sync::Arc::new(tree).as_first_release().unwrap()), [true; 5]);
    }

    #[test]
    fn packing_keeps_modes_and_a_cut_archive_is_refused() {
        let path = RelPath::new("scripts/run.sh").unwrap();
        let packed = pack(
            &[(path.clone(), SourceFile { bytes: b"echo".to_vec(), executable: true })].into(),
        )
        .unwrap();
        assert!(unpack(&packed).unwrap().read(&path, 9).unwrap().executable);
        assert!(unpack(&packed[..packed.len() - 4]).is_err());
    }
}
