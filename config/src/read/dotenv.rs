//! Picking our settings out of a `.env` file.
//!
//! The file is shared with other programs, so their lines are passed over even when malformed, and a `$`
//! in a key must stay a `$`. `dotenvy` would fill it in from this process's environment.

use super::Layer;
use crate::error::Origin;
use crate::settings::known_name;

pub(super) fn read(text: &str, file: &Origin, layer: &mut Layer) {
    let mut rest = text;
    let mut line = 1;
    while !rest.is_empty() {
        let (name, after_name) = split_name(rest);
        let (value, next) = match skip_blanks(after_name).strip_prefix('=') {
            Some(after_sign) if !name.is_empty() => split_value(after_sign),
            _ => (Err("must be followed by `=` and a value"), split_line(rest).1),
        };
        match (known_name(name), value) {
            (Some(name), Ok(value)) => layer.set(name, &value, file.at_line(line)),
            (Some(name), Err(fault)) => layer.reject(file.at_line(line), format!("{name} {fault}")),
            (None, _) => {}
        }
        line += rest[..rest.len() - next.len()].matches('\n').count();
        rest = next;
    }
}

fn split_name(text: &str) -> (&str, &str) {
    match split_word(text) {
        ("export", rest) => split_word(rest),
        name_and_rest => name_and_rest,
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let text = skip_blanks(text);
    let end = text.find(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.' | '-'));
    text.split_at(end.unwrap_or(text.len()))
}

/// The value, or what is wrong with it, and the text from the next line on.
fn split_value(text: &str) -> (Result<String, &'static str>, &str) {
    let (line, next) = split_line(text);
    let start = skip_blanks(text);
    match start.chars().next() {
        Some(quote @ ('"' | '\'')) => match split_quoted(&start[1..], quote) {
            Some((value, next)) if quote == '\'' => (Ok(value), next),
            Some((value, next)) => (without_references(value), next),
            None => (Err("needs a closing quote, with nothing after it but a comment"), next),
        },
        Some('“' | '”' | '‘' | '’' | '„') => (Err("is in curly quotes; use straight ones"), next),
        _ => {
            let mut before_hashes = line.match_indices('#').map(|(at, _)| &line[..at]);
            let value = before_hashes.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(line);
            (without_references(value.to_owned()), next)
        }
    }
}

fn split_quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '\\' if quote == '"' => match characters.next()? {
                'n' => value.push('\n'),
                't' => value.push('\t'),
                literal @ ('"' | '\\' | '$') => value.push(literal),
                other => value.extend(['\\', other]),
            },
            character if character == quote => break,
            character => value.push(character),
        }
    }
    let (tail, next) = split_line(skip_blanks(characters.as_str()));
    (tail.is_empty() || tail.starts_with('#')).then_some((value, next))
}

/// Other readers expand `${NAME}`, so taking it literally would be a silent misreading.
fn without_references(value: String) -> Result<String, &'static str> {
    match value.split_once("${") {
        Some((_, rest)) if rest.contains('}') => Err(
            "holds `${...}`, which is not expanded; write the value itself, or use single quotes to keep the text",
        ),
        _ => Ok(value),
    }
}

/// A byte order mark ends up inside a file when two files are joined.
fn skip_blanks(text: &str) -> &str {
    text.trim_start_matches(|c: char| (c.is_whitespace() && c != '\n') || c == '\u{feff}')
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
