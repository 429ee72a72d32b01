//! The rules on which skills may be fetched, installed and served.
//!
//! The organisation's file, the user's settings and the project's manifest may each hold rules. A
//! skill must pass all of them, so each can only tighten the others.

mod files;
pub mod license;
mod source;
mod verdicts;

use std::path::{Path, PathBuf};

use super::address::GitUrl;
use super::file_manifest::FileManifest;
use super::origin::{Origin, SourceLocation};
use super::signature::{SignatureRecord, TrustedSigner, TrustedSigners};
use super::store::InstallReceipt;
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::name::Name;
use crate::base::path::RelPath;
use crate::base::text;
pub use files::{PolicyLoader, organisation_file};
pub use source::{SourceId, SourcePattern};
pub(super) use verdicts::{CachedVerdicts, StoreVerdicts};

/// Every rule in force, with the signers that the user trusts.
#[derive(Default)]
pub struct Policy {
    layers: Vec<PolicyLayer>,
    pub signers: TrustedSigners,
    registries: Vec<RegistryIdentity>,
    /// Changes whenever a verdict could. It is 0 if there is no rule and no signer.
    pub fingerprint: u64,
}

/// The rules of one file, or why they cannot be read.
struct PolicyLayer {
    file: PathBuf,
    is_projects: bool,
    rules: Result<PolicyRules>,
}

/// The validated rules of one policy file.
struct PolicyRules {
    allow_sources: Option<Vec<SourcePattern>>,
    deny_sources: Vec<SourcePattern>,
    allow_licenses: Option<Vec<String>>,
    denies_scripts: bool,
    require_signature: bool,
}

/// A registry as a policy sees it.
#[derive(Hash)]
pub struct RegistryIdentity {
    pub name: Name,
    pub address: Option<SourceId>,
    /// False if only a project's file ties the name to the address. Otherwise a repository could
    /// pass anybody's `registry:team` by calling its own registry that.
    pub is_name_confirmed: bool,
}

/// One place that a skill comes through, by all the names that a pattern may give it.
struct Provider {
    shown: String,
    ids: Vec<SourceId>,
    /// Names that only the project's own rules accept.
    project_ids: Vec<SourceId>,
}

/// One rule that a skill breaks.
pub struct Violation {
    pub error: Error,
    /// Whether the rule is the project's, and so does not hold outside it.
    pub is_projects: bool,
}

