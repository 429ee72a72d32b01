//! Selects installed skills by names, globs, source, plugin and tag.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::glob;
use crate::base::name::Name;
use crate::base::text;
use crate::skill::library::Audience;
use crate::skill::origin::{Origin, SourceLocation};
use crate::skill::store::InstalledSkill;
use crate::source::reference::SourceReference;

/// Which skills a command acts on. A skill must match every kind of condition that is given, and any one
/// condition of each kind.
#[derive(Debug, Clone, Default)]
pub struct SkillSelector {
    /// Names and globs.
    pub names: Vec<String>,
    pub sources: Vec<String>,
    pub plugins: Vec<Name>,
    pub tags: Vec<String>,
}

fn is_glob(typed: &str) -> bool {
    typed.contains(['*', '?', '[', '{'])
}

impl SkillSelector {
    /// Whether it has no glob and no filter, so that the user knows what it selects.
    pub fn is_exact(&self) -> bool {
        self.sources.is_empty()
            && self.plugins.is_empty()
            && self.tags.is_empty()
            && !self.names.iter().any(|name| is_glob(name))
    }

    /// Whether it says nothing.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.is_exact()
    }

    /// Selects among the skills that the user sees here, sorted by name.
    pub fn skills(&self, context: &Context) -> Result<Vec<InstalledSkill>> {
        let is_named = self.is_exact() && !self.is_empty();
        self.among(context, if is_named { Vec::new() } else { context.library.all()? })
    }

    /// Selects among this scope's skills and plugins, sorted by name.
    pub fn in_scope(&self, context: &Context) -> Result<Vec<InstalledSkill>> {
        let mut pool = context.library.all_in(context.library.target())?;
        pool.retain(|skill| !skill.metadata().is_persona());
        self.among(context, pool).map_err(|error| match &context.project {
            Some(_) if self.skills(context).is_ok() => error.hint("add -g for your own skills"),
            _ => error,
        })
    }

    /// The names to give an install plan. A plugin that is selected stands for its skills.
    pub fn packages(&self, context: &Context) -> Result<Vec<String>> {
        if self.is_exact() {
            return Ok(self.names.clone());
        }
        let selected = self.in_scope(context)?;
        let names: BTreeSet<_> = selected.iter().map(InstalledSkill::name).collect();
        let is_covered = |it: &&InstalledSkill| {
            it.receipt.is_in_plugin() && names.contains(&it.receipt.package())
        };
        Ok(selected.iter().filter(|it| !is_covered(it)).map(|it| it.name().to_string()).collect())
    }

    fn among(&self, context: &Context, pool: Vec<InstalledSkill>) -> Result<Vec<InstalledSkill>> {
        if self.is_empty() {
            return Ok(pool);
        }
        let mut named = BTreeMap::new();
        for typed in &self.names {
            let found = if is_glob(typed) {
                matching(typed, &pool)?
            } else {
                vec![context.library.find(typed, Audience::Person)?]
            };
            named.extend(found.into_iter().map(|skill| (skill.name().clone(), skill)));
        }
        let mut tests: [Vec<SkillTest>; 3] = Default::default();
        for typed in &self.sources {
            let reference = SourceReference::parse(typed, &context.env).ok().map(resolved);
            let test = move |skill: &InstalledSkill| {
                is_from(&skill.receipt.origin, typed, reference.as_ref())
            };
            let known = || pool.iter().map(|it| it.receipt.origin.in_brief()).collect();
            tests[0].push(required(
                &pool,
                Box::new(test),
                "from",
                &crate::source::git::GitUrl::without_credentials(typed),
                known,
            )?);
        }
        let plugin_of =
            |skill: &InstalledSkill| Some(skill.receipt.origin.plugin.as_ref()?.name.clone());
        for name in &self.plugins {
            let test = move |skill: &InstalledSkill| plugin_of(skill).as_ref() == Some(name);
            let known = || pool.iter().filter_map(plugin_of).map(|it| it.to_string()).collect();
            tests[1].push(required(&pool, Box::new(test), "of the plugin", name.as_str(), known)?);
        }
        for typed in &self.tags {
            let tag = typed.to_lowercase();
            let test = move |skill: &InstalledSkill| {
                skill.metadata().tags.iter().any(|it| it.to_lowercase() == tag)
            };
            let known = || pool.iter().flat_map(|it| it.metadata().tags.clone()).collect();
            tests[2].push(required(&pool, Box::new(test), "tagged", typed, known)?);
        }
        let mut selected = if self.names.is_empty() { pool } else { named.into_values().collect() };
        selected.retain(|skill| {
            tests.iter().all(|kind| kind.is_empty() || kind.iter().any(|test| test(skill)))
        });
        if selected.is_empty() {
            return Err(Error::new(
                ErrorCode::SkillNotFound,
                "no installed skill meets all of those conditions",
            )
            .hint("leave one of them out"));
        }
        Ok(selected)
    }
}

