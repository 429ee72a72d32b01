//! The `spm spec check` command, and the gate's report as text, Markdown and GitHub's annotations.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use crate::base::error::{Error, Result};
use crate::base::text::{self, count, some_of};
use crate::base::walk::repository_top;
use crate::cli::output::TerminalOutput;
use crate::cli::ui::{ExitStatus, Render, Ui};
use crate::ops::Context;
use crate::ops::spec::check::{CheckOptions, check};
use crate::ops::spec::gate::{GateProblem, GateProblemKind, GateReport, GateRequest, gate};
use crate::spec::counts::CountedItems;

/// The most rows under one heading of a summary. GitHub cuts a comment at 65,536 characters.
const MOST_ROWS: usize = 40;

// The arguments of `spm spec check`.
#[derive(Args)]
pub struct SpecCheckArgs {
    /// Judge from these JUnit reports alone, and not from stored evidence
    #[arg(long, value_name = "FILE", num_args = 1..)]
    results: Vec<PathBuf>,
    /// Fail if an item that this file lists is no longer verified, with the same text
    #[arg(long, value_name = "FILE", requires = "results")]
    baseline: Option<PathBuf>,
    /// If the check passes, write the verified items to this file
    #[arg(long, value_name = "FILE", requires = "results")]
    write_baseline: Option<PathBuf>,
    /// How to print the verdict on --results [default: text]
    #[arg(long, value_enum, requires = "results")]
    format: Option<GateFormat>,
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = percent)]
    min_verified: f64,
    /// What the verified share is of
    #[arg(long, value_enum, default_value = "criteria")]
    count: CountArg,
    #[arg(long, value_name = "KEY")]
    feature: Option<String>,
}

/// The values of `spm spec check --format`.
#[derive(Clone, Copy, ValueEnum)]
enum GateFormat {
    Text,
    /// A summary for a pull request
    Markdown,
    /// Annotations for GitHub Actions
    Github,
}

/// The values of `--count`: which items the gate counts.
#[derive(Clone, Copy, ValueEnum)]
enum CountArg {
    Criteria,
    /// Also Spec Kit's FR and SC items
    All,
}

fn percent(typed: &str) -> Result<f64, &'static str> {
    let number = typed.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("use a number from 0 to 100")
}

impl SpecCheckArgs {
    /// Checks the given reports, or else the stored evidence.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        let counted = match self.count {
            CountArg::Criteria => CountedItems::Criteria,
            CountArg::All => CountedItems::All,
        };
        let options = CheckOptions {
            feature: self.feature.as_deref().filter(|it| !it.is_empty()),
            min_verified: self.min_verified,
            counted,
        };
        if self.results.is_empty() {
            return ui.show(&check(context, &options)?);
        }
        let (baseline, write_baseline) = (self.baseline.as_deref(), self.write_baseline.as_deref());
        let report = gate(
            context,
            &GateRequest { reports: &self.results, baseline, write_baseline, options },
        )?;
        if write_baseline.is_some() && !report.passed {
            ui.warn("the baseline was not written, because the check failed");
        }
        match self.format {
            None | Some(GateFormat::Text) => ui.show(&report),
            Some(GateFormat::Markdown) => ui.show_as(&report, &markdown(&report)),
            Some(GateFormat::Github) => {
                ui.show_as(&report, &annotations(&report, context.specs.workspace.root()))
            }
        }
    }
}

fn describe(GateProblem { id, message, .. }: &GateProblem) -> String {
    id.iter().map(|id| format!("{id}: ")).collect::<String>() + message
}

fn unmatched(report: &GateReport) -> Option<String> {
    let failures = &report.unmatched_failures;
    (!failures.is_empty()).then(|| {
        format!(
            "{} matched no test in the source: {}",
            count(failures.len(), "failure"),
            some_of(failures, 8)
        )
    })
}

impl Render for GateReport {
    fn render(&self, page: &mut TerminalOutput) {
        self.problems.iter().for_each(|problem| page.prose(describe(problem)));
        unmatched(self).iter().for_each(|line| page.prose(line));
        super::evidence::warn_of(page, &self.warnings);
        let gained: Vec<_> = self.gained.iter().map(|item| &item.id).collect();
        page.fields(&[("Gained", some_of(&gained, 8))]);
        self.baseline_written.iter().for_each(|path| page.done("Wrote", path.display()));
        if self.passed { page.done("Passed:", &self.share) } else { page.line(&self.share) }
    }

    fn failure(&self) -> Option<Error> {
        self.failure()
    }
}

fn markdown(report: &GateReport) -> String {
    let problems = |wanted: &dyn Fn(GateProblemKind) -> bool| {
        report.problems.iter().filter(|it| wanted(it.kind)).map(describe).collect::<Vec<_>>()
    };
    let warnings = report.warnings.iter().map(|it| format!("{}: {}", it.at, it.message));
    let sections = [
        ("Failing", problems(&|kind| kind == GateProblemKind::Failing)),
        ("Lost", problems(&|kind| kind == GateProblemKind::Lost)),
        (
            "Other problems",
            problems(&|kind| !matches!(kind, GateProblemKind::Failing | GateProblemKind::Lost)),
        ),
        (
            "Gained",
            report.gained.iter().map(|item| format!("{}: {}", item.id, item.statement)).collect(),
        ),
        ("Warnings", unmatched(report).into_iter().chain(warnings).collect()),
    ];
    let mut page = format!(
        "## Spec check {}\n\n{}.\n",
        if report.passed { "passed" } else { "failed" },
        report.share
    );
    for (heading, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
        let _ = write!(page, "\n### {heading} ({})\n\n", rows.len());
        rows.iter().take(MOST_ROWS).for_each(|row| page += &format!("- {}\n", markdown_text(row)));
        if rows.len() > MOST_ROWS {
            let _ = writeln!(page, "- and {} more", rows.len() - MOST_ROWS);
        }
    }
    page
}

/// One line that Markdown shows as it is, with no markup, link or mention.
fn markdown_text(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '@' => "@&#8203;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '|' | '#' | '~' | '$' => format!("\\{c}"),
        _ => c.to_string(),
    };
    text::printable(&text::shorten(&text::one_line(text), 250)).chars().map(escape).collect()
}

/// GitHub's workflow commands, with paths from the top of the repository.
fn annotations(report: &GateReport, workspace: &Path) -> String {
    let folder = repository_top(workspace)
        .and_then(|top| crate::base::path::RelPath::between(top, workspace))
        .unwrap_or_default();
    let data = |text: &str| {
        text::printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
    };
    let line = |level: &str, place: Option<(&String, Option<u32>)>, message: &str| {
        let place = place.map(|(file, line)| {
            let file = folder.resolve(file).map_or(file.clone(), |it| it.to_string());
            format!(
                "file={},line={},",
                data(&file).replace(':', "%3A").replace(',', "%2C"),
                line.unwrap_or(1)
            )
        });
        format!("::{level} {}title=spm spec check::{}\n", place.unwrap_or_default(), data(message))
    };
    let problems = report
        .problems
        .iter()
        .map(|it| line("error", it.file.as_ref().map(|file| (file, it.line)), &describe(it)));
    let warnings = report
        .warnings
        .iter()
        .map(|it| line("warning", Some((&it.at.file, Some(it.at.line))), &it.message));
    let unmatched = unmatched(report).map(|message| line("warning", None, &message));
    problems.chain(warnings).chain(unmatched).chain([format!("{}\n", report.share)]).collect()
}
