//! Names that are safe to use as one folder name on every system.

use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The longest name. It leaves space for a suffix within the 255 bytes that file systems allow.
const MAX_BYTES: usize = 200;

/// What sets a plugin's package apart from a skill of the same name. No slug has a dot.
const PLUGIN_SUFFIX: &str = ".plugin";

/// A validated name: lower-case letters and digits of any script, joined by single hyphens.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// Normalises `text` into a name. Returns `None` if it has no letter or digit.
    pub fn slug(text: &str) -> Option<Self> {
        // A server reads a thousand stored names as it starts, and those are slugs already.
        if is_ascii_slug(text) {
            return Some(Self(text.to_owned()));
        }
        if text.is_ascii() {
            return Self::from_lower_case(text.chars().map(|c| c.to_ascii_lowercase()));
        }
        Self::from_lower_case(text.nfkc().flat_map(char::to_lowercase).nfkc())
    }

    fn from_lower_case(text: impl Iterator<Item = char>) -> Option<Self> {
        let mut slug = String::new();
        let mut in_word = false;
        for c in text {
            let belongs = c.is_alphanumeric() || (in_word && is_combining_mark(c));
            if belongs {
                if slug.len() + c.len_utf8() >= MAX_BYTES {
                    break;
                }
                if !in_word && !slug.is_empty() {
                    slug.push('-');
                }
                slug.push(c);
            }
            in_word = belongs;
        }
        (!slug.is_empty()).then_some(Self(slug))
    }

    /// The name under which the plugin of this name is stored.
    pub fn of_plugin(&self) -> Self {
        Self(format!("{self}{PLUGIN_SUFFIX}"))
    }

    /// The plugin's own name, if this is one that [`Self::of_plugin`] made.
    pub fn plugin(&self) -> Option<Self> {
        self.0.strip_suffix(PLUGIN_SUFFIX).map(|name| Self(name.to_owned()))
    }

    /// What a typed name may mean, likeliest first: a skill, or a plugin with or without its suffix.
    pub fn readings(typed: &str) -> impl Iterator<Item = Self> + use<> {
        let skill = Self::slug(typed);
        [Self::stored(typed), skill.clone(), skill.as_ref().map(Self::of_plugin)]
            .into_iter()
            .flatten()
    }

    /// Reads a name that spm stored, which may be a plugin's.
    fn stored(text: &str) -> Option<Self> {
        match text.strip_suffix(PLUGIN_SUFFIX) {
            Some(plugin) => Some(Self::slug(plugin)?.of_plugin()),
            None => Self::slug(text),
        }
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name whose [`folder`](Self::folder) this is, if any.
    pub fn of_folder(folder: &str) -> Option<Self> {
        Self::stored(folder).filter(|name| name.folder() == folder)
    }

    /// The folder name to use: the name itself, with `_` added if Windows reserves it for a device.
    pub fn folder(&self) -> String {
        let numbered = |prefix| {
            let rest = self.0.strip_prefix(prefix);
            rest.is_some_and(|digit| digit.len() == 1 && digit.as_bytes()[0].is_ascii_digit())
        };
        let reserved = matches!(self.as_str(), "con" | "prn" | "aux" | "nul");
        if reserved || numbered("com") || numbered("lpt") {
            format!("{self}_")
        } else {
            self.0.clone()
        }
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::stored(&text).ok_or_else(|| no_name(&text))
    }
}

impl std::str::FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::slug(text).ok_or_else(|| no_name(text))
    }
}

fn is_ascii_slug(text: &str) -> bool {
    let is_word = |word: &[u8]| {
        !word.is_empty() && word.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
    };
    text.len() < MAX_BYTES && text.as_bytes().split(|byte| *byte == b'-').all(is_word)
}

fn no_name(text: &str) -> String {
    format!("`{text}` has no letter or digit to be a name")
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl rusqlite::ToSql for Name {
    fn to_sql(&self, column: rusqlite::types::Assign) -> rusqlite::Result<()> {
        self.0.to_sql(column)
    }
}

impl rusqlite::types::FromSql for Name {
    fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
        Self::stored(value.as_str()?).ok_or(rusqlite::types::FromSqlError::InvalidType)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn slugs_keep_letters_of_every_script() {
        for (text, slug) in [
            ("Garden Bird Guide", "garden-bird-guide"),
            ("../../etc/passwd", "etc-passwd"),
            ("天気", "天気"),
            ("हिन्दी", "हिन्दी"),
            ("cafe\u{301}", "café"),
            ("ＡＢＣ__x", "abc-x"),
            ("-a--1-", "a-1"),
            (&"a".repeat(MAX_BYTES), &"a".repeat(MAX_BYTES - 1)),
        ] {
            assert_eq!(Name::slug(text).unwrap().as_str(), slug);
        }
        assert_eq!(Name::slug("../ -"), None);
    }

    #[test]
    fn device_names_get_another_folder() {
        assert_eq!(Name::slug("CON").unwrap().folder(), "con_");
        assert_eq!(Name::slug("com1").unwrap().folder(), "com1_");
        assert_eq!(Name::slug("comet").unwrap().folder(), "comet");
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]
        #[test]
        fn a_slug_is_one_stable_path_component(text in "\\PC{0,300}") {
            if let Some(name) = Name::slug(&text) {
                prop_assert!(!name.as_str().contains(['/', '\\', '.', ':']));
                prop_assert!(name.as_str().len() <= MAX_BYTES);
                prop_assert_eq!(Name::slug(name.as_str()), Some(name));
            }
        }
    }
}
