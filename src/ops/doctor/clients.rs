//! Checks that each connected client can start spm.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::handshake::handshake;
use super::{CheckResults, check_failed};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::parallel;
use crate::client::binary_copy::{BinaryCopy, copy_if_cached};
use crate::client::launch::{CERTIFICATE_VARIABLES, XDG_VARIABLES, is_this_binary};
use crate::client::{Client, ConfigScope, ConnectAction, LaunchSettings, ServerCommand, locate};
use crate::ops::Context;

/// Checks each client's entry, and tries a handshake with those that are safe to run.
pub(super) fn check<'a>(context: &'a Context, found: &mut CheckResults<'a>) -> Result<()> {
    let (env, clients) = (&context.env, Client::all()?);
    let (mut seen, mut runs, mut connected) = (HashSet::new(), Vec::new(), false);
    let (copy, mut is_copy_used) = (BinaryCopy::new(env)?, false);
    for (scope, flag) in [(ConfigScope::User, ""), (ConfigScope::Project, " --project")] {
        for client in &clients {
            let reconnect = format!("run `spm connect {}{flag}`", client.id);
            for file in client
                .possible_files(env, scope)
                .into_iter()
                .filter(|file| seen.insert(file.path.clone()))
            {
                let subject = format!("{} ({})", client.name, file.path.display());
                let servers = file.servers().unwrap_or_else(|error| {
                    found.problem(error.about(&client.name));
                    Vec::new()
                });
                for server in servers {
                    connected = true;
                    is_copy_used |= Path::new(&server.program) == copy.path;
                    match (locate(&server.program, env), scope) {
                        (None, _) => {
                            let error = check_failed(
                                format!("{subject}: there is no program {}", server.program),
                                &reconnect,
                            );
                            let (id, path) = (client.id, file.path.clone());
                            match scope {
                                ConfigScope::User => {
                                    found.fixable(error, move || repair_entry(context, id, &path))
                                }
                                ConfigScope::Project => found.problem(error),
                            }
                        }
                        (Some(program), ConfigScope::Project) => {
                            if is_this_binary(env, &program) && is_plain(&server, client.id) {
                                runs.push((
                                    env.exe.clone(),
                                    server,
                                    subject.clone(),
                                    reconnect.clone(),
                                ));
                            } else {
                                found.note(format!("{subject}: not tried, since spm runs no command that a project's file names"));
                            }
                        }
                        (Some(program), ConfigScope::User) => {
                            let wanted = LaunchSettings::new(env, client, scope)?;
                            for difference in differences(env, &wanted, &program, &server) {
                                found.note(format!("{subject}: {difference}; {reconnect}"));
                            }
                            for name in missing_certificates(&server) {
                                found.problem(check_failed(
                                    format!(
                                        "{subject}: {name} names {}, which does not exist",
                                        server.env[name]
                                    ),
                                    format!("correct or remove {name} in the entry's env"),
                                ));
                            }
                            runs.push((program, server, subject.clone(), reconnect.clone()))
                        }
                    }
                }
            }
        }
    }
    let answers =
        parallel::map(&runs, |(program, server, ..): &(PathBuf, ServerCommand, String, String)| {
            handshake(env, program, server)
        });
    for ((_, _, subject, reconnect), answer) in runs.into_iter().zip(answers) {
        match answer {
            Ok(()) => found.report.passed.push(format!("handshake with {subject}")),
            Err(cause) => found.problem(check_failed(
                format!("{subject}: {cause}"),
                format!("check the entry's args and env, or {reconnect}"),
            )),
        }
    }
    if is_copy_used && let Some(version) = copy.outdated_version() {
        let (path, own) = (copy.path.display(), env!("CARGO_PKG_VERSION"));
        let message =
            format!("clients start a copy of spm {version}, older than this {own}: {path}");
        let hint = "run this command again with `--fix`, then restart those clients";
        found.fixable(check_failed(message, hint), move || copy.update(env).map(drop));
    }
    if !connected {
        found.note("no client is connected; `spm connect` does that");
    }
    Ok(())
}

