//! A skill as a store returns it, and the checks on whether it may be used.

use std::path::{Path, PathBuf};

use super::{InstallReceipt, StoreScope};
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::name::Name;
use crate::search::IndexedText;
use crate::skill::metadata::SkillMetadata;
use crate::skill::requirement::Requirement;
use crate::skill::{bundle, limits};

/// A skill in a store: its receipt, its folder and whether it is enabled.
#[derive(Debug, Clone)]
pub struct InstalledSkill {
    pub receipt: InstallReceipt,
    pub enabled: bool,
    /// Why the policy forbids it, if it does. It is then not enabled.
    pub forbidden: Option<String>,
    pub scope: StoreScope,
    /// The folder that holds the skill's main file. It may lie deeper in [`Self::tree`].
    pub folder: PathBuf,
}

impl InstalledSkill {
    /// The metadata recorded in the receipt.
    pub fn metadata(&self) -> &SkillMetadata {
        &self.receipt.metadata
    }

    /// The name that the skill is installed under.
    pub fn name(&self) -> &Name {
        &self.receipt.metadata.name
    }

    /// The folder of everything that was installed with the skill, beyond which nothing is served.
    pub fn tree(&self) -> &Path {
        self.folder
            .ancestors()
            .nth(self.receipt.tree_path().parts().count())
            .unwrap_or(&self.folder)
    }

    /// The folder of the plugin that this is, or belongs to.
    pub fn plugin_root(&self) -> Option<PathBuf> {
        Some(self.receipt.origin.plugin.as_ref()?.root.under(self.tree()))
    }

    /// Whether a model is told of the skill.
    pub fn is_offered(&self) -> bool {
        self.enabled && !self.metadata().user_only
    }

    /// Whether the skill's main file has no bytes left, as a crash or a full disk can leave it.
    pub fn is_damaged(&self) -> bool {
        self.metadata()
            .entry
            .under(&self.folder)
            .metadata()
            .is_ok_and(|it| it.is_file() && it.len() == 0)
    }

    /// The error for a skill that [is damaged](Self::is_damaged).
    pub fn damage(&self) -> Error {
        let SkillMetadata { name, entry, .. } = self.metadata();
        let remedy = match self.receipt.requirement {
            Some(Requirement::Own) => "write the file again, or remove the skill",
            _ => "`spm doctor --fix` restores it, and keeps a backup",
        };
        Error::new(ErrorCode::InvalidSkill, format!("`{name}` is damaged: its {entry} is empty"))
            .hint(remedy)
    }

    /// The text that search indexes for the skill. A main file that is too large is left out.
    pub fn searchable(&self) -> Result<IndexedText> {
        let read =
            bundle::read_stored(&self.folder, &self.metadata().entry, limits::SKILL_MD_BYTES);
        let skill_md = match read {
            Err(error) if error.code == ErrorCode::LimitExceeded => None,
            read => read?,
        };
        Ok(self.metadata().searchable(&skill_md.unwrap_or_default()))
    }

    /// Fails if the policy forbids the skill.
    pub fn require_allowed(&self) -> Result<()> {
        let Some(reason) = &self.forbidden else { return Ok(()) };
        Err(Error::new(
            ErrorCode::PolicyDenied,
            format!("the policy forbids `{}`: {reason}", self.name()),
        )
        .hint("do without it, or ask that file's owner to change the rule"))
    }

    /// Fails if the skill is disabled or forbidden.
    pub fn require_enabled(&self) -> Result<()> {
        self.require_allowed()?;
        if self.enabled {
            return Ok(());
        }
        let name = self.name();
        Err(Error::new(ErrorCode::SkillDisabled, format!("`{name}` is disabled")).hint(format!(
            "the user can run `spm enable {name}`, with --here if this project disables it"
        )))
    }
}
