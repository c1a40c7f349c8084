//! Keeps credentials out of the words that we quote from others.

use secrecy::{ExposeSecret, SecretString};

/// A shorter secret, such as the placeholder key `x`, is hidden only where it is a word of its own.
const DISTINCTIVE_BYTES: usize = 8;

/// Longest first, so that hiding one never breaks up another.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<SecretString>);

impl Secrets {
    pub(crate) fn add(&mut self, secret: &str) {
        if !secret.is_empty() {
            let position = self.0.partition_point(|known| known.expose_secret().len() > secret.len());
            self.0.insert(position, secret.into());
        }
    }

    /// Adds a header's value, and the token in one such as `Bearer token`.
    pub(crate) fn add_header(&mut self, value: &str) {
        self.add(value.trim());
        self.add(value.trim().split_once(' ').map_or("", |(_, token)| token));
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| hide(&text, secret.expose_secret()))
    }
}

fn hide(text: &str, secret: &str) -> String {
    let (mut hidden, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let in_word = text[..start].ends_with(|c: char| c.is_ascii_alphanumeric())
            || text[end..].starts_with(|c: char| c.is_ascii_alphanumeric());
        if secret.len() >= DISTINCTIVE_BYTES || !in_word {
            hidden.extend([&text[copied..start], "[hidden]"]);
            copied = end;
        }
    }
    hidden + &text[copied..]
}
