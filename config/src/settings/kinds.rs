//! The kinds of value that a setting can have.

use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use secrecy::SecretString;
use serde_json::{Map, Value};
use url::Url;

use super::{UserAgents, UserKey};
use crate::wording::Disclosure;

pub(super) type Headers = Vec<(String, SecretString)>;
pub(super) type Body = Map<String, Value>;
type Parser<T> = Box<dyn Fn(&str) -> Option<T>>;

/// How to read a value, and how to tell people what is allowed.
pub(super) struct Kind<T> {
    /// Completes "it must be ...".
    pub(super) allowed: String,
    pub(super) disclosure: Disclosure,
    pub(super) parse: Parser<T>,
}

impl<T: 'static> Kind<T> {
    fn new(allowed: impl Into<String>, parse: impl Fn(&str) -> Option<T> + 'static) -> Self {
        Self { allowed: allowed.into(), disclosure: Disclosure::Whole, parse: Box::new(parse) }
    }

    fn disclosing(self, disclosure: Disclosure) -> Self {
        Self { disclosure, ..self }
    }

    fn and_then<U: 'static>(self, convert: impl Fn(T) -> Option<U> + 'static) -> Kind<U> {
        Kind::new(self.allowed, move |text| convert((self.parse)(text)?)).disclosing(self.disclosure)
    }

    pub(super) fn described(self, allowed: &str) -> Self {
        Self { allowed: allowed.to_owned(), ..self }
    }

    pub(super) fn optional(self) -> Kind<Option<T>> {
        let parse = move |text: &str| if text.is_empty() { Some(None) } else { (self.parse)(text).map(Some) };
        Kind::new(self.allowed, parse).disclosing(self.disclosure)
    }

    /// Comma-separated, or `["a", "b"]` as Python programs have it in their `.env`.
    pub(super) fn list(self) -> Kind<Vec<T>> {
        let parse = move |text: &str| {
            let array =
                text.parse::<toml::Value>().ok().and_then(|value| value.try_into::<Vec<String>>().ok());
            let text = array.map_or_else(|| text.to_owned(), |items| items.join(","));
            text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(&self.parse).collect()
        };
        Kind::new(format!("a comma-separated list of {}", self.allowed), parse).disclosing(self.disclosure)
    }
}

pub(super) fn text<T: FromStr + 'static>(allowed: &str) -> Kind<T> {
    Kind::new(allowed, |text| text.parse().ok())
}

pub(super) fn whole<T: FromStr + PartialOrd + Display + 'static>(range: RangeInclusive<T>) -> Kind<T> {
    within("a whole number", range)
}

pub(super) fn number(range: RangeInclusive<f64>) -> Kind<f64> {
    within("a number", range)
}

pub(super) fn seconds(range: RangeInclusive<f64>) -> Kind<Duration> {
    number(range).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
}

fn within<T: FromStr + PartialOrd + Display + 'static>(what: &str, range: RangeInclusive<T>) -> Kind<T> {
    text(&format!("{what} from {} to {}", range.start(), range.end()))
        .and_then(move |value| range.contains(&value).then_some(value))
}

/// Each choice has its name, then any other spellings.
pub(super) fn one_of<T: Copy + 'static>(choices: &'static [(T, &[&str])]) -> Kind<T> {
    let names: Vec<_> =
        choices.iter().filter_map(|(_, names)| Some(format!("`{}`", names.first()?))).collect();
    Kind::new(format!("one of {}", names.join(", ")), |text| {
        let text = text.to_lowercase();
        choices.iter().find(|(_, names)| names.contains(&text.as_str())).map(|(value, _)| *value)
    })
}

pub(super) fn boolean() -> Kind<bool> {
    one_of(&[(true, &["true", "1", "yes", "on"]), (false, &["false", "0", "no", "off"])])
        .described("`true` or `false`")
}

pub(super) fn object() -> Kind<Body> {
    Kind::new("a JSON object", |text| serde_json::from_str(text).ok())
}

pub(super) fn header_name() -> Kind<String> {
    Kind::new("a header's name", parse_header_name)
}

pub(super) fn headers() -> Kind<Headers> {
    let header = |(name, value): (String, Value)| {
        let value = value.as_str()?.trim();
        let is_one_line = value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
        Some((parse_header_name(&name).filter(|_| is_one_line)?, value.into()))
    };
    object()
        .and_then(move |headers| headers.into_iter().map(header).collect())
        .described("a JSON object of header names and lines of ASCII text")
        .disclosing(Disclosure::Nothing)
}

