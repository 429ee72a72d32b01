//! Skillbase's registry, as its client (`@skillbase/spm` 0.4.1) expects it.

use serde_json::json;

use super::{Request, Response, sha256, skill_md, tar_gz};

/// `acme/rope-1` to `acme/rope-3`, one on each page. Archives are at `storage`, and that of
/// `acme/forged` is not the one whose digest is stated.
pub fn answer(request: &Request, storage: &str) -> Response {
    match request.parts()[..] {
        ["api", "skills", "search"] => {
            let page: u8 = request.param("page").map_or(1, |page| page.parse().unwrap());
            let entry = json!({
                "name": format!("rope-{page}"), "author": "acme", "version": "1.0.0", "description": "Coils rope.",
                "license": "MIT", "installs": 7, "avg_rating": 4.5, "confidence": null,
            });
            Response::json(
                200,
                json!({ "skills": [entry], "total": 3, "page": page, "per_page": 1 }),
            )
        }
        ["api", "skills", "acme", name, "versions"] => {
            Response::json(200, json!({ "name": name, "versions": [{ "version": "1.0.0" }] }))
        }
        ["api", "skills", "acme", name, "download"] => {
            let stated = archive(if name == "forged" { "genuine" } else { name });
            Response::json(
                200,
                json!({ "integrity": format!("sha256-{}", sha256(stated)), "download_url": format!("{storage}/{name}") }),
            )
        }
        _ => Response::json(404, json!({ "error": "Not found" })),
    }
}

pub fn archive(name: &str) -> Vec<u8> {
    tar_gz(&[("SKILL.md", &skill_md(name, ""))])
}
