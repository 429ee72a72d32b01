//! The project commands: `spm init`, `update`, `outdated`, `verify`, `diff`, `tree` and `cache`.

use std::collections::{HashMap, HashSet};

use clap::{Args, Subcommand};

use super::install::{
    OverrideArgs, render_changes, render_other_backups, render_plugins, with_consent,
};
use super::library::SelectorArgs;
use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::{Error, Result};
use crate::base::name::Name;
use crate::base::text::{count, size, some_of};
use crate::ops::Context;
use crate::ops::install::{InstallAction, InstallOptions, SkillOutcome};
use crate::ops::project::outdated::{OutdatedReport, OutdatedSkill};
use crate::ops::project::tree::{DependencyNode, DependencyTree};
use crate::ops::project::update::{UpdateReport, preview, update};
use crate::ops::project::verify::{DiffReport, VerifyReport};
use crate::ops::project::{InitReport, cache};
use crate::skill::file_manifest::ChangeKind;

// The arguments of `spm update`.
#[derive(Args)]
pub struct UpdateArgs {
    #[command(flatten)]
    selector: SelectorArgs,
    /// Merge hand edits into the new version, keeping a backup; a conflict changes nothing
    #[arg(long, conflicts_with = "force")]
    merge: bool,
    #[command(flatten)]
    overrides: OverrideArgs,
}

impl UpdateArgs {
    /// Updates the selected skills, or all. On a terminal, the user chooses among the changes first.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        let (resolver, selector, options) =
            (context.resolver()?, self.selector.optional(), self.overrides.options());
        let options = InstallOptions { merge: self.merge, with_diff: options.dry_run, ..options };
        let mut packages = selector.packages(context)?;
        let is_named = selector.is_exact() && !selector.is_empty();
        if ui.can_ask() && !ui.assumes_yes() && !options.dry_run && !is_named {
            let preview = update(
                context,
                &resolver,
                &packages,
                InstallOptions { ignore_pins: false, ..preview() },
            )?;
            let plugins = preview.plugins.iter().map(|one| (one.skill.name.of_plugin(), one));
            let skills = preview.updated.iter().map(|one| (one.skill.name.clone(), one));
            let changes: Vec<_> =
                plugins.chain(skills).filter_map(|(name, one)| Some((name, label(one)?))).collect();
            if !changes.is_empty() {
                preview.failure.iter().for_each(|error| ui.warn(error));
                let items: Vec<_> =
                    changes.iter().map(|(_, label)| (label.clone(), true)).collect();
                let picked =
                    ui.pick("Skills to update", &items, Error::internal("there is no terminal"))?;
                packages = picked.into_iter().map(|at| changes[at].0.to_string()).collect();
            }
        }
        ui.show(&with_consent(ui, options, |options| {
            update(context, &resolver, &packages, options)
        })?)
    }
}

/// Describes the update of one installed package, for the picker.
fn label(one: &SkillOutcome) -> Option<String> {
    let old = one.replaced.as_ref()?;
    let version = |version: &Option<String>, commit: &Option<String>| {
        version
            .clone()
            .or(commit.as_ref().map(|commit| format!("{commit:.7}")))
            .unwrap_or("-".into())
    };
    let (was, now) =
        (version(&old.version, &old.commit), version(&one.skill.version, &one.skill.commit));
    let scripts = if old.new_scripts.is_empty() { "" } else { ", new scripts" };
    Some(format!(
        "{:28}  {was} → {now}, {}{scripts}",
        one.skill.name.as_str(),
        count(old.changes.len(), "file")
    ))
}

impl Render for UpdateReport {
    fn render(&self, page: &mut TerminalOutput) {
        render_plugins(page, &self.plugins, self.dry_run);
        for one in &self.updated {
            let verb = match (self.dry_run, one.action) {
                (true, _) => "Would install",
                (_, InstallAction::Added) => "Added",
                _ => "Updated",
            };
            page.done(
                verb,
                format_args!("{} from {}", one.skill.title(), one.skill.source_in_brief()),
            );
            render_changes(page, one);
        }
        self.removed.iter().for_each(|name| {
            page.done(if self.dry_run { "Would remove" } else { "Removed" }, name)
        });
        render_other_backups(page, &self.backups, &self.updated);
        if !self.pinned.is_empty() {
            page.done("Kept", format_args!("what is pinned: {}", some_of(&self.pinned, 8)));
        }
        self.yanked.iter().for_each(|name| {
            page.warn(format_args!("the version of `{name}` that you had was yanked by its author"))
        });
        self.native.iter().for_each(|problem| page.warn(problem));
        if self.updated.is_empty()
            && self.plugins.is_empty()
            && self.removed.is_empty()
            && self.failure.is_none()
        {
            page.line(if self.pinned.is_empty() {
                "Everything is up to date."
            } else {
                "Everything else is up to date."
            });
        }
    }

