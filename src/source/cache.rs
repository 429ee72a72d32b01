//! Projects' skills by digest, one file each, so that a restore needs no network.
//!
//! A file is the skill's [`Listing`] as one line of JSON, then the files' bytes in its order.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Source;
use super::opened::{Fetched, Opened};
use super::tree::{File, InMemory};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::name::Name;
use crate::base::path::RelPath;
use crate::skill::listing::Listing;
use crate::skill::origin::Origin;

pub struct SkillCache(pub PathBuf);

impl SkillCache {
    pub fn new(cache: &Path) -> Self {
        Self(cache.join("skills-1"))
    }

    /// Keeps the skill whose files are in `folder`.
    pub fn put(&self, listing: &Listing, folder: &Path) -> Result<()> {
        let path = self.0.join(listing.digest().hex());
        if path.exists() {
            return Ok(());
        }
        fs_err::create_dir_all(&self.0)?;
        let mut packed = std::io::BufWriter::new(tempfile::NamedTempFile::new_in(&self.0)?);
        writeln!(packed, "{}", serde_json::to_string(listing)?)?;
        for file in listing.0.keys() {
            packed.write_all(&fs_err::read(file.under(folder))?)?;
        }
        let packed = packed.into_inner().map_err(std::io::IntoInnerError::into_error)?;
        Ok(packed.persist(path).map(drop).map_err(|failure| failure.error)?)
    }

    /// `None` if the skill is not here. A damaged copy is thrown away.
    pub fn get(&self, name: &Name, digest: Digest, origin: &Origin) -> Option<Fetched> {
        let path = self.0.join(digest.hex());
        let Some(tree) = unpack(&std::fs::read(&path).ok()?, digest) else {
            tracing::warn!(
                "{} is damaged; removing it: {:?}",
                path.display(),
                std::fs::remove_file(&path)
            );
            return None;
        };
        let opened = Opened::new(Source::new(tree, name.to_string(), origin.place.clone())).ok()?;
        Some(Fetched {
            origin: origin.clone(),
            ..opened.skill(Some(&RelPath::default()), name).ok()?
        })
    }
}

fn unpack(packed: &[u8], digest: Digest) -> Option<InMemory> {
    let (line, mut rest) = packed.split_at(memchr::memchr(b'\n', packed)? + 1);
    let listing: Listing = serde_json::from_slice(line).ok()?;
    (listing.digest() == digest).then_some(())?;
    let files = listing.0.into_iter().map(|(path, state)| {
        let bytes = rest.split_off(..usize::try_from(state.size).ok()?)?;
        (Digest::of(bytes) == state.digest)
            .then(|| (path, File { bytes: bytes.to_vec(), executable: state.executable }))
    });
    files.collect()
}
