//! The `spm registry` commands, which manage the registries that skills are looked up in.

use clap::Subcommand;

use super::host::HostingCommand;
use super::output::TerminalOutput;
use super::search::registry_failure;
use super::stats::ago;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::{Error, Result};
use crate::base::name::Name;
use crate::ops::Context;
use crate::ops::registry::{
    self, RegistryAddReport, RegistryAddRequest, RegistryList, RegistryRemoveReport, RegistryView,
};
use crate::source::registry::RegistryKind;

// The subcommands of `spm registry`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum RegistryCommand {
    /// Add a registry; it is asked before the built-in and public ones
    Add {
        /// A git URL, a folder, or a registry's or a site's address
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        url: String,
        /// What to call it [default: the last part of the URL]
        #[arg(long)]
        name: Option<Name>,
        /// [default: found out from the address]
        #[arg(long, value_enum)]
        kind: Option<RegistryKind>,
        /// Take this author's packages from this registry and no other; may be repeated
        #[arg(long = "scope", value_name = "AUTHOR")]
        scopes: Vec<Name>,
        /// As `spm login`
        #[arg(long)]
        token: Option<String>,
    },
    /// Show the registries, in the order that they are asked
    #[command(alias = "ls")]
    List,
    /// Remove a registry; skills installed from it stay
    #[command(alias = "rm")]
    Remove { name: String },
    /// Fetch the registries' catalogues now
    Refresh {
        /// [default: all]
        names: Vec<String>,
    },
    #[command(flatten)]
    Hosting(HostingCommand),
}

impl RegistryCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::Add { url, name, kind, scopes, token } => ui.show(&registry::add(
                &context,
                RegistryAddRequest { url, name, kind, scopes, token },
            )?),
            Self::List => ui.show(&registry::list(&context)?),
            Self::Remove { name } => ui.show(&registry::remove(&context, &name)?),
            Self::Refresh { names } => ui.show(&registry::refresh(&context, &names)?),
            Self::Hosting(command) => command.run(context, ui),
        }
    }
}

impl Render for RegistryAddReport {
    fn render(&self, page: &mut TerminalOutput) {
        let RegistryView { name, kind, url, .. } = &self.added;
        page.done("Added", format_args!("the {kind} registry `{name}` at {url}"));
        self.warnings.iter().for_each(|warning| page.warn(warning));
    }
}

impl Render for RegistryRemoveReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done("Removed", format_args!("the registry `{}`", self.removed));
    }
}

impl Render for RegistryList {
    fn render(&self, page: &mut TerminalOutput) {
        let row = |registry: &RegistryView| {
            let skills = registry.skills.map_or("-".into(), |skills| skills.to_string());
            let refreshed = match registry.refused {
                Some(_) => "not used".to_owned(),
                None => registry
                    .refreshed_at
                    .map_or(if registry.kind.is_http() { "live" } else { "never" }.into(), ago),
            };
            [
                registry.name.to_string(),
                registry.kind.to_string(),
                skills,
                refreshed,
                registry.url.clone(),
            ]
        };
        page.table(["NAME", "KIND", "SKILLS", "FETCHED", "URL"], self.registries.iter().map(row));
        self.registries
            .iter()
            .filter(|it| !it.public)
            .flat_map(|it| &it.refused)
            .for_each(|why| page.warn(why));
    }

    fn failure(&self) -> Option<Error> {
        registry_failure(&self.errors)
    }
}
