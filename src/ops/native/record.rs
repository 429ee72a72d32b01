//! Which folders a store is mirrored into, and for which clients.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::project_root;
use crate::base::error::{Code, Error, IfFound, Result};
use crate::base::name::Name;
use crate::base::user_file::{self, follow_links};
use crate::client::Client;
use crate::search::Key;
use crate::skill::store::Store;

const FORMAT_VERSION: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    version: u64,
    pub folders: Vec<Folder>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Folder {
    /// In a project it is relative to the root, so that the project can be moved.
    path: PathBuf,
    pub clients: BTreeSet<String>,
    pub copies: bool,
    /// How many steps of the path, counted from its end, did not exist.
    pub steps_created: usize,
    /// Where the links last pointed, so that they are still known after the store has moved.
    pub links_into: Option<PathBuf>,
    pub seen: BTreeMap<Name, Seen>,
    /// Whether the last pass left nothing of spm's there.
    #[serde(skip)]
    pub is_clear: bool,
}

/// A skill as the last pass left it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub key: Key,
    /// Whether it is in the folder, in a form that any client reads.
    pub readable: bool,
}

impl Record {
    pub fn file(store: &Store) -> PathBuf {
        store.root().join("native.json")
    }

    pub fn load(store: &Store) -> Result<Self> {
        let file = Self::file(store);
        let Some(bytes) = fs_err::read(&file).if_found()? else { return Ok(Self::default()) };
        #[derive(Deserialize)]
        struct Stamp {
            version: u64,
        }
        let damaged = |cause: serde_json::Error| {
            Error::new(Code::InvalidConfig, format!("{} is damaged: {cause}", file.display()))
                .hint("delete that file, then run `spm connect --native` again")
        };
        if serde_json::from_slice::<Stamp>(&bytes).map_err(damaged)?.version > FORMAT_VERSION {
            let message = format!("{} was written by a newer spm", file.display());
            return Err(Error::new(Code::NewerFormat, message).hint("upgrade spm"));
        }
        let mut record: Self = serde_json::from_slice(&bytes).map_err(damaged)?;
        // A project's record may have come with a clone, and must not send spm elsewhere.
        if project_root(store).is_some() {
            record.folders.retain(Folder::is_a_project_folder);
        }
        Ok(record)
    }

    pub fn save(&mut self, store: &Store) -> Result<()> {
        let file = Self::file(store);
        if self.folders.is_empty() {
            return Ok(fs_err::remove_file(file).if_found().map(drop)?);
        }
        self.version = FORMAT_VERSION;
        let bytes = serde_json::to_vec(self)?;
        if fs_err::read(&file).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        user_file::replace(&file, &bytes)
    }
}

impl Folder {
    /// `real` is `path` with its links followed.
    pub fn new(store: &Store, path: &Path, real: &Path) -> Self {
        let inside = project_root(store).and_then(|root| path.strip_prefix(root).ok());
        let missing = real.ancestors().position(Path::exists).unwrap_or(0);
        // A folder that a link leads to stays, or the link would be left dangling.
        let steps_created =
            path.ancestors().take(missing).take_while(|it| !it.is_symlink()).count();
        Self { path: inside.unwrap_or(path).to_owned(), steps_created, ..Self::default() }
    }

    pub fn location(&self, store: &Store) -> PathBuf {
        project_root(store).map_or_else(|| self.path.clone(), |root| root.join(&self.path))
    }

    pub fn is(&self, store: &Store, real: &Path) -> bool {
        follow_links(&self.location(store)).is_ok_and(|path| path == real)
    }

    fn is_a_project_folder(&self) -> bool {
        Client::all().is_ok_and(|all| all.iter().any(|it| it.keeps_project_skills_in(&self.path)))
    }
}
