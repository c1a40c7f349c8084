//! `edit_file`. It splices bytes and never decodes the file, so what lies outside a match cannot change.

use std::io;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use memchr::memmem::Finder;
use omni_core::{ToolError, ToolOutput};
use schemars::JsonSchema;
use serde::Deserialize;

use super::blocking::Stop;
use super::change::{self, Locked};
use super::workspace::{Scope, io_failure};

pub(super) const DESCRIPTION: &str =
    "Replace exact text in a file. old_str must occur once, unless replace_all is set.";

const MAX_EDITED_BYTES: usize = 32 * 1024 * 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_string")]
    old_str: String,
    #[serde(alias = "new_string")]
    new_str: String,
    replace_all: Option<bool>,
}

#[derive(Clone, Copy)]
enum Refusal {
    Empty,
    NoMatch,
    Ambiguous,
    Unchanged,
    TooLarge,
}

impl Refusal {
    fn explain(self, path: &str) -> ToolError {
        let cause = match self {
            Self::Empty => "old_str is empty. To write a whole file, use write_file".into(),
            Self::NoMatch => "old_str is not in it. Read it again, and copy the text exactly, with its \
                              indentation and without line numbers"
                .into(),
            Self::Ambiguous => {
                "old_str occurs more than once. Add lines around it, or set replace_all".into()
            }
            Self::Unchanged => "new_str is the same as old_str".into(),
            Self::TooLarge => format!("it is, or would be, over {} MiB. Use bash", MAX_EDITED_BYTES >> 20),
        };
        ToolError(format!("{path} was not changed: {cause}."))
    }
}

pub(super) fn run(args: Args, scope: &Scope, stop: &Stop) -> Result<ToolOutput, ToolError> {
    let place = scope.locate_for_writing(&args.path)?;
    let failed = |error: io::Error| io_failure(&args.path, &error);
    let locked = Locked::open(&place.path, stop).map_err(failed)?;
    let old = locked.read(MAX_EDITED_BYTES).map_err(failed)?;
    let old = old.ok_or_else(|| Refusal::TooLarge.explain(&args.path))?;
    let (new, count) = apply(&old, &args).map_err(|refusal| refusal.explain(&args.path))?;
    change::replace(&place.path, Some(locked), &new, stop).map_err(failed)?;
    Ok(ToolOutput {
        media: Vec::new(),
        content: format!(
            "Replaced {count} occurrence{} in {}.",
            if count == 1 { "" } else { "s" },
            args.path
        ),
        change: Some(change::describe(&place, Some(&old), &new)),
    })
}

/// The new content, and the number of replacements.
fn apply(content: &[u8], args: &Args) -> Result<(Vec<u8>, usize), Refusal> {
    if args.old_str.is_empty() {
        return Err(Refusal::Empty);
    }
    let codec = Codec::of(content);
    // Line endings count only when old_str spells them out as the file has them, which is how to change them.
    let is_literal = args.old_str.contains('\r')
        && codec.find(&Finder::new(&codec.encode(&args.old_str)), content, 0).is_some();
    let (view, old, new_lines) = if is_literal {
        (View::literal(content, codec), codec.encode(&args.old_str), vec![codec.encode(&args.new_str)])
    } else {
        let lines = args.new_str.replace("\r\n", "\n").split('\n').map(|line| codec.encode(line)).collect();
        (View::with_lf(content, codec), codec.encode(&args.old_str.replace("\r\n", "\n")), lines)
    };

    let finder = Finder::new(&old);
    let find = |from| codec.find(&finder, &view.bytes, from);
    let first = find(0).ok_or(Refusal::NoMatch)?;
    if args.replace_all != Some(true) && find(first + 1).is_some() {
        return Err(Refusal::Ambiguous);
    }

    let [lf, crlf] = ["\n", "\r\n"].map(|ending| codec.encode(ending));
    let mut edited = Vec::with_capacity(content.len());
    let (mut copied, mut count) = (0, 0);
    for start in std::iter::successors(Some(first), |start| find(start + old.len())) {
        let found = start..start + old.len();
        edited.extend(&content[copied..view.original(found.start)]);
        for (index, line) in new_lines.iter().enumerate() {
            if index > 0 {
                edited.extend(if view.wants_crlf(&found, index - 1) { &crlf } else { &lf });
            }
            edited.extend(line);
        }
        (copied, count) = (view.original(found.end), count + 1);
        if edited.len() > MAX_EDITED_BYTES {
            return Err(Refusal::TooLarge);
        }
    }
    edited.extend(&content[copied..]);
    if edited == content { Err(Refusal::Unchanged) } else { Ok((edited, count)) }
}

