//! Sorts fragments into tool calls, for servers that omit or repeat their indexes, ids and names.

use omni_core::RawCall;

use super::chunk::CallDelta;
use crate::draft::{CallParts, Draft};
use crate::fault::Fault;
use crate::fragment::{Fragment, Joiner};

/// What is known about each call of the draft, in the same order.
#[derive(Default)]
pub(super) struct Calls(Vec<Slot>);

#[derive(Default)]
struct Slot {
    index: Option<i64>,
    joiner: Joiner,
    nesting: Nesting,
}

impl Calls {
    pub(super) fn add(&mut self, delta: CallDelta, draft: &mut Draft) -> Result<(), Fault> {
        let function = delta.function.unwrap_or_default();
        let (id, name) = (delta.id.unwrap_or_default(), function.name.unwrap_or_default());
        let arguments = match function.arguments.map(|json| json.get()) {
            Some(json) if json.starts_with('"') => serde_json::from_str(json)?,
            Some(json) => json.into(),
            None => Fragment::default(),
        };
        if id.is_empty() && name.is_empty() && arguments.is_empty() && delta.extra_content.is_none() {
            return Ok(());
        }

        let mut known = self.0.iter_mut().zip(draft.calls()).enumerate();
        let latest = known.rfind(|(_, (slot, call))| {
            let same_id = id.is_empty() || call.id == id || (call.id.is_empty() && name.is_empty());
            same_id && (delta.index.is_none() || slot.index.is_none() || slot.index == delta.index)
        });
        let continued = latest.and_then(|(position, (slot, call))| {
            slot.is_continued_by(call, &id, &name, &arguments).then_some((position, slot, call))
        });
        let (position, slot, id, name) = match continued {
            Some((position, slot, call)) => (position, slot, news(&id, &call.id), news(&name, &call.name)),
            None => (self.0.len(), self.0.push_mut(Slot::default()), id.as_str(), name.as_str()),
        };
        slot.index = slot.index.or(delta.index);
        let arguments = &slot.joiner.join(&arguments);
        draft.extend_call(position, CallParts { id, name, arguments, opaque: delta.extra_content })
    }
}

/// `part`, unless it only repeats what is `known`.
fn news<'a>(part: &'a str, known: &str) -> &'a str {
    if part == known { "" } else { part }
}

impl Slot {
    /// Whether a fragment that its index and id do not set apart from `call` belongs to it.
    fn is_continued_by(&mut self, call: &RawCall, id: &str, name: &str, arguments: &Fragment) -> bool {
        if name.is_empty() || call.name.is_empty() {
            true
        } else if name == call.name {
            // Some servers repeat the name with every fragment, and again after the last.
            !self.nesting.is_closed(&call.arguments) || (arguments.is_empty() && !call.id.is_empty())
        } else {
            // The name itself may come in pieces.
            id.is_empty() && !call.id.is_empty() && call.arguments.is_empty()
        }
    }
}

/// Follows the braces of growing JSON, reading each byte once.
#[derive(Default)]
struct Nesting {
    read: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
    closed: bool,
}

impl Nesting {
    fn is_closed(&mut self, json: &str) -> bool {
        for byte in json.bytes().skip(self.read) {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' => self.depth += 1,
                b'}' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.closed |= self.depth == 0;
                }
                _ => {}
            }
        }
        self.read = json.len();
        self.closed
    }
}
