//! Everything that changes the database.

use omni_core::store::{Append, Letter, RunSummary, StoreResult};
use omni_core::{RunId, RunStatus, Seq, SessionId, UserId};
use rusqlite::params;

use super::columns::{Columns, signed};
use super::database::{Commit, Database, PAGE_BYTES};
use crate::admission::{Head, Ledger, OwnerId};
use crate::chunk;
use crate::fault::{Fault, Outcome};

/// A session's row. Other tables refer to it by `number`.
struct Stored {
    number: i64,
    head: Head,
}

/// An append that has passed every check.
struct Admitted {
    stored: Option<Stored>,
    head: Head,
    chunk: Vec<u8>,
}

impl Database {
    /// Each append is checked in full before any of it is written, so a refusal needs no savepoint.
    pub(super) fn commit(&self, appends: &[Append]) -> Outcome<Vec<StoreResult<()>>> {
        let mode = if appends.iter().any(|append| append.durable) { Commit::Durable } else { Commit::Lazy };
        let attempt = |append| match self.check(append) {
            Ok(admitted) => self.write(append, &admitted).map(Ok),
            // After some errors SQLite has rolled the transaction back.
            Err(fault) if self.connection.is_autocommit() => Err(fault),
            Err(Fault(refusal)) => Ok(Err(refusal)),
        };
        self.transaction(mode, || appends.iter().map(attempt).collect())
    }

    pub(super) fn delete(&mut self, session: &SessionId) -> Outcome<bool> {
        let existed = self.transaction(Commit::Durable, || {
            let Some(Stored { number, head }) = self.stored(session)? else { return Ok(false) };
            self.check_free(session, &head)?;
            for table in ["chunks", "runs", "idempotency_keys", "letters"] {
                self.execute(&format!("DELETE FROM {table} WHERE session = ?"), [number])?;
            }
            self.execute("DELETE FROM sessions WHERE number = ?", [number])?;
            Ok(true)
        })?;
        self.erase_deleted_text()?;
        Ok(existed)
    }

    pub(super) fn post(&self, session: &SessionId, letter: &Letter) -> Outcome<()> {
        let sql = "INSERT INTO letters (session, letter) SELECT number, ? FROM sessions WHERE id = ?";
        self.change(Commit::Durable, sql, (serde_json::to_string(letter)?, session.as_str())).map(drop)
    }

    pub(super) fn remove_letter(&self, id: u64) -> Outcome<()> {
        self.change(Commit::Lazy, "DELETE FROM letters WHERE id = ?", [signed(id)]).map(drop)
    }

    pub(super) fn revoke(&self, user: &UserId, tool: &str, prefix: &str) -> Outcome<bool> {
        let sql = "DELETE FROM grants WHERE user = ? AND tool = ? AND prefix = ?";
        self.change(Commit::Durable, sql, (user.as_str(), tool, prefix))
    }

    pub(super) fn mark_announced(&self, run: &RunId, last_seq: Seq) -> Outcome<()> {
        let sql = "UPDATE runs SET unannounced = FALSE WHERE id = ? AND last_seq = ?";
        self.change(Commit::Lazy, sql, (run.as_str(), signed(last_seq))).map(drop)
    }

    /// Runs one statement as a transaction, and says whether it changed a row.
    fn change(&self, mode: Commit, sql: &str, params: impl rusqlite::Params) -> Outcome<bool> {
        self.transaction(mode, || Ok(self.execute(sql, params)? > 0))
    }

    fn stored(&self, session: &SessionId) -> Outcome<Option<Stored>> {
        let sql =
            "SELECT number, user, owner, epoch, last_seq, created_at, updated_at FROM sessions WHERE id = ?";
        self.first(sql, [session.as_str()], |row| {
            let head = Head {
                user: row.id(1)?,
                owner: row.get(2)?,
                epoch: row.get(3)?,
                last_seq: row.number(4)?,
                created_at: row.number(5)?,
                updated_at: row.number(6)?,
            };
            Ok(Stored { number: row.get(0)?, head })
        })
    }

    fn check(&self, append: &Append) -> Outcome<Admitted> {
        let stored = self.stored(&append.session)?;
        let head = self.admit(append, stored.as_ref().map(|stored| &stored.head))?;
        Ok(Admitted { stored, head, chunk: chunk::encode(&append.entries)? })
    }

