//! Records how a client's file was laid out before spm's entry was added.
//!
//! The file alone cannot show this: an empty list of servers may be the user's or spm's. A receipt
//! holds only layout, never the file's values.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use similar::DiffTag;

use super::file::ConfigFile;
use crate::base::diff;
use crate::base::digest::Digest;
use crate::base::env::Dirs;
use crate::base::error::{IfFound, Result};
use crate::base::format;
use crate::base::text::shared_ends;
use crate::base::user_file;

const FORMAT_VERSION: u64 = 1;

/// The record of one connect, with which disconnecting restores the file's original layout.
#[derive(Debug, Serialize, Deserialize)]
pub struct ConnectReceipt {
    version: u64,
    /// How many of the keys that lead to the entry were already there.
    pub parents_found: usize,
    /// How many components of the file's path, counted from its end, did not exist.
    pub steps_created: usize,
    /// The digest of the text that removing the entry leaves, if nothing else is edited meanwhile.
    removed: Digest,
    /// The edits that turn that text into the original.
    splices: Vec<Splice>,
}

/// An edit that replaces a range of characters with a text.
#[derive(Debug, Serialize, Deserialize)]
struct Splice {
    start: usize,
    end: usize,
    text: String,
}

impl ConnectReceipt {
    /// Records the difference between the `original` text and the text with the entry `removed`.
    pub fn new(parents_found: usize, steps_created: usize, removed: &str, original: &str) -> Self {
        let mut splices = Vec::new();
        if removed != original {
            let (start, end) = shared_ends(removed, original);
            let skipped = removed[..start].chars().count();
            let [old, new] = [removed, original].map(|text| {
                text[start..text.len() - end].split_inclusive(|_: char| true).collect::<Vec<_>>()
            });
            for op in diff::edits(&old, &new) {
                if let (DiffTag::Delete | DiffTag::Insert | DiffTag::Replace, from, to) =
                    op.as_tag_tuple()
                {
                    let text = new[to].concat();
                    splices.push(Splice {
                        start: skipped + from.start,
                        end: skipped + from.end,
                        text,
                    });
                }
            }
        }
        let removed = Digest::of(removed);
        Self { version: FORMAT_VERSION, parents_found, steps_created, removed, splices }
    }

    /// Gives back the original layout, unless the rest of the file has been edited since.
    pub fn restore(&self, mut text: String) -> String {
        if self.splices.is_empty() || Digest::of(&text) != self.removed {
            return text;
        }
        let offset = |text: &str, characters: usize| {
            let mut rest = text.chars();
            characters.checked_sub(1).and_then(|last| rest.nth(last));
            text.len() - rest.as_str().len()
        };
        // Later ranges are replaced first, so that earlier ones stay valid.
        for splice in self.splices.iter().rev() {
            let start = offset(&text, splice.start);
            let length = offset(&text[start..], splice.end.saturating_sub(splice.start));
            text.reserve_exact(splice.text.len());
            text.replace_range(start..start + length, &splice.text);
        }
        text
    }

    /// Reads the receipt for the file `config`. A damaged one counts as absent, since the only harm
    /// is that disconnecting cleans up less.
    pub fn load(dirs: &Dirs, config: &ConfigFile) -> Result<Option<Self>> {
        format::read_json(&location(dirs, config)?, FORMAT_VERSION)
    }

    /// Stores this as the receipt for the file `config`.
    pub fn save(&self, dirs: &Dirs, config: &ConfigFile) -> Result<()> {
        user_file::replace(&location(dirs, config)?, &serde_json::to_vec(self)?)
    }

    /// Deletes the receipt for the file `config`, if there is one.
    pub fn discard(dirs: &Dirs, config: &ConfigFile) -> Result<()> {
        fs_err::remove_file(location(dirs, config)?).if_found()?;
        Ok(())
    }
}

impl ConfigFile<'_> {
    /// When this user's spm last wrote its entry to the file, if it has.
    pub fn connected_at(&self, dirs: &Dirs) -> Option<std::time::SystemTime> {
        location(dirs, self).ok()?.metadata().ok()?.modified().ok()
    }
}

fn location(dirs: &Dirs, config: &ConfigFile) -> Result<PathBuf> {
    let key =
        Digest::of(user_file::follow_links(&config.path)?.as_os_str().as_encoded_bytes()).short();
    Ok(dirs.data.join("connections").join(format!("{key:x}{}.json", config.entry.receipt_suffix())))
}
