//! Tool calls on stderr: a heading for each, and under it live output, a diff or a failure.

use console::{Style, strip_ansi_codes};
use omni_agent::{CallId, Json, ToolResult};
use serde_json::{Map, Value};

use super::mention;
use crate::cli::screen::{self, plural, safe, style};

/// How much of a call's output is shown while it runs, how many lines of its end, and how many of a diff.
const LIVE_BYTES: usize = 16 * 1024;
const LIVE_LINES: usize = 200;
const LAST_LINES: usize = 12;
const DIFF_LINES: usize = 80;

/// Where a command's stderr begins in its result.
const STDERR_HEADING: &str = "[stderr]";

/// The arguments that say most about a call.
const TELLING_ARGUMENTS: [&str; 4] = ["command", "pattern", "path", "file_path"];

#[derive(Default)]
pub(super) struct Calls {
    open: Vec<Call>,
    /// The call whose heading was written last.
    current: Option<CallId>,
    is_mid_line: bool,
}

struct Call {
    id: CallId,
    tool: String,
    subject: String,
    is_announced: bool,
    shown: String,
}

/// What a call is about, on one line.
pub(super) fn subject(tool: &str, arguments: &Json) -> String {
    let all: Map<String, Value> = arguments.to().unwrap_or_default();
    let telling: Vec<&str> = TELLING_ARGUMENTS.iter().filter_map(|name| all.get(*name)?.as_str()).collect();
    let is_opaque = telling.is_empty() && !all.is_empty() && tool != "get_user_input";
    screen::gist(&if is_opaque { arguments.to_string() } else { telling.join(" in ") }, tool.len() + 4)
}

/// Live output may have missed the end, or all of it. It also mixes the streams that a result keeps apart.
fn unseen_lines<'a>(result: &'a str, shown: &str) -> Vec<&'a str> {
    let mut seen: Vec<&str> = shown.lines().chain([STDERR_HEADING]).collect();
    let is_new =
        |line: &&str| seen.iter().position(|seen| seen == line).map(|at| seen.swap_remove(at)).is_none();
    result.lines().filter(is_new).collect()
}

impl Calls {
    pub(super) fn add(&mut self, id: &CallId, tool: &str, arguments: &Json) {
        let (id, subject) = (id.clone(), subject(tool, arguments));
        self.open.push(Call {
            id,
            tool: tool.to_owned(),
            subject,
            is_announced: false,
            shown: String::new(),
        });
    }

    pub(super) fn forget(&mut self, id: &CallId) {
        self.open.retain(|call| call.id != *id);
    }

    /// Calls that write take turns, so each heading waits for the calls before it.
    pub(super) fn announce_next(&mut self) {
        if let Some(id) = self.open.first().filter(|call| !call.is_announced).map(|call| call.id.clone()) {
            self.turn_to(&id);
        }
    }

    pub(super) fn output(&mut self, id: &CallId, delta: &str) {
        let Some(call) = self.turn_to(id) else { return };
        let delta = &delta[..delta.floor_char_boundary(LIVE_BYTES.saturating_sub(call.shown.len()))];
        let room = LIVE_LINES.saturating_sub(call.shown.matches('\n').count());
        let delta: String = delta.split_inclusive('\n').take(room).collect();
        call.shown.push_str(&delta);
        self.write(&delta, &style().dim());
    }

    pub(super) fn finish(&mut self, id: &CallId, result: &ToolResult) {
        let Some(call) = self.open.iter().find(|call| call.id == *id) else { return };
        let content = result.content.decode();
        let shows_content = !result.success || call.tool == "bash" || !call.shown.is_empty();
        let unseen = unseen_lines(&content, &call.shown);
        if shows_content || result.change.is_some() || !result.media.is_empty() || !call.is_announced {
            self.turn_to(id);
        }
        if let Some(change) = &result.change {
            self.write_diff(&change.diff);
        } else if shows_content {
            self.end_line();
            let colour = if result.success { style().dim() } else { style().red() };
            self.write_end(&unseen, &colour);
        }
        self.end_line();
        result.media.iter().for_each(|media| self.write(&format!("{}\n", mention(media)), &style().dim()));
        self.forget(id);
    }

    pub(super) fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            screen::say("");
        }
    }

    /// Writes the call's heading, unless it is the last that was written.
    fn turn_to(&mut self, id: &CallId) -> Option<&mut Call> {
        let is_current = self.current.replace(id.clone()).as_ref() == Some(id);
        if !is_current {
            self.end_line();
        }
        let call = self.open.iter_mut().find(|call| call.id == *id)?;
        if !is_current {
            call.is_announced = true;
            screen::say(format_args!(
                "{} {}",
                style().cyan().apply_to(format!("● {}", safe(&call.tool))),
                call.subject
            ));
        }
        Some(call)
    }

    fn write(&mut self, text: &str, colour: &Style) {
        let mut written = String::new();
        for piece in safe(&strip_ansi_codes(text)).split_inclusive('\n') {
            let (line, ending) = piece.strip_suffix('\n').map_or((piece, ""), |line| (line, "\n"));
            let bar = style().dim().apply_to(if self.is_mid_line { "" } else { "  │ " });
            written += &format!("{bar}{}{ending}", colour.apply_to(line));
            self.is_mid_line = ending.is_empty();
        }
        screen::put(written);
    }

    fn write_end(&mut self, lines: &[&str], colour: &Style) {
        let skipped = lines.len().saturating_sub(LAST_LINES);
        if skipped > 0 {
            self.write_gap("");
        }
        for line in lines.iter().skip(skipped) {
            self.write(&format!("{}\n", console::truncate_str(line, 500, "…")), colour);
        }
    }

    fn write_diff(&mut self, diff: &str) {
        for line in diff.lines().take(DIFF_LINES) {
            let colour = match line.chars().next() {
                Some('+') => style().green(),
                Some('-') => style().red(),
                _ => style().dim(),
            };
            self.write(&format!("{}\n", screen::exact(line.trim_end_matches('\r'))), &colour);
        }
        if let more @ 1.. = diff.lines().count().saturating_sub(DIFF_LINES) {
            self.write_gap(&plural(more, "more line"));
        }
    }

    fn write_gap(&mut self, size: &str) {
        self.end_line();
        self.write(&format!("… {size}\n"), &style().dim());
    }
}
