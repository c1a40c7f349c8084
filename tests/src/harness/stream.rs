//! Reads server-sent events as a client would.

use reqwest::{RequestBuilder, Response};
use serde_json::Value;

use super::soon;

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub id: Option<String>,
    /// The event's `type`, or `:` for a comment.
    pub kind: String,
    pub data: Value,
}

pub struct Stream {
    response: Response,
    unread: Vec<u8>,
}

impl Stream {
    /// The request must answer 200.
    pub async fn open(request: RequestBuilder) -> Self {
        let response = soon(request.send()).await.expect("a response");
        if response.status() != 200 {
            panic!("{}: {:?}", response.status(), response.text().await);
        }
        Self { response, unread: Vec::new() }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// `None` once the stream has ended or broken.
    pub async fn next(&mut self) -> Option<Frame> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let frame: Vec<u8> = self.unread.drain(..end + 2).collect();
                return Some(Frame::parse(str::from_utf8(&frame).expect("UTF-8")));
            }
            self.unread.extend(soon(self.response.chunk()).await.ok()??);
        }
    }

    /// The frames up to and including the first of this kind, which must come.
    pub async fn until(&mut self, kind: &str) -> Vec<Frame> {
        let mut frames: Vec<Frame> = Vec::new();
        while frames.last().is_none_or(|frame| frame.kind != kind) {
            let frame = self.next().await;
            frames.push(frame.unwrap_or_else(|| panic!("no {kind} in {frames:#?}")));
        }
        frames
    }

    pub async fn rest(mut self) -> Vec<Frame> {
        let mut frames = Vec::new();
        while let Some(frame) = self.next().await {
            frames.push(frame);
        }
        frames
    }
}

impl Frame {
    fn parse(frame: &str) -> Self {
        let field = |name: &str| frame.lines().find_map(|line| line.strip_prefix(name));
        let Some(data) = field("data: ") else {
            return Self { id: None, kind: ":".into(), data: Value::Null };
        };
        let mut event: Value = serde_json::from_str(data).expect("one line of JSON");
        let kind = event["type"].as_str().expect("a type").to_owned();
        Self { id: field("id: ").map(str::to_owned), kind, data: event["data"].take() }
    }
}

pub fn kinds_of(frames: &[Frame]) -> Vec<&str> {
    frames.iter().map(|frame| frame.kind.as_str()).collect()
}

/// The text that a client which obeys `discard` is left with.
pub fn text_of(frames: &[Frame]) -> String {
    let (mut text, mut step_start) = (String::new(), 0);
    for Frame { kind, data, .. } in frames {
        match kind.as_str() {
            "step" => step_start = text.len(),
            "content" => text += data["delta"].as_str().expect("a delta"),
            "discard" => text.truncate(if data["step"] == 0 { 0 } else { step_start }),
            _ => {}
        }
    }
    text
}