impl Policy {
    /// Whether there is no rule and no trusted signer.
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty() && self.signers.is_empty()
    }

    /// The errors of the files that cannot be read. Each denies everything.
    pub fn faults(&self) -> Vec<Error> {
        self.layers.iter().filter_map(|layer| Some(unusable(layer.rules.as_ref().err()?))).collect()
    }

    /// Whether the project's manifest has rules.
    pub fn has_project_rules(&self) -> bool {
        self.layers.iter().any(|layer| layer.is_projects && layer.rules.is_ok())
    }

    /// Whether every file of every skill must be signed.
    pub fn requires_signature(&self) -> bool {
        self.all_rules().any(|rules| rules.require_signature)
    }

    /// Whether a verdict needs the list of a skill's files.
    fn reads_files(&self) -> bool {
        self.all_rules().any(|rules| rules.denies_scripts)
    }

    fn all_rules(&self) -> impl Iterator<Item = &PolicyRules> {
        self.layers.iter().flat_map(|layer| &layer.rules)
    }

    /// Fails if nothing may be fetched from this address.
    pub fn check_url(&self, url: &str) -> Result<()> {
        self.check_providers(|| {
            vec![self.provider(GitUrl::without_credentials(url), SourceId::of_url(url))]
        })
    }

    /// Fails if nothing may be fetched from this registry.
    pub fn check_registry(&self, name: &Name) -> Result<()> {
        self.check_providers(|| vec![self.registry(name)])
    }

    /// Fails if no skill may come from this origin.
    pub fn check_origin(&self, origin: &Origin) -> Result<()> {
        self.check_providers(|| self.providers(origin))
    }

    fn check_providers(&self, providers: impl Fn() -> Vec<Provider>) -> Result<()> {
        self.layers.iter().try_for_each(|layer| {
            layer.check_sources(layer.rules.as_ref().map_err(unusable)?, &providers())
        })
    }

    /// Fails if the package with this receipt and these files may not be installed.
    pub fn check(&self, receipt: &InstallReceipt, files: &FileManifest) -> Result<()> {
        self.violations(receipt, files).into_iter().next().map_or(Ok(()), |first| Err(first.error))
    }

    /// Like [`Self::check`], for files in `folder` that may differ from what the receipt records, as
    /// those of a link or an earlier version do.
    pub fn check_folder(&self, receipt: &InstallReceipt, folder: &Path) -> Result<()> {
        self.violations_in(receipt, folder)?
            .into_iter()
            .next()
            .map_or(Ok(()), |first| Err(first.error))
    }

    fn violations_in(&self, receipt: &InstallReceipt, folder: &Path) -> Result<Vec<Violation>> {
        let needs_signature = self.requires_signature() || self.signers.has_scopes();
        let files = if self.reads_files() || needs_signature {
            FileManifest::scan(folder)?
        } else {
            FileManifest::default()
        };
        // A link's files can change at any time, so no signature holds for them.
        let signature = if needs_signature && !folder.is_symlink() {
            self.signature_in(receipt, folder, &files)
        } else {
            None
        };
        Ok(self.violations(&InstallReceipt { signature, ..receipt.clone() }, &files))
    }

    /// Verifies the signature of an installed package. One that does not hold counts as none.
    fn signature_in(
        &self,
        receipt: &InstallReceipt,
        tree: &Path,
        files: &FileManifest,
    ) -> Option<SignatureRecord> {
        let read =
            |path: &RelPath| super::bundle::read_stored(tree, path, super::limits::FILE_BYTES);
        super::signature::verify(
            files,
            &receipt.tree_path(),
            &read,
            &self.signers_for(&receipt.origin),
        )
        .ok()?
    }

    /// Every rule that a package breaks, the project's last.
    pub fn violations(&self, receipt: &InstallReceipt, files: &FileManifest) -> Vec<Violation> {
        if self.is_empty() {
            return Vec::new();
        }
        let providers = self.providers(&receipt.origin);
        let mut all = Vec::from_iter(
            self.check_scoped_signers(receipt, &providers)
                .err()
                .map(|error| Violation { error, is_projects: false }),
        );
        for layer in &self.layers {
            let checks = match &layer.rules {
                Err(error) => vec![Err(unusable(error))],
                Ok(rules) => vec![
                    layer.check_sources(rules, &providers),
                    layer.check_license(rules, receipt),
                    layer.check_scripts(rules, files),
                    layer.check_signature(rules, receipt),
                ],
            };
            all.extend(
                checks
                    .into_iter()
                    .filter_map(Result::err)
                    .map(|error| Violation { error, is_projects: layer.is_projects }),
            );
        }
        all
    }

    /// The signers that are trusted for skills of this origin.
    pub fn signers_for(&self, origin: &Origin) -> Vec<&TrustedSigner> {
        let providers = if self.signers.has_scopes() { self.providers(origin) } else { Vec::new() };
        self.signers
            .iter()
            .filter(|it| it.scopes.is_empty() || is_in_scope(it, &providers))
            .collect()
    }

    /// Fails unless a skill from a source that `trust add --for` names is signed by such a signer.
    fn check_scoped_signers(&self, receipt: &InstallReceipt, providers: &[Provider]) -> Result<()> {
        let required: Vec<_> =
            self.signers.iter().filter(|it| is_in_scope(it, providers)).collect();
        let signed_by = receipt.signature.as_ref().and_then(|it| it.verified.as_ref());
        match required.first() {
            Some(first)
                if !required
                    .iter()
                    .any(|signer| signed_by.is_some_and(|by| signer.has_key(by.key))) =>
            {
                let cause = format!(
                    "skills from there must be signed by `{}`, and this one is not",
                    first.name
                );
                Err(denied(&cause, "trust add --for", &self.signers.file)
                    .hint("ask its publisher to sign it; `spm trust list` shows the rule"))
            }
            _ => Ok(()),
        }
    }

    /// The places that a skill comes through: its registry, its plugin's marketplace and its own.
    fn providers(&self, origin: &Origin) -> Vec<Provider> {
        let places = origin.plugin.iter().map(|plugin| &plugin.marketplace).chain([&origin.place]);
        let of_place = |place: &SourceLocation| {
            let id = match place {
                SourceLocation::Registry => return None,
                SourceLocation::Builtin { .. } => {
                    return Some(self.registry(&Name::slug("builtin")?));
                }
                SourceLocation::Folder { path } => SourceId::of_real_path(path),
                SourceLocation::Git { url, path, .. } | SourceLocation::Web { url, path } => {
                    SourceId::of_url(url.reveal()).inside(path)
                }
            };
            Some(self.provider(Origin::from(place.clone()).to_string(), id))
        };
        origin
            .registry
            .iter()
            .map(|name| self.registry(name))
            .chain(places.filter_map(of_place))
            .collect()
    }

    /// A place, which also goes by the name of each registry that holds it.
    fn provider(&self, shown: String, id: SourceId) -> Provider {
        let mut provider = Provider { shown, ids: Vec::new(), project_ids: Vec::new() };
        let holds = |it: &&RegistryIdentity| {
            it.address.as_ref().is_some_and(|address| id.is_within(address))
        };
        self.registries.iter().filter(holds).for_each(|registry| provider.add_name(registry));
        provider.ids.push(id);
        provider
    }

    fn registry(&self, name: &Name) -> Provider {
        let mut provider = Provider {
            shown: format!("the registry `{name}`"),
            ids: Vec::new(),
            project_ids: Vec::new(),
        };
        match self.registries.iter().find(|registry| registry.name == *name) {
            Some(registry) => {
                provider.add_name(registry);
                provider.ids.extend(registry.address.clone());
            }
            None => provider.ids.push(SourceId::of_registry(name)),
        }
        provider
    }
}

