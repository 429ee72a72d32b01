//! Opens all the sources of one command.

use super::{Choice, Listing, Offer};
use crate::base::error::Result;
use crate::base::parallel;
use crate::ops::Context;
use crate::source::resolve::Resolver;

/// `version` applies to every source, and `narrow` keeps each one's skills or its personas.
pub fn fetch_all(
    context: &Context,
    resolver: &Resolver,
    sources: &[String],
    version: Option<&str>,
    choice: &Choice,
    narrow: fn(Offer) -> Result<Offer>,
) -> Result<Vec<Offer>> {
    let range = version.map(|range| format!("@{range}")).unwrap_or_default();
    let fetch = |source: &String| {
        narrow(Offer::fetch(context, resolver, &format!("{source}{range}"), choice)?)
    };
    parallel::map(sources, fetch).into_iter().collect()
}

pub fn list(offers: &[Offer]) -> Listing {
    let mut all = Listing { skills: Vec::new(), skipped: Vec::new() };
    for Listing { skills, skipped } in offers.iter().map(Offer::list) {
        all.skills.extend(skills);
        all.skipped.extend(skipped);
    }
    all
}
