//! The JSON of an answer, borrowed from its event. Servers omit or null any field, so all are optional.

use std::fmt;
use std::marker::PhantomData;

use omni_core::{Json, Usage};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::fragment::Fragment;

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
    pub(super) content: Option<Fragment<'a>>,
    pub(super) refusal: Option<Fragment<'a>>,
    pub(super) reasoning_content: Option<Fragment<'a>>,
    pub(super) reasoning: Option<Fragment<'a>>,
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

#[derive(Deserialize)]
pub(super) struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        let input = counts.prompt_tokens_details.unwrap_or_default();
        let output = counts.completion_tokens_details.unwrap_or_default();
        // Some servers count reasoning in the total alone.
        let rest =
            counts.total_tokens.zip(counts.prompt_tokens).map(|(all, input)| all.saturating_sub(input));
        Self {
            input_tokens: counts.prompt_tokens.unwrap_or(0),
            output_tokens: counts.completion_tokens.max(rest).unwrap_or(0),
            cache_read_tokens: input.cached_tokens.unwrap_or(0),
            cache_write_tokens: input.cache_write_tokens.unwrap_or(0),
            reasoning_tokens: output.reasoning_tokens.unwrap_or(0),
        }
    }
}

/// The first item of an array, read without allocating.
pub(super) struct First<T>(pub(super) Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for First<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = First<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an array")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<First<T>, A::Error> {
                let first = items.next_element()?;
                while items.next_element::<IgnoredAny>()?.is_some() {}
                Ok(First(first))
            }
        }

        deserializer.deserialize_seq(Items(PhantomData))
    }
}
