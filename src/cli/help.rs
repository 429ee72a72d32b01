//! Groups the commands in `spm --help`, and holds the examples under each command's help.

use std::ffi::OsString;

use super::output::TerminalOutput;

/// The commands by job, the everyday ones first.
const GROUPS: &[(&str, &[&str])] = &[
    ("Everyday", &["search", "show", "install", "list", "info", "update", "remove", "undo"]),
    ("Library", &["outdated", "diff", "history", "pin", "unpin", "enable", "disable", "set"]),
    ("Clients", &["setup", "connect", "disconnect", "mcp", "serve", "index", "hook"]),
    ("Projects", &["init", "check", "tree", "verify"]),
    ("Feedback", &["stats", "rate", "suggest", "eval"]),
    ("Authoring", &["create", "convert", "link", "validate"]),
    ("Safety", &["audit", "trust", "sign"]),
    ("Sharing", &["registry", "publish", "yank", "login", "logout"]),
    ("Context", &["spec", "docs", "memory", "persona"]),
    ("Upkeep", &["doctor", "config", "migrate", "model", "cache", "reindex", "completions"]),
];

/// The end of `spm -h`.
const POINTERS: &str = "\
Options: --json, -y (yes), -g (global), -w DIR, --offline, -q, -v, -V (version)

`spm --help` describes each command and option, and `spm COMMAND -h` one.
`spm` alone shows where things stand.";

/// Groups the commands in the top-level help. `-h` only names them, so that it fits one screen.
pub fn with_groups(command: clap::Command, args: &[OsString]) -> clap::Command {
    let Some(asked) = args.iter().filter_map(|arg| arg.to_str()).find(|arg| {
        ["--help", "help"].contains(arg)
            || arg.starts_with('-') && !arg.starts_with("--") && arg.contains('h')
    }) else {
        return command;
    };
    let width =
        console::Term::stdout().size_checked().map_or(100, |(_, it)| usize::from(it).min(100));
    let (mut page, groups) = (TerminalOutput::new(Some(width), false, false), grouped(&command));
    let end = if asked.ends_with("help") {
        for (heading, commands) in &groups {
            page.heading(format_args!("{heading}:"));
            for command in commands {
                let mut about = command.get_about().map(ToString::to_string).unwrap_or_default();
                let aliases: Vec<_> = command.get_visible_aliases().collect();
                if !aliases.is_empty() {
                    about += &format!(" [also: {}]", aliases.join(", "));
                }
                page.fields(&[(&format!("  {:11}", command.get_name()), about)]);
            }
        }
        "Options:\n{options}"
    } else {
        let names = |commands: &[&clap::Command]| {
            commands.iter().map(|it| it.get_name()).collect::<Vec<_>>().join(", ")
        };
        page.fields(&groups.iter().map(|(heading, it)| (*heading, names(it))).collect::<Vec<_>>());
        POINTERS
    };
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}\n{end}",
        page.body()
    ))
}

/// Sorts the visible commands into their groups. Any that the table lacks come last, as `Other`.
fn grouped(command: &clap::Command) -> Vec<(&'static str, Vec<&clap::Command>)> {
    let visible = || command.get_subcommands().filter(|it| !it.is_hide_set());
    let find = |name: &&str| visible().find(|it| it.get_name() == *name);
    let mut groups: Vec<(_, Vec<_>)> = GROUPS
        .iter()
        .map(|(heading, names)| (*heading, names.iter().filter_map(find).collect()))
        .collect();
    let is_listed = |name| GROUPS.iter().any(|(_, names)| names.contains(&name));
    groups.push(("Other", visible().filter(|it| !is_listed(it.get_name())).collect()));
    groups.retain(|(_, commands)| !commands.is_empty());
    groups
}

/// Example command lines. Each is shown in the help of the command that it starts with.
const EXAMPLES: &[&str] = &[
    "search merge pdf files",
    "search report.docx --local",
    "show docx",
    "show owner/repo --skill planner --file scripts/plan.py",
    "install docx",
    "install acme/review@^2",
    "install github:owner/repo --skill planner",
    "install git@host:team/skills#v2",
    "install owner/repo --plugin kit",
    "install ./skills --all",
    "install --frozen",
    "remove docx",
    "update --dry-run",
    "link ./bed-plan",
    "connect",
    "connect cursor codex --dry-run",
    "connect claude-code --native",
    "disconnect --all",
    "mcp list",
    "mcp add soil",
    "serve --stdio --client cursor",
    "serve --http --port 8766",
    "index --client claude-code",
    "rate docx --score 5 --comment helpful",
    "stats docx",
    "stats --scan --unused",
    "suggest write this up as a Word document",
    "set docx priority=80 tags=office,reports",
    "eval ./bed-plan --min-pass 90",
    "connect claude-code --hooks",
    "create bed-plan",
    "convert .cursor/rules",
    "validate ./bed-plan",
    "audit ./downloaded-skill",
    "publish ./review --dry-run",
    "publish ./review --registry team",
    "yank acme/review@1.2.0",
    "login team",
    "spec status",
    "spec results report.xml",
    "spec check --min-verified 80",
    "spec impact --since main",
    "registry add https://skills.example.com --name team --scope acme",
    "registry token create acme --data /srv/skills",
    "registry serve --data /srv/skills --private",
    "docs add docs src",
    "docs ask how do we deploy",
    "persona add editor.person.json",
    "persona deploy editor --target openclaw --bind-channel telegram",
    "memory recall staging database",
    "memory export memories.json",
    "config set context.budget 20000",
    "completions zsh",
];

/// Adds the examples to the help of each subcommand.
pub fn with_examples(command: clap::Command) -> clap::Command {
    command.mut_subcommands(|command| {
        let own =
            EXAMPLES.iter().filter(|example| example.split(' ').next() == Some(command.get_name()));
        match own.map(|example| format!("\n  spm {example}")).collect::<String>() {
            lines if lines.is_empty() => command,
            lines => command.after_help(format!("Examples:{lines}")),
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_visible_command_is_in_a_group() {
        let command = <super::super::Cli as clap::CommandFactory>::command();
        let (heading, commands) = super::grouped(&command).pop().unwrap();
        let names: Vec<_> = commands.iter().map(|it| it.get_name()).collect();
        assert_ne!(heading, "Other", "add {names:?} to GROUPS");
    }

    use clap::Parser;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_example_is_a_command() {
        for example in EXAMPLES {
            let parsed = Cli::try_parse_from(format!("spm {example}").split(' '));
            assert_eq!(parsed.err().map(|error| error.to_string()), None, "{example}");
        }
    }
}
