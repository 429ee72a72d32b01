//! The command line: parse, call one operation, render its report.

mod config;
mod connect;
mod page;
mod progress;
mod ui;

use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::base::env::Env;
use crate::base::error::{Code, Error, Result};
use crate::ops::Context;
use ui::{Exit, Ui};

const FIRST_STEPS: &str = "\
Start here:
  spm search pdf        find a skill
  spm install docx      install it
  spm connect           let your AI clients use it
  spm stats             see which skills work";

/// Install skills for AI agents, and serve them to your AI clients over MCP
#[derive(Parser)]
#[command(name = "spm", bin_name = "spm", version, after_help = FIRST_STEPS)]
#[command(arg_required_else_help = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    json: bool,
    /// Answer yes to every question
    #[arg(short, long, global = true)]
    yes: bool,
    /// Use only what is already on this machine
    #[arg(long, global = true)]
    offline: bool,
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

#[derive(Subcommand)]
enum Command {
    /// Let AI clients use your skills, by adding spm to their MCP servers
    Connect(connect::Connect),
    /// Remove spm from AI clients
    Disconnect(connect::Disconnect),
    /// Read and change spm's settings
    #[command(subcommand)]
    Config(config::Config),
}

impl Command {
    fn run(self, context: Context, ui: &Ui) -> Result<Exit> {
        match self {
            Self::Connect(command) => command.run(&context, ui),
            Self::Disconnect(command) => command.run(&context, ui),
            Self::Config(command) => command.run(&context, ui),
        }
    }
}

/// Runs the command in `env`'s arguments and returns the process's exit code.
pub fn run(env: Env) -> ExitCode {
    let cli = match Cli::try_parse_from(&env.args) {
        Ok(cli) => cli,
        Err(error) => return usage(&env, &error).into(),
    };
    let ui = Ui::new(&env, &cli.global);
    let done = start_logging(&env, &cli.global)
        .and_then(|()| Context::new(env, cli.global.offline, ui.progress()))
        .and_then(|context| cli.command.run(context, &ui));
    done.unwrap_or_else(|error| ui.fail(&error)).into()
}

/// Shows help, the version or a mistake in the arguments.
fn usage(env: &Env, error: &clap::Error) -> Exit {
    let json = env.args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "--json");
    if json && error.use_stderr() {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let error = Error::new(Code::Usage, crate::base::text::one_line(cause))
            .hint("add --help to see what the command takes");
        return Ui::new(env, &Global { json, ..Global::default() }).fail(&error);
    }
    // A closed pipe is the only way this fails, and there is then nobody to tell.
    let _ = error.print();
    if error.use_stderr() { Exit::Usage } else { Exit::Success }
}

fn start_logging(env: &Env, global: &Global) -> Result<()> {
    let verbose = global.verbose.then_some("spm=debug");
    let Some(filter) = global.log_level.as_deref().or(verbose).or(env.var("SPM_LOG")) else {
        return Ok(());
    };
    let targets: Targets = filter.parse().map_err(|cause| {
        Error::new(Code::Usage, format!("`{filter}` is not a log filter: {cause}"))
            .hint("use a level such as `debug`, or pairs such as `spm=trace`")
    })?;
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    // A program that embeds spm may have set its own logger.
    let _ = tracing_subscriber::registry().with(layer).with(targets).try_init();
    Ok(())
}
