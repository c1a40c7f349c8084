//! Everything that changes the tree.

use std::collections::BTreeMap;

use omni_core::store::{Append, Letter, RunQuery, RunSummary, StoreResult};
use omni_core::{RunId, Seq, SessionId, UserId};
use sled::Batch;

use super::engine::{Engine, PutJson};
use super::keys;
use super::read::{StoredLetter, StoredSession};
use crate::admission::{Head, Ledger, OwnerId};
use crate::chunk;
use crate::fault::{Fault, Outcome};

impl Engine {
    pub(super) fn commit(&self, appends: &[Append]) -> Outcome<Vec<StoreResult<()>>> {
        self.durably(|db| {
            let attempt = |append| match self.batch_for(append) {
                Ok(batch) => Ok(Ok(db.apply_batch(batch)?)),
                Err(Fault(refusal)) => Ok(Err(refusal)),
            };
            appends.iter().map(attempt).collect()
        })
    }

    pub(super) fn delete(&self, session: &SessionId) -> Outcome<bool> {
        let Some(StoredSession { head, .. }) = self.stored(session)? else { return Ok(false) };
        let runs = RunQuery { session: Some(session.clone()), limit: usize::MAX, ..RunQuery::default() };
        let key_list = keys::idempotency_keys_in(session);
        self.change(|batch| {
            batch.remove(keys::session(session));
            remove_all(batch, keys::session_listings(session, &head));
            for key in self.db()?.scan_prefix(keys::chunks(session)).keys() {
                batch.remove(key?);
            }
            for run in self.runs(&runs)? {
                remove_all(batch, keys::run_listings(&run).chain([keys::run(&run.id)]));
            }
            for key in self.scan::<String>(&key_list)? {
                remove_all(batch, [keys::idempotency_key(&head.user, &key), keys::under(&key_list, key)]);
            }
            let letters = self.scan::<StoredLetter>(keys::LETTERS)?;
            remove_all(
                batch,
                letters.iter().filter(|(_, to, _)| to == session).map(|(id, ..)| keys::letter(*id)),
            );
            Ok(true)
        })
    }

    pub(super) fn post(&self, session: &SessionId, letter: &Letter) -> Outcome<()> {
        if self.stored(session)?.is_none() {
            return Ok(());
        }
        self.durably(|db| {
            let id = db.generate_id()?;
            db.insert(keys::letter(id), serde_json::to_vec(&(id, session, letter))?)?;
            Ok(())
        })
    }

    pub(super) fn remove_letter(&self, id: u64) -> Outcome<()> {
        self.remove(keys::letter(id)).map(drop)
    }

    pub(super) fn revoke(&self, user: &UserId, tool: &str, prefix: &str) -> Outcome<bool> {
        self.remove(keys::grant(user, tool, prefix))
    }

    pub(super) fn mark_announced(&self, run: &RunId, last_seq: Seq) -> Outcome<()> {
        let Some(run) = self.run(run)?.filter(|run| run.last_seq == last_seq) else { return Ok(()) };
        self.change(|batch| self.put_run(batch, &RunSummary { unannounced: false, ..run }))
    }

    fn remove(&self, key: keys::Key) -> Outcome<bool> {
        self.durably(|db| Ok(db.remove(key)?.is_some()))
    }

    /// In a batch, the last word on a key counts.
    fn batch_for(&self, append: &Append) -> Outcome<Batch> {
        let stored = self.stored(&append.session)?;
        let head = self.admit(append, stored.as_ref().map(|stored| &stored.head))?;
        let mut batch = Batch::default();
        batch.insert(keys::chunk(&append.session, head.last_seq), chunk::encode(&append.entries)?);
        let final_summaries: BTreeMap<_, _> = append.runs.iter().map(|run| (&run.id, run)).collect();
        for run in final_summaries.into_values() {
            self.put_run(&mut batch, run)?;
        }
        for prefix in append.prefixes.iter().rev() {
            if !self.db()?.contains_key(keys::prefix(&prefix.hash))? {
                batch.put(&keys::prefix(&prefix.hash), prefix)?;
            }
        }
        for keyed in append.keys.iter().rev() {
            let key = &keyed.key.key;
            if self.stored_key(&head.user, key)?.is_none() {
                batch.put(&keys::idempotency_key(&head.user, key), &(&append.session, keyed))?;
                batch.put(&keys::under(&keys::idempotency_keys_in(&append.session), key), key)?;
            }
        }
        for grant in &append.grants {
            batch.put(&keys::grant(&grant.user, &grant.tool, &grant.prefix), grant)?;
        }
        put_session(&mut batch, append, stored, head)?;
        Ok(batch)
    }

    fn put_run(&self, batch: &mut Batch, run: &RunSummary) -> Outcome<()> {
        remove_all(batch, self.run(&run.id)?.iter().flat_map(keys::run_listings));
        keys::run_listings(run).try_for_each(|key| batch.put(&key, &run.id))?;
        batch.put(&keys::run(&run.id), run)
    }
}

fn put_session(batch: &mut Batch, append: &Append, old: Option<StoredSession>, head: Head) -> Outcome<()> {
    let id = &append.session;
    remove_all(batch, old.iter().flat_map(|old| keys::session_listings(id, &old.head)));
    keys::session_listings(id, &head).iter().try_for_each(|key| batch.put(key, id))?;
    let title = old.map(|old| old.title).or_else(|| append.title.clone()).unwrap_or_default();
    batch.put(&keys::session(id), &StoredSession { head, title })
}

fn remove_all(batch: &mut Batch, keys: impl IntoIterator<Item = keys::Key>) {
    keys.into_iter().for_each(|key| batch.remove(key));
}

impl Ledger for Engine {
    fn me(&self) -> OwnerId {
        self.me
    }

    /// While this store is open, every other owner is dead.
    fn is_held(&self, _: &SessionId, _: OwnerId) -> Outcome<bool> {
        Ok(false)
    }

    fn session_of_run(&self, run: &RunId) -> Outcome<Option<SessionId>> {
        Ok(self.run(run)?.map(|run| run.session))
    }

    fn session_of_key(&self, user: &UserId, key: &str) -> Outcome<Option<SessionId>> {
        Ok(self.stored_key(user, key)?.map(|(session, _)| session))
    }
}
