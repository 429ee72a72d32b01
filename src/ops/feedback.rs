//! Records how a skill fared: `skill_feedback` and `rate`.

use jiff::Timestamp;
use serde::Serialize;

use super::Context;
use crate::base::error::{Code, Error, Result};
use crate::base::name::Name;
use crate::skill::feedback::{Record, Verdict};
use crate::skill::library::Audience;

const LONGEST_COMMENT: usize = 4000;

#[derive(Serialize)]
pub struct Recorded {
    recorded: bool,
    pub skill: Name,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub confidence: Option<f64>,
}

pub fn record(
    context: &Context,
    typed: &str,
    verdict: Verdict,
    comment: Option<&str>,
) -> Result<Recorded> {
    if comment.is_some_and(|comment| comment.chars().count() > LONGEST_COMMENT) {
        let message = format!("the comment is over the limit of {LONGEST_COMMENT} characters");
        return Err(
            Error::new(Code::LimitExceeded, message).hint("shorten it; nothing was recorded")
        );
    }
    let audience =
        if matches!(verdict, Verdict::Rating(_)) { Audience::Person } else { Audience::Model };
    let card = context.library.find(typed, audience)?.receipt.card;
    let comment = comment.map(str::trim).filter(|comment| !comment.is_empty()).map(str::to_owned);
    let record = Record { verdict, version: card.version.clone(), comment, at: Timestamp::now() };
    context.feedback.add(&card.name, &record)?;
    Ok(Recorded {
        recorded: true,
        confidence: context.feedback.confidence(&card)?,
        skill: card.name,
        verdict,
    })
}
