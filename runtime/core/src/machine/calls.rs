//! The order in which a reply's calls are settled, asked about and run.

use super::{Action, Effect};
use crate::journal::{Access, Verdict};
use crate::ledger::{CallState, OpenCall};
use crate::limits::MAX_PARALLEL_CALLS;
use crate::{Answer, Record, ToolResult};

pub(super) fn next_action(calls: &[OpenCall]) -> Option<Action> {
    calls.iter().find_map(without_running).map(Action::from).or_else(|| next_to_run(calls))
}

/// Every question is put at once, so that a person can answer them in any order.
fn without_running(open: &OpenCall) -> Option<Record> {
    let call = || open.call.id.clone();
    let result = match (&open.state, &open.verdict) {
        (CallState::New, Verdict::Ask(..)) => return Some(Record::Asked { call: call() }),
        (CallState::New, Verdict::Refuse(reason)) => ToolResult::failure(reason.as_str()),
        (CallState::Answered(Answer::Deny { reason: Some(reason) }), _) => {
            ToolResult::failure(format!("The user denied this call: {reason}"))
        }
        (CallState::Answered(Answer::Deny { reason: None }), _) => {
            ToolResult::failure("The user denied this call.")
        }
        (CallState::Answered(Answer::Values(values)), _) => ToolResult::success(values.as_str()),
        (CallState::Answered(Answer::Words(words)), _) => ToolResult::success(words.clone()),
        (CallState::Lost, _) if open.access() == Access::Once => ToolResult::failure(
            "Outcome unknown: the runtime stopped while this call was running, so it may or may not have taken \
             effect. It was not run again. Check before you repeat it.",
        ),
        _ => return None,
    };
    Some(Record::ToolFinished { call: call(), result })
}

/// Reads run together. Any other call waits for all before it, and holds up all after it.
fn next_to_run(calls: &[OpenCall]) -> Option<Action> {
    let reads = calls.iter().take_while(|open| open.access() == Access::Read).count();
    let mut front = calls.iter().take(reads.clamp(1, MAX_PARALLEL_CALLS));
    let open = front.find(|open| !matches!(open.state, CallState::Asked | CallState::Running(_)))?;
    let record =
        Record::ToolStarted { call: open.call.id.clone(), repeatable: open.access() != Access::Once };
    Some(Action::with_effect(record, Effect::RunTool(open.call.clone())))
}
