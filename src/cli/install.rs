//! The `spm install` command, and the parts of it that `update` and `persona add` share.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::choose::choose;
use super::connect::ConnectionReport;
use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::name::Name;
use crate::base::text::{count, one_line, some_of};
use crate::ops::Context;
use crate::ops::connect;
use crate::ops::install::{
    self, DiscoveredSkills, InstallAction, InstallOptions, InstallPlan, InstallReport, SkillChoice,
    SkillOutcome, SourceListReport,
};
use crate::skill::package::is_path;
use crate::skill::signature::SignatureStatus;
use crate::source::discover::SkippedSkill;
use crate::source::resolve::SourceResolver;

/// The most skills that are reported in full. With more, each gets one row of a table.
const FEW: usize = 5;

// The arguments of `spm install` and `spm persona add`.
#[derive(Args)]
pub struct InstallArgs {
    /// A skill's name, a repository or a folder [default: restore the project]
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,
    /// Take this skill from the source, by name or folder; may be repeated
    #[arg(
        short,
        long = "skill",
        value_name = "NAME",
        requires = "sources",
        conflicts_with = "all"
    )]
    skills: Vec<String>,
    /// Take this plugin whole, from the source or else from your registries; may be repeated
    #[arg(long = "plugin", value_name = "NAME", conflicts_with_all = ["all", "list", "frozen"])]
    plugins: Vec<String>,
    /// Afterwards, do `connect ID --native` for these clients
    #[arg(short, long = "agent", value_name = "ID", num_args = 1.., conflicts_with = "list")]
    agents: Vec<String>,
    /// vercel's flags, which spm has no need of
    #[arg(long, hide = true, alias = "full-depth", action = clap::ArgAction::Count)]
    copy: u8,
    /// Take every usable skill
    #[arg(long, requires = "sources")]
    all: bool,
    /// Show the source's skills and plugins, and install nothing
    #[arg(short, long, requires = "sources", conflicts_with_all = ["all", "skills", "rename", "force"])]
    list: bool,
    /// Install under another name
    #[arg(long = "as", value_name = "NAME", requires = "sources")]
    rename: Option<Name>,
    /// A version or range of a registry's skill, or of a repository's tags
    #[arg(long, value_name = "RANGE", requires = "sources")]
    version: Option<String>,
    /// Restore exactly what spm.lock says; fail if spm.toml disagrees, and write neither
    #[arg(long, conflicts_with = "sources")]
    frozen: bool,
    /// Leave out the skills that these depend on
    #[arg(long, requires = "sources")]
    no_deps: bool,
    #[command(flatten)]
    overrides: OverrideArgs,
}

// The `--force`, `--allow-hidden-text` and `--dry-run` options of installing and updating.
#[derive(Args)]
pub struct OverrideArgs {
    /// Replace another source's skill of the same name, or a hand-edited one, keeping a backup
    #[arg(short, long)]
    force: bool,
    /// Take a skill even though it holds text that a model reads and you cannot see
    #[arg(long)]
    allow_hidden_text: bool,
    /// Show what would change
    #[arg(long)]
    dry_run: bool,
}

impl OverrideArgs {
    /// Converts the flags to install options, leaving the other options at their defaults.
    pub fn options(&self) -> InstallOptions {
        let Self { force, allow_hidden_text, dry_run } = *self;
        InstallOptions { force, allow_hidden_text, dry_run, ..InstallOptions::default() }
    }
}

