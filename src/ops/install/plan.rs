//! Reads the chosen skills into a staging folder. A plan holds the very bytes that applying it
//! installs, so what a person approved cannot change afterwards.

use std::fmt::Write;

use jiff::Timestamp;
use rayon::prelude::*;

use super::{Choice, Offer};
use crate::base::error::{Code, Error, Result};
use crate::base::name::Name;
use crate::base::path::RelPath;
use crate::base::text;
use crate::ops::Context;
use crate::skill::card::Card;
use crate::skill::listing::Listing;
use crate::skill::store::{Receipt, StagedFolder, Staging};
use crate::source::contents::Contents;
use crate::source::discover::{Candidate, Skipped};

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub rename: Option<Name>,
    /// Replaces another source's skill, or a hand-edited one.
    pub force: bool,
    pub dry_run: bool,
}

pub struct Plan {
    pub(super) skills: Vec<Planned>,
    pub(super) skipped: Vec<Skipped>,
    pub(super) options: Options,
    /// `None` in a dry run.
    pub(super) staging: Option<Staging>,
}

pub(super) struct Planned {
    pub receipt: Receipt,
    /// The name before any `--as`.
    pub own_name: Name,
    pub listing: Listing,
    pub staged: Option<StagedFolder>,
    pub warnings: Vec<String>,
    /// Of its SKILL.md, in the source.
    pub path: RelPath,
}

impl Plan {
    pub fn new(context: &Context, offers: &[(Offer, Choice)], options: Options) -> Result<Self> {
        let selections = offers.iter().map(|(offer, choice)| offer.select(choice));
        let selections = selections.collect::<Result<Vec<_>>>()?;
        let chosen: usize = selections.iter().map(|selection| selection.skills.len()).sum();
        if options.rename.is_some() && chosen != 1 {
            return Err(Error::new(
                Code::Usage,
                format!("--as renames one skill, but {chosen} were chosen"),
            )
            .hint("choose one with --skill NAME"));
        }
        let _task = context.progress.start(&format!("Reading {}", text::count(chosen, "skill")));
        let staging = (!options.dry_run).then(|| context.library.target().staging()).transpose()?;
        let mut plan = Self { skills: Vec::new(), skipped: Vec::new(), options, staging };
        for ((offer, choice), selection) in offers.iter().zip(selections) {
            plan.skipped.extend(selection.skipped);
            for (skill, staged) in
                selection.skills.iter().zip(plan.stage(offer, &selection.skills)?)
            {
                match staged {
                    Ok(planned) => plan.skills.push(planned),
                    Err(error)
                        if matches!(choice, Choice::All) && chosen > 1 && is_own_fault(&error) =>
                    {
                        plan.skipped.push(Skipped::new(skill.path(), error));
                    }
                    Err(error) => return Err(error.about(&skill.card.name)),
                }
            }
        }
        Ok(plan)
    }

    fn stage(&self, offer: &Offer, skills: &[&Candidate]) -> Result<Vec<Result<Planned>>> {
        let tree = &*offer.source.tree;
        let contents: Vec<_> =
            skills.par_iter().map(|skill| Contents::of(tree, &skill.folder)).collect();
        tree.prefetch(&contents.iter().flatten().flat_map(Contents::sources).collect::<Vec<_>>())?;
        let installed_at = Timestamp::now();
        let stage = |(skill, contents): (&&Candidate, Result<Contents>)| {
            let (contents, staged) = (contents?, self.staging.as_ref().map(Staging::folder));
            let listing = contents.copy(tree, skill, staged.as_ref())?;
            let mut card = skill.card.clone();
            card.name = self.options.rename.clone().unwrap_or(card.name);
            let origin = offer.source.origin(&skill.folder);
            let receipt = Receipt { card, origin, digest: listing.digest(), installed_at };
            let warnings = [skill.warnings.clone(), contents.warnings].concat();
            let own_name = skill.card.name.clone();
            Ok(Planned { receipt, own_name, listing, staged, warnings, path: skill.path() })
        };
        Ok(skills.par_iter().zip(contents).map(stage).collect())
    }

    /// What a person needs to know before saying yes. A skill's own words are kept to one short
    /// line each, so they cannot pass for spm's.
    pub fn question(&self) -> String {
        let quote =
            |words: &str, limit| text::printable(&text::shorten(&text::one_line(words), limit));
        let mut question = String::new();
        for Planned { receipt: Receipt { card, origin, .. }, listing, .. } in &self.skills {
            let Card { name, version, license, description, .. } = card;
            let version =
                version.as_deref().map(|v| format!(" {}", quote(v, 20))).unwrap_or_default();
            let scripts = text::some_of(&listing.scripts(), 6);
            let _ = write!(
                question,
                "Install the skill {name}{version}?\nSource: {}\nLicence: {}\nFiles: {} ({})\nScripts: {}\n\
                 It describes itself as: {}\n",
                quote(&origin.in_full(), 300),
                quote(license.as_deref().unwrap_or("not stated"), 100),
                listing.0.len(),
                text::size(listing.bytes()),
                if scripts.is_empty() { "none".to_owned() } else { quote(&scripts, 300) },
                quote(description, 300),
            );
        }
        question.trim_end().to_owned()
    }
}

/// Whether the skill is unusable, as opposed to the machine or the network having failed.
fn is_own_fault(error: &Error) -> bool {
    matches!(error.code, Code::LimitExceeded | Code::PermissionDenied)
}
