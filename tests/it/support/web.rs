//! A server that spm runs on a free port, and a client for it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::User;

/// Killed when dropped.
pub struct Site {
    pub url: String,
    pub process: Child,
    client: Client,
}

impl User {
    /// Runs a command that serves HTTP, and waits until it listens.
    pub fn site(&self, args: &[&str]) -> Site {
        Site::of(self.command(args).args(["--port", "0", "--json"]))
    }
}

impl Site {
    /// `command` must report its address as JSON.
    pub fn of(command: &mut Command) -> Self {
        let process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut site = Self { url: String::new(), process, client: client() };
        let line =
            BufReader::new(site.process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let listening: Value = serde_json::from_str(&line).unwrap();
        site.url = listening["url"].as_str().expect(&line).to_owned();
        site
    }

    /// `line` is a method and a path, such as `GET /`.
    pub fn request(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    #[track_caller]
    pub fn html(&self, path: &str) -> String {
        expect(self.request(&format!("GET {path}")), 200)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.html(path)).unwrap()
    }

    #[track_caller]
    pub fn send(&self, line: &str, body: impl ToString, status: u16) -> Value {
        let request = self.request(line).header("content-type", "application/json");
        serde_json::from_str(&expect(request.body(body.to_string()), status)).unwrap()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Uses no proxy, and follows no redirect.
#[expect(deprecated, reason = "reqwest wants a provider even for plain HTTP, and spm has this one")]
pub fn client() -> Client {
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.timeout(std::time::Duration::from_secs(120)).build().unwrap()
}

/// The body of a response that must have this status.
#[track_caller]
pub fn expect(request: RequestBuilder, status: u16) -> String {
    let response = request.send().unwrap();
    let (got, url) = (response.status(), response.url().clone());
    let body = response.text().unwrap();
    assert_eq!(got, status, "{url}: {body}");
    body
}
