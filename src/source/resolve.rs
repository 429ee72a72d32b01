//! Looks a package up in the registries, in order.
//!
//! An unreachable registry stops the search. Going on to the next is how a public package comes
//! to replace a private one.

use super::catalogue::{Catalogues, Freshness};
use super::discover::{Candidate, discover};
use super::reference::Package;
use super::registry::{Kind, Registry};
use super::{Access, Source};
use crate::base::error::{Code, Error, Result};
use crate::base::name::Name;
use crate::base::text;
use crate::skill::card::Card;

pub struct Resolver<'a> {
    pub access: Access<'a>,
    pub registries: &'a [Registry],
    pub catalogues: &'a Catalogues,
}

impl Resolver<'_> {
    /// `None` only if every registry that could have the package said that it has not.
    pub fn find(&self, package: &Package) -> Result<Option<(Source, Candidate)>> {
        let asked = self.asked_for(package);
        let mut public_refreshes = None;
        for registry in &asked {
            if registry.is_public() {
                // Fetched together on first need, but still answered in order.
                let refreshes = public_refreshes.get_or_insert_with(|| {
                    let public: Vec<_> = asked.iter().copied().filter(|r| r.is_public()).collect();
                    self.catalogues.refresh_all(self.access, &public, Freshness::Recent).into_iter()
                });
                refreshes.next().transpose()?;
            } else if registry.kind == Kind::Git {
                self.catalogues.refresh(self.access, registry, Freshness::Checked)?;
            }
            if registry.kind == Kind::Git && !self.is_listed(registry, &package.name)? {
                continue;
            }
            let open =
                || registry.open(self.access).and_then(|source| Ok((discover(&source)?, source)));
            let (found, source) = open().map_err(|cause| registry.unreachable(cause))?;
            let mut skills = found.skills;
            skills.retain(|skill| is_package(registry, &skill.card, package));
            if !skills.is_empty() {
                return Ok(Some((source, best_version(skills, package, registry)?)));
            }
            let broken = found.skipped.iter().find(|skipped| skipped.is_in(package.name.as_str()));
            if let Some(broken) = broken {
                return Err(broken.to_error().about(format_args!("registry `{}`", registry.name)));
            }
        }
        Ok(None)
    }

    /// Whether the package's author is bound to a registry, so that it can come from nowhere else.
    pub fn is_scoped(&self, package: &Package) -> bool {
        self.registries.iter().any(|registry| binds(registry, package))
    }

    pub fn not_found(&self, package: &Package) -> Error {
        let names_in = |registry: &Registry| match registry.kind {
            Kind::Git => self.catalogues.names(registry),
            _ => Ok(discover(&registry.open(self.access)?)?
                .skills
                .into_iter()
                .map(|s| s.card.name)
                .collect()),
        };
        let mut names: Vec<Name> = self.registries.iter().flat_map(names_in).flatten().collect();
        names.sort();
        names.dedup();
        let similar = text::suggestions(package.name.as_str(), names.iter().map(Name::as_str));
        let hint = match similar.is_empty() {
            true => format!("`spm search {}` looks through descriptions too", package.name),
            false => format!("did you mean {}?", similar.join(", ")),
        };
        Error::new(Code::SkillNotFound, format!("no registry has a skill named `{package}`"))
            .hint(hint)
            .details(serde_json::json!({ "suggestions": similar }))
    }

    fn asked_for(&self, package: &Package) -> Vec<&Registry> {
        let could_have = |registry: &&Registry| match &package.author {
            _ if self.is_scoped(package) => binds(registry, package),
            Some(author) if registry.is_public() => speaks_for(registry, author),
            _ => true,
        };
        self.registries.iter().filter(could_have).collect()
    }

    fn is_listed(&self, registry: &Registry, name: &Name) -> Result<bool> {
        Ok(self.catalogues.named(name)?.iter().any(|listed| listed.address == registry.address()))
    }
}

fn binds(registry: &Registry, package: &Package) -> bool {
    package.author.as_ref().is_some_and(|author| registry.scopes.contains(author))
}

/// A registry's own name serves as the author of everything in it.
fn speaks_for(registry: &Registry, author: &Name) -> bool {
    registry.name == *author
        || registry.public_owner.as_ref() == Some(author)
        || registry.scopes.contains(author)
}

fn is_package(registry: &Registry, card: &Card, package: &Package) -> bool {
    let by = |author: &Name| {
        speaks_for(registry, author)
            || card.author.as_deref().and_then(Name::slug).as_ref() == Some(author)
    };
    card.name == package.name && package.author.as_ref().is_none_or(by)
}

fn best_version(
    skills: Vec<Candidate>,
    package: &Package,
    registry: &Registry,
) -> Result<Candidate> {
    let offered: Vec<_> =
        skills.iter().map(|s| s.card.version.as_deref().unwrap_or("no version")).collect();
    let offered = text::some_of(&offered, 8);
    let suits = |skill: &Candidate| {
        package.range.as_ref().is_none_or(|r| r.accepts(skill.card.version.as_deref()))
    };
    skills.into_iter().filter(suits).min_by_key(Candidate::preference).ok_or_else(|| {
        let range = package.range.as_ref().map(ToString::to_string).unwrap_or_default();
        let message =
            format!("registry `{}` has no `{package}` that matches {range}", registry.name);
        Error::new(Code::NoMatchingVersion, message).hint(format!("it has: {offered}"))
    })
}
