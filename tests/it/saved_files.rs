//! Each file that people write means the same however their editor or shell saves it.

use std::fs;

use crate::support::{User, mentions, write};

const CERTIFICATE: &str = include_str!("../fixtures/acme.pem");

/// A file, its clean text, a command that reads it, and a part of that command's answer which shows
/// that it did. Each text holds a letter beyond ASCII.
const FILES: &[(&str, &str, &str, &str)] = &[
    (
        "policy.toml",
        "# By Zoé\n[policy]\ndeny_sources = ['./elm']\n",
        "install ./elm --dry-run",
        "deny_sources",
    ),
    (
        "spm.toml",
        "# By Zoé\nversion = 2\ndisabled = ['oak']\n[policy]\nallow_licenses = ['MIT']\n[skills]\n",
        "install ./oak --dry-run",
        "allow_licenses",
    ),
    (
        "kit/.claude-plugin/plugin.json",
        "{\n\"name\": \"kit\",\n\"description\": \"By Zoé\"\n}\n",
        "install ./kit --list",
        "By Zoé",
    ),
    (
        "market/.claude-plugin/marketplace.json",
        "{\"name\": \"market\",\n\"plugins\": [{\"name\": \"a\", \"source\": \"./a\", \"description\": \"By Zoé\"}]}\n",
        "install ./market --list",
        "By Zoé",
    ),
    (
        "oak/evals/evals.json",
        "[\n{\"query\": \"Find a café\", \"should_trigger\": true}\n]\n",
        "eval ./oak",
        "Find a café",
    ),
    (
        "spec-links.toml",
        "[tests]\n'café' = ['cart/1.1']\n",
        "spec check --results clean.xml",
        "cart/1.1",
    ),
    (
        "run.xml",
        "<testsuite>\n<testcase name='café'><failure/></testcase>\n</testsuite>\n",
        "spec check --results run.xml",
        "cart/1.1",
    ),
    (
        "baseline.toml",
        "version = 1\n[verified]\n'cart/1.2' = 'THE café SHALL shut'\n",
        "spec check --results clean.xml --baseline baseline.toml",
        "cart/1.2",
    ),
];

/// The text as Notepad, PowerShell, Java and a paste from a web page leave it.
fn variants(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        windows.clone().into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.trim_end().into(),
        format!("\n{text}\n").replace('\n', " \n\t").into(),
    ]
}

fn in_windows_1252(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into_owned()
}

/// A user who has each of [`FILES`] in its clean form, and what those files speak of.
fn author() -> User {
    let mut user = User::new();
    for folder in ["oak", "elm", "kit/skills/yew", "market/a/skills/ash"] {
        user.skill(folder, "", "");
    }
    write(
        user.cwd.join(".kiro/specs/cart/requirements.md"),
        "### Requirement 1\n#### Acceptance Criteria\n1. THE café SHALL open\n2. THE café SHALL shut\n",
    );
    let report = "<testsuite><testcase name='café'><failure/></testcase></testsuite>";
    write(user.cwd.join("clean.xml"), report);
    for (file, text, ..) in FILES {
        write(user.cwd.join(file), text);
    }
    user.env.insert("SPM_POLICY", user.cwd.join("policy.toml").into());
    user.env.insert("SPM_TEST_NOW", "2026-01-02T03:04:05Z".into());
    user
}

fn answer(user: &User, file: &str, content: &[u8], command: &str) -> String {
    write(user.cwd.join(file), content);
    user.text(&Vec::from_iter(command.split(' ').chain(["--json"])))
}

#[test]
fn every_variant_gives_the_clean_answer_and_an_unknown_encoding_is_named() {
    for (file, text, command, proof) in FILES {
        let user = author();
        let clean = answer(&user, file, text.as_bytes(), command);
        mentions(&clean, proof);
        for (number, saved) in variants(text).iter().enumerate() {
            assert_eq!(answer(&user, file, saved, command), clean, "{file}, variant {number}");
        }
        let refusal = answer(&user, file, &in_windows_1252(text), command);
        mentions(&refusal, "is not UTF-8 text");
        mentions(&refusal, file.rsplit('/').next().unwrap());
    }
}

#[test]
fn a_report_is_read_in_the_encoding_that_it_declares() {
    let report = "<?xml version='1.0' encoding='ISO-8859-1'?><testsuite><testcase name='café'><failure/></testcase></testsuite>";
    let (user, command) = (author(), "spec check --results run.xml");
    for saved in [in_windows_1252(report), report.into()] {
        mentions(answer(&user, "run.xml", &saved, command), "cart/1.1");
    }
}

/// PEM allows any text before a key, and OpenSSL writes the owner's name there.
#[test]
fn keys_and_certificates_are_read_in_any_encoding() {
    let user = User::new();
    user.make_key("acme");
    user.skill("oak", "", "");
    let key = |file: &str| {
        fs::read_to_string(user.cwd.join(file)).unwrap().replace(['\u{feff}', '\r'], "")
    };
    for (text, command) in [
        (key("acme.key"), "sign oak --key a.pem"),
        (key("acme.pub"), "trust add acme --key a.pem"),
        (CERTIFICATE.to_owned(), "trust add acme --certificate a.pem"),
    ] {
        let read = |content: &[u8]| {
            let _it_may_be_absent = fs::remove_file(user.home.join("spm/trust.toml"));
            answer(&user, "a.pem", content, command)
        };
        let clean = read(text.as_bytes());
        mentions(&clean, "fingerprint");
        let labelled = in_windows_1252(&format!("friendlyName: Zoé\n{text}"));
        for (number, saved) in variants(&text).iter().chain([&labelled]).enumerate() {
            assert_eq!(read(saved), clean, "{command}, variant {number}");
        }
    }
}

#[test]
fn a_plugins_servers_are_read_in_any_encoding() {
    let user = User::new();
    user.skill("kit/skills/yew", "", "");
    write(user.cwd.join("kit/.claude-plugin/plugin.json"), r#"{"name": "kit"}"#);
    let text = "{\"mcpServers\": {\n\"shears\": {\"command\": \"café\"}\n}}\n";
    let install =
        |saved: &[u8]| answer(&user, "kit/.mcp.json", saved, "install ./kit --plugin kit");
    mentions(install(&in_windows_1252(text)), ".mcp.json: line 2 is not UTF-8 text");
    for saved in variants(text) {
        user.json(&["remove", "kit.plugin"]);
        install(&saved);
        assert_eq!(user.json(&["mcp", "list"])["servers"][0]["command"], "café");
    }
}

/// The address has no valid port, which spm finds only after it has read the certificates.
#[test]
fn a_databases_root_certificate_is_read_in_any_encoding() {
    let user = User::new();
    let command = "registry log --database postgres://localhost:none/a?sslrootcert=a.pem";
    for saved in &variants(CERTIFICATE)[..4] {
        mentions(answer(&user, "a.pem", saved, command), "address is not valid");
    }
    mentions(answer(&user, "a.pem", b"", command), "a.pem holds no certificate");
}
