//! The `spm memory` commands, which show and correct what models remember.

use std::path::PathBuf;

use clap::Subcommand;

use super::docs::within;
use super::output::TerminalOutput;
use super::stats::ago;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::Result;
use crate::base::text::some_of;
use crate::memory::record::{Memory, MemoryTier};
use crate::memory::score::RecallProfile;
use crate::ops::Context;
use crate::ops::memory::recall::{self, MemoryHit, RecallMode, RecallReport, RecallRequest};
use crate::ops::memory::transfer::{self, MemoryExportReport, MemoryImportReport};
use crate::ops::memory::{self, ForgetReport, MemoryList};

// The subcommands of `spm memory`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum MemoryCommand {
    /// Show what is remembered, the newest first
    #[command(alias = "ls")]
    List {
        /// Only this tier
        #[arg(long, value_enum, ignore_case = true)]
        tier: Option<MemoryTier>,
        /// Only those with this tag; if repeated, with all of them
        #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
        tags: Vec<String>,
        /// The most to show [default: all]
        #[arg(short = 'n', long)]
        limit: Option<u32>,
    },
    /// Show what a model would recall; this counts as no use
    Recall {
        #[arg(required = true)]
        query: Vec<String>,
        /// The most to show
        #[arg(short = 'n', long, alias = "top-k", default_value_t = recall::RESULTS, value_parser = within(1..=recall::MOST_RESULTS))]
        limit: usize,
        /// How much importance and age count, and which memories qualify
        #[arg(long, value_enum, ignore_case = true, default_value = "balanced")]
        profile: RecallProfile,
    },
    /// Erase memories from the store and its indexes
    Forget {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Write every memory as JSON, to keep or to edit
    Export {
        /// [default: stdout]
        file: Option<PathBuf>,
        /// The same as FILE
        #[arg(short, long, alias = "to", value_name = "FILE", conflicts_with = "file")]
        output: Option<PathBuf>,
    },
    /// Read an export; a memory replaces one with the same id
    Import { file: PathBuf },
}

impl MemoryCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::List { tier, tags, limit } => {
                ui.show(&memory::list(context, tier, &tags, limit.unwrap_or(u32::MAX))?)
            }
            Self::Recall { query, limit, profile } => {
                let request = RecallRequest {
                    query: query.join(" "),
                    top_k: Some(limit),
                    profile,
                    recall_mode: RecallMode::Observe,
                    ..RecallRequest::default()
                };
                ui.show(&recall::recall(context, &request)?)
            }
            Self::Forget { ids } => ui.show(&memory::forget(context, ids)?),
            Self::Export { file, output } => match file.or(output) {
                Some(file) => ui.show(&transfer::save(context, &file)?),
                None => ui.export(&transfer::export(context)?, None),
            },
            Self::Import { file } => ui.show(&transfer::import(context, &file)?),
        }
    }
}

fn memories(count: usize) -> String {
    format!("{count} {}", if count == 1 { "memory" } else { "memories" })
}

impl Render for MemoryList {
    fn render(&self, page: &mut TerminalOutput) {
        if self.total == 0 && !self.tags.is_empty() {
            return page.line(format_args!("No memory is tagged {}.", self.tags.join(" and ")));
        }
        if self.total == 0 {
            page.line(format_args!("Nothing is remembered in {}.", self.workspace.display()));
            return page.hint("each folder has its own memories (--workspace DIR); `spm connect CLIENT --tools all` lets models keep some");
        }
        let row = |memory: &Memory| {
            let states = [
                (memory.suppressed.is_some(), "suppressed"),
                (memory.due.is_some(), "reminder"),
                (!memory.resolved, "open"),
            ];
            let state = states.iter().find(|(holds, _)| *holds).map_or("", |(_, state)| state);
            [
                memory.id.clone(),
                format!("{:?}", memory.tier).to_lowercase(),
                ago(memory.created_at),
                state.to_owned(),
                memory.text.clone(),
            ]
        };
        page.listing(["ID", "TIER", "STORED", "STATE", "TEXT"], self.memories.iter().map(row));
        if self.memories.len() < self.total as usize {
            page.hint(format_args!("there are {} in all", self.total));
        }
    }
}

impl Render for RecallReport {
    fn render(&self, page: &mut TerminalOutput) {
        let row = |hit: &MemoryHit| [hit.id.clone(), format!("{:.2}", hit.score), hit.text.clone()];
        match self.results.is_empty() {
            true => page.line("Nothing is recalled."),
            false => page.listing(["ID", "SCORE", "TEXT"], self.results.iter().map(row)),
        }
        self.notice.iter().for_each(|notice| page.warn(notice));
    }
}

impl Render for ForgetReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done("Forgot", some_of(&self.forgotten, 8));
    }
}

impl Render for MemoryExportReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done(
            "Exported",
            format_args!("{} to {}", memories(self.exported), self.path.display()),
        );
    }
}

impl Render for MemoryImportReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done(
            "Imported",
            format_args!("{}, replacing {}", memories(self.imported), self.replaced),
        );
    }
}
