//! Stopping, answering and resuming runs, wherever they are running.

use std::time::Duration;

use omni_core::store::{Letter, RunQuery};
use omni_core::view::EventId;
use omni_core::{
    Answer, CallId, Caller, Code, Error, Grant, Pending, Result, RunId, RunReport, RunStatus, SessionId,
    UserId,
};

use super::System;
use crate::run::Run;
use crate::tree::{Command, dispatch};

/// How long a caller waits for the process that owns a session to act on a letter.
const LETTER_PATIENCE: Duration = Duration::from_secs(5);

impl System {
    /// Stops a run and all its children, and says whether it was unfinished. Its session stays usable.
    pub async fn cancel(&self, run: &RunId) -> Result<bool> {
        let session = self.session_of(run).await?;
        match dispatch(self.shared(), &session, Command::Cancel(Some(run.clone()))).await {
            Err(error) if error.code == Code::SessionOwned => {
                let letter = Letter::Cancel { run: run.clone() };
                let report = self.post(&session, run, letter, |report| report.status.is_finished()).await?;
                Ok(report.status == RunStatus::Cancelled)
            }
            outcome => Ok(!outcome?.runs.is_empty()),
        }
    }

    /// Cancels all of a session's unfinished runs, and returns them.
    pub async fn cancel_session(&self, session: &SessionId) -> Result<Vec<RunId>> {
        self.session(session).await?;
        match dispatch(self.shared(), session, Command::Cancel(None)).await {
            Err(error) if error.code == Code::SessionOwned => {}
            outcome => return Ok(outcome?.runs),
        }
        let mut cancelled = Vec::new();
        for status in [RunStatus::Queued, RunStatus::Running] {
            let query = RunQuery {
                session: Some(session.clone()),
                status: Some(status),
                limit: usize::MAX,
                ..RunQuery::default()
            };
            for run in self.runs(query).await? {
                cancelled.extend(self.cancel(&run.id).await?.then_some(run.id));
            }
        }
        Ok(cancelled)
    }

    /// Answers one item of a run's `pending`. A second answer to the same item is a conflict.
    pub async fn answer(&self, run: &RunId, call: &CallId, answer: Answer) -> Result<()> {
        let session = self.session_of(run).await?;
        let by = self.caller.clone();
        if by != Caller::Operator && matches!(answer, Answer::Approve(_)) {
            // The question may be from before the operator reserved the tool.
            let is_reserved =
                |item: &Pending| item.tool_call_id == *call && self.shared().gatekeeper.reserves(&item.tool);
            if self.report(run).await?.pending.iter().any(is_reserved) {
                return Err(Error::new(Code::Forbidden, "only the operator may approve this call"));
            }
        }
        let command =
            Command::Answer { run: run.clone(), call: call.clone(), answer: answer.clone(), by: by.clone() };
        match dispatch(self.shared(), &session, command).await {
            Err(error) if error.code == Code::SessionOwned => {
                let letter = Letter::Answer { run: run.clone(), call: call.clone(), answer, by };
                let is_answered =
                    |report: &RunReport| report.pending.iter().all(|item| item.tool_call_id != *call);
                self.post(&session, run, letter, is_answered).await.map(drop)
            }
            outcome => outcome.map(drop),
        }
    }

    /// Continues the session's unfinished run, if it has one, and follows it from its start.
    pub async fn resume(&self, session: &SessionId) -> Result<Option<Run>> {
        self.session(session).await?;
        let outcome =
            dispatch(self.shared(), session, Command::Resume { even_attended: true, panic: None }).await?;
        match outcome.runs.first() {
            Some(run) => self.attach(run, EventId::default()).await.map(Some),
            None => Ok(None),
        }
    }

    /// Cancels the session's runs, and removes all that is stored of it.
    pub async fn delete_session(&self, session: &SessionId) -> Result<()> {
        self.session(session).await?;
        dispatch(self.shared(), session, Command::Delete).await.map(drop)
    }

    /// A user's standing approvals.
    pub async fn grants(&self, user: Option<UserId>) -> Result<Vec<Grant>> {
        Ok(self.shared().store.grants(&self.acting_user(user)?.unwrap_or_default()).await?)
    }

    /// Takes a standing approval back, and says whether it existed.
    pub async fn revoke(&self, user: Option<UserId>, tool: &str, prefix: &str) -> Result<bool> {
        Ok(self.shared().store.revoke(&self.acting_user(user)?.unwrap_or_default(), tool, prefix).await?)
    }

    /// Leaves a letter for the process that is running the session, and waits for it to take effect.
    async fn post(
        &self,
        session: &SessionId,
        run: &RunId,
        letter: Letter,
        is_done: impl Fn(&RunReport) -> bool,
    ) -> Result<RunReport> {
        self.shared().store.post(session, &letter).await?;
        let effect = async {
            loop {
                let foreign_change = self.shared().foreign_changes.notified();
                let report = self.report(run).await?;
                if is_done(&report) {
                    return Ok(report);
                }
                foreign_change.await;
            }
        };
        tokio::time::timeout(LETTER_PATIENCE, effect).await.unwrap_or_else(|_| {
            let message = "the process that is running this session has been told, but has not yet acted";
            Err(Error::new(Code::SessionOwned, message))
        })
    }
}
