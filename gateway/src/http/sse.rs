//! A run as server-sent events. The connection's own task reads the run, so a stream has no task and no queue.

use std::convert::Infallible;
use std::io::Write;
use std::pin::Pin;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use omni_agent::{Code, Event, Run};
use tokio::time::{Instant, Sleep, sleep, sleep_until, timeout_at};

use crate::wire::{Frame, write_json};

/// Room for a few deltas.
const USUAL_CHUNK_BYTES: usize = 512;
/// A chunk takes no further event past this, so that a long replay is not held in memory.
const FULL_CHUNK_BYTES: usize = 32 * 1024;

/// How long an event may wait to share a write with the next, so that a burst costs one system call rather
/// than one for each token. The first text of a reply, a question and the end of a run never wait.
const PACE: Duration = Duration::from_millis(8);

/// How often text that waits looks whether the run has ended meanwhile.
const GLANCE: Duration = Duration::from_millis(1);

/// What a stream does when the server stops before the run has ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnShutdown {
    /// For clients that attach again by themselves.
    Close,
    /// For clients that would take a plain close for the end.
    Tell,
}

struct Follower {
    run: Run,
    on_shutdown: OnShutdown,
    is_lost: bool,
    heartbeat: Duration,
    /// It runs whether or not events flow, so no event has to reset it.
    next_beat: Pin<Box<Sleep>>,
    written_at: Instant,
    /// Whether the last event was a piece of a reply.
    is_in_reply: bool,
}

pub(super) fn stream(run: Run, heartbeat: Duration, on_shutdown: OnShutdown) -> Response {
    let next_beat = Box::pin(sleep(heartbeat));
    let follower = Box::new(Follower {
        run,
        on_shutdown,
        is_lost: false,
        heartbeat,
        next_beat,
        written_at: Instant::now(),
        is_in_reply: false,
    });
    let chunks = futures_util::stream::unfold(follower, |mut follower| async move {
        Some((Ok::<_, Infallible>(follower.next_chunk().await?), follower))
    });
    let headers = [
        (CONTENT_TYPE, HeaderValue::from_static("text/event-stream")),
        (CACHE_CONTROL, HeaderValue::from_static("no-cache")),
        (CONNECTION, HeaderValue::from_static("keep-alive")),
        (HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}

impl Follower {
    async fn next_chunk(&mut self) -> Option<Bytes> {
        if self.is_lost {
            return None;
        }
        let next = tokio::select! {
            biased;
            next = self.run.next() => next.transpose()?,
            () = &mut self.next_beat => {
                self.next_beat.set(sleep(self.heartbeat));
                return Some(Bytes::from_static(b": ping\n\n"));
            }
        };
        let mut chunk = Vec::with_capacity(USUAL_CHUNK_BYTES);
        match next {
            Ok(event) => self.gather(&mut chunk, event).await,
            Err(error) if error.code == Code::ShuttingDown && self.on_shutdown == OnShutdown::Close => {
                return None;
            }
            Err(error) => {
                self.is_lost = true;
                self.write(&mut chunk, &Frame::error(&error));
            }
        }
        Some(chunk.into())
    }

    /// Writes `event`, and all that follow it until one of them is due to be sent.
    async fn gather(&mut self, chunk: &mut Vec<u8>, event: Event) {
        let mut due = self.write_event(chunk, &event);
        while chunk.len() < FULL_CHUNK_BYTES {
            let event = match self.run.try_next() {
                Some(event) => event,
                None if due <= Instant::now() => break,
                // In mid-reply, waking for each token would cost more than it gains.
                None if self.is_in_reply => {
                    sleep_until(due.min(Instant::now() + GLANCE)).await;
                    continue;
                }
                None => match timeout_at(due, self.run.next()).await {
                    Ok(Ok(Some(event))) => event,
                    // A failure comes again at the next read.
                    _ => break,
                },
            };
            due = due.min(self.write_event(chunk, &event));
        }
        self.written_at = Instant::now();
    }

    /// Returns when the event is due to be sent.
    fn write_event(&mut self, chunk: &mut Vec<u8>, event: &Event) -> Instant {
        self.write(chunk, &Frame::from(event));
        let is_text = matches!(event, Event::Content { .. } | Event::Thinking { .. });
        let was_in_reply = std::mem::replace(&mut self.is_in_reply, is_text);
        match event {
            _ if is_text && was_in_reply => self.written_at + PACE,
            Event::Step { .. } | Event::Reply { .. } | Event::ToolCall { .. } | Event::ToolResult { .. } => {
                Instant::now() + PACE
            }
            _ => self.written_at,
        }
    }

    /// No frame has an `event:` line: some clients stop at `event: done` without reading its data.
    fn write(&self, chunk: &mut Vec<u8>, frame: &Frame) {
        // Some clients wait for one of the two, some for the other. One that is cut off between them gets both again.
        if let Frame::Done(completion) = frame {
            write_data(chunk, &Frame::Complete(*completion));
        }
        // Writing to a vector cannot fail.
        let _ = writeln!(chunk, "id: {}", self.run.event_id());
        write_data(chunk, frame);
    }
}

fn write_data(chunk: &mut Vec<u8>, frame: &Frame) {
    chunk.extend_from_slice(b"data: ");
    write_json(chunk, frame);
    chunk.extend_from_slice(b"\n\n");
}
