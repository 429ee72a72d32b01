//! What a skill says about itself, gathered from its frontmatter and Skillbase's `skill.json`.

mod fields;

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::frontmatter::{self, Frontmatter, fault};
use super::needs::SkillNeeds;
use super::overrides::{AppliedOverrides, SkillOverrides};
use super::package::{PackageDependencies, PackageKind};
use super::persona::{self, Persona};
use super::plugin::PluginContents;
use super::yaml::YamlNode;
use super::{bundle, file_manifest, limits};
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::json;
use crate::base::name::Name;
use crate::base::path::RelPath;
use crate::base::text::{self, one_line};
use crate::search::IndexedText;
use fields::ExtensionFields;
pub(super) use fields::items;

/// The priority, from 0 to 100, of a skill that states none.
pub const DEFAULT_PRIORITY: u8 = 50;
/// The name of Skillbase's metadata file, which lies beside the SKILL.md.
pub const SKILL_JSON: &str = "skill.json";
/// How much of a skill's body is indexed for search. Its subject is clear well before that.
const SEARCHED_BODY_CHARS: usize = 64_000;

/// Whether a file is a skill's main file. The format's validator accepts lower case too.
pub fn is_entry(file_name: &str) -> bool {
    file_name.eq_ignore_ascii_case("SKILL.md")
}

/// A skill's or persona's description of itself: its name, trigger, dependencies and so on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SkillMetadata {
    pub name: Name,
    pub description: String,
    pub version: Option<String>,
    pub author: Option<String>,
    pub license: Option<String>,
    trigger: Option<String>,
    pub tags: Vec<String>,
    pub file_patterns: Vec<String>,
    pub priority: u8,
    pub works_with: Vec<RelatedSkill>,
    pub permissions: Vec<String>,
    /// The version range of each dependency, by its `author/name`.
    pub dependencies: PackageDependencies,
    /// Set by `disable-model-invocation`: the model is not told of the skill.
    pub user_only: bool,
    #[serde(rename = "persona", default, skip_serializing_if = "PackageKind::is_skill")]
    pub kind: PackageKind,
    pub entry: RelPath,
    pub compact_entry: Option<RelPath>,
    pub tokens: usize,
    /// Set if this describes a plugin's package, and not a skill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<Box<PluginContents>>,
    /// Set by `metadata.internal`: the skill is for its own repository's maintainers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub internal: bool,
    /// What the frontmatter says that the skill needs, or `None` in a receipt that 0.1 wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<Box<SkillNeeds>>,
    /// Set once the user has run `spm set`. The fields above then hold the user's values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    overrides: Option<Box<AppliedOverrides>>,
}

/// A skill that goes well with this one, in whichever form the author gave it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RelatedSkill {
    Named(String),
    Described { skill: String, relationship: Option<String>, description: Option<String> },
}

impl RelatedSkill {
    /// The related skill's name, as the author wrote it.
    pub fn skill(&self) -> &str {
        let (Self::Named(skill) | Self::Described { skill, .. }) = self;
        skill
    }
}

/// The files that a skill's metadata is read from.
pub struct MetadataFiles<'a> {
    pub folder_name: &'a str,
    pub entry: RelPath,
    pub skill_md: &'a [u8],
    pub skill_json: Option<&'a [u8]>,
}

