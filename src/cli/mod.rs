//! The command line, which parses the arguments, calls one operation and renders its report.
//!
//! clap takes a doc comment on an `Args` struct or a `Subcommand` enum as help text, so those types
//! are described in plain `//` comments.
//!
//! Each `Subcommand` enum is deferred, so that a start builds the arguments of only one command.

mod audit;
mod author;
mod bench;
mod check;
mod choices;
mod choose;
mod completions;
mod config;
mod connect;
mod docs;
mod doctor;
mod help;
mod history;
mod hook;
mod host;
mod install;
mod library;
mod link;
mod listen;
mod mcp;
mod memory;
mod migrate;
mod model;
mod output;
mod overview;
mod persona;
mod progress;
mod project;
mod prompt;
mod publish;
mod registry;
mod sarif;
mod search;
mod serve;
mod setup;
mod show;
mod skills;
mod spec;
mod stats;
mod suggest;
mod trust;
mod ui;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::base::env::Env;
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::range::VersionRange;
use crate::ops::{self, Context, ContextOptions};
use ui::{ExitStatus, Ui};

// The whole command line. The doc comment below is the first line of `spm --help`.
/// Install skills for AI agents, and serve them to your AI clients over MCP
#[derive(Parser)]
#[command(name = "spm", bin_name = "spm", version)]
#[command(max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    global: GlobalArgs,
}

// The options that every command takes.
#[derive(Args, Default)]
#[group(skip)]
#[command(next_help_heading = "Global options")]
struct GlobalArgs {
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    json: bool,
    /// Answer yes to every question
    #[arg(short, long, global = true)]
    yes: bool,
    /// Use only what is already on this machine
    #[arg(long, global = true)]
    offline: bool,
    /// Use your own skills, not a project's
    #[arg(short, long, global = true)]
    global: bool,
    /// The folder that you work in [env: SPM_WORKSPACE] [default: this one]
    #[arg(short, long, global = true, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Leave out progress, hints and warnings
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Log what spm does to stderr
    #[arg(short, long, global = true)]
    verbose: bool,
    /// Filter the log, such as `debug` or `spm=trace` [env: SPM_LOG]
    #[arg(long, global = true, value_name = "FILTER")]
    log_level: Option<String>,
}

