//! The part of a history that a summary replaces, as text for the model that writes it.

use std::collections::HashMap;
use std::fmt::Write;

use omni_core::{CallId, Message, Record, Text, ToolCall};

use super::Job;

/// The most of one call's arguments that is shown.
const ARGUMENT_BYTES: usize = 1000;

/// Output that was dropped from the history comes from the journal, as much of each as there is room for.
pub(super) fn render(job: &Job<'_>, messages: &[Message]) -> String {
    let results = messages.iter().filter_map(|message| match message {
        Message::Tool(result) => Some((&result.id, result.content.clone())),
        _ => None,
    });
    let mut results: HashMap<&CallId, Text> = results.collect();
    job.attempt.log.read(|book| {
        for entry in book.entries() {
            if let Record::ToolFinished { call, result } = &entry.record
                && let Some(content) = results.get_mut(call)
            {
                *content = result.content.clone();
            }
        }
    });
    let share = (job.limit as usize / results.len().max(1)).max(200);

    let mut log = String::new();
    for message in messages {
        // Writing to a string cannot fail.
        let _ = match message {
            Message::User(content) => writeln!(log, "USER: {}", content.text()),
            Message::Assistant(reply) if reply.text.is_empty() => Ok(()),
            Message::Assistant(reply) => writeln!(log, "AGENT: {}", reply.text),
            Message::Tool(result) => {
                let content = results.get(&result.id).unwrap_or(&result.content).decode();
                let outcome = if result.success { "returned" } else { "failed" };
                writeln!(log, "{} {outcome}: {}", result.name, ends(&content, share))
            }
        };
        for call in calls_of(message) {
            let _ = writeln!(
                log,
                "AGENT called {}: {}",
                call.name,
                ends(call.arguments.as_str(), ARGUMENT_BYTES)
            );
        }
    }
    log
}

/// Where the latest of the dropped outputs can be read, which a model cannot be relied on to note.
pub(super) fn saved_outputs(job: &Job<'_>, messages: &[Message]) -> String {
    let calls: HashMap<_, _> = messages.iter().flat_map(calls_of).map(|call| (&call.id, call)).collect();
    let lines = messages.iter().rev().filter_map(|message| {
        let Message::Tool(result) = message else { return None };
        let (path, call) = (format!("output://{}", result.id), calls.get(&result.id)?);
        let is_saved = result.content.encoded().contains(&path);
        is_saved
            .then(|| format!("\n{path} is the output of {} {}", call.name, ends(call.arguments.as_str(), 80)))
    });
    lines.take((job.limit / 2000).min(100) as usize).collect()
}

fn calls_of(message: &Message) -> &[ToolCall] {
    match message {
        Message::Assistant(reply) => &reply.calls,
        _ => &[],
    }
}

/// The start and the end of `text`, in about `bytes`.
fn ends(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let (head, _) = text.split_at(text.floor_char_boundary(bytes / 3 * 2));
    let (_, tail) = text.split_at(text.ceil_char_boundary(text.len() - bytes / 3));
    format!("{head} … {tail}")
}
