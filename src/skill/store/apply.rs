//! Makes a commit's edits on the disk, and finishes those that a killed process left half made.
//! [`super::write`] lists the steps.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::history::{ChangeCause, ChangeLog};
use super::recorder::ChangeRecorder;
use super::staging::{self, StagingArea};
use super::write::{FileRewrite, LOCK, ProjectFile, StoreEdit};
use super::{InstallReceipt, SKILLS, SkillStore, trust};
use crate::base::db::{JsonColumn, advance_generation, execute, row, rows};
use crate::base::digest::Digest;
use crate::base::durable;
use crate::base::edit::TextFile;
use crate::base::error::{Error, IfFound, Result};
use crate::base::lock::FileLock;
use crate::base::name::Name;
use crate::base::path::RelPath;
use crate::base::rename::rename;
use crate::search::Corpus;
use crate::skill::file_manifest::FileManifest;

/// A held lock on a store, which every change to it requires.
pub(super) struct StoreLock<'a> {
    store: &'a SkillStore,
    _lock: FileLock,
}

/// A recorded move of one skill's folder into or out of the store. Its paths are relative to the
/// store, which may be moved before the next command.
#[derive(Serialize, Deserialize)]
struct FolderMove {
    /// Holds the new folder before the move, and the old one after it.
    staged: RelPath,
    /// The digest of the new folder, or `None` for a removal.
    arriving: Option<Digest>,
    backup: Option<RelPath>,
}

impl<'a> StoreLock<'a> {
    /// Locks a store, and finishes whatever change was interrupted there.
    pub fn acquire(store: &'a SkillStore) -> Result<Self> {
        store.create()?;
        let lock = Self { store, _lock: FileLock::acquire(&store.path(LOCK)?)? };
        store.require_usable()?;
        lock.finish_interrupted_moves()?;
        staging::sweep(store)?;
        store.change_log()?.map_or(Ok(()), |mut log| log.settle())?;
        Ok(lock)
    }

    /// Makes the edits, and records them in the history if they have a cause.
    pub fn apply(
        &self,
        mut edits: Vec<StoreEdit>,
        cause: Option<ChangeCause>,
        staging: &StagingArea,
    ) -> Result<()> {
        let store = self.store;
        if store.root.join(SKILLS).symlink_metadata().is_err() {
            fs_err::create_dir(store.path(SKILLS)?)?;
            // The folders above may be new too. One that cannot be opened is not new, so it is
            // skipped.
            store.root.ancestors().for_each(|folder| drop(durable::sync_folder(folder)));
        }
        if edits.iter().any(|edit| matches!(edit, StoreEdit::Install { .. })) {
            staging.sync()?;
        }
        let (was_trusted, generation) = (store.is_trusted(), store.generation()?);
        let token = self.claim(&edits)?;
        let log = cause
            .map(|cause| Ok::<_, Error>((cause, ChangeLog::open(store, token)?)))
            .transpose()?;
        let moves = store.database.write(|db| {
            token.map_or(Ok(()), |token| trust::set_token(db, token))?;
            let start = |(cause, log)| {
                ChangeRecorder::start(store, db, log, cause, &mut edits, was_trusted)
            };
            let (recorder, mut moves) = (log.map(start).transpose()?, Vec::new());
            for edit in edits {
                moves.extend(self.record(db, edit, staging)?);
            }
            recorder.map_or(Ok(()), |recorder| recorder.finish(db, generation))?;
            for (name, step) in &moves {
                execute(db, "INSERT INTO moves VALUES (?, ?)", params![name, JsonColumn(step)])?;
            }
            let offered = "SELECT count(*) FROM skills WHERE enabled AND NOT user_only";
            execute(db, &format!("UPDATE state SET offered = ({offered})"), [])?;
            advance_generation(db)?;
            Ok(moves)
        })?;
        staging.keep(true);
        moves.par_iter().try_for_each(|(name, step)| {
            self.swap(name, step)?;
            self.keep_backup(step)
        })?;
        self.finish(&moves)?;
        staging.keep(false);
        Ok(())
    }

