//! `spm config`.

use std::fs;

use crate::support::{User, mentions, write};

#[test]
fn settings_have_defaults_and_reading_creates_nothing() {
    let user = User::new();
    assert_eq!(user.text(&["config", "get", "install.approval"]), "ask\n");
    assert_eq!(user.json(&["config", "list"])["settings"][2]["value"], 10_000);
    assert!(!user.home.join("spm").exists());
}

#[test]
fn setting_and_unsetting_keep_the_rest_of_the_file() {
    let user = User::new();
    let original = "# Mine\n[context]\nbudget = 500 # small\n\n[[registries]]\nname = 'team'\n";
    let file = write(user.home.join("spm/config.toml"), original);

    user.json(&["config", "set", "context.budget", "800"]);
    user.json(&["config", "set", "install.approval", "client"]);
    let changed = original.replace("500", "800");
    let added = format!("{changed}\n[install]\napproval = \"client\"\n");
    assert_eq!(fs::read_to_string(&file).unwrap(), added);
    assert_eq!(user.json(&["config", "get", "context.budget"])["value"], 800);

    assert_eq!(user.json(&["config", "unset", "install.approval"])["value"], "ask");
    assert_eq!(fs::read_to_string(&file).unwrap(), changed);
}

#[test]
fn mistakes_name_what_is_valid() {
    let user = User::new();
    let hint = |args: &[&str]| user.refuses(args)["hint"].as_str().unwrap().to_owned();
    assert!(hint(&["config", "get", "budget"]).contains("context.budget"));
    assert_eq!(hint(&["config", "set", "install.approval", "never"]), "use `ask` or `client`");
    assert!(hint(&["config", "set", "context.budget", "-5"]).contains("above zero"));
}

#[test]
fn a_bad_value_can_be_replaced_but_a_newer_file_is_left_alone() {
    let user = User::new();
    let file = write(user.home.join("spm/config.toml"), "[context]\nbudget = 'lots'\n");
    assert_eq!(user.refuses(&["config", "list"])["details"]["line"], 2);
    user.json(&["config", "set", "context.budget", "5"]);

    write(&file, "version = 2\n");
    assert_eq!(user.refuses(&["config", "set", "context.budget", "5"])["error"], "newer_format");
    assert_eq!(fs::read_to_string(&file).unwrap(), "version = 2\n");
}

#[test]
fn a_pasted_character_that_looks_right_is_named() {
    let user = User::new();
    for (line, cause) in [("docx =\u{a0}\"*\"", "no-break space"), ("docx = “*”", "curly quotes")]
    {
        write(user.cwd.join("spm.toml"), format!("[skills]\n{line}\n"));
        mentions(user.refuses(&["install"]), cause);
    }
}
