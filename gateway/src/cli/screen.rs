//! Writing for people, on stderr.

use std::io::{self, Write};

use console::style;

/// Writes a line. With stderr closed there is nobody to tell that it failed.
pub(super) fn say(line: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub(super) fn error(message: &str) {
    say(format_args!("{} {message}", style("error:").for_stderr().red().bold()));
}
