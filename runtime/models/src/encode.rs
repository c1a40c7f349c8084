//! Builds a request body from JSON that is already encoded.

use std::borrow::Cow;
use std::collections::BTreeMap;

use omni_core::Text;

/// Takes JSON. A wire writes its request twice: into a [`Measure`], then into a buffer of that size.
pub(crate) trait Sink: Sized {
    fn raw(&mut self, json: &str) -> &mut Self;

    /// Takes back the bracket that was just written, so that more can go before it.
    fn reopen(&mut self) -> &mut Self;

    /// Whether the last byte opened an array or an object.
    fn is_at_start(&self) -> bool;

    /// Begins the next item of an array or an object with `json`.
    fn item(&mut self, json: &str) -> &mut Self {
        if !self.is_at_start() {
            self.raw(",");
        }
        self.raw(json)
    }

    fn text(&mut self, text: &Text) -> &mut Self {
        self.raw(text.encoded())
    }

    /// Writes the inside of a JSON string, with its quotes.
    fn quoted(&mut self, escaped: &str) -> &mut Self {
        self.raw("\"").raw(escaped).raw("\"")
    }

    /// Writes a name or an id as a JSON string.
    fn name(&mut self, name: &str) -> &mut Self {
        self.quoted(&escape(name))
    }

    /// Writes `start` and then `json`, if there is any.
    fn optional(&mut self, start: &str, json: Option<&str>) -> &mut Self {
        match json {
            Some(json) => self.item(start).raw(json),
            None => self,
        }
    }
}

#[derive(Default)]
pub(crate) struct Measure {
    pub(crate) size: usize,
    last: Option<u8>,
}

impl Sink for Measure {
    fn raw(&mut self, json: &str) -> &mut Self {
        self.size += json.len();
        self.last = json.bytes().next_back().or(self.last);
        self
    }

    fn reopen(&mut self) -> &mut Self {
        self.size = self.size.saturating_sub(1);
        self
    }

    fn is_at_start(&self) -> bool {
        matches!(self.last, Some(b'[' | b'{'))
    }
}

impl Sink for Vec<u8> {
    fn raw(&mut self, json: &str) -> &mut Self {
        self.extend_from_slice(json.as_bytes());
        self
    }

    fn reopen(&mut self) -> &mut Self {
        self.pop();
        self
    }

    fn is_at_start(&self) -> bool {
        matches!(self.last(), Some(b'[' | b'{'))
    }
}

/// The user's own fields for the top level of a request, each as JSON.
pub(crate) type Extras<'a> = BTreeMap<Cow<'a, str>, &'a str>;

/// The top level of a request, where a field of the user's takes the place of ours.
pub(crate) struct Body<'a, S> {
    out: &'a mut S,
    extras: &'a Extras<'a>,
}

impl<'a, S: Sink> Body<'a, S> {
    pub(crate) fn write(out: &'a mut S, extras: &'a Extras, fields: impl FnOnce(&mut Body<S>)) {
        out.raw("{");
        for (name, json) in extras {
            out.item("").name(name).raw(":").raw(json);
        }
        fields(&mut Body { out, extras });
        out.raw("}");
    }

    /// Begins a field and returns the place for its value, unless the user has set it.
    pub(crate) fn field(&mut self, name: &str) -> Option<&mut S> {
        (!self.extras.contains_key(name)).then(|| self.out.item("").quoted(name).raw(":"))
    }

    /// Writes a field, if it has a value.
    pub(crate) fn set<'j>(&mut self, name: &str, json: impl Into<Option<&'j str>>) {
        if let Some(json) = json.into()
            && let Some(out) = self.field(name)
        {
            out.raw(json);
        }
    }

    /// Writes a field that is an array, if it has items.
    pub(crate) fn list<T>(&mut self, name: &str, items: &[T], mut write: impl FnMut(&mut S, &T)) {
        if !items.is_empty()
            && let Some(out) = self.field(name)
        {
            out.raw("[");
            items.iter().for_each(|item| write(out, item));
            out.raw("]");
        }
    }
}

/// The inside of a JSON string.
pub(crate) fn unquote(literal: &str) -> &str {
    literal.get(1..literal.len().saturating_sub(1)).unwrap_or_default()
}

/// `text` as the inside of a JSON string.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        unquote(Text::from(text).encoded()).to_owned().into()
    } else {
        text.into()
    }
}

/// Whether the inside of a JSON string stands for nothing but white space.
pub(crate) fn is_blank(escaped: &str) -> bool {
    let mut chars = escaped.chars();
    while let Some(next) = chars.next() {
        if !(next.is_whitespace() || (next == '\\' && matches!(chars.next(), Some('n' | 'r' | 't' | 'f')))) {
            return false;
        }
    }
    true
}
