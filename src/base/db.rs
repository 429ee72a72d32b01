//! SQLite files with numbered migrations, opened on first use.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Code, Error, Result};
use super::lock::{FileLock, hold, wait_after};
use super::stamp::Stamp;

/// What a database holds. Migrations are only ever appended; their count is the format version.
pub struct Schema {
    pub migrations: &'static [&'static str],
    /// What the user should do if the file is damaged.
    pub remedy: &'static str,
}

/// One database file. Reading never creates it.
///
/// It keeps SQLite's rollback journal: unlike a write-ahead log, that can be read in a read-only
/// folder, and a reader leaves no files behind.
pub struct Database {
    path: PathBuf,
    schema: &'static Schema,
    has_log: bool,
    open: Mutex<Option<(Connection, FileIdentity)>>,
}

/// Tells a running server that the file was deleted and made anew.
type FileIdentity = u64;

impl Database {
    pub fn new(path: PathBuf, schema: &'static Schema) -> Self {
        Self { path, schema, has_log: false, open: Mutex::new(None) }
    }

    /// Uses a write-ahead log, for a database that even its readers write to.
    pub fn with_log(path: PathBuf, schema: &'static Schema) -> Self {
        Self { has_log: true, ..Self::new(path, schema) }
    }

    /// While this is the same, so is the content. A write-ahead log changes that unseen.
    pub fn stamp(&self) -> Option<Stamp> {
        Stamp::settled(&self.path).filter(|_| !self.has_log)
    }

    /// Runs statements with no transaction, unless the file is absent. With a log, they outlive a
    /// kill without waiting for the disk; a power cut may undo them.
    pub fn write_quickly<T: Default>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.read(work)
    }

    /// Moves the log into the file, so that no earlier state of a page is left in it.
    pub fn empty_log(&self) -> Result<()> {
        self.read(|db| row(db, "PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).map(drop))
    }

    /// Runs queries, or gives the default if nothing was ever stored.
    pub fn read<T: Default>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with(false, |connection| work(connection)).map(Option::unwrap_or_default)
    }

    /// Runs `work` in one transaction, which has reached the disk when this returns.
    pub fn write<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let done = self.with(true, |connection| {
            if !self.has_log {
                return transact(connection, work);
            }
            connection.pragma_update(None, "synchronous", "FULL")?;
            let done = transact(connection, work);
            connection.pragma_update(None, "synchronous", "NORMAL")?;
            done
        })?;
        done.ok_or_else(|| Error::internal("a database was not created"))
    }

    fn with<T>(
        &self,
        create: bool,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut open = hold(&self.open);
        let identity = identity(&self.path);
        if open.as_ref().map(|(_, known)| *known) != identity {
            *open = None;
        }
        let connection = match &mut *open {
            Some((connection, _)) => connection,
            None if identity.is_none() && !create => return Ok(None),
            None => {
                let connection = self.connect().map_err(|error| self.explain(error))?;
                &mut open.insert((connection, self::identity(&self.path).unwrap_or_default())).0
            }
        };
        work(connection).map(Some).map_err(|error| self.explain(error))
    }

    fn connect(&self) -> Result<Connection> {
        if let Some(folder) = self.path.parent() {
            fs_err::create_dir_all(folder)?;
        }
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
        let mut connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_handler(Some(wait_after))?;
        connection.set_prepared_statement_cache_capacity(32);
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
        // Otherwise deleted text stays readable in the file's free pages.
        connection.pragma_update(None, "secure_delete", true)?;
        if self.pending_migrations(&connection)?.is_empty() {
            return Ok(connection);
        }
        if self.has_log {
            // SQLite does not wait its turn for this change.
            let _lock = FileLock::acquire(&self.path.with_extension("lock"))?;
            connection.pragma_update(None, "journal_mode", "WAL")?;
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in self.pending_migrations(&transaction)? {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", self.schema.migrations.len() as u32)?;
        transaction.commit()?;
        Ok(connection)
    }

    fn pending_migrations(&self, connection: &Connection) -> Result<&'static [&'static str]> {
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        self.schema.migrations.get(version as usize..).ok_or_else(|| {
            let path = self.path.display();
            Error::new(Code::NewerFormat, format!("{path} has format {version}, from a newer spm"))
                .hint("upgrade spm; the file was not changed")
        })
    }

    /// Names the file in an error that came from it.
    pub fn explain(&self, error: Error) -> Error {
        match error.code {
            Code::DatabaseDamaged => error.about(self.path.display()).hint(self.schema.remedy),
            _ if error.message.starts_with(SQLITE_PREFIX) => error.about(self.path.display()),
            _ => error,
        }
    }
}

