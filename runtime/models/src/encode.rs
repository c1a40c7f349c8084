//! Builds a request body from JSON that is already encoded.

use omni_core::Text;

/// Takes JSON. A wire writes its request twice: into a `usize` to measure it, then into a buffer of that size.
pub(crate) trait Sink: Sized {
    fn raw(&mut self, json: &str) -> &mut Self;

    fn text(&mut self, text: &Text) -> &mut Self {
        self.raw(text.encoded())
    }

    /// Writes a name or an id as a JSON string.
    fn name(&mut self, name: &str) -> &mut Self {
        if name.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
            self.text(&name.into())
        } else {
            self.raw("\"").raw(name).raw("\"")
        }
    }

    /// Writes each of `items` with `write`, and `separator` between them.
    fn join<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        separator: &str,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.raw(separator);
            }
            write(self, item);
        }
        self
    }
}

impl Sink for usize {
    fn raw(&mut self, json: &str) -> &mut Self {
        *self += json.len();
        self
    }
}

impl Sink for Vec<u8> {
    fn raw(&mut self, json: &str) -> &mut Self {
        self.extend_from_slice(json.as_bytes());
        self
    }
}
