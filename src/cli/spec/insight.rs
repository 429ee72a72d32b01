//! The `spm spec` commands that read test reports, search, trace and summarise.

use std::path::PathBuf;

use clap::Subcommand;

use crate::base::error::Result;
use crate::base::text::{count, one_line, some_of};
use crate::cli::output::TerminalOutput;
use crate::cli::ui::{ExitStatus, Render, Ui};
use crate::ops::Context;
use crate::ops::spec::budget::ResponseBudget;
use crate::ops::spec::context::{self, SpecContext};
use crate::ops::spec::coverage::{self, CoverageCounts, CoverageReport};
use crate::ops::spec::impact::{self, ImpactReport, ImpactRequest};
use crate::ops::spec::query::{self, SpecExcerpt, SpecQueryReport};
use crate::ops::spec::results::{self, TestResultsReport};
use crate::ops::spec::tldr::{self, TldrReport};
use crate::spec::links::{LinkFault, LinkProblem};

const WARNINGS_SHOWN: usize = 20;

// The subcommands of `spm spec` that read test reports, search, trace and summarise.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum SpecAnalysisCommand {
    /// Record JUnit XML reports as one test run
    Results {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Search requirements, tasks, designs and steering
    Query {
        #[arg(required = true)]
        query: Vec<String>,
        #[arg(long, short = 'k', visible_alias = "limit", value_name = "N", default_value_t = query::DEFAULT_RESULTS)]
        top_k: usize,
        /// Also finished tasks, and archived or removed specs
        #[arg(long)]
        include_legacy: bool,
    },
    /// Show the specs and tests that a change touches
    Impact {
        /// Paths from the workspace; deleted files count too
        #[arg(required_unless_present = "since", value_name = "FILE")]
        files: Vec<String>,
        /// Add the files changed since this commit, branch or tag
        #[arg(long, value_name = "GIT_REF")]
        since: Option<String>,
        /// 1 gives specs, 2 adds their tests, 3 what else those test
        #[arg(long, value_name = "N", default_value_t = impact::DEFAULT_DEPTH)]
        depth: usize,
    },
    /// Give the specs for some files within a token budget
    Context {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<String>,
        #[arg(long, alias = "budget", value_name = "N", default_value_t = context::DEFAULT_CONTEXT)]
        token_budget: usize,
    },
    /// Summarise every feature within a token budget
    Tldr {
        #[arg(long, alias = "budget", value_name = "N", default_value_t = tldr::DEFAULT_TLDR)]
        token_budget: usize,
    },
    /// Show which criteria have tests
    Coverage {
        #[arg(long, value_name = "KEY")]
        feature: Option<String>,
    },
}

impl SpecAnalysisCommand {
    /// Runs the subcommand with no limit on the response's size, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        let budget = ResponseBudget::UNLIMITED;
        match self {
            Self::Results { files } => ui.show(&results::results(context, &files)?),
            Self::Query { query, top_k, include_legacy } => {
                ui.show(&query::query(context, &query.join(" "), top_k, include_legacy, budget)?)
            }
            Self::Impact { files, since, depth } => ui.show(&impact::impact(
                context,
                &ImpactRequest { files: &files, since: since.as_deref(), depth },
                budget,
            )?),
            Self::Context { files, token_budget } => {
                ui.show(&context::context(context, &files, token_budget, budget)?)
            }
            Self::Tldr { token_budget } => ui.show(&tldr::tldr(context, token_budget, budget)?),
            Self::Coverage { feature } => {
                ui.show(&coverage::coverage(context, feature.as_deref(), budget)?)
            }
        }
    }
}

fn warn_of(page: &mut TerminalOutput, problems: &[LinkProblem]) {
    for LinkProblem { fault, id, at } in problems.iter().take(WARNINGS_SHOWN) {
        match fault {
            LinkFault::Unknown => page.warn(format_args!("{at}: `{id}` is not a current item")),
            LinkFault::Ambiguous => page.warn(format_args!(
                "{at}: `{id}` is ambiguous; write the whole id, or add a `Feature: KEY` comment"
            )),
        }
    }
    if problems.len() > WARNINGS_SHOWN {
        page.warn(format_args!(
            "and {} more; --json lists them all",
            problems.len() - WARNINGS_SHOWN
        ));
    }
}

/// Returns the string that a value such as a status has in JSON, or an empty one.
fn word(value: impl serde::Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|value| value.as_str().map(str::to_owned))
        .unwrap_or_default()
}

/// Says what a reader must know of an item's evidence, if anything.
fn marks(stale: bool, manual: bool, other_branch: Option<&str>) -> String {
    let marks = [
        stale.then_some("stale"),
        manual.then_some("manual"),
        other_branch.and(Some("from another branch")),
    ];
    let marks: Vec<_> = marks.into_iter().flatten().collect();
    if marks.is_empty() { String::new() } else { format!("({})", marks.join(", ")) }
}

