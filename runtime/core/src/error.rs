//! The error that callers see: a stable code, and a message with the cause and the remedy.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

/// What went wrong, for programs. The snake-case names are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    InvalidRequest,
    InvalidSettings,
    Unauthorized,
    Forbidden,
    NotFound,
    TooLarge,
    /// The session has a run, and the request asked not to wait.
    SessionBusy,
    /// Another live process is running the session.
    SessionOwned,
    /// The request contradicts the present state, such as a second answer to one question.
    Conflict,
    IdempotencyMismatch,
    TooManyRuns,
    QueueFull,
    ShuttingDown,
    StoreUnavailable,
    StoreDamaged,

    ModelAuth,
    ModelNotFound,
    ModelUnreachable,
    ModelRateLimited,
    /// The provider failed, or its reply broke off.
    ModelFailed,
    /// The provider will not take this request.
    ModelRejected,
    ModelStalled,
    ModelRefused,
    /// The provider will not take back reasoning from earlier in the conversation.
    ReasoningRejected,
    /// The model cannot take this kind of media.
    MediaUnsupported,
    ContextOverflow,
    OutputLimitReached,
    /// The answer does not fit the `output_schema`, even after being sent back.
    OutputInvalid,

    MaxStepsReached,
    StepBudgetReached,
    TokenBudgetReached,
    CostBudgetReached,
    TimeBudgetReached,
    RepeatedFailure,
    HookRefused,
    Crashed,
    Cancelled,
    Interrupted,
    Internal,
}

impl Code {
    /// Whether the run stopped at a limit, so that another message can take the work further.
    pub fn is_limit(self) -> bool {
        matches!(
            self,
            Self::MaxStepsReached
                | Self::StepBudgetReached
                | Self::TokenBudgetReached
                | Self::CostBudgetReached
                | Self::TimeBudgetReached
                | Self::OutputLimitReached
                | Self::RepeatedFailure
        )
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
