//! Turns a fault into an error with a code, the cause, and the setting that would fix it.

use std::error::Error;
use std::{io, iter};

use omni_config::{Endpoint, Wire};
use omni_core::{Code, ModelError};
use reqwest::Url;

use crate::draft::{MAX_CALLS, MAX_PARTS, MAX_REPLY_BYTES};
use crate::fault::{Fault, Limit, Reason, Rejection};
use crate::reader::MAX_EVENT_BYTES;
use crate::secrets::Secrets;

/// How much of another program's message is quoted.
const MAX_QUOTE_CHARS: usize = 600;

#[derive(Clone)]
pub(crate) struct Explainer {
    /// The URL of requests, without credentials.
    url: String,
    model: String,
    successor: Option<String>,
    key_setting: String,
    has_key: bool,
    custom_base: bool,
    /// What to do when the URL leads to something other than the API.
    url_remedy: String,
    secrets: Secrets,
}

impl Explainer {
    /// `url` is the endpoint's base followed by the wire's `path`.
    pub(crate) fn new(endpoint: &Endpoint, url: &Url, path: &str, secrets: Secrets) -> Self {
        let base = url.path().strip_suffix(path).unwrap_or_default();
        let version = if endpoint.wire == Wire::Gemini { "/v1beta" } else { "/v1" };
        let url_remedy = if !endpoint.custom_base {
            "Check LLM_MODEL and any proxy in HTTPS_PROXY, or set LLM_API_BASE.".to_owned()
        } else if base.ends_with(path) {
            format!("Remove {path} from LLM_API_BASE.")
        } else if base.ends_with(version) {
            "Check LLM_API_BASE.".to_owned()
        } else {
            format!("Check LLM_API_BASE: for most servers it ends in {version}.")
        };
        Self {
            url: url.origin().ascii_serialization() + &secrets.hide(url.path()),
            model: endpoint.model.clone(),
            successor: endpoint.successor.clone(),
            key_setting: endpoint.key_setting.clone(),
            has_key: endpoint.api_key.is_some(),
            custom_base: endpoint.custom_base,
            url_remedy,
            secrets,
        }
    }

    /// A copy that also hides the values of one request's `headers`.
    pub(crate) fn hiding(&self, headers: &[(String, String)]) -> Self {
        let mut copy = self.clone();
        headers.iter().for_each(|(_, value)| copy.secrets.add_header(value));
        copy
    }

    pub(crate) fn explain(&self, fault: Fault) -> ModelError {
        let Self { url, model, url_remedy, .. } = self;
        let failed = |message| ModelError::transient(Code::ModelFailed, message);
        match fault {
            Fault::Rejected(rejection) => self.rejected(&rejection),
            Fault::Send(error) => self.unanswered(&error),
            Fault::Setup(error) => ModelError::permanent(
                Code::ModelUnreachable,
                format!(
                    "Cannot prepare a connection to {url}: {}. Install the system's CA certificates, or set \
                     SSL_CERT_FILE.",
                    self.root_cause(&*error)
                ),
            ),
            Fault::NotAnApi(what) => ModelError::permanent(
                Code::ModelUnreachable,
                format!("{url} is not a model's API: it answered with {what}. {url_remedy}"),
            ),
            Fault::Stalled(timeout) => ModelError::transient(
                Code::ModelStalled,
                format!(
                    "{model} at {url} wrote nothing for {} seconds. If it is only slow, raise LLM_STALL_SECONDS.",
                    timeout.as_secs_f64()
                ),
            ),
            Fault::Receive(error) => {
                failed(format!("The reply from {url} broke off: {}. Try again.", self.root_cause(&error)))
            }
            Fault::EndedEarly => {
                failed(format!("The reply from {url} ended before it was finished. Try again."))
            }
            Fault::Garbled(error) => failed(format!(
                "The reply from {url} cannot be read: {}. Try again.",
                self.root_cause(&error)
            )),
            Fault::TooLarge(limit) => {
                let excess = match limit {
                    Limit::Event => format!("{} MiB in one piece", MAX_EVENT_BYTES >> 20),
                    Limit::Reply => format!("{} MiB in one reply", MAX_REPLY_BYTES >> 20),
                    Limit::Calls => format!("{MAX_CALLS} tool calls in one reply"),
                    Limit::Parts => format!("{MAX_PARTS} blocks in one reply"),
                };
                let message = format!("{model} sent more than {excess}. Ask for less, or change LLM_MODEL.");
                ModelError::permanent(Code::ModelFailed, message)
            }
        }
    }

