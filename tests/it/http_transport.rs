//! `spm serve --http`.

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::support::mcp::{CLASSIC, ERAS, report};
use crate::support::web::{client, expect};
use crate::support::{User, column};

/// One client, with one connection.
struct Remote {
    http: Client,
    url: String,
    version: &'static str,
    session: Option<String>,
}

impl Remote {
    fn new(url: &str, version: &'static str) -> Self {
        let mut remote = Self { http: client(), url: url.into(), version, session: None };
        if version == CLASSIC {
            let hello = json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
            let response = remote
                .post(json!({ "id": 0, "method": "initialize", "params": hello }))
                .send()
                .unwrap();
            remote.session = Some(response.headers()["mcp-session-id"].to_str().unwrap().into());
            expect(remote.post(json!({ "method": "notifications/initialized" })), 202);
        }
        remote
    }

    fn post(&self, mut message: Value) -> RequestBuilder {
        message["jsonrpc"] = "2.0".into();
        let request = self
            .http
            .post(&self.url)
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json");
        let request = request
            .header("mcp-protocol-version", self.version)
            .header("mcp-method", message["method"].as_str().unwrap());
        self.session.iter().fold(request.body(message.to_string()), |request, id| {
            request.header("mcp-session-id", id)
        })
    }

    fn call(&self, tool: &str, arguments: Value) -> Value {
        let mut params = json!({ "name": tool, "arguments": arguments });
        if self.session.is_none() {
            params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": self.version, "io.modelcontextprotocol/clientCapabilities": {} });
        }
        let events = expect(
            self.post(json!({ "id": 1, "method": "tools/call", "params": params }))
                .header("mcp-name", tool),
            200,
        );
        let message = events.lines().rev().find_map(|line| {
            serde_json::from_str::<Value>(line.trim_start_matches("data:"))
                .ok()
                .filter(Value::is_object)
        });
        report(&message.unwrap()["result"])
    }
}

#[test]
fn each_client_has_its_own_loaded_skills() {
    let user = User::new();
    user.json(&["install", "docx", "pdf"]);
    let site = user.site(&["serve", "--http"]);
    for version in ERAS {
        let clients = ["docx", "pdf"].map(|name| (name, Remote::new(&site.url, version)));
        clients
            .iter()
            .for_each(|(name, remote)| drop(remote.call("skill_load", json!({ "name": name }))));
        for (name, remote) in &clients {
            assert_eq!(
                column(&remote.call("skill_context", json!({}))["loaded"], "name"),
                [*name],
                "{version}"
            );
        }
    }
}

#[test]
fn a_client_can_end_its_session() {
    let user = User::new();
    let site = user.site(&["serve", "--http"]);
    let remote = Remote::new(&site.url, CLASSIC);
    expect(
        remote.http.delete(&site.url).header("mcp-session-id", remote.session.as_ref().unwrap()),
        204,
    );
    expect(remote.post(json!({ "id": 1, "method": "ping" })), 404);
}

#[test]
fn strangers_are_kept_out() {
    let user = User::new();
    assert_eq!(user.refuses(&["serve", "--http", "--host", "0.0.0.0"])["error"], "token_required");
    let site = user.site(&["serve", "--http", "--token", "hush"]);
    let remote = Remote { http: client(), url: site.url.clone(), version: CLASSIC, session: None };
    let hello = json!({ "protocolVersion": CLASSIC, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
    let hello = || remote.post(json!({ "id": 0, "method": "initialize", "params": hello }));
    expect(hello(), 401);
    expect(hello().bearer_auth("hush").header("origin", "https://other.example"), 403);
    expect(hello().bearer_auth("hush").header("host", "other.example"), 403);
    expect(hello().bearer_auth("hush"), 200);
}
