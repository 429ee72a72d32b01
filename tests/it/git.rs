//! Repositories, through the real git.

use serde_json::json;

use crate::support::skills::files;
use crate::support::{User, write};

#[test]
fn every_spelling_installs_the_commit_that_it_names() {
    let user = User::new();
    user.skill("repo/skills/oak", "", "first");
    let repo = user.repo("repo");
    let old = repo.git(&["rev-parse", "HEAD"]);
    repo.git(&["tag", "--annotate", "--message=One", "v1"]);
    repo.git(&["branch", "feature/x"]);
    repo.git(&["branch", "20240101/fix"]);
    user.skill("repo/skills/oak", "", "second");
    user.skill("repo/skills/elm", "", "");
    let new = repo.commit();
    for url in ["https://github.com/a/b", "git@github.com:a/b.git", "ssh://git@github.com/a/b"] {
        repo.stand_in_for(url);
    }
    for (source, commit) in [
        ("a/b/skills/oak", &new),
        ("github:a/b/skills/oak", &new),
        ("a/b@oak", &new),
        ("a/b#v1", &old),
        (&format!("a/b#{old}"), &old),
        (&format!("a/b#{old:.8}"), &old),
        ("https://github.com/a/b/tree/main/skills/oak", &new),
        ("https://github.com/a/b/tree/feature/x/skills/oak", &old),
        ("https://github.com/a/b/tree/20240101/fix/skills/oak", &old),
        ("https://github.com/a/b/blob/v1/skills/oak/SKILL.md", &old),
        ("git@github.com:a/b.git#feature/x", &old),
        ("ssh://git@github.com/a/b#v1", &old),
    ] {
        let skill = user.install(&[source]);
        assert_eq!(json!([skill["name"], skill["commit"]]), json!(["oak", commit]), "{source}");
    }
    assert_eq!(user.install(&["a/b", "--skill", "elm"])["source"], "https://github.com/a/b");
    assert_eq!(user.refuses(&["install", "a/b#v9"])["error"], "git_failed");
    assert_eq!(user.refuses(&["install", "a/b#--upload-pack=x"])["error"], "invalid_source");
    assert_eq!(user.refuses(&["install", &repo.url, "--offline"])["error"], "offline");
}

#[test]
fn line_ending_settings_do_not_alter_files() {
    let user = User::new();
    let source = user.skill("repo/oak", "", "One.\nTwo.");
    write(source.join("dos.txt"), "a\r\nb\r\n");
    let repo = user.repo("repo");
    user.git_config("core.autocrlf", "true");
    user.install(&[&repo.url]);
    assert_eq!(files(&user.folder_of("oak")), files(&source));
}

#[test]
fn only_the_files_that_are_needed_are_fetched() {
    let mut user = User::new();
    let packs = user.root.join("packs");
    user.env.insert("GIT_TRACE_PACKFILE", packs.clone().into());
    let noise: Vec<_> = (0..20_000).flat_map(|_| uuid::Uuid::new_v4().into_bytes()).collect();
    write(user.skill("repo/heavy", "", "").join("noise"), noise);
    write(user.skill("repo/light", "", "").join("notes.md"), "Notes.");
    let repo = user.repo("repo");
    user.json(&["registry", "add", &repo.url]);
    assert_eq!(user.json(&["search", "heavy"])["remote"][0]["name"], "heavy");
    user.install(&["light"]);
    assert!(packs.metadata().unwrap().len() < 20_000);
    user.install(&["heavy"]);
    assert!(packs.metadata().unwrap().len() > 200_000);

    repo.git(&["config", "uploadpack.allowFilter", "false"]);
    assert_eq!(user.install(&["light"])["action"], "unchanged");
}
