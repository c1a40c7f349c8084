//! The JSON of an answer, borrowed from its event.

use omni_core::Json;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::usage::Counts;

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Event<'a> {
    pub(super) r#type: Option<&'a str>,
    pub(super) output_index: Option<usize>,
    pub(super) item_id: Option<&'a RawValue>,
    pub(super) summary_index: Option<u64>,
    /// A string in the events that we read, but not in all.
    pub(super) delta: Option<&'a RawValue>,
    pub(super) item: Option<&'a RawValue>,
    pub(super) response: Option<&'a RawValue>,
    pub(super) error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Response<'a> {
    pub(super) status: Option<&'a str>,
    pub(super) output: Option<Vec<&'a RawValue>>,
    pub(super) usage: Option<Counts>,
    pub(super) error: Option<&'a RawValue>,
    pub(super) incomplete_details: Option<Incomplete<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Incomplete<'a> {
    pub(super) reason: Option<&'a str>,
}

/// Read first, since an item of an unknown type may use the other names in its own way.
#[derive(Deserialize)]
pub(super) struct Typed<'a> {
    pub(super) r#type: Option<&'a str>,
}

#[derive(Deserialize)]
pub(super) struct Item {
    pub(super) id: Option<Json>,
    pub(super) call_id: Option<String>,
    pub(super) name: Option<String>,
    pub(super) arguments: Option<String>,
    pub(super) phase: Option<Json>,
    pub(super) encrypted_content: Option<Json>,
    pub(super) summary: Option<Vec<Words>>,
    pub(super) content: Option<Vec<Words>>,
}

#[derive(Deserialize)]
pub(super) struct Words {
    #[serde(default)]
    pub(super) text: String,
    pub(super) refusal: Option<String>,
}
