//! Edits TOML. `toml_edit` regroups dotted keys and drops the comments above what it removes, so
//! only the lines that it changed are carried over to the original text.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use similar::DiffTag;
use toml_edit::{DocumentMut, Item, Table};

use super::Fault;
use super::document::{EditTarget, PathSegment, SyntaxEditor};
use crate::base::diff;

/// The editor for TOML.
pub struct TomlEditor;

impl SyntaxEditor for TomlEditor {
    fn parse(&self, text: &str) -> Result<Option<Value>, Fault> {
        deserialize(text).map(Some)
    }

    fn locate(&self, text: &str, path: &[PathSegment]) -> Result<usize, Fault> {
        let document = parse(text)?;
        let (mut item, mut offset) = (document.as_item(), 0);
        for step in path {
            let PathSegment::Key(key) = step else { break };
            let found = item.as_table_like().and_then(|table| table.get_key_value(key));
            let Some((key, child)) = found else { break };
            (item, offset) = (child, key.span().map_or(offset, |span| span.start));
        }
        Ok(offset)
    }

    fn start(&self, text: &str, value: &Value) -> Result<String, Fault> {
        let body = toml_edit::ser::to_string(value).map_err(|cause| Fault::at(text, 0, cause))?;
        Ok(format!("{text}{body}"))
    }

    fn put(&self, at: EditTarget, value: &Value) -> Result<String, Fault> {
        let serializer = toml_edit::ser::ValueSerializer::new();
        let mut value =
            value.serialize(serializer).map_err(|cause| Fault::at(at.text, 0, cause))?;
        change_key(at, |parent, key| {
            let old = parent.as_table_like_mut().and_then(|table| table.get_mut(key));
            if let Some(old) = old.and_then(Item::as_value_mut) {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            } else if parent.is_table() {
                parent[key] = with_headers(value);
            } else {
                parent[key] = Item::Value(value);
            }
        })
    }

    fn remove(&self, at: EditTarget) -> Result<String, Fault> {
        change_key(at, |parent, key| {
            parent.as_table_like_mut().and_then(|table| table.remove(key));
        })
    }
}

/// Deserialises TOML text, reporting the line of any fault.
pub fn deserialize<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    T::deserialize(toml_edit::de::Deserializer::from(parse(text)?)).map_err(|error| {
        Fault::at(text, error.span().map_or(0, |span| span.start), error.message())
    })
}

fn parse(text: &str) -> Result<toml_edit::Document<&str>, Fault> {
    toml_edit::Document::parse(text).map_err(|error| {
        let cause = format_args!("not valid TOML: {}", error.message());
        Fault::at(text, error.span().map_or(0, |span| span.start), cause)
    })
}

/// Writes objects as `[tables]`. One that holds only tables needs no header of its own.
fn with_headers(value: toml_edit::Value) -> Item {
    let toml_edit::Value::InlineTable(inline) = value else { return Item::Value(value) };
    let mut table: Table = inline.into_iter().map(|(key, it)| (key, with_headers(it))).collect();
    table.set_implicit(!table.is_empty());
    Item::Table(table)
}

fn change_key(
    EditTarget { text, parent, step }: EditTarget,
    edit: impl FnOnce(&mut Item, &str),
) -> Result<String, Fault> {
    let (edited, done) = change(text, |document| {
        let parent = parent.iter().try_fold(document.as_item_mut(), |item, step| match *step {
            PathSegment::Key(key) => item.get_mut(key),
            PathSegment::Index(index) => item.get_mut(index),
        })?;
        let PathSegment::Key(key) = step else { return None };
        edit(parent, key);
        Some(())
    })?;
    done.map(|()| edited).ok_or_else(|| Fault::at(text, 0, "a TOML list can only be set whole"))
}

/// Applies `edit` to the parsed text, and returns the new text with the edit's result.
pub fn change<T>(
    text: &str,
    edit: impl FnOnce(&mut DocumentMut) -> T,
) -> Result<(String, T), Fault> {
    let mut document = parse(text)?.into_mut();
    let before = document.to_string();
    let outcome = edit(&mut document);
    let after = document.to_string();
    let meaning = |text: &str| deserialize::<Value>(text).ok();
    let merged = carry_over(text, &before, &after).filter(|it| meaning(it) == meaning(&after));
    Ok((merged.unwrap_or(after), outcome))
}

/// Applies the difference between `before` and `after` to `original`, of which `before` is
/// `toml_edit`'s rendering. `None` if a changed line cannot be found there.
fn carry_over(original: &str, before: &str, after: &str) -> Option<String> {
    let [original, before, after] =
        [original, before, after].map(|text| text.lines().collect::<Vec<_>>());
    let mut place = vec![None; before.len()];
    for op in diff::edits(&before, &original) {
        if op.tag() == DiffTag::Equal {
            op.old_range().zip(op.new_range()).for_each(|(from, to)| place[from] = Some(to));
        }
    }
    place.push(Some(original.len()));

    let mut kept = vec![true; original.len()];
    let mut added_above = vec![Vec::new(); original.len() + 1];
    for op in diff::edits(&before, &after) {
        let (old, new) = (op.old_range(), &after[op.new_range()]);
        let (removed, at) = match op.tag() {
            DiffTag::Equal => continue,
            DiffTag::Insert => (0..0, past_comments(&original, place[old.start]?)),
            DiffTag::Replace => (old.clone(), place[old.start]?),
            DiffTag::Delete => (old.start + leading_comments(&before[old.clone()])..old.end, 0),
        };
        for line in removed {
            kept[place[line]?] = false;
        }
        added_above[at].extend_from_slice(new);
    }
    let lines = added_above.into_iter().enumerate().flat_map(|(at, added)| {
        added.into_iter().chain(if kept.get(at) == Some(&true) { Some(original[at]) } else { None })
    });
    Some(lines.flat_map(|line| [line, "\n"]).collect())
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

/// How many lines it takes to reach the last comment above the first setting.
fn leading_comments(lines: &[&str]) -> usize {
    let preamble = lines.iter().take_while(|line| is_comment(line) || line.trim().is_empty());
    lines[..preamble.count()].iter().rposition(|line| is_comment(line)).map_or(0, |at| at + 1)
}

/// Moves an insertion below comments that close a table, such as its disabled settings.
fn past_comments(lines: &[&str], at: usize) -> usize {
    let rest = &lines[at..];
    if rest.iter().all(|line| is_comment(line) || line.trim().is_empty()) {
        return at + leading_comments(rest);
    }
    let comments = rest.iter().take_while(|line| is_comment(line)).count();
    if rest[comments].trim().is_empty() { at + comments } else { at }
}