// Every top-level command.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Find skills, installed or in registries
    #[command(visible_alias = "find")]
    Search(search::SearchArgs),
    /// Read a skill, installed or not, with its files and audit findings
    Show(show::ShowArgs),
    /// Install skills from a registry, a git repository or a folder
    #[command(visible_aliases = ["add", "i"], alias = "a")]
    Install(install::InstallArgs),
    /// Remove skills
    #[command(visible_aliases = ["rm", "uninstall"])]
    Remove(library::RemoveArgs),
    /// Serve a skill from its working folder, so that edits show at once
    Link(link::LinkArgs),
    /// Show the installed skills
    #[command(visible_alias = "ls")]
    List(library::ListArgs),
    /// Show an installed skill's details
    Info { name: String },
    /// Move skills to their newest versions within their ranges
    #[command(alias = "upgrade")]
    Update(project::UpdateArgs),
    /// Show which skills have newer versions
    Outdated,
    /// Make this folder a project, whose skills a team shares
    Init {
        /// Skillbase's spelling; `init` always makes a project
        #[arg(long, hide = true)]
        project: bool,
    },
    /// Set up a cloned project: its registries, its skills and your AI clients
    Setup(setup::SetupArgs),
    /// Fail on a stale lock, a hand edit, a policy breach, a bad signature, a yank or hidden text
    Check(check::CheckArgs),
    /// Show why each skill is there, or what leads to one
    Tree { name: Option<String> },
    /// Fail if skills were edited by hand or are missing
    Verify {
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Show a skill's hand edits, or what an update would change
    Diff {
        name: String,
        /// Compare with what `update` would install
        #[arg(long)]
        upstream: bool,
    },
    /// Show or empty the cache
    #[command(subcommand)]
    Cache(project::CacheCommand),
    /// Offer disabled skills to models again
    Enable(library::EnableArgs),
    /// Hide skills from models without removing them
    Disable(library::EnableArgs),
    /// Hold skills at their installed versions
    Pin(library::SelectorArgs),
    /// Let pinned skills be updated again
    Unpin(library::SelectorArgs),
    /// Show what changed your skills
    History,
    /// Take back the last change to your skills
    Undo {
        /// Go ahead despite later hand edits, keeping them in a backup
        #[arg(short, long)]
        force: bool,
    },
    /// Let AI clients use your skills, by adding spm to their MCP servers
    Connect(connect::ConnectArgs),
    /// Remove spm from AI clients
    Disconnect(connect::DisconnectArgs),
    /// Add the MCP servers of installed plugins to your AI clients
    #[command(subcommand)]
    Mcp(mcp::McpCommand),
    /// Run the MCP server; AI clients start this themselves
    Serve(serve::ServeArgs),
    /// Show what a model is told about your skills
    Index(serve::IndexArgs),
    /// Rate a skill
    Rate(stats::RateArgs),
    /// Show which skills are used and which work, or one skill's history
    Stats(stats::StatsArgs),
    /// Show the installed skills that fit a prompt, if any do
    Suggest {
        #[arg(required = true)]
        prompt: Vec<String>,
    },
    /// Override when and how a skill is offered, without editing it
    Set(suggest::SetArgs),
    /// Try skills' own trigger prompts against your library
    Eval(suggest::EvalArgs),
    /// Answer a client's prompt hook; `connect --hooks` makes clients run this
    Hook {
        /// The client whose JSON is on stdin, then any `--env NAME=VALUE`
        #[arg(value_name = "CLIENT", trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    #[command(name = ops::indexing::COMMAND, hide = true)]
    IndexSkills,
    /// Start a new skill
    Create(author::CreateArgs),
    /// Turn prompt files and Cursor rules into skills
    Convert(author::ConvertArgs),
    /// Check skills against the Agent Skills format
    Validate(author::ValidateArgs),
    /// Look for hidden text, secrets and risky commands in skills
    Audit(audit::AuditArgs),
    /// Choose whose signatures you trust
    #[command(subcommand)]
    Trust(trust::TrustCommand),
    /// Sign a skill with your key
    Sign(trust::SignArgs),
    #[command(flatten)]
    Publishing(publish::PublishCommand),
    /// Track requirements, and the tests that prove them
    #[command(subcommand)]
    Spec(spec::SpecCommand),
    /// Manage the places that skills are looked up in, or host one
    #[command(subcommand)]
    Registry(registry::RegistryCommand),
    /// Manage the embedding model, which lets search go by meaning
    #[command(subcommand)]
    Model(model::ModelCommand),
    /// Keep this workspace's documents searchable, for you and for models
    #[command(subcommand)]
    Docs(docs::DocsCommand),
    /// Give models a role, with the skills that it needs
    #[command(subcommand)]
    Persona(persona::PersonaCommand),
    /// See and correct what models remember in this workspace
    #[command(subcommand)]
    Memory(memory::MemoryCommand),
    /// Read the installed skills again and rebuild the search indexes
    Reindex,
    /// Adopt the skills, feedback and registries that other tools installed
    Migrate {
        /// Show what would be adopted
        #[arg(long)]
        dry_run: bool,
    },
    /// Check spm's files and connected clients, and say how to mend them
    Doctor {
        /// Mend what can be mended without losing anything
        #[arg(long)]
        fix: bool,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Read and change spm's settings
    #[command(subcommand)]
    Config(config::ConfigCommand),
    #[command(subcommand, hide = true)]
    Bench(bench::BenchCommand),
}

impl Command {
    fn run(self, context: Context, ui: &Ui) -> Result<ExitStatus> {
        // Refreshing the library finishes what a killed command left half done. A store that
        // cannot be read is for the commands that need it to report.
        if !matches!(self, Self::Serve(_)) {
            if let Err(error) = context.library.refresh() {
                tracing::debug!("{error}");
            }
            ops::mirror::follow_policy(&context).iter().for_each(|problem| ui.warn(problem));
        }
        match self {
            Self::Search(command) => command.run(&context, ui),
            Self::Show(command) => command.run(&context, ui),
            Self::Install(command) => command.run(&context, ui),
            Self::Remove(command) => command.run(&context, ui),
            Self::Update(command) => command.run(&context, ui),
            Self::Outdated => ui.show(&ops::project::outdated::outdated(&context)?),
            Self::Init { .. } => ui.show(&ops::project::init(&context)?),
            Self::Tree { name } => ui.show(&ops::project::tree::tree(&context, name.as_deref())?),
            Self::Verify { names } => ui.show(&ops::project::verify::verify(&context, &names)?),
            Self::Diff { name, upstream: false } => {
                ui.page(&ops::project::verify::diff(&context, &name)?)
            }
            Self::Diff { name, upstream: true } => {
                ui.page(&ops::project::update::diff_upstream(&context, &name)?)
            }
            Self::Cache(command) => command.run(&context, ui),
            Self::Link(command) => command.run(&context, ui),
            Self::List(command) => command.run(&context, ui),
            Self::Info { name } => ui.show(&ops::list::info(&context, &name)?),
            Self::Enable(command) => command.run(&context, ui, true),
            Self::Disable(command) => command.run(&context, ui, false),
            Self::Pin(selector) => selector.pin(&context, ui, true),
            Self::Unpin(selector) => selector.pin(&context, ui, false),
            Self::History => ui.show(&ops::history::history(&context)?),
            Self::Undo { force } => history::undo(&context, ui, force),
            Self::Serve(command) => command.run(context, ui),
            Self::Index(command) => command.run(&context, ui),
            Self::Rate(command) => command.run(&context, ui),
            Self::Stats(command) => command.run(&context, ui),
            Self::Suggest { prompt } => {
                ui.show(&ops::suggest::suggest(&context, &prompt.join(" "))?)
            }
            Self::Set(command) => command.run(&context, ui),
            Self::Eval(command) => command.run(&context, ui),
            Self::Hook { args } => Ok(hook::run(context.env, &args)),
            Self::IndexSkills => ops::indexing::catch_up(&context).map(|()| ExitStatus::Success),
            Self::Create(command) => command.run(&context, ui),
            Self::Convert(command) => command.run(&context, ui),
            Self::Validate(command) => command.run(&context, ui),
            Self::Audit(command) => command.run(&context, ui),
            Self::Setup(command) => command.run(&context, ui),
            Self::Check(command) => command.run(&context, ui),
            Self::Trust(command) => command.run(&context, ui),
            Self::Sign(command) => command.run(&context, ui),
            Self::Spec(command) => command.run(context, ui),
            Self::Publishing(command) => command.run(&context, ui),
            Self::Registry(command) => command.run(context, ui),
            Self::Model(command) => command.run(&context, ui),
            Self::Docs(command) => command.run(&context, ui),
            Self::Persona(command) => command.run(&context, ui),
            Self::Memory(command) => command.run(&context, ui),
            Self::Reindex => ui.show(&ops::reindex::reindex(&context)?),
            Self::Connect(command) => command.run(&context, ui),
            Self::Disconnect(command) => command.run(&context, ui),
            Self::Mcp(command) => command.run(&context, ui),
            Self::Migrate { dry_run } => ui.show(&ops::migrate::migrate(&context, dry_run)?),
            Self::Doctor { fix } => ui.show(&ops::doctor::doctor(&context, fix)),
            Self::Completions { shell } => ui.show(&completions::script(&context.env, shell)?),
            Self::Config(command) => command.run(&context, ui),
            Self::Bench(command) => command.run(&context, ui),
        }
    }
}

/// Runs the command in `env`'s arguments and returns the process's exit code.
pub fn run(env: Env) -> ExitCode {
    crate::base::clock::fix_for_tests(&env);
    if let Some(args) = hook::arguments(&env) {
        return hook::run(env, &args).into();
    }
    if let Some(status) = completions::answer(&env) {
        return status.into();
    }
    let matches = help::with_groups(help::with_examples(Cli::command()), &env.args)
        .try_get_matches_from(with_skillbase_version(env.args.clone()));
    let cli = match matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)) {
        Ok(cli) => cli,
        Err(error) => return usage(&env, &error).into(),
    };
    let ui = Ui::new(&env, &cli.global);
    let mut setting = ContextOptions {
        offline: cli.global.offline,
        global: cli.global.global,
        workspace: cli.global.workspace.clone(),
        ..ContextOptions::default()
    };
    if !matches!(cli.command, Some(Command::Serve(_))) {
        (setting.interactive, setting.progress) = (ui.can_ask(), ui.progress());
    }
    let done = start_logging(&env, &cli.global, &ui)
        .and_then(|()| Context::new(env, setting))
        .and_then(|context| match cli.command {
            Some(command) => command.run(context, &ui),
            None => ui.show(&ops::overview::overview(&context)),
        });
    done.unwrap_or_else(|error| ui.fail(&error)).into()
}

