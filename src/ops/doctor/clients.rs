//! Checks that each connected client can start spm.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::handshake::handshake;
use super::{Examination, fault};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::parallel;
use crate::client::{Action, Client, Launch, Scope, Server};
use crate::ops::Context;

pub(super) fn check<'a>(context: &'a Context, found: &mut Examination<'a>) -> Result<()> {
    let (env, clients) = (&context.env, Client::all()?);
    let (mut seen, mut runs, mut connected) = (HashSet::new(), Vec::new(), false);
    for (scope, flag) in [(Scope::User, ""), (Scope::Project, " --project")] {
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
                    match (server.locate(env), scope) {
                        (None, _) => {
                            let error = fault(
                                format!("{subject}: there is no program {}", server.program),
                                &reconnect,
                            );
                            let (id, path) = (client.id, file.path.clone());
                            match scope {
                                Scope::User => {
                                    found.fixable(error, move || point_here(context, id, &path))
                                }
                                Scope::Project => found.problem(error),
                            }
                        }
                        (Some(program), Scope::Project)
                            if !is_our_server(env, &program, &server) =>
                        {
                            found.note(format!("{subject}: not tried, since a project's entry is run only if it plainly starts this spm"));
                        }
                        (Some(program), _) => {
                            runs.push((program, server, subject.clone(), reconnect.clone()))
                        }
                    }
                }
            }
        }
    }
    let answers =
        parallel::map(&runs, |(program, server, ..): &(PathBuf, Server, String, String)| {
            handshake(env, program, server)
        });
    for ((_, _, subject, reconnect), answer) in runs.into_iter().zip(answers) {
        match answer {
            Ok(()) => found.report.passed.push(format!("handshake with {subject}")),
            Err(cause) => found.problem(fault(
                format!("{subject}: {cause}"),
                format!("check the entry's args and env, or {reconnect}"),
            )),
        }
    }
    if !connected {
        found.note("no client is connected; `spm connect` does that");
    }
    Ok(())
}

/// Anyone may have written a project's file, and another command or a variable such as
/// `LD_PRELOAD` would let it act through this binary.
fn is_our_server(env: &Env, program: &Path, server: &Server) -> bool {
    let [program, exe] = [program, &env.exe].map(|path| dunce::canonicalize(path).ok());
    program.is_some_and(|program| Some(program) == exe)
        && server.args.first().is_some_and(|command| command == "serve")
        && server.env.keys().all(|name| name.starts_with("SPM_"))
}

/// Changes the entry's program, and keeps its settings.
fn point_here(context: &Context, id: &'static str, path: &Path) -> Result<()> {
    let program = dunce::simplified(&context.env.exe).display().to_string();
    let launch = Launch { program, client: id, tools: None, env: Default::default() };
    let client = Client::find(id)?;
    let files = client.possible_files(&context.env, Scope::User);
    files
        .iter()
        .filter(|file| file.path == path)
        .try_for_each(|file| file.apply(Action::Connect(&launch), &context.dirs).map(drop))
}
