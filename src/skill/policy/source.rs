//! Compares sources with a policy's patterns, however either is spelled.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobMatcher};

use crate::base::glob;
use crate::base::name::Name;
use crate::base::path::RelPath;
use crate::base::user_file::follow_links;

const REGISTRY: &str = "registry:";
const DEFAULT_PORTS: [&str; 4] = [":443", ":80", ":22", ":9418"];
const SHORTHANDS: [(&str, &str); 2] = [("github:", "github.com/"), ("gitlab:", "gitlab.com/")];

/// The one spelling of a source: `host/path`, a path with its links resolved, or `registry:NAME`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceId {
    text: String,
    /// Set if servers may disagree on what the address means. No pattern then allows it.
    is_ambiguous: bool,
}

impl SourceId {
    /// The id of a URL, or of an address in scp's form.
    pub fn of_url(url: &str) -> Self {
        if let Some(path) = file_path(url) {
            return Self::of_path(&path);
        }
        let address = url.split(['?', '#']).next().unwrap_or_default().to_lowercase();
        let path = address.rsplit_once('@').map_or(&*address, |(_, rest)| rest);
        let is_ambiguous =
            address.contains('\\') || ["%2e", "%2f", "%5c"].iter().any(|it| path.contains(it));
        Self { text: host_and_path(&address), is_ambiguous }
    }

    /// The id of a file or folder, which need not exist.
    pub fn of_path(path: &Path) -> Self {
        Self::of_real_path(&follow_links(path).unwrap_or_else(|_| path.to_owned()))
    }

