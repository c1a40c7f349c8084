//! The HTTP client: certificates, proxies, and what it may not do by itself.

use std::error::Error;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, Url, redirect, retry};
use rustls::crypto::{CryptoProvider, ring};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// A client for `url` that sends `headers` with every request, follows no redirect and retries nothing.
pub async fn build(url: &Url, headers: &HeaderMap) -> Result<Client, Box<dyn Error + Send + Sync>> {
    let tls = if url.scheme() == "https" {
        // This reads the system's certificates from disk.
        tokio::task::spawn_blocking(|| tls(true)).await?
    } else {
        tls(false)
    };
    let builder = Client::builder()
        .tls_backend_preconfigured(tls?)
        .default_headers(headers.clone())
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect would take the key and the conversation to a place that the user did not name.
        .redirect(redirect::Policy::none())
        .retry(retry::never());
    Ok(if is_this_machine(url) { builder.no_proxy() } else { builder }.build()?)
}

/// Uses the host program's cryptography if it chose one, and never chooses for it.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
fn tls(load_certificates: bool) -> Result<ClientConfig, rustls::Error> {
    let crypto = CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(ring::default_provider()));
    let builder = ClientConfig::builder_with_provider(crypto).with_safe_default_protocol_versions()?;
    let builder = if load_certificates {
        builder.with_platform_verifier()?
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

#[cfg(test)]
mod tests;
