//! The one way to rewrite a file that a person owns.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::digest::Digest;
use super::error::{Code, Error, IfFound, Result};
use super::lock::FileLock;

/// A file that is locked against other runs of spm until this is dropped.
pub struct UserFile {
    /// The end of any chain of links, so that a link into dotfiles stays a link.
    target: PathBuf,
    _lock: FileLock,
}

impl UserFile {
    /// The lock lives in `locks`, because the file's own folder is not ours to litter.
    pub fn lock(path: &Path, locks: &Path) -> Result<Self> {
        let target = follow_links(path)?;
        Ok(Self { _lock: FileLock::acquire(&locks.join(Digest::of_path(&target)))?, target })
    }

    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        Ok(fs_err::read(&self.target).if_found()?)
    }

    pub fn replace(&self, bytes: &[u8]) -> Result<()> {
        replace(&self.target, bytes)
    }
}

/// Swaps in new content whole, keeping the mode and owner. A failure leaves the old content.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder)?;
    let write = || {
        let existing = path.metadata().if_found()?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        if existing.is_none() {
            // The umask narrows this, as for any new file.
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        }
        let mut file = builder.prefix(".spm-").tempfile_in(folder)?;
        if let Some(existing) = existing {
            if existing.permissions().readonly() {
                let kind = std::io::ErrorKind::PermissionDenied;
                return Err(std::io::Error::new(kind, "the file is read-only"));
            }
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away, and only under root would the owner change.
                let _ = fchown(&file, Some(existing.uid()), Some(existing.gid()));
            }
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write()
        .map_err(|error| Error::from(error).about(format_args!("cannot write {}", path.display())))
}

/// Like `canonicalize`, but the file and its folders need not exist yet.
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
    Err(Error::new(Code::Io, format!("{} is a loop of links", path.display()))
        .hint("point the link at a real file"))
}
