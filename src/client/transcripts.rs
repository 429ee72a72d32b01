//! Finds the uses of skills in the transcripts that clients keep.
//!
//! No client promises its format, so whatever is not recognised is passed over. Calls to spm's own
//! `skill_load` are too, since the server has counted them.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::places::expand;
use crate::base::env::Env;
use crate::base::glob;
use crate::base::name::Name;

/// Where a client keeps its transcripts, and in what form.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TranscriptSource {
    pub format: TranscriptFormat,
    /// Path templates for the client's folder. The first that applies is used.
    root: Vec<String>,
    /// Globs of the transcripts in that folder.
    files: Vec<String>,
}

/// The shape of a transcript's records, named after the client that writes it.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TranscriptFormat {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
}

/// One use of a skill in a record.
#[derive(Debug, PartialEq)]
pub struct TranscriptCall {
    /// The client's id for the call, if it gives one.
    pub id: Option<String>,
    pub skill: Name,
    pub at: Option<Timestamp>,
}

impl TranscriptSource {
    /// Lists the transcripts on this machine.
    pub fn files(&self, env: &Env) -> Vec<PathBuf> {
        let Some(root) = self.root.iter().find_map(|template| expand(template, env)) else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for pattern in &self.files {
            let Ok(glob) = glob::over_components(pattern) else {
                continue;
            };
            let (glob, parts) = (glob.compile_matcher(), pattern.split('/'));
            let fixed: PathBuf =
                parts.clone().take_while(|part| !part.contains(['*', '{'])).collect();
            let depth = (!pattern.contains("**")).then(|| parts.count() - fixed.iter().count());
            let walk = ignore::WalkBuilder::new(root.join(fixed))
                .standard_filters(false)
                .max_depth(depth)
                .build();
            let paths = walk.flatten().map(ignore::DirEntry::into_path);
            found.extend(paths.filter(|path| {
                path.strip_prefix(&root).is_ok_and(|inside| glob.is_match(inside)) && path.is_file()
            }));
        }
        found.sort();
        found
    }
}

impl TranscriptFormat {
    /// Returns the uses in one record. Most records are ruled out without being parsed.
    pub fn calls(self, record: &[u8]) -> Vec<TranscriptCall> {
        let holds = |word: &str| memchr::memmem::find(record, word.as_bytes()).is_some();
        if !["kill", "SKILL.md", "command-name"].into_iter().any(holds) {
            return Vec::new();
        }
        let record: Value = serde_json::from_slice(record).unwrap_or_default();
        match self {
            Self::ClaudeCode => claude_code(&record),
            Self::Codex => codex(&record),
            Self::Gemini => gemini(&record),
            Self::Opencode => opencode(&record),
        }
    }
}

fn claude_code(record: &Value) -> Vec<TranscriptCall> {
    let (content, at) = (&record["message"]["content"], time(record));
    if record["type"] == "user" {
        let texts = items(content).map(|block| &block["text"]).chain([content]);
        let typed =
            texts.filter_map(|it| between(it.as_str()?, "<command-name>", "</command-name>"));
        return calls(&record["uuid"], typed, at);
    }
    let uses = items(content).filter(|block| block["type"] == "tool_use");
    let call = |block: &Value| {
        let skill = match block["name"].as_str() {
            Some("Skill") => block["input"]["skill"].as_str(),
            Some("Read") => skill_of_path(&block["input"]["file_path"]),
            _ => None,
        };
        calls(&block["id"], skill, at)
    };
    uses.flat_map(call).collect()
}

fn codex(record: &Value) -> Vec<TranscriptCall> {
    let (payload, at) = (&record["payload"], time(record));
    if record["type"] != "response_item" {
        return Vec::new();
    }
    match (payload["type"].as_str(), payload["name"].as_str()) {
        (Some("message"), _) if payload["role"] == "user" => {
            let texts = items(&payload["content"]).filter_map(|block| block["text"].as_str());
            let pasted = texts.filter(|text| text.starts_with("<skill>"));
            calls(&payload["id"], pasted.filter_map(|it| between(it, "<name>", "</name>")), at)
        }
        (_, Some("exec" | "exec_command" | "shell" | "shell_command")) => {
            let command = payload["arguments"].as_str().or(payload["input"].as_str());
            calls(&payload["call_id"], skills_of_paths(command.unwrap_or_default()), at)
        }
        _ => Vec::new(),
    }
}

fn gemini(record: &Value) -> Vec<TranscriptCall> {
    let messages = items(&record["messages"]).chain(items(&record["$set"]["messages"]));
    let mut found = Vec::new();
    for message in messages.chain([record]) {
        for call in items(&message["toolCalls"]).filter(|call| call["status"] == "success") {
            let skill = match call["name"].as_str() {
                Some("activate_skill") => call["args"]["name"].as_str(),
                Some("read_file") => skill_of_path(&call["args"]["file_path"]),
                _ => None,
            };
            found.extend(calls(&call["id"], skill, time(message).or(time(record))));
        }
    }
    found
}

fn opencode(part: &Value) -> Vec<TranscriptCall> {
    let state = &part["state"];
    let skill = match part["tool"].as_str() {
        _ if state["status"] != "completed" => None,
        Some("skill") => state["input"]["name"].as_str(),
        Some("read") => skill_of_path(&state["input"]["filePath"]),
        _ => None,
    };
    let at = state["time"]["start"].as_i64().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    calls(&part["callID"], skill, at)
}

/// Makes a call of each name. A name may be written as `/pdf` or `plugin:pdf`.
fn calls<'a>(
    id: &Value,
    names: impl IntoIterator<Item = &'a str>,
    at: Option<Timestamp>,
) -> Vec<TranscriptCall> {
    let skills = names.into_iter().filter_map(|name| Name::slug(name.rsplit(':').next()?));
    skills.map(|skill| TranscriptCall { id: id.as_str().map(str::to_owned), skill, at }).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn time(record: &Value) -> Option<Timestamp> {
    record["timestamp"].as_str()?.parse().ok()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn skill_of_path(path: &Value) -> Option<&str> {
    skills_of_paths(path.as_str().filter(|path| path.ends_with("SKILL.md"))?).last()
}

/// Returns the folder of each `FOLDER/SKILL.md` in a text.
fn skills_of_paths(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("SKILL.md").filter_map(|(at, _)| {
        let folder = text[..at].strip_suffix(['/', '\\'])?.trim_end_matches('\\');
        folder.rsplit(['/', '\\', ' ', '"', '\'']).next()
    })
}
