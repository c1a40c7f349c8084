//! `grep`. Files are searched in parallel but handed out in order, so the result is always the same.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::num::NonZero;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use globset::GlobMatcher;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use omni_core::ToolError;
use parking_lot::Mutex;
use rustix::fs::OFlags;
use schemars::JsonSchema;
use serde::Deserialize;

use super::blocking::Stop;
use super::walk::{Entry, Walk, unreadable_note};
use super::workspace::{Place, Scope, io_failure};
use super::{here, linkless, list, names};
use crate::output;

pub(super) const DESCRIPTION: &str = "Search files for a regex, ignoring case. Skips what git ignores.";

const MAX_MATCHES: usize = 100;
const MAX_CONTEXT: usize = 50;
const MAX_THREADS: usize = 8;
/// How much of a line is shown, and how much of that comes before the match.
const SHOWN_BYTES: usize = 500;
const LEAD_BYTES: usize = 100;
/// The longest line that is searched.
const MAX_LINE_BYTES: usize = 80 * 1024 * 1024;
const MAX_REGEX_BYTES: usize = 16 * 1024 * 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    pattern: String,
    /// File or folder
    path: Option<String>,
    /// Glob for the files, such as *.rs
    include: Option<String>,
    /// Lines around each match
    context: Option<usize>,
}

pub(super) fn run(args: Args, scope: &Scope, stop: &Stop) -> Result<String, ToolError> {
    let context = args.context.unwrap_or(0);
    if context > MAX_CONTEXT {
        return Err(ToolError(format!("context can be at most {MAX_CONTEXT}. Use read_file to see more.")));
    }
    let search = Search { matcher: compile(&args.pattern)?, context, stop };
    let given = args.path.unwrap_or_else(here);
    let failed = |error: io::Error| io_failure(&given, &error);

    let place = (!given.starts_with(output::SCHEME)).then(|| scope.locate(&given)).transpose()?;
    let (lines, unreadable) = match place.filter(|place| place.path.is_dir()) {
        Some(place) => {
            let include = args.include.filter(|glob| !glob.is_empty()).map(Include::new).transpose()?;
            search.folder(&place, include.as_ref()).map_err(failed)?
        }
        None => {
            let mut searcher = search.searcher(BinaryDetection::none());
            let file = scope.open(&given)?.file;
            (search.file(&mut searcher, &search.matcher, file, &given).map_err(failed)?, 0)
        }
    };
    Ok(render(&lines, context) + &unreadable_note(unreadable))
}

fn compile(pattern: &str) -> Result<RegexMatcher, ToolError> {
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(true).multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    builder.size_limit(MAX_REGEX_BYTES).build(pattern).map_err(|error| {
        ToolError(format!(
            "The pattern is not a regex for one line. Escape ( [ {{ to match them as text. {error}"
        ))
    })
}

/// Which files to search. As in an ignore file, a glob without a slash is for names at any depth.
struct Include(GlobMatcher);

impl Include {
    fn new(glob: String) -> Result<Self, ToolError> {
        let glob = if glob.contains('/') { glob } else { format!("**/{glob}") };
        list::compile(glob.trim_start_matches("./")).map(Self)
    }

    fn takes(&self, path: &Path, place: &Place) -> bool {
        [&place.path, &place.root]
            .iter()
            .any(|base| path.strip_prefix(base).is_ok_and(|p| self.0.is_match(p)))
    }
}

struct Line {
    text: String,
    is_match: bool,
    /// The line before it in its file is not shown.
    starts_group: bool,
}

struct Search<'a> {
    matcher: RegexMatcher,
    context: usize,
    stop: &'a Stop,
}

