//! The queries. `CROSS JOIN` and `INDEXED BY` fix their plans, which would otherwise rest on guesses.

use omni_core::store::{KeyedRun, PostedLetter, RunQuery, RunSummary, SessionQuery, SessionSummary};
use omni_core::{Entry, Grant, IdempotencyKey, Prefix, RunId, RunStatus, Seq, SessionId, UserId};
use rusqlite::types::Value;
use rusqlite::{Row, params_from_iter};

use super::columns::{Columns, signed};
use super::database::Database;
use crate::chunk::Gatherer;
use crate::fault::Outcome;

const SESSIONS: &str = "SELECT id, user, title, created_at, updated_at, last_seq FROM sessions";

const RUNS: &str = "SELECT r.id, (SELECT id FROM sessions WHERE number = r.session), user, agent, status,
    attended, created_at, updated_at, last_seq, first_seq, deadline, unannounced FROM runs r";

/// SQLite uses a partial index only for a query that repeats its condition.
const IN_STATUS_INDEX: &str = "status != 'completed'";

impl Database {
    pub(super) fn read(&self, session: &SessionId, first: Seq, last: Seq) -> Outcome<Vec<Entry>> {
        // One statement, so that the session's length and its chunks are of the same moment.
        let mut statement = self.connection.prepare_cached(
            "SELECT s.last_seq, c.last_seq, c.bytes_left, c.piece
            FROM sessions s LEFT JOIN chunks c ON c.session = s.number AND c.last_seq >= ?
            WHERE s.id = ? ORDER BY c.last_seq, c.rowid",
        )?;
        let mut rows = statement.query((signed(first), session.as_str()))?;
        let mut next = rows.next()?;
        let Some(row) = next else { return Ok(Vec::new()) };
        let mut gatherer = Gatherer::new(session, first, last.min(row.number(0)?));
        let (mut chunk, mut awaited_bytes) = (Vec::new(), 0);
        while gatherer.wants_more()
            && let Some(row) = next
            && let Some(ends_at) = row.optional_number(1)?
        {
            let (bytes_left, piece) = (row.number(2)?, row.get_ref(3)?.as_bytes()?);
            if awaited_bytes != 0 && awaited_bytes != piece.len() as u64 + bytes_left {
                return Err(gatherer.gap());
            }
            chunk.extend_from_slice(piece);
            awaited_bytes = bytes_left;
            if bytes_left == 0 {
                gatherer.add(ends_at, &chunk)?;
                chunk.clear();
            }
            next = rows.next()?;
        }
        gatherer.finish()
    }

    pub(super) fn prefix(&self, hash: &str) -> Outcome<Option<Prefix>> {
        self.first("SELECT prefix FROM prefixes WHERE hash = ?", [hash], |row| row.json(0))
    }

    pub(super) fn session(&self, id: &SessionId) -> Outcome<Option<SessionSummary>> {
        self.first(&format!("{SESSIONS} WHERE id = ?"), [id.as_str()], session_summary)
    }

    pub(super) fn sessions(&self, query: &SessionQuery) -> Outcome<Vec<SessionSummary>> {
        let mut filter = Filter::default();
        if let Some(user) = &query.user {
            filter.and("user = ?", [text(user)]);
        }
        if let Some((updated_at, id)) = &query.after {
            filter.and("(updated_at, id) < (?, ?)", [signed(*updated_at).into(), text(id)]);
        }
        self.page(SESSIONS, filter, "updated_at DESC, id DESC", query.limit, session_summary)
    }

    pub(super) fn run(&self, id: &RunId) -> Outcome<Option<RunSummary>> {
        self.first(&format!("{RUNS} WHERE id = ?"), [id.as_str()], run_summary)
    }

    pub(super) fn runs(&self, query: &RunQuery) -> Outcome<Vec<RunSummary>> {
        // The conditions go from the broadest to the narrowest, and the last one's index is used.
        let mut filter = Filter::default();
        let mut index = "";
        if let Some(after) = &query.after {
            filter.and("id < ?", [text(after)]);
        }
        if let Some(user) = &query.user {
            filter.and("user = ?", [text(user)]);
            index = "INDEXED BY runs_by_user";
        }
        if let Some(status) = query.status {
            filter.and("status = ?", [text(status)]);
            if status != RunStatus::Completed {
                filter.and(IN_STATUS_INDEX, []);
                index = "INDEXED BY runs_by_status";
            }
        }
        if query.unannounced {
            filter.and("unannounced", []);
            index = "INDEXED BY runs_unannounced";
        }
        if let Some(due_by) = query.due_by {
            filter.and("deadline <= ?", [signed(due_by).into()]);
            index = "INDEXED BY runs_by_deadline";
        }
        if let Some(session) = &query.session {
            filter.and("session = (SELECT number FROM sessions WHERE id = ?)", [text(session)]);
            index = "INDEXED BY runs_by_session";
        }
        self.page(&format!("{RUNS} {index}"), filter, "r.id DESC", query.limit, run_summary)
    }

