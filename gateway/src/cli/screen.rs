//! Writing to stdout and stderr, so that text from models, tools and files cannot drive the terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};

use console::{Style, Term};
use serde::Serialize;

use super::exit::{Failure, Outcome};

/// A style for stderr. It is plain unless that is a terminal and `NO_COLOR` is unset.
pub(super) const fn style() -> Style {
    Style::new().for_stderr()
}

/// Text for reading, with its control characters spelt out.
pub(super) fn safe(text: &str) -> String {
    spell_out(&text.replace('\r', ""), |c| c.is_control() || is_reordering(c))
}

/// Text that a decision rests on. All that a terminal would hide is spelt out.
pub(super) fn exact(text: &str) -> String {
    spell_out(text, |c| {
        let is_invisible = matches!(
            c,
            '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
        );
        c.is_control() || is_reordering(c) || is_invisible || (c.is_whitespace() && c != ' ')
    })
}

fn is_reordering(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The spelling is JSON's, so JSON stays what it was.
fn spell_out(text: &str, is_hidden: impl Fn(char) -> bool) -> String {
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) && !matches!(c, '\n' | '\t') {
            let _ = write!(spelt, "\\u{:04x}", u32::from(c));
        } else {
            spelt.push(c);
        }
    }
    spelt
}

/// The start of `text`, safe and on one line, leaving `margin` columns of the terminal free.
pub(super) fn gist(text: &str, margin: usize) -> String {
    let columns = Term::stderr().size_checked().map_or(120, |(_, columns)| usize::from(columns));
    let width = columns.saturating_sub(margin).max(20);
    let words: Vec<&str> = text.split_whitespace().take(width).collect();
    console::truncate_str(&safe(&words.join(" ")), width, "…").into_owned()
}

/// `text` as one word of a shell command.
pub(super) fn shell_word(text: &str) -> String {
    safe(&shlex::try_quote(text).unwrap_or_default())
}

pub(super) fn plural(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Writes to stderr as is. With stderr closed there is nobody to tell that it failed.
pub(super) fn put(text: impl Display) {
    let _ = io::stderr().write_all(text.to_string().as_bytes());
}

/// Writes a line to stderr as is.
pub(super) fn say(line: impl Display) {
    put(format_args!("{line}\n"));
}

pub(super) fn note(message: &str) {
    say(style().dim().apply_to(safe(message)));
}

pub(super) fn warn(message: &str) {
    say(format_args!("{} {}", style().yellow().bold().apply_to("warning:"), safe(message)));
}

pub(super) fn error(message: &str) {
    say(format_args!("{} {}", style().red().bold().apply_to("error:"), safe(message)));
}

/// Writes to stdout: made safe for a terminal, and unchanged for a program.
pub(super) fn print(text: &str) -> Outcome {
    let mut stdout = io::stdout().lock();
    let written = match stdout.is_terminal() {
        true => stdout.write_all(safe(text).as_bytes()),
        false => stdout.write_all(text.as_bytes()),
    };
    written.and_then(|()| stdout.flush()).map_err(Failure::io("write to stdout"))
}

pub(super) fn print_line(line: &str) -> Outcome {
    print(&format!("{}\n", line.strip_suffix('\n').unwrap_or(line)))
}

pub(super) fn print_json(value: &impl Serialize) -> Outcome {
    print_line(&serde_json::to_string(value).map_err(io::Error::from).map_err(Failure::io("write JSON"))?)
}
