//! Reads an answer.

use std::ops::Range;

use omni_core::{Finish, Json, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::draft::{CallParts, Draft};
use crate::fault::{Fault, Rejection};
use crate::fragment::{Fragment, Joiner};
use crate::layout::{Form, Kind, Part};
use crate::reader::{Decode, parse_event};

/// An event, or a whole message.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Event<'a> {
    r#type: Option<&'a str>,
    index: Option<u64>,
    message: Option<&'a RawValue>,
    content_block: Option<&'a RawValue>,
    delta: Option<Content<'a>>,
    content: Option<Vec<&'a RawValue>>,
    stop_reason: Option<&'a str>,
    usage: Option<Counts>,
    error: Option<IgnoredAny>,
}

/// A block, or a delta of a block or of the message.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Content<'a> {
    r#type: Option<&'a str>,
    text: Option<Fragment<'a>>,
    thinking: Option<Fragment<'a>>,
    signature: Option<String>,
    id: Option<String>,
    name: Option<String>,
    input: Option<&'a RawValue>,
    partial_json: Option<Fragment<'a>>,
    stop_reason: Option<&'a str>,
}

/// Each count is a running total, and an event has only some of them.
#[derive(Default, Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens_details: Option<OutputDetails>,
}

#[derive(Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Decoder {
    blocks: Vec<Block>,
    /// Its `input_tokens` leaves out the cached ones, as the wire does.
    usage: Usage,
    finish: Option<Finish>,
}

struct Block {
    index: Option<u64>,
    joiner: Joiner,
    body: Body,
}

enum Body {
    Text(Range<usize>),
    Thinking {
        span: Range<usize>,
        signature: String,
    },
    Redacted(Json),
    /// `input` is what the block began with, until a delta comes.
    Call {
        position: usize,
        input: String,
    },
    Unknown,
}

impl Decode for Decoder {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        let is_known = name.starts_with("message") || name.starts_with("content_block");
        let Some(event) = parse_event::<Event>(data, is_known)? else { return Ok(()) };
        if event.error.is_some() {
            return Err(Rejection::of_event(data).into());
        }
        match (event.r#type.unwrap_or(name), event.message, event.content_block, event.delta) {
            ("message_start", Some(message), ..) => {
                self.count(serde_json::from_str::<Event>(message.get())?.usage);
            }
            ("content_block_start", _, Some(block), _) => self.start(event.index, block, draft)?,
            ("content_block_delta", .., Some(delta)) => self.extend(event.index, delta, draft)?,
            ("message_delta", .., delta) => {
                self.count(event.usage);
                if let Some(reason) = delta.and_then(|delta| delta.stop_reason) {
                    self.finish = Some(finish(reason)?);
                }
            }
            ("message_stop", ..) => {
                if let Some(finish) = self.finish {
                    draft.finish(finish);
                }
                draft.close()?;
            }
            _ => {}
        }
        Ok(())
    }

    fn document(&mut self, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        let message: Event = serde_json::from_str(json)?;
        if message.error.is_some() {
            return Err(Rejection::of_event(json).into());
        }
        for block in message.content.ok_or(Fault::NO_REPLY)? {
            self.start(None, block, draft)?;
        }
        self.count(message.usage);
        draft.finish(finish(message.stop_reason.unwrap_or_default())?);
        Ok(())
    }

    fn end(self, draft: &mut Draft) -> Result<(), Fault> {
        let mut parts = Vec::new();
        for block in self.blocks {
            parts.push(match block.body {
                Body::Text(span) => Part::new(Kind::Text, None).spanning(span),
                Body::Thinking { span, signature } => {
                    Part::new(Kind::Thinking, Some(Json::of(&signature)?)).spanning(span)
                }
                Body::Redacted(block) => Part::new(Kind::Item, Some(block)),
                Body::Call { position, input } => {
                    draft.extend_call(position, CallParts { arguments: &input, ..CallParts::default() })?;
                    Part::new(Kind::Call, None)
                }
                Body::Unknown => continue,
            });
        }
        if parts.iter().any(|part| part.kind.is_reasoning()) {
            draft.lay_out(Form::Messages, parts);
        }
        let cached = self.usage.cache_read_tokens.saturating_add(self.usage.cache_write_tokens);
        draft.usage(Usage { input_tokens: self.usage.input_tokens.saturating_add(cached), ..self.usage });
        Ok(())
    }
}

