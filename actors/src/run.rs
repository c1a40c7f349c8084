//! A caller's hold on one run: its stream of events.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::Stream;
use omni_core::view::{EventId, Reader};
use omni_core::{Answer, CallId, Code, Error, Event, Result, RunId, RunReport, RunStatus, SessionId};
use serde::de::DeserializeOwned;

use crate::log::Feed;
use crate::shared::{Phase, shutting_down};
use crate::system::System;

/// A run that is stored. It goes on whether or not anyone reads, and dropping this does not stop it.
pub struct Run {
    system: System,
    feed: Arc<Feed>,
    reader: Reader,
    /// Events for this caller alone, which come first.
    preface: VecDeque<Event>,
    /// The report of the waiting run that this one is queued behind.
    blocked_by: Option<Box<RunReport>>,
    stops_at_waiting: bool,
    is_over: bool,
}

impl Run {
    pub(crate) fn new(system: System, feed: Arc<Feed>, after: EventId) -> Self {
        let reader = Reader::new(feed.session.clone(), after);
        let preface = VecDeque::new();
        Self { system, feed, reader, preface, blocked_by: None, stops_at_waiting: false, is_over: false }
    }

    pub(crate) fn submitted(system: System, feed: Arc<Feed>, joined_at: Option<EventId>) -> Self {
        let greet =
            |_: &EventId| Event::RunStarted { run_id: feed.run.clone(), session_id: feed.session.clone() };
        let preface = joined_at.iter().map(greet).collect();

        Self { preface, ..Self::new(system, feed, joined_at.unwrap_or_default()) }
    }

    pub fn id(&self) -> &RunId {
        &self.feed.run
    }

    pub fn session_id(&self) -> &SessionId {
        &self.feed.session
    }

    /// The id of the event that was returned last. [`System::attach`] continues from it, in any process.
    pub fn event_id(&self) -> &EventId {
        self.reader.id()
    }

    /// Makes the stream also end when nothing can move until a person answers, with [`Event::Waiting`]
    /// as its last event. For a run queued behind a waiting one, that event has the other run's `pending`.
    pub fn until_waiting(self) -> Self {
        Self { stops_at_waiting: true, ..self }
    }

    /// The next event if there is one already. Text that has piled up comes as one delta.
    pub fn try_next(&mut self) -> Option<Event> {
        if self.is_over {
            return None;
        }
        if let Some(event) = self.preface.pop_front() {
            return Some(event);
        }
        let (event, has_read_all) =
            self.feed.read(|source| (self.reader.next(source), self.reader.has_read_all(source)));
        let Some(run) = self.reader.run().filter(|_| has_read_all) else { return event };
        self.is_over =
            run.status.is_finished() || (self.stops_at_waiting && run.status == RunStatus::Waiting);
        if event.is_none() && self.stops_at_waiting && run.status == RunStatus::Queued {
            self.is_over = self.blocked_by.is_some();
            return self.is_over.then(|| self.report().map(Event::Waiting)).flatten();
        }
        event
    }

    /// The next event, or `None` after [`Event::Ended`]. It is safe to cancel.
    ///
    /// An error means that the run can no longer be followed, not that it has failed.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        let (feed, shared) = (self.feed.clone(), self.system.shared().clone());
        loop {
            let changed = feed.changed();
            let event = self.try_next();
            if event.is_some() || self.is_over {
                return Ok(event);
            }
            if feed.is_being_written() {
                changed.await;
                continue;
            }
            // The run is asleep, restarting, or in another process.
            Box::pin(async {
                if shared.has_reached(Phase::Parking) {
                    return Err(shutting_down());
                }
                let foreign_change = shared.foreign_changes.notified();
                let is_queued = self.system.fetch(&feed).await? == RunStatus::Queued;
                if is_queued && self.stops_at_waiting && self.blocked_by.is_none() {
                    self.blocked_by = self.system.waiting_run(&feed.session).await?.map(Box::new);
                    if self.blocked_by.is_some() {
                        return Ok(());
                    }
                }
                tokio::select! {
                    () = changed => {}
                    () = shared.reached(Phase::Parking) => {}
                    () = foreign_change => {}
                }
                Ok(())
            })
            .await?;
        }
    }

    pub fn into_stream(self) -> impl Stream<Item = Result<Event>> + Send {
        futures_util::stream::try_unfold(self, |mut run| async {
            Ok(run.next().await?.map(|event| (event, run)))
        })
    }

    /// Where the run stands, as of the events returned so far.
    pub fn report(&self) -> Option<RunReport> {
        let mut report = self.reader.run()?.report(&self.feed.session);
        if let Some(blocker) = self.blocked_by.as_ref().filter(|_| report.status == RunStatus::Queued) {
            report.message = format!("queued behind run {}, which is waiting for an answer", blocker.run_id);
            report.pending.clone_from(&blocker.pending);
        }
        Some(report)
    }

    /// Skips to where the run has ended or waits for a person.
    pub async fn settle(self) -> Result<RunReport> {
        let mut run = self.until_waiting();
        while run.next().await?.is_some() {}
        run.report().ok_or_else(|| crate::system::no_such_run(run.id()))
    }

    /// Waits for the answer to a request with an [`output`](crate::Request::output) type.
    pub async fn parsed<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_str(&self.text().await?).map_err(|error| {
            Error::new(Code::OutputInvalid, format!("the answer is not of the expected type: {error}"))
        })
    }

    /// Waits for the answer. A run that fails, is cancelled or needs a person is an error.
    pub async fn text(self) -> Result<String> {
        self.settle().await?.into_answer()
    }

    pub async fn answer(&self, call: &CallId, answer: Answer) -> Result<()> {
        self.system.answer(self.id(), call, answer).await
    }

    /// See [`System::cancel`].
    pub async fn cancel(&self) -> Result<bool> {
        self.system.cancel(self.id()).await
    }
}
