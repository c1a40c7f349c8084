//! Reads an answer.

use std::ops::Range;

use omni_core::{Finish, Json};
use serde::Serialize;
use serde_json::value::RawValue;

use super::event::{Event, Item, Response, Typed};
use crate::draft::{CallParts, Draft};
use crate::fault::{Fault, Rejection};
use crate::fragment::{Fragment, Joiner};
use crate::layout::{Finder, Form, Kind, Part, THINKING_GAP};
use crate::reader::{Decode, parse_event};

#[derive(Default)]
pub(crate) struct Decoder {
    slots: Vec<Slot>,
    /// The slot and the summary that thinking last came from.
    last_thought: Option<(usize, Option<u64>)>,
    refused: bool,
}

/// An item of the output: a `Text`, a `Call`, or an `Item` of reasoning.
struct Slot {
    kind: Kind,
    index: Option<usize>,
    /// As the latest event gave it.
    item: Option<Item>,
    /// Its place in the text, or among the calls.
    span: Range<usize>,
    joiner: Joiner,
    streamed: bool,
    done: bool,
}

/// A reasoning item without its words.
#[derive(Serialize)]
struct Sealed<'a> {
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    encrypted_content: Option<&'a Json>,
}

impl Decode for Decoder {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        let is_known = name == "message" || name.starts_with("response.");
        let Some(event) = parse_event::<Event>(data, is_known)? else { return Ok(()) };
        let name = event.r#type.unwrap_or(name);
        if name == "error" || event.error.is_some() {
            return Err(Rejection::of_event(data).into());
        }
        match (name.strip_prefix("response.").unwrap_or_default(), event.item, event.response) {
            ("output_text.delta", ..) => self.delta(Kind::Text, &event, draft),
            ("refusal.delta", ..) => {
                self.refused = true;
                self.delta(Kind::Text, &event, draft)
            }
            ("reasoning_summary_text.delta" | "reasoning_text.delta", ..) => {
                self.delta(Kind::Item, &event, draft)
            }
            ("function_call_arguments.delta", ..) => self.delta(Kind::Call, &event, draft),
            ("output_item.added", Some(item), _) => self.item(event.output_index, item, false, draft),
            ("output_item.done", Some(item), _) => self.item(event.output_index, item, true, draft),
            (status @ ("completed" | "incomplete" | "failed"), _, response) => {
                self.conclude(serde_json::from_str(response.map_or("{}", RawValue::get))?, status, draft)?;
                draft.close()
            }
            _ => Ok(()),
        }
    }

    fn document(&mut self, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        let response: Response = serde_json::from_str(json)?;
        if response.output.is_none() && response.error.is_none() {
            return Err(Fault::NO_REPLY);
        }
        self.conclude(response, "completed", draft)
    }

    fn end(self, draft: &mut Draft) -> Result<(), Fault> {
        let mut finder = Finder::new(&draft.reply().thinking);
        let mut parts = Vec::new();
        for Slot { kind, item, span, done, .. } in self.slots {
            match (kind, item) {
                (Kind::Item, Some(item)) if done => parts.extend(reasoning(&item, &mut finder)?),
                (Kind::Item, _) => {}
                (_, item) => {
                    let (id, phase) = item.map_or((None, None), |item| (item.id, item.phase));
                    let part = Part { phase, ..Part::new(kind, id) };
                    parts.push(if kind == Kind::Text { part.spanning(span) } else { part });
                }
            }
        }
        if parts.iter().any(|part| part.kind.is_reasoning() || part.phase.is_some()) {
            draft.lay_out(Form::Responses, parts);
        }
        Ok(())
    }
}

/// The parts of a reasoning item. There are none if it has only a summary: the server kept nothing to go with it.
fn reasoning(item: &Item, finder: &mut Finder) -> Result<Vec<Part<Json>>, Fault> {
    let sealed = Sealed {
        r#type: "reasoning",
        id: item.id.as_ref(),
        encrypted_content: item.encrypted_content.as_ref(),
    };
    let mut parts = vec![Part::new(Kind::Item, Some(Json::of(&sealed)?))];
    for (kind, list) in [(Kind::Summary, &item.summary), (Kind::Thinking, &item.content)] {
        parts.extend(list.iter().flatten().map(|words| finder.part(kind, &words.text, None)));
    }
    if item.encrypted_content.is_none() && parts.iter().all(|part| part.kind != Kind::Thinking) {
        parts.clear();
    }
    Ok(parts)
}

impl Decoder {
    /// Servers identify an item by its index, by its id, or not at all.
    fn find(&self, kind: Kind, index: Option<usize>, id: Option<&str>) -> Option<usize> {
        self.slots.iter().rposition(|slot| {
            let known_id = slot.item.as_ref().and_then(|item| item.id.as_ref());
            slot.kind == kind
                && match (index.zip(slot.index), id.zip(known_id)) {
                    (Some((index, known)), _) => index == known,
                    (_, Some((id, known))) => id == known.as_str(),
                    _ => !slot.done,
                }
        })
    }

