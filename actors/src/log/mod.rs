//! A loaded session's journal, shared by its actors.
//!
//! One lock puts the entries of all of a session's agents in one order. It is never held across an await.

mod feed;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

pub(crate) use feed::{Feed, Feeds, LiveOutput, WriterId};
use omni_core::ledger::RunState;
use omni_core::store::{Append, StoreError, StoreResult};
use omni_core::{AgentPath, Book, Entry, RunId, RunStatus, Seq, SessionId};
use parking_lot::Mutex;
use ractor::ActorRef;
use tokio::sync::Notify;

use crate::hooks;
use crate::shared::{Share, Shared, now};
use crate::tree::{AgentMessage, JournalMessage, Receipt, SessionMessage};

pub(crate) struct Log {
    pub id: WriterId,
    pub session: SessionId,
    pub shared: Arc<Shared>,
    actor: ActorRef<SessionMessage>,
    /// Set once the store has taken an append, from when the session may have work to pick up again.
    owned: Arc<AtomicBool>,
    outputs: OnceLock<Option<Arc<Path>>>,
    inner: Mutex<Inner>,
    progressed: Notify,
}

struct Inner {
    book: Book,
    durable: Seq,
    /// Once set, nothing more is written, and the session must be loaded again.
    failure: Option<StoreError>,
    feeds: Vec<OpenFeed>,
    agents: BTreeMap<AgentPath, Sleeper>,
    live_runs: Share,
}

struct OpenFeed {
    feed: Arc<Feed>,
    has_ended: bool,
}

struct Sleeper {
    actor: ActorRef<AgentMessage>,
    is_woken: bool,
}

