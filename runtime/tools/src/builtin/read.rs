//! `read_file`.

use std::fs::File;
use std::io::{self, Read};

use encoding_rs::UTF_8;
use omni_core::{ToolError, ToolOutput};
use schemars::JsonSchema;
use serde::Deserialize;

use super::blocking::{self, Stop};
use super::linkless::Opened;
use super::workspace::{Scope, io_failure};
use crate::{media, output};

pub(super) const DESCRIPTION: &str = "Read a text file or an image. Each line is shown as `number|text`.";

/// The most text in one result.
pub(super) const PAGE_BYTES: usize = 200 * 1024;
/// What the notes at the end of a page take at most, and the least text in a page.
const NOTE_BYTES: usize = 160;
const MIN_PAGE_BYTES: usize = 64;
/// In base64 this is 5 MB, which is the most that some providers take.
const MAX_IMAGE_BYTES: u64 = 3_750_000;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// A file that takes one read of this size is read at once, which is cheaper than changing threads.
const CHUNK_BYTES: u64 = 64 * 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    #[serde(alias = "file_path")]
    path: String,
    /// First line, from 1
    offset: Option<u64>,
    /// Number of lines
    limit: Option<u64>,
    /// First byte of the first line, from 1
    column: Option<usize>,
}

pub(super) async fn run(args: Args, result_limit: usize, scope: Scope) -> Result<ToolOutput, ToolError> {
    let opened = scope.open(&args.path)?;
    let is_small = opened.length <= CHUNK_BYTES;
    let capacity = result_limit.saturating_sub(NOTE_BYTES).clamp(MIN_PAGE_BYTES, PAGE_BYTES);
    let work = move |stop: &Stop| {
        read(opened, &args, capacity, stop).map_err(|error| io_failure(&args.path, &error))
    };
    if is_small { work(&Stop::default()) } else { blocking::spawn(work).await }
}

fn read(
    Opened { mut file, length }: Opened,
    args: &Args,
    capacity: usize,
    stop: &Stop,
) -> io::Result<ToolOutput> {
    let mut page = Page::new(args, length, capacity);
    let mut decoder = UTF_8.new_decoder();
    let mut bytes = vec![0; length.min(CHUNK_BYTES) as usize];
    let mut text = String::new();
    let mut position = 0;
    let mut is_damaged = false;
    loop {
        stop.check()?;
        let is_first = position == 0;
        let count = file.read(&mut bytes)?;
        position += count as u64;
        let is_last = count == 0 || position >= length;
        text.clear();
        text.reserve(decoder.max_utf8_buffer_length(count).unwrap_or_default());
        is_damaged |= decoder.decode_to_string(&bytes[..count], &mut text, is_last).2;
        if is_first && memchr::memchr(0, text.as_bytes()).is_some() && !args.path.starts_with(output::SCHEME)
        {
            bytes.truncate(count);
            return read_binary(bytes, file, length);
        }
        page.push(&text);
        if is_last || page.rest.is_some() {
            let damage =
                if is_damaged { "\n[Bytes that are not valid text are shown as \u{fffd}.]" } else { "" };
            return Ok((page.finish()? + damage).into());
        }
    }
}

/// `bytes` are those that have been read from `file` so far.
fn read_binary(mut bytes: Vec<u8>, file: File, length: u64) -> io::Result<ToolOutput> {
    let Some(media_type) = media::sniff(&bytes).filter(|found| IMAGE_TYPES.contains(found)) else {
        return Err(io::Error::other(format!("it is a binary file of {length} bytes. Inspect it with bash")));
    };
    if length > MAX_IMAGE_BYTES {
        return Err(io::Error::other(format!(
            "it is an image of {length} bytes, and the most is {MAX_IMAGE_BYTES}. Make a smaller copy with bash"
        )));
    }
    file.take(length.saturating_sub(bytes.len() as u64)).read_to_end(&mut bytes)?;
    let image = media::from_bytes(&bytes).map_err(io::Error::other)?;
    Ok(ToolOutput { media: vec![image], ..format!("[An image: {media_type}, {length} bytes.]").into() })
}

