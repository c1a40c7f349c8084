//! SmolLM2's markup for tool calls: `<tool_call>[{"name": …, "arguments": {…}}, …]</tool_call>`.

use omni_core::RawCall;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";

/// The markup for calls, each a name and its arguments in JSON.
pub(crate) fn render<'a>(calls: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let call = |(name, arguments)| format!(r#"{{"name": {}, "arguments": {arguments}}}"#, Value::from(name));
    format!("{OPEN}[{}]{CLOSE}", calls.into_iter().map(call).collect::<Vec<_>>().join(", "))
}

/// The distinct calls in the text between the tags. Malformed text gives one call with no name.
pub(crate) fn parse(markup: &str) -> Vec<RawCall> {
    #[derive(Deserialize)]
    struct Call<'a> {
        name: String,
        #[serde(borrow)]
        arguments: Option<&'a RawValue>,
    }

    let markup = markup.trim();
    if markup.is_empty() {
        return Vec::new();
    }
    let parsed = serde_json::from_str::<Vec<Call>>(markup)
        .or_else(|_| serde_json::from_str(markup).map(|call| vec![call]));
    let Ok(parsed) = parsed else {
        return vec![RawCall { arguments: markup.into(), ..RawCall::default() }];
    };
    let mut calls = Vec::new();
    for Call { name, arguments } in parsed {
        let call =
            RawCall { name, arguments: arguments.map_or("{}", RawValue::get).into(), ..RawCall::default() };
        if !calls.contains(&call) {
            calls.push(call);
        }
    }
    calls
}

/// Separates prose from markup in text that arrives in pieces.
#[derive(Default)]
pub(crate) struct Scanner {
    /// Markup so far when `inside`, and otherwise what may yet become an opening tag.
    held: String,
    inside: bool,
    first_closed: Option<String>,
}

impl Scanner {
    /// Returns the text that is now known to be prose.
    pub(crate) fn push(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        let mut prose = String::new();
        while let Some((before, after)) = self.held.split_once(if self.inside { CLOSE } else { OPEN }) {
            if self.inside {
                self.first_closed.get_or_insert_with(|| before.to_owned());
            } else {
                prose.push_str(before);
            }
            self.held = after.to_owned();
            self.inside = !self.inside;
        }
        if !self.inside {
            let undecided = self.held.rfind('<').filter(|&at| OPEN.starts_with(&self.held[at..]));
            prose.extend(self.held.drain(..undecided.unwrap_or(self.held.len())));
        }
        prose
    }

    pub(crate) fn has_closed(&self) -> bool {
        self.first_closed.is_some()
    }

    /// What follows the first opening tag, up to its closing tag if it has one.
    pub(crate) fn markup(&self) -> &str {
        self.first_closed.as_deref().unwrap_or(if self.inside { &self.held } else { "" })
    }

    /// The prose that is still held back when the text ends.
    pub(crate) fn rest(&self) -> &str {
        if self.inside { "" } else { &self.held }
    }
}
