//! skills.sh's search, after the client in vercel-labs/skills (`src/find.ts`).

use serde_json::json;

use super::{Request, Response};

pub fn answer(request: &Request) -> Response {
    match request.parts()[..] {
        ["api", "search"] => Response::json(
            200,
            json!({ "skills": [
                { "id": "sailor/skills/knots", "skillId": "knots", "name": "knots", "installs": 900, "source": "sailor/skills" },
                { "id": "x", "name": "sourceless", "installs": 1 },
            ]}),
        ),
        _ => Response::new(404, "<!doctype html>"),
    }
}