    /// Notes in the user's folders that a project's store is theirs, with the links that arrive.
    /// An unadopted store gets an empty database, and is trusted once that has the token.
    fn claim(&self, edits: &[StoreEdit]) -> Result<Option<i32>> {
        let (store, was_trusted) = (self.store, self.store.is_trusted());
        if !was_trusted {
            store.database.set_aside()?;
            store.database.write(|_| Ok(()))?;
        }
        let links = edits.iter().filter_map(|edit| match edit {
            StoreEdit::Install { receipt, staged, .. } => {
                Some((receipt.metadata.name.folder(), staged.path().read_link().ok()?))
            }
            _ => None,
        });
        store.record_trust(was_trusted, links.collect())
    }

    fn record(
        &self,
        db: &Connection,
        edit: StoreEdit,
        staging: &StagingArea,
    ) -> Result<Option<(Name, FolderMove)>> {
        let (name, staged, arriving, backup) = match edit {
            StoreEdit::Install { receipt, file_manifest, staged, backup } => {
                let arriving =
                    link_digest(staged.path()).or(staged.holds).unwrap_or(receipt.digest);
                let name = receipt.metadata.name.clone();
                save(db, receipt, &file_manifest)?;
                (name, staged, Some(arriving), backup)
            }
            StoreEdit::Remove { name, backup } => {
                forget(db, &name)?;
                (name, staging.folder(), None, backup)
            }
            StoreEdit::Forget { name } => return forget(db, &name).map(|()| None),
            StoreEdit::Record { receipt, file_manifest } => {
                return save(db, receipt, &file_manifest).map(|()| None);
            }
            StoreEdit::Rewrite(rewrite) => {
                return execute(db, "INSERT INTO rewrites VALUES (?)", [JsonColumn(rewrite)])
                    .map(|_| None);
            }
            StoreEdit::Enable { name, enabled } => {
                execute(
                    db,
                    "UPDATE skills SET enabled = ? WHERE name = ?",
                    params![enabled, name],
                )?;
                return Ok(None);
            }
        };
        let inside = |path: &Path| {
            RelPath::between(&self.store.root, path)
                .ok_or_else(|| Error::internal("a path is outside the store"))
        };
        let backup = backup.as_deref().map(inside).transpose()?;
        Ok(Some((name, FolderMove { staged: inside(staged.path())?, arriving, backup })))
    }

    fn finish_interrupted_moves(&self) -> Result<()> {
        let read =
            |row: &rusqlite::Row| Ok((row.get(0)?, row.get::<_, JsonColumn<FolderMove>>(1)?.0));
        let moves: Vec<(Name, FolderMove)> =
            self.store.read(|db| rows(db, "SELECT name, move FROM moves", [], read))?;
        for (name, step) in &moves {
            fs_err::create_dir_all(self.store.path(SKILLS)?)?;
            // The staged folder itself may be a live link, but nothing on the way to it.
            let parent = self.store.path(step.staged.parent().as_str())?;
            let staged = step.staged.under(&self.store.root);
            let waiting = match step.arriving {
                Some(digest) if staged.is_symlink() => link_digest(&staged) == Some(digest),
                Some(digest) if staged.is_dir() => {
                    let found = FileManifest::scan(&staged)?;
                    found.digest() == digest
                        || (found.lacks_modes()
                            && self.store.file_manifest(name)?.changes(&found).is_empty())
                }
                Some(_) => false,
                None => !staged.exists(),
            };
            if waiting {
                fs_err::create_dir_all(parent)?;
                self.swap(name, step)?;
            }
            self.keep_backup(step)?;
        }
        self.finish(&moves)
    }

    fn swap(&self, name: &Name, step: &FolderMove) -> Result<()> {
        let (staged, installed) = (step.staged.under(&self.store.root), self.store.folder(name));
        match (step.arriving, installed.symlink_metadata().is_ok()) {
            (Some(_), true) => exchange(&staged, &installed)?,
            (Some(_), false) => rename(&staged, &installed)?,
            (None, true) => rename(&installed, &staged)?,
            (None, false) => {}
        }
        Ok(())
    }