impl SkillMetadata {
    /// Parses the metadata, and returns it with warnings. What breaks the format but leaves the
    /// skill usable is only a warning.
    pub fn read(sources: MetadataFiles) -> Result<(Self, Vec<String>)> {
        if persona::is_file(sources.entry.as_str()) {
            return Self::of_persona(sources);
        }
        let text = text::decode(sources.skill_md)?;
        let mut warnings = Vec::new();
        let json = sources.skill_json.map(read_json).transpose().unwrap_or_else(|cause| {
            warnings.push(format!("{SKILL_JSON} was ignored: {cause}"));
            None
        });
        let json = json.unwrap_or_default();
        let mut frontmatter = match Frontmatter::read(&text)? {
            Some(frontmatter) => frontmatter,
            None if json.get("description").is_some() => Frontmatter::default(),
            None => return Err(fault(1, "there is no frontmatter")),
        };
        warnings.append(&mut frontmatter.warnings);

        let description = match frontmatter.fields.get("description").or(json.get("description")) {
            Some(YamlNode::List(_) | YamlNode::Map(_)) => {
                Err("`description` is not text; put it in quotes")
            }
            found => found.and_then(YamlNode::text).ok_or("`description` is missing or empty"),
        };
        let description = description.map_err(|e| fault(frontmatter.line_of("description"), e))?;
        if description.chars().count() > 1024 {
            warnings.push("the description is over the format's 1,024 characters".to_owned());
        }
        let written = frontmatter.fields.get("name").or(json.get("name")).and_then(YamlNode::text);
        let name = name(written, sources.folder_name, &mut warnings)
            .ok_or_else(|| fault(frontmatter.line_of("name"), "`name` has no letter or digit"))?;

        let fields = ExtensionFields::new(&frontmatter.fields, &json);
        let metadata = fields.metadata(name, description, sources.entry, &text, &mut warnings);
        Ok((metadata, warnings))
    }

    /// Builds metadata from fields that are no frontmatter, such as a plugin's manifest. `text` is the
    /// content of `entry`.
    pub fn of_fields(
        name: Name,
        description: &str,
        fields: serde_json::Value,
        entry: RelPath,
        text: &str,
    ) -> Self {
        let fields = YamlNode::from(fields);
        ExtensionFields::new(&fields, &YamlNode::Null).metadata(
            name,
            description,
            entry,
            text,
            &mut Vec::new(),
        )
    }

    fn of_persona(
        MetadataFiles { folder_name, entry, skill_md, .. }: MetadataFiles,
    ) -> Result<(Self, Vec<String>)> {
        let persona = Persona::read(entry.as_str(), skill_md)?;
        let (mut warnings, own) =
            (persona.warnings.clone(), |key| persona.fields.get(key).and_then(YamlNode::text));
        let unnamed = entry.as_str().strip_suffix(persona::JSON_ENDING).unwrap_or(folder_name);
        let name = own("name").and_then(Name::slug).or_else(|| Name::slug(unnamed));
        let name = name.ok_or_else(|| Error::new(ErrorCode::InvalidPersona, "it has no `name`"))?;
        let description = own("description").map_or_else(|| persona.opening(), str::to_owned);
        let fields = ExtensionFields::new(
            &persona.fields,
            persona.fields.get("skillbase").unwrap_or(&YamlNode::Null),
        );
        let metadata = fields.metadata(name, &description, entry, &persona.text(), &mut warnings);
        Ok((
            Self {
                kind: PackageKind::Persona,
                user_only: true,
                file_patterns: Vec::new(),
                dependencies: persona.skills,
                ..metadata
            },
            warnings,
        ))
    }

