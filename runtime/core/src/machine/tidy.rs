//! Makes whatever a model sent into a message that every provider will take back.

use std::collections::HashSet;

use crate::limits::MAX_CALLS_PER_REPLY;
use crate::{AssistantMessage, CallId, Finish, Json, RawCall, Reply, Seq, ToolCall, legal_tool_name};

const CUT_OFF: &str = "The reply hit the output limit before this call's arguments were complete, so it was not run. \
                       Do the work in smaller pieces.";

/// The message for the reply to the request recorded at `request`, and for each call the reason why it
/// must not run, if there is one.
pub fn tidy_reply(reply: Reply, request: Seq, model: &str) -> (AssistantMessage, Vec<Option<String>>) {
    let count = reply.calls.len();
    let mut seen = HashSet::new();
    let tidy = |(index, raw): (usize, &RawCall)| {
        let was_cut = reply.finish == Finish::Length && index + 1 == count;
        let arguments = match index < MAX_CALLS_PER_REPLY {
            true => arguments(&raw.arguments, was_cut),
            false => Err(format!("Not run: a reply may make at most {MAX_CALLS_PER_REPLY} calls.")),
        };
        let has_own_id = !raw.id.trim().is_empty() && (count == 1 || seen.insert(raw.id.clone()));
        let call = ToolCall {
            id: CallId::of(request, index),
            provider_id: has_own_id.then(|| raw.id.as_str().into()),
            name: legal_tool_name(raw.name.trim()),
            arguments: arguments.clone().unwrap_or_else(|_| Json::empty_object()),
            opaque: raw.opaque.clone(),
        };
        (call, arguments.err())
    };
    let (calls, defects) = reply.calls.iter().enumerate().map(tidy).unzip();
    let message = AssistantMessage {
        model: model.to_owned(),
        text: reply.text.into(),
        thinking: reply.thinking.into(),
        calls,
        opaque: reply.opaque,
    };
    (message, defects)
}

fn arguments(raw: &str, was_cut: bool) -> Result<Json, String> {
    let raw = raw.trim();
    if !was_cut && matches!(raw, "" | "null") {
        return Ok(Json::empty_object());
    }
    match Json::parse(raw) {
        Ok(json) if json.is_object() => Ok(json),
        _ if was_cut => Err(CUT_OFF.into()),
        Ok(_) => Err("The arguments must be a JSON object, so the call was not run.".into()),
        Err(error) if error.is_eof() => Err(format!(
            "The arguments are not complete JSON ({error}), so the call was not run. If the output limit cut them \
             off, do the work in smaller pieces."
        )),
        Err(error) => Err(format!("The arguments are not valid JSON ({error}), so the call was not run.")),
    }
}
