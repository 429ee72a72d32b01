//! Specs: what the Markdown requires, and what the evidence proves.
//!
//! The Markdown owns the text; the [`ledger`] owns events, overrides and edits. A [`Board`] joins
//! them in memory, so reading needs no import and writes nothing. Any write imports first.

pub mod blocks;
pub mod board;
pub mod junit;
pub mod ledger;
pub mod links;
pub mod model;
pub mod read;
pub mod status;
pub mod validate;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::base::env::Env;
use crate::base::error::{Code, Error, Result};
use crate::base::lock::hold;
use crate::search::Generation;
use board::Board;
use ledger::{Ledger, Writer};
use model::Specs;
use read::SpecFile;

/// The specs of one workspace.
pub struct Tracker {
    workspace: PathBuf,
    pub ledger: Ledger,
    parsed: Mutex<Option<(Vec<SpecFile>, Arc<Specs>)>>,
    board: Mutex<Option<(Generation, Arc<Board>)>>,
}

impl Tracker {
    pub fn new(env: &Env, workspace: &Path) -> Self {
        let named = env.var_os("SPEC_MCP_DB").map(|path| env.absolute(path));
        let ledger = Ledger::new(named.unwrap_or_else(|| workspace.join(".spm").join("specs.db")));
        Self {
            workspace: workspace.to_owned(),
            ledger,
            parsed: Mutex::default(),
            board: Mutex::default(),
        }
    }

    /// The folder that is searched for specs: the workspace, unless an import named another.
    pub fn root(&self) -> Result<PathBuf> {
        Ok(self.workspace.join(self.ledger.state()?.root).components().collect())
    }

    /// The Markdown as it is now. It is parsed again only if a file has changed.
    pub fn read(&self, root: &Path) -> Result<Arc<Specs>> {
        if !root.is_dir() {
            return Err(Error::new(
                Code::FileNotFound,
                format!("{} is not a folder", root.display()),
            )
            .hint("`spm spec import DIR` says where the specs are"));
        }
        let files = read::locate(&self.workspace, root)?;
        let mut parsed = hold(&self.parsed);
        if let Some((_, specs)) = parsed.as_ref().filter(|(known, _)| *known == files) {
            return Ok(specs.clone());
        }
        let specs = Arc::new(read::parse(&files));
        *parsed = Some((files, specs.clone()));
        Ok(specs)
    }

    pub fn board(&self) -> Result<Arc<Board>> {
        let generation = self.ledger.state()?.generation;
        let specs = self.read(&self.root()?)?;
        let mut cached = hold(&self.board);
        let is_current = |(at, board): &&(Generation, Arc<Board>)| {
            *at == generation && Arc::ptr_eq(&board.specs, &specs)
        };
        if let Some((_, board)) = cached.as_ref().filter(is_current) {
            return Ok(board.clone());
        }
        let (rows, events) = self.ledger.contents()?;
        let board = Arc::new(Board::new(ledger::reconcile(rows, &specs).rows, &events, specs));
        *cached = Some((generation, board.clone()));
        Ok(board)
    }

    /// Imports the Markdown and runs `change`, in one transaction.
    pub fn write<T>(&self, change: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        self.ledger.write(&*self.read(&self.root()?)?, change)
    }
}
