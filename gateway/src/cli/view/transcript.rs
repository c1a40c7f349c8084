//! Stored turns, for people to read.

use omni_agent::{Message, RunStatus, Turn};

use super::calls::subject;
use super::{mention, spending};
use crate::cli::screen::{self, gist, safe, style};

/// The whole of a turn, but only the start of each tool's result.
pub(in crate::cli) fn transcript(turn: &Turn) -> String {
    let mut lines = Vec::new();
    for message in &turn.messages {
        match message {
            Message::User(content) => {
                lines.push(format!("> {}", content.text().decode().replace('\n', "\n> ")));
                lines.extend(content.media().map(|media| format!("> {}", mention(media))));
            }
            Message::Assistant(reply) => {
                lines.extend((!reply.text.is_empty()).then(|| reply.text.decode().trim_end().to_owned()));
                let calls = reply.calls.iter();
                lines.extend(
                    calls.map(|call| format!("● {} {}", call.name, subject(&call.name, &call.arguments))),
                );
            }
            Message::Tool(result) => {
                let verdict = if result.success { "" } else { " failed" };
                let lead = format!("  │ {}{verdict}: ", result.name);
                lines.push(format!("{lead}{}", gist(&result.content.decode(), lead.len())));
                lines.extend(result.media.iter().map(|media| format!("  │ {}", mention(media))));
            }
        }
    }
    // A run that only compacted has nothing else to show.
    if turn.messages.is_empty() && turn.report.status == RunStatus::Completed {
        lines.push(turn.report.message.clone());
    }
    lines.push(format!("[{} · {}]", standing(turn), spending([&turn.report])));
    safe(&lines.join("\n"))
}

/// A line for what was asked, and one for what came of it.
pub(in crate::cli) fn recap(turn: &Turn) {
    if let Some(Message::User(content)) = turn.messages.first() {
        screen::say(format_args!("{} {}", style().cyan().apply_to(">"), gist(&content.text().decode(), 3)));
    }
    match turn.report.status {
        RunStatus::Completed => screen::say(gist(&turn.report.message, 1)),
        _ => screen::note(&gist(&format!("[{}]", standing(turn)), 1)),
    }
}

fn standing(Turn { report, .. }: &Turn) -> String {
    match report.status {
        RunStatus::Failed => format!("failed: {}", report.message),
        RunStatus::Running => "unfinished".to_owned(),
        status => status.to_string(),
    }
}
