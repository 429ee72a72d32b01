//! The one way to change a store. A kill or a power cut at any moment leaves each skill old or new,
//! and whole.
//!
//! 1. New files are written to a [`StagingArea`] folder.
//! 2. Under the store's lock, the caller checks the state and names its edits, and the policy is checked.
//! 3. The staged files are flushed to the disk.
//! 4. One transaction updates the receipts and records the folder moves, and a project's new
//!    manifest and lock. This is the commit point.
//! 5. Each move is one atomic exchange or rename, and so is each file's rewrite.
//! 6. The moves are flushed, and a second transaction clears their records.
//!
//! Whoever next finds moves recorded repeats steps 5 and 6. Steps 3 to 6 are in [`super::apply`].

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::apply::StoreLock;
use super::history::ChangeCause;
use super::staging::{StagedFolder, StagingArea};
use super::{InstallReceipt, SkillStore};
use crate::base::clock;
use crate::base::digest::Digest;
use crate::base::edit::read_text;
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::lock::FileLock;
use crate::base::name::Name;
use crate::search::Corpus;
use crate::skill::file_manifest::FileManifest;

/// The name of the lock file that is held while the store is changed.
pub(super) const LOCK: &str = "skills.lock";

const BACKUPS: &str = "backups";

/// The `.gitignore` of a project's store. Skills are restored from the lock, so they stay out of
/// git. Spec evidence may be committed.
const PROJECT_GITIGNORE: &str = "*\n!specs.db\n";

/// The edits of one [`SkillStore::commit`], gathered while the store is locked.
pub struct StoreCommit<'a> {
    pub(super) store: &'a SkillStore,
    edits: Vec<StoreEdit>,
    staging: Option<StagingArea>,
    cause: Option<ChangeCause>,
    pub(super) is_undo: bool,
}

/// One change to a store.
pub enum StoreEdit {
    /// Swaps in a staged folder. The old one moves to `backup`, if given.
    Install {
        receipt: InstallReceipt,
        file_manifest: FileManifest,
        staged: StagedFolder,
        backup: Option<PathBuf>,
    },
    /// Rewrites the receipt of a folder that is already in place.
    Record {
        receipt: InstallReceipt,
        file_manifest: FileManifest,
    },
    Remove {
        name: Name,
        backup: Option<PathBuf>,
    },
    /// Drops the receipt of a plugin's skill, which has no folder of its own.
    Forget {
        name: Name,
    },
    Enable {
        name: Name,
        enabled: bool,
    },
    Rewrite(FileRewrite),
}

/// One of a project's two files beside its store: the manifest or the lock file.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProjectFile {
    Manifest,
    Lock,
}

impl ProjectFile {
    /// The file's name in the project's root.
    pub fn name(self) -> &'static str {
        match self {
            Self::Manifest => "spm.toml",
            Self::Lock => "spm.lock",
        }
    }
}

/// New text for a project's manifest or lock file, written as part of a store's commit.
#[derive(Serialize, Deserialize)]
pub struct FileRewrite {
    pub file: ProjectFile,
    /// The digest of the text that this replaces. If the file has changed since, it is kept.
    pub before: Digest,
    pub text: String,
}

impl SkillStore {
    /// Creates a staging area for new skills, and the store's folder if that is missing.
    pub fn create_staging(&self) -> Result<StagingArea> {
        self.create()?;
        StagingArea::new(self)
    }

    /// Makes the store's folder, and keeps a project's out of git.
    pub fn create(&self) -> Result<()> {
        fs_err::create_dir_all(self.path("")?)?;
        if self.project.is_some() && self.root.join(".gitignore").symlink_metadata().is_err() {
            fs_err::write(self.path(".gitignore")?, PROJECT_GITIGNORE)?;
        }
        Ok(())
    }

    /// Locks the store, lets `prepare` check its state and name the edits, and makes them all. If
    /// anything fails before the commit point, none is made. `staging` holds the new folders.
    ///
    /// A project's store that was not the user's becomes theirs. What it held is set aside, and
    /// those backups are returned.
    pub fn commit<T>(
        &self,
        staging: Option<StagingArea>,
        prepare: impl FnOnce(&mut StoreCommit) -> Result<T>,
    ) -> Result<(T, Vec<PathBuf>)> {
        let lock = StoreLock::acquire(self)?;
        let mut commit =
            StoreCommit { store: self, edits: Vec::new(), staging, cause: None, is_undo: false };
        let prepared = prepare(&mut commit)?;
        commit.check_policy()?;
        let set_aside = commit.set_aside_unadopted()?;
        if !commit.edits.is_empty() {
            let staging = commit.staging.map_or_else(|| self.create_staging(), Ok)?;
            if commit.is_undo
                && let Some(log) = self.change_log()?
            {
                log.mark(Some(self.generation()?))?;
            }
            lock.apply(commit.edits, commit.cause, &staging)?;
            if let Err(error) = self
                .change_log()?
                .map_or(Ok(()), |mut log| if commit.is_undo { log.settle() } else { log.prune() })
            {
                tracing::debug!("old history is left for the next change: {error}");
            }
        }
        Ok((prepared, set_aside))
    }

