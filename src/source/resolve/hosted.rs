//! Looks packages up in the registries that are asked over HTTP.

use std::sync::Arc;

use semver::Version;

use super::{Answer, Resolver, speaks_for};
use crate::base::error::{Code, Error, Result};
use crate::base::name::Name;
use crate::base::path::RelPath;
use crate::skill::origin::{Origin, Place};
use crate::source::Source;
use crate::source::git::Blobs;
use crate::source::opened::{Fetched, Opened};
use crate::source::range::{Bounds, highest, release};
use crate::source::reference::Package;
use crate::source::registry::{Kind, Registry};
use crate::source::remote::{self, Download, Endpoint, Releases, Service};

impl Resolver<'_> {
    pub(super) fn hosted(
        &self,
        registry: &Registry,
        package: &Package,
        bounds: &Bounds,
    ) -> Result<Answer> {
        let Some(Releases { author, versions, yanked }) = self.releases(registry, package)? else {
            return Ok(Answer::Unknown);
        };
        let package = Package {
            author: author.or(package.author.clone()),
            name: package.name.clone(),
            range: None,
        };
        let number = |version: &Option<String>| release(version.as_deref());
        // Where a registry has no versions, only the skill itself can tell.
        let chosen =
            if versions == [None] { versions.first() } else { highest(&versions, number, bounds) };
        let Some(version) = chosen else {
            // With a range, the solver may yet find another way.
            let is_hopeless = versions.is_empty() || bounds.as_singleton().is_some();
            if let Some(version) = yanked
                .iter()
                .rfind(|version| is_hopeless && bounds.contains(&release(Some(version))))
            {
                return Err(Error::new(
                    Code::NoMatchingVersion,
                    format!("{package} {version} was yanked by its author"),
                )
                .hint("choose another version; a lock that has it still restores it"));
            }
            let mut others: Vec<_> = versions.iter().map(number).collect();
            others.sort_by(|a, b| b.cmp(a));
            return Ok(Answer::OtherVersions(others));
        };
        let found = self.download(registry, &package, version.as_deref())?;
        Ok(match bounds.contains(&found.release()) {
            true => Answer::Found(found.into()),
            false => Answer::OtherVersions(vec![found.release()]),
        })
    }

    /// False if the registry cannot be asked.
    pub fn is_yanked(&self, origin: &Origin, version: &Version) -> bool {
        let yanked = || {
            let is_its_own =
                |registry: &&Registry| Some(&registry.name) == origin.registry.as_ref();
            let registry =
                self.registries.iter().find(is_its_own).filter(|it| it.kind.is_http())?;
            Some(self.releases(registry, &origin.package.as_ref()?.parse().ok()?).ok()??.yanked)
        };
        yanked().is_some_and(|all| all.iter().any(|one| release(Some(one)) == *version))
    }

    fn releases(&self, registry: &Registry, package: &Package) -> Result<Option<Releases>> {
        let ask = || {
            let service = self.service(registry)?;
            // A site has no authors, so those bound to it own whatever it has.
            let is_about_registry = |author: &Name| {
                *author == registry.name
                    || registry.kind == Kind::WellKnown && speaks_for(registry, author)
            };
            match service.releases(package)? {
                None if package.author.as_ref().is_some_and(is_about_registry) => {
                    service.releases(&Package { author: None, ..package.clone() })
                }
                answer => Ok(answer),
            }
        };
        self.releases
            .get(format!("{} {package}", registry.name), ask)
            .map_err(|cause| registry.unreachable(cause))
    }

    pub(super) fn download(
        &self,
        registry: &Registry,
        package: &Package,
        version: Option<&str>,
    ) -> Result<Fetched> {
        let fetch = || {
            let _task = self.access.progress.start(&format!("Fetching {package}"));
            Opened::new(match self.service(registry)?.download(package, version)? {
                Download::Files(files) => {
                    Source::new(files, package.name.to_string(), Place::Registry)
                }
                Download::Git(repository) => self.git(&repository, Blobs::OnDemand)?,
            })
        };
        let key = format!("hosted {} {package} {}", registry.name, version.unwrap_or_default());
        let opened = self.opened.get(key, fetch).map_err(|cause| registry.unreachable(cause))?;
        let at = |folder: Option<&RelPath>| opened.skill(folder, &package.name);
        // Some archives wrap the skill in a folder.
        let mut found = at(Some(&opened.source.start)).or_else(|error| at(None).or(Err(error)))?;
        let differs = |version: &&str| release(Some(version)) != found.release();
        found.origin.tag_version = version.filter(differs).map(str::to_owned);
        (found.origin.registry, found.origin.package) =
            (Some(registry.name.clone()), Some(package.to_string()));
        Ok(found)
    }

    fn service(&self, registry: &Registry) -> Result<Arc<dyn Service>> {
        let make = || Ok(remote::service(registry.kind, Endpoint::of(registry, self.access.http)?));
        self.services.get(registry.name.to_string(), make)
    }
}
