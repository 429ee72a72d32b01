//! Compares and merges versions of one of a skill's files.

use crate::base::path::RelPath;
use crate::base::{diff, text};

/// A unified diff of one file, or a line that says why there is none.
pub fn unified(path: &RelPath, before: &[u8], after: &[u8]) -> String {
    match (text::decode(before), text::decode(after)) {
        (Ok(before), Ok(after)) if before != after => {
            diff::unified([&format!("a/{path}"), &format!("b/{path}")], &before, &after)
        }
        _ => format!("{path} differs in its mode, or in bytes that are not text\n"),
    }
}

/// Merges two edits of `base`, line by line. Returns `None` if they conflict or are not text.
///
/// An editor may have changed every line's ending, so endings do not count. The result has those of
/// `theirs`.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let lines = |bytes| Some(text::decode(bytes).ok()?.replace("\r\n", "\n"));
    let merged = diffy::merge(&lines(base)?, &lines(ours)?, &lines(theirs)?).ok()?;
    let has_crlf = text::decode(theirs).ok()?.contains("\r\n");
    Some(if has_crlf { merged.replace('\n', "\r\n") } else { merged }.into_bytes())
}
