//! Keeps a command's output in bounded memory: the ends of each stream, and the whole on disk.

use std::io;

use encoding_rs::{Decoder, UTF_8};
use omni_core::CallContext;
use omni_sandbox::Stream;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use crate::output;

/// The most output in a result.
pub(super) const SHOWN_BYTES: usize = 30_000;
/// What the notes and labels around it take at most.
const NOTE_BYTES: usize = 1024;
/// The most output that is saved.
pub(super) const SAVED_BYTES: usize = 64 * 1024 * 1024;

/// The start and the end of one stream.
struct Ends {
    /// Holds back a character that a read has split.
    decoder: Decoder,
    head: String,
    tail: String,
    length: u64,
}

impl Ends {
    fn new() -> Self {
        Self {
            decoder: UTF_8.new_decoder_without_bom_handling(),
            head: String::new(),
            tail: String::new(),
            length: 0,
        }
    }

    fn push(&mut self, text: &str) {
        self.length += text.len() as u64;
        if self.head.len() < SHOWN_BYTES {
            self.head.push_str(text);
        }
        self.tail.push_str(text);
        if self.tail.len() > 2 * SHOWN_BYTES {
            self.tail.drain(..self.tail.floor_char_boundary(self.tail.len() - SHOWN_BYTES));
        }
    }

    /// The stream in the part of `room` that `other` leaves it, which is at least half.
    fn show(&self, other: &Self, room: usize, remedy: &str) -> String {
        let room = room - other.length.min(room as u64 / 2) as usize;
        if self.length <= room as u64 {
            return self.head.clone();
        }
        let head = &self.head[..self.head.floor_char_boundary(room / 2)];
        let tail = &self.tail[self.tail.ceil_char_boundary(self.tail.len().saturating_sub(room / 2))..];
        output::elide(head, self.length - (head.len() + tail.len()) as u64, tail, remedy)
    }
}

pub(super) struct Capture<'a> {
    call: &'a CallContext,
    stdout: Ends,
    stderr: Ends,
    text: String,
    /// Both streams in the order of arrival, as far as they are not on disk yet.
    unsaved: String,
    /// Made when the output outgrows a result.
    file: Option<io::Result<File>>,
    saved: usize,
}

impl<'a> Capture<'a> {
    pub(super) fn new(call: &'a CallContext) -> Self {
        let (text, unsaved) = Default::default();
        Self { call, stdout: Ends::new(), stderr: Ends::new(), text, unsaved, file: None, saved: 0 }
    }

    /// Takes the next bytes of a stream. None at all end it.
    pub(super) async fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let ends = match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        };
        self.text.clear();
        self.text.reserve(ends.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = ends.decoder.decode_to_string(bytes, &mut self.text, bytes.is_empty());
        if self.text.is_empty() {
            return;
        }
        ends.push(&self.text);
        self.call.progress.output(&self.text);
        let room = SAVED_BYTES - self.saved - self.unsaved.len();
        self.unsaved.push_str(&self.text[..self.text.floor_char_boundary(room)]);
        if self.unsaved.len() > self.room() {
            self.save().await;
        }
    }

    fn room(&self) -> usize {
        SHOWN_BYTES.min(self.call.result_limit.saturating_sub(NOTE_BYTES))
    }

    async fn save(&mut self) {
        if self.file.is_none() {
            self.file = Some(output::create(self.call).await);
        }
        if let Some(Ok(file)) = &mut self.file {
            let written = async { file.write_all(self.unsaved.as_bytes()).await.and(file.flush().await) };
            if let Err(error) = written.await {
                self.file = Some(Err(error));
            }
        }
        self.saved += self.unsaved.len();
        self.unsaved.clear();
    }

    /// stdout, then stderr under a label.
    pub(super) async fn finish(mut self) -> String {
        self.push(Stream::Stdout, &[]).await;
        self.push(Stream::Stderr, &[]).await;
        if self.file.is_some() {
            self.save().await;
        }
        let remedy = match &self.file {
            Some(Err(error)) => output::not_saved(error),
            _ if self.stdout.length + self.stderr.length > self.saved as u64 => {
                format!(
                    "{} It holds only the first {} MiB.",
                    output::where_to_read(self.call),
                    SAVED_BYTES >> 20
                )
            }
            _ => output::where_to_read(self.call),
        };
        let mut shown = self.stdout.show(&self.stderr, self.room(), &remedy);
        if self.stderr.length > 0 {
            push_line(&mut shown, "[stderr]\n");
            shown += &self.stderr.show(&self.stdout, self.room(), &remedy);
        }
        shown
    }
}

/// Appends `line` on a line of its own.
pub(super) fn push_line(text: &mut String, line: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(line);
}
