//! Locks between processes and between threads.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::error::{Code, Error, Result};

const PATIENCE: Duration = Duration::from_secs(120);

/// An exclusive lock on a file of its own. The system releases it when the process dies.
#[derive(Debug)]
pub struct FileLock {
    _file: File,
}

impl FileLock {
    pub fn acquire(path: &Path) -> Result<Self> {
        let began = Instant::now();
        let mut pause = Duration::from_micros(500);
        loop {
            if let Some(lock) = Self::try_acquire(path)? {
                return Ok(lock);
            }
            if began.elapsed() > PATIENCE {
                let message = format!("another spm has held {} for two minutes", path.display());
                return Err(Error::new(Code::Locked, message)
                    .hint("wait for that process or stop it, then try again"));
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(25));
        }
    }

    /// `None` if somebody else holds the lock.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        if let Some(folder) = path.parent() {
            fs_err::create_dir_all(folder)?;
        }
        let file =
            fs_err::OpenOptions::new().create(true).write(true).truncate(false).open(path)?;
        let file = file.into_file();
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::from(error).about(path.display())),
        }
    }
}

/// Locks a mutex even if a tool call panicked while holding it, so that the server goes on.
pub fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
