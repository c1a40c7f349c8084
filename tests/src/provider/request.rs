//! A request, in terms that are the same for every wire.

use std::collections::HashMap;

use serde_json::Value;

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
}

#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    User(String),
    Assistant { text: String, thinking: String, calls: Vec<SentCall> },
    Result { id: String, content: String },
}

/// A call as the client sent it back.
#[derive(Clone, Debug, PartialEq)]
pub struct SentCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Request {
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

pub(super) fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}
