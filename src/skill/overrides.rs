//! The user's own values for a skill's fields, which `spm set` records beside its files.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::metadata::items;
use super::yaml::YamlNode;
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::{glob, text};

const KEYS: [&str; 5] = ["trigger", "tags", "priority", "file_patterns", "model_invocable"];
const LONGEST_VALUE: usize = 4096;

/// Values for the fields that a user may override. `None` leaves a field as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SkillOverrides {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_patterns: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_invocable: Option<bool>,
}

/// The overrides in force for a skill, with the skill's own values, which unsetting brings back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AppliedOverrides {
    pub chosen: SkillOverrides,
    pub declared: SkillOverrides,
}

impl SkillOverrides {
    /// Whether nothing is overridden.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Applies one `KEY=VALUE` as the user typed it. An empty value unsets the key.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        let (key, value) = assignment.split_once('=').unwrap_or((assignment, ""));
        text::check_length(key, value, LONGEST_VALUE, "shorten it")?;
        let value = Some(text::one_line(value)).filter(|value| !value.is_empty());
        let list = |value: &String| items(&YamlNode::Text(value.clone()), ",");
        let invalid = |value: &str, expected: &str| {
            Error::new(ErrorCode::InvalidArgument, format!("`{value}` is not a value of {key}"))
                .hint(format!("use {expected}, or nothing to unset it"))
        };
        match key.trim().replace('-', "_").as_str() {
            "trigger" => self.trigger = value,
            "tags" => self.tags = value.as_ref().map(list),
            "file_patterns" => {
                let patterns = value.as_ref().map(list);
                if let Some(bad) = patterns.iter().flatten().find(|it| glob::over_text(it).is_err())
                {
                    return Err(invalid(bad, "globs such as `*.pdf`"));
                }
                self.file_patterns = patterns;
            }
            "priority" => {
                let parse = |value: String| {
                    let priority = value.parse().ok().filter(|priority| *priority <= 100);
                    priority.ok_or_else(|| invalid(&value, "a number from 0 to 100"))
                };
                self.priority = value.map(parse).transpose()?;
            }
            "model_invocable" => {
                let parse = |value: String| {
                    value.to_lowercase().parse().map_err(|_| invalid(&value, "`true` or `false`"))
                };
                self.model_invocable = value.map(parse).transpose()?;
            }
            _ => {
                return Err(Error::new(
                    ErrorCode::InvalidArgument,
                    format!("`{key}` cannot be set"),
                )
                .hint(format!("the keys are {}", KEYS.join(", "))));
            }
        }
        Ok(())
    }
}

/// Writes the overrides as they would be typed.
impl fmt::Display for SkillOverrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = [
            self.trigger.clone(),
            self.tags.as_ref().map(|tags| tags.join(",")),
            self.priority.map(|priority| priority.to_string()),
            self.file_patterns.as_ref().map(|patterns| patterns.join(",")),
            self.model_invocable.map(|invocable| invocable.to_string()),
        ];
        let typed = |(key, value): (&str, Option<String>)| {
            Some(format!("{key}={}", text::shell_word(&value?)))
        };
        f.write_str(&KEYS.into_iter().zip(values).filter_map(typed).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::skill::metadata::SkillMetadata;

    #[test]
    fn unsetting_brings_back_what_the_skill_says() {
        let declared = SkillMetadata::of("name: tides\ndescription: Tide times.\ntags: [sea]");
        let (mut metadata, mut chosen) = (declared.clone(), SkillOverrides::default());
        for assignment in
            ["trigger=Moon phases", "tags=a, b", "file_patterns=*.{x,y},z", "priority=9"]
        {
            chosen.assign(assignment).unwrap();
            metadata.set_overrides(chosen.clone());
        }
        assert_eq!((metadata.trigger().as_str(), metadata.priority), ("Moon phases", 9));
        assert_eq!(metadata.file_patterns, ["*.{x,y}", "z"]);
        chosen.assign("tags=").unwrap();
        metadata.set_overrides(chosen);
        assert_eq!(metadata.tags, ["sea"]);
        metadata.set_overrides(SkillOverrides::default());
        assert_eq!(metadata.trigger(), declared.trigger());
    }

    #[test]
    fn a_bad_key_or_value_is_refused() {
        for assignment in ["name=x", "priority=101", "model_invocable=maybe", "file_patterns=[a"] {
            assert!(SkillOverrides::default().assign(assignment).is_err(), "{assignment}");
        }
    }
}
