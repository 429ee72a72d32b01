//! Counts how often each skill is loaded and suggested. Only names and times are kept.
//!
//! A count is one line appended to `usage.log`, which costs a load nothing. Readers fold a long log
//! into `usage.db`, which also remembers how far each client's transcripts have been read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, params};

use crate::base::clock;
use crate::base::db::{Database, DatabaseSchema, execute};
use crate::base::digest::Digest;
use crate::base::error::{IfFound, Result};
use crate::base::name::Name;

/// The size at which the log is folded into the database, which is about a thousand counts.
const LONGEST_LOG: u64 = 32 << 10;

static SCHEMA: DatabaseSchema = DatabaseSchema {
    migrations: &["
        CREATE TABLE totals (
            skill TEXT PRIMARY KEY,
            loads INTEGER NOT NULL,
            suggested INTEGER NOT NULL,
            last_loaded_ms INTEGER
        );
        CREATE TABLE transcripts (id INTEGER PRIMARY KEY, position INTEGER NOT NULL);
        CREATE TABLE calls (id INTEGER PRIMARY KEY);
    "],
    remedy: "run `spm doctor --fix`, which sets it aside; only counts of use are lost",
};

/// What happened to a skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UsageKind {
    Loaded,
    Suggested,
}

impl UsageKind {
    fn word(self) -> &'static str {
        match self {
            Self::Loaded => "loaded",
            Self::Suggested => "suggested",
        }
    }
}

/// How often one skill has been loaded and suggested.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SkillUsage {
    pub loads: u32,
    pub suggested: u32,
    pub last_loaded: Option<Timestamp>,
}

/// One use of a skill that was found in a client's transcript.
#[derive(Debug, PartialEq)]
pub struct NativeUse {
    /// Identifies the call, so that it counts once however often it is read.
    pub id: Digest,
    pub skill: Name,
    pub at: Timestamp,
}

/// The counts of all skills. They are kept by name, so they outlive a reinstall.
pub struct UsageStore {
    log: PathBuf,
    pub database: Database,
}

impl UsageStore {
    /// Describes the files in spm's data folder, without opening them.
    pub fn new(data: &Path) -> Self {
        Self {
            log: data.join("usage.log"),
            database: Database::new(data.join("usage.db"), &SCHEMA),
        }
    }

    /// Counts one event for a skill. A failure is only logged, since nothing depends on a count.
    pub fn record(&self, kind: UsageKind, skill: &Name) {
        let line = format!("{} {skill} {}\n", kind.word(), clock::now().as_millisecond());
        let append = || {
            let mut log = File::options().create(true).append(true).read(true).open(&self.log)?;
            // Not a shared lock: Windows forbids writing under one, even to its holder.
            log.lock()?;
            log.write_all(line.as_bytes())
        };
        if let Err(error) = append() {
            tracing::debug!("a use of `{skill}` was not counted: {error}");
        }
    }

    /// Returns the counts of every skill that has any.
    pub fn totals(&self) -> Result<BTreeMap<Name, SkillUsage>> {
        if self.log.metadata().is_ok_and(|log| log.len() > LONGEST_LOG)
            && let Err(error) = self.fold_log()
        {
            tracing::debug!("the usage log stays as it is: {error}");
        }
        let log = fs_err::File::open(&self.log).if_found()?;
        log.as_ref().map(|log| log.file().lock_shared()).transpose()?;
        let read = |row: &rusqlite::Row| {
            let last_loaded =
                row.get::<_, Option<i64>>(3)?.and_then(|ms| Timestamp::from_millisecond(ms).ok());
            Ok((
                row.get(0)?,
                SkillUsage { loads: row.get(1)?, suggested: row.get(2)?, last_loaded },
            ))
        };
        let mut totals =
            self.database.rows("SELECT * FROM totals", [], read)?.into_iter().collect();
        log.map(|log| add_log(log.file(), &mut totals)).transpose()?;
        Ok(totals)
    }

