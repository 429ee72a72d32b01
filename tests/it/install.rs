//! Installing from folders, and looking after what is installed.

use serde_json::json;

use crate::support::skills::files;
use crate::support::{User, column, mentions, write};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

#[test]
fn a_skill_is_installed_listed_and_removed() {
    let user = User::new();
    let source = user.skill("oak", "license: MIT", "Text.\r\n");
    write(source.join("assets/.raw"), [0, 255, 13, 10]);
    user.install(&["./oak", "--dry-run"]);
    assert!(user.installed().is_empty());
    mentions(user.text(&["add", "./oak"]), "licence: MIT");
    let skill = &user.json(&["ls"])["skills"][0];
    let shown = ["version", "priority", "scope", "source"].map(|key| &skill[key]);
    assert_eq!(json!(shown), json!([null, 50, "global", source]));
    let folder = user.folder_of("oak");
    assert_eq!(files(&folder), files(&source));
    assert_eq!(user.install(&["./oak"])["action"], "unchanged");

    user.refuses(&["remove", "oak", "unknown"]);
    assert!(folder.exists());
    user.json(&["rm", "oak"]);
    assert!(user.installed().is_empty() && !folder.exists());
}

#[cfg(unix)]
#[test]
fn modes_survive_and_links_become_copies_or_warnings() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    for through_git in [false, true] {
        let user = User::new();
        for case in ["executable-script", "dangling-symlink"] {
            for (path, bytes) in files(format!("{CASES}/{case}/input").as_ref()) {
                write(user.cwd.join("set").join(path), bytes);
            }
        }
        let script = user.cwd.join("set/greeter/scripts/hello.sh");
        std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
        write(user.cwd.join("private"), "outside");
        let links =
            ["../greeter/scripts/hello.sh", "/nonexistent/plant-care", "../../private", "."];
        for (n, target) in links.iter().enumerate() {
            symlink(target, user.cwd.join(format!("set/plant-care/link{n}"))).unwrap();
        }
        let source = if through_git { user.repo("set").url } else { "./set".into() };
        let report = user.json(&["install", &source, "--all"]);
        (1..4).for_each(|n| mentions(&report["installed"][1]["warnings"], &format!("link{n}")));
        let (greeter, care) = (user.folder_of("greeter"), user.folder_of("plant-care"));
        assert_eq!(files(&care).keys().collect::<Vec<_>>(), ["SKILL.md", "link0"]);
        assert_eq!(files(&care)["link0"], files(&greeter)["scripts/hello.sh"]);
        assert!(!care.join("link0").is_symlink());
        let runs = |path| greeter.join(path).metadata().unwrap().permissions().mode() & 0o100 != 0;
        assert!(runs("scripts/hello.sh") && !runs("SKILL.md"));
    }
}

#[test]
fn a_taken_name_needs_as_or_force() {
    let user = User::new();
    let [first, second] =
        ["first", "second"].map(|s| format!("{CASES}/same-name-two-sources/input/{s}"));
    let original = user.install(&[&first]);
    let error = user.refuses(&["install", &second]);
    assert_eq!(error["error"], "name_taken");
    mentions(&error["hint"], "--as");
    mentions(&error["hint"], "--force");
    user.install(&[&second, "--as", "other"]);
    user.json(&["reindex"]);
    assert_eq!(user.installed(), ["other", "review"]);
    assert_eq!(user.json(&["info", "review"])["digest"], original["digest"]);
    user.install(&[&second, "--force"]);
    assert_eq!(files(&user.folder_of("review")), files(&user.folder_of("other")));
}

#[test]
fn a_renamed_skill_and_its_neighbour_in_a_registry_do_not_replace_each_other() {
    let user = User::new();
    user.install(&["docx"]);
    assert_eq!(user.refuses(&["install", "pdf", "--as", "docx"])["error"], "name_taken");
    user.install(&["pdf", "--as", "xlsx"]);
    user.json(&["reindex"]);
    assert_eq!(user.refuses(&["install", "xlsx"])["error"], "name_taken");
    assert_eq!(user.install(&["pdf", "--as", "xlsx"])["action"], "unchanged");
}

#[test]
fn a_folder_typed_without_its_dot_is_not_fetched_from_github() {
    let user = User::new();
    user.skill("my/oak", "", "");
    user.skill("my/trees/elm", "", "");
    for typed in ["my", "my/", "my/oak", "my/oak/", "my/trees/elm", "my/oak/SKILL.md"] {
        mentions(&user.refuses(&["install", typed])["hint"], &format!("./{typed}"));
    }
}

#[test]
fn hand_edits_stop_a_command_and_force_keeps_a_backup() {
    let user = User::new();
    for command in [["install", "./oak"], ["remove", "oak"]] {
        let notes = write(user.have("oak", "", "").join("notes.md"), "mine");
        assert_eq!(user.refuses(&command)["error"], "hand_edited");
        assert!(notes.exists());
        let report = user.json(&[command[0], command[1], "--force"]);
        let backup = report["backups"][0].as_str().or(report["installed"][0]["backup"].as_str());
        assert_eq!(files(backup.unwrap().as_ref())["notes.md"], b"mine");
        assert!(!notes.exists());
    }
}

#[test]
fn installing_from_its_own_folder_changes_nothing() {
    let user = User::new();
    let folder = user.have("oak", "", "");
    write(folder.join("notes.md"), "mine");
    let before = files(&folder);
    for source in [&folder, folder.parent().unwrap()] {
        let skill = user.install(&[source.to_str().unwrap(), "--force"]);
        assert_eq!(skill["source"], json!(user.cwd.join("oak")));
        assert_eq!(files(&folder), before);
    }
}

#[test]
fn reindex_follows_the_folders() {
    let user = User::new();
    write(user.have("oak", "", "").join("SKILL.md"), "---\nname: oak\ndescription: Acorns.\n---\n");
    std::fs::remove_dir_all(user.have("elm", "", "")).unwrap();
    user.json(&["reindex"]);
    assert_eq!(user.installed(), ["oak"]);
    assert_eq!(column(&user.json(&["search", "acorn"])["local"], "name"), ["oak"]);
}

#[test]
fn an_author_in_a_name_must_be_the_skills_own() {
    let user = User::new();
    user.have("oak", "author: Acme", "");
    assert_eq!(user.refuses(&["remove", "other/oak"])["error"], "skill_not_found");
    assert_eq!(user.json(&["remove", "acme/oak"])["removed"], json!(["oak"]));
}

#[cfg(unix)]
#[test]
fn a_linked_skill_folder_outside_the_source_is_reported() {
    let user = User::new();
    user.skill("all/oak", "", "");
    std::os::unix::fs::symlink(user.skill("elm", "", ""), user.cwd.join("all/elm")).unwrap();
    let report = user.json(&["install", "./all", "--all"]);
    assert_eq!(column(&report["skipped"], "path"), ["elm/SKILL.md"]);
}

#[test]
fn a_file_in_a_skills_place_is_a_hand_edit() {
    let user = User::new();
    let folder = user.have("oak", "", "");
    std::fs::remove_dir_all(&folder).unwrap();
    write(&folder, "mine");
    assert_eq!(user.refuses(&["install", "./oak"])["error"], "hand_edited");
    let backup = user.install(&["./oak", "--force"])["backup"].take();
    assert_eq!(std::fs::read(backup.as_str().unwrap()).unwrap(), b"mine");
}
