//! Pieces of streamed text, which may end in the middle of a character.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, Visitor};

/// A JSON string, borrowed unless it has escapes. It is WTF-8: a server that cuts text by UTF-16 units sends
/// an emoji as two escapes in two events, and neither half is a character.
#[derive(Default)]
pub(crate) struct Fragment<'a>(Cow<'a, [u8]>);

impl Fragment<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> From<&'a str> for Fragment<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.as_bytes().into())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Fragment<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl<'de> Visitor<'de> for Bytes {
            type Value = Cow<'de, [u8]>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(bytes.into())
            }

            fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(bytes.to_vec().into())
            }
        }

        deserializer.deserialize_bytes(Bytes).map(Self)
    }
}

/// Makes text of fragments, holding the first half of a character until the second comes.
#[derive(Default)]
pub(crate) struct Joiner {
    first_half: Option<u16>,
}

impl Joiner {
    pub(crate) fn join<'a>(&mut self, fragment: &'a Fragment) -> Cow<'a, str> {
        if let Ok(text) = str::from_utf8(&fragment.0)
            && (self.first_half.is_none() || text.is_empty())
        {
            return text.into();
        }
        let mut units = Vec::from_iter(self.first_half.take());
        // The event was valid UTF-8, so the only invalid bytes are those of surrogates, three to each.
        let mut surrogate = Vec::new();
        for chunk in fragment.0.utf8_chunks() {
            units.extend(chunk.valid().encode_utf16());
            surrogate.extend_from_slice(chunk.invalid());
            if let [_, high, low] = surrogate[..] {
                units.push(0xD000 | u16::from(high & 0x3F) << 6 | u16::from(low & 0x3F));
                surrogate.clear();
            }
        }
        self.first_half = units.pop_if(|unit| (0xD800..0xDC00).contains(unit));
        String::from_utf16_lossy(&units).into()
    }
}
