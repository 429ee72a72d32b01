//! Installing: fetch an [`Offer`], make a [`Plan`] from it, then [`apply`] the plan.

mod offer;
mod plan;

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Serialize;

use super::Context;
use super::skill_view::SkillView;
use crate::base::error::{Code, Error, Result};
use crate::base::name::Name;
use crate::base::text;
use crate::skill::card::Card;
use crate::skill::listing::{self, Change};
use crate::skill::origin::{Origin, Place};
use crate::skill::store::{Edit, Installed, Store};
use crate::source::discover::Skipped;
pub use offer::{Choice, Listing, Offer};
use plan::Planned;
pub use plan::{Options, Plan};

#[derive(Serialize)]
pub struct Report {
    pub installed: Vec<InstalledSkill>,
    pub skipped: Vec<Skipped>,
    pub dry_run: bool,
    /// Set if some skills were refused while others went in.
    #[serde(skip)]
    pub failure: Option<Error>,
}

#[derive(Serialize)]
pub struct InstalledSkill {
    #[serde(flatten)]
    pub skill: SkillView,
    pub action: Action,
    pub warnings: Vec<String>,
    /// Where the hand-edited copy that this replaced now is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Added,
    Replaced,
    Unchanged,
}

/// What installing one skill comes to, given what the store holds.
enum Step {
    Add,
    Replace {
        keep_backup: bool,
    },
    /// The files are already right; only the receipt may be new.
    Record,
    /// The source is the installed folder itself.
    Keep(Box<Installed>),
}

pub fn apply(context: &Context, plan: Plan) -> Result<Report> {
    let Plan { skills, mut skipped, options, staging } = plan;
    let store = context.library.target();
    let lock = staging.as_ref().map(|_| store.lock()).transpose()?;
    let (mut installed, mut edits, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
    let mut claimed: HashMap<Name, Origin> = HashMap::new();

    for planned in skills {
        let (name, origin) = (planned.receipt.card.name.clone(), &planned.receipt.origin);
        let existing = store.get(&name)?;
        let step = match claimed.get(&name) {
            Some(earlier) if earlier == origin => continue,
            Some(earlier) => {
                Err(name_taken(&name, earlier).hint("install it separately, with --as NAME"))
            }
            None => step(store, &planned, existing.as_ref(), options.force),
        };
        let step = match step {
            Ok(step) => step,
            Err(error) => {
                skipped.push(Skipped::new(planned.path, error.clone()));
                refusals.push(error);
                continue;
            }
        };
        claimed.insert(name.clone(), origin.clone());

        let Planned { receipt, listing, staged, warnings, .. } = planned;
        let enabled = existing.is_none_or(|existing| existing.enabled);
        let mut skill =
            Installed { receipt, enabled, scope: store.scope, folder: store.folder(&name) };
        let keeps_backup = matches!(step, Step::Replace { keep_backup: true });
        let backup = lock.as_ref().filter(|_| keeps_backup).map(|lock| lock.backup_path(&name));
        let action = match step {
            Step::Keep(existing) => {
                skill = *existing;
                Action::Unchanged
            }
            Step::Record => {
                edits.push(Edit::Record { receipt: skill.receipt.clone(), listing });
                Action::Unchanged
            }
            Step::Add | Step::Replace { .. } => {
                let (receipt, backup) = (skill.receipt.clone(), backup.clone());
                edits.extend(staged.map(|staged| Edit::Install {
                    receipt,
                    listing,
                    staged,
                    backup,
                }));
                if matches!(step, Step::Add) { Action::Added } else { Action::Replaced }
            }
        };
        installed.push(InstalledSkill { skill: skill.into(), action, warnings, backup });
    }

    let failure = Error::first_of(refusals);
    if let Some(error) = failure.as_ref().filter(|_| installed.is_empty()) {
        return Err(error.clone());
    }
    if let (Some(lock), Some(staging)) = (&lock, &staging) {
        lock.apply(edits, staging)?;
    }
    Ok(Report { installed, skipped, dry_run: options.dry_run, failure })
}

impl Plan {
    /// Fails as applying would, so that nobody is asked to approve what cannot be done.
    pub fn check(&self, context: &Context) -> Result<()> {
        let store = context.library.target();
        self.skills.iter().try_for_each(|planned| {
            let existing = store.get(&planned.receipt.card.name)?;
            step(store, planned, existing.as_ref(), self.options.force).map(drop)
        })
    }
}

fn step(
    store: &Store,
    planned: &Planned,
    existing: Option<&Installed>,
    force: bool,
) -> Result<Step> {
    let (name, origin) = (&planned.receipt.card.name, &planned.receipt.origin);
    if let Some(existing) = existing {
        let is_own_folder =
            |path: &PathBuf| dunce::canonicalize(&existing.folder).is_ok_and(|own| own == *path);
        if matches!(&origin.place, Place::Folder { path } if is_own_folder(path)) {
            return Ok(Step::Keep(existing.clone().into()));
        }
        if !force && !is_same_skill(planned, existing) {
            return Err(name_taken(name, &existing.receipt.origin));
        }
    }
    let on_disk = listing::Listing::scan(&store.folder(name))?;
    if on_disk.0.is_empty() {
        return Ok(Step::Add);
    }
    if planned.listing.changes(&on_disk).is_empty() {
        return Ok(Step::Record);
    }
    let edits = store.listing(name)?.changes(&on_disk);
    if !edits.is_empty() && !force {
        return Err(hand_edited(name, &edits));
    }
    Ok(Step::Replace { keep_backup: !edits.is_empty() })
}

/// A registry may move a skill between versions, so there the skill's own name identifies it.
/// The installed name will not do: `--as` can give one skill the name of its neighbour.
fn is_same_skill(planned: &Planned, existing: &Installed) -> bool {
    let own_name = || match Card::read_folder(&existing.folder) {
        Ok((card, _)) => card.name,
        Err(_) => existing.name().clone(),
    };
    let (old, new) = (&existing.receipt.origin, &planned.receipt.origin);
    old.same_place(new) || old.same_registry(new) && own_name() == planned.own_name
}

fn name_taken(name: &Name, by: &Origin) -> Error {
    Error::new(
        Code::NameTaken,
        format!("the name `{name}` is taken by a skill from {}", by.in_full()),
    )
    .hint("use --as NAME to install this one under another name, or --force to replace that one")
}

pub(super) fn hand_edited(name: &Name, edits: &[Change]) -> Error {
    let paths: Vec<_> = edits.iter().map(|edit| &edit.path).collect();
    Error::new(
        Code::HandEdited,
        format!("`{name}` was edited by hand: {}", text::some_of(&paths, 4)),
    )
    .hint("--force goes ahead, and keeps the edited copy as a backup")
    .details(serde_json::json!({ "skill": name, "changes": edits }))
}
