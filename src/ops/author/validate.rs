//! Checks the skills in folders against the format.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;

use super::{Surveyed, shown};
use crate::base::error::{Code, Error, Result};
use crate::base::path::RelPath;
use crate::base::text::count;
use crate::ops::Context;
use crate::skill::card;
use crate::skill::limits::{FILE_BYTES, SKILL_MD_BYTES};
use crate::skill::validate::{self, Files, Level, Problem, Validation};
use crate::source::contents::Contents;

#[derive(Serialize)]
pub struct Validated {
    pub valid: bool,
    pub skills: Vec<Checked>,
}

#[derive(Serialize)]
pub struct Checked {
    pub name: String,
    pub path: PathBuf,
    #[serde(flatten)]
    pub validation: Validation,
}

pub fn validate(context: &Context, paths: &[PathBuf]) -> Result<Validated> {
    let (mut skills, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let surveyed = Surveyed::new(&context.env.absolute(path))?;
        for folder in surveyed.folders() {
            let path = shown(context, &folder.under(&surveyed.root));
            if seen.insert(path.clone()) {
                let validation = check(&surveyed, &folder).unwrap_or_else(|error| Validation {
                    problems: vec![about_folder(Level::Error, error.message)],
                    ..Validation::default()
                });
                skills.push(Checked { name: surveyed.folder_name(&folder), path, validation });
            }
        }
    }
    Ok(Validated { valid: skills.iter().all(|skill| skill.validation.valid), skills })
}

fn check(surveyed: &Surveyed, folder: &RelPath) -> Result<Validation> {
    let tree = &*surveyed.source.tree;
    let contents = Contents::of(tree, folder)?;
    let mut files = Files::new();
    for (path, source) in contents.files() {
        let limit = if card::is_entry(path.as_str()) { SKILL_MD_BYTES } else { FILE_BYTES };
        let bytes =
            if validate::reads(path) { tree.read(source, limit)?.bytes } else { Vec::new() };
        files.insert(path.clone(), bytes);
    }
    let mut validation = validate::validate(&surveyed.folder_name(folder), &files);
    let left_out = contents.warnings.into_iter();
    validation.problems.extend(left_out.map(|warning| about_folder(Level::Warning, warning)));
    Ok(validation)
}

fn about_folder(severity: Level, message: String) -> Problem {
    Problem { severity, path: RelPath::new("SKILL.md").unwrap_or_default(), line: 1, message }
}

impl Validated {
    pub fn failure(&self) -> Option<Error> {
        let invalid = self.skills.iter().filter(|skill| !skill.validation.valid).count();
        (invalid > 0).then(|| {
            Error::new(Code::InvalidSkill, format!("found errors in {}", count(invalid, "skill")))
                .hint("mend the lines marked `error`; warnings and notes may stay")
        })
    }
}
