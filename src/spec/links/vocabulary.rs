//! Indexes the words and identifiers of each feature, to compare them with those of a file.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::file_words::{FileWords, identifiers};
use crate::search::terms;
use crate::spec::blocks::{BlockType, SpecBlock};
use crate::spec::model::Feature;

/// The words and identifiers of all features. A feature is known by its position in the parsed
/// specs, and a block by its position in the list of blocks.
#[derive(Default)]
pub struct SpecVocabulary {
    term_ids: HashMap<String, usize>,
    terms: Vec<TermUse>,
    /// The sorted ids of each block's terms.
    block_terms: Vec<Vec<usize>>,
    block_features: Vec<Option<usize>>,
    features: Vec<FeatureWords>,
    /// The blocks that name each identifier.
    identifiers: HashMap<String, Vec<usize>>,
    /// The features by the name of their folder, and by the number that it starts with.
    names: HashMap<String, Vec<usize>>,
}

/// Where one term is used.
#[derive(Default)]
struct TermUse {
    blocks: usize,
    /// Each feature that has the term, with its weight in the feature's unit vector.
    features: Vec<(usize, f32)>,
}

/// One feature's blocks, and the terms in its name.
struct FeatureWords {
    blocks: Vec<usize>,
    name_terms: BTreeSet<String>,
}

/// How much a file's words are like one feature's.
#[derive(Clone, Copy, Default)]
pub struct WordSimilarity {
    /// The cosine of their TF-IDF vectors.
    pub cosine: f32,
    pub shared_terms: usize,
}

impl SpecVocabulary {
    /// Indexes the blocks of `features`.
    pub fn new(features: &[Feature], blocks: &[SpecBlock]) -> Self {
        let mut index = Self::default();
        for (position, feature) in features.iter().enumerate() {
            let name = feature.key.0.rsplit('/').next().unwrap_or_default().to_lowercase();
            let words = name.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
            let name_terms = terms(words).split_whitespace().map(str::to_owned).collect();
            index.features.push(FeatureWords { blocks: Vec::new(), name_terms });
            // Four digits are the year of an archived change.
            let number =
                name.split('-').next().filter(|it| it.len() == 3 && it.parse::<u32>().is_ok());
            for name in number.into_iter().chain([name.as_str()]) {
                index.names.entry(name.to_owned()).or_default().push(position);
            }
        }
        let positions: HashMap<_, _> =
            features.iter().map(|feature| &feature.key).zip(0..).collect();
        let mut counts = vec![BTreeMap::<usize, u32>::new(); features.len()];
        for (position, block) in blocks.iter().enumerate() {
            let feature: Option<usize> =
                block.feature.as_ref().and_then(|key| positions.get(key).copied());
            let mut own = Vec::new();
            if let Some(feature) = feature {
                let text = format!("{}\n{}", block.title, block.text);
                own.extend(terms(&text).split_whitespace().map(|term| index.intern(term)));
                own.iter().for_each(|&term| *counts[feature].entry(term).or_default() += 1);
                own.sort_unstable();
                own.dedup();
                own.iter().for_each(|&term| index.terms[term].blocks += 1);
                for name in named_identifiers(&text) {
                    index.identifiers.entry(name.to_owned()).or_default().push(position);
                }
                index.features[feature].blocks.push(position);
            }
            index.block_features.push(feature);
            index.block_terms.push(own);
        }
        let mut spread = vec![0; index.terms.len()];
        counts.iter().flat_map(BTreeMap::keys).for_each(|&term| spread[term] += 1);
        for (feature, counts) in counts.iter().enumerate() {
            let weights = counts
                .iter()
                .map(|(&term, &count)| (term, tf_idf(count, spread[term], features.len())));
            let length = weights.clone().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
            weights.for_each(|(term, weight)| {
                index.terms[term].features.push((feature, weight / length))
            });
        }
        index
    }

    fn intern(&mut self, term: &str) -> usize {
        self.term_ids.get(term).copied().unwrap_or_else(|| {
            self.term_ids.insert(term.to_owned(), self.terms.len());
            self.terms.push(TermUse::default());
            self.terms.len() - 1
        })
    }

    /// Returns the feature that a block belongs to. Steering has none.
    pub fn feature_of(&self, block: usize) -> Option<usize> {
        self.block_features[block]
    }

    /// Returns a feature's blocks, items first.
    pub fn blocks_of(&self, feature: usize) -> &[usize] {
        &self.features[feature].blocks
    }

