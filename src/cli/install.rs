//! `spm install`.

use clap::Args;

use super::page::Page;
use super::ui::{Exit, Render, Ui};
use crate::base::error::{Error, Result};
use crate::base::name::Name;
use crate::base::text::{count, one_line};
use crate::ops::Context;
use crate::ops::install::{
    self, Action, Choice, InstalledSkill, Listing, Offer, Options, Plan, Report,
};
use crate::source::discover::Skipped;

/// Past this many skills, each gets a row and not a paragraph.
const FEW: usize = 5;

const EXAMPLES: &str = "\
Examples:
  spm install docx                        from the first registry that has it
  spm install docx@^1.0                   in a version range
  spm install obra/superpowers            pick from a GitHub repository
  spm install owner/repo@pdf              one skill of a repository
  spm install git@host:team/skills#v2     any git URL, at a branch, tag or commit
  spm install ./skills --all              everything in a folder";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Install {
    /// A skill's name, a repository or a folder
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// Take this skill from the source, by name or folder; may be repeated
    #[arg(short, long = "skill", value_name = "NAME", conflicts_with = "all")]
    skills: Vec<String>,
    /// Take every usable skill
    #[arg(long)]
    all: bool,
    /// Show the source's skills and install nothing
    #[arg(long, conflicts_with_all = ["all", "skills", "rename", "force"])]
    list: bool,
    /// Install under another name
    #[arg(long = "as", value_name = "NAME")]
    rename: Option<Name>,
    /// Replace another source's skill of the same name, or one edited by hand
    #[arg(short, long)]
    force: bool,
    /// Show what would be installed
    #[arg(long)]
    dry_run: bool,
}

impl Install {
    pub fn run(self, context: &Context, ui: &Ui) -> Result<Exit> {
        let choice = match (self.all, self.skills) {
            (true, _) => Choice::All,
            (_, skills) if skills.is_empty() => Choice::Implied,
            (_, skills) => Choice::Named(skills),
        };
        let offers = self.sources.iter().map(|source| Offer::fetch(context, source, &choice));
        let offers = offers.collect::<Result<Vec<_>>>()?;
        if self.list {
            let (skills, skipped): (Vec<_>, Vec<_>) = offers
                .iter()
                .map(Offer::list)
                .map(|listing| (listing.skills, listing.skipped))
                .unzip();
            return ui.show(&Listing {
                skills: skills.into_iter().flatten().collect(),
                skipped: skipped.concat(),
            });
        }
        let chosen = offers.into_iter().map(|offer| Ok((choose(&offer, &choice, ui)?, offer)));
        let chosen = chosen
            .map(|pair| pair.map(|(choice, offer)| (offer, choice)))
            .collect::<Result<Vec<_>>>()?;
        let options = Options { rename: self.rename, force: self.force, dry_run: self.dry_run };
        ui.show(&install::apply(context, Plan::new(context, &chosen, options)?)?)
    }
}

fn choose(offer: &Offer, given: &Choice, ui: &Ui) -> Result<Choice> {
    let Some(question) = matches!(given, Choice::Implied).then(|| offer.open_question()).flatten()
    else {
        return Ok(given.clone());
    };
    let cards: Vec<_> = offer.distinct().iter().map(|skill| &skill.card).collect();
    let width =
        cards.iter().map(|card| card.name.as_str().chars().count()).max().unwrap_or(0).min(32);
    let label =
        |name: &Name, description| format!("{:width$}  {}", name.as_str(), one_line(description));
    let items: Vec<_> =
        cards.iter().map(|card| (label(&card.name, &card.description), false)).collect();
    let picked = ui.pick("Skills to install", &items, question)?;
    Ok(Choice::Named(picked.into_iter().map(|index| cards[index].name.to_string()).collect()))
}

impl Render for Listing {
    fn render(&self, page: &mut Page) {
        let rows = self
            .skills
            .iter()
            .map(|s| [s.name.to_string(), s.path.to_string(), s.description.clone()]);
        page.table(["NAME", "PATH", "DESCRIPTION"], rows);
        for skill in &self.skills {
            skill
                .warnings
                .iter()
                .for_each(|warning| page.warn(format_args!("{}: {warning}", skill.path)));
        }
        warn_of_skipped(page, &self.skipped);
    }
}

impl Render for Report {
    fn render(&self, page: &mut Page) {
        let licence =
            |one: &InstalledSkill| one.skill.license.clone().unwrap_or_else(|| "not stated".into());
        if self.installed.len() > FEW {
            let row = |one: &InstalledSkill| {
                let skill = &one.skill;
                [skill.name.to_string(), skill.version.clone().unwrap_or_default(), licence(one)]
            };
            page.table(["NAME", "VERSION", "LICENCE"], self.installed.iter().map(row));
            let unchanged =
                self.installed.iter().filter(|one| one.action == Action::Unchanged).count();
            let rest = if unchanged > 0 {
                format!("; {unchanged} already up to date")
            } else {
                String::new()
            };
            let verb = if self.dry_run { "Would install" } else { "Installed" };
            page.done(verb, count(self.installed.len() - unchanged, "skill") + &rest);
        } else {
            for one in &self.installed {
                let verb = match (one.action, self.dry_run) {
                    (Action::Unchanged, _) => "Already installed:",
                    (_, true) => "Would install",
                    (Action::Added, _) => "Installed",
                    (Action::Replaced, _) => "Replaced",
                };
                let (title, source) = (one.skill.title(), one.skill.source_in_brief());
                page.done(
                    verb,
                    format_args!("{title} from {source} (licence: {})", one_line(&licence(one))),
                );
            }
        }
        for InstalledSkill { skill, warnings, backup, .. } in &self.installed {
            warnings
                .iter()
                .for_each(|warning| page.warn(format_args!("{}: {warning}", skill.name)));
            backup.iter().for_each(|path| {
                page.done("Kept", format_args!("your edits in {}", path.display()))
            });
        }
        warn_of_skipped(page, &self.skipped);
    }

    fn failure(&self) -> Option<Error> {
        self.failure.clone()
    }
}

pub fn warn_of_skipped(page: &mut Page, skipped: &[Skipped]) {
    for Skipped { path, reason, .. } in skipped {
        page.warn(format_args!("skipped {path}: {reason}"));
    }
}
