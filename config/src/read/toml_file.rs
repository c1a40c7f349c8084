//! Reading `omni.toml`, where every name must be one of ours.

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::Layer;
use crate::error::Origin;
use crate::settings::{Family, fold, known_name};
use crate::wording::printable;

/// Longer than any setting's name, even one that holds a model's.
const MAX_NAME_BYTES: usize = 256;
/// What web pages and word processors put in place of spaces and quotes.
const LOOK_ALIKES: [char; 5] = ['\u{a0}', '“', '”', '‘', '’'];

pub(super) fn read(text: &str, file: &Origin, layer: &mut Layer) {
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let lines_before = |offset| line_ends.partition_point(|&end| end < offset);
    let origin_at = |offset| file.at_line(1 + lines_before(offset));
    match DeTable::parse(text) {
        Ok(table) => read_table(table.get_ref(), "", &origin_at, layer),
        Err(error) => {
            // The parser's full report quotes the line, which may hold a key.
            let offset = error.span().map_or(0, |span| span.start);
            let line = text.split('\n').nth(lines_before(offset)).unwrap_or_default();
            let hint = if line.contains(LOOK_ALIKES) {
                "; the line holds a no-break space or a curly quote, so retype it with plain ones"
            } else {
                ""
            };
            layer.reject(origin_at(offset), format!("not valid TOML: {}{hint}", printable(error.message())));
        }
    }
}

fn read_table(table: &DeTable, prefix: &str, origin_at: &impl Fn(usize) -> Origin, layer: &mut Layer) {
    for (key, value) in table {
        if layer.has_enough_problems() {
            return;
        }
        let written = format!("{prefix}{}", key.get_ref().replace('-', "_"));
        let origin = origin_at(key.span().start);
        let name =
            known_name(&written).filter(|name| !is_misread(name, prefix, key.get_ref(), value.get_ref()));
        match (name, value.get_ref()) {
            (None, DeValue::Table(inner)) if written.len() < MAX_NAME_BYTES => {
                read_table(inner, &format!("{written}_"), origin_at, layer);
            }
            (None, _) => layer.reject_name(&written, origin),
            (Some(name), _) if layer.entries.contains_key(&name) => {
                layer.reject(origin, format!("{name} is set twice; keep one"));
            }
            (Some(name), inner) => match if takes_object(&name) { as_json(value) } else { as_text(inner) } {
                Some(text) => layer.set(name, &text, origin),
                None => {
                    layer.reject(origin, format!("{name} must be a string, a number or a list of strings"))
                }
            },
        }
    }
}

/// Whether `name` only happens to end like a field, as the table of `grok-4-fast-reasoning` does, or the
/// mistake `supports_image`.
fn is_misread(name: &str, prefix: &str, key: &str, value: &DeValue) -> bool {
    let Some((_, field)) = Family::of(prefix).and_then(|family| family.split(name)) else { return false };
    fold(key) != field || (value.is_table() && !takes_object(name))
}

fn takes_object(name: &str) -> bool {
    name.ends_with("_EXTRA_HEADERS") || name.ends_with("_EXTRA_BODY")
}

/// A string is taken to hold JSON already.
fn as_json(value: &Spanned<DeValue>) -> Option<String> {
    match serde_json::Value::deserialize(ValueDeserializer::from(value.clone())).ok()? {
        serde_json::Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

/// The value as it would be written in the environment.
fn as_text(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(number) => Some(number.to_string()),
        DeValue::Float(number) => Some(number.to_string()),
        DeValue::Boolean(flag) => Some(flag.to_string()),
        DeValue::Array(items) => {
            let items: Option<Vec<&str>> = items.iter().map(|item| item.get_ref().as_str()).collect();
            Some(items?.join(","))
        }
        DeValue::Datetime(_) | DeValue::Table(_) => None,
    }
}
