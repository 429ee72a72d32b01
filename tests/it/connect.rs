//! `spm connect` and `spm disconnect`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{SPM, User, write};

/// A machine on which no client is installed, whatever the real `PATH` holds.
fn new_user() -> User {
    let mut user = User::new();
    user.env.insert("PATH", user.root.join("bin").into());
    user
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn ids(report: &Value, keep: impl Fn(&Value) -> bool) -> Vec<&str> {
    let clients = report["clients"].as_array().unwrap().iter();
    clients.filter(|client| keep(client)).map(|client| client["client"].as_str().unwrap()).collect()
}

#[test]
fn every_client_connects_once_and_leaves_nothing_behind() {
    let user = new_user();
    let listing = user.json(&["connect", "--list"]);
    let all = ids(&listing, |_| true);
    assert!(all.len() >= 17);
    for id in all {
        let report = user.json(&["connect", id]);
        let file = report["clients"][0]["files"][0].as_str().unwrap();
        assert!(fs::read_to_string(file).unwrap().contains("--stdio"), "{id}");
        assert_eq!(user.json(&["connect", id])["clients"][0]["changed"], false, "{id}");
        assert_eq!(user.json(&["disconnect", id])["clients"][0]["files"], json!([file]));
        let left: Vec<_> = fs::read_dir(&user.home).unwrap().map(|it| it.unwrap().path()).collect();
        assert_eq!(left, [user.home.join("spm")], "{id}");
    }
}

#[test]
fn the_entry_carries_settings_but_no_token() {
    let mut user = new_user();
    user.env.insert("SPM_HOME", "store".into());
    user.env.insert("SPM_TOKEN_TEAM", "secret".into());
    let said = user.text(&["connect", "code", "--tools", "skills"]);
    assert!(said.starts_with("Connected VS Code: [ROOT]") && said.contains("Reload"), "{said}");

    let report = user.json(&["connect", "vscode"]);
    let entry = json!({
        "type": "stdio",
        "command": dunce::canonicalize(SPM).unwrap(),
        "args": ["serve", "--stdio", "--client", "vscode", "--tools", "skills"],
        "env": {
            "SPM_HOME": user.cwd.join("store"),
            "SPM_MODEL": "off",
            "SPM_PUBLIC_REGISTRIES": "off",
        },
    });
    let file = report["clients"][0]["files"][0].as_str().unwrap();
    assert_eq!(read_json(file), json!({"servers": {"spm": entry}}));
}

#[test]
fn a_project_file_gets_no_personal_settings() {
    let user = new_user();
    user.json(&["connect", "claude-code", "--project"]);
    let entry = &read_json(user.cwd.join(".mcp.json"))["mcpServers"]["spm"];
    assert_eq!((&entry["type"], &entry["env"]), (&json!("stdio"), &Value::Null));
    assert!(!user.home.join(".claude.json").exists());
    assert_eq!(user.refuses(&["connect", "claude", "--project"])["hint"], "leave out --project");

    user.json(&["disconnect", "--all", "--project"]);
    assert_eq!(fs::read_dir(&user.cwd).unwrap().count(), 0);
}

#[test]
fn installed_clients_are_offered_and_listed() {
    let user = new_user();
    assert_eq!(user.refuses(&["connect", "--all"])["error"], "choice_required");
    write(user.root.join("bin/codex"), "");
    fs::create_dir(user.home.join(".kiro")).unwrap();
    assert_eq!(user.refuses(&["connect"])["message"], "found codex, kiro");
    assert_eq!(ids(&user.json(&["connect", "-y"]), |_| true), ["codex", "kiro"]);

    user.json(&["disconnect", "kiro"]);
    let listing = user.json(&["connect", "--list"]);
    assert_eq!(ids(&listing, |client| client["detected"] == true), ["codex", "kiro"]);
    assert_eq!(ids(&listing, |client| client["connected"] == true), ["codex"]);
}

#[test]
fn a_dry_run_shows_the_diff_and_writes_nothing() {
    let user = new_user();
    let said = user.text(&["connect", "codex", "--dry-run"]);
    assert!(said.contains("--- /dev/null\n") && said.contains("\n+[mcp_servers.spm]\n"), "{said}");
    assert!(said.contains("+omit_tools_from = [\"deferred\"]"), "{said}");
    assert_eq!(fs::read_dir(&user.home).unwrap().count(), 0);
}

#[test]
fn one_failure_does_not_stop_the_others_but_a_typo_stops_all() {
    let user = new_user();
    assert_eq!(user.refuses(&["connect", "cursor", "kirro"])["error"], "unknown_client");
    assert!(!user.home.join(".cursor").exists());

    let broken = write(user.home.join(".continue/config.yaml"), "name: t\nmcpServers: 5\n");
    let report = user.refuses(&["connect", "continue", "cursor"]);
    assert_eq!(
        (&report["error"], &report["details"]["line"]),
        (&json!("invalid_config"), &json!(2))
    );
    assert_eq!(ids(&report, |client| client["changed"] == true), ["cursor"]);
    assert!(!user.home.join(".continue/mcpServers").exists());

    write(broken, "name: t\n");
    let report = user.json(&["connect", "continue"]);
    assert_eq!(report["clients"][0]["files"].as_array().unwrap().len(), 2);
}

#[test]
fn disconnecting_removes_every_entry_of_ours_and_no_other() {
    let user = new_user();
    let entry = json!({"command": ["node", "cli.js", "serve"]});
    let both = json!({"mcp": {"spm": entry, "servers": {"spm": entry}}});
    let opencode = write(user.home.join(".config/opencode/opencode.json"), both.to_string());
    let foreign = json!({"mcpServers": {"spm": {"command": "swift-packages"}}});
    let cursor = write(user.home.join(".cursor/mcp.json"), foreign.to_string());

    user.json(&["disconnect", "opencode", "cursor"]);
    assert_eq!(read_json(opencode), json!({"mcp": {"servers": {}}}));
    assert_eq!(read_json(cursor), foreign);
}

#[cfg(unix)]
#[test]
fn a_link_and_a_private_mode_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let user = new_user();
    let (link, target) = (user.home.join(".claude.json"), write(user.root.join("dotfile"), "{}"));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&target, &link).unwrap();

    user.json(&["connect", "claude-code"]);
    assert!(link.is_symlink() && read_json(&target)["mcpServers"]["spm"].is_object());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn reported_configs_come_back_byte_for_byte() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    for name in ["config-keeps-neighbours", "config-with-comments", "config-unparseable"] {
        let (user, case) = (new_user(), cases.join(name));
        let expected = read_json(case.join("expected.json"));
        let client = expected["client"].as_str().unwrap();
        let input = fs::read_dir(case.join("input")).unwrap().next().unwrap().unwrap();
        let original = fs::read(input.path()).unwrap();
        let plan = user.json(&["connect", client, "--dry-run"]);
        let file = write(plan["clients"][0]["files"][0].as_str().unwrap(), &original);

        if expected["file_unchanged"] == true {
            assert_eq!(user.refuses(&["connect", client])["details"]["line"], 2);
        } else {
            user.json(&["connect", client]);
            let text = fs::read_to_string(&file).unwrap();
            let kept = expected["still_contains"].as_array().into_iter().flatten();
            assert!(kept.filter_map(Value::as_str).chain(["\"spm\""]).all(|it| text.contains(it)));
            user.json(&["disconnect", client]);
        }
        assert_eq!(fs::read(&file).unwrap(), original, "{name}");
    }
}