impl Log {
    pub(crate) fn new(
        shared: Arc<Shared>,
        book: Book,
        actor: ActorRef<SessionMessage>,
        owned: Arc<AtomicBool>,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let session = book.session().clone();
        let inner = Inner {
            durable: book.entries().len() as Seq,
            book,
            failure: None,
            feeds: Vec::new(),
            agents: BTreeMap::new(),
            live_runs: shared.live_runs.take(0),
        };
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            session,
            shared,
            actor,
            owned,
            outputs: OnceLock::new(),
            inner: Mutex::new(inner),
            progressed: Notify::new(),
        })
    }

    pub(crate) fn outputs(&self) -> Option<Arc<Path>> {
        self.outputs.get_or_init(|| self.shared.outputs_of(&self.session)).clone()
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Book) -> T) -> T {
        read(&self.inner.lock().book)
    }

    pub(crate) fn failure(&self) -> Option<StoreError> {
        self.inner.lock().failure.clone()
    }

    /// Whether nothing is moving here and all that matters is on disk.
    pub(crate) fn is_at_rest(&self) -> bool {
        let Inner { book, durable, .. } = &*self.inner.lock();
        *durable >= book.barrier() && !(book.is_claimed() && book.active().is_some_and(RunState::is_moving))
    }

    pub(crate) fn feed(&self, run: &RunId) -> Option<Arc<Feed>> {
        self.inner.lock().feeds.iter().find(|open| open.feed.run == *run).map(|open| open.feed.clone())
    }

    /// From now on `actor` is woken whenever the agent at `path` has mail.
    pub(crate) fn listen(&self, path: AgentPath, actor: ActorRef<AgentMessage>) {
        let _ = actor.cast(AgentMessage::Wake);
        self.inner.lock().agents.insert(path, Sleeper { actor, is_woken: true });
    }

    /// Changes the book, and sends what that recorded to readers, to the journal and to the agents it concerns.
    /// `author` is the agent that `change` brings up to date, if any.
    pub(crate) fn write<T>(
        self: &Arc<Self>,
        author: Option<&AgentPath>,
        change: impl FnOnce(&mut Book) -> T,
    ) -> StoreResult<T> {
        let mut guard = self.inner.lock();
        let inner = &mut *guard;
        if let Some(failure) = &inner.failure {
            return Err(failure.clone());
        }
        if let Some(sleeper) = author.and_then(|path| inner.agents.get_mut(path)) {
            sleeper.is_woken = false;
        }
        inner.book.set_time(now());
        let output = change(&mut inner.book);
        if let Some(append) = inner.book.take_unsaved() {
            self.publish(inner, append);
        }
        for path in inner.book.agents_with_mail().filter(|path| Some(*path) != author) {
            if let Some(sleeper) = inner.agents.get_mut(path).filter(|sleeper| !sleeper.is_woken) {
                sleeper.is_woken = true;
                let _ = sleeper.actor.cast(AgentMessage::Wake);
            }
        }
        Ok(output)
    }

    fn publish(self: &Arc<Self>, inner: &mut Inner, mut append: Append) {
        let last = append.entries.last().map_or(0, |entry| entry.seq);
        for entry in &append.entries {
            // Until a claim is stored, any of its entries may turn out never to have happened.
            let is_held = append.claim || entry.record.needs_commit(&entry.agent);
            self.feed_for(inner, entry, &append).push(self.id, entry.clone(), is_held.then_some(last));
        }
        for run in &mut append.runs {
            run.unannounced =
                self.shared.announces && (run.status.is_finished() || run.status == RunStatus::Waiting);
            if let Some(open) = inner.feeds.iter_mut().find(|open| open.feed.run == run.id) {
                open.has_ended = run.status.is_finished();
            }
        }
        if append.durable {
            let ledger = inner.book.ledger();
            let is_moving = ledger.active.as_ref().is_some_and(RunState::is_moving);
            inner.live_runs = self.shared.live_runs.take(if is_moving { ledger.queue.len() + 1 } else { 0 });
            inner.agents.retain(|path, _| {
                path.is_root() || ledger.active.as_ref().is_some_and(|run| run.agents.contains_key(path))
            });
        }
        // Sent under the lock, so that appends reach the journal in order.
        self.shared.journal.send(JournalMessage::Append(Box::new(append), Receipt::for_log(self.clone())));
    }

    fn feed_for(&self, inner: &mut Inner, entry: &Entry, append: &Append) -> Arc<Feed> {
        if let Some(open) = inner.feeds.iter().find(|open| open.feed.run == entry.run) {
            return open.feed.clone();
        }
        let feed = self.shared.feeds.open(&entry.run, &self.session, &append.user);
        let is_new = append.runs.iter().any(|run| run.id == entry.run && run.first_seq >= entry.seq);
        let earlier = inner.book.entries().iter().take_while(|earlier| !is_new && earlier.seq < entry.seq);
        feed.attach(self.id, earlier.filter(|earlier| earlier.run == entry.run).cloned().collect());
        inner.feeds.push(OpenFeed { feed: feed.clone(), has_ended: false });
        feed
    }

    /// Everything up to `seq` is on stable storage.
    pub(crate) fn confirm(&self, seq: Seq) {
        let mut inner = self.inner.lock();
        if inner.failure.is_some() {
            return;
        }
        self.owned.store(true, Ordering::Release);
        inner.durable = seq;
        let is_over = |open: &mut OpenFeed| open.feed.release(self.id, seq) && open.has_ended;
        let ended: Vec<_> = inner.feeds.extract_if(.., is_over).collect();
        drop(inner);
        for open in ended {
            open.feed.retire(self.id);
            hooks::after_run(&self.shared, &open.feed);
        }
        self.progressed.notify_waiters();
        let _ = self.actor.cast(SessionMessage::Review);
    }

    /// Stops all writing. Readers go back to the store, and the session's actor stops.
    pub(crate) fn close(&self, why: StoreError) {
        let mut inner = self.inner.lock();
        if inner.failure.is_some() {
            return;
        }
        inner.failure = Some(why);
        inner.live_runs = self.shared.live_runs.take(0);
        inner.agents.clear();
        for open in std::mem::take(&mut inner.feeds) {
            open.feed.detach(self.id, inner.durable);
        }
        drop(inner);
        self.progressed.notify_waiters();
        let _ = self.actor.cast(SessionMessage::Review);
    }

    /// Waits until the entry at `seq` is on stable storage.
    pub(crate) async fn durable(&self, seq: Seq) -> StoreResult<()> {
        loop {
            let progressed = self.progressed.notified();
            match &*self.inner.lock() {
                inner if inner.durable >= seq => return Ok(()),
                Inner { failure: Some(failure), .. } => return Err(failure.clone()),
                _ => {}
            }
            progressed.await;
        }
    }
}
