//! Blocking HTTP, through the system's proxies and certificates.

use std::io::Read;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::Client;
use url::Url;

use super::error::{Code, Error, Result};
use super::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// For each read, so that a slow download goes on for as long as it moves.
const READ_TIMEOUT: Duration = Duration::from_secs(45);

/// Making one costs nothing: certificates are read at the first request.
pub struct Http {
    offline: bool,
    client: OnceLock<Result<Client>>,
}

impl Http {
    pub fn new(offline: bool) -> Self {
        Self { offline, client: OnceLock::new() }
    }

    /// The body at `url`, after redirects, if it is at most `limit` bytes. `received` is told how
    /// many have come so far.
    pub fn get(&self, url: &Url, limit: u64, received: impl Fn(u64)) -> Result<Vec<u8>> {
        let shown = without_secrets(url);
        if self.offline {
            return Err(Error::new(Code::Offline, format!("{shown} cannot be fetched offline"))
                .hint("run again without --offline"));
        }
        tracing::debug!(url = %shown, "fetching");
        let client = self.client.get_or_init(new_client).as_ref().map_err(Error::clone)?;
        let response = client.get(url.clone()).send();
        let response = response.map_err(|cause| failed(&shown, &cause.without_url()))?;
        if !response.status().is_success() {
            return Err(refused(&shown, response.status()));
        }
        let mut response = response.take(limit.saturating_add(1));
        let (mut body, mut buffer) = (Vec::new(), vec![0; 64 * 1024]);
        loop {
            match response.read(&mut buffer).map_err(|cause| failed(&shown, &cause))? {
                0 => break,
                count => body.extend_from_slice(&buffer[..count]),
            }
            received(body.len() as u64);
        }
        if body.len() as u64 > limit {
            let message = format!("{shown} is larger than the expected {}", text::size(limit));
            return Err(Error::new(Code::LimitExceeded, message).hint("check the address"));
        }
        Ok(body)
    }
}

fn new_client() -> Result<Client> {
    // This fails only if a provider is already installed, which serves as well.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is quick to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .user_agent(concat!("spm/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(READ_TIMEOUT);
    // Unit tests share the developer's environment, whose proxy cannot reach their servers.
    let builder = if cfg!(test) { builder.no_proxy() } else { builder };
    builder.build().map_err(|cause| {
        Error::new(Code::Network, format!("cannot set up HTTPS: {}", root_cause(&cause)))
            .hint("install the system's CA certificates, or name a bundle in SSL_CERT_FILE")
    })
}

fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The outer errors say only that a request failed.
fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

fn failed(url: &str, error: &dyn std::error::Error) -> Error {
    let cause = root_cause(error);
    let hint = if cause.contains("certificate") {
        "if your network has its own certificate authority, name its bundle in SSL_CERT_FILE"
    } else {
        "check the address, your connection and HTTPS_PROXY, then try again"
    };
    Error::new(Code::Network, format!("cannot fetch {url}: {cause}")).hint(hint)
}

fn refused(url: &str, status: StatusCode) -> Error {
    let hint = match status.as_u16() {
        401 | 403 => "check that you have access to it from this network",
        407 => "put the proxy's user and password in HTTPS_PROXY",
        408 | 429 | 500.. => "try again later",
        _ => "check the address",
    };
    Error::new(Code::HttpStatus, format!("{url} answered {status}"))
        .hint(hint)
        .details(serde_json::json!({ "status": status.as_u16() }))
}
