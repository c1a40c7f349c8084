//! What a real provider demands of a conversation.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use omni_config::Wire;
use serde_json::{Map, Value};

use super::fields::require;
use super::output::Output;
use super::request::{Request, SentCall, Turn};
use super::signatures::Signatures;

/// Checks requests, and remembers the reasoning that it must get back.
#[derive(Default)]
pub(super) struct Rules {
    /// Each model's name with each piece of reasoning that it wrote.
    written: HashSet<(String, String)>,
    /// The same pair, by the ids of the calls that it led to, where the wire demands it back.
    by_call: HashMap<String, (String, String)>,
    /// A raw step has sent reasoning, and we do not know what it said.
    unknown_reasoning: bool,
    pub(super) signatures: Signatures,
}

impl Rules {
    pub(super) fn note(&mut self, request: &Arc<Request>, output: &Output) {
        self.signatures.note(request, output.outline());
        let reasoning = (request.model.clone(), output.thinking());
        if reasoning.1.is_empty() {
            return;
        }
        if request.wire() == Wire::Chat {
            let ids = output.calls().filter_map(|call| call.id.clone());
            self.by_call.extend(ids.map(|id| (id, reasoning.clone())));
        }
        self.written.insert(reasoning);
    }

    pub(super) fn note_raw(&mut self, frames: &[Vec<u8>]) {
        let sent = String::from_utf8_lossy(&frames.concat()).to_lowercase();
        self.unknown_reasoning |= sent.contains("\"reasoning") || sent.contains("signature\"");
    }

    pub(super) fn check(&self, request: &Request) -> Result<(), String> {
        let mut offered = HashSet::new();
        for name in &request.tools {
            check_name(name)?;
            require(offered.insert(name), || format!("the tool {name} is offered twice"))?;
        }
        require(!request.turns.is_empty(), || "there are no messages".into())?;
        if !self.unknown_reasoning {
            self.signatures.check(request)?;
        }

        let mut open = HashSet::new();
        for turn in &request.turns {
            if let Turn::Result { id, .. } = turn {
                require(open.remove(id), || format!("the result {id:?} answers no open call"))?;
                continue;
            }
            check_answered(&open)?;
            if let Turn::Assistant { text, thinking, calls } = turn {
                require(!text.is_empty() || !calls.is_empty(), || "an assistant message is empty".into())?;
                self.check_reasoning(request, thinking, calls)?;
                for call in calls {
                    check_call(call)?;
                    require(open.insert(&call.id), || format!("two calls have the id {:?}", call.id))?;
                }
            }
        }
        check_answered(&open)
    }

    fn check_reasoning(&self, request: &Request, thinking: &str, calls: &[SentCall]) -> Result<(), String> {
        let model = request.model.as_str();
        for call in calls.iter().filter(|_| request.wire() == Wire::Chat) {
            let owed = self.by_call.get(&call.id).filter(|(author, _)| author == model);
            require(owed.is_none_or(|(_, reasoning)| reasoning == thinking), || {
                format!("the reasoning behind the call {:?} was dropped or altered", call.id)
            })?;
        }
        let known = || self.unknown_reasoning || self.written.contains(&(model.into(), thinking.into()));
        require(thinking.is_empty() || known(), || format!("{model} never wrote the reasoning {thinking:?}"))
    }
}

fn check_answered(open: &HashSet<&String>) -> Result<(), String> {
    require(open.is_empty(), || format!("the calls {open:?} have no result"))
}

fn check_call(call: &SentCall) -> Result<(), String> {
    require(!call.id.is_empty(), || format!("a call of {} has an empty id", call.name))?;
    check_name(&call.name)?;
    let is_object = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
    require(is_object, || format!("the arguments {:?} are not a JSON object", call.arguments))
}

fn check_name(name: &str) -> Result<(), String> {
    let legal = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    require(legal, || format!("{name:?} is not a legal tool name"))
}
