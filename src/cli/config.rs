//! `spm config`.

use clap::Subcommand;
use serde::Serialize;
use serde_json::Value;

use super::page::Page;
use super::ui::{Exit, Render, Ui};
use crate::base::error::Result;
use crate::ops::Context;
use crate::ops::config::{self, Listing, Setting};

#[derive(Subcommand)]
pub enum Config {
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

impl Config {
    pub fn run(self, context: &Context, ui: &Ui) -> Result<Exit> {
        match self {
            Self::Get { key } => ui.show(&config::get(context, &key)?),
            Self::Set { key, value } => ui.show(&Changed(config::set(context, &key, &value)?)),
            Self::Unset { key } => ui.show(&Changed(config::unset(context, &key)?)),
            Self::List => ui.show(&config::list(context)?),
        }
    }
}

/// A value as it would be typed.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Render for Setting {
    fn render(&self, page: &mut Page) {
        page.line(plain(&self.value));
    }
}

#[derive(Serialize)]
struct Changed(Setting);

impl Render for Changed {
    fn render(&self, page: &mut Page) {
        page.done("Set", format_args!("{} to {}", self.0.key, plain(&self.0.value)));
    }
}

impl Render for Listing {
    fn render(&self, page: &mut Page) {
        let row = |it: &Setting| [it.key.into(), plain(&it.value), it.description.into()];
        page.listing(["KEY", "VALUE", "MEANING"], self.settings.iter().map(row));
        page.hint(format_args!("`spm config set KEY VALUE` edits {}", self.file));
    }
}
