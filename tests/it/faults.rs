//! Kills, full disks and commands that run at once.

use std::process::Stdio;
use std::time::Instant;

use crate::support::skills::files;
use crate::support::{SPM, User, write};

#[test]
fn a_killed_install_leaves_the_old_skill_or_the_new() {
    let user = User::new();
    let versions = ["1", "2"].map(|version| {
        let source = user.skill(&format!("{version}/oak"), &format!("version: {version}"), "");
        (0..40).for_each(|n| drop(write(source.join(format!("{n}.md")), version)));
        files(&source)
    });
    let started = Instant::now();
    user.install(&["./1"]);
    let (whole, folder, mut current) = (started.elapsed(), user.folder_of("oak"), 0);
    for step in 0..20 {
        let mut command = user.command(&["install", ["./2", "./1"][current], "--force"]);
        let mut install = command.stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole * step / 16);
        install.kill().and_then(|()| install.wait()).unwrap();
        assert!(versions.contains(&files(&folder)));
        current = usize::from(user.json(&["info", "oak"])["version"] == "2");
        assert_eq!(files(&folder), versions[current]);
    }
    user.json(&["remove", "oak"]);
}

#[test]
fn a_full_disk_leaves_the_old_skill() {
    let user = User::new();
    let folder = user.have("oak", "", "old");
    let old = files(&folder);
    // The first size fills the disk while files are staged, the second in the database.
    for (size, blocks) in [(2 << 20, 1000), (1, 1)] {
        write(user.skill("oak", "", "new").join("data"), vec![7; size]);
        let line = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" install ./oak --json");
        let output = user.program("sh").args(["-c", &line, SPM]).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert_eq!(user.installed(), ["oak"]);
        assert_eq!(files(&folder), old);
    }
    assert_eq!(user.install(&["./oak"])["action"], "replaced");
}

#[test]
fn simultaneous_commands_lose_nothing() {
    let (user, names) = (&User::new(), ["a", "b", "c", "d", "e", "f"]);
    std::thread::scope(|scope| {
        for name in names {
            scope.spawn(move || {
                user.have(name, "", "");
                user.install(&["docx"]);
                user.json(&["rate", "docx", "--score=4"]);
                user.json(&["registry", "add", &format!("./{name}")]);
                assert_eq!(user.json(&["search", name])["local"][0]["name"], name);
            });
        }
    });
    assert_eq!(user.installed().len(), 7);
    assert_eq!(user.json(&["stats", "docx"])["skills"][0]["uses"], 6);
    assert_eq!(user.json(&["registry", "list"])["registries"].as_array().unwrap().len(), 7);
}
