//! Finds the differences between two texts, and writes them as a unified diff.

use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::{ChangeTag, DiffOp};

use super::text::shared_ends;

/// How long to look for the shortest diff. After that, what is left counts as replaced.
const LONGEST_SEARCH: Duration = Duration::from_secs(2);
const CONTEXT_LINES: usize = 3;

/// Returns the edits that turn one list of lines, or other pieces of text, into another.
///
/// It calls Myers's algorithm directly. `similar`'s own entry points compile all six of its
/// algorithms for each type of input, which comes to over a megabyte of code.
pub fn edits(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut found = Compact::new(Replace::new(Capture::new()), old, new);
    let deadline = Some(Instant::now() + LONGEST_SEARCH);
    let Ok(()) = myers::diff_deadline(&mut found, old, 0..old.len(), new, 0..new.len(), deadline);
    found.into_inner().into_inner().into_ops()
}

/// Returns the unified diff of two texts under the given names, which is empty if they are equal.
pub fn unified([from, to]: [&str; 2], before: &str, after: &str) -> String {
    let (skipped, texts) = around_changes(before, after);
    let [old, new] = texts.map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut hunks = String::new();
    for hunk in similar::group_diff_ops(edits(&old, &new), CONTEXT_LINES) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let [old_lines, new_lines] = [DiffOp::old_range, DiffOp::new_range]
            .map(|side| line_range(skipped + side(first).start, skipped + side(last).end));
        hunks += &format!("@@ -{old_lines} +{new_lines} @@\n");
        for change in hunk.iter().flat_map(|edit| edit.iter_changes(&old[..], &new[..])) {
            let sign = match change.tag() {
                ChangeTag::Equal => " ",
                ChangeTag::Delete => "-",
                ChangeTag::Insert => "+",
            };
            hunks.extend([sign, change.value()]);
            if !hunks.ends_with('\n') {
                hunks += "\n\\ No newline at end of file\n";
            }
        }
    }
    if hunks.is_empty() { hunks } else { format!("--- {from}\n+++ {to}\n{hunks}") }
}

/// Cuts both texts to the lines near their differences, since a file may be large. Also returns
/// how many lines were cut from the start.
fn around_changes<'a>(before: &'a str, after: &'a str) -> (usize, [&'a str; 2]) {
    let (start, end) = shared_ends(before, after);
    // Keep one line more than the context, for the line in which the change begins or ends.
    let start =
        before[..start].rmatch_indices('\n').nth(CONTEXT_LINES + 1).map_or(0, |it| it.0 + 1);
    let mut breaks_after = before[before.len() - end..].match_indices('\n');
    let end = breaks_after.nth(CONTEXT_LINES + 1).map_or(0, |it| end - it.0 - 1);
    let skipped = before[..start].matches('\n').count();
    (skipped, [before, after].map(|text| &text[start..text.len() - end]))
}

/// Writes lines that are counted from zero as a hunk's header does. An empty range is named after
/// the line before it.
fn line_range(start: usize, end: usize) -> String {
    match end - start {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        count => format!("{},{count}", start + 1),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_hunk_is_numbered_as_in_the_whole_file() {
        let before: String = (1..=20).map(|line| format!("{line}\n")).collect();
        assert_eq!(
            unified(["a", "b"], &before, &before.replace("20\n", "end")),
            "--- a\n+++ b\n@@ -17,4 +17,4 @@\n 17\n 18\n 19\n-20\n+end\n\\ No newline at end of file\n"
        );
        assert_eq!(unified(["a", "b"], "", "new\n"), "--- a\n+++ b\n@@ -0,0 +1 @@\n+new\n");
        assert_eq!(unified(["a", "b"], &before, &before), "");
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]
        #[test]
        fn another_library_can_apply_the_diff(parts in prop::array::uniform5("([abé]\n){0,12}c?")) {
            let [start, old, middle, new, end] = parts;
            let (before, after) =
                (format!("{start}{old}{middle}{end}"), format!("{start}{middle}{new}{end}"));
            let diff = unified(["a", "b"], &before, &after);
            let patch = diffy::Patch::from_str(&diff).unwrap();
            prop_assert_eq!(diffy::apply(&before, &patch).unwrap(), after);
        }
    }
}
