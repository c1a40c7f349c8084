//! Reads an answer.

use omni_core::{Finish, Json};
use serde_json::value::RawValue;

use super::calls::Calls;
use super::chunk::{Block, Choice, Chunk, Delta};
use super::details::Details;
use super::tags::Tags;
use crate::draft::Draft;
use crate::fault::{Fault, Rejection};
use crate::fragment::{Fragment, Joiner};
use crate::layout::{Form, Kind, Part};
use crate::reader::{Decode, parse_event};

#[derive(Default)]
pub(crate) struct Decoder {
    calls: Calls,
    text: Joiner,
    thinking: Joiner,
    tags: Tags,
    details: Details,
    /// Whether thinking has come in a plain field.
    has_plain_thinking: bool,
    form: Option<Form>,
    /// That of the thinking in an array `content`.
    signature: Option<Json>,
    refused: bool,
}

impl Decode for Decoder {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        if data == "[DONE]" {
            self.tags.flush(draft)?;
            return draft.close();
        }
        let Some(chunk) = parse_event(data, name == "message")? else { return Ok(()) };
        let Some(choice) = open(chunk, data, draft)? else { return Ok(()) };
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
            return Err(Fault::NO_REPLY);
        };
        let mut message: Delta = serde_json::from_str(message.get())?;
        // These calls are whole, whatever their ids and indexes suggest.
        for (index, call) in (0..).zip(message.tool_calls.iter_mut().flatten()) {
            call.index = Some(index);
        }
        self.delta(message, draft)?;
        self.finish(finish_reason.unwrap_or_default(), draft)
    }

    fn end(mut self, draft: &mut Draft) -> Result<(), Fault> {
        self.tags.flush(draft)?;
        let details = self.details.into_parts(&draft.reply().thinking);
        match self.form {
            _ if !details.is_empty() => draft.lay_out(Form::ReasoningDetails, details),
            Some(form @ Form::ContentBlocks) => {
                draft.lay_out(form, vec![Part::new(Kind::Thinking, self.signature)])
            }
            Some(form) => draft.lay_out(form, Vec::new()),
            None if self.tags.found && !self.has_plain_thinking => draft.lay_out(Form::ThinkTags, Vec::new()),
            None => {}
        }
        Ok(())
    }
}

impl Decoder {
    fn delta(&mut self, delta: Delta, draft: &mut Draft) -> Result<(), Fault> {
        let present = |fragment: &Fragment| !fragment.is_empty();
        // A server that sends several of these fields sends the same text in each.
        let plain = delta.reasoning_content.filter(present).or_else(|| {
            // A server may refuse the name that it does not use itself.
            delta.reasoning.filter(present).inspect(|_| self.form = Some(Form::Reasoning))
        });
        if let Some(thinking) = plain {
            self.has_plain_thinking = true;
            draft.thinking(&self.thinking.join(&thinking))?;
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            self.details.add(detail, !self.has_plain_thinking, draft)?;
        }
        for block in delta.content.map(blocks).transpose()?.into_iter().flatten() {
            self.block(block, draft)?;
        }
        if let Some(refusal) = delta.refusal.filter(present) {
            self.refused = true;
            draft.text(&self.text.join(&refusal))?;
        }
        delta.tool_calls.into_iter().flatten().try_for_each(|call| self.calls.add(call, draft))
    }

    fn block(&mut self, block: Block, draft: &mut Draft) -> Result<(), Fault> {
        if let Some(thinking) = block.thinking {
            self.form = Some(Form::ContentBlocks);
            self.signature = block.signature.or(self.signature.take());
            for words in blocks(thinking)?.filter_map(|inner| inner.text) {
                draft.thinking(&self.thinking.join(&words))?;
            }
        }
        block.text.map_or(Ok(()), |text| self.tags.feed(&self.text.join(&text), draft))
    }

    fn finish(&self, reason: &str, draft: &mut Draft) -> Result<(), Fault> {
        draft.finish(match reason {
            "error" | "network_error" | "abort" | "insufficient_system_resource" => {
                return Err(Rejection::of_finish(reason).into());
            }
            "length" | "max_tokens" | "model_length" => Finish::Length,
            "content_filter" => Finish::Refusal,
            _ if self.refused => Finish::Refusal,
            _ => Finish::Stop,
        });
        Ok(())
    }
}

/// The blocks of an array, or a string as one block of text.
fn blocks(json: &RawValue) -> Result<impl Iterator<Item = Block<'_>>, Fault> {
    let (text, array) = match json.get() {
        json if json.starts_with('[') => (None, serde_json::from_str(json)?),
        json => (Some(serde_json::from_str(json)?), Vec::new()),
    };
    Ok(text.map(|text| Block { text: Some(text), thinking: None, signature: None }).into_iter().chain(array))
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
