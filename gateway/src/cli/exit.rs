//! How a command ends.

use std::fmt::Display;
use std::io;

use omni_agent::{Code, RunStatus};

use super::screen;

pub(super) type Outcome<T = ()> = Result<T, Failure>;

/// The exit codes. `--help` and the manual list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Success = 0,
    Failed = 1,
    /// Bad arguments, input or settings. The argument parser uses this code too.
    Usage = 2,
    Waiting = 3,
    /// What shells report for SIGINT.
    Cancelled = 130,
    /// What shells report for SIGPIPE. Nothing is said about it.
    OutputClosed = 141,
}

impl From<RunStatus> for Exit {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Completed => Self::Success,
            RunStatus::Failed => Self::Failed,
            RunStatus::Cancelled => Self::Cancelled,
            RunStatus::Queued | RunStatus::Running | RunStatus::Waiting => Self::Waiting,
        }
    }
}

/// Why a command cannot go on.
#[derive(Debug)]
pub(super) struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub(super) fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into() }
    }

    pub(super) fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub(super) fn cancelled() -> Self {
        Self::new(Exit::Cancelled, "cancelled")
    }

    pub(super) fn io(action: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| {
            let is_closed = cause.kind() == io::ErrorKind::BrokenPipe;
            Self::new(
                if is_closed { Exit::OutputClosed } else { Exit::Failed },
                format!("cannot {action}: {cause}"),
            )
        }
    }

    pub(super) fn report(self) -> Exit {
        if self.exit != Exit::OutputClosed {
            screen::error(&self.message);
        }
        self.exit
    }
}

impl From<omni_agent::Error> for Failure {
    fn from(error: omni_agent::Error) -> Self {
        let is_usage =
            matches!(error.code, Code::InvalidRequest | Code::InvalidSettings | Code::MediaUnsupported);
        Self::new(if is_usage { Exit::Usage } else { Exit::Failed }, error.message)
    }
}

impl From<omni_config::Error> for Failure {
    fn from(error: omni_config::Error) -> Self {
        Self::usage(error.to_string())
    }
}