    /// The id of a path whose links are already resolved.
    pub fn of_real_path(path: &Path) -> Self {
        let text =
            dunce::simplified(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        Self { text, is_ambiguous: false }
    }

    /// The id by which a pattern names a registry.
    pub fn of_registry(name: &Name) -> Self {
        Self { text: format!("{REGISTRY}{name}"), is_ambiguous: false }
    }

    /// The id of a folder within this repository or archive.
    pub fn inside(mut self, folder: &RelPath) -> Self {
        if !folder.is_root() {
            let is_local = Path::new(&self.text).is_absolute();
            let folder = if is_local { folder.to_string() } else { folder.as_str().to_lowercase() };
            self.text = format!("{}/{folder}", self.text);
        }
        self
    }

    /// Whether this is `other`, or lies below it.
    pub fn is_within(&self, other: &Self) -> bool {
        !self.is_ambiguous && self.with_ancestors().any(|it| it == other.text)
    }

    fn with_ancestors(&self) -> impl Iterator<Item = &str> {
        let ends = self.text.match_indices('/').map(|(at, _)| at).filter(|at| *at > 0);
        ends.map(|at| &self.text[..at]).chain([&*self.text])
    }
}

/// A glob over sources. What it matches, it matches with everything below.
#[derive(Debug)]
pub struct SourcePattern {
    glob: Glob,
    /// Compiled on first use, since a server usually starts from cached verdicts.
    matcher: OnceLock<GlobMatcher>,
}

impl SourcePattern {
    /// Reads a pattern. `folder` is what `./` means in it.
    pub fn parse(written: &str, folder: &Path, home: Option<&Path>) -> Result<Self, String> {
        let text = written.trim();
        // A committed rule that was typed on Windows must hold on every system.
        let is_windows_path = [r".\", r"..\", r"~\"].iter().any(|it| text.starts_with(it));
        let text = &*if is_windows_path { text.replace('\\', "/") } else { text.to_owned() };
        let path = match (text.strip_prefix("~/").zip(home), file_path(text)) {
            (Some((rest, home)), _) => Some((home.to_owned(), rest.into())),
            (_, Some(path)) => Some((PathBuf::new(), path)),
            _ if text.starts_with('.') || Path::new(text).has_root() => {
                Some((folder.to_owned(), text.into()))
            }
            _ => None,
        };
        let glob = match path {
            Some((base, path)) => path_glob(base, &path),
            None if text.is_empty() => return Err("a source pattern is empty".to_owned()),
            None if text == "*" => "**".to_owned(),
            None if text == "builtin" => format!("{REGISTRY}{text}"),
            None if text.starts_with(REGISTRY) => text.to_lowercase(),
            None if text.starts_with("**") => text.to_owned(),
            None => host_and_path(&with_host(&text.to_lowercase())),
        };
        let glob = glob::over_components(&glob)
            .map_err(|cause| format!("`{written}` is not a pattern: {}", cause.kind()))?;
        Ok(Self { glob, matcher: OnceLock::new() })
    }

    /// The pattern as it is compared.
    pub fn as_str(&self) -> &str {
        self.glob.glob()
    }

    /// Whether the source may be one that the pattern names.
    pub fn matches(&self, source: &SourceId) -> bool {
        let matcher = self.matcher.get_or_init(|| self.glob.compile_matcher());
        source.with_ancestors().any(|it| matcher.is_match(it))
            || matcher.is_match(format!("{}/", source.text))
    }

    /// Whether the source is surely one that the pattern names.
    pub fn allows(&self, source: &SourceId) -> bool {
        !source.is_ambiguous && self.matches(source)
    }
}

/// The path in a `file:` URL. Git ignores such a URL's host.
fn file_path(url: &str) -> Option<PathBuf> {
    let rest = url.trim_start_matches("git+").strip_prefix("file://")?;
    let path = percent_encoding::percent_decode_str(&rest[rest.find('/')?..]).decode_utf8_lossy();
    Some(PathBuf::from(if cfg!(windows) { &path[1..] } else { &*path }))
}

/// Resolves the links in the part of a path that comes before its first wildcard.
fn path_glob(base: PathBuf, pattern: &Path) -> String {
    let is_literal = |part: &std::path::Component| {
        !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{'])
    };
    let literal: PathBuf = pattern.components().take_while(is_literal).collect();
    let rest = pattern.components().skip_while(is_literal);
    let start = globset::escape(SourceId::of_path(&base.join(literal)).text.trim_end_matches('/'));
    rest.fold(start, |glob, part| format!("{glob}/{}", part.as_os_str().to_string_lossy()))
}

/// Spells out `github:owner/*` and `owner/*` as `spm install` reads them.
fn with_host(pattern: &str) -> String {
    let spelled = SHORTHANDS
        .iter()
        .find_map(|(short, host)| Some(format!("{host}{}", pattern.strip_prefix(short)?)));
    let has_host = pattern.split('/').next().is_some_and(|first| first.contains(['.', ':']));
    spelled.unwrap_or_else(|| {
        if has_host { pattern.to_owned() } else { format!("github.com/{pattern}") }
    })
}

/// Drops what does not change where a lower-case address leads.
fn host_and_path(address: &str) -> String {
    let address = address.replace('\\', "/");
    let (authority, path) = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => address.split_once([':', '/']).unwrap_or((&address, "")),
    };
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let host = DEFAULT_PORTS.iter().find_map(|port| host.strip_suffix(port)).unwrap_or(host);
    let (host, port) =
        host.split_at(host.rfind(':').filter(|_| !host.ends_with(']')).unwrap_or(host.len()));
    let host = url::Host::parse(host).map_or(host.to_owned(), |host| host.to_string());
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part.strip_suffix(".git").unwrap_or(part) {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    let host = format!("{}{port}", host.trim_start_matches("www.").trim_end_matches('.'));
    parts.iter().fold(host, |id, part| format!("{id}/{part}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> SourcePattern {
        SourcePattern::parse(text, Path::new("/project"), None).unwrap()
    }

    #[test]
    fn every_spelling_of_an_address_meets_every_spelling_of_a_pattern() {
        for written in [
            "https://github.com/acme/*",
            "git@github.com:Acme/skills.git",
            "github:acme",
            "acme/*",
            "*",
        ] {
            for url in [
                "https://github.com/acme/skills",
                "HTTP://me:secret@WWW.GitHub.com.:80//Acme/./skills.git/",
                "ssh://git@github.com:22/acme/skills",
                "git@github.com:acme/skills.git",
                "https://github.com/other/../%61cme/skills?x#y",
            ] {
                assert!(pattern(written).allows(&SourceId::of_url(url)), "{written} {url}");
            }
        }
    }

    #[test]
    fn a_relative_path_may_have_backslashes() {
        assert_eq!(pattern(r".\vendor\*").as_str(), pattern("./vendor/*").as_str());
    }

    #[test]
    fn an_address_that_only_resembles_an_allowed_one_is_not_allowed() {
        for url in [
            "https://example.com/team-evil/x",
            "https://example.com.evil.example/team/x",
            "https://example.com@evil.example/team/x",
            "https://evil.example/example.com/team/x",
            "https://evil.example#@example.com/team/x",
            "https://evil.example\\@example.com/team/x",
            "https://example.com/team/../other/x",
            "https://example.com/other/..%2Fteam/x",
            "https://example.com/other/x?/../../team/x",
            "https://example.com:8443/team/x",
            "evil.example:example.com/team/x",
        ] {
            assert!(!pattern("https://example.com/team/*").allows(&SourceId::of_url(url)), "{url}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn paths_are_compared_with_their_links_resolved() {
        let root = tempfile::tempdir().unwrap();
        let [real, link] = ["real [1]", "link"].map(|name| root.path().join(name));
        std::fs::create_dir_all(real.join("a")).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let below_link = SourcePattern::parse("./link/*", root.path(), None).unwrap();
        assert!(below_link.allows(&SourceId::of_path(&real.join("a"))));
        assert!(below_link.allows(&SourceId::of_url(&format!("file://{}/a", link.display()))));
        assert!(!below_link.allows(&SourceId::of_path(&link.join("../other"))));
    }
}
