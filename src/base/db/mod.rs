//! SQLite files with numbered migrations, opened on first use.

mod generation;
#[cfg(test)]
mod tests;
mod untrusted;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{
    Connection, ErrorCode as SqliteCode, OpenFlags, Params, Row, Transaction, TransactionBehavior,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::clock;
use super::error::{Error, ErrorCode, IfFound, Result};
use super::format;
use super::lock::{hold, wait_after};
use super::rename::rename;
use super::stamp::FileStamp;
use super::workspace::Workspace;
pub use generation::{Generation, advance_generation};

/// What SQLite adds to a database's name for the files that it keeps beside it.
const JOURNAL_SUFFIXES: [&str; 3] = ["-journal", "-wal", "-shm"];

/// A database's migrations, and the advice to give if it is damaged. Migrations are only ever
/// appended; their count is the format version.
pub struct DatabaseSchema {
    pub migrations: &'static [&'static str],
    /// What the user should do if the file is damaged.
    pub remedy: &'static str,
}

/// One SQLite database file. Reading never creates it.
///
/// It uses SQLite's rollback journal. Unlike a write-ahead log, that journal can be read in a
/// read-only folder, leaves no files behind, needs no memory mapping, and cannot apply stale pages
/// to a restored copy.
pub struct Database {
    path: PathBuf,
    schema: &'static DatabaseSchema,
    migrates_on_write: bool,
    /// Set if the file lies in a workspace, where somebody else may have written it.
    workspace: Option<Workspace>,
    open: Mutex<Option<OpenFile>>,
}

/// An open connection, which is reused only while the file is unchanged since it was opened.
///
/// SQLite trusts its cached pages while a counter in the file is the same, and a restored copy can
/// repeat that counter.
struct OpenFile {
    connection: Connection,
    stamp: Option<FileStamp>,
    /// Whether the format version was read after the stamp had settled, and so cannot have changed.
    is_version_known: bool,
    /// Whether another process keeps the file in write-ahead mode, as spm 0.1 did with memories.
    has_log: bool,
}

impl Database {
    /// Describes a database in spm's own folders, without opening it.
    pub fn new(path: PathBuf, schema: &'static DatabaseSchema) -> Self {
        Self { path, schema, migrates_on_write: false, workspace: None, open: Mutex::new(None) }
    }

    /// Describes a database at `path` under the workspace's root, which may have come with a clone.
    ///
    /// Each use refuses a link at the file, its folders or its journals. The file counts as damaged
    /// unless its tables, indexes and triggers are exactly those of `schema`.
    pub fn in_workspace(
        workspace: Workspace,
        path: PathBuf,
        schema: &'static DatabaseSchema,
    ) -> Self {
        let path = workspace.root().join(path);
        Self { workspace: Some(workspace), ..Self::new(path, schema) }
    }

    /// Leaves an older file as it is until the first write. Every query must then suit each version.
    pub fn migrating_on_write(self) -> Self {
        Self { migrates_on_write: true, ..self }
    }

    /// The path of the database file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's settled stamp. The content is unchanged for as long as the stamp is.
    pub fn stamp(&self) -> Option<FileStamp> {
        FileStamp::settled(&self.path)
    }

    /// A number that changes whenever the file or its log does. It is for another program's
    /// database, which stores no generation of its own.
    pub fn file_generation(&self) -> Generation {
        let stamps = ["", "-wal"].map(|suffix| {
            let about = with_suffix(&self.path, suffix).metadata().ok();
            about.filter(|about| about.len() > 0).map(|about| FileStamp::of(&about))
        });
        BuildHasherDefault::<DefaultHasher>::new().hash_one(stamps).cast_signed()
    }

