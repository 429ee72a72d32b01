//! Collects the specs that are relevant to some files, within a token budget.

use serde::Serialize;
use serde_json::json;
use std::collections::{HashMap, HashSet};

use super::budget::ResponseBudget;
use super::impact::{self, ImpactRequest, NAMED, SHARED_WORDS};
use super::query::{self, NO_SPECS, rounded};
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::glob;
use crate::base::text;
use crate::ops::Context;
use crate::spec::blocks::{BlockType, SpecBlock, SpecBlocks};
use crate::spec::links::{LinkMapping, LinkResolver, ScannedFiles};
use crate::spec::model::{FeatureStage, Inclusion};
use crate::spec::snapshot::ItemState;
use crate::spec::status::{SpecStatus, TestOutcome};

/// The default token budget.
pub const DEFAULT_CONTEXT: usize = 4000;
/// The smallest token budget. An empty reply uses most of it.
pub const LEAST_CONTEXT: usize = 40;
/// Steering may use at most `1 / STEERING_PARTS` of the budget.
const STEERING_PARTS: usize = 4;
/// Beside specs, the paths that do not exist may use at most `1 / MISSING_PARTS` of the budget.
const MISSING_PARTS: usize = 4;
/// The most characters shown of a task, design or steering section.
const LONGEST_SECTION: usize = 600;
/// The fewest characters that a failing or stale item is cut to, to make room for another.
const SHORTEST_CUT: usize = 120;

/// The specs, designs and steering that are relevant to some files.
#[derive(Serialize)]
pub struct SpecContext {
    /// Failing items come first, then stale ones, then each feature's items and tasks, then steering.
    pub specs: Vec<SpecContextEntry>,
    pub designs: Vec<SpecContextEntry>,
    pub tldr: String,
    /// The given paths that do not exist, as far as they fit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    pub left_out: usize,
    pub total_tokens: usize,
    pub token_budget: usize,
}

/// One item, task, design section or steering file in a [`SpecContext`].
#[derive(Clone, Serialize)]
pub struct SpecContextEntry {
    pub id: String,
    pub r#type: BlockType,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    pub summary: String,
    pub relevance: f64,
    /// The evidence that ties it to the files. What is only pinned has none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    pub pinned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<SpecStatus>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    /// Whether its status rests on evidence that a person or a model typed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub manual: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<FeatureStage>,
}

/// How soon an entry is given its part of the budget.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Failing,
    Stale,
    Ordinary,
}

impl Urgency {
    fn of(blocks: &SpecBlocks, position: usize) -> Self {
        let Some(item) = blocks.item(position) else { return Self::Ordinary };
        // A requirement that fails only through its criteria must not take their room.
        let is_failing = |item: &ItemState| item.status == SpecStatus::Failing;
        if item.outcome == Some(TestOutcome::Failed)
            || is_failing(item) && !blocks.snapshot.children(item).any(is_failing)
        {
            Self::Failing
        } else if item.stale {
            Self::Stale
        } else {
            Self::Ordinary
        }
    }
}

/// Fails if a token budget is below `least`.
pub(super) fn check_budget(budget: usize, least: usize) -> Result<()> {
    if budget < least {
        return Err(Error::new(
            ErrorCode::InvalidArgument,
            format!("no reply fits in {}", text::count(budget, "token")),
        )
        .hint(format!("use a token budget of at least {least}")));
    }
    Ok(())
}

impl SpecContextEntry {
    /// Returns a copy with no text longer than `letters` characters.
    fn cut(&self, letters: usize) -> Self {
        let [title, summary, reason] = [&self.title, &self.summary, &self.reason]
            .map(|whole| text::shorten(whole, letters).into_owned());
        Self { title, summary, reason, ..self.clone() }
    }

    fn new(block: &SpecBlock, item: Option<&ItemState>, relevance: f32) -> Self {
        let longest =
            if block.r#type == BlockType::Requirement { usize::MAX } else { LONGEST_SECTION };
        Self {
            id: block.id.clone(),
            r#type: block.r#type,
            title: block.title.clone(),
            summary: text::shorten(&block.text, longest).into_owned(),
            relevance: rounded(relevance),
            reason: String::new(),
            pinned: block.is_pinned,
            status: item.map(|item| item.status),
            stale: item.is_some_and(|item| item.stale),
            manual: item.is_some_and(|item| item.manual),
            other_branch: item.and_then(|item| item.other_branch.clone()),
            stage: Some(block.stage).filter(|stage| *stage != FeatureStage::Current),
        }
    }
}