    fn unanswered(&self, error: &reqwest::Error) -> ModelError {
        let (url, cause) = (&self.url, self.root_cause(error));
        if error.is_connect() && causes(error).any(<dyn Error>::is::<rustls::Error>) {
            let message = format!(
                "Cannot connect securely to {url}: {cause}. Check the scheme and host of LLM_API_BASE. To trust a \
                 private certificate authority, add it to the system's certificates."
            );
            return ModelError::permanent(Code::ModelUnreachable, message);
        }
        let remedy = if self.custom_base {
            "Check LLM_API_BASE, and that the server is running."
        } else {
            "Check the network and any proxy in HTTPS_PROXY, or set LLM_API_BASE."
        };
        let (code, problem) = match error {
            _ if error.is_dns() => (Code::ModelUnreachable, "Cannot find the host of"),
            _ if error.is_connect() => (Code::ModelUnreachable, "Cannot connect to"),
            _ => (Code::ModelFailed, "No answer came from"),
        };
        ModelError::transient(code, format!("{problem} {url}: {cause}. {remedy}"))
    }

    fn rejected(&self, rejection: &Rejection) -> ModelError {
        let Self { url, model, key_setting: key, url_remedy, .. } = self;
        let (code, remedy) = match rejection.reason {
            Reason::Model | Reason::Url | Reason::Request if let Some(successor) = &self.successor => {
                let code = if rejection.reason == Reason::Request { Code::ModelRejected } else { Code::ModelNotFound };
                (code, format!("{model} is retired: set LLM_MODEL to {successor}."))
            }
            Reason::Key | Reason::Forbidden if !self.has_key => (Code::ModelAuth, format!("It needs a key: set {key}.")),
            Reason::Key => (Code::ModelAuth, format!("Check the key in {key}.")),
            Reason::Forbidden => {
                (Code::ModelAuth, format!("Check that the key in {key} may use {model}, or change LLM_MODEL."))
            }
            Reason::Credit => (Code::ModelRejected, format!("Add credit to the account of the key in {key}.")),
            Reason::Model => (Code::ModelNotFound, format!("It has no model {model}: check LLM_MODEL.")),
            Reason::Url if !self.custom_base => (Code::ModelNotFound, url_remedy.clone()),
            Reason::Url => (Code::ModelUnreachable, format!("{url_remedy} If that is right, check LLM_MODEL.")),
            Reason::Redirect => {
                (Code::ModelUnreachable, "Redirects are not followed: set LLM_API_BASE to the API itself.".into())
            }
            Reason::Overflow => (
                Code::ContextOverflow,
                "The conversation is too long for the model: start a new session, or set LLM_MODEL to one with a \
                 larger context window."
                    .into(),
            ),
            Reason::Reasoning => {
                (Code::ReasoningRejected, "It refused its earlier reasoning. If this goes on, start a new session.".into())
            }
            Reason::Media => {
                (Code::MediaUnsupported, "It cannot take the media: change LLM_MODEL, or leave the media out.".into())
            }
            Reason::RateLimit => (Code::ModelRateLimited, "Try again later, or run less at once.".into()),
            Reason::Server => (Code::ModelFailed, "Try again later.".into()),
            Reason::Request => (Code::ModelRejected, "If the model lacks a feature, change LLM_MODEL.".into()),
        };
        let status = rejection.status.map_or("with an error".into(), |status| status.as_u16().to_string());
        let words = self.quote(&rejection.message);
        let colon = if words.is_empty() { "" } else { ": " };
        let by_reason = matches!(rejection.reason, Reason::RateLimit | Reason::Server);
        ModelError {
            error: omni_core::Error::new(code, format!("{url} answered {status}{colon}{words}. {remedy}")),
            transient: rejection.should_retry.unwrap_or(by_reason),
            retry_after: rejection.retry_after,
        }
    }

    fn root_cause(&self, error: &(dyn Error + 'static)) -> String {
        // Unlike its causes, reqwest's own error prints the URL with its query.
        let cause = causes(error).filter(|cause| !cause.is::<reqwest::Error>()).last();
        self.quote(&cause.map_or("the request failed".into(), ToString::to_string))
    }

    /// Another program's words, on one bounded line with no secrets and no control characters.
    fn quote(&self, text: &str) -> String {
        let text = self.secrets.hide(text);
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut line = words.collect::<Vec<_>>().join(" ");
        if let Some((cut, _)) = line.char_indices().nth(MAX_QUOTE_CHARS) {
            line.replace_range(cut.., "…");
        }
        line.trim_end_matches('.').to_owned()
    }
}

/// `error` and all that lies under it. `source` alone skips the error that an `io::Error` wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}