    /// Runs queries, or returns the default value if the file does not exist.
    pub fn read<T: Default>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with(false, |connection| work(connection)).map(Option::unwrap_or_default)
    }

    /// Runs one query and reads every row of it.
    pub fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.read(|connection| rows(connection, sql, params, read))
    }

    /// Runs one query and reads its first row, if it has one.
    pub fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.read(|connection| row(connection, sql, params, read))
    }

    /// Runs `work` in one transaction, which has reached the disk when this returns.
    pub fn write<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let done = self.with(true, |connection| self.transact(connection, work))?;
        done.ok_or_else(|| Error::internal("a database was not created"))
    }

    /// Opens the file without migrating it, to read what another program wrote. `None` if it is
    /// absent.
    pub fn open_unchanged(&self) -> Result<Option<Connection>> {
        let open = || {
            self.check_files()?;
            self.path.is_file().then(|| self.open_file(OpenFlags::empty())).transpose()
        };
        open().map_err(|error| self.explain(error))
    }

    /// Checks the integrity of every page, and the format version. An absent file is sound.
    pub fn check(&self) -> Result<()> {
        let Some(connection) = self.open_unchanged()? else { return Ok(()) };
        let check = || {
            let _one_moment = connection.unchecked_transaction()?;
            let applied = &self.schema.migrations[..self.version(&connection)?];
            if self.workspace.is_none() {
                return require_ok(&connection, "integrity_check", 1);
            }
            // A full check would run the constraints and index expressions of others' tables.
            let own_tables = untrusted::require_schema(&connection, applied)?;
            connection.pragma_update(None, "ignore_check_constraints", true)?;
            require_ok(&connection, "quick_check", 1)?;
            own_tables.iter().try_for_each(|it| require_ok(&connection, "integrity_check", it))
        };
        check().map_err(|error| self.explain(error))
    }

    /// Renames the file and its journals, damaged or not, so that the next write starts afresh.
    /// Gives the backup's path, or `None` if there was no file.
    pub fn set_aside(&self) -> Result<Option<PathBuf>> {
        let mut open = hold(&self.open);
        *open = None;
        // Renaming follows a link among the folders, but not one at the file itself.
        if let (Some(workspace), Some(folder)) = (&self.workspace, self.path.parent()) {
            workspace.resolve_without_links(folder)?;
        }
        let backup = self.backup_path();
        let moved = rename(&self.path, &backup).if_found()?;
        for suffix in JOURNAL_SUFFIXES {
            rename(with_suffix(&self.path, suffix), with_suffix(&backup, suffix)).if_found()?;
        }
        Ok(moved.map(|()| backup))
    }

    /// A new path beside the file, named after the current time, for a backup.
    pub fn backup_path(&self) -> PathBuf {
        let now = clock::now().strftime("%Y%m%d-%H%M%S-%6f");
        self.path.with_added_extension(format!("{now}.bak"))
    }

    fn with<T>(
        &self,
        create: bool,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<Option<T>> {
        let (mut work, mut value) = (Some(work), None);
        self.with_connection(create, &mut |connection| {
            value = work.take().map(|work| work(connection)).transpose()?;
            Ok(())
        })?;
        Ok(value)
    }

    /// The part of [`Self::with`] that is not generic, so that it is compiled once and not for each
    /// query.
    fn with_connection(
        &self,
        create: bool,
        work: &mut dyn FnMut(&mut Connection) -> Result<()>,
    ) -> Result<()> {
        let mut open = hold(&self.open);
        let mut attempt = || {
            self.check_files()?;
            let (stamp, is_settled) = FileStamp::of_path(&self.path).unzip();
            open.take_if(|file| stamp.is_none() || file.stamp != stamp);
            let file = match &mut *open {
                Some(file) if file.is_version_known => file,
                Some(file) => {
                    self.version(&file.connection)?;
                    file.is_version_known = is_settled == Some(true);
                    file
                }
                None if stamp.is_none() && !create => return Ok(()),
                None => open.insert(self.connect(stamp)?),
            };
            let done = work(&mut file.connection);
            // Closing lets the write-ahead log go, as SQLite removes it with the last connection.
            open.take_if(|file| file.has_log);
            done
        };
        attempt().map_err(|error| self.explain(error))
    }

    /// Refuses whatever would lead SQLite from a workspace's database to another file.
    fn check_files(&self) -> Result<()> {
        let Some(workspace) = &self.workspace else { return Ok(()) };
        workspace.resolve_without_links(&self.path)?;
        for suffix in JOURNAL_SUFFIXES {
            workspace.resolve_without_links(with_suffix(&self.path, suffix))?;
        }
        untrusted::refuse_super_journal(&with_suffix(&self.path, "-journal"))
    }

    fn open_file(&self, flags: OpenFlags) -> Result<Connection> {
        let connection = open(&self.path, flags)?;
        if self.workspace.is_some() {
            connection.pragma_update(None, "cell_size_check", true)?;
            untrusted::refuse_computed_columns(&connection)?;
        }
        Ok(connection)
    }

    fn connect(&self, stamp: Option<FileStamp>) -> Result<OpenFile> {
        if let Some(folder) = self.path.parent() {
            fs_err::create_dir_all(folder)?;
        }
        let mut connection = self.open_file(OpenFlags::SQLITE_OPEN_CREATE)?;
        connection.set_prepared_statement_cache_capacity(32);
        // Deleting the journal is what commits, and only EXTRA waits for that to reach the disk.
        connection.execute_batch("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON")?;
        // The system caches the file too, so 400 KiB of pages are enough for reading. A transaction
        // may still hold 500, since writing some early costs a flush.
        connection.execute_batch("PRAGMA cache_size = -400; PRAGMA cache_spill = 500")?;
        // Otherwise deleted text stays readable in the file's free pages.
        connection.pragma_update(None, "secure_delete", true)?;
        let version = self.version(&connection)?;
        if version < self.schema.migrations.len() && (version == 0 || !self.migrates_on_write) {
            self.transact(&mut connection, |_| Ok(()))?;
        } else {
            self.check_schema(&connection, &self.schema.migrations[..version])?;
        }
        // This fails only while another process has the file open with a log.
        let has_log = connection.pragma_update(None, "journal_mode", "DELETE").is_err();
        Ok(OpenFile { connection, stamp, is_version_known: false, has_log })
    }

    /// Runs pending migrations and then `work` in one transaction. The format version is read under
    /// the write lock, where no other process can change it.
    fn transact<T>(
        &self,
        connection: &mut Connection,
        work: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let migrations = self.schema.migrations;
        let (applied, pending) = migrations.split_at(self.version(&transaction)?);
        if !pending.is_empty() {
            self.check_schema(&transaction, applied)?;
            pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
            self.check_schema(&transaction, migrations)?;
            transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
        }
        let value = work(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    fn check_schema(&self, connection: &Connection, applied: &[&str]) -> Result<()> {
        if self.workspace.is_some() {
            untrusted::require_schema(connection, applied)?;
        }
        Ok(())
    }

    /// How many migrations the file has had. A file that has had more than this spm knows is
    /// refused.
    fn version(&self, connection: &Connection) -> Result<usize> {
        let version: u32 =
            row(connection, "PRAGMA user_version", [], |row| row.get(0))?.unwrap_or_default();
        let newest = self.schema.migrations.len() as u64;
        format::require_known(self.path.display(), version.into(), newest)?;
        Ok(version as usize)
    }

    /// Adds the file's path to an error that came from it, and the remedy if it is damaged.
    pub fn explain(&self, error: Error) -> Error {
        match error.code {
            // It was explained already, perhaps by another database that `work` read.
            ErrorCode::DatabaseDamaged if error.hint.is_some() => error,
            ErrorCode::DatabaseDamaged => error.about(self.path.display()).hint(self.schema.remedy),
            _ if error.message.starts_with(SQLITE_PREFIX) => error.about(self.path.display()),
            _ => error,
        }
    }
}

/// Opens a file with SQLite's defences against a crafted one. spm's schemas have no views.
///
/// Even a reader opens it for writing, so that SQLite can roll back what a killed writer left.
fn open(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(wait_after))?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    Ok(connection)
}

/// Checks the integrity of every page of an existing database in spm's own folders. A workspace's
/// database needs [`Database::check`].
pub fn check_integrity(path: &Path) -> Result<()> {
    require_ok(&open(path, OpenFlags::empty())?, "integrity_check", 1)
}

/// Runs one of SQLite's checks, and makes an error of the first fault that it finds.
fn require_ok(connection: &Connection, check: &str, scope: impl rusqlite::ToSql) -> Result<()> {
    let mut verdicts = Vec::<String>::new();
    connection.pragma(None, check, scope, |row| row.get(0).map(|it| verdicts.push(it)))?;
    let fault = verdicts.into_iter().find(|verdict| verdict != "ok");
    fault.map_or(Ok(()), |fault| Err(Error::new(ErrorCode::DatabaseDamaged, fault)))
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

const SQLITE_PREFIX: &str = "database error";

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let message = format!("{SQLITE_PREFIX}: {error}");
        match error.sqlite_error_code() {
            Some(SqliteCode::DiskFull) => {
                Self::new(ErrorCode::DiskFull, message).hint("free some disk space and try again")
            }
            Some(SqliteCode::ReadOnly | SqliteCode::CannotOpen | SqliteCode::PermissionDenied) => {
                Self::new(ErrorCode::PermissionDenied, message)
                    .hint("check that the file and its folder can be written")
            }
            Some(SqliteCode::DatabaseBusy | SqliteCode::DatabaseLocked) => {
                Self::new(ErrorCode::Locked, message).hint("another process is writing; try again")
            }
            Some(SqliteCode::DatabaseCorrupt | SqliteCode::NotADatabase) => {
                Self::new(ErrorCode::DatabaseDamaged, message)
            }
            _ if is_unexpected_content(&error) => Self::new(ErrorCode::DatabaseDamaged, message),
            _ => Self::new(ErrorCode::Io, message).hint("check the disk's free space and health"),
        }
        .caused_by(error)
    }
}