    fn failure(&self) -> Option<Error> {
        self.failure.clone()
    }
}

// The subcommands of `spm cache`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum CacheCommand {
    /// Print the cache's folder
    Dir,
    /// Print its size
    Size,
    /// Empty it, but for the embedding model
    Clean,
}

impl CacheCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        ui.show(&match self {
            Self::Dir => cache::dir(context),
            Self::Size => cache::size(context),
            Self::Clean => cache::clean(context)?,
        })
    }
}

impl Render for cache::CacheReport {
    fn render(&self, page: &mut TerminalOutput) {
        match (self.freed, self.bytes) {
            (Some(freed), _) => page.done("Freed", size(freed)),
            (None, Some(bytes)) => page.line(size(bytes)),
            (None, None) => page.line(self.path.display()),
        }
    }
}

impl Render for InitReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done(if self.created { "Created" } else { "Already there:" }, self.manifest.display());
        page.hint("`spm install NAME` now adds to this project; commit spm.toml and spm.lock");
    }
}

impl Render for OutdatedReport {
    fn render(&self, page: &mut TerminalOutput) {
        let row = |skill: &OutdatedSkill| {
            [
                skill.name.to_string(),
                skill.current.clone() + if skill.yanked { " (yanked)" } else { "" },
                skill.wanted.clone(),
                skill.latest.clone(),
                skill.held_by.join("; "),
            ]
        };
        if !self.outdated.is_empty() {
            page.table(
                ["NAME", "CURRENT", "IN RANGE", "LATEST", "HELD BY"],
                self.outdated.iter().map(row),
            );
            page.hint("`spm update` moves to the version in range; `spm install NAME@latest` goes beyond it");
        } else if self.failure.is_none() {
            page.line("Everything is up to date.");
        }
    }

    fn failure(&self) -> Option<Error> {
        self.failure.clone()
    }
}

impl Render for VerifyReport {
    fn render(&self, page: &mut TerminalOutput) {
        for (name, change) in self
            .edited
            .iter()
            .flat_map(|skill| skill.changes.iter().map(|change| (&skill.name, change)))
        {
            let how = match change.change {
                ChangeKind::Added => "added",
                ChangeKind::Modified => "modified",
                ChangeKind::Removed => "removed",
            };
            page.line(format_args!("{name}: {how} {}", change.path));
        }
        if self.failure().is_none() {
            page.done("Verified", count(self.checked, "skill"));
        }
    }

    fn failure(&self) -> Option<Error> {
        self.failure()
    }
}

impl Render for DiffReport {
    fn render(&self, page: &mut TerminalOutput) {
        if self.changes.is_empty() {
            page.line(format_args!(
                "{} is {}.",
                self.name,
                if self.is_upstream { "up to date" } else { "as it was installed" }
            ))
        } else {
            page.diff(&self.diff)
        }
    }
}

impl Render for DependencyTree {
    fn render(&self, page: &mut TerminalOutput) {
        let by_name: HashMap<&Name, &DependencyNode> =
            self.skills.iter().map(|branch| (&branch.name, branch)).collect();
        // Each pending entry is a skill, the range that led to it, the prefix of its own line, and
        // the prefix of its children's lines.
        let roots = self.skills.iter().rev().filter(|branch| branch.direct);
        let mut pending: Vec<_> =
            roots.map(|branch| (branch, None, String::new(), String::new())).collect();
        let mut shown = HashSet::new();
        while let Some((branch, range, start, indent)) = pending.pop() {
            let is_repeat = !shown.insert(&branch.name) && !branch.dependencies.is_empty();
            let version =
                branch.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
            let range = range.map(|range: &String| format!(" (needs {range})")).unwrap_or_default();
            page.line(format_args!(
                "{start}{}{version}{range}{}",
                branch.name,
                if is_repeat { ", as above" } else { "" }
            ));
            if is_repeat {
                continue;
            }
            let children = branch
                .dependencies
                .iter()
                .filter_map(|(name, range)| Some((*by_name.get(name)?, range)));
            for (position, (child, range)) in children.rev().enumerate() {
                let (corner, below) =
                    if position == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                pending.push((
                    child,
                    Some(range),
                    format!("{indent}{corner}"),
                    format!("{indent}{below}"),
                ));
            }
        }
        if self.skills.is_empty() {
            page.line("No skills are installed.");
        }
    }
}
