//! Reads and changes spm's own settings.

use serde::Serialize;
use serde_json::Value;

use super::Context;
use crate::base::edit::{self, Document, Syntax};
use crate::base::error::Result;
use crate::base::settings::{KEYS, Key, Settings};

#[derive(Debug, Serialize)]
pub struct Setting {
    pub key: &'static str,
    pub value: Value,
    pub default: Value,
    pub description: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Listing {
    pub file: String,
    pub settings: Vec<Setting>,
}

pub fn list(context: &Context) -> Result<Listing> {
    let document = Settings::document(&context.dirs)?;
    Ok(Listing {
        file: Settings::file(&context.dirs).to_string_lossy().into_owned(),
        settings: KEYS.iter().map(|key| setting(key, &document)).collect::<Result<_>>()?,
    })
}

pub fn get(context: &Context, key: &str) -> Result<Setting> {
    setting(Key::find(key)?, &Settings::document(&context.dirs)?)
}

pub fn set(context: &Context, key: &str, typed: &str) -> Result<Setting> {
    let key = Key::find(key)?;
    let value = key.parse(typed)?;
    change(context, key, |document| document.set(&key.path(), &value))
}

/// Brings back the default.
pub fn unset(context: &Context, key: &str) -> Result<Setting> {
    let key = Key::find(key)?;
    let path = key.path();
    change(context, key, |document| {
        document.remove(&path)?;
        document.remove_if_empty(&path[..path.len() - 1])
    })
}

fn change(
    context: &Context,
    key: &Key,
    change: impl FnOnce(&mut Document) -> Result<()>,
) -> Result<Setting> {
    let (file, locks) = (context.config_file(), context.locks());
    edit::edit(&file, &locks, Syntax::Toml, |document| {
        Settings::check_version(document)?;
        change(document)?;
        setting(key, document)
    })
}

fn setting(key: &Key, document: &Document) -> Result<Setting> {
    let default = key.default_value()?;
    let value = key.read(document)?.unwrap_or_else(|| default.clone());
    Ok(Setting { key: key.name, value, default, description: key.about })
}
