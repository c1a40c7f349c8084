//! Text and JSON that are encoded once, then copied as they are into requests, the journal and streams.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

/// An immutable string, held as a JSON string literal. Clones share it.
#[derive(Clone)]
pub struct Text(Arc<Box<RawValue>>);

impl Text {
    /// The plain text. This allocates when the text has characters that JSON escapes.
    pub fn decode(&self) -> Cow<'_, str> {
        let literal = self.encoded();
        match literal.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(plain) if !plain.contains('\\') => Cow::Borrowed(plain),
            _ => Cow::Owned(serde_json::from_str(literal).unwrap_or_default()),
        }
    }

    /// The JSON string literal, quotes included.
    pub fn encoded(&self) -> &str {
        self.0.get()
    }

    pub fn is_empty(&self) -> bool {
        self.encoded().len() <= 2
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(Arc::new(to_raw_value(text).unwrap_or_default()))
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Default for Text {
    fn default() -> Self {
        static EMPTY: OnceLock<Text> = OnceLock::new();
        EMPTY.get_or_init(|| "".into()).clone()
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.encoded() == other.encoded()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.decode() == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.decode())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.encoded())
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

/// One valid JSON value on one line, with its key order and spelling kept. Clones share it.
#[derive(Clone)]
pub struct Json(Arc<JsonForms>);

struct JsonForms {
    raw: Box<RawValue>,
    quoted: OnceLock<Text>,
}

impl Json {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        Self::from_raw(serde_json::from_str(json)?)
    }

    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        Self::from_raw(to_raw_value(value)?)
    }

    pub fn empty_object() -> Self {
        serde_json::json!({}).into()
    }

    pub fn as_str(&self) -> &str {
        self.0.raw.get()
    }

    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    /// This JSON as the content of a string, which is how some wires carry tool arguments.
    pub fn quoted(&self) -> &Text {
        self.0.quoted.get_or_init(|| self.as_str().into())
    }

    pub fn to<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_str())
    }

    fn from_raw(mut raw: Box<RawValue>) -> serde_json::Result<Self> {
        // In valid JSON a line break is only ever spacing; left in, it would split an SSE or journal line.
        if raw.get().contains(['\n', '\r']) {
            raw = RawValue::from_string(raw.get().replace(['\n', '\r'], " "))?;
        }
        Ok(Self::wrap(raw))
    }

    fn wrap(raw: Box<RawValue>) -> Self {
        Self(Arc::new(JsonForms { raw, quoted: OnceLock::new() }))
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self::wrap(to_raw_value(&value).unwrap_or_default())
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_raw(Box::<RawValue>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
