//! The `spm docs` commands, which add, search and remove a workspace's documents.

use std::path::PathBuf;

use clap::Subcommand;
use clap::builder::RangedU64ValueParser;

use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::{Error, Result};
use crate::base::text::{count, one_line, shorten, some_of};
use crate::docs::context::{CitedPassages, mode_name};
use crate::docs::{DocumentId, DocumentTotals};
use crate::ops::Context;
use crate::ops::docs::{self, DocsAddReport, DocsRemoveReport, DocsSearchReport, DocsStatus};
use crate::search::{SearchMode, SearchQuery};

const EXCERPT: usize = 240;
const NO_MATCH: &str =
    "`spm docs status` shows what this workspace holds; `spm docs add` adds to it";

// The subcommands of `spm docs`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum DocsCommand {
    /// Add files and folders, or bring them up to date
    Add {
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Find the documents that match, each with its best passage
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        /// Match by words, by meaning, or both
        #[arg(long, value_enum, default_value = "hybrid")]
        mode: SearchMode,
        /// The most documents
        #[arg(short = 'n', long, alias = "top-k", default_value_t = docs::RESULTS)]
        #[arg(value_parser = within(1..=docs::MOST_RESULTS))]
        limit: usize,
    },
    /// Print the passages that bear on a question, with their sources
    Ask {
        #[arg(required = true)]
        question: Vec<String>,
        /// The most passages
        #[arg(short = 'n', long, alias = "top-k", default_value_t = docs::PASSAGES)]
        #[arg(value_parser = within(1..=docs::MOST_PASSAGES))]
        limit: usize,
        /// The most tokens in all
        #[arg(long, value_name = "TOKENS", default_value_t = docs::TOKEN_LIMIT)]
        #[arg(value_parser = within(docs::TOKEN_LIMITS))]
        token_limit: usize,
    },
    /// Forget documents; the files themselves stay
    #[command(alias = "rm")]
    Remove {
        /// A file, a folder, or an ingested text's id
        #[arg(required = true, value_name = "PATH|ID")]
        targets: Vec<String>,
    },
    /// Show what this workspace holds and how it is searched
    Status,
}

/// Returns a parser for an argument that is a number within `range`.
pub fn within(range: std::ops::RangeInclusive<i64>) -> RangedU64ValueParser<usize> {
    (*range.start() as u64..=*range.end() as u64).into()
}

impl DocsCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::Add { paths } => ui.show(&docs::add(context, &paths)?),
            Self::Search { query, mode, limit } => ui.show(&docs::search(
                context,
                &SearchQuery { text: &query.join(" "), mode, limit },
            )?),
            Self::Ask { question, limit, token_limit } => {
                ui.show(&docs::ask(context, &question.join(" "), limit, token_limit)?)
            }
            Self::Remove { targets } => ui.show(&docs::remove(context, &targets)?),
            Self::Status => ui.show(&docs::status(context)?),
        }
    }
}

fn render_ids(page: &mut TerminalOutput, verb: &str, ids: &[DocumentId]) {
    if !ids.is_empty() {
        page.done(verb, format_args!("{}: {}", count(ids.len(), "document"), some_of(ids, 3)));
    }
}

fn describe_totals(totals: DocumentTotals) -> String {
    let DocumentTotals { documents, chunks } = totals;
    format!("{} in {}", count(documents as usize, "document"), count(chunks as usize, "chunk"))
}

impl Render for DocsAddReport {
    fn render(&self, page: &mut TerminalOutput) {
        render_ids(page, "Added", &self.added);
        render_ids(page, "Updated", &self.updated);
        render_ids(page, "Removed", &self.removed);
        if self.unchanged > 0 {
            page.done("Kept", count(self.unchanged, "unchanged document"));
        }
        page.line(format_args!("This workspace has {}.", describe_totals(self.totals)));
        for skipped in &self.skipped {
            page.warn(format_args!("skipped {}: {}", one_line(&skipped.path), skipped.reason));
        }
        if self.did_nothing() && self.skipped.is_empty() {
            page.hint("no text was found; a hidden or ignored file is added only if you name it");
        }
    }

    fn failure(&self) -> Option<Error> {
        self.failure()
    }
}

impl Render for DocsSearchReport {
    fn render(&self, page: &mut TerminalOutput) {
        for hit in &self.results {
            page.heading(one_line(&format!("{} {}", hit.passage.source(), hit.passage.subject())));
            page.line(shorten(&one_line(&hit.passage.text), EXCERPT));
            if hit.stale {
                page.warn(format_args!(
                    "{} has changed or gone since it was added",
                    one_line(hit.passage.id.as_str())
                ));
            }
        }
        let mode = mode_name(self.mode);
        if self.results.is_empty() {
            page.line(format_args!("No document matches. Mode: {mode}."));
            page.hint(NO_MATCH);
        } else {
            page.line(format_args!("\n{}. Mode: {mode}.", count(self.results.len(), "document")));
        }
        self.notice.iter().for_each(|notice| page.warn(notice));
        if let Some(pending) = self.pending {
            page.hint(format_args!("{} to embed; `spm reindex` does it", count(pending, "chunk")));
        }
    }
}

impl Render for CitedPassages {
    fn render(&self, page: &mut TerminalOutput) {
        page.line(&self.context);
        self.notice.iter().for_each(|notice| page.warn(notice));
        if self.sources.is_empty() {
            page.hint(NO_MATCH);
        }
    }
}

impl Render for DocsRemoveReport {
    fn render(&self, page: &mut TerminalOutput) {
        render_ids(page, "Removed", &self.removed);
    }
}

impl Render for DocsStatus {
    fn render(&self, page: &mut TerminalOutput) {
        page.fields(&[
            ("Workspace", self.workspace.clone()),
            ("Holds", describe_totals(self.totals)),
            ("Database", self.database.clone()),
            ("Mode", mode_name(self.mode).to_owned()),
            ("Model", self.model.unwrap_or("none").to_owned()),
        ]);
        if self.totals.documents == 0 {
            page.hint("to add some: spm docs add PATH");
        }
        if self.model.is_none() {
            page.hint("to search by meaning too: spm model pull");
        }
    }
}
