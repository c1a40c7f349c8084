//! The one kind of command that every interface sends, and its way to a session and back.

use std::sync::Arc;
use std::time::Duration;

use omni_core::store::StoreError;
use omni_core::view::EventId;
use omni_core::{Answer, CallId, Caller, Code, Error, Result, RunId, Seq, SessionId, Submission};
use tokio::sync::oneshot;

use crate::log::{Feed, Log};
use crate::shared::{Phase, Share, Shared, shutting_down};

/// How often a command is sent when it keeps finding its session stopping or out of date.
const MAX_ATTEMPTS: u32 = 12;

#[derive(Clone, Debug)]
pub(crate) enum Command {
    Submit(Submission),
    /// Cancels one run, or all of the session's.
    Cancel(Option<RunId>),
    Answer {
        run: RunId,
        call: CallId,
        answer: Answer,
        by: Caller,
    },
    /// Continues a run that was left running. One that was begun at a terminal needs `even_attended`.
    Resume {
        even_attended: bool,
        panic: Option<String>,
    },
    Delete,
}

#[derive(Default)]
pub(crate) struct Outcome {
    /// The runs that the command concerned.
    pub runs: Vec<RunId>,
    pub feed: Option<Arc<Feed>>,
    /// Where a message joined a run that was already under way.
    pub joined_at: Option<EventId>,
}

pub(crate) struct Delivery {
    pub session: SessionId,
    pub command: Command,
    /// Counts a new run as live between its admission and its first entry.
    pub admission: Option<Share>,
    /// Dropped only if the command has had no effect.
    pub reply: oneshot::Sender<Result<Accepted>>,
}

/// A command that is recorded, and holds once the journal has stored it.
pub(crate) struct Accepted {
    pub outcome: Outcome,
    pub once_durable: Option<(Arc<Log>, Seq)>,
}

/// Sends a command to its session, and returns once what it did is on stable storage.
pub(crate) async fn dispatch(shared: &Shared, session: &SessionId, command: Command) -> Result<Outcome> {
    for attempt in 0..MAX_ATTEMPTS {
        if shared.has_reached(Phase::Parking) {
            return Err(shutting_down());
        }
        let (reply, replied) = oneshot::channel();
        shared.gateway.send(Delivery {
            session: session.clone(),
            command: command.clone(),
            admission: None,
            reply,
        });
        if let Ok(accepted) = replied.await {
            let Accepted { outcome, once_durable } = accepted?;
            let Some((log, seq)) = once_durable else { return Ok(outcome) };
            match log.durable(seq).await {
                Ok(()) => return Ok(outcome),
                Err(StoreError::Stale) => {}
                Err(error) => return Err(error.into()),
            }
        }
        tokio::time::sleep(Duration::from_millis(1 << attempt.min(9))).await;
    }
    Err(Error::new(
        Code::StoreUnavailable,
        format!("session {session} keeps restarting or changing hands; try again"),
    ))
}
