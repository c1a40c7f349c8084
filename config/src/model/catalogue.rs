//! What is known about providers' models: sorted lines, searched where they lie in the binary.
//!
//! `examples/refresh_catalogue.rs` writes the lines, and describes their columns.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::{Abilities, Price};

pub(crate) const LINES: &str = include_str!("../../data/models.tsv");

/// Retired models that the catalogue no longer lists: the start of their keys, and what to use instead.
const FORGOTTEN: &[(&str, &str)] = &[
    ("anthropic/claude-3-haiku", "claude-haiku-5-5"),
    ("anthropic/claude-3-5-haiku", "claude-haiku-5-5"),
    ("anthropic/claude-3-opus", "claude-opus-5-5"),
    ("anthropic/claude-3", "claude-sonnet-5-5"),
    ("anthropic/claude-2", "claude-sonnet-5-5"),
    ("anthropic/claude-sonnet-4-2025", "claude-sonnet-5-5"),
    ("anthropic/claude-opus-4-2025", "claude-opus-5-5"),
    ("anthropic/claude-opus-4-1-2025", "claude-opus-5-5"),
    ("gemini/gemini-1-5-pro", "gemini-pro-latest"),
    ("gemini/gemini-1-", "gemini-flash-latest"),
    ("gemini/gemini-2-0", "gemini-flash-latest"),
    ("openrouter/anthropic/claude-3", "anthropic/claude-sonnet-5.5"),
    ("xai/grok-3", "grok-4.3"),
    ("xai/grok-4-0709", "grok-4.3"),
    ("xai/grok-4-fast", "grok-4.3"),
    ("xai/grok-4-1-fast", "grok-4.3"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    pub(crate) context_tokens: Option<u64>,
    pub(crate) max_output_tokens: Option<u64>,
    pub(crate) price: Option<Price>,
    pub(crate) abilities: Abilities,
    pub(crate) retirement: Option<Retirement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Retirement {
    /// It may still be ahead.
    pub(crate) date: SystemTime,
    /// A model of the same provider.
    pub(crate) successor: Option<&'static str>,
}

/// The entry of this model, or else of another release of it.
pub(crate) fn find(provider: &str, model: &str) -> Option<Entry> {
    let key = format!("{provider}/{model}").to_lowercase().replace('.', "-");
    listed(&key).map(parse).or_else(|| {
        let (_, successor) = FORGOTTEN.iter().find(|(start, _)| key.starts_with(start))?;
        let retirement = Some(Retirement { date: UNIX_EPOCH, successor: Some(successor) });
        Some(Entry { retirement, ..Entry::default() })
    })
}

/// The columns after the key.
fn listed(key: &str) -> Option<&'static str> {
    let family = without_release(key);
    let rows = lines_from(family).lines().filter_map(|line| line.split_once('\t'));
    let releases = rows.take_while(|(other, _)| other.starts_with(family));
    // Of equals the last wins: `-latest`, or the latest date.
    releases
        .filter(|(other, _)| without_release(other) == family)
        .max_by_key(|(other, _)| (*other == key, *other == family))
        .map(|(_, columns)| columns)
}

/// The text from the first line that does not sort before `key`.
fn lines_from(key: &str) -> &'static str {
    let bytes = LINES.as_bytes();
    let is_end = |byte: &u8| *byte == b'\n';
    let (mut low, mut high) = (0, bytes.len());
    while low < high {
        let middle = low.midpoint(high);
        let start = bytes[..middle].iter().rposition(is_end).map_or(0, |end| end + 1);
        if bytes[start..] < *key.as_bytes() {
            low = bytes[middle..].iter().position(is_end).map_or(bytes.len(), |end| middle + end + 1);
        } else {
            high = start;
        }
    }
    &LINES[low..]
}

/// The name less a final `-latest`, `-2025-01-31`, `-20250131` or `-0131`.
fn without_release(name: &str) -> &str {
    let fits =
        |(wanted, found): (u8, u8)| if wanted == b'#' { found.is_ascii_digit() } else { wanted == found };
    ["-latest", "-####-##-##", "-########", "-####"]
        .iter()
        .find_map(|shape| {
            let (family, release) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
            shape.bytes().zip(release.bytes()).all(fits).then_some(family)
        })
        .unwrap_or(name)
}

fn parse(columns: &'static str) -> Entry {
    let mut columns = columns.split('\t');
    let [context_tokens, max_output_tokens, input, output, cache_read, cache_write, letters, date, successor] =
        std::array::from_fn(|_| columns.next().unwrap_or_default());
    let dollars = |text: &str| text.parse().ok();
    let has = |letter: char| {
        letters.chars().find(|found| found.eq_ignore_ascii_case(&letter)).map(|found| found == letter)
    };
    Entry {
        context_tokens: context_tokens.parse().ok(),
        max_output_tokens: max_output_tokens.parse().ok(),
        price: Price::from_parts([input, output, cache_read, cache_write].map(dollars)),
        abilities: Abilities {
            image: has('i'),
            audio: has('a'),
            video: has('v'),
            reasoning: has('r'),
            temperature: has('t'),
        },
        retirement: humantime::parse_rfc3339(&format!("{date}T00:00:00Z"))
            .ok()
            .map(|date| Retirement { date, successor: Some(successor).filter(|name| !name.is_empty()) }),
    }
}