    /// Returns the blocks that name an identifier.
    pub fn naming(&self, identifier: &str) -> &[usize] {
        self.identifiers.get(identifier).map_or(&[], Vec::as_slice)
    }

    /// Returns the features with this lower-case folder name or number.
    pub fn features_called(&self, name: &str) -> &[usize] {
        self.names.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns the share of the words in a feature's name that are in the file's path.
    pub fn name_share(&self, feature: usize, file: &FileWords) -> f32 {
        let name = &self.features[feature].name_terms;
        name.intersection(&file.path_terms).count() as f32 / name.len().max(1) as f32
    }

    /// Whether one of a feature's items or tasks has every word of the file's name.
    pub fn has_name(&self, feature: usize, file: &FileWords, blocks: &[SpecBlock]) -> bool {
        let wanted: Option<Vec<_>> =
            file.name_terms.iter().map(|term| self.term_ids.get(term)).collect();
        let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) else { return false };
        self.blocks_of(feature).iter().any(|&block| {
            blocks[block].r#type != BlockType::Design
                && wanted.iter().all(|term| self.block_terms[block].binary_search(term).is_ok())
        })
    }

    /// Compares a file with every feature.
    pub fn similarities(&self, file: &FileWords) -> Vec<WordSimilarity> {
        let (mut similarities, mut squares) =
            (vec![WordSimilarity::default(); self.features.len()], 0.0);
        for (term, (count, _)) in &file.terms {
            let features = self.term_ids.get(term).map_or(&[][..], |&id| &self.terms[id].features);
            let weight = tf_idf(*count, features.len().max(1), self.features.len());
            squares += weight * weight;
            for &(feature, theirs) in features {
                similarities[feature].cosine += weight * theirs;
                similarities[feature].shared_terms += 1;
            }
        }
        similarities.iter_mut().for_each(|it| it.cosine /= f32::sqrt(squares).max(f32::EPSILON));
        similarities
    }

    /// Returns up to `most` of `blocks` that share words with the file, best first, each with the
    /// three words that count for most. One shared word is enough only if it is in the file's name.
    pub fn closest<'a>(
        &self,
        blocks: impl Iterator<Item = usize>,
        file: &'a FileWords,
        most: usize,
    ) -> Vec<(usize, Vec<&'a str>)> {
        let weighted = file.terms.iter().filter_map(|(term, (count, word))| {
            let id = *self.term_ids.get(term)?;
            let weight = tf_idf(*count, self.terms[id].blocks, self.block_terms.len());
            Some((id, (weight, word.as_str(), file.name_terms.contains(term))))
        });
        let weights: HashMap<_, _> = weighted.collect();
        let mut found = Vec::new();
        for block in blocks {
            let own = &self.block_terms[block];
            let shared: Vec<_> = own.iter().filter_map(|term| weights.get(term)).collect();
            if shared.len() > 1 || shared.iter().any(|(_, _, is_in_name)| *is_in_name) {
                let score = shared.iter().map(|(weight, ..)| weight).sum::<f32>()
                    / (own.len() as f32).sqrt();
                found.push((score, block, shared));
            }
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.truncate(most);
        found
            .into_iter()
            .map(|(_, block, mut shared)| {
                shared.sort_by(|a, b| b.0.total_cmp(&a.0));
                let words: indexmap::IndexSet<_> =
                    shared.iter().map(|(_, word, _)| *word).collect();
                (block, words.into_iter().take(3).collect())
            })
            .collect()
    }
}

/// Weighs a term that occurs `count` times in a text, and in `having` of `all` texts.
fn tf_idf(count: u32, having: usize, all: usize) -> f32 {
    (1.0 + (count as f32).ln()) * ((all + 1) as f32 / having as f32).ln()
}

/// Returns the words of a spec that cannot be prose: `CartStore`, `add_line`, or a capitalised
/// word that is alone between backticks.
fn named_identifiers(text: &str) -> BTreeSet<&str> {
    let is_compound = |word: &&str| {
        word.trim_matches('_').contains('_')
            || word.as_bytes()[1..]
                .windows(2)
                .any(|pair| pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase())
            || word
                .as_bytes()
                .windows(2)
                .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    let quoted = text.split('`').skip(1).step_by(2).filter(|code| {
        code.starts_with(|c: char| c.is_ascii_uppercase())
            && code.bytes().all(|byte| byte.is_ascii_alphanumeric())
    });
    identifiers(text).filter(is_compound).chain(quoted).filter(|word| word.len() > 5).collect()
}
