//! Builds the skill index: the text that tells a client's model which skills are installed.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde::Serialize;

use super::persona::instructions::PersonaInstructions;
use super::{Context, mirror};
use crate::base::clock;
use crate::base::error::Result;
use crate::base::name::Name;
use crate::client::ClientLimits;
use crate::skill::confidence::{GUIDANCE_BELOW, PRIOR, confidence};
use crate::skill::feedback::{or_leave_out, or_warn};
use crate::skill::index::{Carrier, CarrierRole, SkillIndex, capacity};
use crate::skill::library::OfferedSkill;
use crate::skill::store::InstalledSkill;
use crate::skill::workspace_fit::WorkspaceFit;

const LOAD_DESCRIPTION: &str = "Load a skill's instructions by name, or one of its bundled files. \
If `pages` is over 1, load the other pages too.";

const WITHHELD: &str = "Some of this project's skills are not served. Tell the user to run \
`spm install`, or `spm doctor` for the cause.\n";

/// How many of a workspace's entries are sampled. It is limited because this runs at start-up.
const SAMPLED_ENTRIES: usize = 3000;
/// How many suggestions say as much of a skill's usefulness as one load.
const SUGGESTIONS_A_LOAD: u32 = 3;

/// The result of `spm index`: the texts that a client would receive.
#[derive(Serialize)]
pub struct IndexReport {
    #[serde(flatten)]
    pub texts: IndexTexts,
    /// Whether the client passes the instructions on to its model.
    #[serde(skip)]
    pub instructions_arrive: bool,
    pub total: usize,
    /// Faults that may leave the index out of date, such as feedback that could not be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The texts that carry the index to a model.
#[derive(Serialize)]
pub struct IndexTexts {
    /// The server's instructions.
    pub instructions: String,
    /// The description of the `skill_load` tool.
    pub description: String,
    /// The description of that tool's `name` argument.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub argument: String,
}

/// Whether a client's model has the instructions that go with the tool's description.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstructionsState {
    /// The client was sent them.
    Current,
    /// It is not known whether the client asked for them.
    Unknown,
    /// It has those of other skills, and instructions are sent only once.
    Outdated,
}

/// Returns the texts that a client gets when its server starts.
pub fn report(context: &Context, limits: ClientLimits) -> Result<IndexReport> {
    let mut warnings = context.library.retry_upkeep()?;
    or_warn(context.feedback.histories(), &mut warnings)?;
    Ok(IndexReport {
        warnings,
        texts: texts(context, &ranked(context, limits)?, limits, InstructionsState::Current)?,
        instructions_arrive: limits.instructions > 0,
        total: context.library.offered_count()?,
    })
}

/// Spreads an index over the texts that reach a client's model. A client that ignores instructions
/// is still sent some, in case a later version reads them.
pub fn texts(
    context: &Context,
    index: &SkillIndex,
    limits: ClientLimits,
    state: InstructionsState,
) -> Result<IndexTexts> {
    // The notice has a fixed text: a path or an error's words could have come from the project.
    let notice = if context.library.withheld().is_some() { WITHHELD } else { "" };
    let personas = PersonaInstructions::of(context)?;
    // An opening also holds the notice and the personas, which may each reserve up to a third of it.
    let render = |carriers: &[Carrier]| {
        let notice = |budget: usize| if notice.len() <= budget / 3 { notice } else { "" };
        let narrowed = |&Carrier { role, budget }| {
            let extras = notice(budget).len() + personas.render(budget).len().min(budget / 3);
            Carrier {
                role,
                budget: if role == CarrierRole::Opening { budget - extras } else { budget },
            }
        };
        let mut texts = index.render(&carriers.iter().map(narrowed).collect::<Vec<_>>());
        for (text, carrier) in texts.iter_mut().zip(carriers) {
            if carrier.role == CarrierRole::Opening {
                text.insert_str(0, notice(carrier.budget));
                *text +=
                    &personas.render(carrier.budget.saturating_sub(text.encode_utf16().count()));
            }
        }
        texts
    };
    let all = carriers(limits, state);
    let mut texts = match limits.instructions == 0 || state == InstructionsState::Outdated {
        true => [render(&all[..1]), render(&all[1..])].concat(),
        false => render(&all),
    };
    let [instructions, more, argument] = [0, 1, 2].map(|at| std::mem::take(&mut texts[at]));
    let description = format!("{LOAD_DESCRIPTION}\n{more}").trim_end().to_owned();
    Ok(IndexTexts { instructions, description, argument })
}

