//! Skillbase's HTTP API, which `spm registry serve` speaks too.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{
    Download, Endpoint, JSON_BYTES, MOST_PAGES, Releases, Remote, Service, ambiguous, gone, parse,
};
use crate::base::digest::Digest;
use crate::base::error::{Code, Error, Result};
use crate::base::http::Call;
use crate::base::name::Name;
use crate::source::archive;
use crate::source::reference::Package;

pub struct Skillbase(pub Endpoint);

#[derive(Deserialize)]
pub struct Entry {
    name: String,
    author: Option<String>,
    description: Option<String>,
    version: Option<String>,
    license: Option<String>,
    installs: Option<u64>,
    pub avg_rating: Option<f64>,
}

impl Skillbase {
    fn skill_url(&self, package: &Package, rest: &[&str], version: Option<&str>) -> Url {
        let author = package.author.as_ref().map_or("", Name::as_str);
        self.0.url(
            &[&["api", "skills", author, package.name.as_str()], rest].concat(),
            &[("version", version)],
        )
    }

    /// Whether the site speaks this API, even if only to ask for a token.
    pub(super) fn answers(&self) -> bool {
        let url = self.0.url(&["api", "skills", "search"], &[("q", Some("skill"))]);
        let about = self.0.ask(&url).and_then(|reply| parse::<Value>(&url, &reply.body));
        about.is_ok_and(|about| about["skills"].is_array() || about["error"] == "token_required")
    }

    pub fn entry(&self, package: &Package) -> Result<Entry> {
        self.0.get(&self.skill_url(package, &[], None))
    }

    /// `metadata` is for registries that do not read the archive themselves.
    pub fn publish(&self, metadata: &Value, packed: &[u8]) -> Result<()> {
        let boundary = uuid::Uuid::new_v4().simple();
        let part =
            |about| format!("--{boundary}\r\nContent-Disposition: form-data; {about}\r\n\r\n");
        let archive =
            part("name=\"archive\"; filename=\"skill.tar.gz\"\r\nContent-Type: application/gzip");
        let head = format!("{}{metadata}\r\n{archive}", part("name=\"metadata\""));
        let body = [head.as_bytes(), packed, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        self.post(
            &self.0.url(&["api", "skills"], &[]),
            &format!("multipart/form-data; boundary={boundary}"),
            &body,
        )
    }

    pub fn yank(&self, package: &Package, version: &str, yanked: bool) -> Result<()> {
        self.post_json(package, "yank", &json!({ "version": version, "yanked": yanked }))
    }

    pub fn rate(&self, package: &Package, rating: u8, comment: Option<&str>) -> Result<()> {
        let result = match rating {
            4.. => "success",
            3 => "partial",
            _ => "failure",
        };
        self.post_json(
            package,
            "feedback",
            &json!({ "result": result, "rating": rating, "comment": comment }),
        )
    }

    fn post_json(&self, package: &Package, action: &str, body: &Value) -> Result<()> {
        self.post(
            &self.skill_url(package, &[action], None),
            "application/json",
            body.to_string().as_bytes(),
        )
    }

    fn post(&self, url: &Url, content_type: &str, body: &[u8]) -> Result<()> {
        let reply =
            self.0.send(Call { body: Some((content_type, body)), ..Call::get(url, JSON_BYTES) })?;
        reply.accepted(url).map(drop)
    }
}

impl Service for Skillbase {
    fn search(&self, query: &str, limit: usize) -> Result<Vec<Remote>> {
        #[derive(Deserialize)]
        struct Page {
            skills: Vec<Entry>,
            #[serde(default)]
            total: usize,
        }
        let mut entries = Vec::new();
        for number in 1..=MOST_PAGES {
            let url = self.0.url(
                &["api", "skills", "search"],
                &[("q", Some(query)), ("page", Some(&number.to_string()))],
            );
            let page: Page = self.0.get(&url)?;
            let is_empty = page.skills.is_empty();
            entries.extend(page.skills);
            if is_empty || entries.len() >= limit.min(page.total) {
                break;
            }
        }
        let remote =
            |Entry { name, author, description, version, license, installs, avg_rating }| {
                // Some registries write the name as `author/name`.
                let (author, name) = match name.split_once('/') {
                    Some((author, name)) => (Some(author.to_owned()), name.to_owned()),
                    None => (author, name),
                };
                let install = author.as_ref().map(|author| format!("{author}/{name}"));
                Remote {
                    name,
                    author,
                    description: description.unwrap_or_default(),
                    version,
                    license,
                    installs,
                    rating: avg_rating,
                    install,
                }
            };
        Ok(entries.into_iter().take(limit).map(remote).collect())
    }

    fn releases(&self, package: &Package) -> Result<Option<Releases>> {
        let mut package = package.clone();
        if package.author.is_none() {
            let namesakes = self
                .search(package.name.as_str(), 100)?
                .into_iter()
                .filter(|found| found.name == package.name.as_str());
            match &namesakes.filter_map(|found| found.author).collect::<Vec<_>>()[..] {
                [] => return Ok(None),
                [author] => package.author = Name::slug(author),
                authors => return Err(ambiguous(&package.name, authors)),
            }
        }
        #[derive(Deserialize)]
        struct Versions {
            versions: Vec<Version>,
        }
        #[derive(Deserialize)]
        struct Version {
            version: String,
        }
        let listed: Option<Versions> =
            self.0.lookup(&self.skill_url(&package, &["versions"], None))?;
        Ok(listed.map(|listed| Releases {
            author: package.author,
            versions: listed.versions.into_iter().map(|v| Some(v.version)).collect(),
        }))
    }

    fn download(&self, package: &Package, version: Option<&str>) -> Result<Download> {
        #[derive(Deserialize)]
        struct Pointer {
            integrity: Option<String>,
            download_url: String,
        }
        let url = self.skill_url(package, &["download"], version);
        let pointer: Pointer = self.0.lookup(&url)?.ok_or_else(|| gone(package))?;
        let odd = |cause: String| {
            Error::new(
                Code::Network,
                format!("the registry's answer for {package} is not valid: {cause}"),
            )
        };
        let digest = pointer
            .integrity
            .map(|text| text.replacen('-', ":", 1).parse::<Digest>())
            .transpose()
            .map_err(odd)?;
        let url = url.join(&pointer.download_url).map_err(|cause| odd(cause.to_string()))?;
        archive::unpack(&self.0.fetch(&url, digest)?).map(Download::Files)
    }
}
