//! The `spm spec` commands, which track requirements and the tests that prove them.

mod check;
mod dashboard;
mod evidence;
mod findings;
mod insight;

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::ui::{ExitStatus, Ui};
use crate::base::error::Result;
use crate::ops::Context;
use crate::ops::spec::import;
use crate::ops::spec::items::{self, ItemFilter};
use crate::ops::spec::record::{self, VerificationRequest};
use crate::ops::spec::update::{self, ItemPatch, StatusOverride};
use crate::ops::spec::validate::validate;
use crate::spec::model::ItemKind;
use crate::spec::status::SpecStatus;

// The subcommands of `spm spec`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum SpecCommand {
    /// Show each feature's status
    #[command(visible_alias = "dump")]
    Status,
    /// List requirements and criteria
    #[command(alias = "ls")]
    List {
        #[arg(long, value_enum, ignore_case = true)]
        kind: Option<ItemKind>,
        #[arg(long, value_enum, ignore_case = true)]
        status: Option<SpecStatus>,
        #[arg(long, value_name = "KEY")]
        feature: Option<String>,
    },
    /// Show one item with its evidence
    Show { id: String },
    /// Record that an item passed or failed
    #[command(visible_alias = "record-event")]
    Record {
        id: String,
        /// PASSED or FAILED
        outcome: String,
        /// Who or what tested it
        #[arg(long)]
        source: Option<String>,
        #[arg(long)]
        notes: Option<String>,
        /// An ISO 8601 time, local unless it has a zone [default: now]
        #[arg(long, value_name = "TIME")]
        occurred_at: Option<String>,
    },
    #[command(flatten)]
    Insight(insight::SpecAnalysisCommand),
    /// Fail if a criterion is failing or stale, or too few are verified
    Check(check::SpecCheckArgs),
    /// Find mistakes in the specs; exit 1 if there are errors
    Validate {
        /// Check only the ids that contain this
        spec_id: Option<String>,
    },
    /// Serve a dashboard of specs and skills, and its JSON API
    Dashboard(dashboard::DashboardArgs),
    /// Change an item in the database, or override a requirement's status
    Update(SpecUpdateArgs),
    /// Bring the database up to date with the Markdown, and say what changed
    #[command(visible_alias = "import-specs")]
    Import {
        /// Where the specs are, from now on [default: the workspace]
        dir: Option<PathBuf>,
    },
    /// Exit 2 if the database and the Markdown differ
    Compare {
        #[arg(long, value_name = "DIR")]
        spec_root: Option<PathBuf>,
    },
    /// Start again with no evidence, keeping a backup
    #[command(visible_alias = "reset-db")]
    Reset,
}

// The arguments of `spm spec update`. An empty value clears a field.
#[derive(Args)]
pub struct SpecUpdateArgs {
    id: String,
    #[arg(long)]
    title: Option<String>,
    #[arg(long)]
    statement: Option<String>,
    #[arg(long)]
    rationale: Option<String>,
    #[arg(long)]
    priority: Option<String>,
    #[arg(long)]
    owner: Option<String>,
    #[arg(long, value_name = "TAG,...", value_delimiter = ',')]
    tags: Option<Vec<String>>,
    /// UNTESTED, FAILING, PARTIAL, VERIFIED, or NONE to go by the evidence again
    #[arg(long, visible_alias = "override", value_name = "STATUS")]
    override_status: Option<String>,
}

impl SpecCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::Status => ui.show(&items::features(&context)?),
            Self::List { kind, status, feature } => ui.show(&items::list(
                &context,
                &ItemFilter { kind, status, feature: feature.as_deref(), text: None },
            )?),
            Self::Show { id } => ui.show(&items::detail(&context, &id)?),
            Self::Record { id, outcome, source, notes, occurred_at } => ui.show(&record::record(
                &context,
                VerificationRequest { spec_id: id, outcome, source, notes, occurred_at },
            )?),
            Self::Insight(command) => command.run(&context, ui),
            Self::Check(command) => command.run(&context, ui),
            Self::Validate { spec_id } => ui.show(&validate(&context, spec_id.as_deref(), None)?),
            Self::Update(SpecUpdateArgs {
                id,
                title,
                statement,
                rationale,
                priority,
                owner,
                tags,
                override_status,
            }) => {
                let overriding = StatusOverride { override_status, clear_override: false };
                let patch = ItemPatch {
                    title,
                    statement,
                    rationale,
                    priority,
                    owner,
                    tags,
                    overriding,
                    revision: None,
                };
                ui.show(&update::update_item(&context, &id, patch)?)
            }
            Self::Import { dir } => ui.show(&import::import(&context, dir.as_deref())?),
            Self::Compare { spec_root } => {
                let comparison = import::compare(&context, spec_root.as_deref())?;
                ui.show(&comparison)
                    .map(|shown| if comparison.matches { shown } else { ExitStatus::Drift })
            }
            Self::Dashboard(dashboard) => dashboard.run(context, ui),
            Self::Reset => {
                ui.confirm(&format!(
                    "Set aside all evidence in {}?",
                    context.specs.database.path().display()
                ))?;
                ui.show(&import::reset(&context)?)
            }
        }
    }
}
