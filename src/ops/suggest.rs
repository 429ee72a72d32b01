//! Chooses the installed skills that fit a prompt, which is usually none.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Context;
use crate::base::clock;
use crate::base::error::Result;
use crate::base::name::Name;
use crate::search::{
    Corpus, Generation, IndexDelay, IndexedText, KeywordIndexes, KeywordMatch, SearchIndex, TextKey,
};
use crate::skill::confidence::false_triggers;
use crate::skill::feedback::or_warn;
use crate::skill::needs::SkillNeeds;
use crate::skill::relevance::{self, FEATURES, PromptEvidence};
use crate::skill::store::{InstalledSkill, StoreScope};
use crate::skill::workspace_fit::WorkspaceFit;
use crate::skill::{mentions, patterns, trigger};

const MOST_SUGGESTIONS: usize = 3;
/// How many of the best keyword matches are judged.
const CANDIDATES: usize = 6;
/// How many bytes are read from the start and the end of a long prompt. The request is there, and
/// what lies between was pasted.
const PROMPT_ENDS: (usize, usize) = (1500, 500);
/// How much of a prompt is searched for the names of skills and files.
const NAMED_ENDS: (usize, usize) = (50_000, 5000);
const SAMPLED_ENTRIES: usize = 60;
const TRIGGER_CHARS: usize = 200;

// These change a skill's log-odds. No labelled prompts show their best sizes.
/// For each time that a match is `e` times weaker than the best.
const FOR_TRAILING: f32 = -2.0;
const FOR_FILE: f32 = 4.0;
const FOR_WORKSPACE: f32 = 0.7;
const FOR_FALSE_TRIGGER: f32 = -2.0;
/// The least log-odds of a skill whose kind of file the prompt names, before [`FOR_FILE`].
const LEAST_WITH_FILE: f32 = -3.0;

/// The result of `spm suggest`.
#[derive(Default, Serialize)]
pub struct SuggestReport {
    /// The best comes first.
    pub skills: Vec<Suggestion>,
    /// Why feedback could not be read, if it could not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// A skill that fits a prompt.
#[derive(Serialize)]
pub struct Suggestion {
    pub name: Name,
    /// From 0.5, at which a skill is only just suggested, to 1 for one that the prompt names.
    pub score: f64,
    pub trigger: String,
    #[serde(skip)]
    pub scope: StoreScope,
}

/// One of a prompt's best keyword matches, described for the relevance model.
pub struct CandidateSkill {
    pub skill: InstalledSkill,
    /// Its keyword score as a share of the best one's.
    pub lead: f32,
    pub features: [f32; FEATURES],
}

/// Suggests skills for one prompt, waiting for the search indexes if they are behind.
pub fn suggest(context: &Context, prompt: &str) -> Result<SuggestReport> {
    Suggester::new(context, Vec::new())?.suggest(prompt)
}

/// A library whose indexes are open, ready to judge any number of prompts.
pub struct Suggester<'a> {
    context: &'a Context,
    indexes: KeywordIndexes,
    drafts: DraftSkills,
    /// Skills that the caller has just read from the library, by their keys.
    already_read: HashMap<TextKey, &'a InstalledSkill>,
    workspace: OnceCell<WorkspaceFit>,
}

impl<'a> Suggester<'a> {
    /// Opens the library. `drafts` count as installed, in place of any skills of the same names.
    pub fn new(context: &'a Context, drafts: Vec<InstalledSkill>) -> Result<Self> {
        let (mut indexes, drafts) = (KeywordIndexes::default(), DraftSkills(drafts));
        for index in context.library.filled_indexes()? {
            indexes.add(index)?;
        }
        if !drafts.0.is_empty() {
            indexes.add(SearchIndex::in_memory(PathBuf::new()).over(&drafts))?;
        }
        Ok(Self::over(context, indexes, drafts))
    }

    /// Opens the library without waiting. If an index is not ready, this says why, and only skills
    /// that a prompt names or whose files it names are suggested.
    pub fn without_waiting(context: &'a Context) -> Result<(Self, Option<IndexDelay>)> {
        let (mut indexes, mut delay) = (KeywordIndexes::default(), None);
        for index in context.library.filled_indexes()? {
            delay = indexes.add_if_ready(index)?.or(delay);
        }
        let indexes = if delay.is_some() { KeywordIndexes::default() } else { indexes };
        Ok((Self::over(context, indexes, DraftSkills(Vec::new())), delay))
    }

