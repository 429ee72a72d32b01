//! Shell completion: the script that `spm completions` prints, and the answers that it asks spm for.

use clap::{Arg, Command, CommandFactory, ValueHint};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, Shell};
use serde::Serialize;

use super::Cli;
use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::client::{Client, launch};
use crate::ops::{Context, ContextOptions};
use crate::skill::store::InstalledSkill;

/// The variable in which a script names its shell when it asks for candidates.
const VARIABLE: &str = "SPM_COMPLETE";

/// The commands whose positional arguments are installed skills.
const TAKE_SKILLS: &[&str] = &[
    "audit", "diff", "disable", "enable", "eval", "history", "info", "list", "outdated", "pin",
    "rate", "remove", "set", "show", "stats", "tree", "unpin", "update", "verify",
];

/// Makes the first Tab work when zsh loads the script from a file in `fpath`.
const ZSH_AUTOLOAD: &str =
    "if [[ $funcstack[1] == _spm ]]; then _clap_dynamic_completer_spm \"$@\"; fi\n";

/// A generated completion script, with the name of its shell.
#[derive(Serialize)]
pub struct CompletionScript {
    shell: String,
    script: String,
}

/// Generates the completion script for `shell`.
pub fn script(env: &Env, shell: Shell) -> Result<CompletionScript> {
    let (name, shells, mut script) = (shell.to_string(), Shells::builtins(), Vec::new());
    let completer =
        shells.completer(&name).ok_or_else(|| Error::internal("the shell has no script"))?;
    let program = if launch::is_on_path(env) { "spm".into() } else { env.exe.to_string_lossy() };
    completer.write_registration(VARIABLE, "spm", "spm", &program, &mut script)?;
    if shell == Shell::Zsh {
        script.extend(ZSH_AUTOLOAD.bytes());
    }
    Ok(CompletionScript { shell: name, script: String::from_utf8_lossy(&script).into_owned() })
}

impl Render for CompletionScript {
    fn render(&self, page: &mut TerminalOutput) {
        self.script.lines().for_each(|line| page.line(line));
    }
}

/// Prints the candidates if a completion script started spm, and otherwise returns `None`.
pub fn answer(env: &Env) -> Option<ExitStatus> {
    env.var_os(VARIABLE)?;
    let command = || {
        let mut command = Cli::command();
        // Deferred arguments exist only once the command is built.
        command.build();
        command.mut_subcommands(|it| with_candidates(it, "", env))
    };
    match CompleteEnv::with_factory(command).var(VARIABLE).try_complete(&env.args, Some(&env.cwd)) {
        Ok(answered) => answered.then_some(ExitStatus::Success),
        // A message would land in the line that the user is typing.
        Err(_) => Some(ExitStatus::Failure),
    }
}

fn with_candidates(command: Command, parent: &str, env: &Env) -> Command {
    let name = command.get_name().to_owned();
    let complete = |arg: Arg| match NameKind::of(parent, &name, &arg) {
        Some(kind) => {
            let env = env.clone();
            arg.add(ArgValueCandidates::new(move || {
                kind.names(&env)
                    .unwrap_or_default()
                    .into_iter()
                    .map(CompletionCandidate::new)
                    .collect()
            }))
        }
        None if arg.get_id() == "sources" => arg.value_hint(ValueHint::AnyPath),
        None => arg,
    };
    command.mut_args(complete).mut_subcommands(|it| with_candidates(it, &name, env))
}

/// The kinds of name that are looked up when the user presses Tab.
#[derive(Clone, Copy)]
enum NameKind {
    Skill,
    Plugin,
    Persona,
    Client,
    Registry,
}

impl NameKind {
    /// The kind of name that an argument takes. `parent` is empty for a top-level command.
    fn of(parent: &str, command: &str, arg: &Arg) -> Option<Self> {
        let takes_skills = parent.is_empty() && TAKE_SKILLS.contains(&command);
        match (arg.get_long(), parent, command) {
            (Some("client" | "agent"), ..) | (None, "", "connect" | "disconnect")
                if arg.get_action().takes_values() =>
            {
                Some(Self::Client)
            }
            (Some("registry"), ..)
            | (None, "", "login" | "logout")
            | (None, "registry", "remove" | "refresh") => Some(Self::Registry),
            (None, "persona", "info" | "activate" | "remove" | "export" | "deploy") => {
                Some(Self::Persona)
            }
            (Some("plugin"), ..) if takes_skills => Some(Self::Plugin),
            (None, ..) if takes_skills => Some(Self::Skill),
            _ => None,
        }
    }

    fn names(self, env: &Env) -> Result<Vec<String>> {
        let context = Context::new(
            env.clone(),
            ContextOptions { offline: true, ..ContextOptions::default() },
        )?;
        let own = |all: Vec<InstalledSkill>| all.iter().map(|it| it.name().to_string()).collect();
        Ok(match self {
            Self::Skill => own(context.library.all()?),
            Self::Persona => own(context.library.personas()?),
            Self::Plugin => {
                let plugins = context.library.plugins()?.into_iter();
                plugins.filter_map(|it| Some(it.receipt.origin.plugin?.name.to_string())).collect()
            }
            Self::Client => Client::all_with_agents()?.iter().map(|it| it.id.to_owned()).collect(),
            Self::Registry => context.registries()?.iter().map(|it| it.name.to_string()).collect(),
        })
    }
}
