//! Reads an answer. Each event is a whole response that holds the new parts, and none says that it is the last.

use omni_core::{Finish, Json, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::draft::{CallParts, Draft};
use crate::fault::{Fault, Rejection};
use crate::fragment::{Fragment, Joiner};
use crate::layout::{Form, Kind, Part};
use crate::reader::{Decode, First, parse_event};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
struct Response<'a> {
    candidates: Option<First<Candidate<'a>>>,
    prompt_feedback: Option<Feedback>,
    usage_metadata: Option<Counts>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
struct Candidate<'a> {
    content: Option<Content<'a>>,
    finish_reason: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Content<'a> {
    parts: Option<Vec<NewPart<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
struct NewPart<'a> {
    text: Option<Fragment<'a>>,
    thought: Option<bool>,
    thought_signature: Option<Json>,
    function_call: Option<Call<'a>>,
}

#[derive(Deserialize)]
struct Call<'a> {
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Counts {
    prompt_token_count: u64,
    tool_use_prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

#[derive(Default)]
pub(crate) struct Decoder {
    parts: Vec<Part<Json>>,
    text: Joiner,
    thinking: Joiner,
}

impl Decode for Decoder {
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        match parse_event(data, name == "message")? {
            Some(response) => self.response(response, data, draft),
            None => Ok(()),
        }
    }

    fn document(&mut self, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        let response: Response = serde_json::from_str(json)?;
        if response.candidates.is_none() && response.prompt_feedback.is_none() && response.error.is_none() {
            return Err(Fault::NO_REPLY);
        }
        self.response(response, json, draft)
    }

    fn end(self, draft: &mut Draft) -> Result<(), Fault> {
        if self.parts.iter().any(|part| part.seal.is_some()) {
            draft.lay_out(Form::Gemini, self.parts);
        }
        Ok(())
    }
}

impl Decoder {
    fn response(&mut self, response: Response, json: &str, draft: &mut Draft) -> Result<(), Fault> {
        if response.error.is_some() {
            return Err(Rejection::of_event(json).into());
        }
        if let Some(counts) = response.usage_metadata.filter(|counts| counts.prompt_token_count > 0) {
            draft.usage(Usage {
                input_tokens: counts.prompt_token_count.saturating_add(counts.tool_use_prompt_token_count),
                output_tokens: counts.candidates_token_count.saturating_add(counts.thoughts_token_count),
                cache_read_tokens: counts.cached_content_token_count,
                cache_write_tokens: 0,
                reasoning_tokens: counts.thoughts_token_count,
            });
        }
        if response.prompt_feedback.is_some_and(|feedback| feedback.block_reason.is_some()) {
            draft.finish(Finish::Refusal);
        }
        let Some(First(Some(candidate))) = response.candidates else { return Ok(()) };
        for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            self.part(part, draft)?;
        }
        match candidate.finish_reason {
            None | Some("" | "FINISH_REASON_UNSPECIFIED") => {}
            Some(reason) => draft.finish(finish(reason)?),
        }
        Ok(())
    }

    /// A signature must go back on the very part that it came on, so only unsigned text is merged.
    fn part(&mut self, new: NewPart, draft: &mut Draft) -> Result<(), Fault> {
        let (seal, words) = (new.thought_signature, new.text.unwrap_or_default());
        let part = if let Some(call) = new.function_call {
            let (id, name) = (&call.id.unwrap_or_default(), &call.name.unwrap_or_default());
            let arguments = call.args.map_or("{}", RawValue::get);
            draft.extend_call(draft.calls().len(), CallParts { id, name, arguments, opaque: None })?;
            Part::new(Kind::Call, seal)
        } else if new.thought == Some(true) {
            let from = draft.reply().thinking.len();
            draft.thinking(&self.thinking.join(&words))?;
            if seal.is_none() {
                return Ok(());
            }
            Part::new(Kind::Thinking, seal).spanning(from..draft.reply().thinking.len())
        } else {
            let from = draft.reply().text.len();
            draft.text(&self.text.join(&words))?;
            let to = draft.reply().text.len();
            match self.parts.last_mut() {
                _ if seal.is_none() && from == to => return Ok(()),
                Some(last) if seal.is_none() && last.kind == Kind::Text && last.seal.is_none() => {
                    last.to = Some(to);
                    return Ok(());
                }
                _ => Part::new(Kind::Text, seal).spanning(from..to),
            }
        };
        draft.add_part(part.seal.as_ref().map_or(0, |seal| seal.as_str().len()))?;
        self.parts.push(part);
        Ok(())
    }
}

fn finish(reason: &str) -> Result<Finish, Fault> {
    match reason {
        "STOP" => Ok(Finish::Stop),
        "MAX_TOKENS" | "CONTINUATION" => Ok(Finish::Length),
        "SAFETY"
        | "RECITATION"
        | "LANGUAGE"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "MODEL_ARMOR"
        | "IMAGE_SAFETY"
        | "IMAGE_PROHIBITED_CONTENT"
        | "IMAGE_RECITATION"
        | "ESCALATION"
        | "PUP_LIMITED_DISABLED" => Ok(Finish::Refusal),
        // The API has one name for success, and adds new ones for failures, such as MALFORMED_FUNCTION_CALL.
        _ => Err(Rejection::of_finish(reason).into()),
    }
}
