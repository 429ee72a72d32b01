//! The registries that a project's manifest names, and which of them the user has accepted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::edit::{parse_toml, read_text};
use crate::base::env::{Dirs, Env};
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::name::Name;
use crate::base::settings::Settings;
use crate::base::workspace::Workspace;
use crate::base::{format, user_file};
use crate::skill::address::GitUrl;
use crate::skill::policy::{self, RegistryIdentity};
use crate::skill::store::ProjectFile;
use crate::source::registry::{ProjectStanding, Registry, RegistryKind};
use crate::source::remote::web_url;

const FORMAT_VERSION: u64 = 1;

/// One entry of a `[registries]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RegistryEntry {
    url: String,
    kind: Option<RegistryKind>,
    #[serde(default)]
    scopes: Vec<Name>,
}

/// The `[registries]` table of a project's file, whose other keys have their own readers.
#[derive(Deserialize)]
struct FileWithRegistries {
    #[serde(default)]
    registries: BTreeMap<Name, RegistryEntry>,
}

/// The user's answers for one project, kept in their own data folder.
#[derive(Default, Serialize, Deserialize)]
struct Approvals {
    version: u64,
    registries: BTreeMap<Name, Approval>,
}

/// The answer for one registry. It lapses when the manifest says anything else of it.
#[derive(Serialize, Deserialize)]
struct Approval {
    url: String,
    kind: RegistryKind,
    scopes: Vec<Name>,
    standing: ProjectStanding,
}

/// Every registry in lookup order, without tokens, and what was ignored of the project's.
pub struct RegistrySet {
    pub registries: Vec<Registry>,
    pub warnings: Vec<String>,
    /// The registries whose addresses the organisation's file gives.
    of_organisation: Vec<Registry>,
}

impl RegistrySet {
    /// Reads the user's registries and the project's, which come after those that the user added.
    pub fn read(env: &Env, dirs: &Dirs, project: Option<&Workspace>) -> Result<Self> {
        let registries = Registry::all(env, &Settings::file(dirs))?;
        // The policy reports a damaged file, and denies everything meanwhile.
        let of_organisation = read_table(&policy::organisation_file(env)).unwrap_or_default();
        let mut set = Self { registries, warnings: Vec::new(), of_organisation };
        let Some(project) = project else { return Ok(set) };
        let named = read_table(&project.resolve(ProjectFile::Manifest.name())?)?;
        let approvals =
            if named.is_empty() { Approvals::default() } else { read_approvals(dirs, project)? };
        named.into_iter().for_each(|registry| set.add_projects(registry, &approvals));
        Ok(set)
    }

    fn add_projects(&mut self, mut registry: Registry, approvals: &Approvals) {
        let name = registry.name.clone();
        let is_same_place =
            |other: &Registry| is_same_address(&other.address(), &registry.address());
        if let Some(own) = self.registries.iter().find(|own| own.name == name) {
            if !is_same_place(own) {
                self.warnings.push(format!("spm.toml gives `{name}` the address {}, but you have a registry of that name, which is used instead", registry.address()));
            }
            return;
        }
        let is_known = match self.of_organisation.iter().find(|it| it.name == name) {
            Some(given) => is_same_place(given),
            None => self
                .registries
                .iter()
                .filter(|it| it.in_project.is_none() && it.is_added())
                .chain(&self.of_organisation)
                .any(is_same_place),
        };
        let scopes = &self.registries;
        registry.scopes.retain(|author| {
            let holder = scopes.iter().find(|other| other.scopes.contains(author));
            self.warnings.extend(holder.map(|it| {
                format!(
                    "spm.toml binds the author `{author}` to `{name}`, but it stays bound to `{}`",
                    it.name
                )
            }));
            holder.is_none()
        });
        let is_current = |it: &&Approval| {
            (&it.url, it.kind, &it.scopes) == (&registry.address(), registry.kind, &registry.scopes)
        };
        let answered = approvals.registries.get(&name).filter(is_current).map(|it| it.standing);
        let standing = if is_known {
            ProjectStanding::Confirmed
        } else {
            answered.unwrap_or(ProjectStanding::Pending)
        };
        registry.in_project = Some(standing);
        if standing == ProjectStanding::Pending {
            let message = format!(
                "this project names the registry `{name}` at {}, which you have not accepted",
                registry.address()
            );
            registry.refusal =
                Some(Error::new(ErrorCode::ApprovalRequired, message).hint("run `spm setup`"));
        }
        let after_added = self.registries.iter().take_while(|it| it.is_added()).count();
        self.registries.insert(after_added, registry);
    }

