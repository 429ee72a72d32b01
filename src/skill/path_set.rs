//! Tests whether a glob matches any of many paths, by trying it on all of them at once.
//!
//! The paths are concatenated, and the positions that a match has reached are kept in a bit set,
//! with one bit for each byte. Each part of a glob then advances 64 positions in a few
//! instructions. Nothing is compiled and nothing backtracks, so a glob costs its length times the
//! paths' length, whatever its shape. A `GlobSet` instead builds automata, which take seconds for a
//! thousand globs with several stars.

use globset::Glob;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

/// The most bytes of paths in one set, whose memory is up to 32 times that.
const CAPACITY: usize = 256 << 10;

/// The width of the hash of four bytes of text, by which most globs are ruled out unparsed.
const GRAM_BITS: u32 = 18;

/// A bit set of positions: one bit for each byte of each path, and one for each path's end.
type Positions = Vec<u64>;

/// A set of paths, indexed so that a glob can be matched against all of them at once.
pub struct PathSet {
    starts: Positions,
    ends: Positions,
    /// The different bytes in the paths, in order.
    alphabet: Vec<u8>,
    /// At `n`, the places that hold one of the first `n` bytes of the alphabet.
    below: Vec<Positions>,
    /// Set at the hash of every four bytes in a row in the paths.
    grams: Vec<bool>,
}

impl PathSet {
    /// Takes as many of `paths` as fit in one set. `None` if there are none left.
    pub fn take(paths: &mut impl Iterator<Item = String>) -> Option<Self> {
        let (mut text, mut grams) = (Vec::new(), vec![false; 1 << GRAM_BITS]);
        while text.len() < CAPACITY
            && let Some(path) = paths.next()
        {
            text.extend(path.replace(std::path::MAIN_SEPARATOR, "/").bytes().map(Some));
            text.push(None);
            gram_hashes(&path).for_each(|hash| grams[hash] = true);
        }
        if text.is_empty() {
            return None;
        }
        let nowhere = vec![0; text.len().div_ceil(64)];
        let (mut ends, mut by_byte) = (nowhere.clone(), vec![None; 256]);
        for (at, byte) in text.iter().enumerate() {
            let positions = match byte {
                Some(byte) => by_byte[usize::from(*byte)].get_or_insert_with(|| nowhere.clone()),
                None => &mut ends,
            };
            positions[at / 64] |= 1 << (at % 64);
        }
        let (mut alphabet, mut below) = (Vec::new(), vec![nowhere]);
        for (byte, positions) in (0..=u8::MAX).zip(by_byte) {
            if let Some(positions) = positions {
                below.push(union(positions, &below[alphabet.len()]));
                alphabet.push(byte);
            }
        }
        let mut starts = advance(ends.clone(), &ends);
        starts[0] |= 1;
        Some(Self { starts, ends, alphabet, below, grams })
    }

    /// Whether the glob matches at least one of the paths.
    pub fn has_match(&self, glob: &Glob) -> bool {
        if self.lacks_plain_text(glob.glob()) {
            return false;
        }
        // Following globset's own regular expression keeps its syntax and its meaning exactly.
        let mut parser = ParserBuilder::new().utf8(false).dot_matches_new_line(true).build();
        parser.parse(glob.regex()).is_ok_and(|regex| {
            let reached = self.follow(&regex, self.starts.clone());
            reached.iter().zip(&self.ends).any(|(reached, ends)| reached & ends != 0)
        })
    }

    /// Whether the glob spells out text that no path has. Only its part before any alternatives,
    /// class or escape is looked at, since there every letter is required.
    fn lacks_plain_text(&self, glob: &str) -> bool {
        let plain = glob.split(['{', '[', '\\']).next().unwrap_or_default();
        plain.split(['*', '?', '/']).flat_map(gram_hashes).any(|hash| !self.grams[hash])
    }

    /// The places where a match of `regex` can end, if it begins at one of `from`.
    fn follow(&self, regex: &Hir, from: Positions) -> Positions {
        if is_empty(&from) {
            return from;
        }
        match regex.kind() {
            // A glob's only assertions are its two anchors, which `has_match` sees to.
            HirKind::Empty | HirKind::Look(_) => from,
            HirKind::Literal(literal) => self.follow_literal(&literal.0, from),
            HirKind::Class(Class::Unicode(class)) if !class.is_ascii() => {
                // The parser makes such a class of alternatives like `{é,ü}`.
                let letters = class.iter().flat_map(|range| range.start()..=range.end());
                letters.fold(self.nowhere(), |reached, letter| {
                    let text = letter.to_string();
                    union(reached, &self.follow_literal(text.as_bytes(), from.clone()))
                })
            }
            HirKind::Class(_) => advance(from, &self.members(regex)),
            HirKind::Repetition(optional) if optional.max == Some(1) => {
                union(self.follow(&optional.sub, from.clone()), &from)
            }
            HirKind::Repetition(star) => advance_through(from, &self.members(&star.sub)),
            HirKind::Capture(group) => self.follow(&group.sub, from),
            HirKind::Concat(parts) => parts.iter().fold(from, |from, part| self.follow(part, from)),
            HirKind::Alternation(choices) => choices
                .iter()
                .fold(self.nowhere(), |all, choice| union(all, &self.follow(choice, from.clone()))),
        }
    }

