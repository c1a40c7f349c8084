//! How a command ends.

use std::fmt::Display;
use std::io;

use omni_agent::Code;

use super::screen;

pub(super) type Outcome<T = ()> = Result<T, Failure>;

/// The exit codes. `--help` and the manual list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Success = 0,
    Failed = 1,
    /// Bad arguments, input or settings. The argument parser uses this code too.
    Usage = 2,
    Cancelled = 130,
}

/// Why a command cannot go on.
#[derive(Debug)]
pub(super) struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub(super) fn io(action: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { exit: Exit::Failed, message: format!("cannot {action}: {cause}") }
    }

    pub(super) fn report(self) -> Exit {
        screen::error(&self.message);
        self.exit
    }
}

impl From<omni_agent::Error> for Failure {
    fn from(error: omni_agent::Error) -> Self {
        let is_usage = matches!(error.code, Code::InvalidRequest | Code::InvalidSettings);
        Self { exit: if is_usage { Exit::Usage } else { Exit::Failed }, message: error.message }
    }
}

impl From<omni_config::Error> for Failure {
    fn from(error: omni_config::Error) -> Self {
        Self { exit: Exit::Usage, message: error.to_string() }
    }
}
