//! Reads the three files that may hold a `[policy]` table, and the user's trusted signers.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Policy, PolicyLayer, PolicyRules, RegistryIdentity, SourcePattern};
use crate::base::edit::{parse_toml, read_text};
use crate::base::env::{Dirs, Env, Os};
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::format;
use crate::base::lock::hold;
use crate::base::settings::Settings;
use crate::base::stamp::FileStamp;
use crate::base::workspace::Workspace;
use crate::skill::signature::TrustedSigners;
use crate::skill::store::ProjectFile;

const FORMAT_VERSION: u64 = 2;
/// The keys that can only be meant as rules.
const RULES: [&str; 4] = ["allow_sources", "deny_sources", "allow_licenses", "require_signature"];

/// The `[policy]` table as it is written.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PolicyTable {
    allow_sources: Option<Vec<String>>,
    deny_sources: Vec<String>,
    allow_licenses: Option<Vec<String>>,
    scripts: ScriptRule,
    require_signature: bool,
}

/// Whether a policy lets skills bundle scripts.
#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ScriptRule {
    #[default]
    Allow,
    Deny,
}

/// `config.toml` or `spm.toml`, whose other keys have their own readers.
#[derive(Deserialize)]
struct SharedFile {
    policy: Option<PolicyTable>,
    #[serde(flatten)]
    others: serde_json::Map<String, Value>,
}

/// The organisation's file. A rule that is written outside its table must not go unnoticed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OrganisationFile {
    version: Option<u64>,
    policy: Option<PolicyTable>,
    #[serde(rename = "registries")]
    _registries: Option<IgnoredAny>,
}

/// Lists the registries that a policy's patterns may name.
pub type RegistryLister = Box<dyn Fn() -> Vec<RegistryIdentity> + Send + Sync>;

/// The policy in force, read again whenever one of its files changes.
pub struct PolicyLoader {
    organisation: PathBuf,
    /// Whether `SPM_POLICY` names the organisation's file, which must then exist.
    is_named: bool,
    config: PathBuf,
    signers: PathBuf,
    project: Option<Workspace>,
    home: Option<PathBuf>,
    registries: RegistryLister,
    watched: Vec<PathBuf>,
    last: Mutex<Option<(Vec<FileStamp>, Arc<Policy>)>>,
}

/// The path of the organisation's policy file.
pub fn organisation_file(env: &Env) -> PathBuf {
    match (env.var_os("SPM_POLICY"), env.os) {
        (Some(named), _) => env.absolute(named),
        (None, Os::Windows) => Path::new(env.var("ProgramData").unwrap_or("C:\\ProgramData"))
            .join("spm")
            .join("policy.toml"),
        (None, _) => "/etc/spm/policy.toml".into(),
    }
}

impl PolicyLoader {
    /// Describes the files, and reads none. `registries` reads `registry_file` besides them.
    pub fn new(
        env: &Env,
        dirs: &Dirs,
        project: Option<Workspace>,
        registries: RegistryLister,
        registry_file: Option<PathBuf>,
    ) -> Self {
        let (organisation, config, signers) =
            (organisation_file(env), Settings::file(dirs), TrustedSigners::file(dirs));
        let manifest = project.as_ref().map(|it| it.root().join(ProjectFile::Manifest.name()));
        let watched = [&organisation, &config, &signers]
            .into_iter()
            .cloned()
            .chain(manifest)
            .chain(registry_file)
            .collect();
        let is_named = env.var_os("SPM_POLICY").is_some();
        Self {
            organisation,
            is_named,
            config,
            signers,
            project,
            home: env.home.clone(),
            registries,
            watched,
            last: Mutex::default(),
        }
    }

    /// The current policy. A file that cannot be read gives one that denies everything.
    pub fn get(&self) -> Arc<Policy> {
        let stamp = |path: &PathBuf| {
            if path.exists() { FileStamp::settled(path) } else { Some(FileStamp::default()) }
        };
        let stamps: Option<Vec<_>> = self.watched.iter().map(stamp).collect();
        let mut last = hold(&self.last);
        if let Some((then, policy)) = &*last
            && Some(then) == stamps.as_ref()
        {
            return policy.clone();
        }
        let policy = Arc::new(self.read());
        *last = Some((stamps.unwrap_or_default(), policy.clone()));
        policy
    }

