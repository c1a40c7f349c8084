//! One signed delivery, in the Standard Webhooks format.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use omni_agent::store::RunSummary;
use omni_agent::{Code, Error, RunReport, System};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Url};
use ring::hmac;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use tokio::sync::OnceCell;

use crate::wire::{RunBody, Time, write_json};

const TIMEOUT: Duration = Duration::from_secs(15);
const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

type Fault = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Courier {
    system: System,
    url: Url,
    key: hmac::Key,
    /// Built on first use, since that reads the system's certificates.
    client: OnceCell<Client>,
}

#[derive(Serialize)]
struct Payload<'a> {
    r#type: String,
    timestamp: Time,
    data: Announced<'a>,
}

#[derive(Serialize)]
struct Announced<'a> {
    #[serde(flatten)]
    run: RunBody<'a>,
    user_id: &'a str,
    agent: &'a str,
}

impl Courier {
    pub(super) fn new(system: System, url: &SecretString, secret: &SecretString) -> Result<Self, Error> {
        let url = url.expose_secret().parse();
        let url = url.map_err(|_| Error::new(Code::InvalidSettings, "WEBHOOK_URL is not a URL"))?;
        Ok(Self { system, url, key: signing_key(secret.expose_secret())?, client: OnceCell::new() })
    }

    /// Tries once, and says whether the notice is done with.
    pub(super) async fn announce(&self, run: &RunSummary) -> bool {
        let delivery = match self.system.report(&run.id).await {
            // The run has moved on, and its next status will be a notice of its own.
            Ok(report) if report.status != run.status => return false,
            Ok(report) => self.post(run, &report).await,
            Err(error) => Err(error.into()),
        };
        if let Err(fault) = delivery {
            let causes =
                std::iter::successors(Some(&*fault as &dyn std::error::Error), |error| error.source());
            let cause = causes.last().unwrap_or(&*fault);
            if now().saturating_sub(Duration::from_millis(run.updated_at)) < GIVE_UP_AFTER {
                tracing::warn!(run = %run.id, "a delivery to WEBHOOK_URL failed, and will be retried: {cause}");
                return false;
            }
            tracing::error!(run = %run.id, "a delivery to WEBHOOK_URL is given up after a day: {cause}");
        }
        self.system.mark_announced(run).await.is_ok()
    }

    async fn post(&self, run: &RunSummary, report: &RunReport) -> Result<(), Fault> {
        let data = Announced { run: report.into(), user_id: run.user.as_str(), agent: &run.agent };
        let payload =
            Payload { r#type: format!("run.{}", run.status), timestamp: Time(run.updated_at), data };
        let mut body = Vec::new();
        write_json(&mut body, &payload);

        let headers = HeaderMap::new();
        let client = self.client.get_or_try_init(|| omni_models::http_client(&self.url, &headers)).await?;
        let (id, sent_at) = (format!("{}_{}", run.id, run.last_seq), now().as_secs());
        let request = client
            .post(self.url.clone())
            .timeout(TIMEOUT)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-signature", signature(&self.key, &id, sent_at, &body))
            .header("webhook-id", id)
            .header("webhook-timestamp", sent_at);
        // The address may hold a token, so it stays out of the log.
        let status = request.body(body).send().await.map_err(reqwest::Error::without_url)?.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}").into()) }
    }
}

fn signing_key(secret: &str) -> Result<hmac::Key, Error> {
    let bytes = match secret.strip_prefix("whsec_") {
        None => secret.into(),
        Some(encoded) => {
            BASE64_STANDARD.decode(encoded).ok().filter(|key| !key.is_empty()).ok_or_else(|| {
                Error::new(
                    Code::InvalidSettings,
                    "WEBHOOK_SECRET starts with whsec_, so the rest must be base64",
                )
            })?
        }
    };
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

fn signature(key: &hmac::Key, id: &str, sent_at: u64, body: &[u8]) -> String {
    let mut signer = hmac::Context::with_key(key);
    signer.update(format!("{id}.{sent_at}.").as_bytes());
    signer.update(body);
    format!("v1,{}", BASE64_STANDARD.encode(signer.sign()))
}

fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests;
