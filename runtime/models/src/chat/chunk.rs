//! The JSON of an answer, borrowed from its event. Servers omit or null any field, so all are optional.

use omni_core::Json;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::fragment::Fragment;
use crate::reader::First;
use crate::usage::Counts;

#[derive(Deserialize)]
pub(super) struct Chunk<'a> {
    #[serde(borrow)]
    pub(super) choices: Option<First<Choice<'a>>>,
    pub(super) usage: Option<Counts>,
    pub(super) error: Option<IgnoredAny>,
    /// vLLM marks an error with `"object": "error"`.
    pub(super) object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Choice<'a> {
    #[serde(borrow)]
    pub(super) delta: Option<Delta<'a>>,
    /// Stands in for `delta` in an answer that is not streamed.
    pub(super) message: Option<&'a RawValue>,
    pub(super) finish_reason: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Delta<'a> {
    /// A string or, from Mistral, an array of blocks.
    pub(super) content: Option<&'a RawValue>,
    pub(super) refusal: Option<Fragment<'a>>,
    pub(super) reasoning_content: Option<Fragment<'a>>,
    pub(super) reasoning: Option<Fragment<'a>>,
    pub(super) reasoning_details: Option<Vec<&'a RawValue>>,
    pub(super) tool_calls: Option<Vec<CallDelta<'a>>>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct CallDelta<'a> {
    pub(super) index: Option<i64>,
    pub(super) id: Option<String>,
    pub(super) function: Option<Function<'a>>,
    /// Gemini's signature of the thinking behind the call.
    pub(super) extra_content: Option<Json>,
}

#[derive(Default, Deserialize)]
pub(super) struct Function<'a> {
    pub(super) name: Option<String>,
    /// A piece of JSON in a string or, from some servers, the object itself.
    #[serde(borrow)]
    pub(super) arguments: Option<&'a RawValue>,
}

/// One block of a `content` that is an array.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Block<'a> {
    pub(super) text: Option<Fragment<'a>>,
    /// More blocks, or a string.
    pub(super) thinking: Option<&'a RawValue>,
    pub(super) signature: Option<Json>,
}