    /// Returns how far each transcript has been read, by [`Digest::short`] of its id.
    pub fn positions(&self) -> Result<BTreeMap<i64, i64>> {
        let rows = self.database.rows("SELECT * FROM transcripts", [], |row| row.try_into())?;
        Ok(rows.into_iter().collect())
    }

    /// Counts the uses that have not been counted before, and returns how many those are. It also
    /// saves the transcripts' new positions.
    pub fn add_native(&self, uses: &[NativeUse], positions: &[(i64, i64)]) -> Result<usize> {
        self.database.write(|db| {
            let mut added = 0;
            for NativeUse { id, skill, at } in uses {
                if execute(db, "INSERT OR IGNORE INTO calls VALUES (?)", [id.short() as i64])? > 0 {
                    add(db, skill, SkillUsage { loads: 1, suggested: 0, last_loaded: Some(*at) })?;
                    added += 1;
                }
            }
            for position in positions {
                execute(db, "REPLACE INTO transcripts VALUES (?, ?)", *position)?;
            }
            Ok(added)
        })
    }

    fn fold_log(&self) -> Result<()> {
        let log = fs_err::OpenOptions::new().read(true).write(true).open(&self.log)?;
        // The database is locked first, so that no load ever waits for another of its writers.
        self.database.write(|db| {
            log.file().lock()?;
            let mut totals = BTreeMap::new();
            add_log(log.file(), &mut totals)?;
            totals.iter().try_for_each(|(skill, usage)| add(db, skill, *usage))
        })?;
        Ok(log.set_len(0)?)
    }
}

/// Adds a log's events to `totals`. A line that a crash tore, or a newer spm wrote, is passed over.
fn add_log(mut log: &File, totals: &mut BTreeMap<Name, SkillUsage>) -> Result<()> {
    let mut bytes = Vec::new();
    log.read_to_end(&mut bytes)?;
    for line in String::from_utf8_lossy(&bytes).lines() {
        let [word, skill, at] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let (Some(skill), Ok(at)) = (Name::slug(skill), at.parse()) else { continue };
        let usage = totals.entry(skill).or_default();
        if word == UsageKind::Loaded.word() {
            usage.loads += 1;
            usage.last_loaded = usage.last_loaded.max(Timestamp::from_millisecond(at).ok());
        } else if word == UsageKind::Suggested.word() {
            usage.suggested += 1;
        }
    }
    Ok(())
}

fn add(db: &Connection, skill: &Name, usage: SkillUsage) -> Result<()> {
    let sql = "INSERT INTO totals VALUES (?1, ?2, ?3, ?4) ON CONFLICT (skill) DO UPDATE
               SET loads = loads + ?2, suggested = suggested + ?3,
                   last_loaded_ms = coalesce(max(last_loaded_ms, ?4), last_loaded_ms, ?4)";
    let last_loaded = usage.last_loaded.map(Timestamp::as_millisecond);
    execute(db, sql, params![skill, usage.loads, usage.suggested, last_loaded]).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_count_is_lost_while_the_log_is_folded() {
        let data = tempfile::tempdir().unwrap();
        let (usage, name) = (UsageStore::new(data.path()), "tides".parse().unwrap());
        std::thread::scope(|scope| {
            for kind in [UsageKind::Loaded, UsageKind::Loaded, UsageKind::Suggested] {
                let (usage, name) = (&usage, &name);
                scope.spawn(move || (0..1500).for_each(|_| usage.record(kind, name)));
            }
            (0..20).for_each(|_| drop(usage.totals().unwrap()));
        });
        let totals = usage.totals().unwrap()[&name];
        assert_eq!((totals.loads, totals.suggested), (3000, 1500));
        assert!(totals.last_loaded.is_some() && usage.log.metadata().unwrap().len() <= LONGEST_LOG);
    }
}
