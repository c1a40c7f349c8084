//! Strict reading of a JSON body. Each failure is a complaint.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

pub(super) const IMAGE_TYPES: &str = "image/jpeg image/png image/gif image/webp";

pub(super) fn require(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint()) }
}

pub(super) fn parse(body: &str) -> Result<Value, String> {
    serde_json::from_str(body).map_err(|error| format!("invalid body: {error}"))
}

/// `word` must be among `choices`, which spaces divide.
pub(super) fn one_of(what: &str, word: &str, choices: &str) -> Result<(), String> {
    require(choices.split_whitespace().any(|choice| choice == word), || format!("unknown {what}: {word:?}"))
}

/// `object` must have no fields but the `known`, which spaces divide.
pub(super) fn only(object: &Value, known: &str) -> Result<(), String> {
    let fields = object.as_object().ok_or_else(|| format!("{object} is not an object"))?;
    fields.keys().try_for_each(|name| one_of("field", name, known))
}

pub(super) fn text<'a>(object: &'a Value, name: &str) -> Result<&'a str, String> {
    object[name].as_str().ok_or_else(|| format!("{name}: a string is required"))
}

/// A field that may be absent, but not of another type than `read` takes.
pub(super) fn optional<'a, T>(
    object: &'a Value,
    name: &str,
    read: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let typed = |value| read(value).ok_or_else(|| format!("{name}: {value} has the wrong type"));
    object.get(name).filter(|value| !value.is_null()).map(typed).transpose()
}

/// Empty if it is absent.
pub(super) fn list<'a>(object: &'a Value, name: &str) -> Result<&'a [Value], String> {
    Ok(optional(object, name, Value::as_array)?.map_or(&[], Vec::as_slice))
}

/// A list of blocks, for which a string may stand as one block of the type `kind`.
pub(super) fn blocks(object: &Value, name: &str, kind: &str) -> Result<Vec<Value>, String> {
    match &object[name] {
        Value::String(text) => Ok(vec![json!({"type": kind, "text": text})]),
        _ => list(object, name).map(<[Value]>::to_vec),
    }
}

pub(super) fn choice(object: &Value, name: &str, choices: &str) -> Result<Option<String>, String> {
    let word = optional(object, name, Value::as_str)?.map(str::to_lowercase);
    word.map(|word| one_of(name, &word, choices).map(|()| word)).transpose()
}

pub(super) fn temperature(object: &Value, range: RangeInclusive<f64>) -> Result<Option<f64>, String> {
    let temperature = optional(object, "temperature", Value::as_f64)?;
    require(temperature.is_none_or(|it| range.contains(&it)), || format!("temperature is not in {range:?}"))?;
    Ok(temperature)
}

pub(super) fn output_cap(object: &Value, name: &str, least: u64) -> Result<Option<u64>, String> {
    let cap = optional(object, name, Value::as_u64)?;
    require(cap.is_none_or(|cap| cap >= least), || format!("{name} must be at least {least}"))?;
    Ok(cap)
}

pub(super) fn data_url(media_type: &str, base64: &str) -> Result<String, String> {
    let legal = base64.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/-_=".contains(&byte));
    require(legal && !base64.is_empty(), || "the media's data is not base64".into())?;
    Ok(format!("data:{media_type};base64,{base64}"))
}

pub(super) fn web_url(url: &str) -> Result<String, String> {
    require(url.starts_with("https://") || url.starts_with("http://"), || format!("{url:?} is not a URL"))?;
    Ok(url.into())
}

/// A web address, or a data URL whose media type begins with `kind`.
pub(super) fn media_url(url: &str, kind: &str) -> Result<String, String> {
    match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, base64)) if media_type.starts_with(kind) => data_url(media_type, base64),
        _ => web_url(url),
    }
}
