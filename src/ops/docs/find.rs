//! Searches the documents.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::base::error::Result;
use crate::docs::context::{self, Hit, Quoted};
use crate::ops::Context;
use crate::search::{Mode, Query};

pub const RESULTS: usize = 5;
pub const MOST_RESULTS: i64 = 100;
pub const PASSAGES: usize = 10;
pub const MOST_PASSAGES: i64 = 50;
pub const TOKEN_LIMIT: usize = 4096;
pub const TOKEN_LIMITS: RangeInclusive<i64> = 256..=8192;

#[derive(Debug, Serialize)]
pub struct Found {
    /// One for each document.
    pub results: Vec<Hit>,
    pub mode: Mode,
    /// Chunks that only keywords can find so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

pub fn search(context: &Context, query: &Query) -> Result<Found> {
    let ranked = context.documents.best_documents(&context.models, query)?;
    let results = ranked.results.into_iter().map(|(passage, score)| Hit::new(passage, score));
    let pending = Some(ranked.pending).filter(|&pending| pending > 0);
    Ok(Found { results: results.collect(), mode: ranked.mode, pending, notice: ranked.notice })
}

/// The passages that bear on a question. It is for the caller's model to answer.
pub fn ask(context: &Context, question: &str, limit: usize, token_limit: usize) -> Result<Quoted> {
    let query = Query { text: question, mode: Mode::Hybrid, limit };
    let ranked = context.documents.best_passages(&context.models, &query)?;
    context::quote(&context.documents.store, ranked, token_limit)
}
