//! The `spm mcp` commands, which put plugins' MCP servers into the connected clients.

use clap::Subcommand;

use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::{Error, Result};
use crate::ops::Context;
use crate::ops::plugin_servers::{self, ServerList, ServerPlan, ServerReport, ServerStatus};

// The subcommands of `spm mcp`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum McpCommand {
    /// Show the servers that installed plugins declare
    #[command(visible_alias = "ls")]
    List,
    /// Show a server's command and, on your yes, add it to the connected clients
    Add {
        /// The server, as NAME or PLUGIN:NAME
        name: String,
    },
    /// Take a server out of the clients
    #[command(visible_alias = "rm")]
    Remove { name: String },
}

impl McpCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::List => ui.show(&plugin_servers::list(context)?),
            Self::Add { name } => {
                let plan = ServerPlan::new(context, &name)?;
                ui.confirm(&plan.question())?;
                ui.show(&plugin_servers::add(context, plan)?)
            }
            Self::Remove { name } => ui.show(&plugin_servers::remove(context, &name)?),
        }
    }
}

impl Render for ServerList {
    fn render(&self, page: &mut TerminalOutput) {
        if self.servers.is_empty() {
            return page.line("No installed plugin declares an MCP server.");
        }
        let row = |server: &ServerStatus| {
            let state = match (server.changed, server.added) {
                (true, _) => "changed",
                (_, true) => "added",
                _ => "not added",
            };
            let target = server.command.clone().or(server.url.clone()).unwrap_or_default();
            [server.name.clone(), server.plugin.to_string(), state.to_owned(), target]
        };
        page.listing(["NAME", "PLUGIN", "STATUS", "COMMAND OR URL"], self.servers.iter().map(row));
        for server in self.servers.iter().filter(|server| server.changed) {
            page.warn(plugin_servers::change_notice(&server.plugin, &server.name));
        }
    }
}

impl Render for ServerReport {
    fn render(&self, page: &mut TerminalOutput) {
        let (name, is_added) = (&self.name, self.command.is_some());
        self.command.iter().for_each(|command| page.line(command));
        let (verb, preposition) = if is_added { ("Added", "to") } else { ("Removed", "from") };
        for file in &self.files {
            page.done(verb, format_args!("{name} {preposition} {}", file.display()));
        }
        if self.failure().is_none() {
            self.skipped.iter().for_each(|error| page.warn(error.with_next_step()));
            match self.files.is_empty() {
                true => page.line(format_args!("{name} is in no client.")),
                false => page.hint("restart the clients for this to take effect"),
            }
        }
    }

    /// An addition succeeds if any client took the server, and a removal only if all gave it up.
    fn failure(&self) -> Option<Error> {
        Error::first_of(self.skipped.clone())
            .filter(|_| self.command.is_none() || self.files.is_empty())
    }
}