    /// Describes the registries for a policy.
    pub fn identities(&self, env: &Env) -> Vec<RegistryIdentity> {
        let identity = |registry: &Registry| RegistryIdentity {
            name: registry.name.clone(),
            address: registry.source_id(env),
            is_name_confirmed: match self.of_organisation.iter().find(|it| it.name == registry.name)
            {
                Some(given) => is_same_address(&given.address(), &registry.address()),
                None => registry.takes_token_variable(),
            },
        };
        self.registries.iter().map(identity).collect()
    }
}

/// Whether two addresses are the same, scheme and port included, as they must be to share a token.
pub fn is_same_address(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|text| web_url(text).map_or(text.to_owned(), String::from));
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

/// The file of the user's answers for a project.
pub fn approvals_file(dirs: &Dirs, project: &Workspace) -> PathBuf {
    dirs.data.join("registries").join(Digest::of_path(project.root())).with_extension("json")
}

fn read_approvals(dirs: &Dirs, project: &Workspace) -> Result<Approvals> {
    Ok(format::read_json(&approvals_file(dirs, project), FORMAT_VERSION)?.unwrap_or_default())
}

/// Records that the user accepts these registries of the project.
pub fn approve(
    dirs: &Dirs,
    project: &Workspace,
    accepted: &[(&Registry, ProjectStanding)],
) -> Result<()> {
    let mut approvals = Approvals { version: FORMAT_VERSION, ..read_approvals(dirs, project)? };
    for &(registry, standing) in accepted {
        let approval = Approval {
            url: registry.address(),
            kind: registry.kind,
            scopes: registry.scopes.clone(),
            standing,
        };
        approvals.registries.insert(registry.name.clone(), approval);
    }
    user_file::replace(&approvals_file(dirs, project), &serde_json::to_vec_pretty(&approvals)?)
}

fn read_table(file: &Path) -> Result<Vec<Registry>> {
    let Some(text) = read_text(file)?.filter(|text| text.contains("registries")) else {
        return Ok(Vec::new());
    };
    let shape = "write NAME = { url = \"URL\", kind = \"http\" }; a token belongs in `spm login`, never in this file";
    let table = parse_toml::<FileWithRegistries>(file, &text).map_err(|error| error.hint(shape))?;
    let registry = |(name, RegistryEntry { url, kind, scopes }): (Name, RegistryEntry)| {
        let is_folder = url.starts_with('.') || Path::new(&url).has_root();
        let is_site =
            web_url(&url).is_ok_and(|site| !crate::source::reference::is_plainly_git(&site));
        let kind = kind.unwrap_or(if is_folder {
            RegistryKind::Dir
        } else if is_site {
            RegistryKind::Http
        } else {
            RegistryKind::Git
        });
        if GitUrl::without_credentials(&url) != url || kind.is_http() && url.contains('?') {
            let message = format!(
                "{}: the address of `{name}` holds a credential or a query",
                file.display()
            );
            return Err(Error::new(ErrorCode::InvalidConfig, message).hint(shape));
        }
        let url = match is_folder || kind == RegistryKind::Dir {
            true => super::absolute(file.parent().unwrap_or(file), &url).display().to_string(),
            false => url.trim_end_matches('/').to_owned(),
        };
        let mut registry = Registry::new(name, kind, url);
        registry.scopes = scopes;
        Ok(registry)
    };
    table.registries.into_iter().map(registry).collect()
}