    fn keep_backup(&self, step: &FolderMove) -> Result<()> {
        let Some(backup) = &step.backup else { return Ok(()) };
        let root = &self.store.root;
        fs_err::create_dir_all(self.store.path(backup.parent().as_str())?)?;
        // Without an atomic exchange, a kill can leave the old folder set aside.
        for old in [set_aside(&step.staged.under(root)), step.staged.under(root)] {
            if rename(old, backup.under(root)).if_found()?.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Flushes the moves and makes the recorded rewrites, then forgets both.
    fn finish(&self, moves: &[(Name, FolderMove)]) -> Result<()> {
        let store = self.store;
        let mut changed = BTreeSet::new();
        for (_, step) in moves {
            changed.insert(store.skills_folder());
            changed.insert(step.staged.parent().under(&store.root));
            if let Some(backup) = &step.backup {
                changed.extend([store.root.clone(), backup.parent().under(&store.root)]);
            }
        }
        for folder in changed {
            durable::sync_folder(&folder)?;
        }
        let rewrites: Vec<JsonColumn<FileRewrite>> =
            store.read(|db| rows(db, "SELECT rewrite FROM rewrites", [], |row| row.get(0)))?;
        for JsonColumn(rewrite) in &rewrites {
            let (path, locks) = store.project_file(rewrite.file)?;
            let file = TextFile::lock(&path, locks)?;
            if Digest::of(file.text().unwrap_or_default()) != rewrite.before {
                continue;
            }
            match (rewrite.file, &*rewrite.text) {
                // Undoing a project's first install leaves it without a lock again.
                (ProjectFile::Lock, "") => drop(file.remove_if_unchanged()?),
                (_, text) => file.replace(text)?,
            }
        }
        if moves.is_empty() && rewrites.is_empty() {
            return Ok(());
        }
        store.database.write(|db| Ok(db.execute_batch("DELETE FROM moves; DELETE FROM rewrites")?))
    }
}

fn forget(db: &Connection, name: &Name) -> Result<()> {
    execute(db, "DELETE FROM skills WHERE name = ?", [name])?;
    execute(db, "DELETE FROM listings WHERE name = ?", [name]).map(drop)
}

/// Writes a skill's receipt and file manifest. A reinstall keeps the skill enabled or disabled as
/// it was, and keeps the user's overrides unless the receipt brings its own.
fn save(db: &Connection, mut receipt: InstallReceipt, file_manifest: &FileManifest) -> Result<()> {
    if receipt.metadata.overrides().is_none() {
        let sql = "SELECT receipt ->> '$.card.overrides.chosen' FROM skills WHERE name = ?";
        if let Some(Some(JsonColumn(chosen))) =
            row(db, sql, [&receipt.metadata.name], |r| r.get(0))?
        {
            receipt.metadata.set_overrides(chosen);
        }
    }
    let receipt = &receipt;
    let metadata = &receipt.metadata;
    let key = receipt.key() as i64;
    let patterns =
        (!metadata.file_patterns.is_empty()).then_some(JsonColumn(&metadata.file_patterns));
    let sql = "INSERT INTO skills VALUES (?1, ?2, ?7, ?3, ?4, ?5, ?6) ON CONFLICT (name) DO UPDATE
               SET key = ?2, user_only = ?3, priority = ?4, patterns = ?5, receipt = ?6";
    execute(
        db,
        sql,
        params![
            metadata.name,
            key,
            metadata.user_only,
            metadata.priority,
            patterns,
            JsonColumn(receipt),
            // A plugin's package is no skill, so it is kept out of every search and list.
            !metadata.is_plugin(),
        ],
    )?;
    execute(
        db,
        "REPLACE INTO listings VALUES (?, ?)",
        params![metadata.name, JsonColumn(file_manifest)],
    )
    .map(drop)
}

/// The digest of a link's target path. It identifies the link, whose files may change at any time.
fn link_digest(path: &Path) -> Option<Digest> {
    Some(Digest::of(path.read_link().ok()?.as_os_str().as_encoded_bytes()))
}

fn set_aside(staged: &Path) -> PathBuf {
    staged.with_extension("old")
}

/// Swaps two folders atomically. Where the system cannot, two renames leave the skill briefly
/// absent.
fn exchange(staged: &Path, installed: &Path) -> std::io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, staged, CWD, installed, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    rename(installed, set_aside(staged))?;
    rename(staged, installed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::env::Env;
    use crate::base::workspace::Workspace;
    use crate::search::Corpus;
    use crate::skill::file_manifest::FileState;
    use crate::skill::metadata::SkillMetadata;
    use crate::skill::origin::{Origin, SourceLocation};

    fn install(staging: &StagingArea, text: &str, backup: Option<PathBuf>) -> StoreEdit {
        let metadata = SkillMetadata::of("name: bed\ndescription: Plans.");
        let staged = staging.folder();
        staged.write(&metadata.entry, text.as_bytes(), false).unwrap();
        let file_manifest =
            FileManifest([(metadata.entry.clone(), FileState::of(text.as_bytes(), false))].into());
        let origin = Origin::from(SourceLocation::Folder { path: "/bed".into() });
        let receipt = InstallReceipt {
            metadata,
            origin,
            requirement: None,
            digest: file_manifest.digest(),
            pinned: false,
            signature: None,
            installed_at: Default::default(),
        };
        StoreEdit::Install { receipt, file_manifest, staged, backup }
    }

    #[cfg(unix)]
    #[test]
    fn a_reader_sees_each_change_at_once_however_long_the_store_was_still() {
        let root = tempfile::tempdir().unwrap();
        let [server, writer] = [(); 2].map(|()| SkillStore::global(root.path().into()));
        for generation in 1..=20 {
            let set = |db: &rusqlite::Transaction| {
                execute(db, "UPDATE state SET generation = ?", [generation])
            };
            writer.database.write(set).unwrap();
            assert_eq!(server.recover().unwrap(), generation);
            while generation % 10 == 1 && server.last_state.lock().unwrap().is_none() {
                std::thread::sleep(std::time::Duration::from_millis(20));
                assert_eq!(server.recover().unwrap(), generation);
            }
        }
        std::fs::remove_file(root.path().join("skills.db")).unwrap();
        assert_eq!(server.recover().unwrap(), 0);
    }

    #[test]
    fn a_recorded_rewrite_is_finished_unless_the_file_has_since_been_edited() {
        let root = tempfile::tempdir().unwrap();
        let dirs = Env::sandbox(root.path()).dirs().unwrap();
        let store = SkillStore::of_project(Workspace::new(root.path().to_owned()), &dirs);
        let staging = store.create_staging().unwrap();
        StoreLock::acquire(&store)
            .unwrap()
            .apply(vec![install(&staging, "old", None)], None, &staging)
            .unwrap();
        let [manifest, lock] = [ProjectFile::Manifest, ProjectFile::Lock].map(|file| {
            let rewrite = FileRewrite { file, before: Digest::of(""), text: "new".into() };
            store
                .database
                .write(|db| execute(db, "INSERT INTO rewrites VALUES (?)", [JsonColumn(rewrite)]))
                .unwrap();
            root.path().join(file.name())
        });
        std::fs::write(&manifest, "mine").unwrap();
        store.recover().unwrap();
        assert_eq!(
            [manifest, lock].map(|path| std::fs::read_to_string(path).unwrap()),
            ["mine", "new"]
        );
    }

    #[test]
    fn a_change_cut_after_any_step_is_finished_by_the_next_reader() {
        for steps_done in 0..3 {
            let root = tempfile::tempdir().unwrap();
            let store = SkillStore::global(root.path().to_owned());
            let (lock, staging) =
                (StoreLock::acquire(&store).unwrap(), store.create_staging().unwrap());
            lock.apply(vec![install(&staging, "old", None)], None, &staging).unwrap();

            let backup = root.path().join("backups/bed");
            let edit = install(&staging, "new", Some(backup.clone()));
            let commit = |db: &rusqlite::Transaction| {
                let (name, step) = lock.record(db, edit, &staging)?.unwrap();
                execute(db, "INSERT INTO moves VALUES (?, ?)", params![name, JsonColumn(&step)])?;
                Ok((name, step))
            };
            let (name, step) = store.database.write(commit).unwrap();
            if steps_done > 0 {
                lock.swap(&name, &step).unwrap();
            }
            if steps_done > 1 {
                lock.keep_backup(&step).unwrap();
            }
            staging.keep(true);
            drop((lock, staging));

            store.recover().unwrap();
            let text = |folder: PathBuf| std::fs::read_to_string(folder.join("SKILL.md")).unwrap();
            assert_eq!([text(store.folder(&name)), text(backup)], ["new", "old"]);
            assert_eq!(store.edits(&name).unwrap(), []);
            assert_eq!(root.path().join("staging").read_dir().unwrap().count(), 0);
        }
    }
}
