//! The commands for publishers: `spm publish`, `yank`, `login` and `logout`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::{Error, Result};
use crate::base::text::{count, size};
use crate::ops::Context;
use crate::ops::hosting::publish::{
    self, PublishClaims, PublishOptions, PublishReport, YankReport,
};
use crate::ops::hosting::publish_all::{PublishAllReport, publish_all};
use crate::ops::hosting::{self, LoginReport};

// The top-level commands that publish to a registry or store its token.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum PublishCommand {
    /// Publish a skill's folder to a registry
    Publish {
        /// A skill's folder, or a persona's file
        #[arg(default_value = ".")]
        path: PathBuf,
        /// [default: the only one of kind http]
        #[arg(long, value_name = "NAME")]
        registry: Option<String>,
        /// The version, for a skill that states none
        #[arg(long)]
        version: Option<String>,
        /// The author or team, for a skill that states none [default: the token's]
        #[arg(long)]
        author: Option<String>,
        /// Publish every skill below the folder that has changed
        #[arg(long)]
        all: bool,
        /// List the files and send nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Withdraw a published version; locks that name it still restore
    Yank {
        #[arg(value_name = "AUTHOR/NAME@VERSION")]
        package: String,
        /// [default: the only one of kind http]
        #[arg(long, value_name = "NAME")]
        registry: Option<String>,
        /// Offer the version again
        #[arg(long)]
        undo: bool,
    },
    /// Store a registry's token
    Login {
        #[command(flatten)]
        which: RegistryArgs,
        /// [default: asked for, or read from stdin]
        #[arg(long)]
        token: Option<String>,
    },
    /// Forget a registry's token
    Logout(RegistryArgs),
}

// The registry to log in to or out of, named by position or by `--registry`.
#[derive(Args)]
pub struct RegistryArgs {
    /// A registry's name or address [default: the only one of kind http]
    name: Option<String>,
    #[arg(long, value_name = "NAME", conflicts_with = "name")]
    registry: Option<String>,
}

impl PublishCommand {
    /// Runs the command, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::Publish { path, registry, version, author, all, dry_run } => {
                let options =
                    PublishOptions { registry, claims: PublishClaims { version, author }, dry_run };
                if all {
                    ui.show(&publish_all(context, &path, &options)?)
                } else {
                    ui.show(&publish::publish(context, &path, &options)?)
                }
            }
            Self::Yank { package, registry, undo } => {
                ui.show(&publish::yank(context, &package, registry.as_deref(), !undo)?)
            }
            Self::Login { which, token } => {
                let token = token.map_or_else(|| ui.secret("Token", "--token"), Ok)?;
                ui.show(&hosting::login(
                    context,
                    which.name.or(which.registry).as_deref(),
                    Some(&token),
                )?)
            }
            Self::Logout(which) => {
                ui.show(&hosting::login(context, which.name.or(which.registry).as_deref(), None)?)
            }
        }
    }
}

impl Render for PublishReport {
    fn render(&self, page: &mut TerminalOutput) {
        if !self.published {
            self.files.iter().for_each(|path| page.line(path));
        }
        render_outcome(page, self);
        warnings(self).for_each(|warning| page.warn(warning));
    }
}

fn render_outcome(page: &mut TerminalOutput, report: &PublishReport) {
    let what = format!(
        "{} {} ({}, {})",
        report.name,
        report.version,
        count(report.files.len(), "file"),
        size(report.size as u64)
    );
    match &report.registry {
        Some(registry) => page.done("Published", format_args!("{what} to {registry}")),
        None => page.done("Would publish", what),
    }
}

fn warnings(report: &PublishReport) -> impl Iterator<Item = String> {
    let left_out = |path| format!("left out {path}: it may hold credentials, or links elsewhere");
    let sample = "SKILL.md still has the sample text that `spm create` wrote";
    (report.left_out.iter().map(left_out))
        .chain(report.findings.iter().chain(&report.warnings).cloned())
        .chain(report.unfinished.then(|| sample.to_owned()))
}

impl Render for PublishAllReport {
    fn render(&self, page: &mut TerminalOutput) {
        for skill in &self.skills {
            render_outcome(page, skill);
            warnings(skill)
                .for_each(|warning| page.warn(format_args!("{}: {warning}", skill.name)));
        }
        if !self.unchanged.is_empty() {
            page.done("Skipped", count(self.unchanged.len(), "unchanged skill"));
        }
        for skill in &self.passed_over {
            page.warn(format_args!("passed over {}: {}", skill.path, skill.reason));
        }
        for skill in &self.failed {
            page.error(&skill.error.clone().about(&skill.path), false);
        }
    }

    fn failure(&self) -> Option<Error> {
        let mut message = format!("{} could not be published", count(self.failed.len(), "skill"));
        if !self.not_tried.is_empty() {
            message += &format!(", and spm stopped before {} more", self.not_tried.len());
        }
        let code = self.failed.last()?.error.code;
        Some(
            Error::new(code, message)
                .hint("run it again once that is put right; what was published is skipped"),
        )
    }
}

impl Render for YankReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done(
            if self.yanked { "Yanked" } else { "Restored" },
            format_args!("{} {}", self.name, self.version),
        );
    }
}

impl Render for LoginReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done(
            if self.logged_in { "Stored" } else { "Forgot" },
            format_args!("the token for `{}`", self.registry),
        );
        if self.refused {
            page.warn("the registry does not accept that token");
        }
    }
}
