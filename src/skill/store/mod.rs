//! The installed skills of one scope.
//!
//! `skills/NAME/` holds the source's files and nothing else. `skills.db` holds a receipt for each
//! skill, so that listing and serving never scan folders. [`write`] changes both together.

mod apply;
mod history;
mod installed;
mod members;
mod receipt;
mod recorder;
mod staging;
mod trust;
mod undo;
mod write;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use serde::Serialize;

use super::file_manifest::{FileChange, FileManifest, is_modified_after};
use super::policy::PolicyLoader;
use super::requirement::Requirement;
use crate::base::db::{self, Database, DatabaseSchema, JsonColumn, row, rows};
use crate::base::env::Dirs;
use crate::base::error::{IfFound, Result};
use crate::base::lock::hold;
use crate::base::name::Name;
use crate::base::stamp::FileStamp;
use crate::base::workspace::Workspace;
use crate::search::{Corpus, Generation, IndexedText, TextKey};

pub use history::{ChangeCause, StoreChange};
pub use installed::InstalledSkill;
pub use members::{MemberReceipt, member_receipts};
pub use receipt::InstallReceipt;
pub use staging::{StagedFolder, StagingArea};
use trust::ProjectStore;
pub use trust::Provenance;
pub use write::{FileRewrite, ProjectFile, StoreCommit, StoreEdit, backup_path};

/// The folder of a project that holds its skills and records.
pub const PROJECT_FOLDER: &str = ".spm";

const DATABASE: &str = "skills.db";
const SKILLS: &str = "skills";

static SCHEMA: DatabaseSchema = DatabaseSchema {
    migrations: &["
        CREATE TABLE skills (
            name TEXT PRIMARY KEY,
            key INTEGER NOT NULL,
            enabled INTEGER NOT NULL,
            user_only INTEGER NOT NULL,
            priority INTEGER NOT NULL,
            patterns TEXT,
            receipt TEXT NOT NULL
        );
        CREATE INDEX skills_by_key ON skills (key);
        CREATE INDEX offered ON skills (priority DESC, name) WHERE enabled AND NOT user_only;
        CREATE INDEX patterned ON skills (name) WHERE patterns IS NOT NULL;
        CREATE INDEX own ON skills (name) WHERE receipt ->> '$.wanted.kind' = 'own';
        CREATE INDEX personas ON skills (name) WHERE receipt ->> '$.card.persona';
        CREATE TABLE listings (name TEXT PRIMARY KEY, listing TEXT NOT NULL);
        CREATE TABLE moves (name TEXT PRIMARY KEY, move TEXT NOT NULL);
        CREATE TABLE rewrites (rewrite TEXT NOT NULL);
        CREATE TABLE state (generation INTEGER NOT NULL, offered INTEGER NOT NULL);
        INSERT INTO state VALUES (0, 0);
    "],
    remedy: "run `spm doctor --fix`, which lists the installed folders again",
};

/// Whether a store belongs to one project or to the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StoreScope {
    Project,
    Global,
}

/// A summary of a store that is cheap to read, for telling whether it has changed.
#[derive(Clone, Copy)]
pub struct StoreState {
    pub generation: Generation,
    /// Whether there are any [`SkillStore::own_names`].
    pub has_own: bool,
    /// Whether an interrupted change could not be finished.
    pub unfinished: bool,
}

/// The installed skills of one scope: their folders, and the database of their receipts.
pub struct SkillStore {
    root: PathBuf,
    pub scope: StoreScope,
    database: Database,
    /// `None` for the global store, which lies in the user's own folders.
    project: Option<ProjectStore>,
    /// What every commit is checked against.
    policy: Option<Arc<PolicyLoader>>,
    last_state: Mutex<Option<(FileStamp, StoreState)>>,
}

impl SkillStore {
    /// The user's own store, in their data folder.
    pub fn global(root: PathBuf) -> Self {
        let database = Database::new(root.join(DATABASE), &SCHEMA);
        Self {
            root,
            scope: StoreScope::Global,
            database,
            project: None,
            policy: None,
            last_state: Mutex::default(),
        }
    }

    /// A project's store, which reads as empty unless it is [trusted](Self::trust).
    pub fn of_project(project: Workspace, dirs: &Dirs) -> Self {
        let root = project.root().join(PROJECT_FOLDER);
        let database = Database::in_workspace(project.clone(), root.join(DATABASE), &SCHEMA);
        let project = Some(ProjectStore::new(project, dirs));
        Self {
            root,
            scope: StoreScope::Project,
            database,
            project,
            policy: None,
            last_state: Mutex::default(),
        }
    }

    /// Makes the store refuse any folder that the policy forbids.
    pub fn under_policy(self, policy: Arc<PolicyLoader>) -> Self {
        Self { policy: Some(policy), ..self }
    }

    /// The path of something in the store. In a project, it is refused if any part of it is a link.
    pub fn path(&self, inside: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.root.join(inside);
        match &self.project {
            Some(store) => store.project.resolve_without_links(path),
            None => Ok(path),
        }
    }

