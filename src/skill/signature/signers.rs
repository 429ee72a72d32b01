//! The signers that the user trusts, in `trust.toml` beside their settings.

use std::collections::{BTreeMap, HashMap};
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Deserialize;

use super::VerifiedSigner;
use super::bundle::BundleSigner;
use super::keys::{Certificate, PublicKey};
use crate::base::digest::Digest;
use crate::base::edit::read_toml;
use crate::base::env::Dirs;
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::format;
use crate::base::lock::hold;
use crate::base::name::Name;
use crate::skill::policy::SourcePattern;

const FORMAT_VERSION: u64 = 1;

/// Every trusted signer. There is none until the user adds one.
#[derive(Default)]
pub struct TrustedSigners {
    pub file: PathBuf,
    signers: Vec<TrustedSigner>,
}

/// A public key, or root certificates, that the user trusts under a name.
pub struct TrustedSigner {
    pub name: Name,
    pub key: Option<PublicKey>,
    pub roots: Vec<Certificate>,
    /// If there are any, it is trusted for these sources only, and they must be signed by it.
    pub scopes: Vec<SourcePattern>,
    /// The scopes as they are written.
    pub sources: Vec<String>,
    /// The answers for the chains seen so far. A publisher signs all its skills with one chain.
    chains: Mutex<HashMap<Digest, Option<(VerifiedSigner, PublicKey)>>>,
}

/// The contents of `trust.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TrustToml {
    version: u64,
    signers: BTreeMap<Name, SignerToml>,
}

/// One signer in `trust.toml`: a key or a root certificate, and the sources it signs for.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SignerToml {
    key: Option<String>,
    certificate: Option<String>,
    #[serde(default, rename = "for")]
    sources: Vec<String>,
}

impl TrustedSigners {
    /// The path of `trust.toml`.
    pub fn file(dirs: &Dirs) -> PathBuf {
        dirs.config.join("trust.toml")
    }

    /// Reads the file. A missing one trusts nobody.
    pub fn read(file: &Path) -> Result<Self> {
        let TrustToml { version, signers } = read_toml(file)?;
        format::require_known(file.display(), version, FORMAT_VERSION)?;
        let scope = |written: &String| {
            SourcePattern::parse(written, file.parent().unwrap_or(file), None)
                .map_err(|cause| Error::new(ErrorCode::InvalidConfig, cause))
        };
        let signer = |name: &Name, entry: SignerToml| {
            Ok(TrustedSigner {
                name: name.clone(),
                key: entry.key.as_deref().map(PublicKey::from_pem).transpose()?,
                roots: entry
                    .certificate
                    .as_deref()
                    .map_or(Ok(Vec::new()), Certificate::all_from_pem)?,
                scopes: entry.sources.iter().map(scope).collect::<Result<_>>()?,
                sources: entry.sources,
                chains: Mutex::default(),
            })
        };
        let signers = signers.into_iter().map(|(name, entry)| {
            signer(&name, entry)
                .map_err(|error: Error| error.about(format_args!("{}: `{name}`", file.display())))
        });
        Ok(Self { file: file.to_owned(), signers: signers.collect::<Result<_>>()? })
    }

    /// The signers, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = &TrustedSigner> {
        self.signers.iter()
    }

    /// Whether nobody is trusted.
    pub fn is_empty(&self) -> bool {
        self.signers.is_empty()
    }

    /// Whether any source must be signed by one of them.
    pub fn has_scopes(&self) -> bool {
        self.iter().any(|signer| !signer.scopes.is_empty())
    }
}

impl Hash for TrustedSigners {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for signer in self.iter() {
            (&signer.name, &signer.sources, Vec::from_iter(signer.keys())).hash(state);
        }
    }
}

impl TrustedSigner {
    /// The digests of its key and of its certificates' keys.
    pub fn keys(&self) -> impl Iterator<Item = Digest> {
        self.key.iter().chain(self.roots.iter().map(|root| &root.key)).map(PublicKey::digest)
    }

    /// Whether one of [`Self::keys`] is this one.
    pub fn has_key(&self, key: Digest) -> bool {
        self.keys().any(|own| own == key)
    }

    /// If this signer vouches for whom a bundle names: who that is, and the key that must have signed.
    pub(super) fn recognise(&self, claimed: &BundleSigner) -> Option<(VerifiedSigner, PublicKey)> {
        let name = self.name.clone();
        match claimed {
            BundleSigner::KeyHint(hint) => {
                let key = self.key.clone().filter(|key| key.hint() == *hint)?;
                Some((VerifiedSigner { name, key: key.digest(), identity: key.digest() }, key))
            }
            BundleSigner::Chain(chain) => {
                let verify = || {
                    let (leaf, intermediates) = chain.split_first()?;
                    let leaf = Certificate::from_der(leaf)?;
                    let key = self
                        .roots
                        .iter()
                        .find(|root| leaf.leads_to(root, intermediates))?
                        .key
                        .digest();
                    let identity = Digest::of_parts([key.as_ref(), leaf.subject().as_bytes()]);
                    Some((VerifiedSigner { name, key, identity }, leaf.key))
                };
                hold(&self.chains).entry(Digest::of_parts(chain)).or_insert_with(verify).clone()
            }
        }
    }
}
