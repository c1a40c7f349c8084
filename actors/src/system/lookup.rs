//! Finding runs and sessions, as far as the caller may see them.

use std::sync::Arc;

use omni_core::ledger::RunState;
use omni_core::store::{RunQuery, RunSummary, SessionQuery, SessionSummary};
use omni_core::view::EventId;
use omni_core::{Result, RunId, RunReport, RunStatus, Seq, SessionId};

use super::{System, no_such_run, no_such_session};
use crate::log::Feed;
use crate::run::Run;
use crate::shared::{Phase, shutting_down};

/// The most runs that one call of [`System::news`] returns.
const NEWS_PAGE: usize = 256;

impl System {
    /// Follows a run from after the event with that id; the default id is the start.
    pub async fn attach(&self, run: &RunId, after: EventId) -> Result<Run> {
        Ok(Run::new(self.clone(), self.feed(run).await?, after))
    }

    pub async fn report(&self, run: &RunId) -> Result<RunReport> {
        let feed = self.feed(run).await?;
        let state = feed.read(|source| RunState::replay(source.entries.iter().map(Arc::as_ref)));
        Ok(state.ok_or_else(|| no_such_run(run))?.report(&feed.session))
    }

    /// A page of runs, newest first.
    pub async fn runs(&self, mut query: RunQuery) -> Result<Vec<RunSummary>> {
        query.user = self.acting_user(query.user)?;
        Ok(self.shared().store.runs(&query).await?)
    }

    /// A page of sessions, the most recently used first.
    pub async fn sessions(&self, mut query: SessionQuery) -> Result<Vec<SessionSummary>> {
        query.user = self.acting_user(query.user)?;
        Ok(self.shared().store.sessions(&query).await?)
    }

    pub async fn session(&self, session: &SessionId) -> Result<SessionSummary> {
        let stored = self.shared().store.session(session).await?;
        stored.filter(|stored| self.caller.may_see(&stored.user)).ok_or_else(|| no_such_session(session))
    }

    /// Waits until there are runs that have begun to wait or have ended, and that have not been
    /// [marked](Self::mark_announced) since; also from before a restart. `after` pages through them.
    /// It needs [`crate::SystemBuilder::announce`].
    pub async fn news(&self, after: Option<RunId>) -> Result<Vec<RunSummary>> {
        self.require_operator()?;
        let shared = self.shared();
        let query = RunQuery { unannounced: true, after, limit: NEWS_PAGE, ..RunQuery::default() };
        loop {
            let runs = shared.store.runs(&query).await?;
            if !runs.is_empty() || query.after.is_some() {
                return Ok(runs);
            }
            tokio::select! {
                () = shared.news.notified() => {}
                () = shared.reached(Phase::Parking) => return Err(shutting_down()),
            }
        }
    }

    pub async fn mark_announced(&self, run: &RunSummary) -> Result<()> {
        self.require_operator()?;
        Ok(self.shared().store.mark_announced(&run.id, run.last_seq).await?)
    }

    pub(super) async fn run_summary(&self, run: &RunId) -> Result<RunSummary> {
        let stored = self.shared().store.run(run).await?;
        stored.filter(|stored| self.caller.may_see(&stored.user)).ok_or_else(|| no_such_run(run))
    }

    pub(super) async fn session_of(&self, run: &RunId) -> Result<SessionId> {
        match self.live_feed(run) {
            Some(feed) => Ok(feed.session.clone()),
            None => Ok(self.run_summary(run).await?.session),
        }
    }

    pub(super) async fn feed(&self, run: &RunId) -> Result<Arc<Feed>> {
        if let Some(feed) = self.live_feed(run) {
            return Ok(feed);
        }
        let summary = self.run_summary(run).await?;
        let feed = self.shared().feeds.open(run, &summary.session, &summary.user);
        self.fetch_entries(&feed, &summary).await?;
        Ok(feed)
    }

    /// Brings a feed that nothing here is writing up to date with the store, and returns its run's status.
    pub(crate) async fn fetch(&self, feed: &Feed) -> Result<RunStatus> {
        let run = self.run_summary(&feed.run).await?;
        self.fetch_entries(feed, &run).await.map(|()| run.status)
    }

    pub(crate) async fn waiting_run(&self, session: &SessionId) -> Result<Option<RunReport>> {
        let (session, status) = (Some(session.clone()), Some(RunStatus::Waiting));
        match self.runs(RunQuery { session, status, limit: 1, ..RunQuery::default() }).await?.first() {
            Some(run) => {
                Ok(Some(self.report(&run.id).await?).filter(|report| report.status == RunStatus::Waiting))
            }
            None => Ok(None),
        }
    }

    async fn fetch_entries(&self, feed: &Feed, run: &RunSummary) -> Result<()> {
        let first = feed.read(|source| source.entries.last().map_or(run.first_seq, |entry| entry.seq + 1));
        let last = if run.status.is_finished() { run.last_seq } else { Seq::MAX };
        if first <= last {
            feed.catch_up(self.shared().store.read(&run.session, first, last).await?);
        }
        Ok(())
    }

    fn live_feed(&self, run: &RunId) -> Option<Arc<Feed>> {
        self.shared().feeds.get(run).filter(|feed| feed.is_being_written() && self.caller.may_see(&feed.user))
    }
}
