//! The `spm registry` commands for hosting a registry.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use jiff::Timestamp;

use super::listen::ListenReport;
use super::output::TerminalOutput;
use super::stats::ago;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::clock;
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::name::Name;
use crate::base::text::count;
use crate::ops::Context;
use crate::ops::hosting::host::{
    self, CreatedToken, RegistryLog, RegistryStorage, RevokeReport, SiteExportReport, TeamList,
    TokenList,
};
use crate::registry_server::records::{CopyCounts, TeamMember, TokenLimits, TokenRecord};
use crate::web::{self, HttpServer};

// The subcommands of `spm registry` that host a registry.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum HostingCommand {
    /// Host a registry
    Serve {
        #[command(flatten)]
        data: StorageArgs,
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
    Token(TokenCommand),
    /// Manage a hosted registry's teams, whose members publish under the team's name
    #[command(subcommand)]
    Team(TeamCommand),
    /// Show who published, yanked or changed what in a hosted registry
    Log {
        #[command(flatten)]
        data: StorageArgs,
        /// Show only the newest events [default: all]
        #[arg(short = 'n', long)]
        limit: Option<u32>,
    },
    /// Copy the registry in --data to --database and --blobs; it is safe to repeat
    Copy(StorageArgs),
    /// Write a hosted registry's latest skills as a static site
    Export {
        #[command(flatten)]
        data: StorageArgs,
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
    },
}

// Where a hosted registry is kept.
#[derive(Args)]
pub struct StorageArgs {
    /// The registry's folder
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Its PostgreSQL database, in place of a folder [env: SPM_REGISTRY_DATABASE]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// With --database, its archives, as s3://BUCKET/PREFIX [env: SPM_REGISTRY_BLOBS]
    #[arg(long, value_name = "URL")]
    blobs: Option<String>,
}

impl StorageArgs {
    fn resolve(self, context: &Context) -> Result<RegistryStorage> {
        let usage = |message| {
            Error::new(ErrorCode::Usage, message)
                .hint("give either --data DIR, or --database URL and --blobs URL")
        };
        let or_variable =
            |flag: Option<String>, name| flag.or(context.env.var(name).map(str::to_owned));
        match self.data {
            Some(_) if self.database.is_some() || self.blobs.is_some() => {
                Err(usage("a registry is in a folder or in a database, not both"))
            }
            Some(data) => Ok(RegistryStorage::Folder(context.env.absolute(data))),
            None => Ok(RegistryStorage::Shared {
                database: or_variable(self.database, "SPM_REGISTRY_DATABASE")
                    .ok_or_else(|| usage("no registry was named"))?,
                blobs: or_variable(self.blobs, "SPM_REGISTRY_BLOBS"),
            }),
        }
    }
}

// The subcommands of `spm registry team`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum TeamCommand {
    /// Let a member's tokens publish and yank as the team
    Add(MemberArgs),
    /// Take a member out of a team
    Remove(MemberArgs),
    /// Show the members of one team, or of all
    List {
        team: Option<Name>,
        #[command(flatten)]
        data: StorageArgs,
    },
}

// A team and one of its members.
#[derive(Args)]
pub struct MemberArgs {
    team: Name,
    member: Name,
    #[command(flatten)]
    data: StorageArgs,
}

/// Reads a lifetime such as `30d` as the time at which it ends.
fn expiry(typed: &str) -> Result<Timestamp, &'static str> {
    const DAY: u64 = 86_400;
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', DAY), ('w', 7 * DAY), ('y', 365 * DAY)];
    let seconds = units.iter().find_map(|(unit, size)| {
        typed.strip_suffix(*unit)?.parse::<u64>().ok()?.checked_mul(*size)
    });
    let end = seconds
        .filter(|it| *it > 0)
        .and_then(|it| clock::now().checked_add(std::time::Duration::from_secs(it)).ok());
    end.ok_or("write a time such as 12h, 30d or 1y")
}

// The subcommands of `spm registry token`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum TokenCommand {
    /// Make a token for an author; it is shown only now
    Create {
        author: Name,
        /// It may read, but not publish, yank or rate
        #[arg(long)]
        read_only: bool,
        /// It stops working after this long, such as 30d
        #[arg(long, value_name = "TIME", value_parser = expiry)]
        expires: Option<Timestamp>,
        #[command(flatten)]
        data: StorageArgs,
    },
    /// Show each token's author, limits and last use
    List(StorageArgs),
    /// End a token, or all of an author's
    Revoke {
        #[arg(value_name = "ID|AUTHOR|TOKEN")]
        which: String,
        #[command(flatten)]
        data: StorageArgs,
    },
}

