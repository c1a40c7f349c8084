//! A session as people read it.

use std::collections::HashMap;

use crate::ledger::RunState;
use crate::{Entry, Message, Record, RunId, RunReport, SessionId, Timestamp, ToolMessage};

/// One run, with the messages of its root agent in the order in which they happened.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub report: RunReport,
    pub agent: String,
    pub created_at: Timestamp,
    pub messages: Vec<Message>,
}

/// The session's runs, in the order in which they were accepted.
pub fn transcript(session: &SessionId, entries: &[Entry]) -> Vec<Turn> {
    let mut runs: Vec<(RunState, Timestamp, Vec<Message>)> = Vec::new();
    let mut positions: HashMap<&RunId, usize> = HashMap::new();
    for entry in entries {
        if let Record::Accepted(spec) = &entry.record {
            positions.insert(&entry.run, runs.len());
            let input = (!spec.compact).then(|| Message::User(spec.input.clone()));
            runs.push((RunState::new(entry, spec.clone()), entry.at, Vec::from_iter(input)));
        } else if let Some((run, _, messages)) = positions.get(&entry.run).and_then(|at| runs.get_mut(*at)) {
            messages.extend(message_of(entry, run).filter(|_| entry.agent.is_root()));
            run.apply(entry);
        }
    }
    let turn = |(run, created_at, messages): (RunState, _, _)| Turn {
        report: run.report(session),
        agent: run.spec.agent.clone(),
        created_at,
        messages,
    };
    runs.into_iter().map(turn).collect()
}

fn message_of(entry: &Entry, run: &RunState) -> Option<Message> {
    match &entry.record {
        Record::Steered { input, .. } => Some(Message::User(input.clone())),
        Record::ModelReplied(replied) => Some(Message::Assistant(replied.message.clone())),
        Record::ToolFinished { call, result } => {
            let call = &run.agents.get(&entry.agent)?.call(call)?.call;
            Some(Message::Tool(ToolMessage {
                id: call.id.clone(),
                provider_id: call.provider_id.clone(),
                name: call.name.clone(),
                success: result.success,
                content: result.content.clone(),
                media: result.media.clone(),
            }))
        }
        _ => None,
    }
}
