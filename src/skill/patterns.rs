//! Matches skills' file patterns against file names.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use super::path_set::PathSet;
use crate::base::glob;
use crate::base::name::Name;

const GENERATED: [&str; 6] = ["node_modules", "target", "dist", "build", "vendor", "venv"];

/// The skills that have a pattern matching one of `files`, in any folder and any case.
pub fn matching(patterns: Vec<(Name, Vec<String>)>, files: &[String]) -> BTreeSet<Name> {
    let mut owners: BTreeMap<String, Vec<Name>> = BTreeMap::new();
    for (name, patterns) in patterns {
        // A pattern that matches everything says nothing.
        for pattern in patterns.iter().filter(|p| p.contains(char::is_alphanumeric)) {
            let pattern = pattern.trim_start_matches("./").trim_start_matches("**/").to_lowercase();
            owners.entry(pattern).or_default().push(name.clone());
        }
    }
    if owners.is_empty() {
        return BTreeSet::new();
    }
    let (mut files, mut matched) = (files.iter().map(|file| file.to_lowercase()), BTreeSet::new());
    while let Some(files) = PathSet::take(&mut files) {
        for (pattern, names) in &owners {
            if names.iter().all(|name| matched.contains(name)) {
                continue;
            }
            let glob = glob::over_components(&format!("**/{pattern}"));
            if glob.is_ok_and(|glob| files.has_match(&glob)) {
                matched.extend(names.iter().cloned());
            }
        }
    }
    matched
}

/// The shallowest files of a workspace, in a fixed order. It looks at about `most` entries.
pub fn sample(workspace: &Path, most: usize) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), VecDeque::from([String::new()]));
    let mut seen = 0;
    while seen < most
        && let Some(folder) = folders.pop_front()
    {
        let entries = std::fs::read_dir(workspace.join(&folder)).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.take(most).collect();
        entries.sort_by_cached_key(std::fs::DirEntry::file_name);
        // Opening a folder costs about as much as ten of its entries.
        seen += entries.len() + 10;
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.push(format!("{folder}{name}"));
            } else if name == ".github" || !(name.starts_with('.') || GENERATED.contains(&&*name)) {
                folders.push_back(format!("{folder}{name}/"));
            }
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_in_any_folder_and_case() {
        let matches = |pattern: &str, file: &str| {
            let skill = (Name::slug("a").unwrap(), vec!["[bad".to_owned(), pattern.to_owned()]);
            !matching(vec![skill], &[file.to_owned()]).is_empty()
        };
        assert!(matches("*.docx", "out/Report.DOCX"));
        assert!(matches("src/**/*.{ts,tsx}", "web/src/a/b.tsx"));
        assert!(!matches("*.docx", "docx.md"));
        assert!(!matches("**/*", "a.md"));
    }

    #[test]
    fn every_file_counts_however_many_there_are() {
        let files: Vec<_> = (0..1000).map(|n| format!("{}/{n}.md", "deep/".repeat(80))).collect();
        let skill = |stem: &str| (Name::slug(stem).unwrap(), vec![format!("{stem}.md")]);
        let matched = matching(["0", "999", "1000"].map(skill).into(), &files);
        assert_eq!(matched.iter().map(Name::as_str).collect::<Vec<_>>(), ["0", "999"]);
    }
}