type SkillTest<'a> = Box<dyn Fn(&InstalledSkill) -> bool + 'a>;

/// Returns a filter's test, or an error that suggests among the `known` values if nothing passes it.
fn required<'a>(
    pool: &[InstalledSkill],
    test: SkillTest<'a>,
    relation: &str,
    typed: &str,
    known: impl Fn() -> BTreeSet<String>,
) -> Result<SkillTest<'a>> {
    if pool.iter().any(&test) {
        return Ok(test);
    }
    let known = Vec::from_iter(known());
    let otherwise = if known.is_empty() {
        "`spm list` shows what is installed".to_owned()
    } else {
        format!("there are {}", text::some_of(&known, 8))
    };
    Err(no_match(
        format!("no installed skill is {relation} `{typed}`"),
        typed,
        known.iter().map(String::as_str),
        otherwise,
    ))
}

fn no_match<'a>(
    message: String,
    typed: &str,
    known: impl Iterator<Item = &'a str>,
    otherwise: String,
) -> Error {
    let similar = text::suggestions(typed, known);
    Error::new(ErrorCode::SkillNotFound, message)
        .hint(text::did_you_mean(&similar, otherwise))
        .details(serde_json::json!({ "suggestions": similar }))
}

fn matching(typed: &str, pool: &[InstalledSkill]) -> Result<Vec<InstalledSkill>> {
    let glob = glob::over_text(&typed.to_lowercase()).map_err(|cause| {
        Error::new(ErrorCode::InvalidArgument, format!("`{typed}` is not a glob: {}", cause.kind()))
            .hint("write one such as 'go-*'")
    })?;
    let (glob, skills) =
        (glob.compile_matcher(), || pool.iter().filter(|it| !it.metadata().is_plugin()));
    let found: Vec<_> = skills().filter(|it| glob.is_match(it.name().as_str())).cloned().collect();
    if found.is_empty() {
        let (names, otherwise) = (
            skills().map(|it| it.name().as_str()),
            "`spm list` shows what is installed".to_owned(),
        );
        return Err(no_match(
            format!("no installed skill matches `{typed}`"),
            &typed.replace(['*', '?'], ""),
            names,
            otherwise,
        ));
    }
    Ok(found)
}

/// Resolves the links in a folder's path, as an origin has it.
fn resolved(reference: SourceReference) -> SourceReference {
    match reference {
        SourceReference::Folder(path) => {
            SourceReference::Folder(dunce::canonicalize(&path).unwrap_or(path))
        }
        other => other,
    }
}

/// Whether a skill came from the typed source: a registry, any spelling of a location, the marketplace
/// of its plugin, or the source as `spm list` shows it.
fn is_from(origin: &Origin, typed: &str, reference: Option<&SourceReference>) -> bool {
    let is_at = |place: &SourceLocation| match (reference, place) {
        (
            Some(
                SourceReference::Git { source, .. }
                | SourceReference::Package { github: Some(source), .. },
            ),
            SourceLocation::Git { url, path, .. },
        ) => url.is_same_repository(&source.url) && path.below(&source.path).is_some(),
        (Some(SourceReference::Folder(folder)), SourceLocation::Folder { path }) => {
            path.starts_with(folder)
        }
        (Some(SourceReference::Folder(folder)), SourceLocation::Git { url, .. }) => {
            url.is_local()
                && url::Url::parse(url.reveal())
                    .is_ok_and(|it| it.to_file_path().as_ref() == Ok(folder))
        }
        (_, SourceLocation::Web { url, .. }) => {
            url.to_string().trim_end_matches('/') == typed.trim_end_matches('/')
        }
        _ => false,
    };
    is_at(&origin.place)
        || origin.plugin.as_ref().is_some_and(|plugin| is_at(&plugin.marketplace))
        || origin.registry.as_ref().is_some_and(|registry| registry.as_str() == typed)
        || origin.in_brief() == typed
}