/// Whether a sound SQLite file holds other tables or values than spm put there.
fn is_unexpected_content(error: &rusqlite::Error) -> bool {
    use rusqlite::Error::*;
    // SQLite has one code for all of these, so only its words tell them apart.
    let phrases = [
        "no such table",
        "no such column",
        "already exists",
        "access to view",
        "unsupported file format",
    ];
    matches!(
        error,
        FromSqlConversionFailure(..)
            | InvalidColumnType(..)
            | IntegralValueOutOfRange(..)
            | Utf8Error(..)
    ) || phrases.iter().any(|phrase| error.to_string().contains(phrase))
}

/// A wrapper that stores a value in one column, as JSON.
pub struct JsonColumn<T>(pub T);

impl<T: Serialize> rusqlite::ToSql for JsonColumn<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for JsonColumn<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(JsonColumn)
            .map_err(|e| FromSqlError::Other(e.into()))
    }
}

/// Runs a query through the statement cache and returns every row.
pub fn rows<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(sql)?;
    let rows = statement.query_map(params, read)?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

/// Runs a query through the statement cache and returns its first row, if it has one.
pub fn row<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnOnce(&Row) -> rusqlite::Result<T>,
) -> Result<Option<T>> {
    use rusqlite::OptionalExtension;
    Ok(connection.prepare_cached(sql)?.query_row(params, read).optional()?)
}

/// Reads an unsigned key from a row's first column. SQLite stores it as a signed integer.
pub fn key(row: &Row) -> rusqlite::Result<u64> {
    row.get(0).map(i64::cast_unsigned)
}

/// Runs one statement through the statement cache and says how many rows it changed.
pub fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(params)?)
}
