//! Reads `spec-links.toml`, which links the tests and files that cannot hold a marker to items.

use std::collections::BTreeMap;

use globset::{GlobSet, GlobSetBuilder};
use serde::Deserialize;

use super::markers::SpecReference;
use super::source::ScannedTest;
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::workspace::Workspace;
use crate::base::{glob, text};
use crate::spec::junit::JunitCase;

/// The name of the mapping file, at the root of the workspace.
pub const MAPPING_FILE: &str = "spec-links.toml";

/// The parsed mapping file: references to items, by test and by file pattern.
pub struct LinkMapping {
    /// References by a test's name, its class, its file, `CLASS::NAME` or `FILE::NAME`.
    pub tests: BTreeMap<String, Vec<SpecReference>>,
    patterns: GlobSet,
    by_pattern: Vec<Vec<SpecReference>>,
}

/// The `[tests]` and `[files]` tables of the mapping file, as written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MappingTables {
    #[serde(default)]
    tests: BTreeMap<String, IdList>,
    #[serde(default)]
    files: BTreeMap<String, IdList>,
}

/// A value in the mapping file: one string of ids, or a list of them.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected an id or a list of ids; a name with dots needs quotes")]
enum IdList {
    One(String),
    Many(Vec<String>),
}

impl IdList {
    fn references(self) -> Vec<SpecReference> {
        match self {
            Self::One(ids) => SpecReference::list(&ids),
            Self::Many(ids) => SpecReference::list(&ids.join(",")),
        }
    }
}

impl LinkMapping {
    /// Reads the workspace's mapping file. A missing file gives an empty mapping.
    pub fn read(workspace: &Workspace) -> Result<Self> {
        let bytes = workspace.read(MAPPING_FILE)?.unwrap_or_default();
        text::decode(&bytes)
            .and_then(|toml| Self::parse(&toml))
            .map_err(|error| error.about(MAPPING_FILE))
    }

    /// Parses the text of a mapping file.
    pub fn parse(toml: &str) -> Result<Self> {
        fn invalid(cause: impl ToString) -> Error {
            Error::new(ErrorCode::InvalidConfig, cause.to_string().trim_end()).hint(
                r#"under [tests] or [files], write lines such as "test_reload" = ["cart/1.2"]"#,
            )
        }
        let MappingTables { tests, files } = toml_edit::de::from_str(toml).map_err(invalid)?;
        let mut patterns = GlobSetBuilder::new();
        for pattern in files.keys() {
            patterns.add(glob::over_text(&as_glob(pattern)).map_err(invalid)?);
        }
        Ok(Self {
            tests: tests.into_iter().map(|(name, ids)| (name, ids.references())).collect(),
            patterns: patterns.build().map_err(invalid)?,
            by_pattern: files.into_values().map(IdList::references).collect(),
        })
    }

    /// Returns the keys of `tests` that can name a test in the source.
    pub fn keys_of(file: &str, test: &ScannedTest) -> [String; 4] {
        [
            test.name.clone(),
            file.to_owned(),
            format!("{file}::{}", test.name),
            format!("{file}::{}", test.title()),
        ]
    }

    /// Returns the keys of `tests` that can name a test in a report.
    pub fn keys_of_case(case: &JunitCase) -> Vec<String> {
        let class = &case.classname;
        let spellings =
            |name: &str| [name.to_owned(), format!("{class}::{name}"), format!("{class}.{name}")];
        [&case.name, case.plain_name()]
            .into_iter()
            .flat_map(spellings)
            .chain([class.clone()])
            .collect()
    }

    /// Returns the references of every `[files]` pattern that matches `file`.
    pub fn of_file(&self, file: &str) -> impl Iterator<Item = &SpecReference> {
        self.patterns.matches(file).into_iter().flat_map(|position| &self.by_pattern[position])
    }
}

/// Turns a pattern as people type it into a glob: `./src/cart/` and `src\cart\**` are `src/cart/**`.
/// Beside a `/`, a backslash is an escape.
fn as_glob(pattern: &str) -> String {
    let path = if pattern.contains('/') { pattern.to_owned() } else { pattern.replace('\\', "/") };
    let below = if path.ends_with('/') { "**" } else { "" };
    format!("{}{below}", path.trim_start_matches("./"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_may_be_typed_as_a_path() {
        for pattern in ["src/**", "./src/*/*.py", "src/", r".\src\**", r"src/\[id\]/*"] {
            let mapping = LinkMapping::parse(&format!("files.'{pattern}' = 'cart/1'")).unwrap();
            let found = ["src/[id]/a.py", "lib/a.py"].map(|file| mapping.of_file(file).count());
            assert_eq!(found, [1, 0], "{pattern}");
        }
    }
}