/// Numbers the wanted lines of a text that arrives in pieces, and keeps nothing else.
struct Page {
    shown: String,
    capacity: usize,
    first: u64,
    end: u64,
    /// The bytes to leave out of the first line.
    skip: usize,
    /// The line that the next piece continues, and how many of its bytes have gone by.
    line: u64,
    passed: usize,
    /// Where that line starts in `shown`.
    line_start: usize,
    /// How to continue, once the page is full.
    rest: Option<String>,
}

impl Page {
    fn new(args: &Args, length: u64, capacity: usize) -> Self {
        let first = args.offset.unwrap_or(1).max(1);
        Self {
            shown: String::with_capacity(length.min(CHUNK_BYTES) as usize * 5 / 4 + 16),
            capacity,
            first,
            end: first.saturating_add(args.limit.filter(|&limit| limit > 0).unwrap_or(u64::MAX)),
            skip: args.column.unwrap_or(1).saturating_sub(1),
            line: 1,
            passed: 0,
            line_start: 0,
            rest: None,
        }
    }

    fn push(&mut self, mut text: &str) {
        while !text.is_empty() && self.rest.is_none() {
            let newline = memchr::memchr(b'\n', text.as_bytes());
            let piece = &text[..newline.unwrap_or(text.len())];
            if self.line >= self.end {
                return self.end_before_line();
            }
            if self.line >= self.first {
                self.show(piece, newline.is_some());
            }
            (self.line, self.passed) =
                if newline.is_some() { (self.line + 1, 0) } else { (self.line, self.passed + piece.len()) };
            text = &text[newline.map_or(text.len(), |at| at + 1)..];
        }
    }

    fn show(&mut self, piece: &str, ends_line: bool) {
        if self.passed == 0 {
            self.line_start = self.shown.len();
            push_number(&mut self.shown, self.line);
        }
        let is_first = self.line == self.first;
        let from = if is_first { piece.ceil_char_boundary(self.skip.saturating_sub(self.passed)) } else { 0 };
        let room = self.capacity.saturating_sub(self.shown.len());
        if piece.len() - from < room {
            self.shown.push_str(&piece[from..]);
            if ends_line {
                if self.shown.ends_with('\r') {
                    self.shown.pop();
                }
                self.shown.push('\n');
            }
        } else if is_first {
            let to = piece.floor_char_boundary(from + room);
            self.shown.push_str(&piece[from..to]);
            self.rest = Some(format!("offset={} and column={}", self.line, self.passed + to + 1));
        } else {
            self.shown.truncate(self.line_start);
            self.end_before_line();
        }
    }

    fn end_before_line(&mut self) {
        self.rest = Some(format!("offset={}", self.line));
    }

    fn finish(mut self) -> io::Result<String> {
        if self.shown.is_empty() {
            return match self.line - u64::from(self.passed == 0) {
                0 => Ok("[The file is empty.]".into()),
                last => Err(io::Error::other(format!("offset {} is past its last line, {last}", self.first))),
            };
        }
        if self.shown.ends_with('\n') {
            self.shown.pop();
        }
        if let Some(rest) = self.rest {
            self.shown.extend(["\n[There is more. Continue with ", &rest, ".]"]);
        }
        Ok(self.shown)
    }
}

/// Appends `{number:>6}|`, several times faster than `write!`.
fn push_number(text: &mut String, number: u64) {
    fn push_digits(text: &mut String, number: u64) {
        if number >= 10 {
            push_digits(text, number / 10);
        }
        text.push(char::from(b'0' + (number % 10) as u8));
    }
    text.push_str("     ".get(number.max(1).ilog10() as usize..).unwrap_or_default());
    push_digits(text, number);
    text.push('|');
}
