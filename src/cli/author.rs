//! `create`, `convert` and `validate`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::page::Page;
use super::ui::{Exit, Render, Ui};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::ops::Context;
use crate::ops::author::validate::{self, Checked, Validated};
use crate::ops::author::write::{self, Converted, Destination, Written};
use crate::skill::draft::Credits;
use crate::skill::validate::Level;

#[derive(Args)]
pub struct Create {
    /// Lower-case letters and digits, joined by hyphens
    name: String,
    /// What the skill does, and when to use it
    #[arg(short, long)]
    description: Option<String>,
    #[command(flatten)]
    new: NewSkill,
}

#[derive(Args)]
pub struct Convert {
    /// A .md, .txt, .prompt, .mdc or .cursorrules file, or a folder of them
    path: PathBuf,
    #[command(flatten)]
    new: NewSkill,
}

#[derive(Args)]
struct NewSkill {
    /// Where to put the skill's folder
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    output: PathBuf,
    /// Who wrote it
    #[arg(long)]
    author: Option<String>,
    /// Its licence, such as MIT
    #[arg(long)]
    license: Option<String>,
}

#[derive(Args)]
pub struct Validate {
    /// Folders that hold skills, at any depth
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
}

impl From<NewSkill> for Destination {
    fn from(NewSkill { output, author, license }: NewSkill) -> Self {
        Self { parent: output, credits: Credits { author, license } }
    }
}

impl Create {
    pub fn run(self, context: &Context, ui: &Ui) -> Result<Exit> {
        ui.show(&write::create(context, &self.name, self.description.as_deref(), &self.new.into())?)
    }
}

impl Convert {
    pub fn run(self, context: &Context, ui: &Ui) -> Result<Exit> {
        ui.show(&write::convert(context, &self.path, &self.new.into())?)
    }
}

impl Validate {
    pub fn run(self, context: &Context, ui: &Ui) -> Result<Exit> {
        ui.show(&validate::validate(context, &self.paths)?)
    }
}

/// One line in the form that editors and CI logs turn into a link.
pub fn remark(page: &mut Page, file: &Path, line: usize, label: &str, message: &str) {
    page.line(format!("{}:{line}: {label}: {message}", file.display()).replace('\n', " "));
}

impl Render for Written {
    fn render(&self, page: &mut Page) {
        let file = self.path.join("SKILL.md");
        match &self.from {
            Some(from) => {
                page.done("Converted", format!("{} to {}", from.display(), file.display()))
            }
            None => {
                page.done("Created", file.display());
                let folder = text::shell_word(&self.path.to_string_lossy());
                page.hint(format!("edit it, then `spm validate {folder}` and `spm link {folder}`"));
            }
        }
        self.warnings.iter().for_each(|warning| page.warn(format!("{}: {warning}", self.name)));
    }
}

impl Render for Converted {
    fn render(&self, page: &mut Page) {
        self.converted.iter().for_each(|written| written.render(page));
        self.failed.iter().skip(1).for_each(|error| page.warn(error));
    }

    fn failure(&self) -> Option<Error> {
        Error::first_of(self.failed.clone())
    }
}

impl Render for Validated {
    fn render(&self, page: &mut Page) {
        for Checked { name, path, validation } in &self.skills {
            for problem in &validation.problems {
                let label = match problem.severity {
                    Level::Error => "error",
                    Level::Warning => "warning",
                    Level::Note => "note",
                };
                remark(page, &problem.path.under(path), problem.line, label, &problem.message);
            }
            let (loaded, listed) = (validation.tokens_estimate, validation.index_tokens);
            let cost = format!("{name}: about {loaded} tokens when loaded, {listed} in the index");
            if validation.valid {
                page.done("Valid", cost)
            } else {
                page.line(format!("Invalid {cost}"))
            }
        }
    }

    fn failure(&self) -> Option<Error> {
        Validated::failure(self)
    }
}
