//! Makes skills, and looks at the installed ones.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{User, column, write};

/// `fields` are further lines of frontmatter.
pub fn skill_md(name: &str, fields: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: Helps with {name}.\n{fields}\n---\n{body}\n")
}

/// Every file below a folder, by relative path.
pub fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    let paths = entries.map(|entry| entry.unwrap().into_path()).filter(|path| !path.is_dir());
    let name =
        |path: &Path| path.strip_prefix(folder).unwrap().to_str().unwrap().replace('\\', "/");
    paths.map(|path| (name(&path), fs::read(path).unwrap())).collect()
}

impl User {
    /// Writes a skill, named after its folder, below the working folder.
    pub fn skill(&self, folder: &str, fields: &str, body: &str) -> PathBuf {
        let name = folder.rsplit('/').next().unwrap();
        write(self.cwd.join(folder).join("SKILL.md"), skill_md(name, fields, body));
        self.cwd.join(folder)
    }

    /// The first skill that `spm install ARGS` installs.
    #[track_caller]
    pub fn install(&self, args: &[&str]) -> Value {
        self.json(&[&["install"], args].concat())["installed"][0].take()
    }

    /// Writes and installs a skill, and gives its installed folder.
    #[track_caller]
    pub fn have(&self, name: &str, fields: &str, body: &str) -> PathBuf {
        self.skill(name, fields, body);
        self.install(&[&format!("./{name}")])["path"].as_str().unwrap().into()
    }

    pub fn installed(&self) -> Vec<String> {
        column(&self.json(&["list"])["skills"], "name").into_iter().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn folder_of(&self, name: &str) -> PathBuf {
        self.json(&["info", name])["path"].as_str().unwrap().into()
    }
}
