//! The layout of sled's one tree. A key is a tag and ids, each closed by a zero byte, which no id
//! contains. Free text comes last. Values are JSON, except for chunks.

use omni_core::store::{RunQuery, RunSummary};
use omni_core::{RunId, Seq, SessionId, Timestamp, UserId};

use crate::admission::Head;

pub(super) type Key = Vec<u8>;

pub(super) const VERSION: &[u8] = b"version";
pub(super) const LETTERS: &[u8] = b"letter\0";
const DUE: &[u8] = b"runs-due\0";
const UNANNOUNCED: &[u8] = b"runs-unannounced\0";
const ALL_RUNS: &[u8] = b"runs\0";

fn key(tag: &str, id: impl ToString) -> Key {
    format!("{tag}\0{}\0", id.to_string()).into_bytes()
}

pub(super) fn under(scope: &[u8], rest: impl AsRef<[u8]>) -> Key {
    [scope, rest.as_ref()].concat()
}

pub(super) fn session(id: &SessionId) -> Key {
    key("session", id)
}

pub(super) fn session_list(user: Option<&UserId>) -> Key {
    key("sessions", user.map_or("", UserId::as_str))
}

pub(super) fn session_position(updated_at: Timestamp, id: &SessionId) -> Key {
    under(&updated_at.to_be_bytes(), id.as_str())
}

/// The session's places in lists. Their value is its id.
pub(super) fn session_listings(id: &SessionId, head: &Head) -> [Key; 2] {
    [None, Some(&head.user)].map(|user| under(&session_list(user), session_position(head.updated_at, id)))
}

pub(super) fn chunks(session: &SessionId) -> Key {
    key("chunk", session)
}

pub(super) fn chunk(session: &SessionId, last_seq: Seq) -> Key {
    under(&chunks(session), last_seq.to_be_bytes())
}

pub(super) fn run(id: &RunId) -> Key {
    key("run", id)
}

/// A short list that has all of the query's runs.
pub(super) fn run_list(query: &RunQuery) -> Key {
    match query {
        RunQuery { session: Some(session), .. } => key("runs-in", session),
        RunQuery { due_by: Some(_), .. } => DUE.into(),
        RunQuery { unannounced: true, .. } => UNANNOUNCED.into(),
        RunQuery { status: Some(status), user: None, .. } => key("runs-that-are", status),
        RunQuery { status: Some(status), .. } if !status.is_finished() => key("runs-that-are", status),
        RunQuery { user: Some(user), .. } => key("runs-of", user),
        _ => ALL_RUNS.into(),
    }
}

/// The run's places in lists. Their value is its id.
pub(super) fn run_listings(run: &RunSummary) -> impl Iterator<Item = Key> {
    let lists = [key("runs-in", &run.session), key("runs-that-are", run.status), key("runs-of", &run.user)];
    let marks = [Some(ALL_RUNS), run.deadline.map(|_| DUE), run.unannounced.then_some(UNANNOUNCED)];
    lists
        .into_iter()
        .chain(marks.into_iter().flatten().map(Key::from))
        .map(|list| under(&list, run.id.as_str()))
}

pub(super) fn idempotency_key(user: &UserId, name: &str) -> Key {
    under(&key("key", user), name)
}

/// Lists the session's idempotency keys, for when it is deleted.
pub(super) fn idempotency_keys_in(session: &SessionId) -> Key {
    key("keys-in", session)
}

pub(super) fn letter(id: u64) -> Key {
    under(LETTERS, id.to_be_bytes())
}

pub(super) fn prefix(hash: &str) -> Key {
    under(b"prefix\0", hash)
}

pub(super) fn grants(user: &UserId) -> Key {
    key("grant", user)
}

pub(super) fn grant(user: &UserId, tool: &str, prefix: &str) -> Key {
    under(&grants(user), format!("{}:{tool}{prefix}", tool.len()))
}