/// Checks that each prompt hook has its program, and that its client will run it.
pub(super) fn hooks<'a>(context: &'a Context, found: &mut CheckResults<'a>) -> Result<()> {
    let (env, clients, mut seen) = (&context.env, Client::all()?, HashSet::new());
    for (scope, flag) in [(ConfigScope::User, ""), (ConfigScope::Project, " --project")] {
        for client in &clients {
            let Some((file, format)) = client.hook_file(env, scope).zip(client.hook.as_ref())
            else {
                continue;
            };
            let problems = || {
                let Some(hook) = file.hook()? else { return Ok(Vec::new()) };
                let mut problems = format.blocked(env, &file.path, &hook)?;
                if locate(&hook.program, env).is_none() {
                    let reconnect = format!("run `spm connect {}{flag} --hooks`", client.id);
                    problems.push(check_failed(
                        format!("there is no program {}", hook.program),
                        reconnect,
                    ));
                }
                Ok(problems)
            };
            if seen.insert(file.path.clone()) {
                let subject = format!("the hook for {} ({})", client.name, file.path.display());
                let problems = problems().unwrap_or_else(|error| vec![error]);
                problems.into_iter().for_each(|error| found.problem(error.about(&subject)));
            }
        }
    }
    Ok(())
}

/// Whether an entry holds only what `connect --project` writes. Anyone may have written a project's
/// file, and any other argument or variable, even `SPM_HOME`, could aim the server outside it.
fn is_plain(server: &ServerCommand, client: &str) -> bool {
    let args: Vec<_> = server.args.iter().map(String::as_str).collect();
    let is_sets = |sets: &str| sets.chars().all(|c| c.is_ascii_lowercase() || c == ',');
    server.env.is_empty()
        && match args.strip_prefix(&["serve", "--stdio", "--client", client]) {
            Some([]) => true,
            Some(["--tools", sets]) => is_sets(sets),
            _ => false,
        }
}

/// Lists how an entry differs from the one that connecting would write now. It may still work.
fn differences(
    env: &Env,
    wanted: &LaunchSettings,
    program: &Path,
    server: &ServerCommand,
) -> Vec<String> {
    let mut differences = Vec::new();
    let locating: &[&str] =
        if wanted.env.contains_key("SPM_HOME") { &["SPM_HOME"] } else { &XDG_VARIABLES };
    for name in locating.iter().filter(|name| wanted.env.get(**name) != server.env.get(**name)) {
        differences.push(format!(
            "its {name} is not the one set here, so its server may use other folders"
        ));
    }
    if program == env.exe && program != Path::new(&wanted.program) {
        differences.push(format!("an upgrade may remove its program, but not {}", wanted.program));
    }
    differences
}

/// Returns the variables that name certificates which no longer exist. A relative value is skipped,
/// because it may be in the client's own notation, such as `${HOME}/ca.pem`.
fn missing_certificates(server: &ServerCommand) -> impl Iterator<Item = &'static str> {
    CERTIFICATE_VARIABLES.into_iter().filter(|name| {
        server
            .env
            .get(*name)
            .map(Path::new)
            .is_some_and(|path| path.is_absolute() && !path.exists())
    })
}

/// Changes the entry's program, and keeps its settings.
fn repair_entry(context: &Context, id: &'static str, path: &Path) -> Result<()> {
    let client = Client::find(id)?;
    let launch = LaunchSettings {
        env: Default::default(),
        ..LaunchSettings::new(&context.env, &client, ConfigScope::User)?
    };
    copy_if_cached(&context.env)?;
    let files = client.possible_files(&context.env, ConfigScope::User);
    files
        .iter()
        .filter(|file| file.path == path)
        .try_for_each(|file| file.apply(ConnectAction::Connect(&launch), &context.dirs).map(drop))
}
