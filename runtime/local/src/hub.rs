//! Downloads from the Hugging Face Hub.

use std::path::Path;
use std::time::Duration;

use omni_core::{Code, Error, Result};
use reqwest::{Client, Response, StatusCode};
use rustls::ClientConfig;
use rustls_platform_verifier::BuilderVerifierExt;
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::cache::unwritable;
use crate::config::Config;
use crate::originals::{self, CONFIG, SHARD_INDEX, TOKENIZER};
use crate::vocabulary::Vocabulary;
use crate::{Report, Stage, worker};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Generous, since a mirror may fetch a file before it sends the first byte.
const READ_TIMEOUT: Duration = Duration::from_secs(300);
const WRITE_BUFFER_BYTES: usize = 1 << 20;

pub(crate) struct Hub {
    pub endpoint: String,
    pub token: Option<SecretString>,
}

impl Hub {
    pub(crate) fn from_environment() -> Self {
        let var = |name| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
        Self {
            endpoint: var("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: var("HF_TOKEN").map(Into::into),
        }
    }

    /// Fetches the model into `folder`. The small files go first, so an unfit model costs no gigabytes.
    pub(crate) async fn download(&self, repo: &str, folder: &Path, report: &Report) -> Result<()> {
        let client = Client::builder()
            .tls_backend_preconfigured(worker::run(|_| tls()).await?)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .build()
            .map_err(|e| broken(repo, e))?;
        let download = Download { hub: self, client, repo, folder, report };

        download.fetch(CONFIG).await?;
        download.inspect(|folder| Config::parse(&originals::read_text(folder, CONFIG)?)).await?;
        download.fetch(TOKENIZER).await?;
        download.inspect(|folder| Vocabulary::parse(&originals::read_text(folder, TOKENIZER)?)).await?;
        match download.fetch(SHARD_INDEX).await {
            Err(error) if error.code != Code::ModelNotFound => return Err(error),
            _ => {}
        }
        for shard in download.inspect(originals::shards).await? {
            download.fetch(&shard).await?;
        }
        Ok(())
    }
}

/// Trusts the system's certificates, and leaves the process's default cryptography alone.
fn tls() -> Result<ClientConfig> {
    #[allow(deprecated, reason = "the workspace has one cryptography back end, which is ring")]
    let crypto = rustls::crypto::ring::default_provider();
    ClientConfig::builder_with_provider(crypto.into())
        .with_safe_default_protocol_versions()
        .and_then(BuilderVerifierExt::with_platform_verifier)
        .map(|builder| builder.with_no_client_auth())
        .map_err(|e| {
            let message =
                format!("Cannot download the local model: {e}. Install the system's CA certificates.");
            Error::new(Code::ModelUnreachable, message)
        })
}

struct Download<'a> {
    hub: &'a Hub,
    client: Client,
    repo: &'a str,
    folder: &'a Path,
    report: &'a Report,
}

impl Download<'_> {
    async fn inspect<T: Send + 'static>(&self, read: fn(&Path) -> Result<T>) -> Result<T> {
        let folder = self.folder.to_owned();
        worker::run(move |_| read(&folder)).await
    }

    async fn fetch(&self, name: &str) -> Result<()> {
        let mut response = self.request(name).await?;
        let total = response.content_length().unwrap_or(0);
        let report = |done| (self.report)(Stage::Downloading { file: name.to_owned(), done, total });
        let path = self.folder.join(name);
        let unwritable = |e| unwritable(&path, e);
        let file = tokio::fs::File::create(&path).await.map_err(unwritable)?;
        let mut file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        let mut done = 0;
        report(done);
        while let Some(chunk) = response.chunk().await.map_err(|e| broken(self.repo, e))? {
            file.write_all(&chunk).await.map_err(unwritable)?;
            done += chunk.len() as u64;
            report(done);
        }
        file.flush().await.map_err(unwritable)
    }

    async fn request(&self, name: &str) -> Result<Response> {
        let Self { hub, repo, .. } = self;
        let url = format!("{}/{repo}/resolve/main/{name}", hub.endpoint.trim_end_matches('/'));
        let mut request = self.client.get(url);
        if let Some(token) = &hub.token {
            request = request.bearer_auth(token.expose_secret());
        }
        let response = request.send().await.map_err(|e| broken(repo, e))?;
        let (code, remedy) = match response.status() {
            StatusCode::OK => return Ok(response),
            // The Hub answers 401 for a repo that does not exist, so as to hide the private ones.
            StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => (
                Code::ModelNotFound,
                "Check the repo or folder in LLM_MODEL. A private or gated repo needs a valid HF_TOKEN.",
            ),
            _ => (Code::ModelUnreachable, "Try again later, or set LLM_MODEL to another model."),
        };
        let status = response.status();
        Err(Error::new(code, format!("Hugging Face answered {status} for {name} of {repo}. {remedy}")))
    }
}

fn broken(repo: &str, error: reqwest::Error) -> Error {
    // A URL may hold a password or a signature.
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    Error::new(
        Code::ModelUnreachable,
        format!(
            "The download of {repo} failed: {cause}. Check the network and HF_ENDPOINT and try again, or set \
             LLM_MODEL to `local/` and a folder that holds the model."
        ),
    )
}
