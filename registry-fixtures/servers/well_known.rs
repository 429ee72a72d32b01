//! Sites in both formats of cloudflare/agent-skills-discovery-rfc.

use serde_json::json;

use super::{Request, Response, sha256, skill_md, zip};

/// 0.2.0, on a site that answers every other address with its home page.
pub fn current(request: &Request) -> Response {
    let (tides, charts) = (
        skill_md("tides", ""),
        zip(&[("SKILL.md", &skill_md("charts", "")), ("plot.sh", "#!/bin/sh")]),
    );
    let entry = |name, kind, url, bytes: &[u8]| json!({ "name": name, "description": format!("About {name}."), "type": kind, "url": url, "digest": format!("sha256:{}", sha256(bytes)) });
    match request.url.path() {
        "/.well-known/agent-skills/index.json"
            if request.header("if-none-match") == Some("\"1\"") =>
        {
            Response::new(304, "")
        }
        "/.well-known/agent-skills/index.json" => {
            let skills = [
                entry("tides", "skill-md", "tides/SKILL.md", tides.as_bytes()),
                entry("charts", "archive", "/files/charts", &charts),
                entry("later", "container", "later", b""),
            ];
            let schema = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
            Response::json(200, json!({ "$schema": schema, "skills": skills }))
                .with("etag", "\"1\"")
        }
        "/.well-known/agent-skills/tides/SKILL.md" => Response::new(200, tides),
        "/files/charts" => {
            Response::new(200, charts).with("content-type", "application/octet-stream")
        }
        _ => Response::new(200, "<!doctype html>"),
    }
}

/// 0.1.0, below `/docs`.
pub fn first(request: &Request) -> Response {
    match request.url.path().strip_prefix("/docs/.well-known/skills/") {
        Some("index.json") => Response::json(
            200,
            json!({ "skills": [{ "name": "buoys", "description": "Buoys.", "files": ["SKILL.md", "more/a b.md"] }] }),
        ),
        Some("buoys/SKILL.md") => Response::new(200, skill_md("buoys", "")),
        Some("buoys/more/a%20b.md") => Response::new(200, "More."),
        _ => Response::new(404, ""),
    }
}