/// Returns the specs that are relevant to `files`, most important first, as far as they fit.
pub fn context(
    context: &Context,
    files: &[String],
    token_budget: usize,
    budget: ResponseBudget,
) -> Result<SpecContext> {
    check_budget(token_budget, LEAST_CONTEXT)?;
    let blocks = query::blocks(context)?;
    // Scan the whole workspace only if a folder was named.
    let has_folder = files.iter().any(|file| impact::names_folder(context, file));
    let scanned = if has_folder {
        context.spec_sources.scan(&context.specs.workspace)?
    } else {
        ScannedFiles::new()
    };
    let changed =
        impact::changed(context, &ImpactRequest { files, since: None, depth: 1 }, &scanned)?;
    let mapping = LinkMapping::read(&context.specs.workspace)?;
    let mut hits =
        impact::touched(context, &blocks, &changed, &mapping, &mut LinkResolver::new(&blocks))
            .best_first();
    hits.retain(|&(position, ..)| blocks.list[position].r#type != BlockType::Knowledge);
    let mut feature_ranks = HashMap::new();
    for (rank, (position, ..)) in hits.iter().enumerate() {
        feature_ranks.entry(&blocks.list[*position].feature).or_insert(rank);
    }
    hits.sort_by_cached_key(|&(position, confidence, _)| {
        let block = &blocks.list[position];
        let weakness = (confidence <= NAMED, confidence <= SHARED_WORDS);
        (Urgency::of(&blocks, position), weakness, feature_ranks.get(&block.feature), block.r#type)
    });
    let entries_of = |urgency| -> Vec<_> {
        let hits = hits.iter().filter(|hit| Urgency::of(&blocks, hit.0) == urgency);
        hits.map(|(position, confidence, reason)| SpecContextEntry {
            reason: reason.clone(),
            ..SpecContextEntry::new(&blocks.list[*position], blocks.item(*position), *confidence)
        })
        .collect()
    };
    let tldr = if blocks.list.is_empty() {
        NO_SPECS.to_owned()
    } else {
        tally(hits.iter().filter_map(|hit| blocks.item(hit.0)))
    };
    let mut pinned = steering(&blocks, &changed.files);
    let touched: HashSet<_> = hits.iter().map(|hit| hit.0).collect();
    let marked = blocks
        .snapshot
        .items
        .iter()
        .zip(&blocks.list)
        .zip(0..)
        .filter(|((_, block), at)| block.is_pinned && !touched.contains(at));
    pinned.extend(marked.map(|((item, block), _)| SpecContextEntry::new(block, Some(item), 0.0)));

    // The counts start at their largest, so that filling them in cannot lengthen the reply.
    let wanted = hits.len() + pinned.len() + changed.missing.len();
    let mut reply = SpecContext {
        specs: Vec::new(),
        designs: Vec::new(),
        tldr: String::new(),
        missing: Vec::new(),
        left_out: wanted,
        total_tokens: token_budget,
        token_budget,
    };
    let mut budget = ResponseBudget { tokens: token_budget, ..budget };
    budget.take(&reply);
    if !changed.missing.is_empty() && budget.take(&json!({ "missing": [] })) {
        reply.missing = changed.missing;
        budget.fit(if hits.is_empty() { 1 } else { MISSING_PARTS }, &mut reply.missing);
    }
    let mut urgent = entries_of(Urgency::Failing);
    urgent.extend(entries_of(Urgency::Stale));
    let (mut entries, mut rest) = (cut_to_fit(&urgent, &mut budget), entries_of(Urgency::Ordinary));
    // Nothing less urgent is shown in the place of what was left out.
    if entries.len() < urgent.len() {
        rest.clear();
        pinned.clear();
    }
    // With a small budget, the first spec takes priority over the summary and steering.
    if !rest.is_empty() && budget.take(&rest[0]) {
        entries.push(rest.remove(0));
    }
    if budget.take(&tldr) {
        reply.tldr = tldr;
    }
    // Each steering file gets an equal part of steering's share, less the size of its other fields.
    let each = (budget.tokens.min(budget.bytes / 4) / STEERING_PARTS / pinned.len().max(1))
        .saturating_sub(40)
        .max(30);
    pinned
        .iter_mut()
        .filter(|entry| entry.r#type == BlockType::Knowledge)
        .for_each(|entry| entry.summary = within_tokens(&entry.summary, each));
    budget.fit(STEERING_PARTS, &mut pinned);
    entries.extend(rest.into_iter().filter(|entry| budget.take(entry)));

    reply.left_out = wanted - entries.len() - pinned.len() - reply.missing.len();
    (reply.designs, reply.specs) =
        entries.into_iter().chain(pinned).partition(|entry| entry.r#type == BlockType::Design);
    // Count twice, because `total_tokens` is itself part of the reply.
    for _ in 0..2 {
        reply.total_tokens = text::tokens(&serde_json::to_string(&reply)?);
    }
    Ok(reply)
}

/// Takes as many of the first entries as the budget can hold, with the longest texts cut if
/// they do not all fit whole.
fn cut_to_fit(entries: &[SpecContextEntry], budget: &mut ResponseBudget) -> Vec<SpecContextEntry> {
    let fitting = |letters| {
        let mut left = *budget;
        entries.iter().take_while(|entry| left.take(&entry.cut(letters))).count()
    };
    let wanted = fitting(SHORTEST_CUT).max(1);
    let lengths = entries
        .iter()
        .flat_map(|entry| [&entry.title, &entry.summary, &entry.reason])
        .map(String::len);
    let (mut letters, mut too_many) = (0, lengths.max().unwrap_or_default() + 1);
    while letters + 1 < too_many {
        let middle = letters.midpoint(too_many);
        if fitting(middle) >= wanted {
            letters = middle;
        } else {
            too_many = middle;
        }
    }
    entries.iter().map(|entry| entry.cut(letters)).take_while(|entry| budget.take(entry)).collect()
}

/// Returns the full text of the steering that applies to the files.
fn steering(blocks: &SpecBlocks, files: &ScannedFiles) -> Vec<SpecContextEntry> {
    let matches = |pattern: &String| {
        let Ok(glob) = glob::over_text(pattern).map(|glob| glob.compile_matcher()) else {
            return false;
        };
        files.keys().any(|file| {
            glob.is_match(file) || file.rsplit('/').next().is_some_and(|name| glob.is_match(name))
        })
    };
    let texts = blocks.list.iter().filter(|block| block.r#type == BlockType::Knowledge);
    let mut entries = Vec::new();
    for (block, steering) in texts.zip(&blocks.snapshot.specs.steering) {
        let relevance = match &steering.inclusion {
            Inclusion::FileMatch(patterns) if patterns.iter().any(matches) => 1.0,
            Inclusion::Always => 0.0,
            _ => continue,
        };
        entries.push(SpecContextEntry {
            summary: text::one_line(&block.text),
            ..SpecContextEntry::new(block, None, relevance)
        });
    }
    entries.sort_by(|a, b| b.relevance.total_cmp(&a.relevance));
    entries
}

/// Shortens `text` until it is estimated to fit in `tokens`.
pub(super) fn within_tokens(text: &str, tokens: usize) -> String {
    let mut letters = text.chars().count().min(tokens.saturating_mul(4));
    while letters > 0 && text::tokens(&text::shorten(text, letters)) > tokens {
        letters = letters * 9 / 10;
    }
    text::shorten(text, letters).into_owned()
}

/// Summarises the items' criteria, as in `2/5 criteria verified, 1 failing`.
pub(super) fn tally<'a>(items: impl Iterator<Item = &'a ItemState>) -> String {
    let criteria: Vec<_> = items.filter(|item| item.is_criterion).collect();
    let number = |test: fn(&ItemState) -> bool| criteria.iter().filter(|item| test(item)).count();
    let mut tally = format!(
        "{}/{} criteria verified",
        number(|item| item.status == SpecStatus::Verified),
        criteria.len()
    );
    for (count, state) in [
        (number(|item| item.status == SpecStatus::Failing), "failing"),
        (number(|item| item.stale), "stale"),
    ] {
        if count > 0 {
            tally += &format!(", {count} {state}");
        }
    }
    tally
}
