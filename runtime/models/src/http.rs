//! One POST, and the reading of its answer.

pub(crate) mod client;
pub(crate) mod headers;

use std::pin::pin;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use omni_config::{Endpoint, Wire};
use omni_core::{Code, Deltas, Error, Reply};
use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Body, Client, Method, Request, Response, Url};
use tokio::sync::OnceCell;

use crate::fault::{Fault, Rejection};
use crate::reader::{Decode, Reader, Stage};
use crate::secrets::Secrets;
use crate::stall::Stall;

/// How much of an error's body is read.
const MAX_ERROR_BYTES: usize = 64 * 1024;
/// How long the rest may take once the outcome is known: a finished reply's usage, or an error's body.
const DETAILS_WAIT: Duration = Duration::from_secs(5);
/// How long the body may stay open after its last event. Reading its end frees the connection for reuse.
const CLOSE_WAIT: Duration = Duration::from_millis(250);

/// One request. Its headers replace those of the same name that every request has.
pub(crate) struct Post {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

pub(crate) struct Transport {
    url: Url,
    headers: HeaderMap,
    client: OnceCell<Client>,
}

impl Transport {
    /// Prepares requests to `path` under the endpoint's base, and adds their credentials to `secrets`.
    pub(crate) fn new(endpoint: &Endpoint, path: &str, secrets: &mut Secrets) -> Result<Self, Error> {
        let mut url = parse_base(&endpoint.base_url)?;
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        for (_, value) in url.query_pairs() {
            secrets.add(&value);
        }
        if endpoint.wire == Wire::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        let headers = headers::fixed(endpoint, take_login(&mut url, secrets), secrets)?;
        Ok(Self { url, headers, client: OnceCell::new() })
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    /// Whether every request has this header.
    pub(crate) fn sets(&self, header: &str) -> bool {
        self.headers.contains_key(header)
    }

    /// Sends `post` and decodes the answer with `D`.
    pub(crate) async fn exchange<D: Decode>(
        &self,
        post: Post,
        stall_timeout: Duration,
        deltas: &dyn Deltas,
    ) -> Result<Reply, Fault> {
        let client = match self.client.get() {
            Some(client) => client,
            // Boxed, so that the first call's needs do not enlarge every call's future.
            None => Box::pin(self.client.get_or_try_init(|| client::build(&self.url, &self.headers)))
                .await
                .map_err(Fault::Setup)?,
        };
        let timer = pin!(tokio::time::sleep(stall_timeout));
        let mut stall = Stall::new(timer, stall_timeout);
        let mut response = stall.watch(client.execute(self.request(post))).await?.map_err(Fault::Send)?;
        if !response.status().is_success() {
            return Err(rejection(&mut response, &mut stall).await);
        }

        let mut reader = Reader::<D>::new(is_event_stream(response.headers()), deltas);
        // The headers point into the connection's first read buffer, and would keep it alive.
        *response.headers_mut() = HeaderMap::new();
        loop {
            let chunk = stall.watch(response.chunk()).await.and_then(|chunk| chunk.map_err(Fault::Receive));
            match chunk {
                Ok(Some(bytes)) => match reader.feed(&bytes)? {
                    None => {}
                    Some(Stage::Writing) => stall.progress(),
                    Some(Stage::Finished) => stall.end_within(DETAILS_WAIT),
                    Some(Stage::Closed) => stall.end_within(CLOSE_WAIT),
                },
                Ok(None) => return reader.end(),
                Err(_) if reader.is_complete() => return reader.end(),
                Err(fault) => return Err(fault),
            }
        }
    }

    fn request(&self, Post { headers, body }: Post) -> Request {
        let mut request = Request::new(Method::POST, self.url.clone());
        *request.headers_mut() = headers;
        // Unless it is wrapped, reqwest keeps the body for redirects until the answer begins.
        *request.body_mut() = Some(Body::wrap(Body::from(body)));
        request
    }
}

async fn rejection(response: &mut Response, stall: &mut Stall<'_>) -> Fault {
    stall.end_within(DETAILS_WAIT);
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Ok(Some(bytes))) = stall.watch(response.chunk()).await
    {
        body.extend_from_slice(&bytes);
    }
    body.truncate(MAX_ERROR_BYTES);
    Rejection::of_response(response.status(), response.headers(), &String::from_utf8_lossy(&body)).into()
}

fn is_event_stream(headers: &HeaderMap) -> bool {
    const TYPE: &[u8] = b"text/event-stream";
    let start = headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().get(..TYPE.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(TYPE))
}

/// The error does not quote `base`: there is no telling which part of a broken URL is a password.
fn parse_base(base: &str) -> Result<Url, Error> {
    let cause = match Url::parse(base) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
        Ok(_) => "it does not start with http:// or https://".to_owned(),
        Err(error) => error.to_string(),
    };
    let message =
        format!("LLM_API_BASE is not valid: {cause}. Set it to a URL like http://localhost:11434/v1.");
    Err(Error::new(Code::InvalidSettings, message))
}

/// Removes `user:password@` from `url`, and returns it as a token for Basic authentication.
fn take_login(url: &mut Url, secrets: &mut Secrets) -> Option<String> {
    let [user, password] = [url.username(), url.password().unwrap_or_default()]
        .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
    if user.is_empty() && password.is_empty() {
        return None;
    }
    secrets.add(&user);
    secrets.add(&password);
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(BASE64_STANDARD.encode(format!("{user}:{password}")))
}
