//! Registries and archives over HTTP, against the stand-ins in `registry-fixtures/servers`.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::servers::{
    Response, Server, clawhub, skill_md, skillbase, skills_sh, tar_gz, well_known, zip,
};
use crate::support::skills::files;
use crate::support::{User, column, mentions, write};

impl User {
    fn add(&self, server: &Server, name: &str, kind: &str) {
        self.json(&["registry", "add", &server.url, "--name", name, "--kind", kind, "--offline"]);
    }
}

#[test]
fn clawhub_is_read_with_all_its_awkward_replies() {
    let user = User::new();
    user.skill("github/skills/hosted", "", "From GitHub.");
    let repo = user.repo("github");
    repo.stand_in_for("https://github.com/sailor/skills");
    let commit = repo.commit();
    user.add(&Server::new(move |request| clawhub::answer(request, &commit)), "claw", "clawhub");

    let found = user.json(&["search", "knots", "--remote"]);
    assert_eq!(column(&found["remote"], "install"), ["sailor/knots"]);
    user.install(&["knots@^1"]);
    let installed = files(&user.folder_of("knots"));
    assert_eq!(installed, [("SKILL.md".into(), skill_md("knots", "sailor 1.1.0").into())].into());

    mentions(user.refuses(&["install", "twin"]), "rigger/twin");
    user.install(&["rigger/twin"]);
    assert_eq!(user.refuses(&["install", "sailor/twin"])["error"], "name_taken");
    mentions(user.refuses(&["install", "gone"]), "has been removed");
    mentions(user.refuses(&["install", "fresh"]), "scan is pending");
    assert_eq!(user.install(&["hosted"])["source"], "https://github.com/sailor/skills");
}

#[test]
fn a_search_merges_every_registry_and_names_those_that_fail() {
    let user = User::new();
    user.add(&Server::new(|_| Response::new(200, "<html>")), "broken", "http");
    let silent = Server::new(|_| {
        loop {
            std::thread::park()
        }
    });
    user.add(&silent, "silent", "clawhub");
    user.add(&Server::new(|request| skillbase::answer(request, "")), "base", "http");
    user.add(&Server::new(skills_sh::answer), "sh", "skills-sh");

    let found = user.refuses(&["search", "knots", "--remote"]);
    assert_eq!(column(&found["errors"], "registry"), ["broken", "silent"]);
    let all = ["github:sailor/skills@knots", "acme/rope-1", "acme/rope-2", "acme/rope-3"];
    assert_eq!(column(&found["remote"], "install"), all);
    let rope = &found["remote"][1];
    assert_eq!(
        [&rope["license"], &rope["installs"], &rope["rating"]],
        [&json!("MIT"), &json!(7), &json!(4.5)]
    );
    assert_eq!(user.refuses(&["install", "docx"])["error"], "registry_unreachable");
}

#[test]
fn a_model_can_install_what_skills_sh_named() {
    let user = User::new();
    user.skill("github/skills/knots", "", "");
    user.repo("github").stand_in_for("https://github.com/sailor/skills");
    user.add(&Server::new(skills_sh::answer), "sh", "skills-sh");
    let mut mcp = user.mcp("2025-11-25");
    let found = mcp.call("skill_search", json!({ "query": "knots", "scope": "remote" }));
    let install = json!({ "name": found["remote"][0]["install"] });
    assert_eq!(mcp.refuses("skill_install", install.clone())["error"], "approval_required");
    user.json(&["config", "set", "install.approval", "client"]);
    assert_eq!(mcp.call("skill_install", install)["name"], "knots");
}

#[test]
fn both_well_known_formats_serve_as_registries_and_as_sources() {
    let (user, current, first) =
        (User::new(), Server::new(well_known::current), Server::new(well_known::first));
    let added =
        user.json(&["registry", "add", &current.url, "--name", "port", "--scope", "harbour"]);
    assert_eq!(added["added"]["kind"], "well-known");
    assert_eq!(
        column(&user.json(&["search", "tide", "--remote"])["remote"], "install"),
        ["port/tides"]
    );
    user.json(&["install", "port/tides", "harbour/charts"]);
    assert_eq!(user.refuses(&["install", "harbour/later"])["error"], "skill_not_found");
    assert!(current.requests().iter().any(|request| request.header("if-none-match").is_some()));

    user.json(&["init"]);
    user.install(&[&format!("{}/docs", first.url)]);
    user.install(&[&format!("{}/any/page", current.url), "--skill", "charts"]);
    fs::remove_dir_all(user.cwd.join(".spm")).unwrap();
    user.json(&["cache", "clean"]);
    user.json(&["install", "--frozen"]);
    assert_eq!(files(&user.folder_of("buoys"))["more/a b.md"], b"More.");
    assert_eq!(user.json(&["outdated"])["outdated"], json!([]));
}

