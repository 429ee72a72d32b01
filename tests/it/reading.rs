//! Reading skills as people really write and arrange them.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::skills::{files, skill_md};
use crate::support::{User, column, mentions, write};

#[test]
fn each_case_gives_its_skills_and_reports_its_faults() {
    let mut seen = 0;
    for case in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").read_dir().unwrap() {
        let case = case.unwrap().path();
        let expected: Value =
            serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        if expected["kind"] != "parse" && expected["kind"] != "discover" {
            continue;
        }
        seen += 1;
        let (user, input) = (User::new(), case.join("input"));
        let input = input.to_str().unwrap();
        let listed = user.json(&["install", input, "--list"]);
        let find = |list: &str, wanted: &Value| {
            listed[list].as_array().unwrap().iter().find(|item| item["path"] == wanted["path"])
        };
        for skill in expected["skills"].as_array().unwrap() {
            let found = find("skills", skill).unwrap_or_else(|| panic!("{case:?}: {listed}"));
            assert_eq!(
                found["name"],
                skill["name"].as_str().unwrap().to_lowercase().replace(' ', "-")
            );
            assert_eq!(found["description"], skill["description"]);
            assert!(skill["warning"].is_null() || found["warnings"][0].is_string(), "{found}");
        }
        for error in expected["errors"].as_array().into_iter().flatten() {
            match find("skipped", error) {
                Some(skipped) => {
                    mentions(&skipped["reason"], &format!("line {}: ", skipped["line"]))
                }
                None => {
                    assert!(expected["also_acceptable"].is_string(), "{case:?}: {listed}");
                    assert!(find("skills", error).unwrap()["warnings"][0].is_string());
                }
            }
        }
        for typed in expected["selectable_as"].as_array().into_iter().flatten() {
            let skill = user.install(&[input, "--skill", typed.as_str().unwrap()]);
            assert_eq!(skill["description"], expected["skills"][0]["description"]);
        }
    }
    assert!(seen >= 11);
}

#[test]
fn every_layout_is_found_and_the_original_beats_its_copies() {
    let user = User::new();
    let folders = "skills/a skills/garden/b plugins/p/skills/c skills/.curated/d .github/plugins/e \
                   f skills/a/inner/g 1/2/3/4/5/6/7/h docs/ja/skills/a .cursor/skills/a";
    for folder in folders.split(' ') {
        user.skill(&format!("all/{folder}"), "", folder);
    }
    user.skill("all", "", "");
    write(user.cwd.join("all/broken/SKILL.md"), "No frontmatter.");
    assert_eq!(column(&user.json(&["install", "./all", "--list"])["skills"], "path").len(), 11);
    assert!(user.installed().is_empty());

    let report = user.json(&["install", "./all", "--all"]);
    assert_eq!(user.installed(), ["a", "all", "b", "c", "d", "e", "f", "g", "h"]);
    assert_eq!(column(&report["skipped"], "path").len(), 3);
    assert_eq!(files(&user.folder_of("a")), files(&user.cwd.join("all/skills/a")));
}

#[test]
fn extension_fields_are_read_from_each_place() {
    let user = User::new();
    let fields =
        "version: 1.10\ntrigger: When sowing\ntags: [seed]\nfile_patterns: ['*.bed']\npriority: 70";
    user.have("top", fields, "");
    user.have("nested", &format!("metadata:\n  {}", fields.replace('\n', "\n  ")), "");
    user.have(
        "vendor",
        "version: 1.10\nwhen_to_use: When sowing\ntags: seed\npaths: '*.bed'\npriority: 70",
        "",
    );
    let trigger = json!({ "description": "When sowing", "tags": ["seed"], "file_patterns": ["*.bed"], "priority": 70 });
    write(
        user.cwd.join("base/skill.json"),
        json!({ "version": "1.10", "trigger": trigger }).to_string(),
    );
    user.have("base", "", "");
    for name in ["top", "nested", "vendor", "base"] {
        let info = user.json(&["info", name]);
        let read =
            ["version", "trigger", "tags", "file_patterns", "priority"].map(|key| &info[key]);
        assert_eq!(json!(read), json!(["1.10", "When sowing", ["seed"], ["*.bed"], 70]), "{name}");
    }
}

#[test]
fn a_forbidden_character_is_reported_on_its_own_line() {
    let user = User::new();
    user.skill("oak", "trigger: |\n  Plain,\n  then \x1b[1mbold", "");
    let listed = user.json(&["install", "./oak", "--list"]);
    mentions(&listed, "control characters");
    assert!(!listed.to_string().contains("position"), "{listed}");
    write(user.cwd.join("oak/SKILL.md"), "---\nname: oak\ndescription: Trees.\n\x1b[0m\n---\n");
    mentions(&user.refuses(&["install", "./oak"])["message"], "line 4");
}

#[test]
fn a_name_is_never_a_path() {
    let user = User::new();
    let store = user.have("plain", "", "").parent().unwrap().to_owned();
    write(user.cwd.join("odd/SKILL.md"), skill_md("../../out", "", ""));
    assert_eq!(user.install(&["./odd"])["path"], json!(store.join("out")));
    assert_eq!(user.install(&["./odd", "--as", "/x/../y"])["path"], json!(store.join("x-y")));
    assert_eq!(user.refuses(&["remove", ".."])["error"], "skill_not_found");
}

#[test]
fn starter_skills_are_clean_and_fit_one_page() {
    let user = User::new();
    let starter = Path::new(env!("CARGO_MANIFEST_DIR")).join("registry-fixtures/starter");
    let listed = user.json(&["install", starter.to_str().unwrap(), "--list"]);
    let names = column(&listed["skills"], "name");
    assert!((6..=10).contains(&names.len()) && names.contains(&"docx"));
    assert_eq!(listed["skipped"], json!([]));
    for name in names {
        assert_eq!(user.install(&[name, "--offline"])["warnings"], json!([]), "{name}");
        let installed = files(&user.folder_of(name));
        assert!(installed == files(&starter.join(name)), "{name}");
        assert!(str::from_utf8(&installed["SKILL.md"]).unwrap().chars().count() < 7000, "{name}");
    }
}