impl Provider {
    fn add_name(&mut self, registry: &RegistryIdentity) {
        let ids = if registry.is_name_confirmed { &mut self.ids } else { &mut self.project_ids };
        ids.push(SourceId::of_registry(&registry.name));
    }

    fn is_matched_by(&self, pattern: &SourcePattern) -> bool {
        self.ids.iter().chain(&self.project_ids).any(|id| pattern.matches(id))
    }
}

fn is_in_scope(signer: &TrustedSigner, providers: &[Provider]) -> bool {
    signer.scopes.iter().any(|pattern| providers.iter().any(|it| it.is_matched_by(pattern)))
}

impl PolicyLayer {
    fn check_sources(&self, rules: &PolicyRules, providers: &[Provider]) -> Result<()> {
        for provider in providers {
            if let Some(pattern) = rules.deny_sources.iter().find(|it| provider.is_matched_by(it)) {
                let cause = format!("{} matches `{}`", provider.shown, pattern.as_str());
                return Err(denied(&cause, "deny_sources", &self.file));
            }
            let ids = || {
                provider.ids.iter().chain(provider.project_ids.iter().filter(|_| self.is_projects))
            };
            if rules
                .allow_sources
                .as_ref()
                .is_some_and(|all| !all.iter().any(|it| ids().any(|id| it.allows(id))))
            {
                let error = denied(
                    &format!("{} is not an allowed source", provider.shown),
                    "allow_sources",
                    &self.file,
                );
                let is_allowed_by_name = rules
                    .allow_sources
                    .iter()
                    .flatten()
                    .any(|it| provider.project_ids.iter().any(|id| it.allows(id)));
                return Err(match is_allowed_by_name {
                    true => error.hint("only spm.toml gives that name this address; `spm setup --registry NAME=URL` confirms it"),
                    false => error,
                });
            }
        }
        Ok(())
    }

    /// A plugin's skill that states no licence has the plugin's.
    fn check_license(&self, rules: &PolicyRules, receipt: &InstallReceipt) -> Result<()> {
        let Some(allowed) = &rules.allow_licenses else { return Ok(()) };
        let own = receipt.metadata.license.as_deref();
        let mut stated: Vec<_> =
            receipt.members().iter().map(|it| it.metadata.license.as_deref().or(own)).collect();
        if own.is_some() || stated.is_empty() {
            stated.push(own);
        }
        let cause = match stated
            .into_iter()
            .find(|it| !it.is_some_and(|it| license::is_allowed(it, allowed)))
        {
            None => return Ok(()),
            Some(None) => "it states no licence".to_owned(),
            Some(Some(text)) => format!(
                "its licence, `{}`, is not allowed",
                text::shorten(&text::one_line(text), 80)
            ),
        };
        Err(denied(&cause, "allow_licenses", &self.file))
    }

    fn check_scripts(&self, rules: &PolicyRules, files: &FileManifest) -> Result<()> {
        match &files.scripts()[..] {
            scripts @ [_, ..] if rules.denies_scripts => Err(denied(
                &format!("it has scripts, such as {}", scripts[0]),
                "scripts",
                &self.file,
            )),
            _ => Ok(()),
        }
    }

    fn check_signature(&self, rules: &PolicyRules, receipt: &InstallReceipt) -> Result<()> {
        let refuse = |cause: &str| denied(cause, "require_signature", &self.file);
        match &receipt.signature {
            _ if !rules.require_signature => Ok(()),
            None => Err(refuse("it has no valid signature")),
            Some(SignatureRecord { verified: None, claimed, .. }) => Err(refuse(&format!(
                "its signer, {claimed}, is not trusted"
            ))
            .hint("if you trust them, get their certificate or key and run `spm trust add`")),
            Some(SignatureRecord { unsigned, .. }) if !unsigned.is_empty() => {
                Err(refuse(&format!("its signature leaves out {}", text::some_of(unsigned, 4)))
                    .hint("`spm update` installs it without those files"))
            }
            Some(_) => Ok(()),
        }
    }
}

fn denied(cause: &str, rule: &str, file: &Path) -> Error {
    Error::new(ErrorCode::PolicyDenied, format!("{cause} (`{rule}` in {})", file.display()))
        .hint("choose another skill, or ask that file's owner to change the rule")
        .details(serde_json::json!({ "rule": rule, "file": file.to_string_lossy() }))
}

fn unusable(cause: &Error) -> Error {
    Error::new(
        ErrorCode::PolicyDenied,
        format!("the policy cannot be read, so nothing is allowed: {cause}"),
    )
    .hint("correct that file")
}