#[test]
fn archives_install_by_path_and_url_and_restore_from_a_lock() {
    let user = User::new();
    let server = Server::new(|request| match request.parts()[..] {
        ["oars.tar.gz"] => Response::new(200, tar_gz(&[("SKILL.md", &skill_md("oars", ""))])),
        _ => Response::new(200, skill_md("masts", "")),
    });
    write(
        user.cwd.join("two.skill"),
        zip(&[
            ("a/sails/SKILL.md", &skill_md("sails", "")),
            ("a/keels/SKILL.md", &skill_md("keels", "")),
        ]),
    );
    user.json(&["init"]);
    user.install(&["two.skill", "--skill", "sails", "--as", "canvas"]);
    user.json(&[
        "install",
        &format!("{}/oars.tar.gz?token=hush", server.url),
        &format!("{}/masts/SKILL.md", server.url),
    ]);
    for file in ["spm.toml", "spm.lock"] {
        assert!(!fs::read_to_string(user.cwd.join(file)).unwrap().contains("hush"));
    }
    fs::remove_dir_all(user.cwd.join(".spm")).unwrap();
    user.json(&["cache", "clean"]);
    user.json(&["install", "--frozen"]);
    assert_eq!(user.installed(), ["canvas", "masts", "oars"]);

    write(user.cwd.join("sly.zip"), zip(&[("SKILL.md", &skill_md("sly", "")), ("../out", "")]));
    assert_eq!(user.refuses(&["install", "./sly.zip"])["error"], "invalid_archive");
}

#[test]
fn a_busy_server_is_asked_again_and_a_cut_download_changes_nothing() {
    let (user, turn) = (User::new(), AtomicUsize::new(0));
    let server = Server::new(move |_| {
        let archive = |body| Response::new(200, zip(&[("SKILL.md", &skill_md("oars", body))]));
        match turn.fetch_add(1, Ordering::Relaxed) {
            0 => Response::new(429, "").with("retry-after", "0"),
            1 => archive("First."),
            2 => archive("Second.").cut(),
            3 => Response::new(429, "").with("retry-after", "3600"),
            _ => Response::new(503, "").with("retry-after", "0"),
        }
    });
    user.install(&[&format!("{}/oars.zip", server.url)]);
    let before = files(&user.folder_of("oars"));
    for (code, requests) in [("network", 3), ("http_status", 4), ("http_status", 8)] {
        assert_eq!(user.refuses(&["update"])["error"], code);
        assert_eq!(
            (server.requests().len(), files(&user.folder_of("oars"))),
            (requests, before.clone())
        );
    }
}

#[test]
fn a_token_goes_only_to_its_own_origin_and_digests_are_checked() {
    let storage = Server::new(|request| match request.parts()[..] {
        ["final", name] => Response::new(200, skillbase::archive(name)),
        _ => Response::new(302, "").with("location", &format!("/final{}", request.url.path())),
    });
    let elsewhere = storage.url.clone();
    let registry = Server::new(move |request| match request.parts()[..] {
        ["moved", name] => Response::new(302, "").with("location", &format!("{elsewhere}/{name}")),
        [.., "echo", _] => {
            Response::new(403, format!("refused {}", request.header("authorization").unwrap()))
        }
        [.., "rope-1", _] => skillbase::answer(request, "/moved"),
        _ => skillbase::answer(request, &elsewhere),
    });
    let user = User::new();
    user.add(&registry, "base", "http");
    user.json(&["login", "--token", "hush-1"]);
    user.json(&["init"]);
    user.json(&["install", "acme/rope-1", "acme/rope-2"]);
    assert_eq!(user.refuses(&["install", "acme/forged"])["error"], "digest_mismatch");
    assert!(
        registry
            .requests()
            .iter()
            .all(|request| request.header("authorization") == Some("Bearer hush-1"))
    );
    assert!(storage.requests().iter().all(|request| request.header("authorization").is_none()));

    assert!(!user.text(&["install", "acme/echo", "--log-level", "trace"]).contains("hush"));
    let holders = || {
        files(&user.root)
            .into_iter()
            .filter(|(_, bytes)| String::from_utf8_lossy(bytes).contains("hush"))
            .map(|(path, _)| path)
            .collect::<Vec<_>>()
    };
    assert_eq!(holders(), ["home/spm/credentials.toml"]);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&user.root.join(&holders()[0]).metadata().unwrap())
            & 0o777,
        0o600
    );
    user.json(&["logout"]);
    assert_eq!(holders(), [""; 0]);
}
