//! `spm serve`, and `spm index`, which shows what the server tells a model.

use std::sync::Arc;

use clap::Args;

use super::page::Page;
use super::ui::{Exit, Render, Ui};
use crate::base::error::Result;
use crate::client::{self, Delivery};
use crate::mcp::{self, Session, Set};
use crate::ops::Context;
use crate::ops::index::{self, Briefing};

#[derive(Args)]
pub struct Serve {
    /// Speak MCP on stdin and stdout (the default)
    #[arg(long)]
    stdio: bool,
    /// Fit the index and the pages to this client
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
    /// Offer only these sets of tools
    #[arg(long, value_name = "SET", value_enum, value_delimiter = ',')]
    tools: Vec<Set>,
}

impl Serve {
    pub fn run(self, context: Context, ui: &Ui) -> Result<Exit> {
        // A config written by a newer spm may name a client that this one does not know.
        let delivery = delivery(self.client.as_deref()).unwrap_or_else(|error| {
            ui.warn(format_args!("{error}; serving with the limits that suit any client"));
            Delivery::default()
        });
        if ui.can_ask() {
            ui.warn("this waits for an AI client to speak MCP on stdin; `spm connect` sets one up");
        }
        mcp::serve_stdio(Session::new(Arc::new(context), delivery, self.tools))
            .map(|()| Exit::Success)
    }
}

#[derive(Args)]
pub struct Index {
    /// Show it as fitted to this client
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
}

impl Index {
    pub fn run(self, context: &Context, ui: &Ui) -> Result<Exit> {
        ui.show(&index::briefing(context, delivery(self.client.as_deref())?)?)
    }
}

fn delivery(client: Option<&str>) -> Result<Delivery> {
    client.map_or(Ok(Delivery::default()), client::delivery)
}

impl Render for Briefing {
    fn render(&self, page: &mut Page) {
        if self.instructions_arrive {
            page.line(&self.instructions);
        } else {
            page.line(&self.description);
            page.hint(
                "this client drops a server's instructions, so this is skill_load's description",
            );
        }
    }
}
