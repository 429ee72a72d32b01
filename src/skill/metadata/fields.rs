//! Reads the optional fields of a skill's metadata, in each spelling that authors and tools use.

use super::{DEFAULT_PRIORITY, RelatedSkill, SkillMetadata};
use crate::base::name::Name;
use crate::base::path::RelPath;
use crate::base::text::{self, one_line};
use crate::skill::needs::SkillNeeds;
use crate::skill::package::{PackageDependencies, PackageKind};
use crate::skill::yaml::YamlNode;

/// The maps that may hold an extension field, in order of precedence.
pub struct ExtensionFields<'a>(Vec<&'a YamlNode>);

impl<'a> ExtensionFields<'a> {
    /// Gathers the maps from a frontmatter and a `skill.json`.
    pub fn new(frontmatter: &'a YamlNode, json: &'a YamlNode) -> Self {
        let roots = [Some(frontmatter), frontmatter.get("metadata"), Some(json)];
        // Skillbase groups some of the fields.
        let with_groups =
            |root: &'a YamlNode| [Some(root), root.get("trigger"), root.get("security")];
        Self(roots.into_iter().flatten().flat_map(with_groups).flatten().collect())
    }

    /// Reads every optional field. `text` is the content of `entry`.
    pub fn metadata(
        &self,
        name: Name,
        description: &str,
        entry: RelPath,
        text: &str,
        warnings: &mut Vec<String>,
    ) -> SkillMetadata {
        SkillMetadata {
            name,
            description: description.to_owned(),
            version: self.text("version"),
            author: self
                .all("author")
                .find_map(|a| a.get("name").unwrap_or(a).text().map(one_line)),
            license: self.text("license"),
            trigger: self.trigger(),
            tags: self.list(&["tags"], ","),
            file_patterns: self.list(&["file_patterns", "paths"], ","),
            priority: self.priority(warnings),
            works_with: self.works_with(),
            permissions: self.list(&["permissions", "allowed-tools"], ", \n"),
            dependencies: self.dependencies(),
            user_only: self.flag("disable-model-invocation"),
            kind: PackageKind::Skill,
            entry,
            compact_entry: self.text("compact_entry").as_deref().and_then(RelPath::new),
            tokens: text::tokens(text),
            plugin: None,
            internal: self.flag("internal"),
            needs: self.0.first().map(|fields| SkillNeeds::of_fields(fields).into()),
            overrides: None,
        }
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &'a YamlNode> {
        self.0.iter().filter_map(move |map| map.get(key))
    }

    fn text(&self, key: &str) -> Option<String> {
        self.all(key).find_map(YamlNode::text).map(one_line)
    }

    fn flag(&self, key: &str) -> bool {
        let is_yes = |value: String| {
            ["true", "yes", "on", "1"].iter().any(|yes| value.eq_ignore_ascii_case(yes))
        };
        self.text(key).is_some_and(is_yes)
    }

    /// The items under each of `keys`, given as a list or as one string.
    fn list(&self, keys: &[&str], separators: &str) -> Vec<String> {
        let lists = keys.iter().filter_map(|key| self.all(key).next());
        let mut seen = std::collections::HashSet::new();
        lists.flat_map(|list| items(list, separators)).filter(|i| seen.insert(i.clone())).collect()
    }

    fn trigger(&self) -> Option<String> {
        let phrases = |node: &YamlNode| {
            let phrases = items(node.get("description").unwrap_or(node), "");
            (!phrases.is_empty()).then(|| phrases.join("; "))
        };
        let keys = ["trigger", "when_to_use", "triggers"];
        let parts: Vec<_> = keys.iter().filter_map(|key| self.all(key).find_map(phrases)).collect();
        (!parts.is_empty()).then(|| parts.join(" "))
    }

    fn priority(&self, warnings: &mut Vec<String>) -> u8 {
        let Some(written) = self.text("priority") else { return DEFAULT_PRIORITY };
        written.parse().ok().filter(|priority| *priority <= 100).unwrap_or_else(|| {
            warnings.push(format!(
                "`priority` is not a number from 0 to 100, so it is {DEFAULT_PRIORITY}"
            ));
            DEFAULT_PRIORITY
        })
    }

    fn works_with(&self) -> Vec<RelatedSkill> {
        let Some(YamlNode::List(entries)) = self.all("works_with").next() else {
            return self.list(&["works_with"], ",").into_iter().map(RelatedSkill::Named).collect();
        };
        let related = |entry: &YamlNode| {
            let part = |key| entry.get(key).and_then(YamlNode::text).map(one_line);
            entry.text().map(|name| RelatedSkill::Named(one_line(name))).or_else(|| {
                let (relationship, description) = (part("relationship"), part("description"));
                Some(RelatedSkill::Described { skill: part("skill")?, relationship, description })
            })
        };
        entries.iter().filter_map(related).collect()
    }

    /// Reads the dependencies on other skills. Other tools list Python packages under the same key;
    /// those have no `author/`.
    fn dependencies(&self) -> PackageDependencies {
        let maps = self.all("dependencies").filter_map(|node| match node {
            YamlNode::Map(entries) => Some(entries),
            _ => None,
        });
        let is_package = |key: &str| key.split('/').count() == 2 && !key.starts_with('@');
        let entries = maps.take(1).flatten().filter(|(key, _)| is_package(key));
        entries
            .map(|(key, range)| (key.clone().into(), range.text().unwrap_or("*").to_owned().into()))
            .collect()
    }
}

/// The items of a list, or of a string with separators. Splits a string outside brackets, so
/// `*.{js,ts}` and `Bash(git add *)` stay whole.
pub fn items(node: &YamlNode, separators: &str) -> Vec<String> {
    if let YamlNode::List(items) = node {
        return items.iter().filter_map(YamlNode::text).map(one_line).collect();
    }
    let mut depth = 0usize;
    let separates = |c: char| {
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && separators.contains(c)
    };
    let parts = node.text().unwrap_or_default().split(separates).map(one_line);
    parts.filter(|part| !part.is_empty()).collect()
}
