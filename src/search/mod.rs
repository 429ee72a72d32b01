//! Ranked search over keyed texts. It knows nothing of skills or specs.
//!
//! Indexes are derived: their owner keeps the texts and describes them as a [`Corpus`], and an
//! index catches up with it before each search.

mod analyze;
mod bm25;
pub mod model;
mod text_index;

use std::collections::HashMap;

use crate::base::error::Result;

pub use text_index::TextIndex;

/// Identifies one text. It must change whenever the text does, so a digest suits it.
pub type Key = u64;

/// Changes whenever a corpus does. It is random, so a corpus made anew never repeats one.
pub type Generation = i64;

pub struct Entry {
    /// What the text is called and says it is about; matches here count for more.
    pub head: String,
    pub body: String,
}

pub trait Corpus {
    fn generation(&self) -> Result<Generation>;
    fn keys(&self) -> Result<Vec<Key>>;
    /// `None` if the text has gone since the keys were listed.
    fn entry(&self, key: Key) -> Result<Option<Entry>>;
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Hit {
    key: Key,
    /// Between 0 and 1, comparable within one search only.
    score: f32,
}

/// The best matches for a query, over several indexes scored as one.
///
/// `fetch` turns keys into results. Those that it leaves out do not count towards `limit`.
pub fn rank<T>(
    indexes: &[(&TextIndex, &dyn Corpus)],
    query: &str,
    limit: usize,
    mut fetch: impl FnMut(&[Key]) -> Result<HashMap<Key, T>>,
) -> Result<Vec<(T, f32)>> {
    let snapshots = indexes.iter().map(|(index, corpus)| index.current(*corpus));
    let snapshots = snapshots.collect::<Result<Vec<_>>>()?;
    let scores = bm25::score(&snapshots, query)?;
    let (mut found, mut tried) = (Vec::new(), 0);
    while found.len() < limit {
        let hits = scores.best(limit.max(tried * 4));
        if hits.len() == tried {
            break;
        }
        let untried = &hits[tried..];
        let mut results = fetch(&untried.iter().map(|hit| hit.key).collect::<Vec<_>>())?;
        found.extend(untried.iter().filter_map(|hit| Some((results.remove(&hit.key)?, hit.score))));
        tried = hits.len();
    }
    found.truncate(limit);
    Ok(found)
}
