//! A request, in terms that are the same for every wire.

use std::collections::{BTreeMap, HashMap};

use omni_config::Wire;
use serde_json::Value;

use super::dialect::{self, WIRES};
use super::signatures::{Mark, Outline};

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// With its query.
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    /// As it was sent.
    pub body: String,
    pub model: String,
    /// Empty if there is none.
    pub system: String,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    pub turns: Vec<Turn>,
    /// Of messages and results, oldest first, each as a URL. Inline media is a data URL.
    pub media: Vec<String>,
    /// In lower case; `none` if thinking is turned off.
    pub effort: Option<String>,
    /// What older models take in place of an effort.
    pub thinking_budget: Option<u64>,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u64>,
    /// Of the assistant's turns, by their index.
    pub(super) outlines: BTreeMap<usize, Outline>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    /// One text block of the user's, or a message that has none.
    User(String),
    Assistant {
        text: String,
        thinking: String,
        calls: Vec<SentCall>,
    },
    Result {
        id: String,
        content: String,
    },
}

/// A call as the client sent it back.
#[derive(Clone, Debug, PartialEq)]
pub struct SentCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl SentCall {
    pub(super) fn new(id: &str, name: &str, arguments: &str) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }
}

impl Request {
    /// The wire that the path belongs to; Chat Completions if it is none's.
    pub fn wire(&self) -> Wire {
        WIRES.into_iter().find(|wire| dialect::of(*wire).serves(self.route())).unwrap_or(Wire::Chat)
    }

    /// The signatures and encrypted reasoning that came back, in order.
    pub fn signatures(&self) -> Vec<String> {
        self.outlines.values().flat_map(Outline::signatures).cloned().collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect("the body is JSON")
    }

    pub fn input_tokens(&self) -> u64 {
        tokens(self.body.len())
    }

    /// Everything that the user said, oldest first.
    pub fn users(&self) -> Vec<&str> {
        self.turns
            .iter()
            .filter_map(|turn| if let Turn::User(text) = turn { Some(&**text) } else { None })
            .collect()
    }

    pub fn last_user(&self) -> &str {
        self.users().pop().unwrap_or_default()
    }

    /// The contents of all tool results, oldest first.
    pub fn results(&self) -> Vec<&str> {
        let turns = self.turns.iter();
        turns
            .filter_map(|turn| if let Turn::Result { content, .. } = turn { Some(&**content) } else { None })
            .collect()
    }

    /// How many times the model has replied since the user last spoke.
    pub fn round(&self) -> usize {
        let since_user = self.turns.iter().rev().take_while(|turn| !matches!(turn, Turn::User(_)));
        since_user.filter(|turn| matches!(turn, Turn::Assistant { .. })).count()
    }
}

/// For the dialects, which read a request part by part.
impl Request {
    /// The path without its query.
    pub(super) fn route(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(super) fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    /// Adds a message of the user's.
    pub(super) fn hear(&mut self, texts: Vec<String>) {
        if texts.is_empty() {
            self.turns.push(Turn::User(String::new()));
        }
        self.turns.extend(texts.into_iter().map(Turn::User));
    }

    pub(super) fn open_assistant_turn(&mut self) {
        self.turns.push(Turn::Assistant { text: String::new(), thinking: String::new(), calls: Vec::new() });
    }

    /// Adds reasoning, which has no `text` if it is redacted.
    pub(super) fn think(&mut self, text: Option<&str>, signature: Option<&str>) {
        let (_, thinking, _, outline) = self.assistant_turn();
        thinking.extend(text);
        if let Some(signature) = signature {
            outline.push(Mark::thought(signature, text));
        }
    }

    pub(super) fn say(&mut self, words: &str, signature: Option<&str>) {
        let (text, _, _, outline) = self.assistant_turn();
        text.push_str(words);
        outline.text(words, signature);
    }

    pub(super) fn call(&mut self, call: SentCall, signature: Option<&str>) {
        let (_, _, calls, outline) = self.assistant_turn();
        calls.push(call);
        outline.push(Mark::Call { signature: signature.map(Into::into) });
    }

    pub(super) fn ends_in_signed_turn(&self) -> bool {
        let last = self.outlines.last_key_value();
        last.is_some_and(|(turn, outline)| {
            turn + 1 == self.turns.len() && outline.signatures().next().is_some()
        })
    }

    /// The text, thinking, calls and outline of the last turn, which is first made an assistant's if it is not.
    fn assistant_turn(&mut self) -> (&mut String, &mut String, &mut Vec<SentCall>, &mut Outline) {
        if !matches!(self.turns.last(), Some(Turn::Assistant { .. })) {
            self.open_assistant_turn();
        }
        let outline = self.outlines.entry(self.turns.len() - 1).or_default();
        let Some(Turn::Assistant { text, thinking, calls }) = self.turns.last_mut() else { unreachable!() };
        (text, thinking, calls, outline)
    }
}

pub(super) fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}
