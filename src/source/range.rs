//! Version ranges as npm reads them. The `semver` crate has Cargo's dialect, in which `1.2.3`
//! means `^1.2.3` and `||` is an error.

use std::fmt;
use std::str::FromStr;

use semver::{Comparator, Version, VersionReq};

use crate::base::error::{Code, Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct Range {
    written: String,
    alternatives: Vec<VersionReq>,
}

/// Reads a version as skills write them: `1.10` is 1.10.0, and `v2` is 2.0.0.
pub fn version(text: &str) -> Option<Version> {
    let text = text.trim().trim_start_matches(['v', 'V']);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let padding = ".0".repeat(2usize.saturating_sub(numbers.matches('.').count()));
    format!("{numbers}{padding}{suffix}").parse().ok()
}

impl Range {
    pub fn is_any(&self) -> bool {
        self.alternatives.iter().any(|alternative| alternative.comparators.is_empty())
    }

    pub fn matches(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|alternative| alternative.matches(version))
    }

    /// Whether a skill with this `version` field will do. One without a version suits only `*`.
    pub fn accepts(&self, written: Option<&str>) -> bool {
        self.is_any() || written.and_then(version).is_some_and(|version| self.matches(&version))
    }
}

impl FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let alternatives =
            text.split("||").map(alternative).collect::<Option<_>>().ok_or_else(|| {
                Error::new(Code::InvalidArgument, format!("`{text}` is not a version range"))
                    .hint("write one such as 1.2.3, ^1.2, ~1.2.3, '>=1 <2' or '1 || 2'")
            })?;
        Ok(Self { written: text.trim().to_owned(), alternatives })
    }
}

fn alternative(text: &str) -> Option<VersionReq> {
    let text = match text.split_once(" - ") {
        Some((low, high)) => format!(">={low} <={high}"),
        None => text.replace(',', " "),
    };
    let (mut comparators, mut operator) = (Vec::new(), "");
    for word in text.split_whitespace() {
        let bound = word.trim_start_matches(['<', '>', '=', '^', '~']);
        if bound.len() < word.len() {
            operator = &word[..word.len() - bound.len()];
        }
        if !bound.is_empty() {
            comparators.extend(comparator(std::mem::take(&mut operator), bound)?);
        }
    }
    operator.is_empty().then_some(VersionReq { comparators })
}

/// `Some(None)` for a bound that every version meets.
fn comparator(operator: &str, bound: &str) -> Option<Option<Comparator>> {
    let mut bound = bound.strip_prefix(['v', 'V']).unwrap_or(bound);
    while let Some(shorter) = [".x", ".X", ".*"].iter().find_map(|any| bound.strip_suffix(any)) {
        bound = shorter;
    }
    if matches!(bound, "*" | "x" | "X" | "latest") {
        return (!matches!(operator, "<" | ">")).then_some(None);
    }
    let operator = match operator {
        "" => "=",
        "~>" => "~",
        other => other,
    };
    format!("{operator}{bound}").parse().ok().map(Some)
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_mean_what_they_mean_to_npm() {
        for (range, inside, outside) in [
            ("1.2.3", "1.2.3", "1.2.4"),
            ("1.2", "1.2.9", "1.3.0"),
            ("1.x", "1.10", "2.0.0"),
            ("^1.2", "1.9.0", "2.0.0"),
            ("^0.2.1", "0.2.5", "0.3.0"),
            ("~1.2.3", "1.2.9", "1.3.0"),
            (">= 1 <2", "v1.5", "2.0.0"),
            ("1.0.0 - 2.3", "2.3.9", "2.4.0"),
            ("^1 || ^3", "3.1.0", "2.0.0"),
            ("^1.0.0", "1.1.0", "1.1.0-beta.1"),
        ] {
            let parsed: Range = range.parse().unwrap();
            assert!(parsed.accepts(Some(inside)) && !parsed.accepts(Some(outside)), "{range}");
        }
        assert!("*".parse::<Range>().unwrap().accepts(None));
        assert!(["main", ">=", "^^1", "1.2.3.4"].iter().all(|text| text.parse::<Range>().is_err()));
    }
}
