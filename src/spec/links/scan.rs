//! Reads a workspace's source files, each only when it has changed.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use ignore::{DirEntry, WalkBuilder};

use super::mapping::MAPPING_FILE;
use super::source::Source;
use crate::base::error::{Code, Error, Result};
use crate::base::lock::hold;
use crate::base::stamp::Stamp;
use crate::base::text;

const LARGEST_SOURCE: u64 = 2 << 20;
const MOST_FILES: usize = 500_000;
/// Prose and data quote markers without being linked by them.
const NOT_SOURCE: [&str; 14] = [
    "md", "markdown", "mdx", "rst", "txt", "log", "xml", "json", "jsonl", "lock", "csv", "tsv",
    "svg", "map",
];
/// Other people's code, even where nothing ignores it.
const DEPENDENCIES: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];

/// By path from the workspace, with forward slashes.
pub type Sources = BTreeMap<String, Arc<Source>>;

#[derive(Default)]
pub struct Scanner {
    known: Mutex<HashMap<String, (Stamp, Arc<Source>)>>,
}

impl Scanner {
    pub fn scan(&self, workspace: &Path) -> Result<Sources> {
        let mut known = hold(&self.known);
        let mut sources = Sources::new();
        for (file, stamp) in list(workspace)? {
            let unchanged = known
                .get(&file)
                .filter(|(then, _)| *then == stamp)
                .map(|(_, source)| source.clone());
            let source = unchanged.unwrap_or_else(|| {
                let source = Arc::new(Source::read(workspace, &file));
                known.insert(file.clone(), (stamp, source.clone()));
                source
            });
            sources.insert(file, source);
        }
        known.retain(|file, _| sources.contains_key(file));
        Ok(sources)
    }
}

impl Source {
    /// Empty for a file that is huge, binary, unreadable or not source code.
    pub fn read(workspace: &Path, file: &str) -> Self {
        let path = workspace.join(file);
        let is_readable = path
            .metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= LARGEST_SOURCE);
        let bytes = is_readable.then(|| fs_err::read(path).ok()).flatten();
        Self::of_bytes(file, &bytes.unwrap_or_default())
    }

    pub fn of_bytes(file: &str, bytes: &[u8]) -> Self {
        let text = text::decode(bytes).ok().filter(|_| is_source(file));
        text.map(|text| Self::parse(file, &text)).unwrap_or_default()
    }
}

fn is_source(file: &str) -> bool {
    file != MAPPING_FILE
        && file.rsplit_once('.').is_none_or(|(_, extension)| !NOT_SOURCE.contains(&extension))
}

fn list(workspace: &Path) -> Result<Vec<(String, Stamp)>> {
    // Outside a repository, the workspace's own .gitignore counts and those above it do not.
    let in_repository = workspace.ancestors().any(|folder| folder.join(".git").exists());
    let is_own = |entry: &DirEntry| !DEPENDENCIES.iter().any(|name| entry.file_name() == *name);
    let mut walk = WalkBuilder::new(workspace);
    walk.require_git(in_repository).parents(in_repository).git_global(false).filter_entry(is_own);
    let mut files = Vec::new();
    for (seen, entry) in walk.build().flatten().enumerate() {
        if seen > MOST_FILES {
            let message =
                format!("{} holds over {MOST_FILES} files and folders", workspace.display());
            return Err(Error::new(Code::LimitExceeded, message)
                .hint("pass --workspace DIR, or add to .gitignore"));
        }
        let file = entry
            .path()
            .strip_prefix(workspace)
            .ok()
            .and_then(Path::to_str)
            .filter(|file| is_source(file));
        let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file());
        if let Some((file, metadata)) = file.zip(metadata) {
            files.push((file.replace(std::path::MAIN_SEPARATOR, "/"), Stamp::of(&metadata)));
        }
    }
    Ok(files)
}
