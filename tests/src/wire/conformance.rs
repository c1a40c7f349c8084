//! What every wire must do. Each test is written once, and runs on all four.

/// Makes a test for each wire of each of these functions.
macro_rules! on_every_wire {
    ($($test:ident),+ $(,)?) => {
        on_every_wire!(chat, Chat: $($test)+);
        on_every_wire!(messages, Messages: $($test)+);
        on_every_wire!(responses, Responses: $($test)+);
        on_every_wire!(gemini, Gemini: $($test)+);
    };
    ($module:ident, $wire:ident: $($test:ident)+) => {
        mod $module {
            $(#[tokio::test]
            async fn $test() {
                super::$test(omni_config::Wire::$wire).await;
            })+
        }
    };
}

mod failures;
mod history;
mod replies;
mod requests;

use std::sync::Arc;

use omni_config::{Endpoint, Wire};
use omni_core::{
    AssistantMessage, CallId, Deltas, Json, Message, Model, ModelError, ModelRequest, Prefix, RawCall, Reply,
    ToolCall, ToolMessage, ToolSpec,
};
use omni_models::Provider;
use parking_lot::Mutex;
use serde_json::json;

use super::hello;
use crate::provider::{Request, Server, Step};

/// The distance between the cuts in one delivery of a stream. As many deliveries put a cut at every byte.
const STRIDE: usize = 61;

fn server(wire: Wire, steps: impl IntoIterator<Item = Step>) -> Server {
    Server::builder().wire(wire).script(steps)
}

/// The text and the thinking that were passed on as they came.
#[derive(Default)]
struct Heard(Mutex<(String, String)>);

impl Deltas for Heard {
    fn text(&self, delta: &str) {
        self.0.lock().0 += delta;
    }

    fn thinking(&self, delta: &str) {
        self.0.lock().1 += delta;
    }
}

/// What becomes of `step`. Whatever that is, it is the same however the stream is cut into pieces, and it leaves
/// the provider usable.
pub(super) async fn outcome(wire: Wire, step: Step) -> Result<Reply, ModelError> {
    outcome_when_cut(wire, step, STRIDE).await
}

async fn outcome_when_cut(wire: Wire, step: Step, stride: usize) -> Result<Reply, ModelError> {
    let server = server(wire, []);
    let provider = Provider::new(server.endpoint()).unwrap();
    let play = async |step| {
        server.push(step);
        let heard = Heard::default();
        let outcome = provider.reply(hello(), &heard).await;
        if let Ok(Reply { text, thinking, .. }) = &outcome {
            assert_eq!(heard.0.into_inner(), (text.clone(), thinking.clone()));
        }
        outcome
    };

    let whole = play(step.clone()).await;
    assert_eq!(server.requests()[0].wire(), wire);
    if let Some(stream) = step.stream(&server.requests()[0]) {
        assert_eq!(play(Step::bytes([&*stream]).bytewise()).await, whole, "byte by byte");
        for first in 0..stride.min(stream.len()) {
            let (head, rest) = stream.split_at(first);
            let pieces = [head].into_iter().chain(rest.chunks(stride));
            assert_eq!(play(Step::bytes(pieces)).await, whole, "cut at byte {first}");
        }
    }
    assert_eq!(play(Step::text("Still here")).await.unwrap().text, "Still here");
    server.assert_finished();
    whole
}

/// A conversation with tools, kept as an agent keeps it.
struct Talk {
    server: Server,
    provider: Provider,
    request: ModelRequest,
}

impl Talk {
    fn new(wire: Wire) -> Self {
        Self::with(wire, |_| {})
    }

    fn with(wire: Wire, change: impl FnOnce(&mut Endpoint)) -> Self {
        let server = server(wire, []);
        let mut endpoint = server.endpoint();
        change(&mut endpoint);
        let request = ModelRequest { prefix: prefix("Be brief."), ..hello() };
        Self { server, provider: Provider::new(endpoint).unwrap(), request }
    }

    fn messages(&mut self) -> &mut Vec<Message> {
        Arc::make_mut(&mut self.request.messages)
    }

    fn say(&mut self, text: &str) {
        self.messages().push(Message::User(text.into()));
    }

    /// Has `step` answer, adds the reply and its calls' results to the history, and returns what was sent.
    /// The result of a call is its arguments.
    async fn round(&mut self, step: Step) -> Arc<Request> {
        self.server.push(step);
        let reply = self.provider.reply(self.request.clone(), &()).await.unwrap();
        let position = self.request.messages.len() as u64;
        let stored = |(index, call): (usize, RawCall)| ToolCall {
            id: CallId::of(position, index),
            provider_id: (!call.id.is_empty()).then(|| call.id.into()),
            name: call.name,
            arguments: Json::parse(&call.arguments).unwrap_or_else(|_| Json::empty_object()),
            opaque: call.opaque,
        };
        let calls: Vec<_> = reply.calls.into_iter().enumerate().map(stored).collect();
        let results =
            calls.clone().into_iter().map(|ToolCall { id, provider_id, name, arguments, .. }| {
                let content = arguments.as_str().into();
                Message::Tool(ToolMessage {
                    id,
                    provider_id,
                    name,
                    success: true,
                    content,
                    media: Vec::new(),
                })
            });
        let assistant = AssistantMessage {
            model: self.provider.info().name.clone(),
            text: reply.text.into(),
            thinking: reply.thinking.into(),
            calls,
            opaque: reply.opaque,
        };
        self.messages().extend([Message::Assistant(assistant)].into_iter().chain(results));
        self.server.requests().pop().unwrap()
    }

    async fn finish(&mut self) -> Arc<Request> {
        self.round(Step::text("Done")).await
    }
}

fn prefix(system: &str) -> Arc<Prefix> {
    let tool = |name: &str, parameters| ToolSpec {
        name: name.into(),
        description: format!("Does \"{name}\".").into(),
        parameters: Json::of(&parameters).unwrap(),
    };
    let path = json!({"type": "object", "properties": {"path": {"type": ["string", "null"]}}});
    Arc::new(Prefix::new(system.into(), vec![tool("read", path), tool("ls", json!({"type": "object"}))]))
}
