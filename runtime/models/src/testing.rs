//! What the tests of all wires share.

use std::sync::{Arc, Mutex};

use omni_config::{Endpoint, Wire};
use omni_core::{
    AssistantMessage, Block, CallId, Content, Deltas, Json, Media, MediaKind, MediaSource, Message,
    ModelOptions, ModelRequest, Prefix, RawCall, Reply, SessionId, ToolCall, ToolMessage, ToolSpec,
};
use serde_json::{Value, json};

use crate::fault::{Fault, Reason};
use crate::plan::Plan;
use crate::profile::Profile;
use crate::reader::{Decode, Reader};
use crate::wire;

pub(crate) const WIRES: [Wire; 4] = [Wire::Chat, Wire::Messages, Wire::Responses, Wire::Gemini];

/// The text and the thinking that were streamed.
#[derive(Default)]
struct Seen(Mutex<(String, String)>);

impl Deltas for Seen {
    fn text(&self, delta: &str) {
        self.0.lock().unwrap().0 += delta;
    }

    fn thinking(&self, delta: &str) {
        self.0.lock().unwrap().1 += delta;
    }
}

pub(crate) fn read<'a, D: Decode>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Reply, Fault> {
    let seen = Seen::default();
    let mut reader = Reader::<D>::new(false, &seen);
    for piece in pieces {
        reader.feed(piece)?;
    }
    let reply = reader.end()?;
    assert_eq!(*seen.0.lock().unwrap(), (reply.text.clone(), reply.thinking.clone()));
    Ok(reply)
}

/// Decodes `body` whole, a byte at a time, and cut in two at every byte. All must agree.
pub(crate) fn decode<D: Decode>(body: &str) -> Result<Reply, Fault> {
    let bytes = body.as_bytes();
    let whole = read::<D>([bytes]);
    let expected = format!("{whole:?}");
    assert_eq!(format!("{:?}", read::<D>(bytes.chunks(1))), expected);
    for cut in 0..bytes.len() {
        assert_eq!(format!("{:?}", read::<D>([&bytes[..cut], &bytes[cut..]])), expected, "cut at {cut}");
    }
    whole
}

pub(crate) fn event(data: Value) -> String {
    format!("data: {data}\n\n")
}

/// Each call as `id name arguments`.
pub(crate) fn calls_of(reply: &Reply) -> Vec<String> {
    reply.calls.iter().map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect()
}

/// Events that are named after their `type`.
pub(crate) fn named(events: &[Value]) -> String {
    events.iter().map(|data| format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap())).collect()
}

pub(crate) fn reason(result: Result<Reply, Fault>) -> Reason {
    match result {
        Err(Fault::Rejected(rejection)) => rejection.reason,
        other => panic!("{other:?}"),
    }
}

/// `name` is `provider/model`.
pub(crate) fn endpoint(wire: Wire, name: &str) -> Endpoint {
    let (provider, model) = name.split_once('/').unwrap();
    Endpoint::new(wire, provider, model, "http://127.0.0.1/v1")
}

/// A request with a system prompt and the tool `f`.
pub(crate) fn request(messages: Vec<Message>) -> ModelRequest {
    let tool =
        ToolSpec { name: "f".into(), description: "d".into(), parameters: json!({"type": "object"}).into() };
    ModelRequest::new(
        SessionId::from_number(1),
        Arc::new(Prefix::new("Be brief.".into(), vec![tool])),
        messages,
    )
}

pub(crate) fn asking(options: ModelOptions) -> ModelRequest {
    ModelRequest { options: options.into(), ..request(vec![user("hi")]) }
}

pub(crate) fn bytes(endpoint: &Endpoint, request: &ModelRequest) -> String {
    let body = wire::encode(&Plan::new(&Profile::new(endpoint).unwrap(), request).unwrap());
    assert_eq!(body.len(), body.capacity());
    String::from_utf8(body).unwrap()
}

pub(crate) fn encode(endpoint: &Endpoint, request: &ModelRequest) -> Value {
    serde_json::from_str(&bytes(endpoint, request)).unwrap()
}

pub(crate) fn user(text: &str) -> Message {
    Message::User(text.into())
}

pub(crate) fn showing(media: impl IntoIterator<Item = Media>) -> Message {
    Message::User(Content(media.into_iter().map(Block::Media).collect()))
}

pub(crate) fn data(kind: MediaKind, media_type: &str) -> Media {
    Media { kind, source: MediaSource::Data { media_type: media_type.into(), base64: "AAAA".into() } }
}

pub(crate) fn link(kind: MediaKind, url: &str) -> Media {
    Media { kind, source: MediaSource::Url(url.into()) }
}

/// A reply that calls `f` once with each of `ids`.
pub(crate) fn calling(ids: &[&str]) -> Reply {
    let call =
        |id: &&str| RawCall { id: (*id).into(), name: "f".into(), arguments: "{}".into(), opaque: None };
    Reply { calls: ids.iter().map(call).collect(), ..Reply::default() }
}

/// `reply` as `model` wrote it in `step`, followed by a result of `ok` for each call.
pub(crate) fn round(model: &str, step: u64, reply: Reply) -> Vec<Message> {
    let call = |(index, raw): (usize, RawCall)| ToolCall {
        id: CallId::of(step, index),
        provider_id: (!raw.id.is_empty()).then(|| raw.id.into()),
        name: raw.name,
        arguments: Json::parse(&raw.arguments).unwrap_or_else(|_| Json::empty_object()),
        opaque: raw.opaque,
    };
    let calls: Vec<_> = reply.calls.into_iter().enumerate().map(call).collect();
    let results = calls.clone().into_iter().map(|ToolCall { id, provider_id, name, .. }| {
        Message::Tool(ToolMessage {
            id,
            provider_id,
            name,
            success: true,
            content: "ok".into(),
            media: Vec::new(),
        })
    });
    let (text, thinking) = (reply.text.into(), reply.thinking.into());
    let said = AssistantMessage { model: model.into(), text, thinking, calls, opaque: reply.opaque };
    [Message::Assistant(said)].into_iter().chain(results).collect()
}

/// The request that follows `reply`, which `model` wrote.
pub(crate) fn after(model: &str, reply: &Reply) -> ModelRequest {
    request([vec![user("hi")], round(model, 1, reply.clone())].concat())
}

/// A request in which another model made two calls. The first failed with an image and no text.
pub(crate) fn with_image_result(image: Media) -> ModelRequest {
    let mut messages = [vec![user("hi")], round("other/model", 1, calling(&["a", ""]))].concat();
    if let Message::Tool(result) = &mut messages[2] {
        (result.success, result.content, result.media) = (false, "".into(), vec![image]);
    }
    request(messages)
}