    /// The word for this package in messages: "skill", "persona" or "plugin".
    pub fn noun(&self) -> &'static str {
        if self.is_persona() {
            "persona"
        } else if self.is_plugin() {
            "plugin"
        } else {
            "skill"
        }
    }

    /// Whether this describes a plugin's package, which holds skills but is none itself.
    pub fn is_plugin(&self) -> bool {
        self.plugin.is_some()
    }

    pub fn is_persona(&self) -> bool {
        self.kind == PackageKind::Persona
    }

    /// The metadata of each skill in this package, by its main file. The package lies at `folder`.
    pub fn main_files(&self, folder: &RelPath) -> HashMap<RelPath, &Self> {
        match &self.plugin {
            Some(plugin) => {
                plugin.members.iter().map(|it| (folder.join(&it.path()), &it.metadata)).collect()
            }
            None => HashMap::from([(folder.join(&self.entry), self)]),
        }
    }

    /// Reads the skill or persona in a folder on disk.
    pub fn read_folder(folder: &Path) -> Result<(Self, Vec<String>)> {
        let paths = file_manifest::paths(folder, 1)?;
        let find =
            |is_it: fn(&str) -> bool| paths.iter().find(|path| is_it(path.as_str())).cloned();
        let entry = find(is_entry).or_else(|| find(persona::is_file));
        let entry = entry
            .ok_or_else(|| Error::new(ErrorCode::InvalidSkill, "the folder has no SKILL.md"))?;
        let read = |path: &RelPath| bundle::read_stored(folder, path, limits::SKILL_MD_BYTES);
        let skill_md = read(&entry)?.ok_or_else(|| bundle::irregular_entry_error(&entry))?;
        let skill_json = RelPath::new(SKILL_JSON).as_ref().map(read).transpose()?.flatten();
        Self::read(MetadataFiles {
            folder_name: &folder.file_name().unwrap_or_default().to_string_lossy(),
            skill_md: &skill_md,
            skill_json: skill_json.as_deref(),
            entry,
        })
    }

    /// The user's overrides, or `None` if they have never set any.
    pub fn overrides(&self) -> Option<&SkillOverrides> {
        Some(&self.overrides.as_ref()?.chosen)
    }

    /// Replaces the user's overrides. A field that `chosen` omits returns to the skill's own value.
    pub fn set_overrides(&mut self, chosen: SkillOverrides) {
        let declared = self.overrides.take().map_or_else(
            || SkillOverrides {
                trigger: self.trigger.clone(),
                tags: Some(self.tags.clone()),
                priority: Some(self.priority),
                file_patterns: Some(self.file_patterns.clone()),
                model_invocable: Some(!self.user_only),
            },
            |applied| applied.declared,
        );
        let (user, own) = (chosen.clone(), declared.clone());
        self.trigger = user.trigger.or(own.trigger);
        self.tags = user.tags.or(own.tags).unwrap_or_default();
        self.priority = user.priority.or(own.priority).unwrap_or(DEFAULT_PRIORITY);
        self.file_patterns = user.file_patterns.or(own.file_patterns).unwrap_or_default();
        self.user_only = user.model_invocable.or(own.model_invocable) == Some(false);
        self.overrides = Some(Box::new(AppliedOverrides { chosen, declared }));
    }

    /// Whether the user has changed who may invoke the skill from what its own file says.
    pub fn has_other_visibility(&self) -> bool {
        self.overrides
            .as_ref()
            .is_some_and(|it| it.declared.model_invocable == Some(self.user_only))
    }

    /// The first tags, for lists in which every skill must stay short.
    pub fn brief_tags(&self) -> Vec<String> {
        let mut used = 0;
        let fits = |tag: &&String| {
            used += tag.len() + 3;
            used <= 80
        };
        self.tags.iter().take_while(fits).cloned().collect()
    }

    /// When to use the skill. Most skills say so only in their description.
    pub fn trigger(&self) -> String {
        one_line(self.trigger.as_deref().unwrap_or(&self.description))
    }

    /// The skill's name and what it says of its purpose, in which a search's matches count for more.
    /// The user's own trigger stands in for the description.
    pub fn head(&self) -> String {
        let title = format!("{}:", self.name.as_str().replace('-', " "));
        let mut head = vec![title.as_str()];
        if !self.has_users_trigger() {
            head.push(&self.description);
        }
        head.extend(self.trigger.as_deref());
        head.extend(self.tags.iter().chain(&self.file_patterns).map(String::as_str));
        head.join("\n")
    }

    fn has_users_trigger(&self) -> bool {
        self.overrides().is_some_and(|chosen| chosen.trigger.is_some())
    }

    /// The text that search indexes for the skill, given its main file.
    pub fn searchable(&self, skill_md: &[u8]) -> IndexedText {
        let text = text::decode(skill_md).unwrap_or_default();
        let body = text::shorten(frontmatter::body(&text), SEARCHED_BODY_CHARS).into_owned();
        IndexedText { head: self.head(), body }
    }
}

fn read_json(bytes: &[u8]) -> Result<YamlNode, String> {
    let text = text::decode(bytes).map_err(|error| error.message)?;
    json::parse::<serde_json::Value>(&text, json::MOST_VALUES)
        .map(YamlNode::from)
        .map_err(|e| e.to_string())
}

