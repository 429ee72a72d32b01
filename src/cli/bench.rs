//! The hidden `spm bench` command, which takes timings inside the process for `benches/`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Subcommand;
use serde::Serialize;
use serde_json::{Value, json};

use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::Result;
use crate::base::text;
use crate::ops::Context;
use crate::ops::suggest::Suggester;
use crate::search::model::ModelLoader;

// The subcommands of `spm bench`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum BenchCommand {
    /// Embed each line of a file on one thread, then all of them on every core
    Embed { file: PathBuf },
    /// Describe the best matches of each prompt in a JSON list, for fitting the relevance model
    Matches { file: PathBuf },
}

impl BenchCommand {
    /// Runs the benchmark, and prints its timings as JSON.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        match self {
            Self::Embed { file } => ui.show(&embed(context, &file)?),
            Self::Matches { file } => ui.export(&matches(context, &file)?, None),
        }
    }
}

/// The timings and results of `spm bench embed`.
#[derive(Serialize)]
struct EmbedTimings {
    load_seconds: f64,
    /// The time to embed each line by itself.
    embed_seconds: Vec<f64>,
    embed_all_seconds: f64,
    tokens: Vec<usize>,
    vectors: Vec<Vec<f32>>,
}

impl Render for EmbedTimings {
    fn render(&self, page: &mut TerminalOutput) {
        page.line(json!(self));
    }
}

fn embed(context: &Context, file: &Path) -> Result<EmbedTimings> {
    let content = fs_err::read(context.env.absolute(file))?;
    let lines: Vec<String> = text::decode(&content)?.lines().map(Into::into).collect();
    let (model, load_seconds) = timed(|| context.models.load()?.ok_or_else(ModelLoader::missing))?;
    let each = lines.iter().map(|line| Ok(timed(|| model.embed(line))?.1));
    let embed_seconds = each.collect::<Result<_>>()?;
    let (vectors, embed_all_seconds) = timed(|| model.embed_all(&lines))?;
    let tokens = lines.iter().map(|line| model.tokens(line).len()).collect();
    Ok(EmbedTimings { load_seconds, embed_seconds, embed_all_seconds, tokens, vectors })
}

fn matches(context: &Context, file: &Path) -> Result<Vec<Value>> {
    let prompts: Vec<String> = serde_json::from_slice(&fs_err::read(context.env.absolute(file))?)?;
    let suggester = Suggester::new(context, Vec::new())?.anywhere();
    let describe = |prompt: &String| {
        let candidates = suggester
            .candidates(prompt)?
            .into_iter()
            .map(|it| json!({ "name": it.skill.name(), "lead": it.lead, "features": it.features }));
        let suggested = suggester.suggest(prompt)?.skills.into_iter().map(|it| it.name);
        Ok(
            json!({ "candidates": Vec::from_iter(candidates), "suggested": Vec::from_iter(suggested) }),
        )
    };
    prompts.iter().map(describe).collect()
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let began = Instant::now();
    Ok((work()?, began.elapsed().as_secs_f64()))
}