/// Rewrites Skillbase's `add -v VERSION` to `--version`. Anywhere else, `-v` means `--verbose`.
fn with_skillbase_version(mut args: Vec<OsString>) -> Vec<OsString> {
    let is_version = |arg: &OsString| {
        arg.to_str().is_some_and(|arg| {
            arg.contains(|c: char| c.is_ascii_digit()) && arg.parse::<VersionRange>().is_ok()
        })
    };
    let installs = |before: &[OsString]| {
        let parsed = Cli::command().ignore_errors(true).try_get_matches_from(before);
        parsed.is_ok_and(|it| matches!(it.subcommand_name(), Some("install" | "persona")))
    };
    let flag = args.windows(2).position(|pair| pair[0] == "-v" && is_version(&pair[1]));
    if let Some(flag) = flag.filter(|flag| installs(&args[..*flag])) {
        args[flag] = "--version".into();
    }
    args
}

/// Shows help, the version or a mistake in the arguments.
fn usage(env: &Env, error: &clap::Error) -> ExitStatus {
    let json = env.args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "--json");
    if json && error.use_stderr() {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let error = Error::new(ErrorCode::Usage, crate::base::text::one_line(cause))
            .hint("add --help to see what the command takes");
        return Ui::new(env, &GlobalArgs { json, ..GlobalArgs::default() }).fail(&error);
    }
    // Printing fails only on a closed pipe, where the failure cannot be reported.
    let _ = error.print();
    if error.use_stderr() { ExitStatus::Usage } else { ExitStatus::Success }
}

fn start_logging(env: &Env, global: &GlobalArgs, ui: &Ui) -> Result<()> {
    let verbose = global.verbose.then_some("spm=debug");
    let as_in_specmem =
        env.var("SPECMEM_LOG_LEVEL").and_then(|level| match &*level.to_uppercase() {
            "DEBUG" => Some("spm=debug"),
            "INFO" => Some("spm=info"),
            "ERROR" | "CRITICAL" => Some("spm=error"),
            _ => None,
        });
    let Some(filter) =
        global.log_level.as_deref().or(verbose).or(env.var("SPM_LOG")).or(as_in_specmem)
    else {
        let warnings = Targets::new().with_target("spm", tracing::Level::WARN);
        let _ = tracing_subscriber::registry().with(ui.clone()).with(warnings).try_init();
        return Ok(());
    };
    let targets: Targets = filter.parse().map_err(|cause| {
        Error::new(ErrorCode::Usage, format!("`{filter}` is not a log filter: {cause}"))
            .hint("use a level such as `debug`, or pairs such as `spm=trace`")
    })?;
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    // A program that embeds spm may have set its own logger.
    let _ = tracing_subscriber::registry().with(layer).with(targets).try_init();
    Ok(())
}