fn state_label(excerpt: &SpecExcerpt) -> String {
    let stale = marks(excerpt.stale, excerpt.manual, excerpt.other_branch.as_deref());
    let what = excerpt.status.map_or_else(|| word(excerpt.r#type), word);
    one_line(&[what, stale, word(excerpt.progress), word(excerpt.stage)].join(" "))
}

fn titled_text(SpecExcerpt { title, text, .. }: &SpecExcerpt) -> String {
    if text.starts_with(title) { text.clone() } else { format!("{title}: {text}") }
}

impl Render for TestResultsReport {
    fn render(&self, page: &mut TerminalOutput) {
        super::evidence::render_migration(page, self.backup.as_ref());
        let tests = count(self.tests, "test");
        match self.inserted {
            _ if self.already_recorded => {
                page.line("This run was recorded before; nothing changed.");
                if !self.overruled.is_empty() {
                    page.warn(format_args!(
                        "this run failed {}, but newer evidence takes precedence",
                        some_of(&self.overruled, 5)
                    ));
                    page.hint("if it failed again, say so with `spm spec record ID FAILED`");
                }
            }
            0 => page.line(format_args!("Nothing was recorded from {tests}.")),
            inserted => {
                page.done("Recorded", format_args!("{} from {tests}", count(inserted, "result")))
            }
        }
        page.fields(&[
            ("Failed", some_of(&self.failed, 8)),
            ("Passed", some_of(&self.passed, 8)),
            ("Unlinked tests", some_of(&self.unlinked_tests, 3)),
            ("Linked, not run", some_of(&self.absent_tests, 3)),
        ]);
        page.fields(&[("Failures that match no test", some_of(&self.unmatched_failures, 8))]);
        if !self.still_failing.is_empty() {
            page.warn(format_args!(
                "another test's earlier failure still stands for {}",
                some_of(&self.still_failing, 8)
            ));
        }
        warn_of(page, &self.unknown_ids);
        warn_of(page, &self.ambiguous);
        if self.inserted == 0 && !self.already_recorded {
            page.hint("link a test with a comment such as `@spec cart/1.2` above it");
        }
    }
}

impl Render for SpecQueryReport {
    fn render(&self, page: &mut TerminalOutput) {
        if !self.results.is_empty() {
            let excerpts = self.results.iter().map(|found| &found.excerpt);
            page.listing(
                ["ID", "STATE", "TEXT"],
                excerpts.map(|found| [found.id.clone(), state_label(found), titled_text(found)]),
            );
        }
        self.message.iter().for_each(|message| page.line(message));
    }
}

impl Render for ImpactReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.line(&self.message);
        if !self.specs.is_empty() {
            page.heading("Specs");
            let row = |impact::SpecHit { excerpt, reason, .. }: &impact::SpecHit| {
                [excerpt.id.clone(), state_label(excerpt), reason.clone(), titled_text(excerpt)]
            };
            page.table(["ID", "STATE", "WHY", "TEXT"], self.specs.iter().map(row));
        }
        if !self.tests.is_empty() {
            page.heading("Tests");
            page.table(
                ["TEST", "WHY"],
                self.tests.iter().map(|test| [test.id.clone(), test.reason.clone()]),
            );
        }
        warn_of(page, &self.problems);
    }
}

impl Render for SpecContext {
    fn render(&self, page: &mut TerminalOutput) {
        page.line(&self.tldr);
        for entry in self.specs.iter().chain(&self.designs) {
            let stale = marks(entry.stale, entry.manual, entry.other_branch.as_deref());
            page.heading(one_line(&format!(
                "{} {} {stale} {}",
                entry.id,
                word(entry.status),
                entry.title
            )));
            page.prose(&entry.summary);
            if !entry.reason.is_empty() {
                page.line(format_args!("Why: {}", entry.reason));
            }
        }
        if !self.missing.is_empty() {
            page.warn(format_args!("no such path: {}", some_of(&self.missing, WARNINGS_SHOWN)));
        }
        if self.left_out > 0 {
            page.hint(format_args!("{} more did not fit; raise --token-budget", self.left_out));
        }
    }
}

impl Render for TldrReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.prose(&self.summary);
    }
}

impl Render for CoverageReport {
    fn render(&self, page: &mut TerminalOutput) {
        if let Some(message) = self.message {
            return page.line(message);
        }
        let row = |name: &str, counts: &CoverageCounts| {
            let [passing, failing, stale, linked, unlinked] =
                [counts.passing, counts.failing, counts.stale, counts.linked, counts.unlinked]
                    .map(|count| count.to_string());
            [
                name.to_owned(),
                passing,
                failing,
                stale,
                linked,
                unlinked,
                format!("{}%", counts.coverage_percentage),
            ]
        };
        let rows = self.features.iter().map(|feature| row(&feature.feature_key.0, &feature.counts));
        let total = (self.features.len() > 1).then(|| row("(all)", &self.totals));
        page.table(
            ["FEATURE", "PASSING", "FAILING", "STALE", "LINKED", "UNLINKED", "COVERED"],
            rows.chain(total),
        );
        let those = |test: fn(&coverage::CriterionCoverage) -> bool| {
            some_of(
                &self.criteria.iter().filter(|it| test(it)).map(|it| &it.id).collect::<Vec<_>>(),
                8,
            )
        };
        page.fields(&[
            ("Manual evidence", those(|it| it.manual)),
            ("From another branch", those(|it| it.other_branch.is_some())),
        ]);
        if self.features.len() > 1 && !self.suggestions.is_empty() {
            page.hint("--feature KEY lists a feature's unlinked criteria");
        } else if !self.suggestions.is_empty() {
            page.heading("Unlinked");
            let row = |gap: &coverage::TestSuggestion| {
                [
                    gap.id.to_string(),
                    gap.criterion.clone(),
                    gap.similar_test.clone().unwrap_or_default(),
                ]
            };
            page.table(["ID", "CRITERION", "SIMILAR TEST"], self.suggestions.iter().map(row));
        }
        warn_of(page, &self.problems);
    }
}