impl InstallArgs {
    /// Installs skills from the sources, or restores the project if none is named.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        self.run_for(context, ui, |discovered| Ok(discovered.of_skills()))
    }

    /// Installs personas from the sources, for `spm persona add`.
    pub fn add_personas(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        if self.sources.is_empty() {
            return Err(Error::new(ErrorCode::Usage, "name a persona to add")
                .hint("give its file, or any source that `spm install` takes"));
        }
        self.run_for(context, ui, DiscoveredSkills::of_personas)
    }

    fn run_for(
        mut self,
        context: &Context,
        ui: &Ui,
        narrow: fn(DiscoveredSkills) -> Result<DiscoveredSkills>,
    ) -> Result<ExitStatus> {
        let resolver = context.resolver()?;
        let options = InstallOptions {
            rename: self.rename.clone(),
            frozen: self.frozen,
            no_dependencies: self.no_deps,
            ..self.overrides.options()
        };
        let clients = (!self.agents.is_empty())
            .then(|| connect::native_request(context, &self.agents, options.dry_run))
            .transpose()?;
        let add = |chosen: &[_], options| {
            with_consent(ui, options, |options| {
                install::apply(context, InstallPlan::add(context, &resolver, chosen, options)?)
            })
        };
        let report = if self.sources.is_empty() && self.plugins.is_empty() {
            with_consent(ui, options.clone(), |options| {
                install::apply(context, InstallPlan::restore(context, &resolver, options)?)
            })?
        } else {
            self.take_further_skills(context, &resolver)?;
            let (choice, version) = (self.choice(ui), self.version.as_deref());
            let sources =
                install::fetch_all(context, &resolver, &self.sources, version, &choice, narrow)?;
            if self.list {
                return ui.show(&install::list(&sources)?);
            }
            let chosen =
                sources.into_iter().map(|it| choose(&it, &choice, ui).map(|choice| (it, choice)));
            add(&chosen.collect::<Result<Vec<_>>>()?, options.clone())?
        };
        let connected =
            clients.map(|request| connect::connect(context, &request, &[])).transpose()?;
        let connected = connected.map(|report| ConnectionReport { report, connecting: true });
        let mut folders: Vec<_> = report.siblings.iter().map(|it| it.start.to_string()).collect();
        folders.sort();
        folders.dedup();
        let (siblings, question) =
            (report.siblings.clone(), format!("Install {} too?", some_of(&folders, 8)));
        let status = ui.show(&InstallAndConnectReport { installed: report, connected })?;
        if siblings.is_empty()
            || self.sources.is_empty()
            || options.dry_run
            || ui.assumes_yes()
            || !ui.offer(&question)?
        {
            return Ok(status);
        }
        let chosen = siblings
            .into_iter()
            .map(|it| Ok((DiscoveredSkills::sibling(it)?, SkillChoice::Implied)));
        ui.show(&add(
            &chosen.collect::<Result<Vec<_>>>()?,
            InstallOptions { rename: None, ..options },
        )?)
    }

    fn choice(&self, ui: &Ui) -> SkillChoice {
        let (plugins, skills) = (self.plugins.clone(), self.skills.clone());
        // vercel's `-a ID -y` takes every skill unless some are named.
        let is_unattended = !self.agents.is_empty() && ui.assumes_yes() && skills.is_empty();
        if self.list {
            SkillChoice::Nothing
        } else if !plugins.is_empty() {
            SkillChoice::WithPlugins { plugins, skills }
        } else if self.all || is_unattended || skills.iter().any(|name| name == "*") {
            SkillChoice::All
        } else if skills.is_empty() {
            SkillChoice::Implied
        } else {
            SkillChoice::Named(skills)
        }
    }

    /// Reads `SOURCE --skill a b` as vercel does: a bare word that names a skill of the source is one.
    fn take_further_skills(&mut self, context: &Context, resolver: &SourceResolver) -> Result<()> {
        let is_flag = |arg: &str| arg == "-s" || arg == "--skill" || arg.starts_with("--skill=");
        let args = context.env.args.iter().filter_map(|arg| arg.to_str());
        let later: Vec<_> = args.skip_while(|arg| !is_flag(arg)).collect();
        let [source, words @ ..] = &self.sources[..] else { return Ok(()) };
        let is_bare = |word: &String| !word.contains(['/', ':', '@']) && !is_path(word);
        if !words.iter().any(is_bare) || !words.iter().all(|word| later.contains(&&**word)) {
            return Ok(());
        }
        let names = SkillChoice::Named([&self.skills, words].concat());
        let discovered = DiscoveredSkills::fetch(context, resolver, source, &names)?;
        let skills =
            self.sources.extract_if(1.., |word| is_bare(word) && discovered.find(word).is_ok());
        self.skills.extend(skills);
        Ok(())
    }
}