    fn read(&self) -> Policy {
        let layer = |file: &Path, is_projects, table: Result<Option<PolicyTable>>| {
            let rules = table.transpose()?.and_then(|table| self.rules(file, table));
            Some(PolicyLayer { file: file.to_owned(), is_projects, rules })
        };
        let mut layers = Vec::from_iter(layer(&self.organisation, false, self.read_organisation()));
        layers.extend(layer(&self.config, false, read_shared(&self.config)));
        if let Some(project) = &self.project {
            let name = ProjectFile::Manifest.name();
            let table = project.resolve(name).and_then(|file| read_shared(&file));
            layers.extend(layer(&project.root().join(name), true, table));
        }
        // Without its `--for` rules, a damaged list of signers would let unsigned skills in.
        let signers = TrustedSigners::read(&self.signers).unwrap_or_else(|error| {
            layers.extend(layer(&self.signers, false, Err(error)));
            TrustedSigners::default()
        });
        let mut policy = Policy { layers, signers, ..Policy::default() };
        if !policy.is_empty() {
            policy.registries = (self.registries)();
            let described = (
                policy.layers.iter().map(PolicyLayer::describe).collect::<Vec<_>>(),
                &policy.signers,
                &policy.registries,
            );
            policy.fingerprint = BuildHasherDefault::<DefaultHasher>::new().hash_one(described);
        }
        policy
    }

    fn read_organisation(&self) -> Result<Option<PolicyTable>> {
        let file = &self.organisation;
        let Some(text) = read_text(file)? else {
            let missing = || {
                Error::new(
                    ErrorCode::FileNotFound,
                    format!("SPM_POLICY names {}, which does not exist", file.display()),
                )
            };
            return if self.is_named { Err(missing()) } else { Ok(None) };
        };
        let OrganisationFile { version, policy, .. } = parse_toml(file, &text)?;
        format::require_known(file.display(), version.unwrap_or(1), FORMAT_VERSION)?;
        Ok(policy)
    }

    fn rules(&self, file: &Path, table: PolicyTable) -> Result<PolicyRules> {
        let parse = |written: &String| {
            SourcePattern::parse(written, file.parent().unwrap_or(file), self.home.as_deref())
                .map_err(|cause| Error::new(ErrorCode::InvalidConfig, cause).about(file.display()))
        };
        let patterns = |all: &Vec<String>| all.iter().map(parse).collect::<Result<Vec<_>>>();
        Ok(PolicyRules {
            allow_sources: table.allow_sources.as_ref().map(patterns).transpose()?,
            deny_sources: patterns(&table.deny_sources)?,
            allow_licenses: table.allow_licenses,
            denies_scripts: table.scripts == ScriptRule::Deny,
            require_signature: table.require_signature,
        })
    }
}

/// Reads the table of a file that has other uses. A mistake elsewhere in a file that has no policy
/// denies nothing.
fn read_shared(file: &Path) -> Result<Option<PolicyTable>> {
    let may_have_rules = |text: &String| {
        ["policy", "allow_", "deny", "require_signature"].iter().any(|it| text.contains(it))
    };
    let Some(text) = read_text(file)?.filter(may_have_rules) else { return Ok(None) };
    let SharedFile { policy, others } = parse_toml(file, &text)?;
    let is_rule =
        |key: &str, value: &Value| RULES.contains(&key) || key == "scripts" && value == "deny";
    let misplaced = others.iter().find(|(key, value)| {
        let inner = value.as_object().filter(|_| !["skills", "plugins"].contains(&key.as_str()));
        is_rule(key, value)
            || inner.is_some_and(|table| table.iter().any(|(key, value)| is_rule(key, value)))
    });
    match misplaced {
        Some((key, _)) => Err(Error::new(
            ErrorCode::InvalidConfig,
            format!("{}: `{key}` holds a rule, which belongs under [policy]", file.display()),
        )),
        None => Ok(policy),
    }
}

impl PolicyLayer {
    /// Everything that the layer's verdicts depend on, as text.
    fn describe(&self) -> String {
        let all = |patterns: &Vec<SourcePattern>| {
            patterns.iter().map(|it| it.as_str().to_owned()).collect::<Vec<_>>()
        };
        let rules = self.rules.as_ref().map_err(|error| &error.message).map(|it| {
            (
                it.allow_sources.as_ref().map(all),
                all(&it.deny_sources),
                &it.allow_licenses,
                it.denies_scripts,
                it.require_signature,
            )
        });
        format!("{:?} {rules:?}", self.file)
    }
}