/// Returns the instructions, the tool's description and its argument's, as carriers.
fn carriers(limits: ClientLimits, state: InstructionsState) -> [Carrier; 3] {
    let or_default = |budget, default| if budget > 0 { budget } else { default };
    let default = ClientLimits::default();
    let (role, budget) = match state == InstructionsState::Current && limits.instructions_verified {
        true => (CarrierRole::Rows, limits.description),
        false => (CarrierRole::Opening, or_default(limits.description, default.description)),
    };
    [
        Carrier {
            role: CarrierRole::Opening,
            budget: or_default(limits.instructions, default.instructions),
        },
        Carrier { role, budget: budget.saturating_sub(LOAD_DESCRIPTION.len() + 1) },
        Carrier { role: CarrierRole::Names, budget: limits.argument },
    ]
}

/// What moves a skill up the index, the weightiest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct SkillMerit {
    matches_files: bool,
    priority: u8,
    /// Loads and suggestions, in powers of two. Like the whole percents of confidence, this seldom
    /// changes the text from one start to the next, which would spoil a prompt cache.
    activity: u32,
    confidence_percent: u8,
    feedback_records: usize,
    suits_workspace: bool,
}

/// Ranks the skills for a client's index. It reads only those that could appear, so the cost does
/// not grow with the library.
pub fn ranked(context: &Context, limits: ClientLimits) -> Result<SkillIndex> {
    let library = &context.library;
    library.refresh()?;
    let (most_names, most_rows) = capacity(&carriers(limits, InstructionsState::Unknown));
    // The warnings are dropped because a model reads this. `spm index` and `spm stats` report them.
    let histories = or_warn(context.feedback.histories(), &mut Vec::new())?;
    let usage = or_leave_out("usage", context.usage.totals(), &mut Vec::new())?;
    let (mut offers, subjects) = library.overview()?;
    let fit = match offers.len() {
        0 | 1 => WorkspaceFit::default(),
        _ => WorkspaceFit::of(context.workspace.root(), SAMPLED_ENTRIES),
    };
    let matching = fit.by_patterns(library.patterns()?);
    let native = mirror::read_by(context, limits.client);

    let mut listed: HashSet<Name> = offers.iter().map(|offer| offer.name.clone()).collect();
    let known = matching.iter().chain(histories.keys()).chain(usage.keys());
    let unlisted: Vec<_> = known.filter(|name| !listed.contains(name)).collect();
    let mut others = match native.is_empty() {
        true => library.offered_among(&unlisted)?,
        false => library.offered(usize::MAX)?,
    };
    let rated = library.get_all(&histories.keys().collect::<Vec<_>>())?;
    others.sort_by(|a, b| a.name.cmp(&b.name));
    offers.extend(others.into_iter().filter(|offer| listed.insert(offer.name.clone())));
    let offered = offers.len();
    offers.retain(|offer| !native.contains(&(offer.scope, offer.name.clone())));
    let native = offered - offers.len();

    let now = clock::now();
    offers.sort_by_cached_key(|OfferedSkill { name, scope, priority }| {
        let records = histories.get(name).map_or(&[][..], Vec::as_slice);
        let version = rated.get(name).and_then(|skill| skill.metadata().version.as_deref());
        let confidence = confidence(records, version, now).unwrap_or(PRIOR);
        let used = usage.get(name).copied().unwrap_or_default();
        let events = used.loads.saturating_mul(SUGGESTIONS_A_LOAD).saturating_add(used.suggested);
        let merit = SkillMerit {
            matches_files: matching.contains(name),
            priority: *priority,
            activity: if confidence < GUIDANCE_BELOW {
                0
            } else {
                u32::BITS - events.leading_zeros()
            },
            confidence_percent: (confidence * 100.0).round() as u8,
            feedback_records: records.len(),
            suits_workspace: fit.suits_name(name),
        };
        // A global skill in use comes before a project's skill that is not.
        (!merit.matches_files && merit.activity == 0, *scope, Reverse(merit))
    });

    let mut names: Vec<_> = offers.into_iter().take(most_names).map(|offer| offer.name).collect();
    // A library that cannot be described in full needs room for names too.
    let most_rows = if names.len() > most_rows { most_rows / 3 } else { most_rows };
    let mut skills = library.get_all(&names.iter().take(most_rows).collect::<Vec<_>>())?;
    let named = names.len();
    names.retain(|name| !skills.get(name).is_some_and(InstalledSkill::is_damaged));
    let described =
        names.iter().map_while(|name| Some(skills.remove(name)?.receipt.metadata)).collect();
    let left_out = native + named - names.len();
    let total = library.offered_count()?.saturating_sub(left_out).max(names.len());
    Ok(SkillIndex { total, native, described, names, subjects })
}