    /// Finishes what a killed process left half done.
    pub fn finish_interrupted_change(&self) -> Result<()> {
        StoreLock::acquire(self).map(drop)
    }

    /// Renames a damaged database to a backup, so that the folders can be listed again.
    pub fn set_database_aside(&self) -> Result<()> {
        let _lock = FileLock::acquire(&self.path(LOCK)?)?;
        self.database.set_aside().map(drop)
    }

    /// The text of a file beside a project's store, which is empty if there is none.
    pub(super) fn read_project_file(&self, file: ProjectFile) -> Result<String> {
        Ok(read_text(&self.project_file(file)?.0)?.unwrap_or_default())
    }

    /// The path of a file beside a project's store.
    pub(super) fn project_file(&self, file: ProjectFile) -> Result<(PathBuf, &Path)> {
        let store = self.project.as_ref().ok_or_else(|| Error::internal("there is no project"))?;
        Ok((store.project.resolve(file.name())?, &store.locks))
    }
}

impl StoreCommit<'_> {
    /// Adds an edit to the commit.
    pub fn push(&mut self, edit: StoreEdit) {
        self.edits.push(edit);
    }

    /// Puts the commit in the store's history, so that it can be undone.
    pub fn record_as(&mut self, cause: ChangeCause) {
        self.cause = Some(cause);
    }

    /// Reserves a staging path for the folder or link of a [`StoreEdit::Install`].
    pub fn stage(&mut self) -> Result<StagedFolder> {
        let staging = self.staging.take().map_or_else(|| self.store.create_staging(), Ok)?;
        Ok(self.staging.insert(staging).folder())
    }

    /// An unused backup path for a hand-edited copy of a skill.
    pub fn backup_path(&self, name: &Name) -> Result<PathBuf> {
        self.store.path(backup_path(&self.store.root, name))
    }

    /// Adds a rewrite. A file that cannot be written is an error now, since past the commit point
    /// there is no going back.
    pub fn rewrite(&mut self, rewrite: FileRewrite) -> Result<()> {
        let (path, _) = self.store.project_file(rewrite.file)?;
        if path.metadata().is_ok_and(|about| about.permissions().readonly()) {
            let message = format!("{} is read-only", path.display());
            return Err(Error::new(ErrorCode::PermissionDenied, message).hint("make it writable"));
        }
        self.edits.push(StoreEdit::Rewrite(rewrite));
        Ok(())
    }

    /// Fails if the policy forbids a folder that would arrive. Every way into a store passes here.
    fn check_policy(&self) -> Result<()> {
        let Some(policy) =
            self.store.policy.as_ref().map(|it| it.get()).filter(|it| !it.is_empty())
        else {
            return Ok(());
        };
        self.edits.par_iter().try_for_each(|edit| {
            let StoreEdit::Install { receipt, file_manifest, staged, .. } = edit else {
                return Ok(());
            };
            let checked = match staged.holds.is_some() || staged.path().is_symlink() {
                true => policy.check_folder(receipt, staged.path()),
                false => policy.check(receipt, file_manifest),
            };
            checked.map_err(|error| error.about(&receipt.metadata.name))
        })
    }

    /// Adds edits that move an unadopted store's folders to backups, unless an edit replaces them.
    fn set_aside_unadopted(&mut self) -> Result<Vec<PathBuf>> {
        if self.store.is_trusted() {
            return Ok(Vec::new());
        }
        let replaced = self.edits.iter().filter_map(|edit| match edit {
            StoreEdit::Install { receipt, .. } => Some(receipt.metadata.name.folder()),
            StoreEdit::Remove { name, .. } => Some(name.folder()),
            _ => None,
        });
        let (replaced, mut backups): (HashSet<_>, _) = (replaced.collect(), Vec::new());
        for folder in self.store.folder_names()? {
            // A folder that no skill could have is never listed, and may stay.
            if let Some(name) = Name::of_folder(&folder)
                && !replaced.contains(&folder)
            {
                let backup = self.backup_path(&name)?;
                backups.push(backup.clone());
                self.edits.push(StoreEdit::Remove { name, backup: Some(backup) });
            }
        }
        Ok(backups)
    }
}

/// An unused path for a skill's backup, in the backups folder of `root`.
pub fn backup_path(root: &Path, name: &Name) -> PathBuf {
    let now = clock::now().strftime("%Y%m%d-%H%M%S%.3f");
    root.join(BACKUPS).join(format!("{name}-{now}"))
}
