//! Kills each kind of change at seeded moments. For the long run, set `SPM_TEST_KILLS=1000`.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::support::skills::files;
use crate::support::{User, column, write};

const KINDS: usize = 7;

struct Killer {
    chance: TestRng,
    /// How long the work takes, as last seen.
    span: Duration,
    kills: usize,
    wanted: usize,
}

impl Killer {
    #[expect(clippy::disallowed_methods, reason = "the long run is on demand")]
    fn new() -> Self {
        let all =
            std::env::var("SPM_TEST_KILLS").map_or(35, |count| count.parse::<usize>().unwrap());
        let chance = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        Self { chance, span: Duration::from_millis(50), kills: 0, wanted: all.div_ceil(KINDS) }
    }

    /// Only a kill that meets a running command counts.
    fn goes_on(&self) -> bool {
        self.kills < self.wanted
    }

    /// Runs a command, and calls `kill` at some moment. True if the command reported success.
    fn during(
        &mut self,
        user: &User,
        args: &[&str],
        kill: impl FnOnce(&mut std::process::Child),
    ) -> bool {
        let mut child =
            user.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (began, moment) = (Instant::now(), self.span * (self.chance.next_u32() % 1100) / 1000);
        while began.elapsed() < moment && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        let elapsed = began.elapsed();
        kill(&mut child);
        let is_done = child.wait().unwrap().success();
        self.span = if is_done { elapsed } else { self.span * 21 / 20 };
        self.kills += usize::from(!is_done);
        is_done
    }

    fn run(&mut self, user: &User, args: &[&str]) -> bool {
        self.during(user, args, |child| child.kill().unwrap())
    }
}

/// A skill of many files, each of which says its version.
fn oak(user: &User, version: usize) -> std::path::PathBuf {
    let folder = user.skill("oak", &format!("version: {version}.0.0"), "");
    (0..30)
        .for_each(|number| drop(write(folder.join(format!("{number}.md")), version.to_string())));
    folder
}

/// The version that is listed, having checked that all of it is there and the lock agrees.
fn whole_version(user: &User) -> Option<usize> {
    let listed = user.json(&["list"])["skills"][0].clone();
    user.json(&["verify"]);
    user.json(&["install", "--frozen"]);
    let version = listed["version"].as_str()?.trim_end_matches(".0.0");
    let found = files(listed["path"].as_str()?.as_ref());
    assert!((0..30).all(|number| found[&format!("{number}.md")] == version.as_bytes()));
    version.parse().ok()
}

fn replacing(args: &[&str]) {
    let (user, mut killer, mut version) = (User::new(), Killer::new(), 1);
    oak(&user, version);
    user.json(&["init"]);
    user.install(&["./oak"]);
    while killer.goes_on() {
        oak(&user, version + 1);
        let is_done = killer.run(&user, args);
        let now = whole_version(&user).unwrap();
        assert!(now == version + 1 || now == version && !is_done);
        version = now;
    }
}

#[test]
fn install() {
    replacing(&["install", "./oak"]);
}

#[test]
fn update() {
    replacing(&["update"]);
}

#[test]
fn remove() {
    let (user, mut killer) = (User::new(), Killer::new());
    oak(&user, 1);
    user.json(&["init"]);
    while killer.goes_on() {
        user.install(&["./oak"]);
        let is_done = killer.run(&user, &["remove", "oak"]);
        assert!(whole_version(&user).is_none() || !is_done);
    }
}

#[test]
fn connect() {
    let (user, mut killer) = (User::new(), Killer::new());
    let original = "{\r\n  \"mcpServers\": { \"other\": { \"command\": \"a\" } }\r\n}";
    let config = write(user.home.join(".cursor/mcp.json"), original);
    while killer.goes_on() {
        let is_done = killer.run(&user, &["connect", "cursor"]);
        let servers =
            serde_json::from_slice::<Value>(&fs::read(&config).unwrap()).unwrap()["mcpServers"]
                .take();
        assert!(servers["other"].is_object() && (servers["spm"].is_object() || !is_done));
        user.json(&["disconnect", "cursor"]);
        assert_eq!(fs::read_to_string(&config).unwrap(), original);
    }
}

/// Here it is the registry that is killed.
#[test]
fn publish() {
    let (mut user, mut killer, mut version) = (User::new(), Killer::new(), 0);
    user.env.insert("SPM_TOKEN_TEAM", user.token_for("acme").into());
    let start = |user: &User| {
        let site = user.site(&["registry", "serve", "--data", "hub", "--quiet"]);
        write(
            user.home.join("spm/config.toml"),
            format!("[[registries]]\nname = 'team'\nkind = 'http'\nurl = '{}'", site.url),
        );
        site
    };
    let mut site = start(&user);
    while killer.goes_on() {
        version += 1;
        let sent = files(&oak(&user, version));
        let is_done = killer.during(&user, &["publish", "oak"], |_| site.process.kill().unwrap());
        site = start(&user);
        let is_listed =
            site.get("/api/skills/search")["skills"][0]["version"] == format!("{version}.0.0");
        assert!(is_listed || !is_done);
        if is_listed {
            user.install(&["acme/oak"]);
            assert_eq!(files(&user.folder_of("oak")), sent);
        }
    }
}

#[test]
fn ingest() {
    let (user, mut killer, mut round) = (User::new(), Killer::new(), 0);
    while killer.goes_on() {
        round += 1;
        for file in 0..8 {
            write(
                user.cwd.join(format!("{file}.md")),
                format!("# One\nfirst{round}x\n# Two\nsecond{round}x\n"),
            );
        }
        let is_done = killer.run(&user, &["docs", "add", "."]);
        let [first, second] = ["first", "second"].map(|word| {
            let found = user.json(&["docs", "search", &format!("{word}{round}x"), "-n", "9"]);
            column(&found["results"], "id")
                .into_iter()
                .map(str::to_owned)
                .collect::<std::collections::BTreeSet<_>>()
        });
        assert!(first == second && (first.len() == 8 || !is_done), "{first:?} {second:?}");
    }
}

#[test]
fn spec_import() {
    let (user, mut killer, mut round) = (User::new(), Killer::new(), 0);
    let spec = |round: usize| {
        let criteria: String = (2..40)
            .map(|number| format!("{number}. THE shop SHALL do {number} in round {round}\n"))
            .collect();
        write(
            user.cwd.join(".kiro/specs/cart/requirements.md"),
            format!(
                "### Requirement 1\n#### Acceptance Criteria\n1. THE shop SHALL open\n{criteria}"
            ),
        );
    };
    spec(round);
    user.json(&["spec", "record", "cart/1.1", "PASSED"]);
    while killer.goes_on() {
        round += 1;
        spec(round);
        let is_done = killer.run(&user, &["spec", "import"]);
        let compared = user.run(&["spec", "compare", "--json"]);
        let behind = serde_json::from_slice::<Value>(&compared.stdout).unwrap()["diff"]["changed"]
            .as_array()
            .unwrap()
            .len();
        assert!(behind == 0 || behind == 38 && !is_done, "{behind}");
        assert_eq!(user.json(&["spec", "list", "--status", "VERIFIED"])["count"], json!(1));
    }
}
