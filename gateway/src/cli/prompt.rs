//! Reading a person's reply from the terminal, even when stdin is a pipe.

use std::fs::File;
use std::io::{self, IsTerminal};

use rustix::process::getpgrp;
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

/// Why there is no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NoReply {
    /// Ctrl-C.
    Interrupted,
    /// Ctrl-D, or the terminal has gone.
    Closed,
}

impl From<ReadlineError> for NoReply {
    fn from(error: ReadlineError) -> Self {
        match error {
            ReadlineError::Interrupted | ReadlineError::Signal(_) => Self::Interrupted,
            _ => Self::Closed,
        }
    }
}

/// Whether someone sees stderr and can type. A background job that tried to read would be stopped.
pub(super) fn is_possible() -> bool {
    io::stderr().is_terminal()
        && File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// A trimmed line, which starts out as `suggestion`. `prompt` must be safe to print.
pub(super) fn edit(prompt: &str, suggestion: &str) -> Result<String, NoReply> {
    // Keys that were pressed before the question appeared are no reply to it.
    let terminal = File::open("/dev/tty").map_err(|_| NoReply::Closed)?;
    tcflush(terminal, QueueSelector::IFlush).map_err(|_| NoReply::Closed)?;
    let mut editor = DefaultEditor::with_config(Config::builder().behavior(Behavior::PreferTerm).build())?;
    Ok(editor.readline_with_initial(prompt, (suggestion, ""))?.trim().to_owned())
}

pub(super) fn line(prompt: &str) -> Result<String, NoReply> {
    edit(prompt, "")
}

pub(super) fn yes_or_no(reply: &str) -> Option<bool> {
    match reply.to_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

/// Only a yes agrees.
pub(super) fn confirm(question: &str) -> Result<bool, NoReply> {
    Ok(yes_or_no(&line(&format!("{question} [y/N] "))?) == Some(true))
}
