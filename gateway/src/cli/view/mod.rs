//! What is shown of a run as it happens: the answer on stdout, and all else on stderr.

mod calls;
mod figures;
mod transcript;

use std::time::{Duration, Instant};

use console::Term;
use indicatif::HumanCount;
use omni_agent::{Code, Event, RunReport, RunStatus};

use self::calls::Calls;
use self::figures::Fullness;
pub(super) use self::figures::{mention, spending};
pub(super) use self::transcript::{recap, transcript};
use super::exit::Outcome;
use super::screen::{self, safe, style};

pub(super) struct View {
    is_json: bool,
    /// Whether text goes to stdout as it comes. A program gets the final answer alone.
    streams: bool,
    open_line: Option<Voice>,
    /// Whether any of the present reply has been shown.
    has_spoken: bool,
    calls: Calls,
    /// Whether the line that the cursor is on is to be erased.
    is_line_passing: bool,
    speed: Option<Speed>,
    fullness: Fullness,
    /// Whether the run only compacts, so that its last word is a note and not an answer.
    is_compaction: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Voice {
    Thinking,
    Content,
}

impl View {
    pub(super) fn new(is_json: bool, streams: bool, shows_speed: bool) -> Self {
        let (calls, speed) = (Calls::default(), shows_speed.then(Speed::default));
        Self {
            is_json,
            streams,
            open_line: None,
            has_spoken: false,
            calls,
            is_line_passing: false,
            speed,
            fullness: Fullness::default(),
            is_compaction: false,
        }
    }

    pub(super) fn expect_no_answer(&mut self) {
        self.is_compaction = true;
    }

    /// Takes in an event from before this command began. Only JSON repeats it.
    pub(super) fn recall(&mut self, event: &Event) -> Outcome {
        match event {
            _ if self.is_json => return self.show(event),
            Event::ToolCall { tool_call_id, tool, arguments } => {
                self.calls.add(tool_call_id, tool, arguments)
            }
            Event::ToolResult { tool_call_id, .. } => self.calls.forget(tool_call_id),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn show(&mut self, event: &Event) -> Outcome {
        self.speed.iter_mut().for_each(|speed| speed.observe(event));
        self.fullness.observe(event);
        if self.is_json {
            let mut line = Vec::new();
            omni::wire::write_event(&mut line, event);
            return screen::print_line(&String::from_utf8_lossy(&line));
        }
        match event {
            Event::Step { .. } => self.wait(),
            Event::Thinking { delta } if self.streams => self.speak(Voice::Thinking, delta)?,
            Event::Content { delta } if self.streams => self.speak(Voice::Content, delta)?,
            Event::Discard { .. } if std::mem::take(&mut self.has_spoken) => {
                self.make_room();
                screen::note("(That reply broke off, and does not count.)");
            }
            Event::Retry { error, delay_ms } => {
                self.make_room();
                screen::warn(&match delay_ms {
                    0 => format!("trying again: {error}"),
                    _ => format!("trying again in {:.1} s: {error}", *delay_ms as f64 / 1000.0),
                });
                self.wait();
            }
            Event::Summarising => {
                self.make_room();
                screen::note("Summarising the conversation so far…");
            }
            &Event::Compacted { tokens_before, tokens_after, .. } if !self.is_compaction => {
                self.make_room();
                let (before, after) = (HumanCount(tokens_before), HumanCount(tokens_after));
                screen::note(&format!("Compacted the context from {before} to {after} tokens."));
            }
            Event::Reply { text, tool_count, .. } => {
                self.make_room();
                self.has_spoken = false;
                if !self.streams && *tool_count > 0 && !text.decode().trim().is_empty() {
                    screen::note(text.decode().trim());
                }
            }
            Event::ToolCall { tool_call_id, tool, arguments } => {
                self.calls.add(tool_call_id, tool, arguments);
                self.calls.announce_next();
            }
            Event::ToolOutput { tool_call_id, delta } => self.calls.output(tool_call_id, delta),
            Event::ToolResult { tool_call_id, result, .. } => {
                self.calls.finish(tool_call_id, result);
                self.calls.announce_next();
            }
            _ => {}
        }
        Ok(())
    }

    /// Clears up the `^C` that a terminal echoes. The reply that it cut short needs no remark.
    pub(super) fn interrupt(&mut self) {
        self.make_room();
        (self.has_spoken, self.is_line_passing) = (false, can_erase());
        self.make_room();
    }

    /// Leaves the cursor at the start of an empty line.
    pub(super) fn make_room(&mut self) {
        if std::mem::take(&mut self.is_line_passing) {
            let _ = Term::stderr().clear_line();
        }
        self.calls.end_line();
        match self.open_line.take() {
            Some(Voice::Thinking) => screen::say(""),
            Some(Voice::Content) => drop(screen::print("\n")),
            None => {}
        }
    }

    pub(super) fn conclude(&mut self, report: &RunReport) -> Outcome {
        self.make_room();
        match report.status {
            RunStatus::Completed if self.is_compaction => screen::note(&report.message),
            RunStatus::Completed if !self.is_json && !self.streams => screen::print_line(&report.message)?,
            RunStatus::Failed if report.reason.is_some_and(Code::is_limit) => {
                screen::say(format_args!(
                    "{} {}",
                    style().yellow().bold().apply_to("stopped:"),
                    safe(&report.message)
                ));
            }
            RunStatus::Failed => screen::error(&report.message),
            RunStatus::Cancelled => screen::note(&format!("Stopped: {}.", report.message)),
            _ => {}
        }
        if let Some(rate) = self.speed.as_ref().and_then(Speed::tokens_a_second) {
            screen::note(&format!("{rate:.1} tokens a second"));
        }
        Ok(())
    }

    pub(super) fn show_context(&self) {
        self.fullness.describe().iter().for_each(|fullness| screen::note(fullness));
    }

    fn speak(&mut self, voice: Voice, delta: &str) -> Outcome {
        if self.open_line != Some(voice) {
            self.make_room();
        }
        self.has_spoken = true;
        self.open_line = (!delta.ends_with('\n')).then_some(voice);
        match voice {
            Voice::Thinking => screen::put(style().dim().italic().apply_to(safe(delta))),
            Voice::Content => screen::print(delta)?,
        }
        Ok(())
    }

    /// Shows on a terminal that the model has been asked, until there is something else to show.
    fn wait(&mut self) {
        self.make_room();
        self.is_line_passing = can_erase();
        if self.is_line_passing {
            screen::put(style().dim().apply_to("waiting for the model…"));
        }
    }
}

fn can_erase() -> bool {
    Term::stderr().is_term() && !console::is_dumb()
}

/// How fast the local model writes, leaving out the time that it takes to read the prompt.
///
/// It sends a delta for each token. Those that arrive together count as one, so the figure is never too high.
#[derive(Default)]
struct Speed {
    last_token: Option<Instant>,
    tokens: u32,
    time: Duration,
}

impl Speed {
    fn observe(&mut self, event: &Event) {
        let now = matches!(event, Event::Content { .. }).then(Instant::now);
        if let (Some(last), Some(now)) = (std::mem::replace(&mut self.last_token, now), now) {
            self.tokens += 1;
            self.time += now - last;
        }
    }

    fn tokens_a_second(&self) -> Option<f64> {
        (!self.time.is_zero()).then(|| f64::from(self.tokens) / self.time.as_secs_f64())
    }
}