fn parse_header_name(text: &str) -> Option<String> {
    word(text.trim(), "-_.").filter(|name| name.is_ascii())
}

pub(super) fn absolute_paths() -> Kind<Vec<PathBuf>> {
    text("absolute paths other than `/`")
        .and_then(|path: PathBuf| (path.is_absolute() && path.parent().is_some()).then_some(path))
        .list()
}

/// Someone may write `NAME=secret` here.
pub(super) fn variable_names() -> Kind<Vec<String>> {
    Kind::new("variable names", |text| word(text, "_")).disclosing(Disclosure::Nothing).list()
}

pub(super) fn secret() -> Kind<SecretString> {
    Kind::new("text", |text| Some(text.into())).disclosing(Disclosure::Nothing)
}

pub(super) fn key() -> Kind<SecretString> {
    Kind::new("ASCII text without spaces", parse_key).disclosing(Disclosure::Nothing)
}

/// A key travels in an HTTP header.
pub(crate) fn is_key(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

fn parse_key(text: &str) -> Option<SecretString> {
    is_key(text).then(|| text.into())
}

fn parse_http_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    (!text.contains(char::is_whitespace)).then_some(url)
}

/// Webhook addresses often hold a token.
pub(super) fn secret_url() -> Kind<SecretString> {
    Kind::new("an `http://` or `https://` URL", |text| Some(parse_http_url(text)?.as_str().into()))
        .disclosing(Disclosure::UrlOrigin)
}

pub(super) fn base_url() -> Kind<Url> {
    Kind::new("an `http://` or `https://` URL without a user, password, `?` or `#`", parse_base_url)
        .disclosing(Disclosure::UrlOrigin)
}

pub(crate) fn parse_base_url(text: &str) -> Option<Url> {
    let url = parse_http_url(text)?;
    let extras = url.password().or(url.query()).or(url.fragment());
    (url.username().is_empty() && extras.is_none()).then_some(url)
}

pub(super) fn address() -> Kind<IpAddr> {
    Kind::new("an IP address or `localhost`", |text| {
        if text.eq_ignore_ascii_case("localhost") {
            return Some(Ipv4Addr::LOCALHOST.into());
        }
        text.trim_matches(['[', ']']).parse().ok()
    })
}

pub(super) fn route_prefix() -> Kind<String> {
    Kind::new("a URL path of letters, digits, `-`, `_` and `.`", |text| {
        let path = text.trim_matches('/');
        let is_segment = |segment: &str| segment.is_ascii() && is_word(segment.trim_matches('.'), "-_.");
        path.split('/').all(is_segment).then(|| format!("/{path}"))
    })
}

pub(super) fn tool_patterns() -> Kind<Vec<String>> {
    Kind::new("tool names, in which `*` and `?` are wildcards", |text| word(text, "_-.:*?")).list()
}

pub(super) fn hosts() -> Kind<Vec<String>> {
    Kind::new("host names, each with or without a port", |text| word(&text.to_lowercase(), "_-.:[]")).list()
}

pub(super) fn origins() -> Kind<Vec<String>> {
    Kind::new("origins such as `https://app.example.com`, or `*`", |text| {
        if text == "*" {
            return Some(text.to_owned());
        }
        let url = parse_http_url(text).filter(|url| url.path() == "/" && !text.contains('*'))?;
        Some(url.origin().ascii_serialization())
    })
    .list()
}

pub(super) fn users() -> Kind<Vec<String>> {
    Kind::new("user names", parse_name).list()
}

pub(super) fn user_keys() -> Kind<Vec<UserKey>> {
    Kind::new("`user:key` pairs", |text| {
        let (user, key) = text.split_once(':')?;
        Some(UserKey { user: parse_name(user)?, key: parse_key(key.trim())? })
    })
    .disclosing(Disclosure::Nothing)
    .list()
}

pub(super) fn user_agents() -> Kind<Vec<UserAgents>> {
    Kind::new("`user:agent|agent` pairs", |text| {
        let (user, agents) = text.split_once(':')?;
        Some(UserAgents {
            user: parse_name(user)?,
            agents: agents.split('|').map(parse_name).collect::<Option<_>>()?,
        })
    })
    .list()
}

fn parse_name(text: &str) -> Option<String> {
    word(text.trim(), "_-.@+")
}

fn word(text: &str, punctuation: &str) -> Option<String> {
    is_word(text, punctuation).then(|| text.to_owned())
}

fn is_word(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c))
}
