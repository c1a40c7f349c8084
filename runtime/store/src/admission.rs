//! The rule for whether an append may be stored, and for what it makes of its session.

use omni_core::store::{Append, StoreError};
use omni_core::{Epoch, RunId, Seq, SessionId, Timestamp, UserId};
use serde::{Deserialize, Serialize};

use crate::fault::Outcome;

/// Names one opening of a store.
pub(crate) type OwnerId = i64;

/// An owner that was never alive.
const NOBODY: OwnerId = 0;

pub(crate) fn new_owner_id() -> OwnerId {
    // The low half of a version 7 UUID is random.
    (uuid::Uuid::now_v7().as_u64_pair().1 & (u64::MAX >> 1)).cast_signed()
}

/// The part of a session's record that the rule reads and changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) user: UserId,
    pub(crate) owner: OwnerId,
    pub(crate) epoch: Epoch,
    pub(crate) last_seq: Seq,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Timestamp,
}

/// What the rule asks of a store. The answers must hold until the append is written.
pub(crate) trait Ledger {
    fn me(&self) -> OwnerId;

    /// Whether `owner`, which is another store, lives and has a running run in the session.
    fn is_held(&self, session: &SessionId, owner: OwnerId) -> Outcome<bool>;

    fn session_of_run(&self, run: &RunId) -> Outcome<Option<SessionId>>;

    fn session_of_key(&self, user: &UserId, key: &str) -> Outcome<Option<SessionId>>;

    /// Refuses to take a session from a store that is running it.
    fn check_free(&self, session: &SessionId, head: &Head) -> Outcome<()> {
        if head.owner != self.me() && self.is_held(session, head.owner)? {
            return Err(StoreError::Owned.into());
        }
        Ok(())
    }

    /// Gives the session's head as it will be after the append, or the reason to refuse it.
    fn admit(&self, append: &Append, stored: Option<&Head>) -> Outcome<Head> {
        if let Some(stored) = stored.filter(|_| append.claim) {
            self.check_free(&append.session, stored)?;
        }
        let head = advance(append, stored, self.me()).ok_or(StoreError::Stale)?;
        let check_ours = |session: Option<SessionId>| match session {
            Some(session) if session != append.session => Err(StoreError::Duplicate),
            _ => Ok(()),
        };
        for run in &append.runs {
            check_ours(Some(run.session.clone()))?;
            check_ours(self.session_of_run(&run.id)?)?;
        }
        for keyed in &append.keys {
            check_ours(self.session_of_key(&head.user, &keyed.key.key)?)?;
        }
        Ok(head)
    }
}

fn advance(append: &Append, stored: Option<&Head>, me: OwnerId) -> Option<Head> {
    let entitled = if append.claim {
        append.epoch > stored.map_or(0, |head| head.epoch)
    } else {
        // The epoch alone would not tell a session from an earlier, deleted one of the same name.
        stored.is_some_and(|head| head.epoch == append.epoch && head.owner == me)
    };
    let next = stored.map_or(0, |head| head.last_seq) + 1;
    let follows = append.entries.iter().zip(next..).all(|(entry, seq)| entry.seq == seq);
    let (first, last) = (append.entries.first()?, append.entries.last()?);
    let updated_at = stored.map_or(first.at, |head| head.updated_at);
    (entitled && follows).then(|| Head {
        user: stored.map_or(&append.user, |head| &head.user).clone(),
        owner: if append.release { NOBODY } else { me },
        epoch: append.epoch,
        last_seq: last.seq,
        created_at: stored.map_or(first.at, |head| head.created_at),
        updated_at: append.runs.iter().map(|run| run.updated_at).fold(updated_at, Timestamp::max),
    })
}
