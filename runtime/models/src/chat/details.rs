//! Puts OpenRouter's `reasoning_details` together from their fragments.

use std::borrow::Cow;

use omni_core::Json;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::draft::Draft;
use crate::fault::Fault;
use crate::fragment::{Fragment, Joiner};
use crate::layout::{Finder, Kind, Part};

#[derive(Default)]
pub(super) struct Details {
    list: Vec<Detail>,
    joiner: Joiner,
}

enum Detail {
    Words(Head, String),
    /// An encrypted detail, or one of a type that we do not know. It comes whole.
    Whole(Json),
}

/// All of a detail but its words.
#[derive(Serialize)]
struct Head {
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Delta<'a> {
    #[serde(borrow, default)]
    r#type: Cow<'a, str>,
    index: Option<i64>,
    id: Option<String>,
    format: Option<String>,
    signature: Option<String>,
    text: Option<Fragment<'a>>,
    summary: Option<Fragment<'a>>,
}

const TEXT: &str = "reasoning.text";
const SUMMARY: &str = "reasoning.summary";

impl Head {
    /// A signature ends its detail, even where the next has the same index.
    fn is_continued_by(
        &self,
        r#type: &str,
        index: Option<i64>,
        words: &str,
        signature: &Option<String>,
    ) -> bool {
        let is_open = self.signature.is_none() || self.signature == *signature;
        (self.r#type, self.index) == (r#type, index) && (is_open || (signature.is_none() && words.is_empty()))
    }
}

impl Details {
    /// Takes a fragment. Its words are streamed only if `speak` is set, as they often come in `reasoning` too.
    pub(super) fn add(&mut self, json: &RawValue, speak: bool, draft: &mut Draft) -> Result<(), Fault> {
        let delta: Delta = serde_json::from_str(json.get())?;
        let (r#type, words) = match &*delta.r#type {
            TEXT => (TEXT, delta.text),
            SUMMARY => (SUMMARY, delta.summary),
            _ => {
                draft.add_part(json.get().len())?;
                self.list.push(Detail::Whole(Json::parse(json.get())?));
                return Ok(());
            }
        };
        let words = words.unwrap_or_default();
        let words = self.joiner.join(&words);
        let signature = delta.signature.filter(|signature| !signature.is_empty());
        if speak {
            draft.thinking(&words)?
        } else {
            draft.count(words.len())?
        }
        let tags = [&delta.id, &delta.format, &signature].into_iter().flatten().map(String::len).sum();
        match self.list.last_mut() {
            Some(Detail::Words(head, known))
                if head.is_continued_by(r#type, delta.index, &words, &signature) =>
            {
                draft.count(signature.as_ref().map_or(0, String::len))?;
                known.push_str(&words);
                head.id = head.id.take().or(delta.id);
                head.format = head.format.take().or(delta.format);
                head.signature = head.signature.take().or(signature);
            }
            _ => {
                draft.add_part(tags)?;
                let head = Head { r#type, index: delta.index, id: delta.id, format: delta.format, signature };
                self.list.push(Detail::Words(head, words.into_owned()));
            }
        }
        Ok(())
    }

    pub(super) fn into_parts(self, thinking: &str) -> Vec<Part<Json>> {
        let mut finder = Finder::new(thinking);
        let part = |detail| match detail {
            Detail::Whole(json) => Part::new(Kind::Item, Some(json)),
            Detail::Words(head, words) => {
                let kind = if head.r#type == SUMMARY { Kind::Summary } else { Kind::Thinking };
                finder.part(kind, &words, Json::of(&head).ok())
            }
        };
        self.list.into_iter().map(part).collect()
    }
}