    pub(super) fn keyed_run(&self, user: &UserId, key: &str) -> Outcome<Option<KeyedRun>> {
        let sql = "SELECT request, run FROM idempotency_keys WHERE user = ? AND key = ?";
        self.first(sql, (user.as_str(), key), |row| {
            Ok(KeyedRun { key: IdempotencyKey { key: key.into(), request: row.get(0)? }, run: row.id(1)? })
        })
    }

    pub(super) fn orphans(&self) -> Outcome<Vec<SessionId>> {
        let unattended = format!(
            "FROM runs INDEXED BY runs_by_status WHERE status = 'running' AND {IN_STATUS_INDEX} AND NOT attended"
        );
        let others = format!("SELECT DISTINCT owner {unattended} AND owner != ?");
        let sessions =
            format!("SELECT id FROM sessions WHERE number IN (SELECT session {unattended} AND owner = ?)");
        let mut orphans = Vec::new();
        for owner in self.all(&others, [self.owners.me], |row| Ok(row.get(0)?))? {
            if !self.owners.is_alive(owner)? {
                orphans.extend(self.all(&sessions, [owner], |row| row.id::<SessionId>(0))?);
            }
        }
        Ok(orphans)
    }

    pub(super) fn letters(&self) -> Outcome<Vec<PostedLetter>> {
        let sql = "SELECT l.id, s.id, l.letter FROM letters l CROSS JOIN sessions s ON s.number = l.session
            WHERE s.owner = ? ORDER BY l.id";
        self.all(sql, [self.owners.me], |row| {
            Ok(PostedLetter { id: row.number(0)?, session: row.id(1)?, letter: row.json(2)? })
        })
    }

    pub(super) fn grants(&self, user: &UserId) -> Outcome<Vec<Grant>> {
        self.all("SELECT tool, prefix, by_operator FROM grants WHERE user = ?", [user.as_str()], |row| {
            Ok(Grant { user: user.clone(), tool: row.get(0)?, prefix: row.get(1)?, by_operator: row.get(2)? })
        })
    }

    /// A number that changes with each commit by another connection.
    pub(super) fn data_version(&self) -> Outcome<Option<u64>> {
        self.first("PRAGMA data_version", [], |row| row.number(0))
    }

    fn page<T>(
        &self,
        select: &str,
        Filter { conditions, mut values }: Filter,
        order: &str,
        limit: usize,
        parse: fn(&Row) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        values.push(signed(limit).into());
        let sql = format!("{select} WHERE TRUE{conditions} ORDER BY {order} LIMIT ?");
        self.all(&sql, params_from_iter(values), parse)
    }
}

/// The conditions of a list, and the values of their parameters.
#[derive(Default)]
struct Filter {
    conditions: String,
    values: Vec<Value>,
}

impl Filter {
    fn and<const N: usize>(&mut self, condition: &'static str, values: [Value; N]) {
        self.conditions.extend([" AND ", condition]);
        self.values.extend(values);
    }
}

fn text(value: impl ToString) -> Value {
    value.to_string().into()
}

fn session_summary(row: &Row) -> Outcome<SessionSummary> {
    Ok(SessionSummary {
        id: row.id(0)?,
        user: row.id(1)?,
        title: row.get(2)?,
        created_at: row.number(3)?,
        updated_at: row.number(4)?,
        last_seq: row.number(5)?,
    })
}

fn run_summary(row: &Row) -> Outcome<RunSummary> {
    Ok(RunSummary {
        id: row.id(0)?,
        session: row.id(1)?,
        user: row.id(2)?,
        agent: row.get(3)?,
        status: row.status(4)?,
        attended: row.get(5)?,
        created_at: row.number(6)?,
        updated_at: row.number(7)?,
        last_seq: row.number(8)?,
        first_seq: row.number(9)?,
        deadline: row.optional_number(10)?,
        unannounced: row.get(11)?,
    })
}
