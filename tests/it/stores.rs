//! What each release stored still opens whole. `tests/stores/make.sh` wrote the archives.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::skills::files;
use crate::support::{User, mentions};

/// Documents and memories are filed under their workspace's path, which is not the one it was.
fn refile(user: &User, folder: &str, database: &Value) {
    let folder = user.home.join("spm/data").join(folder);
    let stored = files(&folder).into_keys().find(|file| file.ends_with(".db")).unwrap();
    fs::rename(folder.join(stored), database.as_str().unwrap()).unwrap();
}

#[test]
fn release_0_1() {
    let user = User::new();
    let archive =
        fs::File::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/0.1.tar.gz"))
            .unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(&user.root).unwrap();
    refile(&user, "documents", &user.json(&["docs", "status"])["database"]);
    let mut mcp = user.server(&["--tools", "all"]).greet("2025-11-25", json!({}));
    refile(&user, "memory", &mcp.call("memory_status", json!({}))["database"]);

    assert_eq!(user.installed(), ["docx", "oak"]);
    user.json(&["verify"]);
    user.json(&["verify", "-g"]);
    mentions(&mcp.hello["instructions"], "You edit.");
    assert_eq!(mcp.call("skill_context", json!({}))["tokens_available"], 9000);
    mentions(user.json(&["stats", "docx"]), "Kept its styles.");
    assert_eq!(user.json(&["persona", "export", "editor"])["changed"], false);
    mentions(user.json(&["docs", "search", "acorns"]), "until spring");
    let memories = user.json(&["memory", "export"]);
    assert_eq!(
        [&memories["memories"][0]["uses"], &memories["forgotten"]],
        [&json!(2), &json!(["old"])]
    );
    assert_eq!(
        mcp.call("memory_recall", json!({ "query": "staging" }))["results"][0]["tags"],
        json!(["ops"])
    );
    user.json(&["spec", "check", "--min-verified", "100"]);
    mentions(user.json(&["spec", "list"]), "\"shop\"");

    let site = user.site(&["registry", "serve", "--data", "../hub", "--quiet"]);
    let entry = site.get("/api/skills/acme/oak");
    assert_eq!(
        [&entry["version"], &entry["installs"], &entry["avg_rating"]],
        [&json!("1.0.0"), &json!(1), &json!(4.0)]
    );
    for file in ["config.toml", "credentials.toml"].map(|file| user.home.join("spm").join(file)) {
        fs::write(
            &file,
            fs::read_to_string(&file).unwrap().replace("http://127.0.0.1:8761", &site.url),
        )
        .unwrap();
    }
    fs::remove_dir_all(user.cwd.join(".spm/skills")).unwrap();
    assert_eq!(user.install(&["--frozen"])["version"], "1.1.0");
    user.json(&["yank", "acme/oak@1.1.0", "--undo"]);
}