    fn open(&mut self, kind: Kind, index: Option<usize>, draft: &mut Draft) -> Result<usize, Fault> {
        draft.add_part(0)?;
        let start = if kind == Kind::Call { draft.calls().len() } else { draft.reply().text.len() };
        if kind == Kind::Call {
            draft.extend_call(start, CallParts::default())?;
        }
        let joiner = Joiner::default();
        self.slots.push(Slot {
            kind,
            index,
            item: None,
            span: start..start,
            joiner,
            streamed: false,
            done: false,
        });
        Ok(self.slots.len() - 1)
    }

    fn delta(&mut self, kind: Kind, event: &Event, draft: &mut Draft) -> Result<(), Fault> {
        let position = match self.find(kind, event.output_index, event.item_id.map(RawValue::get)) {
            Some(position) => position,
            None => self.open(kind, event.output_index, draft)?,
        };
        let fragment: Fragment = serde_json::from_str(event.delta.map_or(r#""""#, RawValue::get))?;
        let words = self.slots[position].joiner.join(&fragment);
        self.write(position, event.summary_index, &words, draft)
    }

    fn write(
        &mut self,
        position: usize,
        summary: Option<u64>,
        words: &str,
        draft: &mut Draft,
    ) -> Result<(), Fault> {
        if words.is_empty() {
            return Ok(());
        }
        let slot = &mut self.slots[position];
        let is_first = !std::mem::replace(&mut slot.streamed, true);
        match slot.kind {
            Kind::Call => {
                draft.extend_call(slot.span.start, CallParts { arguments: words, ..CallParts::default() })
            }
            Kind::Text => {
                let start = if is_first { draft.reply().text.len() } else { slot.span.start };
                slot.span = start..draft.reply().text.len() + words.len();
                draft.text(words)
            }
            _ => {
                if self
                    .last_thought
                    .replace((position, summary))
                    .is_some_and(|last| last != (position, summary))
                {
                    draft.thinking(THINKING_GAP)?;
                }
                draft.thinking(words)
            }
        }
    }

    /// Takes an item as it begins, or as it is when `done`.
    fn item(
        &mut self,
        index: Option<usize>,
        json: &RawValue,
        done: bool,
        draft: &mut Draft,
    ) -> Result<(), Fault> {
        let kind = match serde_json::from_str::<Typed>(json.get())?.r#type.unwrap_or_default() {
            "message" => Kind::Text,
            "function_call" => Kind::Call,
            "reasoning" => Kind::Item,
            _ => return Ok(()),
        };
        let mut item: Item = serde_json::from_str(json.get())?;
        let position = match self.find(kind, index, item.id.as_ref().map(Json::as_str)).filter(|_| done) {
            Some(position) if self.slots[position].done => return Ok(()),
            Some(position) => position,
            None => self.open(kind, index, draft)?,
        };
        let slot = &mut self.slots[position];
        slot.done = done;
        if let Some(call) = draft.calls().get(slot.span.start).filter(|_| kind == Kind::Call) {
            let id = item.call_id.as_deref().filter(|_| call.id.is_empty()).unwrap_or_default();
            let name = item.name.as_deref().filter(|_| call.name.is_empty()).unwrap_or_default();
            draft.extend_call(slot.span.start, CallParts { id, name, ..CallParts::default() })?;
        }
        if done && !slot.streamed {
            self.write(position, None, item.arguments.as_deref().unwrap_or_default(), draft)?;
            for (number, words) in (0..).zip([&item.summary, &item.content].into_iter().flatten().flatten()) {
                self.refused |= words.refusal.is_some();
                self.write(position, Some(number), words.refusal.as_ref().unwrap_or(&words.text), draft)?;
            }
        }
        if kind == Kind::Item {
            draft.count(json.get().len())?;
        } else {
            draft.count([&item.id, &item.phase].into_iter().flatten().map(|it| it.as_str().len()).sum())?;
            (item.arguments, item.summary, item.content) = (None, None, None);
        }
        self.slots[position].item = Some(item);
        Ok(())
    }

    fn conclude(&mut self, response: Response, event_status: &str, draft: &mut Draft) -> Result<(), Fault> {
        if let Some(error) = response.error {
            // Only the error is read: the rest repeats the request, whose words could be mistaken for a cause.
            return Err(Rejection::of_event(error.get()).into());
        }
        // Some servers give items here alone, or end here those that they began.
        if self.slots.is_empty() || self.slots.iter().any(|slot| !slot.done && slot.index.is_some()) {
            for (index, item) in response.output.into_iter().flatten().enumerate() {
                self.item(Some(index), item, true, draft)?;
            }
        }
        draft.usage(response.usage.map(Into::into).unwrap_or_default());
        let status = response.status.filter(|_| event_status == "completed").unwrap_or(event_status);
        draft.finish(match (status, response.incomplete_details.and_then(|details| details.reason)) {
            ("failed" | "cancelled" | "queued" | "in_progress", _) => {
                return Err(Rejection::of_finish(status).into());
            }
            ("incomplete", Some("content_filter")) => Finish::Refusal,
            ("incomplete", _) => Finish::Length,
            _ if self.refused => Finish::Refusal,
            _ => Finish::Stop,
        });
        Ok(())
    }
}