    fn follow_literal(&self, bytes: &[u8], mut from: Positions) -> Positions {
        for &byte in bytes {
            if is_empty(&from) {
                break;
            }
            from = advance(from, &self.between(byte, byte));
        }
        from
    }

    /// The places whose byte is in a class. A glob's stars repeat nothing but classes of bytes.
    fn members(&self, class: &Hir) -> Positions {
        let class = match class.kind() {
            HirKind::Class(Class::Bytes(class)) => Some(class.clone()),
            HirKind::Class(Class::Unicode(class)) => class.to_byte_class(),
            _ => None,
        };
        let ranges = class.iter().flat_map(|class| class.iter());
        let positions = ranges.map(|range| self.between(range.start(), range.end()));
        positions.reduce(|all, more| union(all, &more)).unwrap_or_else(|| self.nowhere())
    }

    /// The places whose byte is from `first` to `last`, inclusive.
    fn between(&self, first: u8, last: u8) -> Positions {
        let before = &self.below[self.alphabet.partition_point(|&byte| byte < first)];
        let through = &self.below[self.alphabet.partition_point(|&byte| byte <= last)];
        through.iter().zip(before).map(|(through, before)| through & !before).collect()
    }

    fn nowhere(&self) -> Positions {
        vec![0; self.ends.len()]
    }
}

/// A multiplicative hash of every four bytes in a row.
fn gram_hashes(text: &str) -> impl Iterator<Item = usize> {
    let grams = text.as_bytes().array_windows().map(|gram| u32::from_le_bytes(*gram));
    grams.map(|gram| (gram.wrapping_mul(0x9e37_79b1) >> (u32::BITS - GRAM_BITS)) as usize)
}

fn is_empty(positions: &[u64]) -> bool {
    positions.iter().all(|&word| word == 0)
}

fn union(mut positions: Positions, more: &[u64]) -> Positions {
    positions.iter_mut().zip(more).for_each(|(word, more)| *word |= more);
    positions
}

/// Moves each place that is one of `members` forward by one, and drops the others.
fn advance(mut positions: Positions, members: &[u64]) -> Positions {
    let mut carry = 0;
    for (word, members) in positions.iter_mut().zip(members) {
        let moving = *word & members;
        (*word, carry) = (moving << 1 | carry, moving >> 63);
    }
    positions
}

/// Adds every place that can be reached through a run of `members`. Adding a bit to a run of ones
/// carries it to the end of the run, and flips each bit on the way.
fn advance_through(mut positions: Positions, members: &[u64]) -> Positions {
    let mut carry = false;
    for (word, &members) in positions.iter_mut().zip(members) {
        let sum;
        (sum, carry) = (*word & members).carrying_add(members, carry);
        *word |= sum ^ members;
    }
    positions
}

#[cfg(test)]
mod tests {
    use globset::GlobSet;
    use proptest::prelude::*;

    use super::*;

    const GLOB: &str = r"(a|b|aaaa|\.a\.a|éü|é|\.|/|\*|\*|\?|/\*\*/|/\*\*|\[a-c\]|\[!a\]|\[é/\]|\\\*|\{a,b\}|\{é,ü\}|\{ab,a\*,\}|\{a/\*\*,\{b,\?\.\}\}){1,5}";
    const PATH: &str = "(([ab]{1,2}|a{60,140}|[.é*\n]b)/){0,3}(a|b|é|ü|\\.a|\\*){1,3}";

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn a_glob_matches_what_globset_says(
            pattern in GLOB,
            paths in prop::collection::vec(PATH, 24),
        ) {
            let glob = crate::base::glob::over_components(&format!("**/{pattern}")).unwrap();
            let compiled = GlobSet::new([&glob]).unwrap();
            let has_match = |paths: &[String]| {
                PathSet::take(&mut paths.iter().cloned()).is_some_and(|set| set.has_match(&glob))
            };
            let (matches, others): (Vec<_>, Vec<_>) =
                paths.into_iter().partition(|path| compiled.is_match(path));
            prop_assert!(!has_match(&others));
            for (n, path) in matches.into_iter().enumerate() {
                let mut paths = others.clone();
                paths.insert(n % (others.len() + 1), path);
                prop_assert!(has_match(&paths), "{paths:?}");
            }
        }
    }
}
