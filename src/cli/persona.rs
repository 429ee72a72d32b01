//! The `spm persona` commands, which write, install, activate and deploy personas.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use super::install::InstallArgs;
use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::name::Name;
use crate::base::text::{count, shell_word, some_of};
use crate::ops::Context;
use crate::ops::install::InstallOptions;
use crate::ops::persona::author::{self, CreatedPersona, PersonaValidateReport};
use crate::ops::persona::export::{self, DeployRequest, PersonaExportReport};
use crate::ops::persona::import::{self, PersonaImportReport};
use crate::ops::persona::{self, ActivePersona, PersonaInfo, PersonaList, PersonaSummary};
use crate::ops::remove::remove_personas;
use crate::persona::openclaw::ChannelBinding;
use crate::skill::library::Audience;

/// The agent platform that a persona is exported to or imported from.
#[derive(Clone, ValueEnum)]
pub enum AgentHost {
    Openclaw,
}

// The subcommands of `spm persona`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum PersonaCommand {
    /// Start a new persona's file
    Create { name: Name },
    /// Install a persona with its skills, from its file or any source of skills
    #[command(alias = "install")]
    Add(InstallArgs),
    /// Show the installed personas
    #[command(alias = "ls")]
    List,
    /// Show one persona in full
    Info { name: String },
    /// Give a persona's character to every connected model
    Activate {
        name: String,
        /// Only in this project, or outside one in this folder
        #[arg(long)]
        here: bool,
    },
    /// Have no persona active
    Deactivate {
        /// Only drop this project's own choice
        #[arg(long)]
        here: bool,
    },
    /// Remove personas, and the skills that only they needed
    #[command(alias = "rm")]
    Remove {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        /// Remove what was edited by hand, keeping a backup
        #[arg(short, long)]
        force: bool,
    },
    /// Check a persona's file, or those in a folder
    Validate {
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Write a persona and its skills as an agent's workspace
    Export {
        name: String,
        #[arg(short, long, value_enum, default_value = "openclaw")]
        format: AgentHost,
        /// [default: ./NAME-openclaw]
        #[arg(short, long, value_name = "DIR")]
        output: Option<PathBuf>,
        /// Replace edited files, keeping a backup
        #[arg(long)]
        overwrite: bool,
    },
    /// Export a persona into OpenClaw, and add it to the agents there
    Deploy {
        name: String,
        #[arg(short, long, value_enum, default_value = "openclaw")]
        target: AgentHost,
        /// [default: the persona's name]
        #[arg(short, long, value_name = "ID")]
        agent_id: Option<String>,
        /// Have it answer on this channel, such as telegram
        #[arg(short = 'c', long, value_name = "CHANNEL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        bind_channel: Option<String>,
        /// Only for this account of the channel
        #[arg(long, value_name = "ID", requires = "bind_channel")]
        bind_account: Option<String>,
        /// [default: OpenClaw's own]
        #[arg(long, value_name = "FILE")]
        openclaw_config: Option<PathBuf>,
        /// Replace edited files, keeping a backup, and take the channel from another agent
        #[arg(long)]
        overwrite: bool,
    },
    /// Turn an agent's workspace, named by --workspace or --agent-id, into an installed persona
    Import {
        #[arg(long, value_enum, default_value = "openclaw")]
        from: AgentHost,
        /// The agent whose workspace to read
        #[arg(short, long, value_name = "ID")]
        agent_id: Option<String>,
        /// [default: OpenClaw's own]
        #[arg(long, value_name = "FILE")]
        openclaw_config: Option<PathBuf>,
        /// Where the persona's file goes [default: this folder]
        #[arg(short, long, value_name = "PATH")]
        output: Option<PathBuf>,
        /// Replace a file, persona or skill of the same name
        #[arg(long)]
        force: bool,
    },
}

impl PersonaCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::Create { name } => ui.show(&author::create(context, name)?),
            Self::Add(command) => command.add_personas(context, ui),
            Self::List => ui.show(&persona::list(context, Audience::Person)?),
            Self::Info { name } => ui.show(&persona::info(context, &name, Audience::Person)?),
            Self::Activate { name, here: true } => {
                ui.show(&persona::activate_here(context, &name)?)
            }
            Self::Activate { name, here: false } => ui.show(&persona::activate(context, &name)?),
            Self::Deactivate { here: true } => ui.show(&persona::deactivate_here(context)?),
            Self::Deactivate { here: false } => ui.show(&persona::deactivate(context)?),
            Self::Remove { names, force } => ui.show(&remove_personas(context, &names, force)?),
            Self::Validate { path } => ui.show(&author::validate(context, &path)?),
            Self::Export { name, format: AgentHost::Openclaw, output, overwrite } => {
                ui.show(&export::export(context, &name, output.as_deref(), overwrite)?)
            }
            Self::Deploy {
                name,
                target: AgentHost::Openclaw,
                agent_id,
                bind_channel,
                bind_account: account,
                openclaw_config: config,
                overwrite,
            } => {
                let binding = bind_channel.map(|channel| ChannelBinding { channel, account });
                ui.show(&export::deploy(
                    context,
                    &name,
                    DeployRequest { agent_id, binding, config, overwrite },
                )?)
            }
            Self::Import {
                from: AgentHost::Openclaw,
                agent_id,
                openclaw_config: config,
                output,
                force,
            } => {
                let options = InstallOptions { force, ..InstallOptions::default() };
                ui.show(&import::import(
                    context,
                    import::PersonaImportRequest { agent_id, config, output, options },
                )?)
            }
        }
    }
}

