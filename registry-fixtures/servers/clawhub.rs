//! ClawHub's `/api/v1`, after `docs/http-api.md` and the reply schemas in openclaw/clawhub.

use serde_json::json;

use super::{Request, Response, skill_md, zip};

/// `knots` has two pages of versions. `twin` has two owners, `gone` was removed, `fresh` awaits
/// its scan, and `hosted` lives at `commit` of the GitHub repository `sailor/skills`.
pub fn answer(request: &Request, commit: &str) -> Response {
    let (owner, version) =
        (request.param("ownerHandle"), request.param("version").unwrap_or_default());
    match (&request.parts()[2..], request.param("slug").as_deref()) {
        (["search"], _) => Response::json(
            200,
            json!({ "results": [
                { "score": 3.1, "slug": "knots", "ownerHandle": "sailor", "summary": "Ties knots.", "version": "2.0.0", "downloads": 41 },
                { "score": 2.0, "slug": "mirrored-knots", "source": "skills-sh" },
                { "score": 1.0 },
            ]}),
        ),
        (["skills", "twin", ..], _) if owner.is_none() => {
            let matches = json!([{ "ownerHandle": "sailor" }, { "ownerHandle": "rigger" }]);
            Response::json(409, json!({ "code": "AMBIGUOUS_SKILL_SLUG", "matches": matches }))
        }
        (["skills", slug @ ("knots" | "twin" | "gone" | "fresh" | "hosted")], _) => {
            let owner = json!({ "handle": owner.as_deref().unwrap_or("sailor") });
            Response::json(
                200,
                json!({ "skill": { "slug": slug }, "latestVersion": { "version": "2.0.0" }, "owner": owner }),
            )
        }
        (["skills", "knots", "versions"], _) if request.param("cursor").is_some() => {
            Response::json(200, json!({ "items": [{ "version": "1.1.0" }], "nextCursor": null }))
        }
        (["skills", slug, "versions"], _) => Response::json(
            200,
            json!({ "items": [{ "version": "2.0.0" }], "nextCursor": (*slug == "knots").then_some("more") }),
        ),
        (["download"], Some("gone")) => Response::new(410, "This skill has been removed"),
        (["download"], Some("fresh")) => Response::new(423, "A security scan is pending"),
        (["download"], Some("hosted")) => Response::json(
            200,
            json!({ "sourceRef": "public-github", "repo": "sailor/skills", "commit": commit, "path": "skills/hosted" }),
        ),
        (["download"], Some(slug)) => {
            let body = format!("{} {version}", owner.unwrap_or_default());
            Response::new(200, zip(&[("SKILL.md", &skill_md(slug, &body)), ("_meta.json", "{}")]))
        }
        _ => Response::new(404, "Skill not found"),
    }
}