/// Runs a change. If it would remove skills because spm.toml is blank, or a skill would lose its signer, asks the user first.
pub fn with_consent<T>(
    ui: &Ui,
    mut options: InstallOptions,
    change: impl Fn(InstallOptions) -> Result<T>,
) -> Result<T> {
    loop {
        let error = match install::replanning(|| change(options.clone())) {
            Err(error) if ui.can_ask() || ui.assumes_yes() => error,
            done => return done,
        };
        let consent = match error.code {
            ErrorCode::BlankManifest => &mut options.accept_blank_manifest,
            ErrorCode::SignerChanged => &mut options.accept_signer_change,
            _ => return Err(error),
        };
        if std::mem::replace(consent, true) {
            return Err(error);
        }
        ui.confirm(&format!("{}. Go ahead?", error.message))?;
    }
}

/// Prints the backups that do not belong to any of the skills just installed.
pub fn render_other_backups(
    page: &mut TerminalOutput,
    backups: &[PathBuf],
    arrived: &[SkillOutcome],
) {
    let told: HashSet<_> = arrived.iter().filter_map(|one| one.backup.as_ref()).collect();
    page.kept(backups.iter().filter(|backup| !told.contains(backup)));
}

/// The result of an install, and of connecting the clients that `--agent` named.
#[derive(Serialize)]
struct InstallAndConnectReport {
    #[serde(flatten)]
    installed: InstallReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    connected: Option<ConnectionReport>,
}

impl Render for InstallAndConnectReport {
    fn render(&self, page: &mut TerminalOutput) {
        self.installed.render(page);
        self.connected.iter().for_each(|report| report.render(page));
    }

    fn failure(&self) -> Option<Error> {
        self.installed.failure().or_else(|| self.connected.as_ref()?.failure())
    }
}

impl Render for SourceListReport {
    fn render(&self, page: &mut TerminalOutput) {
        let rows = self
            .skills
            .iter()
            .map(|s| [s.name.to_string(), s.path.to_string(), s.description.clone()]);
        if !self.skills.is_empty() || self.plugins.is_empty() {
            page.listing(["NAME", "PATH", "DESCRIPTION"], rows);
        }
        if !self.plugins.is_empty() {
            page.heading("Plugins, for --plugin NAME");
            page.listing(
                ["NAME", "DESCRIPTION"],
                self.plugins.iter().map(|it| [it.name.to_string(), it.description.clone()]),
            );
            self.plugins.iter().flat_map(|it| &it.warning).for_each(|warning| page.warn(warning));
        }
        for skill in &self.skills {
            skill
                .warnings
                .iter()
                .for_each(|warning| page.warn(format_args!("{}: {warning}", skill.path)));
        }
        warn_of_skipped(page, &self.skipped);
    }
}