impl Decoder {
    fn start(&mut self, index: Option<u64>, json: &RawValue, draft: &mut Draft) -> Result<(), Fault> {
        let block: Content = serde_json::from_str(json.get())?;
        let (text, thinking) = (draft.reply().text.len(), draft.reply().thinking.len());
        let body = match block.r#type.unwrap_or_default() {
            "text" => Body::Text(text..text),
            "thinking" => Body::Thinking { span: thinking..thinking, signature: String::new() },
            "redacted_thinking" => Body::Redacted(Json::parse(json.get())?),
            "tool_use" => {
                let position = draft.calls().len();
                let (id, name) =
                    (block.id.as_deref().unwrap_or_default(), block.name.as_deref().unwrap_or_default());
                draft.extend_call(position, CallParts { id, name, ..CallParts::default() })?;
                // An empty object here is a placeholder. Kept, it would hide that the cap cut the call.
                let input = block.input.map(RawValue::get).filter(|input| *input != "{}" || index.is_none());
                Body::Call { position, input: input.unwrap_or_default().to_owned() }
            }
            _ => Body::Unknown,
        };
        draft.add_part(match &body {
            Body::Redacted(_) | Body::Call { .. } => json.get().len(),
            _ => 0,
        })?;
        self.blocks.push(Block { index, joiner: Joiner::default(), body });
        self.extend(index, block, draft)
    }

    fn extend(&mut self, index: Option<u64>, delta: Content, draft: &mut Draft) -> Result<(), Fault> {
        let Some(Block { joiner, body, .. }) = self.blocks.iter_mut().rfind(|block| block.index == index)
        else {
            // To skip it would be to drop part of the reply in silence.
            return Err(Fault::Garbled(serde::de::Error::custom(
                "a delta came for a block that had not begun",
            )));
        };
        match body {
            Body::Text(span) => {
                draft.text(&joiner.join(&delta.text.unwrap_or_default()))?;
                span.end = draft.reply().text.len();
            }
            Body::Thinking { span, signature } => {
                draft.thinking(&joiner.join(&delta.thinking.unwrap_or_default()))?;
                span.end = draft.reply().thinking.len();
                let more = delta.signature.unwrap_or_default();
                draft.count(more.len())?;
                signature.push_str(&more);
            }
            Body::Call { position, input } => {
                if let Some(json) = delta.partial_json.filter(|json| !json.is_empty()) {
                    input.clear();
                    draft.extend_call(
                        *position,
                        CallParts { arguments: &joiner.join(&json), ..CallParts::default() },
                    )?;
                }
            }
            Body::Redacted(_) | Body::Unknown => {}
        }
        Ok(())
    }

    fn count(&mut self, counts: Option<Counts>) {
        let (counts, usage) = (counts.unwrap_or_default(), &mut self.usage);
        let thinking = counts.output_tokens_details.and_then(|details| details.thinking_tokens);
        for (total, count) in [
            (&mut usage.input_tokens, counts.input_tokens),
            (&mut usage.output_tokens, counts.output_tokens),
            (&mut usage.cache_read_tokens, counts.cache_read_input_tokens),
            (&mut usage.cache_write_tokens, counts.cache_creation_input_tokens),
            (&mut usage.reasoning_tokens, thinking),
        ] {
            // Some servers end with zeros for what they reported at the start.
            *total = count.filter(|count| *count > 0).unwrap_or(*total);
        }
    }
}

fn finish(reason: &str) -> Result<Finish, Fault> {
    match reason {
        "max_tokens" | "model_context_window_exceeded" | "pause_turn" => Ok(Finish::Length),
        "refusal" => Ok(Finish::Refusal),
        "schema_enforcement_failed" => Err(Rejection::of_finish(reason).into()),
        _ => Ok(Finish::Stop),
    }
}