impl Render for CreatedPersona {
    fn render(&self, page: &mut TerminalOutput) {
        page.done("Created", self.path.display());
        page.hint(format_args!(
            "edit it, then run `spm persona add {}`",
            shell_word(&self.path.file_name().unwrap_or_default().to_string_lossy())
        ));
    }
}

impl Render for PersonaValidateReport {
    fn render(&self, page: &mut TerminalOutput) {
        self.errors.iter().for_each(|error| page.line(error));
        self.warnings.iter().for_each(|warning| page.warn(warning));
        if self.valid {
            page.done("Valid:", some_of(&self.personas, 8));
        }
    }

    fn failure(&self) -> Option<Error> {
        (!self.valid).then(|| {
            Error::new(
                ErrorCode::InvalidPersona,
                format!("found {}", count(self.errors.len(), "error")),
            )
        })
    }
}

impl Render for PersonaList {
    fn render(&self, page: &mut TerminalOutput) {
        if self.personas.is_empty() {
            page.line("No personas are installed.");
            return page.hint("start one with `spm persona create NAME`");
        }
        let row = |PersonaSummary { name, version, description, dependencies_count, active }: &PersonaSummary| {
            [
                format!("{name}{}", if *active { " (active)" } else { "" }),
                version.clone().unwrap_or_default(),
                dependencies_count.to_string(),
                description.clone(),
            ]
        };
        page.listing(["NAME", "VERSION", "SKILLS", "DESCRIPTION"], self.personas.iter().map(row));
    }
}

impl Render for PersonaInfo {
    fn render(&self, page: &mut TerminalOutput) {
        page.heading(format_args!(
            "{}{}",
            self.package.title(),
            if self.active { " (active)" } else { "" }
        ));
        let settings: Vec<_> =
            self.settings.iter().map(|(key, value)| format!("{key} {value}")).collect();
        page.fields(&[
            ("Description", self.package.description.clone()),
            ("Skills", some_of(&self.skills, 20)),
            ("Not installed", some_of(&self.missing, 20)),
            ("Settings", settings.join(", ")),
            ("Source", self.package.source_in_brief()),
        ]);
        page.heading("Character");
        page.line(&self.character);
    }
}

impl Render for ActivePersona {
    fn render(&self, page: &mut TerminalOutput) {
        let project = self.project.as_ref().map(|folder| folder.display());
        match (&self.active, &project, &self.overridden_by) {
            (Some(name), Some(project), None) => {
                page.done("Activated", format_args!("{name} in {project}"))
            }
            (Some(name), ..) => page.done("Activated", name),
            (None, _, Some(_)) => page.line("No persona is active outside this project."),
            (None, ..) => page.line("No persona is active."),
        }
        if let Some((name, project)) = self.overridden_by.as_ref().zip(project) {
            page.warn(format_args!(
                "{name} stays active in {project}; `spm persona deactivate --here` ends that"
            ));
        }
        page.hint("this takes effect when a client next starts spm");
    }
}

impl Render for PersonaExportReport {
    fn render(&self, page: &mut TerminalOutput) {
        let verb = match (self.changed, &self.agent) {
            (false, _) => "Unchanged:",
            (_, Some(_)) => "Deployed",
            _ => "Exported",
        };
        page.done(
            verb,
            format_args!(
                "{} with {} in {}",
                self.name,
                count(self.skills.len(), "skill"),
                self.workspace.display()
            ),
        );
        page.kept(&self.backup);
        if self.changed
            && let Some(agent) = &self.agent
        {
            page.hint(format_args!(
                "`openclaw agents list --bindings` now shows {}",
                agent.agent_id
            ));
        }
    }
}

impl Render for PersonaImportReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done(
            "Wrote",
            format_args!("{}, with {}", self.path.display(), count(self.skills.len(), "skill")),
        );
        self.install
            .iter()
            .filter(|report| !report.installed.is_empty())
            .for_each(|report| report.render(page));
    }

    fn failure(&self) -> Option<Error> {
        self.failure.clone()
    }
}