impl Render for InstallReport {
    fn render(&self, page: &mut TerminalOutput) {
        let licence =
            |one: &SkillOutcome| one.skill.license.clone().unwrap_or_else(|| "not stated".into());
        render_plugins(page, &self.plugins, self.dry_run);
        if self.installed.len() > FEW {
            let row = |one: &SkillOutcome| {
                let skill = &one.skill;
                [skill.name.to_string(), skill.version.clone().unwrap_or_default(), licence(one)]
            };
            let changed: Vec<_> = self
                .installed
                .iter()
                .filter(|one| one.action != InstallAction::Unchanged)
                .map(row)
                .collect();
            if !changed.is_empty() {
                page.table(["NAME", "VERSION", "LICENCE"], changed);
            }
            let unchanged =
                self.installed.iter().filter(|one| one.action == InstallAction::Unchanged).count();
            let rest = if unchanged > 0 {
                format!("; {unchanged} already up to date")
            } else {
                String::new()
            };
            let verb = if self.dry_run { "Would install" } else { "Installed" };
            page.done(verb, count(self.installed.len() - unchanged, "skill") + &rest);
            self.installed.iter().for_each(|one| render_changes(page, one));
        } else {
            for one in &self.installed {
                let verb = verb(one.action, self.dry_run);
                let (title, source) = (one.skill.title(), one.skill.source_in_brief());
                let signed = match one.skill.signature.status {
                    SignatureStatus::None => String::new(),
                    _ => format!("; signature: {}", one.skill.signature),
                };
                page.done(
                    verb,
                    format_args!(
                        "{title} from {source} (licence: {}{signed})",
                        one_line(&licence(one))
                    ),
                );
                render_changes(page, one);
            }
        }
        self.removed.iter().for_each(|name| {
            page.done(if self.dry_run { "Would remove" } else { "Removed" }, name)
        });
        self.removed_plugins.iter().for_each(|name| {
            page.done(
                if self.dry_run { "Would remove" } else { "Removed" },
                format_args!("the plugin {name}"),
            )
        });
        render_other_backups(page, &self.backups, &self.installed);
        if self.installed.is_empty()
            && self.plugins.is_empty()
            && self.removed.is_empty()
            && self.failure.is_none()
        {
            page.line("There is nothing to install.");
        }
        warn_of_skipped(page, &self.skipped);
        self.native.iter().for_each(|problem| page.warn(problem));
    }

    fn failure(&self) -> Option<Error> {
        self.failure.clone()
    }
}

/// Prints the plugins that were installed or updated, with what changed in them.
pub fn render_plugins(page: &mut TerminalOutput, plugins: &[SkillOutcome], dry_run: bool) {
    for one in plugins {
        let (title, source) = (one.skill.title(), one.skill.source_in_brief());
        page.done(verb(one.action, dry_run), format_args!("the plugin {title} from {source}"));
        render_findings(page, one);
    }
}

fn verb(action: InstallAction, dry_run: bool) -> &'static str {
    match (action, dry_run) {
        (InstallAction::Unchanged, _) => "Already installed:",
        (_, true) => "Would install",
        (InstallAction::Added, _) => "Installed",
        (InstallAction::Replaced, _) => "Changed to",
    }
}

/// Prints what changed in a skill that was just installed, with its warnings and its backup.
pub fn render_changes(page: &mut TerminalOutput, one: &SkillOutcome) {
    render_findings(page, one);
    super::skills::render_needs(page, &one.skill);
    page.kept(&one.backup);
}

fn render_findings(page: &mut TerminalOutput, one: &SkillOutcome) {
    let name = &one.skill.name;
    if let Some(old) = &one.replaced {
        let commit = old.commit.as_ref().map(|commit| format!("{commit:.7}"));
        let was =
            [old.version.clone(), commit].into_iter().flatten().collect::<Vec<_>>().join(" at ");
        let paths: Vec<_> = old.changes.iter().map(|change| &change.path).collect();
        page.fields(&[
            (&format!("  {name} was"), was),
            ("  Changed files", some_of(&paths, 6)),
            ("  New scripts", some_of(&old.new_scripts, 12)),
            ("  New permissions", old.new_permissions.join(", ")),
        ]);
        old.diff.iter().for_each(|diff| page.diff(diff));
    }
    one.warnings.iter().for_each(|warning| page.warn(format_args!("{name}: {warning}")));
    one.findings.iter().for_each(|found| {
        page.warn(format_args!("{name}: {}:{}: {}", found.path, found.line, found.message))
    });
}

/// Prints a warning for each skill that was skipped.
pub fn warn_of_skipped(page: &mut TerminalOutput, skipped: &[SkippedSkill]) {
    for SkippedSkill { path, reason, .. } in skipped {
        page.warn(format_args!("skipped {path}: {reason}"));
    }
}
