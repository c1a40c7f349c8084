//! Exact token counts, which are taken only near the end of a window.

use std::sync::Arc;

use omni_core::machine::{History, estimate_tokens};
use omni_core::{Message, Prefix, Text};

/// The tokenizer is slow on long runs of one character, and panics on very long ones.
const SLICE_BYTES: usize = 1024;
/// For the roles, ids and punctuation around each message and call.
const FRAME_TOKENS: u64 = 12;

/// The tokens of a request's parts, in the provider's own measure as far as that is known.
pub(super) struct Sizes {
    pub prefix: u64,
    messages: Vec<u64>,
    total: u64,
    /// The provider's last count over ours of the same text.
    scale: f64,
}

impl Sizes {
    pub(super) async fn measure(prefix: Arc<Prefix>, history: History) -> Self {
        let measured = tokio::task::spawn_blocking(move || Self::of_request(&prefix, &history)).await;
        measured.unwrap_or_else(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and nobody is waiting for this.
            Err(_) => Self { prefix: 0, messages: Vec::new(), total: 0, scale: 1.0 },
        })
    }

    fn of_request(prefix: &Prefix, history: &History) -> Self {
        let tools = prefix.tools.iter();
        let tools = tools.map(|tool| {
            FRAME_TOKENS
                + count(&tool.name)
                + count(&tool.description.decode())
                + count(tool.parameters.as_str())
        });
        let prefix = count(&prefix.system.decode()) + tools.sum::<u64>();
        let messages: Vec<u64> = history.messages.iter().map(count_message).collect();
        let scale = history.counted.map_or(1.0, |(length, theirs)| {
            let ours = prefix + messages.iter().take(length).sum::<u64>();
            (theirs as f64 / ours.max(1) as f64).clamp(0.5, 4.0)
        });
        let mut sizes = Self { prefix: 0, messages: Vec::new(), total: 0, scale };
        sizes.prefix = sizes.scaled(prefix);
        sizes.messages = messages.into_iter().map(|tokens| sizes.scaled(tokens)).collect();
        sizes.total = sizes.prefix + sizes.from(0);
        sizes
    }

    pub(super) fn total(&self) -> u64 {
        self.total
    }

    pub(super) fn of(&self, position: usize) -> u64 {
        self.messages.get(position).copied().unwrap_or(0)
    }

    /// The messages from `position` on.
    pub(super) fn from(&self, position: usize) -> u64 {
        self.messages.iter().skip(position).sum()
    }

    pub(super) fn of_text(&self, text: &str) -> u64 {
        self.scaled(FRAME_TOKENS + count(text))
    }

    pub(super) fn replace(&mut self, position: usize, content: &Text) {
        let tokens = self.of_text(&content.decode());
        if let Some(old) = self.messages.get_mut(position) {
            self.total = self.total - std::mem::replace(old, tokens) + tokens;
        }
    }

    fn scaled(&self, tokens: u64) -> u64 {
        (tokens as f64 * self.scale).ceil() as u64
    }
}

fn count_message(message: &Message) -> u64 {
    let text = match message {
        Message::User(content) => content.texts().map(|text| count(&text.decode())).sum(),
        Message::Assistant(reply) => {
            let calls = reply
                .calls
                .iter()
                .map(|call| FRAME_TOKENS + count(&call.name) + count(call.arguments.as_str()));
            count(&reply.text.decode()) + count(&reply.thinking.decode()) + calls.sum::<u64>()
        }
        Message::Tool(result) => count(&result.content.decode()),
    };
    FRAME_TOKENS + text + message.media().map(|media| estimate_tokens(media.size())).sum::<u64>()
}

fn count(mut text: &str) -> u64 {
    let mut tokens = 0;
    while !text.is_empty() {
        let (slice, rest) = text.split_at(text.floor_char_boundary(SLICE_BYTES));
        tokens += tiktoken_rs::cl100k_base_singleton().encode_ordinary(slice).len() as u64;
        text = rest;
    }
    tokens
}
