//! Decides whether a reply is a round of tool calls or an answer.

use std::ops::ControlFlow;

use omni_core::{Finish, Message, ModelRequest, RawCall, Reply, Result};
use serde_json::Value;

use crate::calls::{self, Scanner};
use crate::prompt::View;

pub(crate) trait Generate {
    /// Gives `take` the model's text for one view of the conversation, until either of them stops.
    fn generate(&mut self, view: View, take: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<Finish>;
}

/// The reply, without its usage.
pub(crate) fn respond(
    request: &ModelRequest,
    model: &mut impl Generate,
    emit: &dyn Fn(&str),
) -> Result<Reply> {
    let tools = &request.prefix.tools;
    if !tools.is_empty() && matches!(request.messages.last(), Some(Message::User(_))) {
        let (mut calls, finish) = choose(model)?;
        // A tool that is not on offer is this model's way of saying that none fits. A call with no name is
        // malformed, which the agent should hear of.
        calls.retain(|call| call.name.is_empty() || tools.iter().any(|tool| tool.name == call.name));
        if !calls.is_empty() {
            let said = users_words(&request.messages);
            calls.iter_mut().for_each(|call| drop_invented_folders(call, &said));
            return Ok(Reply { calls, finish, ..Reply::default() });
        }
    }
    answer(model, emit)
}

fn choose(model: &mut impl Generate) -> Result<(Vec<RawCall>, Finish)> {
    let mut scanner = Scanner::default();
    let finish = model.generate(View::Choosing, &mut |piece| {
        // Prose here is a refusal to use the tools, and not worth waiting for.
        let is_prose = !scanner.push(piece).trim().is_empty();
        if is_prose || scanner.has_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok((calls::parse(scanner.markup()), finish))
}

fn users_words(messages: &[Message]) -> String {
    let text = |message: &Message| match message {
        Message::User(content) => Some(content.text().to_string()),
        Message::Assistant(_) | Message::Tool(_) => None,
    };
    messages.iter().filter_map(text).collect::<Vec<_>>().join("\n")
}

/// Asked for `a.txt`, the model often writes `/home/user/a.txt`. It chooses from the user's words alone,
/// so folders that are not among them are made up.
fn drop_invented_folders(call: &mut RawCall, said: &str) {
    let Ok(mut arguments) = serde_json::from_str::<Value>(&call.arguments) else { return };
    let Some(Value::String(path)) = arguments.get_mut("path") else { return };
    if said.contains(&**path) || path.split('/').all(|part| !part.is_empty() && said.contains(part)) {
        return;
    }
    let mut tails = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
    if let Some(tail) = tails.find(|tail| !tail.is_empty() && said.contains(tail)) {
        *path = tail.to_owned();
        call.arguments = arguments.to_string();
    }
}

fn answer(model: &mut impl Generate, emit: &dyn Fn(&str)) -> Result<Reply> {
    let mut text = String::new();
    let mut show = |piece: &str| {
        if !piece.is_empty() {
            emit(piece);
            text.push_str(piece);
        }
    };
    let mut scanner = Scanner::default();
    let finish = model.generate(View::Answering, &mut |piece| {
        show(&scanner.push(piece));
        ControlFlow::Continue(())
    })?;
    show(scanner.rest());
    Ok(Reply { text, finish, ..Reply::default() })
}
