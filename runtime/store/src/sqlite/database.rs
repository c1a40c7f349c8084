//! One connection to the database: opening it, its transactions, and running statements on it.

use std::cell::Cell;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Params, Row};

use super::owners::Owners;
use crate::fault::{Fault, Outcome};
use crate::folder;

pub(super) const FILE_NAME: &str = "journal.db";
pub(super) const PAGE_BYTES: usize = 4096;
const LAYOUT_VERSION: u32 = 1;
const ERASE_PATIENCE_MS: i32 = 50;
const ERASE_RETRY: Duration = Duration::from_secs(2);

/// Spells "Omni". Writing it is also how a transaction with no other change is made to sync.
const STAMP: &str = "PRAGMA application_id = 0x4f6d6e69";

/// The log's size limit lies above its size at a checkpoint, since overwriting is cheaper than growing.
const WRITER_SETTINGS: &str = "
    PRAGMA fullfsync = ON;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = 2000;
    PRAGMA journal_size_limit = 16777216;
    PRAGMA cache_size = -1024;
    PRAGMA temp_store = MEMORY;
    PRAGMA secure_delete = ON;";

const READER_SETTINGS: &str = "
    PRAGMA query_only = ON;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -256;
    PRAGMA temp_store = MEMORY;";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Commit {
    /// Survives the death of the process.
    Lazy,
    /// Survives a power cut, as does everything before it.
    Durable,
}

pub(super) struct Database {
    pub(super) connection: Connection,
    pub(super) owners: Arc<Owners>,
    mode: Cell<Commit>,
    /// When to try again to erase deleted text, if a reader was in the way.
    erase_due: Option<Instant>,
}

impl Database {
    pub(super) fn writer(folder: &Path) -> Outcome<Self> {
        let folder = std::path::absolute(folder)?;
        folder::create_private(&folder)?;
        // Stores take turns to open: SQLite does not wait for a rival that is switching a new file to WAL.
        let turn = File::open(&folder)?;
        turn.lock()?;
        let path = folder.join(FILE_NAME);
        if !path.try_exists()? {
            // SQLite gives its other files the permissions of this one.
            folder::create_private_file(&path)?;
        }
        let owners = Owners::join(folder.join("owners"))?;
        Self::new(Connection::open(path)?, owners.into())?.prepare_to_write()
    }

    pub(super) fn in_memory() -> Outcome<Self> {
        Self::new(Connection::open_in_memory()?, Owners::alone().into())?.prepare_to_write()
    }

    pub(super) fn reader(folder: &Path, owners: Arc<Owners>) -> Outcome<Self> {
        let database = Self::new(Connection::open(std::path::absolute(folder)?.join(FILE_NAME))?, owners)?;
        database.connection.execute_batch(READER_SETTINGS)?;
        Ok(database)
    }

    fn new(mut connection: Connection, owners: Arc<Owners>) -> Outcome<Self> {
        connection.busy_handler(Some(wait_for_lock))?;
        connection.set_prepared_statement_cache_capacity(48);
        // Otherwise a statement that could use a partial index is compiled again for each new parameter.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(Self { connection, owners, mode: Cell::new(Commit::Lazy), erase_due: None })
    }

    fn prepare_to_write(self) -> Outcome<Self> {
        let version: u32 = self.connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version > LAYOUT_VERSION {
            return Err(Fault::newer_layout(version, LAYOUT_VERSION));
        }
        self.connection.pragma_update(None, "page_size", PAGE_BYTES as u32)?;
        self.connection.execute_batch(WRITER_SETTINGS)?;
        if version == 0 {
            self.transaction(Commit::Lazy, || {
                self.connection.execute_batch(include_str!("schema.sql"))?;
                self.connection.execute_batch(STAMP)?;
                Ok(self.connection.pragma_update(None, "user_version", LAYOUT_VERSION)?)
            })?;
        }
        Ok(self)
    }

    /// Does `work` whole or not at all, while no other process writes.
    pub(super) fn transaction<R>(&self, mode: Commit, work: impl FnOnce() -> Outcome<R>) -> Outcome<R> {
        if self.mode.get() != mode {
            self.connection.execute_batch(match mode {
                Commit::Lazy => "PRAGMA synchronous = NORMAL",
                Commit::Durable => "PRAGMA synchronous = FULL",
            })?;
            self.mode.set(mode);
        }
        let changes_before = self.connection.total_changes();
        let outcome = self.execute("BEGIN IMMEDIATE", []).and_then(|_| work()).and_then(|result| {
            if mode == Commit::Durable && self.connection.total_changes() == changes_before {
                self.connection.execute_batch(STAMP)?;
            }
            self.execute("COMMIT", []).map(|_| result)
        });
        if !self.connection.is_autocommit() {
            self.execute("ROLLBACK", [])?;
        }
        outcome
    }

    /// Deleted text stays in the log, and in the file's old pages, until this checkpoint. Every write waits
    /// behind it, so a long read elsewhere, such as a backup, puts it off.
    pub(super) fn erase_deleted_text(&mut self) -> Outcome<()> {
        self.connection
            .busy_handler(Some(|attempts| attempts < ERASE_PATIENCE_MS && wait_for_lock(attempts)))?;
        let blocked = self.first("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| Ok(row.get(0)?));
        self.connection.busy_handler(Some(wait_for_lock))?;
        self.erase_due = (!matches!(blocked, Ok(Some(false)))).then(|| Instant::now() + ERASE_RETRY);
        blocked.map(drop)
    }

    pub(super) fn erase_if_due(&mut self) -> Outcome<()> {
        if self.erase_due.is_some_and(|due| due <= Instant::now()) {
            self.erase_deleted_text()
        } else {
            Ok(())
        }
    }

    /// Returns the number of rows that it changed.
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Outcome<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        parse: impl FnOnce(&Row) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        self.connection.prepare_cached(sql)?.query(params)?.next()?.map(parse).transpose()
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        parse: impl FnMut(&Row) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_and_then(params, parse)?.collect()
    }
}

/// Tries often, for about ten seconds. SQLite's own handler backs off, and so starves beside a busy writer.
fn wait_for_lock(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    attempts < 10_000
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{
            FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error,
        };
        if let FromSqlConversionFailure(..)
        | IntegralValueOutOfRange(..)
        | InvalidColumnType(..)
        | Utf8Error(..) = error
        {
            return Self::damaged(error);
        }
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::damaged(format!("{error}; restore {FILE_NAME} from a backup, or move it away"))
            }
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::disk(error),
            Some(ErrorCode::DatabaseBusy) => {
                Self::unavailable(format!("{error} by another process; resume or end that process"))
            }
            _ => Self::unavailable(error),
        }
    }
}

impl From<rusqlite::types::FromSqlError> for Fault {
    fn from(error: rusqlite::types::FromSqlError) -> Self {
        Self::damaged(error)
    }
}
