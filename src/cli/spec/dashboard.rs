//! `spm spec dashboard`.

use clap::Args;
use serde::Serialize;

use crate::base::error::Result;
use crate::cli::page::Page;
use crate::cli::ui::{Exit, Render, Ui};
use crate::ops::Context;
use crate::web::{self, Guard, Server};

#[derive(Args)]
pub struct Dashboard {
    /// The address to listen on; any but loopback needs a token
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// 0 takes any free port
    #[arg(long, default_value_t = 8765)]
    port: u16,
    /// Admit only those who know this [env: SPM_DASHBOARD_TOKEN]
    #[arg(long)]
    token: Option<String>,
    /// Answer to this host name too
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

#[derive(Serialize)]
struct Listening {
    url: String,
    needs_token: bool,
}

impl Dashboard {
    pub fn run(self, context: Context, ui: &Ui) -> Result<Exit> {
        let Self { host, port, token, allow_host: mut names } = self;
        let token = token.as_deref().or(context.env.var("SPM_DASHBOARD_TOKEN"));
        let (address, needs_token) = (web::address(&host, port)?, token.is_some());
        names.push(host);
        let guard = Guard::new(address.ip(), names, token)?;
        // A wrong folder or a damaged database is better told here than on every page.
        context.specs.board()?;
        let site = guard.protect(web::dashboard::site(context));
        Server::bind(address)?
            .run(site, |url| ui.show(&Listening { url, needs_token }).map(drop))?;
        Ok(Exit::Success)
    }
}

impl Render for Listening {
    fn render(&self, page: &mut Page) {
        page.done("Serving", &self.url);
        if self.needs_token {
            page.hint(format_args!("open {}/?token=TOKEN once in each browser", self.url));
        }
        page.hint("Ctrl-C stops it");
    }
}
