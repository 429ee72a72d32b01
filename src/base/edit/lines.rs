//! Converts line endings for the editors, which see only `\n`, and restores them afterwards.

use similar::DiffTag;

use crate::base::diff;

/// Ends every line, including the last, with `\n`.
pub fn normalise(text: &str) -> String {
    text.lines().flat_map(|line| [line, "\n"]).collect()
}

/// Gives `edited` the line endings of `original`. Unchanged lines keep their own ending, and new
/// lines take the more common one.
pub fn restore(original: &str, edited: &str) -> String {
    let crlf = original.matches("\r\n").count() * 2 > original.matches('\n').count();
    let usual = if crlf { "\r\n" } else { "\n" };
    let (old, new): (Vec<_>, Vec<_>) = (original.lines().collect(), edited.lines().collect());
    let old_endings: Vec<&str> = original
        .split_inclusive('\n')
        .zip(&old)
        .map(|(whole, line)| &whole[line.len()..])
        .collect();

    let mut endings = vec![usual; new.len()];
    for op in diff::edits(&old, &new) {
        if op.tag() != DiffTag::Insert {
            for (from, to) in op.old_range().zip(op.new_range()) {
                if !old_endings[from].is_empty() {
                    endings[to] = old_endings[from];
                }
            }
        }
    }
    if let (Some(&""), Some(last)) = (old_endings.last(), endings.last_mut()) {
        *last = "";
    }
    new.into_iter().zip(endings).flat_map(|(line, ending)| [line, ending]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_endings_and_a_missing_last_one_survive() {
        let original = "a\r\nb\nc\r\nd";
        assert_eq!(restore(original, &normalise(original)), original);
        assert_eq!(restore(original, "a\nnew\nb\nc\nd\nlast\n"), "a\r\nnew\r\nb\nc\r\nd\r\nlast");
    }
}
