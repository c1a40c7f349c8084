//! Putting what users wrote into messages.

use url::Url;

/// How much of a value may be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Disclosure {
    Whole,
    /// Any other part of a URL can hold a key.
    UrlOrigin,
    Nothing,
}

impl Disclosure {
    /// `None` if no part of the value is safe to show.
    pub(crate) fn show(self, value: &str) -> Option<String> {
        match self {
            Self::Whole => Some(printable(value)),
            Self::Nothing => None,
            Self::UrlOrigin => {
                let url = Url::parse(value).ok().filter(|url| url.origin().is_tuple())?;
                let rest = if url.path() == "/" { "" } else { "/..." };
                Some(printable(&format!("{}{rest}", url.origin().ascii_serialization())))
            }
        }
    }
}

/// One line of bounded length that cannot drive a terminal.
pub(crate) fn printable(text: &str) -> String {
    const MAX_BYTES: usize = 1000;
    let (shown, rest) = text.split_at(text.floor_char_boundary(MAX_BYTES));
    match rest.chars().count() {
        0 => shown.escape_debug().to_string(),
        more => format!("{}... ({more} more characters)", shown.escape_debug()),
    }
}

/// " (did you mean `x`?)", or nothing if no name is close.
pub(crate) fn suggestion<'a>(written: &str, names: impl Iterator<Item = &'a str>) -> String {
    let written: String = written.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |name: &str| {
        let lacks_only_prefix = name.ends_with(&format!("_{written}"));
        strsim::normalized_damerau_levenshtein(&written, name) + f64::from(u8::from(lacks_only_prefix))
    };
    names
        .map(str::to_lowercase)
        .map(|name| (likeness(&name), name))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!(" (did you mean `{name}`?)"))
        .unwrap_or_default()
}
