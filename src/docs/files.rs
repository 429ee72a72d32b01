//! Finds and reads the files that `docs add` is pointed at.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::Id;
use super::document::{MOST_BYTES, require_size};
use crate::base::error::{Code, Error, Result};
use crate::base::path::RelPath;
use crate::base::text;

/// What lies at and below one path, less what is hidden or ignored.
#[derive(Default)]
pub struct Walk {
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, Error)>,
}

/// Resolves the links in as much of an absolute path as exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolve = |above: &Path| {
        let mut real = dunce::canonicalize(above).ok()?;
        real.extend(path.strip_prefix(above).ok()?);
        Some(real)
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

/// Joined to the workspace, the id gives the path back.
pub fn id_of(workspace: &Path, path: &Path) -> Result<Id> {
    match (RelPath::between(workspace, path), path.to_str()) {
        (Some(inside), _) => Id::new(if inside.is_root() { "." } else { inside.as_str() }),
        (None, Some(outside)) => Id::new(outside),
        (None, None) => Err(Error::new(Code::NotText, "the name is not UTF-8").hint("rename it")),
    }
}

pub fn walk(root: &Path) -> Walk {
    // In a repository, git's rules stop at its top. Elsewhere a .gitignore counts all the same.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let mut entries = ignore::WalkBuilder::new(root);
    entries.require_git(in_repository).git_global(false).sort_by_file_name(Ord::cmp);
    let mut walk = Walk::default();
    for entry in entries.build() {
        match entry {
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {
                walk.folders.push(entry.into_path());
            }
            Ok(entry) => walk.files.push(entry.into_path()),
            Err(error) => walk.unreadable.extend(failure(error, root)),
        }
    }
    walk
}

/// `None` for a bad pattern in an ignore file, which git passes over too.
fn failure(error: ignore::Error, path: &Path) -> Option<(PathBuf, Error)> {
    match error {
        ignore::Error::WithPath { path, err } => failure(*err, &path),
        ignore::Error::WithDepth { err, .. } => failure(*err, path),
        ignore::Error::Io(cause) => Some((path.to_owned(), cause.into())),
        _ => None,
    }
}

/// A file's text, with Unix line endings.
pub fn read(path: &Path) -> Result<String> {
    let metadata = fs_err::symlink_metadata(path)?;
    // A link could lead out of the folder, and a pipe would never end.
    if metadata.is_symlink() {
        return Err(Error::new(Code::NotText, "it is a link").hint("name it to add its target"));
    } else if !metadata.is_file() {
        return Err(Error::new(Code::NotText, "it is not an ordinary file"));
    }
    require_size(metadata.len())?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    fs_err::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    require_size(bytes.len() as u64)?;
    Ok(text::decode(&bytes)?.replace("\r\n", "\n"))
}
