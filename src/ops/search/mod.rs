//! Finds skills, among those installed and in the registries.

mod remote;

use serde::{Deserialize, Serialize};

use super::Context;
use super::registry::RegistryFailure;
use super::suggest::Suggester;
use crate::base::error::{Error, Result};
use crate::base::name::Name;
use crate::search::{RankedResults, SearchMode, SearchQuery};
use crate::skill::confidence::PRIOR;
use crate::skill::feedback::or_warn;
use crate::skill::library::Audience;
use crate::skill::store::InstalledSkill;
use crate::skill::{mentions, patterns};
pub use remote::RemoteHit;

/// The most results that one search may ask for.
pub const MOST_RESULTS: usize = 100;
/// The longest trigger in a result. Twenty of this length fit every client's limit on a reply.
const TRIGGER_BYTES: usize = 160;

/// The bonus for an exact name. Text scores are at most 1, so it beats them with any other bonus.
const EXACT_NAME: f32 = 3.0;
/// The largest fraction of a score that confidence can add or take away.
const CONFIDENCE_WEIGHT: f64 = 0.03;

/// Where a search looks for skills.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SearchScope {
    /// Installed skills
    Local,
    /// The registries
    Remote,
    All,
}

/// A skill search: the query, where to look, and who reads the results.
pub struct SearchRequest<'a> {
    pub query: &'a str,
    pub scope: SearchScope,
    pub limit: usize,
    pub audience: Audience,
}

/// The skills that a search found, installed and remote, and the registries that failed.
#[derive(Default, Serialize)]
pub struct SearchReport {
    pub local: Vec<LocalHit>,
    pub remote: Vec<RemoteHit>,
    pub errors: Vec<RegistryFailure>,
    /// `hybrid` only if everything was ranked by meaning as well as keywords.
    pub mode: SearchMode,
    /// Matches that did not fit in a model's reply.
    #[serde(skip_serializing_if = "is_zero")]
    pub omitted: usize,
    /// Skills that are still to be embedded.
    #[serde(skip_serializing_if = "is_zero")]
    pub pending: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// Why feedback could not be read, if it could not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl SearchReport {
    fn take<T>(&mut self, ranked: RankedResults<T>) -> Vec<(T, f32)> {
        self.mode = self.mode.min(ranked.mode);
        self.pending += ranked.pending;
        self.notice = self.notice.take().or(ranked.notice);
        ranked.results
    }
}

/// An installed skill that matches a search.
#[derive(Serialize)]
pub struct LocalHit {
    pub name: Name,
    pub score: f64,
    pub confidence: Option<f64>,
    pub trigger: String,
    pub tags: Vec<String>,
    pub tokens_estimate: usize,
    /// Whether the skill would not be suggested for the query, and so probably does not fit it.
    pub weak: bool,
}

/// Searches the installed skills, the registries or both.
pub fn search(context: &Context, request: &SearchRequest) -> Result<SearchReport> {
    SearchQuery::check(request.query)?;
    let mut found = SearchReport { mode: SearchMode::Hybrid, ..SearchReport::default() };
    if request.scope != SearchScope::Remote {
        found.local = local(context, request, &mut found)?;
    }
    if request.scope != SearchScope::Local {
        found.remote = remote::search(context, request, &mut found)?;
        if found.warnings.is_empty() {
            found.warnings = context.feedback.warnings()?;
        }
    }
    // Allow 790 characters per requested result, so that no client truncates the default reply.
    while request.audience == Audience::Model
        && serde_json::to_vec(&found)?.len() > request.limit.max(10) * 790
    {
        if found.remote.pop().is_none() && found.local.pop().is_none() {
            break;
        }
        found.omitted += 1;
    }
    Ok(found)
}

fn local(
    context: &Context,
    request: &SearchRequest,
    report: &mut SearchReport,
) -> Result<Vec<LocalHit>> {
    let library = &context.library;
    let visible = |skill: &InstalledSkill| {
        let is_listed = skill.is_offered()
            || (skill.enabled
                && !skill.metadata().is_persona()
                && request.audience == Audience::Person);
        is_listed && !skill.is_damaged()
    };
    // Ask for a few extra results, so that confidence can break a tie for the last place.
    let query =
        SearchQuery { text: request.query, mode: SearchMode::Hybrid, limit: request.limit + 3 };
    let mut scored = report.take(library.rank(&context.models, &query, &visible)?);
    let mut raise = |name: &Name, bonus: f32| {
        match scored.iter_mut().find(|(skill, _)| skill.name() == name) {
            Some((_, score)) => *score += bonus,
            None => scored.extend(library.get(name)?.filter(visible).map(|skill| (skill, bonus))),
        }
        Ok::<_, Error>(())
    };
    let files = mentions::file_names(request.query);
    if !files.is_empty() {
        // A query that is only a file name asks about its type. In a sentence, the name counts
        // less.
        let bonus = if request.query.split_whitespace().count() == 1 { 1.0 } else { 0.3 };
        patterns::matching(library.patterns()?, &files)
            .iter()
            .try_for_each(|name| raise(name, bonus))?;
    }
    if let Some(name) = Name::slug(request.query) {
        raise(&name, EXACT_NAME)?;
    }

    if scored.is_empty() {
        return Ok(Vec::new());
    }
    let suggester = Suggester::new(context, Vec::new())?.reusing(scored.iter().map(|it| &it.0));
    let (suggested, mut hits) = (suggester.suggest(request.query)?.skills, Vec::new());
    let described: Vec<_> = scored.iter().map(|(skill, _)| skill.metadata()).collect();
    let mut confidences = or_warn(context.feedback.confidences(&described), &mut report.warnings)?;
    confidences.resize(described.len(), None);
    for (&(ref skill, score), confidence) in scored.iter().zip(confidences) {
        let metadata = skill.metadata();
        let score =
            f64::from(score) * (1.0 + CONFIDENCE_WEIGHT * (confidence.unwrap_or(PRIOR) - PRIOR));
        let (trigger, tags) = (brief(&metadata.trigger()), metadata.brief_tags());
        hits.push(LocalHit {
            name: metadata.name.clone(),
            score,
            confidence,
            trigger,
            tags,
            tokens_estimate: metadata.tokens,
            weak: suggested.iter().all(|it| it.name != metadata.name),
        });
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.name.cmp(&b.name)));
    hits.truncate(request.limit);
    hits.iter_mut().for_each(|hit| hit.score = (hit.score * 1000.0).round() / 1000.0);
    Ok(hits)
}

fn brief(trigger: &str) -> String {
    let characters = trigger[..trigger.floor_char_boundary(TRIGGER_BYTES)].chars().count();
    crate::skill::trigger::fit(trigger, characters)
}
