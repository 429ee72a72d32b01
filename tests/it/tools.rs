//! Loading and finding skills over MCP.

use serde_json::json;

use crate::support::mcp::{CLASSIC, ERAS, report};
use crate::support::skills::files;
use crate::support::{User, column, mentions, write};

#[test]
fn pages_join_to_the_file_and_count_once_against_the_budget() {
    let user = User::new();
    let folder = user.have("oak", "", &"Größe 木 \"quoted\"\r\n".repeat(3000));
    for era in ERAS {
        let mut mcp = user.mcp(era);
        let pages =
            mcp.call("skill_load", json!({ "name": "oak" }))["metadata"]["pages"].as_u64().unwrap();
        assert!(pages > 2);
        let mut page = |n| mcp.result("skill_load", json!({ "name": "oak", "page": n }));
        let text: String = (1..=pages)
            .map(|n| page(n)["content"][1]["text"].as_str().unwrap().to_owned())
            .collect();
        assert!(text.as_bytes() == files(&folder)["SKILL.md"]);
        assert_eq!(report(&page(pages + 1))["error"], "invalid_argument");
        let context = mcp.call("skill_context", json!({}));
        assert_eq!(context["tokens_available"], 0);
        mcp.call("skill_load", json!({ "name": "oak" }));
        assert_eq!(mcp.call("skill_context", json!({})), context);
    }
}

#[test]
fn only_files_inside_the_skill_are_served() {
    let user = User::new();
    write(user.cwd.join("oak/references/bark.md"), "Bark.");
    let (folder, private) = (user.have("oak", "", ""), write(user.root.join("private"), "No."));
    user.have("elm", "", "");
    let mut mcp = user.mcp(CLASSIC);
    let loaded = mcp.result("skill_load", json!({ "name": "oak", "file": "references/bark.md" }));
    assert_eq!(loaded["content"][1]["text"], "Bark.");
    assert_eq!(report(&loaded)["metadata"]["files"], json!(["references/bark.md"]));
    let outside = [json!("../elm/SKILL.md"), json!(private), json!(folder.join("../elm/SKILL.md"))];
    #[cfg(unix)]
    std::os::unix::fs::symlink(&private, folder.join("link")).unwrap();
    for file in outside.into_iter().chain(cfg!(unix).then(|| json!("link"))) {
        let error = mcp.refuses("skill_load", json!({ "name": "oak", "file": file }));
        assert_eq!(error["error"], "invalid_argument", "{file}");
    }
}

#[test]
fn a_wrong_name_gets_suggestions_and_a_disabled_skill_is_hidden() {
    let user = User::new();
    user.have("willow", "", "");
    let mut mcp = user.mcp(CLASSIC);
    mentions(&mcp.refuses("skill_load", json!({ "name": "wilow" }))["hint"], "willow");
    user.json(&["disable", "willow"]);
    assert_eq!(mcp.refuses("skill_load", json!({ "name": "willow" }))["error"], "skill_disabled");
    assert_eq!(mcp.call("skill_search", json!({ "query": "willow" }))["local"], json!([]));
    user.json(&["enable", "willow"]);
    assert_eq!(mcp.call("skill_list", json!({}))["total"], 1);
}

#[test]
fn search_covers_every_field_and_puts_exact_names_first() {
    let user = User::new();
    user.have("oak", "trigger: When pruning\ntags: [timber]\nfile_patterns: ['*.docx']", "Acorns.");
    user.have("oak-oak", "tags: [oak]", "Oak oak oak.");
    let mut mcp = user.mcp(CLASSIC);
    for query in ["oak", "pruning", "timber", "report.docx", "acorn"] {
        assert_eq!(
            mcp.call("skill_search", json!({ "query": query }))["local"][0]["name"],
            "oak",
            "{query}"
        );
    }
    user.json(&["registry", "add", "./gone", "--kind", "dir"]);
    let found = mcp.call("skill_search", json!({ "query": "zebra", "scope": "remote" }));
    assert_eq!(column(&found["errors"], "registry"), ["gone"]);
}

#[test]
fn a_search_that_is_cut_to_fit_says_how_much_went() {
    let user = User::new();
    let trigger = format!("trigger: Oak {}", "wood ".repeat(40));
    for number in 0..10 {
        user.skill(&format!("team/{}-{number}", "oak".repeat(60)), &trigger, "");
    }
    user.json(&["registry", "add", "./team"]);
    user.json(&["install", "./team", "--all"]);
    let found = user.mcp(CLASSIC).call("skill_search", json!({ "query": "oak", "scope": "all" }));
    let shown = column(&found["local"], "name").len() + column(&found["remote"], "name").len();
    assert!(shown < 20 && found.to_string().len() < 8000);
    assert_eq!(found["omitted"], 20 - shown);
}
