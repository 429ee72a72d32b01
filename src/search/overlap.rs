//! Compares a few short texts with a query, where there is no corpus to index.

use std::collections::HashSet;

use super::terms;

pub struct Overlap(HashSet<String>);

impl Overlap {
    pub fn with(query: &str) -> Self {
        Self(terms(query).split_whitespace().map(str::to_owned).collect())
    }

    /// From 0 to 1: the share of the query's terms that a text holds. Its title counts for more.
    pub fn of(&self, title: &str, text: &str) -> f32 {
        let held = |text: &str| {
            let own = terms(text);
            self.0.iter().filter(|term| own.split_whitespace().any(|own| own == *term)).count()
        };
        (held(title) + 3 * held(&format!("{title} {text}"))) as f32
            / (4 * self.0.len().max(1)) as f32
    }
}