    fn write(&self, append: &Append, Admitted { stored, head, chunk }: &Admitted) -> Outcome<()> {
        let session = match stored {
            Some(stored) => self.update_session(stored, head)?,
            None => self.create_session(append, head)?,
        };
        self.put_chunk(session, head.last_seq, chunk)?;
        for run in &append.runs {
            self.put_run(session, head.owner, run)?;
        }
        for prefix in &append.prefixes {
            if self.first("SELECT 1 FROM prefixes WHERE hash = ?", [&prefix.hash], |_| Ok(()))?.is_none() {
                self.execute(
                    "INSERT INTO prefixes VALUES (?, ?)",
                    (&prefix.hash, serde_json::to_string(prefix)?),
                )?;
            }
        }
        for keyed in &append.keys {
            let row = (head.user.as_str(), &keyed.key.key, &keyed.key.request, keyed.run.as_str(), session);
            self.execute("INSERT OR IGNORE INTO idempotency_keys VALUES (?, ?, ?, ?, ?)", row)?;
        }
        for grant in &append.grants {
            let row = (grant.user.as_str(), &grant.tool, &grant.prefix, grant.by_operator);
            self.execute("REPLACE INTO grants VALUES (?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    fn create_session(&self, append: &Append, head: &Head) -> Outcome<i64> {
        let row = params![
            append.session.as_str(),
            head.user.as_str(),
            head.owner,
            head.epoch,
            signed(head.last_seq),
            signed(head.created_at),
            signed(head.updated_at),
            append.title.as_deref().unwrap_or_default(),
        ];
        self.execute("INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        Ok(self.connection.last_insert_rowid())
    }

    fn update_session(&self, Stored { number, head: old }: &Stored, head: &Head) -> Outcome<i64> {
        let sql = "UPDATE sessions SET owner = ?, epoch = ?, last_seq = ? WHERE number = ?";
        self.execute(sql, (head.owner, head.epoch, signed(head.last_seq), number))?;
        // Naming a column rewrites its indexes, even when its value stays the same.
        if head.updated_at != old.updated_at {
            let sql = "UPDATE sessions SET updated_at = ? WHERE number = ?";
            self.execute(sql, (signed(head.updated_at), number))?;
        }
        if head.owner != old.owner {
            let sql = "UPDATE runs SET owner = ? WHERE session = ? AND owner IS NOT NULL";
            self.execute(sql, (head.owner, number))?;
        }
        Ok(*number)
    }

    /// SQLite fills whole overflow pages with a long row, and keeps the rest in one piece on a page that it
    /// shares. A large rest would leave up to half of that page empty, so it is cut into small rows.
    fn put_chunk(&self, session: i64, last_seq: Seq, chunk: &[u8]) -> Outcome<()> {
        const OVERFLOW_BYTES: usize = PAGE_BYTES - 4;
        const PIECE_BYTES: usize = PAGE_BYTES / 4 - 32;
        let mut insert = self.connection.prepare_cached("INSERT INTO chunks VALUES (?, ?, ?, ?)")?;
        let mut left = chunk;
        while !left.is_empty() {
            let length = left.len() / OVERFLOW_BYTES * OVERFLOW_BYTES + PIECE_BYTES;
            let (piece, rest) = left.split_at(length.min(left.len()));
            insert.execute((session, signed(last_seq), signed(rest.len()), piece))?;
            left = rest;
        }
        Ok(())
    }

    fn put_run(&self, session: i64, owner: OwnerId, run: &RunSummary) -> Outcome<()> {
        let row = params![
            run.id.as_str(),
            session,
            run.user.as_str(),
            run.agent,
            run.status.to_string(),
            run.attended,
            signed(run.created_at),
            signed(run.updated_at),
            signed(run.first_seq),
            signed(run.last_seq),
            run.deadline.map(signed),
            run.unannounced,
            (run.status == RunStatus::Running).then_some(owner),
        ];
        // Unlike a replacement, this leaves the indexes by session and by user alone.
        let update =
            "UPDATE runs SET agent = ?4, status = ?5, attended = ?6, created_at = ?7, updated_at = ?8,
            first_seq = ?9, last_seq = ?10, deadline = ?11, unannounced = ?12, owner = ?13
            WHERE id = ?1 AND user = ?3";
        if self.execute(update, row)? == 0 {
            self.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        }
        Ok(())
    }
}

impl Ledger for Database {
    fn me(&self) -> OwnerId {
        self.owners.me
    }

    fn is_held(&self, session: &SessionId, owner: OwnerId) -> Outcome<bool> {
        let running = "SELECT 1 FROM sessions s CROSS JOIN runs r ON r.session = s.number
            WHERE s.id = ? AND r.status = 'running'";
        Ok(self.owners.is_alive(owner)? && self.first(running, [session.as_str()], |_| Ok(()))?.is_some())
    }

    fn session_of_run(&self, run: &RunId) -> Outcome<Option<SessionId>> {
        let sql = "SELECT s.id FROM runs r CROSS JOIN sessions s ON s.number = r.session WHERE r.id = ?";
        self.first(sql, [run.as_str()], |row| row.id(0))
    }

    fn session_of_key(&self, user: &UserId, key: &str) -> Outcome<Option<SessionId>> {
        let sql = "SELECT s.id FROM idempotency_keys k CROSS JOIN sessions s ON s.number = k.session
            WHERE k.user = ? AND k.key = ?";
        self.first(sql, (user.as_str(), key), |row| row.id(0))
    }
}
