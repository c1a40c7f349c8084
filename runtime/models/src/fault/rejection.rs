//! An error that the server reported, by its status or inside a stream.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, LOCATION};
use serde_json::Value;

/// The longest wait that is passed on.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

// Servers share no error codes, so these are looked for in the body, in lower case and without backticks.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length",
    "maximum prompt length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "exceeds the maximum number of tokens",
    "range of input length should be",
    "exceeds the available context size",
    "exceed_context_size",
    "longer than the maximum model length",
    "exceeded model token limit",
    "request_too_large",
    "exceed context limit",
    "too large for model with",
    "reduce the length of the messages",
];
const BAD_REASONING: &[&str] = &[
    "signature in thinking",
    "thinking.signature",
    "bound to a different conversation",
    "redacted_thinking",
    "invalid_encrypted_content",
    "encrypted content for item",
    "decrypt the provided encrypted_content",
    "of type 'reasoning' was provided without",
    "required 'reasoning' item",
    "item with id 'rs_",
    "thought signature",
    "thought_signature",
];
const BAD_MEDIA: &[&str] = &[
    "invalid_image",
    "invalid_base64_image",
    "image_parse_error",
    "image_too_",
    "unsupported_image",
    "failed_to_download_image",
    "could not process image",
    "unable to process input image",
    "image exceeds",
    "unknown variant image_url",
    "image_url is only supported",
    "not support image",
    "support image input",
    "image input is not supported",
    "audio input is not supported",
    "not a multimodal model",
];
const NO_CREDIT: &[&str] =
    &["insufficient_quota", "credit balance is too low", "insufficient balance", "billing_error"];
const BAD_KEY: &[&str] =
    &["invalid_api_key", "api key not valid", "incorrect api key", "invalid api key", "authentication_error"];
const NO_MODEL: &[&str] =
    &["model_not_found", "invalid model", "unknown model", "not a valid model", "no such model"];
/// These count when the message also speaks of a model.
const MISSING: &[&str] =
    &["not found", "not exist", "decommissioned", "retired", "has been deprecated", "no longer available"];
const RATE_LIMIT: &[&str] = &["rate_limit", "rate limit", "throttl", "too many requests"];

#[derive(Debug)]
pub(crate) struct Rejection {
    /// Absent for an error inside a successful answer.
    pub(crate) status: Option<StatusCode>,
    pub(crate) reason: Reason,
    /// The server's own words.
    pub(crate) message: String,
    pub(crate) retry_after: Option<Duration>,
    /// The server's word on retrying, which outranks our reading.
    pub(crate) should_retry: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Redirect,
    Key,
    Forbidden,
    Credit,
    Model,
    Url,
    RateLimit,
    Overflow,
    /// Reasoning that we sent back is not taken.
    Reasoning,
    Media,
    Server,
    Request,
}

impl Rejection {
    pub(crate) fn of_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let mut rejection = Self::new(Some(status), body);
        rejection.retry_after = retry_after(headers, SystemTime::now()).or(rejection.retry_after);
        rejection.should_retry = header(headers, "x-should-retry").and_then(|value| value.parse().ok());
        if status.is_redirection() {
            let target = header(headers, LOCATION.as_str()).and_then(|url| url.split(['?', '#']).next());
            rejection.message = format!("moved to {}", target.unwrap_or("another URL"));
        }
        rejection
    }

    pub(crate) fn of_event(data: &str) -> Self {
        Self::new(None, data)
    }

    /// A reply whose reason for ending is a failure.
    pub(crate) fn of_finish(reason: &str) -> Self {
        Self::of_event(&format!("the reply ended with the reason {reason}"))
    }

    fn new(status: Option<StatusCode>, body: &str) -> Self {
        let is_page = body.trim_start().starts_with('<');
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        // Gemini puts its error in an array.
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").unwrap_or(outer);
        let message = if is_page { "a web page".to_owned() } else { message(error) };
        let words = if is_page { String::new() } else { body.to_lowercase().replace('`', "") };
        let code = status.map_or_else(|| implied_status(error, &words), |status| status.as_u16());
        let reason = reason(code, &words, &message.to_lowercase(), is_page);
        Self { status, reason, message, retry_after: retry_delay(error), should_retry: None }
    }
}

fn message(error: &Value) -> String {
    let own = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
    // OpenRouter's own message says only that the provider behind it failed.
    match (own, error["metadata"]["raw"].as_str()) {
        (Some(own), Some(upstream)) => format!("{own}: {upstream}"),
        (Some(own), None) => own.to_owned(),
        (None, _) => error.to_string(),
    }
}

/// The status that an error inside a stream would have had on its own.
fn implied_status(error: &Value, words: &str) -> u16 {
    let stated = ["code", "status", "status_code"].into_iter().find_map(|field| {
        let code = error[field].to_string().trim_matches('"').parse().ok()?;
        (400..600).contains(&code).then_some(code)
    });
    stated.unwrap_or(match words {
        _ if mentions(words, RATE_LIMIT) => 429,
        _ if mentions(words, &["unexpected endpoint"]) => 405,
        _ if mentions(words, &["permission_error"]) => 403,
        _ if mentions(words, &["invalid_request", "invalid_prompt", "_policy", "not_found_error"])
            || [BAD_KEY, NO_MODEL, BAD_REASONING, BAD_MEDIA].iter().any(|m| mentions(words, m)) =>
        {
            400
        }
        _ => 500,
    })
}

fn reason(status: u16, words: &str, message: &str, is_page: bool) -> Reason {
    let no_model = mentions(words, NO_MODEL)
        || message.starts_with("model:")
        || (mentions(message, &["model ", "models/"]) && mentions(message, MISSING));
    match status {
        ..400 => Reason::Redirect,
        401 => Reason::Key,
        402 => Reason::Credit,
        _ if mentions(words, NO_CREDIT) => Reason::Credit,
        // Before overflow, because a rate limit may also speak of too many tokens.
        429 => Reason::RateLimit,
        413 => Reason::Overflow,
        _ if mentions(words, OVERFLOW) => Reason::Overflow,
        ..500 if mentions(words, BAD_KEY) => Reason::Key,
        ..500 if mentions(words, BAD_REASONING) => Reason::Reasoning,
        _ if mentions(words, BAD_MEDIA) => Reason::Media,
        ..500 if no_model => Reason::Model,
        410 => Reason::Model,
        403 => Reason::Forbidden,
        404 | 405 | 501 => Reason::Url,
        408 | 409 | 500.. => Reason::Server,
        _ if is_page => Reason::Url,
        _ => Reason::Request,
    }
}

fn mentions(text: &str, fragments: &[&str]) -> bool {
    fragments.iter().any(|fragment| text.contains(fragment))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Gemini gives the wait among the details of its error, as in `"retryDelay": "34s"`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    let wait = Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()?;
    Some(wait.min(MAX_RETRY_AFTER))
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let number = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let date = |name| httpdate::parse_http_date(header(headers, name)?).ok();
    // The server's clock is the one that its date refers to.
    let until = || Some(date("retry-after")?.duration_since(date("date").unwrap_or(now)).unwrap_or_default());
    let wait = number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(until)?;
    Some(wait.min(MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests;
