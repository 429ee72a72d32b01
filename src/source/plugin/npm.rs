//! Finds and downloads a plugin that is published as an npm package. npm itself is never run.

use std::collections::HashMap;

use base64::Engine;
use serde::Deserialize;
use sha2::{Digest, Sha512};
use url::Url;

use crate::base::error::{Error, ErrorCode, Result};
use crate::base::range::{VersionRange, highest, release};
use crate::source::FetchOptions;
use crate::source::remote::{RegistryEndpoint, web_url};
use crate::source::resolve::no_matching_version;

const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org";

/// A package in an npm registry, with the range or tag that is wanted.
#[derive(Clone)]
pub struct NpmPackage {
    name: String,
    wanted: String,
    pub registry: Url,
}

/// What the registry says of a package.
#[derive(Deserialize)]
struct Packument {
    #[serde(default, rename = "dist-tags")]
    tags: HashMap<String, String>,
    #[serde(default)]
    versions: HashMap<String, Release>,
}

/// One version of an npm package.
#[derive(Deserialize)]
struct Release {
    dist: Tarball,
}

/// The address and digest of a version's archive.
#[derive(Deserialize)]
struct Tarball {
    tarball: String,
    integrity: Option<String>,
}

impl NpmPackage {
    pub(super) fn new(name: &str, wanted: Option<&str>, registry: Option<&str>) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            wanted: wanted.unwrap_or("latest").to_owned(),
            registry: web_url(registry.unwrap_or(PUBLIC_REGISTRY))?,
        })
    }

    /// Downloads the wanted version, checks it against the registry's digest, and returns the
    /// tarball's address and bytes.
    pub fn download(&self, access: FetchOptions) -> Result<(Url, Vec<u8>)> {
        let policy = access.policy.get();
        policy.check_url(&format!(
            "{}/{}",
            self.registry.as_str().trim_end_matches('/'),
            self.name
        ))?;
        let endpoint = RegistryEndpoint::anonymous(self.registry.clone(), access.http);
        let Packument { tags, versions } = endpoint.get(&endpoint.url(&[&self.name], &[]))?;
        let numbers: Vec<_> = versions.keys().collect();
        let chosen = match tags.get(&self.wanted) {
            Some(tagged) => Some(tagged),
            None => {
                let range: VersionRange = self.wanted.parse()?;
                highest(&numbers, |it| release(Some(it)), &range.bounds).copied()
            }
        };
        let Some(Release { dist }) = chosen.and_then(|number| versions.get(number)) else {
            let mut known: Vec<_> = numbers.iter().map(|it| release(Some(it))).collect();
            known.sort_by(|a, b| b.cmp(a));
            return Err(no_matching_version(&self.name, &self.wanted, &known));
        };
        let url = web_url(&dist.tarball)?;
        policy.check_url(url.as_str())?;
        let bytes = endpoint.fetch(&url, None)?;
        let mut digests = dist.integrity.iter().flat_map(|all| all.split_whitespace());
        let actual = base64::engine::general_purpose::STANDARD.encode(Sha512::digest(&bytes));
        if digests.find_map(|it| it.strip_prefix("sha512-")).is_some_and(|it| it != actual) {
            let message = format!("{} does not have the digest that npm states", self.name);
            return Err(Error::new(ErrorCode::DigestMismatch, message)
                .hint("try again; if it keeps happening, tell the registry's owner"));
        }
        Ok((url, bytes))
    }
}
