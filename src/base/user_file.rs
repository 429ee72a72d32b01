//! Rewrites a file that the user owns: atomically, durably, and keeping its links and permissions.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::digest::Digest;
use super::durable::sync_folder;
use super::error::{Error, ErrorCode, IfFound, Result};
use super::lock::FileLock;
use super::rename;
use super::stamp::FileStamp;

/// How the name of a file that holds new content until its rename begins and ends.
pub const STAGED_PREFIX: &str = ".spm-";
const STAGED_SUFFIX: &str = ".tmp";

/// A file that is locked against other runs of spm until this is dropped.
pub struct UserFile {
    path: PathBuf,
    /// The end of any chain of links, so that a link into dotfiles stays a link.
    target: PathBuf,
    _lock: FileLock,
}

impl UserFile {
    /// Locks the file. The lock file goes in `locks`, to leave nothing in the user's folder.
    pub fn lock(path: &Path, locks: &Path) -> Result<Self> {
        let target = follow_links(path)?;
        let _lock = FileLock::acquire(&locks.join(Digest::of_path(&target)))?;
        Ok(Self { path: path.to_owned(), target, _lock })
    }

    /// Reads the file, or returns `None` if it does not exist.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        Ok(fs_err::read(&self.target).if_found()?)
    }

    /// Whether the file holds exactly `parts`, one after another; for `None`, whether it is absent.
    pub fn holds(&self, parts: Option<&[&[u8]]>) -> Result<bool> {
        if follow_links(&self.path)? != self.target {
            return Ok(false);
        }
        let (mut file, parts) = match (fs_err::File::open(&self.target).if_found()?, parts) {
            (Some(file), Some(parts)) => (file, parts),
            (file, parts) => return Ok(file.is_none() && parts.is_none()),
        };
        let (stamp, mut buffer) = (FileStamp::of(&file.metadata()?), vec![0; 64 * 1024]);
        for expected in parts.iter().flat_map(|part| part.chunks(64 * 1024)) {
            let found = &mut buffer[..expected.len()];
            match file.read_exact(found) {
                Ok(()) if found == expected => {}
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error)?,
                _ => return Ok(false),
            }
        }
        // Reading a large file takes a while, so its metadata is compared once more at the end.
        Ok(file.read(&mut buffer)? == 0
            && self.target.metadata().is_ok_and(|now| FileStamp::of(&now) == stamp))
    }

    /// Replaces the content as [`replace`] does, and says whether it did. `may_rename` is asked
    /// once the new content is ready, and can call the replacement off.
    pub fn replace_if(
        &self,
        parts: &[&[u8]],
        may_rename: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        let staged = stage(&self.target, parts)?;
        if !may_rename()? {
            return Ok(false);
        }
        commit(staged, &self.target).map(|()| true)
    }

    /// Removes the file durably. If the path is a link, its target is removed.
    pub fn remove(&self) -> Result<()> {
        fs_err::remove_file(&self.target)?;
        Ok(sync_folder(folder_of(&self.target))?)
    }
}

/// Replaces a file's content atomically, keeping its mode and owner. A failure leaves the old
/// content, and success means that the new content survives a power cut.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    commit(stage(path, &[bytes])?, path)
}

/// Whether a file of this name holds content that [`replace`] was about to rename. A kill leaves it
/// behind, in a folder that may be a skill's.
pub fn is_staged(name: &str) -> bool {
    name.starts_with(STAGED_PREFIX) && name.ends_with(STAGED_SUFFIX)
}

/// Writes and syncs the new content beside `path`.
fn stage(path: &Path, parts: &[&[u8]]) -> Result<tempfile::NamedTempFile> {
    let folder = folder_of(path);
    let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
    fs_err::create_dir_all(folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)?;
    let write = || {
        let existing = path.metadata().if_found()?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        if existing.is_none() {
            // The umask narrows this, as for any new file.
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        }
        let mut file = builder.prefix(STAGED_PREFIX).suffix(STAGED_SUFFIX).tempfile_in(folder)?;
        if let Some(existing) = existing {
            if existing.permissions().readonly() {
                let kind = io::ErrorKind::PermissionDenied;
                return Err(io::Error::new(kind, "the file is read-only"));
            }
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away, and only under root would the owner change.
                let _ = fchown(&file, Some(existing.uid()), Some(existing.gid()));
            }
            file.as_file().set_permissions(existing.permissions())?;
        }
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.as_file().sync_all()?;
        Ok(file)
    };
    write().map_err(|error| cannot_write(path, error))
}

fn commit(staged: tempfile::NamedTempFile, path: &Path) -> Result<()> {
    rename::persist(staged, path).map_err(|error| cannot_write(path, error))?;
    sync_folder(folder_of(path)).map_err(|error| cannot_write(path, error))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::from(error).about(format_args!("cannot write {}", path.display()))
}

/// Resolves every link in a path. Unlike with `canonicalize`, the path need not exist yet.
pub fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Ok(path) };
        let folder = dunce::canonicalize(folder).or_else(|_| follow_links(folder))?;
        match folder.join(name).read_link() {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(folder.join(name)),
        }
    }
    Err(Error::new(ErrorCode::Io, format!("{} is a loop of links", path.display()))
        .hint("point the link at a real file"))
}
