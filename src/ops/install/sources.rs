//! Opens all the sources of one command.

use super::{Choice, Listing, Offer};
use crate::base::error::{Code, Error, Result};
use crate::base::parallel;
use crate::ops::Context;
use crate::source::git::GitUrl;
use crate::source::reference::Reference;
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
    let fetch = |source: &String| {
        let typed = version.map_or(Ok(source.clone()), |range| in_range(context, source, range))?;
        narrow(Offer::fetch(context, resolver, &typed, choice)?)
    };
    parallel::map(sources, fetch).into_iter().collect()
}

/// The source as it would be typed with the range.
fn in_range(context: &Context, typed: &str, range: &str) -> Result<String> {
    let cause = match Reference::parse(typed, &context.env)? {
        Reference::Package { package, .. } if package.range.is_none() => {
            return Ok(format!("{typed}@{range}"));
        }
        Reference::Git { source, .. } if source.reference.is_none() && !typed.contains('#') => {
            return Ok(format!("{typed}#semver:{range}"));
        }
        Reference::Package { .. } | Reference::Git { .. } => "already says which version to take",
        Reference::Folder(_) | Reference::Web(_) => "has no versions to choose from",
    };
    let shown = GitUrl::without_credentials(typed);
    Err(Error::new(Code::Usage, format!("`{shown}` {cause}")).hint("leave out --version"))
}

pub fn list(offers: &[Offer]) -> Listing {
    let mut all = Listing { skills: Vec::new(), skipped: Vec::new() };
    for Listing { skills, skipped } in offers.iter().map(Offer::list) {
        all.skills.extend(skills);
        all.skipped.extend(skipped);
    }
    all
}