impl HostingCommand {
    /// Runs the subcommand. `serve` returns only when the server is stopped.
    pub fn run(self, context: Context, ui: &Ui) -> Result<ExitStatus> {
        let (context, at) = (&context, |data: StorageArgs| data.resolve(&context));
        let set_member = |MemberArgs { team, member, data }, is_member| {
            ui.show(&host::set_member(context, &at(data)?, TeamMember { team, member }, is_member)?)
        };
        match self {
            Self::Token(TokenCommand::Create { author, read_only, expires: expires_at, data }) => {
                ui.show(&host::create_token(
                    context,
                    &at(data)?,
                    author,
                    TokenLimits { read_only, expires_at },
                )?)
            }
            Self::Token(TokenCommand::List(data)) => ui.show(&host::tokens(context, &at(data)?)?),
            Self::Token(TokenCommand::Revoke { which, data }) => {
                ui.show(&host::revoke(context, &at(data)?, &which)?)
            }
            Self::Team(TeamCommand::Add(args)) => set_member(args, true),
            Self::Team(TeamCommand::Remove(args)) => set_member(args, false),
            Self::Team(TeamCommand::List { team, data }) => {
                ui.show(&host::teams(context, &at(data)?, team.as_ref())?)
            }
            Self::Log { data, limit } => {
                ui.show(&host::log(context, &at(data)?, limit.unwrap_or(u32::MAX))?)
            }
            Self::Copy(mut args) => {
                let from = args.data.take().ok_or_else(|| {
                    Error::new(ErrorCode::Usage, "no folder was named").hint("add --data DIR")
                })?;
                ui.show(&host::copy(context, &context.env.absolute(from), &at(args)?)?)
            }
            Self::Export { data, to } => {
                ui.show(&host::export(context, &at(data)?, &context.env.absolute(to))?)
            }
            Self::Serve { data, host, port, private } => {
                // It outlives the server, since its clients cannot be dropped on that server's threads.
                let registry = host::open(context, &at(data)?)?;
                let site = web::registry::site(registry.clone(), private, ui.request_log());
                HttpServer::bind(web::address(&host, port)?)?.dropping_idle().run(site, |url| {
                    let hint = format!("to use it: spm registry add {url} --name NAME");
                    ui.show(&ListenReport { url, needs_token: private, hint }).map(drop)
                })?;
                registry.store_counts();
                Ok(ExitStatus::Success)
            }
        }
    }
}

impl Render for CreatedToken {
    fn render(&self, page: &mut TerminalOutput) {
        page.line(&self.token);
        page.hint(format_args!("give it to {}; it cannot be shown again", self.author));
    }
}

impl Render for TokenList {
    fn render(&self, page: &mut TerminalOutput) {
        let row = |token: &TokenRecord| {
            [
                token.id.to_string(),
                token.author.to_string(),
                ago(token.created_at),
                token.last_used_at.map_or("never".into(), ago),
                if token.limits.read_only { "read" } else { "write" }.to_owned(),
                token
                    .limits
                    .expires_at
                    .map_or("never".into(), |end| end.strftime("%F %R UTC").to_string()),
            ]
        };
        page.table(
            ["ID", "AUTHOR", "CREATED", "LAST USED", "ACCESS", "EXPIRES"],
            self.tokens.iter().map(row),
        );
    }
}

impl Render for TeamList {
    fn render(&self, page: &mut TerminalOutput) {
        page.table(
            ["TEAM", "MEMBER"],
            self.members.iter().map(|it| [it.team.to_string(), it.member.to_string()]),
        );
    }
}

impl Render for RegistryLog {
    fn render(&self, page: &mut TerminalOutput) {
        let rows = self.events.iter().map(|it| {
            [
                it.at.strftime("%F %T").to_string(),
                it.actor.clone(),
                it.action.clone(),
                it.subject.clone(),
            ]
        });
        page.table(["TIME (UTC)", "ACTOR", "ACTION", "SUBJECT"], rows);
    }
}

impl Render for CopyCounts {
    fn render(&self, page: &mut TerminalOutput) {
        let counts = [
            (self.skills, "skill"),
            (self.versions, "version"),
            (self.tokens, "token"),
            (self.ratings, "rating"),
        ];
        page.done("Copied", counts.map(|(number, noun)| count(number, noun)).join(", "));
    }
}

impl Render for RevokeReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done("Revoked", count(self.revoked, "token"));
    }
}

impl Render for SiteExportReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done(
            "Exported",
            format_args!("{} to {}", count(self.skills, "skill"), self.index.display()),
        );
    }
}