    fn over(context: &'a Context, indexes: KeywordIndexes, drafts: DraftSkills) -> Self {
        Self { context, indexes, drafts, already_read: HashMap::new(), workspace: OnceCell::new() }
    }

    /// Takes skills that were just read from the library, so that they are not read again.
    pub fn reusing(self, skills: impl Iterator<Item = &'a InstalledSkill>) -> Self {
        Self { already_read: skills.map(|skill| (skill.receipt.key(), skill)).collect(), ..self }
    }

    /// Ignores the workspace, so that the answers are the same in every folder.
    pub fn anywhere(self) -> Self {
        Self { workspace: WorkspaceFit::default().into(), ..self }
    }

    /// Returns up to three skills that fit the prompt.
    pub fn suggest(&self, prompt: &str) -> Result<SuggestReport> {
        let mut judged: Vec<_> = (self.candidates(prompt)?.into_iter())
            .map(|it| (it.skill, relevance::log_odds(it.features) - FOR_TRAILING * it.lead.ln()))
            .collect();
        let prompt = ends(prompt, NAMED_ENDS);
        for skill in self.get_all(&self.for_files(&prompt)?)? {
            let odds = take(&mut judged, skill.name()).unwrap_or(LEAST_WITH_FILE);
            judged.push((skill, odds.max(LEAST_WITH_FILE) + FOR_FILE));
        }
        judged.retain(|(_, odds)| odds + FOR_WORKSPACE > 0.0);

        let mut warnings = Vec::new();
        for (skill, odds) in &mut judged {
            let feedback = or_warn(self.context.feedback.history(skill.name()), &mut warnings)?;
            *odds += FOR_FALSE_TRIGGER * false_triggers(&feedback, clock::now()) as f32;
            if self.suits_workspace(skill) {
                *odds += FOR_WORKSPACE;
            }
        }
        for skill in self.get_all(&mentions::skill_names(&prompt))? {
            take(&mut judged, skill.name());
            judged.push((skill, f32::INFINITY));
        }
        judged.retain(|(skill, odds)| *odds > 0.0 && !skill.is_damaged() && skill.folder.is_dir());
        judged.retain(|(skill, _)| SkillNeeds::in_frontmatter(skill).runs_on(self.context.env.os));
        judged.sort_by(|a, b| b.1.total_cmp(&a.1));
        let skills = judged.into_iter().take(MOST_SUGGESTIONS).map(Suggestion::new).collect();
        Ok(SuggestReport { skills, warnings })
    }

    /// Returns the best keyword matches among the skills that a model may load, best first.
    pub fn candidates(&self, prompt: &str) -> Result<Vec<CandidateSkill>> {
        let keywords = self.indexes.search(&ends(prompt, PROMPT_ENDS))?;
        let (evidence, mut depth) = (PromptEvidence::new(&keywords), CANDIDATES);
        let found = loop {
            let best = keywords.best(depth);
            let mut skills = self.with_keys(&best.iter().map(|it| it.key).collect::<Vec<_>>())?;
            if skills.len() >= CANDIDATES / 2 || best.len() < depth {
                break Vec::from_iter(
                    best.into_iter().filter_map(|it| Some((it, skills.remove(&it.key)?))),
                );
            }
            // User-only and hidden skills are in the index too.
            depth *= 4;
        };
        let strongest = found.first().map_or(1.0, |(best, _)| best.strength);
        let describe = |(found, skill): (KeywordMatch, InstalledSkill)| {
            let features =
                evidence.features(found, &keywords.held_by(found.key)?, skill.metadata());
            Ok(CandidateSkill { skill, lead: found.strength / strongest, features })
        };
        found.into_iter().take(CANDIDATES).map(describe).collect()
    }

