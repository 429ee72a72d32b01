//! Asks git about the workspace.

use std::process::{Command, Stdio};

use crate::base::error::{Code, Error, Result};
use crate::base::text;
use crate::ops::Context;

fn run(context: &Context, args: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command
        .env_clear()
        .envs(&context.env.vars)
        .current_dir(&context.workspace)
        .args(args)
        .stdin(Stdio::null());
    let output = command.output().map_err(|cause| {
        Error::new(Code::GitFailed, format!("git could not be run: {cause}"))
            .hint("install git, and check that it is on PATH")
    })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = text::one_line(&String::from_utf8_lossy(&output.stderr));
    let said = if said.is_empty() { "it shares no history with HEAD" } else { &said };
    Err(Error::new(Code::GitFailed, text::shorten(said, 300))
        .hint("name a commit, branch or tag of the workspace's repository"))
}

fn line(context: &Context, args: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&run(context, args)?).trim().to_owned())
}

/// `None` outside a repository.
pub fn head(context: &Context) -> Option<String> {
    line(context, &["rev-parse", "--verify", "HEAD"]).ok()
}

/// Where this branch left `reference`, and the files changed since, uncommitted ones too.
pub fn changed_since(context: &Context, reference: &str) -> Result<(String, Vec<String>)> {
    let base = line(context, &["merge-base", "--end-of-options", reference, "HEAD"]);
    let base = base.map_err(|error| error.about(format_args!("--since {reference}")))?;
    let mut names =
        run(context, &["diff", "--name-only", "--no-renames", "--relative", "-z", &base, "--"])?;
    names.extend(run(context, &["ls-files", "--others", "--exclude-standard", "-z"])?);
    Ok((base, String::from_utf8_lossy(&names).split_terminator('\0').map(str::to_owned).collect()))
}

pub fn file_at(context: &Context, commit: &str, file: &str) -> Option<Vec<u8>> {
    run(context, &["cat-file", "blob", &format!("{commit}:./{file}")]).ok()
}
