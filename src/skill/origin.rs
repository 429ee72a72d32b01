//! Where an installed skill came from.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::name::Name;
use crate::base::path::RelPath;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    #[serde(flatten)]
    pub place: Place,
    /// The registry that named the place, if one did.
    pub registry: Option<Name>,
    /// The `name` or `author/name` that the registry was asked for.
    pub package: Option<String>,
    /// Set when a git tag or a registry, and not the skill itself, gave the version.
    pub tag_version: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Place {
    Builtin {
        path: RelPath,
    },
    /// Wherever the registry has it; a lock does not record a registry's own layout.
    Registry,
    /// The skill's own folder, with links resolved.
    Folder {
        path: PathBuf,
    },
    /// An archive, a SKILL.md or a site.
    Web {
        /// Without credentials.
        url: String,
        path: RelPath,
    },
    Git {
        /// Without credentials.
        url: String,
        path: RelPath,
        /// The branch, tag or commit that was asked for.
        reference: Option<String>,
        /// Empty if the skill was adopted from a tool that records none.
        commit: String,
    },
}

impl From<Place> for Origin {
    fn from(place: Place) -> Self {
        Self { place, registry: None, package: None, tag_version: None }
    }
}

impl Origin {
    /// Whether both are one skill, perhaps at different versions. A registry may move a skill
    /// between versions, so there its name identifies it.
    pub fn is_same_skill(&self, other: &Self) -> bool {
        if self.registry.is_some() && other.registry.is_some() {
            return self.registry == other.registry
                && other.package.as_deref().is_some_and(|package| self.may_be(package));
        }
        match (&self.place, &other.place) {
            (Place::Git { url, path, .. }, Place::Git { url: other_url, path: other_path, .. }) => {
                path == other_path && repository(url) == repository(other_url)
            }
            (place, other) => place == other,
        }
    }

    /// Whether `package` names this skill. A side that gives no author agrees with any.
    pub fn may_be(&self, package: &str) -> bool {
        let Some(own) = self.package.as_deref() else { return false };
        // A registry's name may stand where the author does.
        let is_author =
            |author: &&str| self.registry.as_ref().is_none_or(|name| name.as_str() != *author);
        let [(own_author, own_name), (author, name)] = [own, package].map(|text| {
            text.split_once('/')
                .map_or((None, text), |(author, name)| (Some(author).filter(is_author), name))
        });
        own_name == name && own_author.zip(author).is_none_or(|(one, other)| one == other)
    }

    pub fn commit(&self) -> Option<&str> {
        match &self.place {
            Place::Git { commit, .. } if !commit.is_empty() => Some(commit),
            _ => None,
        }
    }

    /// The skill's folder within its repository.
    pub fn subfolder(&self) -> Option<&RelPath> {
        match &self.place {
            Place::Git { path, .. } | Place::Web { path, .. } if !path.is_root() => Some(path),
            _ => None,
        }
    }

    /// The source with the subfolder and commit, for a person deciding whether to trust it.
    pub fn in_full(&self) -> String {
        let subfolder = self.subfolder().map(|path| format!(" ({path})")).unwrap_or_default();
        let commit = self.commit().map(|commit| format!(" at {commit:.7}")).unwrap_or_default();
        format!("{self}{subfolder}{commit}")
    }
}

/// Host and path, which the HTTPS and SSH spellings of a repository share.
pub(super) fn repository(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.split_once('@').filter(|(user, _)| !user.contains('/')).map_or(rest, |s| s.1);
    let rest = rest.trim_end_matches('/').trim_end_matches(".git").replacen(':', "/", 1);
    if rest.starts_with('/') { rest } else { rest.to_lowercase() }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Builtin { .. } => f.write_str("builtin"),
            Place::Registry => f.write_str(self.registry.as_ref().map_or("", Name::as_str)),
            Place::Folder { path } => path.display().fmt(f),
            Place::Git { url, .. } | Place::Web { url, .. } => f.write_str(url),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::repository;

    #[test]
    fn spellings_of_one_repository_agree() {
        for url in ["git@github.com:Acme/skills.git", "ssh://git@github.com/acme/skills/"] {
            assert_eq!(repository(url), repository("https://github.com/acme/skills"));
        }
        assert_ne!(repository("file:///a/Skills"), repository("file:///a/skills"));
    }
}