/// How a file spells text: UTF-16 if its byte order mark says so, else UTF-8.
#[derive(Clone, Copy)]
struct Codec(Option<fn(u16) -> [u8; 2]>);

impl Codec {
    fn of(content: &[u8]) -> Self {
        match Encoding::for_bom(content) {
            Some((encoding, _)) if encoding == UTF_16LE => Self(Some(u16::to_le_bytes)),
            Some((encoding, _)) if encoding == UTF_16BE => Self(Some(u16::to_be_bytes)),
            _ => Self(None),
        }
    }

    fn unit_bytes(self) -> usize {
        if self.0.is_some() { 2 } else { 1 }
    }

    fn encode(self, text: &str) -> Vec<u8> {
        self.0.map_or_else(|| text.into(), |spell| text.encode_utf16().flat_map(spell).collect())
    }

    /// The first match from `from` on that does not start in the middle of a code unit.
    fn find(self, finder: &Finder, content: &[u8], mut from: usize) -> Option<usize> {
        loop {
            from += finder.find(content.get(from..)?)?;
            if from.is_multiple_of(self.unit_bytes()) {
                return Some(from);
            }
            from += 1;
        }
    }
}

/// A file as it is searched, and the way back to its real positions.
struct View {
    bytes: Vec<u8>,
    unit_bytes: usize,
    /// For each line ending: its position in `bytes`, and the carriage returns dropped up to and with it.
    /// Empty when none was dropped.
    endings: Vec<(u32, u32)>,
}

impl View {
    fn literal(content: &[u8], codec: Codec) -> Self {
        Self { bytes: content.into(), unit_bytes: codec.unit_bytes(), endings: Vec::new() }
    }

    /// With every CRLF as LF, which is how `read_file` shows it.
    fn with_lf(content: &[u8], codec: Codec) -> Self {
        let [cr, lf, crlf] = ["\r", "\n", "\r\n"].map(|text| codec.encode(text));
        if codec.find(&Finder::new(&crlf), content, 0).is_none() {
            return Self::literal(content, codec);
        }
        let finder = Finder::new(&lf);
        let (mut bytes, mut endings) = (Vec::with_capacity(content.len()), Vec::new());
        let (mut copied, mut dropped) = (0, 0);
        while let Some(at) = codec.find(&finder, content, copied) {
            let line = &content[copied..at];
            let without_cr = line.strip_suffix(cr.as_slice());
            dropped += u32::from(without_cr.is_some());
            bytes.extend(without_cr.unwrap_or(line));
            endings.push((bytes.len() as u32, dropped));
            bytes.extend(&lf);
            copied = at + lf.len();
        }
        bytes.extend(&content[copied..]);
        Self { bytes, unit_bytes: codec.unit_bytes(), endings }
    }

    fn endings_before(&self, position: usize) -> usize {
        self.endings.partition_point(|&(at, _)| (at as usize) < position)
    }

    /// The carriage returns dropped from the first `count` endings.
    fn dropped(&self, count: usize) -> usize {
        count
            .checked_sub(1)
            .and_then(|last| self.endings.get(last))
            .map_or(0, |&(_, dropped)| dropped as usize)
    }

    fn original(&self, position: usize) -> usize {
        position + self.dropped(self.endings_before(position)) * self.unit_bytes
    }

    /// Whether line ending number `index` of the text that replaces `found` is CRLF. It copies the ending
    /// that it replaces, or else that of the line in which the match ends.
    fn wants_crlf(&self, found: &Range<usize>, index: usize) -> bool {
        let last = self.endings_before(found.end - self.unit_bytes).min(self.endings.len().saturating_sub(1));
        let model = (self.endings_before(found.start) + index).min(last);
        self.dropped(model + 1) > self.dropped(model)
    }
}
