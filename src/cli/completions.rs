//! `spm completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use serde::Serialize;

use super::Cli;
use super::page::Page;
use super::ui::Render;

#[derive(Serialize)]
pub struct Completions {
    shell: String,
    script: String,
}

pub fn script(shell: Shell) -> Completions {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "spm", &mut script);
    Completions { shell: shell.to_string(), script: String::from_utf8_lossy(&script).into_owned() }
}

impl Render for Completions {
    fn render(&self, page: &mut Page) {
        self.script.lines().for_each(|line| page.line(line));
    }
}
