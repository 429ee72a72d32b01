//! The `spm config` commands, which read and change settings.

use clap::Subcommand;
use serde::Serialize;
use serde_json::Value;

use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::Result;
use crate::ops::Context;
use crate::ops::config::{self, SettingList, SettingView};

// The subcommands of `spm config`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum ConfigCommand {
    /// Print a setting's value
    Get { key: String },
    /// Change a setting
    Set {
        key: String,
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Return a setting to its default
    Unset { key: String },
    /// Show every setting
    #[command(visible_alias = "ls")]
    List,
}

impl ConfigCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::Get { key } => ui.show(&config::get(context, &key)?),
            Self::Set { key, value } => {
                ui.show(&ChangedSetting(config::set(context, &key, &value)?))
            }
            Self::Unset { key } => ui.show(&ChangedSetting(config::unset(context, &key)?)),
            Self::List => ui.show(&config::list(context)?),
        }
    }
}

/// Formats a value as it would be typed, so a string has no quotes.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Render for SettingView {
    fn render(&self, page: &mut TerminalOutput) {
        page.line(plain(&self.value));
    }
}

/// A setting that was just set or unset, which is rendered as a confirmation.
#[derive(Serialize)]
struct ChangedSetting(SettingView);

impl Render for ChangedSetting {
    fn render(&self, page: &mut TerminalOutput) {
        page.done("Set", format_args!("{} to {}", self.0.key, plain(&self.0.value)));
    }
}

impl Render for SettingList {
    fn render(&self, page: &mut TerminalOutput) {
        let row = |it: &SettingView| [it.key.into(), plain(&it.value), it.description.into()];
        page.listing(["KEY", "VALUE", "MEANING"], self.settings.iter().map(row));
        page.hint(format_args!("`spm config set KEY VALUE` edits {}", self.file));
    }
}