    /// Returns the skills with a pattern that matches a file in the prompt, and those named after
    /// such a file's extension.
    fn for_files(&self, prompt: &str) -> Result<Vec<Name>> {
        let files = mentions::file_names(prompt);
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let mut patterns = self.context.library.patterns()?;
        patterns.retain(|(name, _)| self.drafts.get(name).is_none());
        patterns.extend(self.drafts.0.iter().map(own_patterns));
        let mut names: BTreeSet<_> = patterns::matching(patterns, &files);
        let extension = |file: &String| Name::slug(Path::new(file).extension()?.to_str()?);
        names.extend(files.iter().filter(|file| !file.contains("://")).filter_map(extension));
        Ok(names.into_iter().collect())
    }

    fn suits_workspace(&self, skill: &InstalledSkill) -> bool {
        let root = self.context.workspace.root();
        let fit = self.workspace.get_or_init(|| WorkspaceFit::of(root, SAMPLED_ENTRIES));
        fit.suits_name(skill.name()) || !fit.by_patterns(vec![own_patterns(skill)]).is_empty()
    }

    /// Returns those of the named skills that a model may load, in the same order.
    fn get_all(&self, names: &[Name]) -> Result<Vec<InstalledSkill>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut installed = self.context.library.get_all(&names.iter().collect::<Vec<_>>())?;
        let find = |name| self.drafts.get(name).cloned().or_else(|| installed.remove(name));
        Ok(names.iter().filter_map(find).filter(InstalledSkill::is_offered).collect())
    }

    fn with_keys(&self, keys: &[TextKey]) -> Result<HashMap<TextKey, InstalledSkill>> {
        let is_wanted =
            |it: &InstalledSkill| it.is_offered() && self.drafts.get(it.name()).is_none();
        let reused: Option<Vec<_>> =
            keys.iter().map(|key| Some((*key, (*self.already_read.get(key)?).clone()))).collect();
        let mut skills = match reused {
            Some(all) => all.into_iter().filter(|(_, skill)| is_wanted(skill)).collect(),
            None => self.context.library.with_keys(keys, &is_wanted)?,
        };
        let drafts =
            self.drafts.0.iter().filter(|it| it.is_offered() && keys.contains(&it.receipt.key()));
        skills.extend(drafts.map(|draft| (draft.receipt.key(), draft.clone())));
        Ok(skills)
    }
}

impl Suggestion {
    fn new((skill, odds): (InstalledSkill, f32)) -> Self {
        // The odds are flattened, so that the scores of good matches still differ.
        let score = 1.0 / (1.0 + f64::from(-odds / 4.0).exp());
        Self {
            trigger: trigger::fit(&skill.metadata().trigger(), TRIGGER_CHARS),
            score: (score * 1000.0).round() / 1000.0,
            scope: skill.scope,
            name: skill.receipt.metadata.name,
        }
    }
}

/// Skills that are being written, and are in no store.
struct DraftSkills(Vec<InstalledSkill>);

impl DraftSkills {
    fn get(&self, name: &Name) -> Option<&InstalledSkill> {
        self.0.iter().find(|draft| draft.name() == name)
    }
}

impl Corpus for DraftSkills {
    fn generation(&self) -> Result<Generation> {
        Ok(1)
    }

    fn keys(&self) -> Result<Vec<TextKey>> {
        Ok(self.0.iter().map(|draft| draft.receipt.key()).collect())
    }

    fn entry(&self, key: TextKey) -> Result<Option<IndexedText>> {
        self.0.iter().find(|it| it.receipt.key() == key).map(InstalledSkill::searchable).transpose()
    }
}

fn own_patterns(skill: &InstalledSkill) -> (Name, Vec<String>) {
    (skill.name().clone(), skill.metadata().file_patterns.clone())
}

/// Removes a skill from the list, and returns its log-odds if it was there.
fn take(judged: &mut Vec<(InstalledSkill, f32)>, name: &Name) -> Option<f32> {
    let at = judged.iter().position(|(skill, _)| skill.name() == name)?;
    Some(judged.remove(at).1)
}

/// Returns a text without its middle, if it is longer than its `start` and `end` in bytes.
fn ends(text: &str, (start, end): (usize, usize)) -> Cow<'_, str> {
    if text.len() <= start + end {
        return text.into();
    }
    let (start, end) = (text.floor_char_boundary(start), text.ceil_char_boundary(text.len() - end));
    format!("{} {}", &text[..start], &text[end..]).into()
}
