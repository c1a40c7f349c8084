//! What readers of one run share: its entries and its live output.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use dashmap::DashMap;
use omni_core::view::{Live, Source};
use omni_core::{AgentPath, CallId, Deltas, Entry, Progress, RunId, Seq, SessionId, UserId};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

/// How much of a running tool's output is kept for readers that lag.
const TOOL_OUTPUT_WINDOW: usize = 64 * 1024;

/// Tells one log from the next that writes the same run.
pub(crate) type WriterId = u64;

/// The feeds that someone is writing or reading. A feed outlives any one log, so its readers do too.
#[derive(Default)]
pub(crate) struct Feeds(DashMap<RunId, Weak<Feed>>);

impl Feeds {
    pub(crate) fn get(&self, run: &RunId) -> Option<Arc<Feed>> {
        self.0.get(run)?.upgrade()
    }

    pub(crate) fn open(self: &Arc<Self>, run: &RunId, session: &SessionId, user: &UserId) -> Arc<Feed> {
        let mut slot = self.0.entry(run.clone()).or_default();
        slot.upgrade().unwrap_or_else(|| {
            let feed = Arc::new(Feed {
                run: run.clone(),
                session: session.clone(),
                user: user.clone(),
                feeds: self.clone(),
                state: Mutex::default(),
                changed: Notify::new(),
            });
            *slot = Arc::downgrade(&feed);
            feed
        })
    }
}

pub(crate) struct Feed {
    pub run: RunId,
    pub session: SessionId,
    pub user: UserId,
    feeds: Arc<Feeds>,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    source: Source,
    /// Entries that readers must not see until the entry at the paired position is on disk.
    held: VecDeque<(Seq, Arc<Entry>)>,
    /// With no writer in this process, readers fetch from the store.
    writer: Option<WriterId>,
}

impl Feed {
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Source) -> T) -> T {
        read(&self.state.lock().source)
    }

    /// Completes at the first change after this call, even one made before it is awaited.
    pub(crate) fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    pub(crate) fn is_being_written(&self) -> bool {
        self.state.lock().writer.is_some()
    }

    /// Adds entries fetched from the store, unless a writer has come in the meantime.
    pub(crate) fn catch_up(&self, stored: Vec<Entry>) {
        let mut state = self.state.lock();
        let known = state.source.entries.last().map_or(0, |entry| entry.seq);
        let mut news =
            stored.into_iter().filter(|entry| entry.run == self.run && entry.seq > known).peekable();
        if state.writer.is_none() && news.peek().is_some() {
            state.source.entries.extend(news.map(Arc::new));
            self.changed.notify_waiters();
        }
    }

    /// The run has ended and all of it is stored, so the store is again the place to ask about it.
    pub(super) fn retire(&self, writer: WriterId) {
        self.detach(writer, Seq::MAX);
    }

    pub(super) fn attach(&self, writer: WriterId, stored: Vec<Arc<Entry>>) {
        let source = Source { entries: stored, live: Vec::new() };
        *self.state.lock() = State { source, held: VecDeque::new(), writer: Some(writer) };
        self.changed.notify_waiters();
    }

    /// Keeps what is known to be stored. Readers fetch the rest.
    pub(super) fn detach(&self, writer: WriterId, durable: Seq) {
        self.write(writer, |state| {
            state.source.entries.retain(|entry| entry.seq <= durable);
            state.source.live.clear();
            state.held.clear();
            state.writer = None;
            true
        });
    }

    pub(super) fn push(&self, writer: WriterId, entry: Arc<Entry>, hold_for: Option<Seq>) {
        self.write(writer, |state| {
            let is_visible = hold_for.is_none() && state.held.is_empty();
            match is_visible {
                true => state.source.entries.push(entry),
                false => state.held.push_back((hold_for.unwrap_or(0), entry)),
            }
            is_visible
        });
    }

    /// Shows what was held for `durable`, and says whether nothing is held now.
    pub(super) fn release(&self, writer: WriterId, durable: Seq) -> bool {
        let mut is_clear = true;
        self.write(writer, |state| {
            let count = state.held.iter().take_while(|(needs, _)| *needs <= durable).count();
            state.source.entries.extend(state.held.drain(..count).map(|(_, entry)| entry));
            is_clear = state.held.is_empty();
            count > 0
        });
        is_clear
    }

    /// `change` says whether readers have something new.
    fn write(&self, writer: WriterId, change: impl FnOnce(&mut State) -> bool) {
        let mut state = self.state.lock();
        let is_news = state.writer == Some(writer) && change(&mut state);
        drop(state);
        if is_news {
            self.changed.notify_waiters();
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.feeds.0.remove_if(&self.run, |_, feed| feed.strong_count() == 0);
    }
}

/// Where the task of one attempt writes its live output, bypassing every mailbox.
pub(crate) struct LiveOutput {
    pub feed: Arc<Feed>,
    pub writer: WriterId,
    pub attempt: Seq,
    pub agent: AgentPath,
    pub call: Option<CallId>,
}

impl LiveOutput {
    /// How many bytes of a reply have been streamed.
    pub(crate) fn streamed(&self) -> usize {
        self.feed.read(|source| {
            source
                .live
                .iter()
                .filter(|live| live.attempt == self.attempt)
                .map(|live| live.text.len() + live.thinking.len())
                .sum()
        })
    }

    fn write(&self, change: impl FnOnce(&mut Live)) {
        self.feed.write(self.writer, |state| {
            let all = &mut state.source.live;
            match all.iter_mut().rfind(|live| live.attempt == self.attempt) {
                Some(live) => change(live),
                None => change(all.push_mut(Live {
                    attempt: self.attempt,
                    agent: self.agent.clone(),
                    call: self.call.clone(),
                    thinking: String::new(),
                    text: String::new(),
                    dropped: 0,
                })),
            }
            true
        });
    }
}

impl Deltas for LiveOutput {
    fn text(&self, delta: &str) {
        self.write(|live| live.text.push_str(delta));
    }

    fn thinking(&self, delta: &str) {
        self.write(|live| live.thinking.push_str(delta));
    }
}

impl Progress for LiveOutput {
    fn output(&self, text: &str) {
        self.write(|live| {
            live.text.push_str(text);
            if live.text.len() > 2 * TOOL_OUTPUT_WINDOW {
                let excess = live.text.ceil_char_boundary(live.text.len() - TOOL_OUTPUT_WINDOW);
                live.text.drain(..excess);
                live.dropped += excess;
            }
        });
    }
}

impl Drop for LiveOutput {
    fn drop(&mut self) {
        self.feed.write(self.writer, |state| {
            state.source.live.retain(|live| live.attempt != self.attempt);
            false
        });
    }
}
