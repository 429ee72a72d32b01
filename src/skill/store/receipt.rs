//! The record that a store keeps of each installed skill.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::name::Name;
use crate::base::path::RelPath;
use crate::search::TextKey;
use crate::skill::metadata::SkillMetadata;
use crate::skill::origin::Origin;
use crate::skill::plugin::PluginMember;
use crate::skill::requirement::Requirement;
use crate::skill::signature::SignatureRecord;

/// The record of one installed skill: its metadata, origin, requirement and digest. The metadata's
/// name is the installed name, which `--as` may have chosen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InstallReceipt {
    #[serde(rename = "card")]
    pub metadata: SkillMetadata,
    pub origin: Origin,
    /// What the user asked for, or `None` if the skill is installed only as a dependency.
    #[serde(rename = "wanted")]
    pub requirement: Option<Requirement>,
    /// The digest of the folder's file manifest.
    pub digest: Digest,
    pub installed_at: Timestamp,
    /// Whether `update` leaves it alone. In a project, the manifest has the last word.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    /// What verifying its signature showed at the install, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<SignatureRecord>,
}

impl InstallReceipt {
    /// The version that ranges are matched against.
    pub fn version(&self) -> Option<&str> {
        self.origin.tag_version.as_deref().or(self.metadata.version.as_deref())
    }

    /// The identity of its verified signer, as a lock records it.
    pub fn signer(&self) -> Option<Digest> {
        Some(self.signature.as_ref()?.verified.as_ref()?.identity)
    }

    /// The name of the package whose folder holds the files: the skill's plugin's, or else its own.
    pub fn package(&self) -> Name {
        self.origin
            .plugin
            .as_ref()
            .map_or_else(|| self.metadata.name.clone(), |it| it.name.of_plugin())
    }

    /// Whether this is a skill of a plugin, which has no folder, requirement or lock entry of its own.
    pub fn is_in_plugin(&self) -> bool {
        self.origin.plugin.is_some() && !self.metadata.is_plugin()
    }

    /// The skills and commands of a plugin's package. Any other package has none.
    pub fn members(&self) -> &[PluginMember] {
        self.metadata.plugin.as_ref().map_or(&[], |plugin| &plugin.members)
    }

    /// The receipt of one of this plugin's skills.
    pub fn of_member(&self, member: &PluginMember) -> Self {
        let mut metadata = member.metadata.clone();
        metadata.version = metadata.version.or(self.metadata.version.clone());
        metadata.author = metadata.author.or(self.metadata.author.clone());
        metadata.license = metadata.license.or(self.metadata.license.clone());
        let mut origin = self.origin.clone();
        origin.place = origin.place.inside(&member.folder);
        origin.tree_path = Some(self.tree_path().join(&member.folder));
        origin.plugin.iter_mut().for_each(|plugin| plugin.entry = None);
        let Self { digest, installed_at, pinned, .. } = *self;
        Self {
            metadata,
            origin,
            requirement: self.requirement.clone(),
            digest,
            installed_at,
            pinned,
            signature: member.signature.clone().or(self.signature.clone()),
        }
    }

    /// The main file of a plugin's skill, within the plugin's folder.
    pub fn path_in_plugin(&self) -> RelPath {
        let root = self.origin.plugin.as_ref().map(|it| it.root.clone()).unwrap_or_default();
        self.tree_path().below(&root).unwrap_or_default().join(&self.metadata.entry)
    }

    /// The skill's folder within its package's.
    pub fn tree_path(&self) -> RelPath {
        self.origin.tree_path.clone().unwrap_or_default()
    }

    /// Whether `author` is the skill's author, its registry, or its repository's owner.
    pub fn is_by(&self, author: &str) -> bool {
        let source = self.origin.to_string();
        let owner =
            if self.origin.commit().is_some() { source.rsplit(['/', ':']).nth(1) } else { None };
        let registry = self.origin.registry.as_ref().map(Name::as_str);
        let mut known = [self.metadata.author.as_deref(), registry, owner]
            .into_iter()
            .flatten()
            .filter_map(Name::slug);
        Name::slug(author).is_some_and(|author| known.any(|name| name == author))
    }

    /// The key of this content in the search index. The metadata is included because `reindex`
    /// picks up hand edits, which leave the digest as it was.
    pub fn key(&self) -> TextKey {
        let SkillMetadata { name, description, tokens, .. } = &self.metadata;
        let overridden = self.metadata.overrides().map(|_| self.metadata.head());
        let parts = [
            name.as_str().as_bytes(),
            description.as_bytes(),
            &tokens.to_le_bytes(),
            self.digest.as_ref(),
        ];
        Digest::of_parts(parts.into_iter().chain(overridden.as_deref().map(str::as_bytes))).short()
    }
}
