//! The MCP skills extension.

use base64::Engine;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::mcp::{Mcp, STATELESS};
use crate::support::skills::skill_md;
use crate::support::{User, column, mentions, write};

fn error_code(mcp: &mut Mcp, method: &str, params: Value) -> Value {
    let id = mcp.send(method, params);
    mcp.reply(id)["error"]["code"].take()
}

#[test]
fn digests_and_sizes_are_those_of_the_bytes_served_in_both_eras() {
    let user = User::new();
    write(user.cwd.join("plan/a b#é%.png"), [0xff, 0, 0xfe]);
    write(user.cwd.join("plan/notes/bom.md"), "\u{feff}one\r\n");
    let folder = user.have("plan", "metadata: {depth: 2, deep: true}", "Plan.");
    let wide = format!("\u{feff}{}", skill_md("plan", "metadata: {depth: 3}", "Edited."));
    write(
        folder.join("SKILL.md"),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    for version in ["2025-06-18", STATELESS] {
        let mut mcp = user.mcp(version);
        mentions(&mcp.hello["capabilities"], "io.modelcontextprotocol/skills");
        let skill = mcp.request("skills/list", json!({}))["skills"][0].take();
        assert_eq!(skill["frontmatter"]["metadata"], json!({ "depth": 3 }));
        assert_eq!(
            mcp.request("skills/get", json!({ "uri": "skill://plan/SKILL.md" }))["skill"],
            skill
        );
        let files = skill["resources"].as_array().unwrap();
        assert_eq!(files.len(), 3);
        for file in files {
            let read =
                mcp.request("resources/read", json!({ "uri": file["uri"] }))["contents"][0].take();
            let bytes = match read["blob"].as_str() {
                Some(blob) => base64::engine::general_purpose::STANDARD.decode(blob).unwrap(),
                None => read["text"].as_str().unwrap().into(),
            };
            assert_eq!(file["size"], bytes.len());
            assert_eq!(file["digest"], format!("sha256:{}", hex::encode(Sha256::digest(bytes))));
        }
    }
}

#[test]
fn pages_hold_every_regular_skill_once_and_the_rest_stay_loadable() {
    let user = User::new();
    let names: Vec<_> = (0..103).map(|n| format!("s{n:03}")).collect();
    names.iter().for_each(|name| drop(user.skill(&format!("all/{name}"), "", "Body.")));
    write(
        user.cwd.join("all/mended/SKILL.md"),
        "---\nname: mended\ndescription: Use: often\n---\n",
    );
    write(user.cwd.join("all/loud/SKILL.md"), skill_md("LOUD", "", "Body."));
    user.skill("all/big", "", "Body.");
    (0..512).for_each(|n| drop(write(user.cwd.join(format!("all/big/{n}.txt")), "")));
    user.install(&["./all", "--all"]);
    user.skill("first", "", "Body.");
    user.install(&["./first", "--as", "renamed"]);

    let mut mcp = user.mcp(STATELESS);
    let first = mcp.request("skills/list", json!({}));
    let last = mcp.request("skills/list", json!({ "cursor": first["nextCursor"] }));
    assert!(last["nextCursor"].is_null());
    let expected: Vec<_> = names.iter().map(|name| format!("skill://{name}/SKILL.md")).collect();
    assert_eq!(
        [column(&first["skills"], "uri"), column(&last["skills"], "uri")].concat(),
        expected
    );
    for name in ["mended", "loud", "big", "renamed"] {
        let uri = json!({ "uri": format!("skill://{name}/SKILL.md") });
        assert_eq!(error_code(&mut mcp, "skills/get", uri), -32602);
        assert_ne!(mcp.result("skill_load", json!({ "name": name }))["isError"], true);
    }
    assert_eq!(error_code(&mut mcp, "skills/list", json!({ "cursor": "?" })), -32602);
}

#[cfg(unix)]
#[test]
fn only_an_enabled_skills_own_files_are_served() {
    let user = User::new();
    let folder = user.have("plan", "", "Plan.");
    user.have("off", "", "Off.");
    user.json(&["disable", "off"]);
    write(folder.join(".git/config"), "private");
    std::os::unix::fs::symlink(write(user.root.join("secret"), "private"), folder.join("out"))
        .unwrap();
    let mut mcp = user.mcp("2025-06-18");
    let skills = mcp.request("skills/list", json!({}))["skills"].take();
    assert_eq!(column(&skills, "uri"), ["skill://plan/SKILL.md"]);
    assert_eq!(column(&skills[0]["resources"], "uri"), ["skill://plan/SKILL.md"]);
    for path in [
        "plan/out",
        "plan/.git/config",
        "plan/%2e%2e/off/SKILL.md",
        "plan/",
        "off/SKILL.md",
        "no/SKILL.md",
    ] {
        let uri = json!({ "uri": format!("skill://{path}") });
        assert_eq!(error_code(&mut mcp, "resources/read", uri), -32602, "{path}");
    }
}
