//! Checks the editing of config files, and the readers of manifests, locks and policies.

use std::path::Path;

use serde_json::json;

use super::{Check, accepted, workspace};
use crate::base::edit::{ConfigDocument, ConfigSyntax, PathSegment};
use crate::base::env::Env;
use crate::project::lock;
use crate::project::manifest::ProjectManifest;
use crate::skill::policy::{PolicyLoader, SourceId, SourcePattern, license};
use crate::skill::signature::TrustedSigners;

pub const CHECKS: &[Check] = &[
    (|text| edit(ConfigSyntax::Json, text), JSON_CONFIGS),
    (|text| edit(ConfigSyntax::Jsonc, text), JSON_CONFIGS),
    (|text| edit(ConfigSyntax::Json5, text), JSON_CONFIGS),
    (|text| edit(ConfigSyntax::Toml, text), TOML_CONFIGS),
    (|text| edit(ConfigSyntax::Yaml, text), YAML_CONFIGS),
    (manifest, MANIFESTS),
    (lock, LOCKS),
    (policy, POLICIES),
    (rule, RULES),
];

const JSON_CONFIGS: &[&str] = &[
    "{\n  // mine\n  \"mcp\": { \"other\": { \"args\": [1, \"a\"] }, },\n  size: 'x' /* end */\n}\n",
    "{\"mcp\": {\"other\": {\"command\": \"a\"}, \"spm\": {\"args\": []}}, \"size\": [1, {}]}",
];
const TOML_CONFIGS: &[&str] = &[
    "# mine\nsize = 1\n\n[mcp.other]\ncommand = \"a\" # why\n[[list]]\nb = { c = [1] }\n",
    "mcp = { spm.command = 'a' }\r\nsize = 2026-01-02\r\n",
];
const YAML_CONFIGS: &[&str] = &[
    "# mine\nsize: 1\nmcp:\n  other:\n    args: [a, b] # why\nlist:\n  - b: |\n      text\n",
    "---\nsize: &a {b: 'c'}\nmcp: {spm: *a}\n",
];
const MANIFESTS: &[&str] = &[r#"version = 2
disabled = ["ash"]
pinned = ["oak"]
[skills] # ours
"acme/oak" = "^1.2"
elm = { git = "https://example.com/a/b", tag = "v1", path = "c" }
fir = { path = "../fir", root = ".." }
yew = { url = "https://example.com/a.zip" }
[plugins.trees]
package = "garden/trees"
without = ["oak"]
"#];
const LOCKS: &[&str] = &[r#"version = 2
[skills.oak]
package = "acme/oak"
registry = "team"
version = "1.2.0"
git = "https://example.com/a/b"
ref = "v1"
commit = "ab12"
path = "c"
digest = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
tagged = true
dependencies."acme/elm" = "^1"
[plugins.trees]
path = "../trees"
tree = "a"
digest = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
marketplace.url = "https://example.com/a.zip"
entry = '{"strict":false}'
"#];
const POLICIES: &[&str] = &[
    r#"version = 2
[policy]
allow_sources = ["github.com/acme/*", "registry:team", "./skills/**", "builtin"]
deny_sources = ["git@example.com:a/{b,c}"]
allow_licenses = ["MIT"]
scripts = "deny"
require_signature = true
"#,
    concat!(
        r#"[signers.acme]
for = ["acme/*"]
key = """
-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAETYUco/1BpSDvGqU1QypEs0pCLxgS
FZLQr2Eh/w2hOT7b7TIhEmxplHdry52ZGMjSwTLgtVLvMuNZmEbKNW9I9A==
-----END PUBLIC KEY-----
"""
certificate = """
"#,
        include_str!("../../tests/fixtures/acme.pem"),
        "\"\"\"\n"
    ),
];
const RULES: &[&str] = &[
    "https://u@Example.com:443/a/../b%2e/[a-c]*.git",
    "git+file://host/srv/a%20b/**",
    "(MIT OR Apache-2.0 WITH LLVM-exception) AND GPL-2.0+",
];

/// Sets an entry and takes it out again. Neither may change another value.
fn edit(syntax: ConfigSyntax, text: &str) {
    let path = [PathSegment::Key("mcp"), PathSegment::Key("spm")];
    let entry = json!({ "command": "/bin/spm", "args": ["serve"] });
    let parse = |text: &str| ConfigDocument::parse(Path::new("config"), syntax, text);
    let size = |document: &ConfigDocument| {
        document.get(&[PathSegment::Key("size")]).ok().flatten().cloned()
    };
    let Some(mut document) = accepted(parse(text)) else { return };
    let before = size(&document);
    let Some(()) = accepted(document.set(&path, &entry)) else { return };
    let mut document = parse(&document.render()).unwrap();
    assert_eq!((document.get(&path).unwrap(), size(&document)), (Some(&entry), before.clone()));
    let Some(()) = accepted(document.remove(&path)) else { return };
    let document = parse(&document.render()).unwrap();
    assert_eq!((document.get(&path).unwrap(), size(&document)), (None, before));
}

/// Writes a manifest's requirements anew, and reads the same ones back.
fn manifest(text: &str) {
    let (folder, project) = workspace(&["spm.toml"], text);
    let Some(mut manifest) = accepted(ProjectManifest::read(&project)) else { return };
    let (requirements, choices) = (manifest.requirements(), manifest.choices.clone());
    for wanted in [Default::default(), requirements] {
        let edited = manifest.asking_for(&wanted).and_then(|()| manifest.choosing(&choices));
        let Some(edited) = accepted(edited) else { return };
        fs_err::write(folder.path().join("spm.toml"), edited).unwrap();
        manifest = ProjectManifest::read(&project).unwrap();
        assert!(manifest.requirements().keys().eq(wanted.keys()) && manifest.choices == choices);
    }
}

/// Writes a lock anew, and reads back one that is written the same.
fn lock(text: &str) {
    let (folder, project) = workspace(&["spm.lock"], text);
    let Some((locked, _)) = accepted(lock::read(&project)).flatten() else { return };
    let written = lock::render(folder.path(), &locked);
    fs_err::write(folder.path().join("spm.lock"), &written).unwrap();
    let (again, _) = lock::read(&project).unwrap().unwrap();
    assert_eq!(lock::render(folder.path(), &again), written);
}

/// Reads the text as each file that holds rules. One that cannot be read must deny everything.
fn policy(text: &str) {
    let (folder, project) = workspace(&["policy.toml", "spm.toml"], text);
    let (file, mut env) = (folder.path().join("policy.toml"), Env::sandbox(folder.path()));
    env.set_var("SPM_POLICY", file.to_str().unwrap());
    let loader =
        PolicyLoader::new(&env, &env.dirs().unwrap(), Some(project), Box::new(Vec::new), None);
    let policy = loader.get();
    let is_allowed = accepted(policy.check_url("https://github.com/acme/skills")).is_some();
    assert!(policy.faults().is_empty() || !is_allowed);
    accepted(TrustedSigners::read(&file));
}

/// Reads the text as a pattern, as an address and as a licence.
fn rule(text: &str) {
    let source = SourceId::of_url(text);
    if let Ok(pattern) = SourcePattern::parse(text, Path::new("/absent"), None) {
        assert!(pattern.matches(&source) || !pattern.allows(&source));
    }
    assert!(!license::is_allowed(text, &[]) && license::is_allowed(text, &[text.to_owned()]));
    license::is_allowed("MIT AND GPL-2.0-or-later", &[text.to_owned()]);
}
