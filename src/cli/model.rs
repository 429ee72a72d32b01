//! The `spm model` commands, which download and check the embedding model.

use std::path::PathBuf;

use clap::Subcommand;

use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::ops::Context;
use crate::ops::model::{self, ModelPullReport, ModelState, ModelStatus};

// The subcommands of `spm model`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum ModelCommand {
    /// Download the model, from Hugging Face or the mirror in HF_ENDPOINT
    Pull {
        /// Put it in this folder, for SPM_MODEL to name
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
    /// Show where the model is and whether it works
    Status,
}

impl ModelCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::Pull { to } => ui.show(&model::pull(context, to.as_deref())?),
            Self::Status => ui.show(&model::status(context)),
        }
    }
}

impl Render for ModelPullReport {
    fn render(&self, page: &mut TerminalOutput) {
        let Self { model, path, .. } = self;
        match self.downloaded_bytes {
            0 => page.line(format_args!("{model} is already in {path}")),
            bytes => page.done("Pulled", format_args!("{model} ({}) to {path}", text::size(bytes))),
        }
        for backup in &self.backups {
            page.warn(format_args!("a different file was in the way, and is now {backup}"));
        }
        if !self.in_use {
            page.hint(format_args!("to search with this copy, set SPM_MODEL to {path}"));
        }
    }
}

impl Render for ModelStatus {
    fn render(&self, page: &mut TerminalOutput) {
        let state = match self.state {
            ModelState::Ready => "ready; search uses meaning and keywords",
            ModelState::Missing => "not pulled",
            ModelState::Damaged => "damaged",
            ModelState::Off => "turned off by SPM_MODEL; search uses keywords only",
        };
        let model = format!("{}, {} dimensions", self.model, self.dimensions);
        let mut fields = vec![("Model", model), ("State", state.into())];
        fields.extend(self.path.clone().map(|path| ("Folder", path)));
        page.fields(&fields);
        if self.state == ModelState::Missing && self.failure.is_none() {
            page.hint("`spm model pull` lets searches match by meaning as well as by keywords");
        }
    }

    fn failure(&self) -> Option<Error> {
        self.failure.clone()
    }
}
