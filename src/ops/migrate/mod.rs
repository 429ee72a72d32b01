//! Adopts what other tools left on this machine. Their files are only ever read.

mod adopt;
mod find;
mod skillbase;
mod vercel;

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::Context;
use crate::base::edit::read_text;
use crate::base::error::{Code, Error, Result};
use crate::base::lock::FileLock;
use crate::base::name::Name;
use crate::client::Client;
use crate::skill::store::Scope;

#[derive(Default, Serialize)]
pub struct Report {
    pub skills: Vec<Adopted>,
    /// Skills that spm already had.
    pub unchanged: Vec<Name>,
    /// How many records were added.
    pub feedback: usize,
    pub registries: Vec<Name>,
    pub left: Vec<Left>,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct Adopted {
    pub name: Name,
    pub scope: Scope,
    /// `None` if it was in a lock only, and was fetched.
    pub from: Option<PathBuf>,
    pub source: String,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Left {
    pub what: String,
    pub reason: String,
    /// `None` for a kind of thing that spm does not carry, which is no failure.
    pub code: Option<Code>,
}

pub fn migrate(context: &Context, dry_run: bool) -> Result<Report> {
    // Two runs at once would each find the same feedback missing.
    let guard = || FileLock::acquire(&context.locks().join("migrate.lock"));
    let _guard = (!dry_run).then(guard).transpose()?;
    let mut report = Report { dry_run, ..Report::default() };
    let home = context.env.home.as_ref().and_then(|home| dunce::canonicalize(home).ok());
    let project = context.project.clone().or(dunce::canonicalize(&context.workspace).ok());
    let project = project.filter(|root| !context.global && Some(root) != home.as_ref());

    let clients = Client::all()?;
    let mut seen: HashSet<PathBuf> = HashSet::new();
    for store in context.library.stores() {
        let folders = store.all().unwrap_or_default().into_iter().map(|skill| skill.folder);
        seen.extend(folders.filter_map(|folder| dunce::canonicalize(folder).ok()));
    }
    for (scope, root) in [(Scope::Global, &home), (Scope::Project, &project)] {
        let Some(root) = root else { continue };
        let items = find::skills(&context.env, &clients, scope, root, &mut seen, &mut report);
        if let Err(error) = adopt::all(context, scope, root, items, &mut report) {
            report.fail(format_args!("the skills in {}", root.display()), error);
        }
    }
    if !dry_run && !report.skills.is_empty() {
        for problem in super::native::sync(context) {
            report.leave(problem.path.display(), problem.message);
        }
    }
    let roots = home.iter().chain(&project);
    let stores: Vec<_> = roots.flat_map(|root| skillbase::STORES.map(|it| root.join(it))).collect();
    skillbase::records(context, &stores, &mut report);
    Ok(report)
}

impl Report {
    fn fail(&mut self, what: impl Display, error: Error) {
        let reason = [Some(error.message), error.hint].into_iter().flatten().collect::<Vec<_>>();
        let (what, reason) = (what.to_string(), reason.join("; "));
        self.left.push(Left { what, reason, code: Some(error.code) });
    }

    fn leave(&mut self, what: impl Display, reason: impl Into<String>) {
        self.left.push(Left { what: what.to_string(), reason: reason.into(), code: None });
    }

    /// Null if the file is absent or bad. Untyped, so that no error quotes a value such as a token.
    fn read_json(&mut self, path: &Path) -> Value {
        let parse = |text: Option<String>| {
            serde_json::from_str(text.as_deref().unwrap_or("null")).map_err(|cause| {
                Error::new(Code::InvalidConfig, format!("it is not JSON: {cause}"))
                    .hint("mend it and run `spm migrate` again")
            })
        };
        let read = if path.is_file() { read_text(path) } else { Ok(None) };
        read.and_then(parse).unwrap_or_else(|error| {
            self.fail(path.display(), error);
            Value::Null
        })
    }

    pub fn failure(&self) -> Option<Error> {
        let failed = |left: &Left| {
            let error = Error::new(left.code?, format!("{} was not migrated", left.what));
            Some(error.hint("the rest was; running `spm migrate` again takes only what is missing"))
        };
        Error::first_of(self.left.iter().filter_map(failed).collect())
    }
}