impl Search<'_> {
    fn searcher(&self, binary: BinaryDetection) -> Searcher {
        let mut builder = SearcherBuilder::new();
        builder.before_context(self.context).after_context(self.context);
        builder.binary_detection(binary).heap_limit(Some(MAX_LINE_BYTES)).build()
    }

    /// The lines found, and how many files and folders could not be read.
    fn folder(&self, place: &Place, include: Option<&Include>) -> io::Result<(Vec<Line>, usize)> {
        let queue = Mutex::new((Walk::deep(place, usize::MAX, self.stop)?, 0_usize));
        let found = Mutex::new(BTreeMap::new());
        let (matches, unreadable) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let next = || {
            let (walk, count) = &mut *queue.lock();
            *count += 1;
            Some((*count, walk.find(|entry| entry.kind.is_file())?))
        };
        let work = || {
            // A matcher of its own keeps a thread from contending for the regex's scratch space.
            let (mut searcher, matcher) = (self.searcher(BinaryDetection::quit(0)), self.matcher.clone());
            while matches.load(Relaxed) <= MAX_MATCHES
                && let Some((order, Entry { path, .. })) = next()
            {
                if include.is_some_and(|include| !include.takes(&path, place)) || names::is_secret_file(&path)
                {
                    continue;
                }
                let searched = linkless::file(&path, OFlags::RDONLY).and_then(|opened| {
                    self.file(&mut searcher, &matcher, opened.file, &place.name_of(&path))
                });
                match searched {
                    Ok(lines) if lines.is_empty() => {}
                    Ok(lines) => {
                        matches.fetch_add(lines.iter().filter(|line| line.is_match).count(), Relaxed);
                        found.lock().insert(order, lines);
                    }
                    Err(_) => drop(unreadable.fetch_add(1, Relaxed)),
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS) {
                // With fewer helpers the search is only slower.
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        let lines = found.into_inner().into_values().flatten().collect();
        Ok((lines, unreadable.into_inner() + queue.into_inner().0.unreadable))
    }

    fn file(
        &self,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        file: File,
        name: &str,
    ) -> io::Result<Vec<Line>> {
        let mut found = Found { name, matcher, lines: Vec::new(), matches: 0, next_number: 0 };
        searcher.search_reader(matcher, Stoppable { file, stop: self.stop }, &mut found)?;
        Ok(found.lines)
    }
}

struct Stoppable<'a> {
    file: File,
    stop: &'a Stop,
}

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stop.check()?;
        self.file.read(buffer)
    }
}

/// Collects the lines of one file.
struct Found<'a> {
    name: &'a str,
    matcher: &'a RegexMatcher,
    lines: Vec<Line>,
    matches: usize,
    next_number: u64,
}

impl Found<'_> {
    fn push(&mut self, number: Option<u64>, line: &[u8], is_match: bool) {
        let number = number.unwrap_or_default();
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let mark = if is_match { ':' } else { '-' };
        let text = format!("{}{mark}{number}{mark}{}", self.name, self.excerpt(line));
        self.lines.push(Line { text, is_match, starts_group: number != self.next_number });
        self.next_number = number + 1;
    }

    /// The line or, of a long one, the part around the match.
    fn excerpt(&self, line: &[u8]) -> String {
        if line.len() <= SHOWN_BYTES {
            return String::from_utf8_lossy(line).into();
        }
        let start =
            self.matcher.find(line).ok().flatten().map_or(0, |at| at.start().saturating_sub(LEAD_BYTES));
        let part = String::from_utf8_lossy(&line[start..line.len().min(start + SHOWN_BYTES)]);
        format!(
            "[from column {} of {}] {}",
            start + 1,
            line.len(),
            part.trim_matches(char::REPLACEMENT_CHARACTER)
        )
    }
}

impl Sink for Found<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        self.push(line.line_number(), line.bytes(), true);
        self.matches += 1;
        Ok(self.matches <= MAX_MATCHES)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        self.push(line.line_number(), line.bytes(), false);
        Ok(true)
    }
}

fn render(lines: &[Line], context: usize) -> String {
    let too_many =
        format!("[Only the first {MAX_MATCHES} matches are shown. Narrow the pattern or the path.]");
    let mut shown = Vec::new();
    let mut matches = 0;
    for line in lines {
        matches += usize::from(line.is_match);
        // A group that starts after the last match leads to one that is not shown.
        if matches > MAX_MATCHES || matches == MAX_MATCHES && line.starts_group && !line.is_match {
            shown.push(too_many.as_str());
            break;
        }
        if context > 0 && line.starts_group && !shown.is_empty() {
            shown.push("--");
        }
        shown.push(&line.text);
    }
    if shown.is_empty() { "No matches.".into() } else { shown.join("\n") }
}