fn transact<T>(
    connection: &mut Connection,
    work: impl FnOnce(&Transaction) -> Result<T>,
) -> Result<T> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let value = work(&transaction)?;
    transaction.commit()?;
    Ok(value)
}

/// Has SQLite read every page of an existing file.
pub fn check_integrity(path: &Path) -> Result<()> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let verdict: Option<String> =
        row(&connection, "PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    verdict.filter(|it| it != "ok").map_or(Ok(()), |it| Err(Error::new(Code::DatabaseDamaged, it)))
}

#[cfg(unix)]
fn identity(path: &Path) -> Option<FileIdentity> {
    path.metadata().ok().map(|metadata| std::os::unix::fs::MetadataExt::ino(&metadata))
}

/// Windows does not let an open database be replaced.
#[cfg(not(unix))]
fn identity(path: &Path) -> Option<FileIdentity> {
    path.exists().then_some(0)
}

const SQLITE_PREFIX: &str = "database error";

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let message = format!("{SQLITE_PREFIX}: {error}");
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => {
                Self::new(Code::DiskFull, message).hint("free some disk space and try again")
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                Self::new(Code::PermissionDenied, message)
                    .hint("check that the file and its folder can be written")
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                Self::new(Code::Locked, message).hint("another process is writing; try again")
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::new(Code::DatabaseDamaged, message)
            }
            _ if matches!(error, rusqlite::Error::FromSqlConversionFailure(..)) => {
                Self::new(Code::DatabaseDamaged, message)
            }
            _ => Self::new(Code::Io, message).hint("check the disk's free space and health"),
        }
    }
}

/// Stores a value in one column, as JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> rusqlite::ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Json).map_err(|e| FromSqlError::Other(e.into()))
    }
}

/// Every row of a query, through the statement cache.
pub fn rows<T>(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
    read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(sql)?;
    let rows = statement.query_map(params, read)?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

/// The first row of a query, if it has one.
pub fn row<T>(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
    read: impl FnOnce(&rusqlite::Row) -> rusqlite::Result<T>,
) -> Result<Option<T>> {
    use rusqlite::OptionalExtension;
    Ok(connection.prepare_cached(sql)?.query_row(params, read).optional()?)
}

/// Runs one statement through the statement cache and says how many rows it changed.
pub fn execute(connection: &Connection, sql: &str, params: impl rusqlite::Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(params)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE notes (text TEXT)";
    static OLD: Schema = Schema { migrations: &[FIRST], remedy: "delete it" };
    static NEW: Schema =
        Schema { migrations: &[FIRST, "ALTER TABLE notes ADD tag TEXT"], remedy: "delete it" };

    fn notes(database: &Database) -> Result<Vec<String>> {
        database.read(|db| rows(db, "SELECT text FROM notes", [], |row| row.get(0)))
    }

    fn add(database: &Database, text: &str) {
        database.write(|db| execute(db, "INSERT INTO notes (text) VALUES (?)", [text])).unwrap();
    }

    #[test]
    fn older_files_migrate_and_newer_ones_are_refused_unchanged() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notes.db");
        assert!(notes(&Database::new(path.clone(), &OLD)).unwrap().is_empty());
        assert!(!path.exists());

        add(&Database::new(path.clone(), &OLD), "kept");
        assert_eq!(notes(&Database::new(path.clone(), &NEW)).unwrap(), ["kept"]);

        let before = std::fs::read(&path).unwrap();
        assert_eq!(notes(&Database::new(path.clone(), &OLD)).unwrap_err().code, Code::NewerFormat);
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }

    #[cfg(unix)]
    #[test]
    fn a_replaced_file_is_opened_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notes.db");
        let server = Database::new(path.clone(), &OLD);
        add(&server, "old");
        std::fs::remove_file(&path).unwrap();
        add(&Database::new(path, &OLD), "new");
        assert_eq!(notes(&server).unwrap(), ["new"]);
    }

    #[test]
    fn a_damaged_file_names_itself_and_the_remedy() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notes.db");
        std::fs::write(&path, "not a database, but long enough to have a header").unwrap();
        let error = notes(&Database::new(path, &OLD)).unwrap_err();
        assert_eq!((error.code, error.hint.as_deref()), (Code::DatabaseDamaged, Some("delete it")));
        assert!(error.message.contains("notes.db"));
    }
}
