//! `spm publish`, `yank`, `login` and `logout`, and the `registry` commands that host one.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::listen::Listening;
use super::page::Page;
use super::stats::ago;
use super::ui::{Exit, Render, Ui};
use crate::base::error::Result;
use crate::base::name::Name;
use crate::base::text::{count, size};
use crate::ops::Context;
use crate::ops::hub::host::{self, Created, Exported, Revoked, Tokens};
use crate::ops::hub::publish::{self, Published, Yanked};
use crate::ops::hub::{self, Login};
use crate::web::{self, Server};

#[derive(Subcommand)]
pub enum Publishing {
    /// Publish a skill's folder to a registry
    Publish {
        /// A skill's folder, or a persona's file
        #[arg(default_value = ".")]
        path: PathBuf,
        /// [default: the only one of kind http]
        #[arg(long, value_name = "NAME")]
        registry: Option<String>,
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
        which: Which,
        /// [default: asked for, or read from stdin]
        #[arg(long)]
        token: Option<String>,
    },
    /// Forget a registry's token
    Logout(Which),
}

#[derive(Args)]
pub struct Which {
    /// A registry's name or address [default: the only one of kind http]
    name: Option<String>,
    #[arg(long, value_name = "NAME", conflicts_with = "name")]
    registry: Option<String>,
}

impl Publishing {
    pub fn run(self, context: &Context, ui: &Ui) -> Result<Exit> {
        match self {
            Self::Publish { path, registry, dry_run } => {
                ui.show(&publish::publish(context, &path, registry.as_deref(), dry_run)?)
            }
            Self::Yank { package, registry, undo } => {
                ui.show(&publish::yank(context, &package, registry.as_deref(), !undo)?)
            }
            Self::Login { which, token } => {
                let token = token.map_or_else(|| ui.secret("Token", "--token"), Ok)?;
                ui.show(&hub::login(
                    context,
                    which.name.or(which.registry).as_deref(),
                    Some(&token),
                )?)
            }
            Self::Logout(which) => {
                ui.show(&hub::login(context, which.name.or(which.registry).as_deref(), None)?)
            }
        }
    }
}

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

impl Render for Published {
    fn render(&self, page: &mut Page) {
        if !self.published {
            self.files.iter().for_each(|path| page.line(path));
        }
        let what = format!(
            "{} {} ({}, {})",
            self.name,
            self.version,
            count(self.files.len(), "file"),
            size(self.size as u64)
        );
        match &self.registry {
            Some(registry) => page.done("Published", format_args!("{what} to {registry}")),
            None => page.done("Would publish", what),
        }
        self.left_out.iter().for_each(|path| {
            page.warn(format_args!("left out {path}: it may hold credentials, or links elsewhere"))
        });
        self.findings.iter().for_each(|finding| page.warn(finding));
    }
}

impl Render for Yanked {
    fn render(&self, page: &mut Page) {
        page.done(
            if self.yanked { "Yanked" } else { "Restored" },
            format_args!("{} {}", self.name, self.version),
        );
    }
}

impl Render for Login {
    fn render(&self, page: &mut Page) {
        page.done(
            if self.logged_in { "Stored" } else { "Forgot" },
            format_args!("the token for `{}`", self.registry),
        );
        if self.refused {
            page.warn("the registry does not accept that token");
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
