//! The bytes of a request that a provider's cache compares.

use std::collections::HashMap;

use omni_config::Wire;
use serde_json::value::RawValue;

use super::Request;

type Object<'a> = HashMap<&'a str, &'a RawValue>;

impl Request {
    /// The tools, the system prompt and each message, byte for byte but without cache marks. Where a wire joins
    /// the messages of one role, each block is listed with its role.
    pub fn prompt(&self) -> Vec<String> {
        let (system, messages, blocks) = match self.wire() {
            Wire::Chat => ("system", "messages", None),
            Wire::Messages => ("system", "messages", Some("content")),
            Wire::Responses => ("instructions", "input", None),
            Wire::Gemini => ("systemInstruction", "contents", Some("parts")),
        };
        let (body, _) = without_cache_marks(&self.body);
        let body: Object = serde_json::from_str(&body).expect("the body is an object");
        let field = |name| body.get(name).map(|value| items(value)).unwrap_or_default();

        let mut prompt = vec![field("tools").join(","), field(system).join(",")];
        for message in field(messages) {
            let Some(blocks) = blocks else {
                prompt.push(message);
                continue;
            };
            let message: Object = serde_json::from_str(&message).expect("a message is an object");
            let role = message.get("role").map_or("", |role| role.get());
            prompt.extend(items(message[blocks]).iter().map(|block| format!("{role} {block}")));
        }
        prompt
    }

    /// How many `cache_control` marks the body has.
    pub fn cache_marks(&self) -> usize {
        without_cache_marks(&self.body).1
    }
}

/// The items of a list, or else the one value. A text block is the same as the string that is short for it.
fn items(value: &RawValue) -> Vec<String> {
    let item = |item: &RawValue| match serde_json::from_str::<Object>(item.get()) {
        Ok(block) if block.len() == 2 && block.get("type").is_some_and(|it| it.get() == r#""text""#) => {
            block["text"].to_string()
        }
        _ => item.to_string(),
    };
    serde_json::from_str(value.get()).unwrap_or(vec![value]).into_iter().map(item).collect()
}

/// Works on the text, since parsing would hide changes of order and spelling. Inside a string, the quotes of
/// the field's name would be escaped.
fn without_cache_marks(body: &str) -> (String, usize) {
    const FIELD: &str = r#""cache_control":"#;
    let mut pieces = body.split(FIELD);
    let (mut rest, mut marks) = (pieces.next().unwrap_or_default().to_owned(), 0);
    for piece in pieces {
        match piece.split_once('}').filter(|(mark, _)| mark.contains(r#""ephemeral""#)) {
            Some((_, after)) => {
                marks += 1;
                if rest.ends_with(',') {
                    rest.pop();
                    rest += after;
                } else {
                    rest += after.trim_start_matches(',');
                }
            }
            None => rest.extend([FIELD, piece]),
        }
    }
    (rest, marks)
}
