//! Parses globs, so that one in a shared file means the same on every system.
//!
//! By default globset takes a backslash for a separator on Windows, and for an escape elsewhere.

use globset::{Error, Glob, GlobBuilder};

/// Parses a glob whose `*` and `?` match any character, even `/`.
pub fn over_text(pattern: &str) -> Result<Glob, Error> {
    builder(pattern).build()
}

/// Parses a glob whose `*` and `?` stay within one component of a path.
pub fn over_components(pattern: &str) -> Result<Glob, Error> {
    builder(pattern).literal_separator(true).build()
}

#[expect(clippy::disallowed_methods)]
fn builder(pattern: &str) -> GlobBuilder<'_> {
    let mut builder = GlobBuilder::new(pattern);
    builder.backslash_escape(true);
    builder
}
