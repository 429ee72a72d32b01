//! The `spm registry` commands that host one.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::listen::Listening;
use super::page::Page;
use super::stats::ago;
use super::ui::{Exit, Render, Ui};
use crate::base::error::Result;
use crate::base::name::Name;
use crate::base::text::count;
use crate::ops::Context;
use crate::ops::hub::host::{self, Created, Exported, Revoked, Tokens};
use crate::web::{self, Server};

#[derive(Subcommand)]
pub enum Hosting {
    /// Host a registry
    Serve {
        #[command(flatten)]
        data: Data,
        /// The address to listen on
        #[arg(long, default_value = "127.0.0.1")]
        host: String,
        /// 0 takes any free port
        #[arg(long, default_value_t = 8760)]
        port: u16,
        /// Need a token for every read
        #[arg(long)]
        private: bool,
    },
    /// Manage a hosted registry's tokens
    #[command(subcommand)]
    Token(Token),
    /// Write a hosted registry's latest skills as a static site
    Export {
        #[command(flatten)]
        data: Data,
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
    },
}

#[derive(Args)]
pub struct Data {
    /// The registry's folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
}

#[derive(Subcommand)]
pub enum Token {
    /// Make a token for an author; it is shown only now
    Create {
        author: Name,
        #[command(flatten)]
        data: Data,
    },
    /// Show each token's id and author
    List(Data),
    /// End a token, or all of an author's
    Revoke {
        #[arg(value_name = "ID|AUTHOR|TOKEN")]
        which: String,
        #[command(flatten)]
        data: Data,
    },
}

impl Hosting {
    pub fn run(self, context: Context, ui: &Ui) -> Result<Exit> {
        let at = |Data { data }| context.env.absolute(data);
        match self {
            Self::Token(Token::Create { author, data }) => {
                ui.show(&host::create_token(&at(data), author)?)
            }
            Self::Token(Token::List(data)) => ui.show(&host::tokens(&at(data))?),
            Self::Token(Token::Revoke { which, data }) => {
                ui.show(&host::revoke(&at(data), &which)?)
            }
            Self::Export { data, to } => {
                ui.show(&host::export(&at(data), &context.env.absolute(to))?)
            }
            Self::Serve { data, host, port, private } => {
                let site = web::hub::site(host::open(&at(data))?, private, ui.request_log());
                Server::bind(web::address(&host, port)?)?.run(site, |url| {
                    let hint = format!("to use it: spm registry add {url} --name NAME");
                    ui.show(&Listening { url, needs_token: private, hint }).map(drop)
                })?;
                Ok(Exit::Success)
            }
        }
    }
}

impl Render for Created {
    fn render(&self, page: &mut Page) {
        page.line(&self.token);
        page.hint(format_args!("give it to {}; it cannot be shown again", self.author));
    }
}

impl Render for Tokens {
    fn render(&self, page: &mut Page) {
        page.table(
            ["ID", "AUTHOR", "CREATED"],
            self.tokens.iter().map(|t| [t.id.to_string(), t.author.to_string(), ago(t.created_at)]),
        );
    }
}

impl Render for Revoked {
    fn render(&self, page: &mut Page) {
        page.done("Revoked", count(self.revoked, "token"));
    }
}

impl Render for Exported {
    fn render(&self, page: &mut Page) {
        page.done(
            "Exported",
            format_args!("{} to {}", count(self.skills, "skill"), self.index.display()),
        );
    }
}