fn name(written: Option<&str>, folder: &str, warnings: &mut Vec<String>) -> Option<Name> {
    let Some((written, name)) = written.and_then(|text| Some((text, Name::slug(text)?))) else {
        warnings.push("`name` is missing, so the folder's name is used".to_owned());
        return Name::slug(folder);
    };
    if written != name.as_str() {
        let written = text::shorten(written, 80);
        warnings.push(format!("`{written}` is not a valid name, so `{name}` is used"));
    } else if written.chars().count() > 64 {
        warnings.push("the name is over the format's 64 characters".to_owned());
    } else if !folder.is_empty() && Name::slug(folder).as_ref() != Some(&name) {
        warnings.push(format!("the name `{name}` differs from its folder's, `{folder}`"));
    }
    Some(name)
}

#[cfg(test)]
impl SkillMetadata {
    /// The metadata of a skill with this frontmatter.
    pub fn of(yaml: &str) -> Self {
        tests::read(&format!("---\n{yaml}\n---\n"), None).unwrap().0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn read(skill_md: &str, skill_json: Option<&str>) -> Result<(SkillMetadata, Vec<String>)> {
        SkillMetadata::read(MetadataFiles {
            folder_name: "bed",
            entry: RelPath::new("SKILL.md").unwrap(),
            skill_md: skill_md.as_bytes(),
            skill_json: skill_json.map(str::as_bytes),
        })
    }

    #[test]
    fn extension_fields_are_read_from_all_three_places() {
        let top = SkillMetadata::of(
            "description: Plans.\nversion: 1.10\ntrigger: Use for beds\ntags: [soil, sun]\n\
             file_patterns: ['*.{bed,plot}']\npriority: 70\npermissions: [file:read]",
        );
        let nested = SkillMetadata::of(
            "description: Plans.\nmetadata:\n  version: 1.10\n  trigger: Use for beds\n  \
             tags: soil, sun\n  file_patterns: '*.{bed,plot}'\n  priority: '70'\n  permissions: file:read",
        );
        let json = r#"{"name": "bed", "description": "Plans.", "version": "1.10",
            "security": {"permissions": ["file:read"]}, "trigger": {"description": "Use for beds",
            "tags": ["soil", "sun"], "priority": 70, "file_patterns": ["*.{bed,plot}"]}}"#;
        let skillbase = read("# No frontmatter", Some(json)).unwrap().0;
        for metadata in [top, nested, skillbase] {
            assert_eq!((metadata.version.as_deref(), metadata.priority), (Some("1.10"), 70));
            assert_eq!(metadata.trigger(), "Use for beds");
            assert_eq!(metadata.tags, ["soil", "sun"]);
            assert_eq!(metadata.file_patterns, ["*.{bed,plot}"]);
            assert_eq!(metadata.permissions, ["file:read"]);
        }
    }

    #[test]
    fn vendor_fields_are_read() {
        let metadata = SkillMetadata::of(
            "description: Plans.\nwhen_to_use: In spring\npaths: '*.bed, plots/**'\n\
             disable-model-invocation: true\nallowed-tools: Read, Bash(git add *)",
        );
        assert_eq!((metadata.trigger().as_str(), metadata.user_only), ("In spring", true));
        assert_eq!(metadata.file_patterns, ["*.bed", "plots/**"]);
        assert_eq!(metadata.permissions, ["Read", "Bash(git add *)"]);
    }

    #[test]
    fn only_a_map_of_packages_is_a_dependency() {
        assert!(
            SkillMetadata::of("description: a\ndependencies: [numpy, a/b]").dependencies.is_empty()
        );
        let metadata =
            SkillMetadata::of("description: a\ndependencies: {acme/base: 1.10, python: '>=3'}");
        assert_eq!(
            serde_json::json!(metadata.dependencies),
            serde_json::json!({ "acme/base": "1.10" })
        );
    }

    #[test]
    fn a_broken_skill_json_is_only_a_warning() {
        let (_, warnings) = read("---\nname: bed\ndescription: a\n---\n", Some("{")).unwrap();
        assert!(warnings[0].starts_with("skill.json was ignored"), "{warnings:?}");
    }
}
