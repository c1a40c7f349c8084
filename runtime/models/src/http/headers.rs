//! The headers of a request: ours, the key, and the user's, which replace either.

use omni_config::{Endpoint, Wire};
use omni_core::{Code, Error};
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue,
    TRANSFER_ENCODING, USER_AGENT,
};
use secrecy::ExposeSecret;

use crate::secrets::Secrets;

/// Every server of the Messages wire knows this version, and the next one refuses a temperature.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// The headers of every request to `endpoint`. `login` is a token for Basic authentication.
pub(super) fn fixed(
    endpoint: &Endpoint,
    login: Option<String>,
    secrets: &mut Secrets,
) -> Result<HeaderMap, Error> {
    let mut headers = HeaderMap::from_iter([
        (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (ACCEPT, HeaderValue::from_static("text/event-stream, application/json")),
        (USER_AGENT, HeaderValue::from_static(concat!("omni-agent/", env!("CARGO_PKG_VERSION")))),
    ]);
    if endpoint.wire == Wire::Messages {
        headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
    }
    let mut credential = |name: &str, scheme: &str, token: &str| {
        secrets.add(token);
        let value =
            secret_value(&format!("{scheme}{token}")).filter(|_| token.is_ascii()).ok_or_else(|| {
                let setting = &endpoint.key_setting;
                let message =
                    format!("{setting} has a line break or another character that no key has. Set it again.");
                Error::new(Code::InvalidSettings, message)
            })?;
        headers.insert(header_name(name, Code::InvalidSettings)?, value);
        Ok::<_, Error>(())
    };
    if let Some(token) = login {
        credential(AUTHORIZATION.as_str(), "Basic ", &token)?;
    }
    if let Some(key) = &endpoint.api_key {
        let name = endpoint.key_header.as_deref().unwrap_or(match endpoint.wire {
            Wire::Chat | Wire::Responses => "authorization",
            Wire::Messages => "x-api-key",
            Wire::Gemini => "x-goog-api-key",
        });
        credential(name, if name == AUTHORIZATION { "Bearer " } else { "" }, key.expose_secret().trim())?;
    }

    let extra = endpoint.options.headers.iter().map(|(name, value)| (name.as_str(), value.expose_secret()));
    extra.clone().for_each(|(_, value)| secrets.add_header(value));
    headers.extend(parse(extra, Code::InvalidSettings)?);
    Ok(headers)
}

/// Of two headers with one name, the later stays. An error has `code`, and never quotes a value.
pub(crate) fn parse<'a>(
    pairs: impl Iterator<Item = (&'a str, &'a str)>,
    code: Code,
) -> Result<HeaderMap, Error> {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let name = header_name(name, code)?;
        let refuse = |problem| Error::new(code, format!("The extra header {name} {problem}."));
        if name == CONTENT_LENGTH || name == TRANSFER_ENCODING {
            return Err(refuse("would spoil the request. Remove it"));
        }
        let value = secret_value(value.trim())
            .ok_or_else(|| refuse("has a line break or another control character. Remove that"))?;
        headers.try_insert(&name, value).map_err(|_| refuse("is one too many. Send fewer"))?;
    }
    Ok(headers)
}

/// The error does not quote `name`, which may be a whole header with its value.
fn header_name(name: &str, code: Code) -> Result<HeaderName, Error> {
    let message = "An extra header's name is not valid. Use letters, digits and dashes, as in X-Title.";
    name.trim().parse().map_err(|_| Error::new(code, message))
}

fn secret_value(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