    /// Runs queries. A store that is not trusted gives the default, like one that is empty.
    fn read<T: Default>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if self.is_trusted() { self.database.read(work) } else { Ok(T::default()) }
    }

    /// Leaves out the items whose folder has been replaced by somebody else's link.
    fn without_foreign_links<T>(&self, mut items: Vec<T>, name: fn(&T) -> &Name) -> Vec<T> {
        if self.project.is_some() {
            let trust = self.trust();
            items.retain(|item| !self.is_foreign_link(&trust, &name(item).folder()));
        }
        items
    }

    /// The names of the folders and links in `skills/`, whether or not they have receipts.
    pub fn folder_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs_err::read_dir(self.path(SKILLS)?).if_found()?.into_iter().flatten() {
            let entry = entry?;
            if !entry.file_type()?.is_file() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        names.sort();
        Ok(names)
    }

    /// The store's own folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder that holds one folder for each skill.
    pub fn skills_folder(&self) -> PathBuf {
        self.root.join(SKILLS)
    }

    /// The folder of the skill with this name, whether or not it is installed.
    pub fn folder(&self, name: &Name) -> PathBuf {
        self.skills_folder().join(name.folder())
    }

    /// The folder that holds the main file of the skill with this receipt.
    pub fn folder_of(&self, receipt: &InstallReceipt) -> PathBuf {
        receipt.tree_path().under(&self.folder(&receipt.package()))
    }

    /// The installed skill with this name, if there is one.
    pub fn get(&self, name: &Name) -> Result<Option<InstalledSkill>> {
        Ok(self.select("name = ?", [name])?.pop())
    }

    /// Those of the named skills that are installed, read in one query.
    pub fn by_name(&self, names: &[&Name]) -> Result<HashMap<Name, InstalledSkill>> {
        let found = self.select("name IN (SELECT value FROM json_each(?))", [JsonColumn(names)])?;
        Ok(found.into_iter().map(|skill| (skill.name().clone(), skill)).collect())
    }

    /// The skills with these search index keys.
    pub fn with_keys(&self, keys: &[TextKey]) -> Result<Vec<InstalledSkill>> {
        self.select("key IN (SELECT value FROM json_each(?))", [JsonColumn(keys)])
    }

    /// Every skill and persona, sorted by name.
    pub fn all(&self) -> Result<Vec<InstalledSkill>> {
        self.select("true ORDER BY name", [])
    }

    /// The enabled skills and personas that only the user may invoke, sorted by name.
    pub fn user_only(&self) -> Result<Vec<InstalledSkill>> {
        let mut skills = self.select("enabled AND user_only", [])?;
        skills.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(skills)
    }

    /// Every plugin's package, sorted by name.
    pub fn plugins(&self) -> Result<Vec<InstalledSkill>> {
        self.select(
            "name IN (SELECT name FROM skills WHERE name GLOB '*.plugin') ORDER BY name",
            [],
        )
    }

    /// Every persona, sorted by name.
    pub fn personas(&self) -> Result<Vec<InstalledSkill>> {
        self.select("receipt ->> '$.card.persona' ORDER BY name", [])
    }

    fn select(
        &self,
        condition: &str,
        params: impl rusqlite::Params,
    ) -> Result<Vec<InstalledSkill>> {
        let sql = format!("SELECT receipt, enabled FROM skills WHERE {condition}");
        let skills = self.read(|db| {
            rows(db, &sql, params, |row| {
                let JsonColumn::<InstallReceipt>(receipt) = row.get(0)?;
                let folder = self.folder_of(&receipt);
                Ok(InstalledSkill {
                    receipt,
                    enabled: row.get(1)?,
                    forbidden: None,
                    scope: self.scope,
                    folder,
                })
            })
        })?;
        let mut skills = self.without_foreign_links(skills, InstalledSkill::name);
        // A checkout can put a link anywhere on the way into a tree.
        skills.retain(|it| it.receipt.origin.tree_path.is_none() || self.path(&it.folder).is_ok());
        Ok(skills)
    }

    /// The names of all skills and personas.
    pub fn names(&self) -> Result<Vec<Name>> {
        let names = self.read(|db| rows(db, "SELECT name FROM skills", [], |row| row.get(0)))?;
        Ok(self.without_foreign_links(names, |name| name))
    }

    /// Finishes a change that a killed process left half done, then reads the store's state.
    /// A server does this on every call, so the database is asked only if its file has changed.
    pub fn recover_state(&self) -> Result<StoreState> {
        if !self.is_trusted() {
            return Ok(StoreState { generation: 0, has_own: false, unfinished: false });
        }
        let stamp = self.database.stamp();
        if let Some((then, state)) = *hold(&self.last_state)
            && stamp == Some(then)
        {
            return Ok(state);
        }
        let sql = "SELECT generation,
                          EXISTS (SELECT 1 FROM skills WHERE receipt ->> '$.wanted.kind' = 'own'),
                          EXISTS (SELECT 1 FROM moves UNION ALL SELECT 1 FROM rewrites) FROM state";
        let read = || self.read(|db| row(db, sql, [], |row| row.try_into()));
        let (mut generation, mut has_own, mut unfinished) = read()?.unwrap_or((0, false, false));
        if unfinished {
            if let Err(error) = self.finish_interrupted_change() {
                // Every folder is whole either way, so reading may go on.
                tracing::debug!("an interrupted change is still unfinished: {error}");
            }
            (generation, has_own, unfinished) = read()?.unwrap_or_default();
        }
        let state = StoreState { generation, has_own, unfinished };
        *hold(&self.last_state) = if unfinished { None } else { stamp.zip(Some(state)) };
        Ok(state)
    }

    /// Checks the database's integrity, and that every receipt can be read.
    pub fn check_database(&self) -> Result<()> {
        self.require_usable()?;
        if self.is_trusted() {
            self.database.check()?;
        }
        self.all().map(drop)
    }

    /// The names of the skills that have no source, which include the linked ones.
    pub fn own_names(&self) -> Result<Vec<Name>> {
        let sql = "SELECT name FROM skills WHERE receipt ->> '$.wanted.kind' = 'own'";
        self.read(|db| rows(db, sql, [], |row| row.get(0)))
    }

    /// The first skills that a model is told of, with their priorities, highest first.
    pub fn offered(&self, limit: usize) -> Result<Vec<(Name, u8)>> {
        let sql = "SELECT name, priority FROM skills INDEXED BY offered
                   WHERE enabled AND NOT user_only ORDER BY priority DESC, name LIMIT ?";
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let offered = self.read(|db| rows(db, sql, [limit], |row| row.try_into()))?;
        Ok(self.without_foreign_links(offered, |(name, _)| name))
    }

    /// Those of the named skills that are installed, each with its priority if a model is told of it.
    pub fn priorities(&self, names: &[&Name]) -> Result<Vec<(Name, Option<u8>)>> {
        let sql = "SELECT name, iif(enabled AND NOT user_only, priority, NULL) FROM skills
                   WHERE name IN (SELECT value FROM json_each(?))";
        let found = self.read(|db| rows(db, sql, [JsonColumn(names)], |row| row.try_into()))?;
        Ok(self.without_foreign_links(found, |(name, _)| name))
    }

    /// How many of the store's skills a model is told of.
    pub fn offered_count(&self) -> Result<usize> {
        let count = self.read(|db| row(db, "SELECT offered FROM state", [], |r| r.get(0)))?;
        Ok(count.map_or(0, |count: u32| count as usize))
    }

    /// The file patterns of the enabled skills that have some.
    pub fn patterns(&self) -> Result<Vec<(Name, Vec<String>)>> {
        let sql = "SELECT name, patterns FROM skills WHERE patterns IS NOT NULL AND enabled";
        self.read(|db| rows(db, sql, [], |r| Ok((r.get(0)?, r.get::<_, JsonColumn<_>>(1)?.0))))
    }

    /// A skill's files as they were installed, or an empty manifest if it is not installed.
    pub fn file_manifest(&self, name: &Name) -> Result<FileManifest> {
        let sql = "SELECT listing FROM listings WHERE name = ?";
        let file_manifest = self.read(|db| row(db, sql, [name], |row| row.get(0)))?;
        Ok(file_manifest.map(|JsonColumn(file_manifest)| file_manifest).unwrap_or_default())
    }

    /// Whether a package was edited by hand. Only one with a file newer than its receipt is read, so
    /// this is quick, and misses an edit that kept the file's time.
    pub fn seems_edited(&self, skill: &InstalledSkill) -> Result<bool> {
        Ok(skill.receipt.requirement != Some(Requirement::Own)
            && is_modified_after(skill.tree(), skill.receipt.installed_at)
            && !self.edits(&skill.receipt.package())?.is_empty())
    }

    /// The files that were changed by hand since the install. A missing folder has no edits to
    /// lose, and neither does a link, whose target is never touched.
    pub fn edits(&self, name: &Name) -> Result<Vec<FileChange>> {
        if self.folder(name).is_symlink() {
            return Ok(Vec::new());
        }
        let now = FileManifest::scan(&self.folder(name))?;
        if now.0.is_empty() { Ok(Vec::new()) } else { Ok(self.file_manifest(name)?.changes(&now)) }
    }
}

impl Corpus for SkillStore {
    fn generation(&self) -> Result<Generation> {
        if self.is_trusted() { self.database.generation() } else { Ok(0) }
    }

    fn recover(&self) -> Result<Generation> {
        Ok(self.recover_state()?.generation)
    }

    fn keys(&self) -> Result<Vec<TextKey>> {
        let sql = "SELECT key FROM skills WHERE enabled";
        self.read(|db| rows(db, sql, [], db::key))
    }

    fn entry(&self, key: TextKey) -> Result<Option<IndexedText>> {
        self.with_keys(&[key])?.pop().as_ref().map(InstalledSkill::searchable).transpose()
    }

    /// Embeds only the head. The body is left to the keyword index, since embedding it too measured
    /// no better and is slow.
    fn embedded_text(&self, entry: IndexedText) -> String {
        entry.head
    }
}
