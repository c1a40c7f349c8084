//! Reads an answer.

use omni_core::Finish;
use serde_json::Value;

use super::REASONING;
use super::calls::Calls;
use super::chunk::{Choice, Chunk, Delta};
use crate::draft::Draft;
use crate::fault::{Fault, Rejection};
use crate::fragment::{Fragment, Joiner};
use crate::reader::Decode;

#[derive(Default)]
pub(crate) struct Decoder {
    calls: Calls,
    text: Joiner,
    thinking: Joiner,
    refused: bool,
}

impl Decode for Decoder {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        let data = data.trim_ascii();
        if name == "error" {
            return Err(Rejection::of_event(data).into());
        }
        if data == "[DONE]" {
            return draft.close();
        }
        let choice = match serde_json::from_str(data) {
            Ok(chunk) => open(chunk, data, draft)?,
            // To skip a damaged chunk would be to drop part of the reply in silence.
            Err(error) if name == "message" && data.starts_with('{') => return Err(error.into()),
            Err(_) => None,
        };
        let Some(choice) = choice else { return Ok(()) };
        if let Some(delta) = choice.delta {
            self.delta(delta, draft)?;
        }
        match choice.finish_reason {
            None | Some("") => Ok(()),
            Some(reason) => self.finish(reason, draft),
        }
    }

    fn document(&mut self, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        let choice = open(serde_json::from_str(json)?, json, draft)?;
        let Some(Choice { message: Some(message), finish_reason, .. }) = choice else {
            return Err(Fault::NotAnApi("JSON that holds no reply"));
        };
        let mut message: Delta = serde_json::from_str(message.get())?;
        // These calls are whole, whatever their ids and indexes suggest.
        for (index, call) in (0..).zip(message.tool_calls.iter_mut().flatten()) {
            call.index = Some(index);
        }
        self.delta(message, draft)?;
        self.finish(finish_reason.unwrap_or_default(), draft)
    }
}

impl Decoder {
    fn delta(&mut self, delta: Delta, draft: &mut Draft) -> Result<(), Fault> {
        let present = |fragment: &Fragment| !fragment.is_empty();
        // A server that sends both names sends the same text under each.
        if let Some(thinking) = delta.reasoning_content.filter(present) {
            draft.thinking(&self.thinking.join(&thinking))?;
        } else if let Some(thinking) = delta.reasoning.filter(present) {
            draft.opaque(|| Value::from(REASONING).into());
            draft.thinking(&self.thinking.join(&thinking))?;
        }
        if let Some(text) = delta.content {
            draft.text(&self.text.join(&text))?;
        }
        if let Some(refusal) = delta.refusal.filter(present) {
            self.refused = true;
            draft.text(&self.text.join(&refusal))?;
        }
        delta.tool_calls.into_iter().flatten().try_for_each(|call| self.calls.add(call, draft))
    }

    fn finish(&self, reason: &str, draft: &mut Draft) -> Result<(), Fault> {
        draft.finish(match reason {
            "error" | "network_error" | "abort" | "insufficient_system_resource" => {
                return Err(
                    Rejection::of_event(&format!("the reply ended with finish_reason {reason}")).into()
                );
            }
            "length" | "max_tokens" | "model_length" => Finish::Length,
            "content_filter" => Finish::Refusal,
            _ if self.refused => Finish::Refusal,
            _ => Finish::Stop,
        });
        Ok(())
    }
}

/// Deals with what surrounds the choice in `chunk`, which was parsed from `json`.
fn open<'a>(chunk: Chunk<'a>, json: &str, draft: &mut Draft) -> Result<Option<Choice<'a>>, Fault> {
    if chunk.error.is_some() || chunk.object.is_some_and(|object| object.get() == r#""error""#) {
        return Err(Rejection::of_event(json).into());
    }
    if let Some(counts) = chunk.usage {
        draft.usage(counts.into());
    }
    Ok(chunk.choices.and_then(|choices| choices.0))
}
