//! Listening, serving connections, and stopping in good order.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use omni_agent::{Code, Error, System};
use omni_config::Settings;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::http::{ApiOptions, no_such_route, router};
use crate::webhooks::Webhooks;

/// The kernel lowers it to its own limit.
const BACKLOG: u32 = 65_535;
/// How long a request's headers may take, and so how long a connection may stay idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// The most that a request's headers may take up, and that is buffered for a slow reader.
const MAX_BUFFER_BYTES: usize = 64 * 1024;
/// How long a refused request may go on sending. Closing on unread bytes would destroy the refusal.
const LINGER: Duration = Duration::from_secs(2);
/// How long clients get to read their last bytes once the system has stopped.
const FAREWELL: Duration = Duration::from_millis(500);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves the API and sends webhooks until `stop` completes.
///
/// Runs then get `shutdown_grace` to end, during which only new runs are refused, and the rest are parked for
/// the next start. The system is shut down when this returns, also with an error. It must have been built with
/// the settings' workspace, and with [`announce`](omni_agent::SystemBuilder::announce) if they name a webhook.
pub async fn serve(
    system: System,
    settings: &Settings,
    listening: impl FnOnce(SocketAddr),
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let options = ApiOptions::from(settings);
    let address = SocketAddr::new(settings.server_host, settings.server_port);
    let prepared = Webhooks::new(&system, settings).and_then(|hooks| Ok((hooks, listen(address, &options)?)));
    let (webhooks, (listener, address)) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => return system.shutdown().await.and(Err(error)),
    };
    let mut connections = Connections::new(router(system.clone(), options).fallback(no_such_route));
    let mut background = JoinSet::from_iter(webhooks.map(Webhooks::run));
    listening(address);

    let lifetime = async {
        stop.await;
        system.drain(settings.shutdown_grace).await;
        background.shutdown().await;
        system.shutdown().await
    };
    let outcome = tokio::select! {
        outcome = lifetime => outcome,
        never = connections.accept(listener) => match never {},
    };
    connections.close().await;
    outcome
}

fn listen(address: SocketAddr, options: &ApiOptions) -> Result<(TcpListener, SocketAddr), Error> {
    let refusal =
        |why: String| Error::new(Code::InvalidSettings, format!("cannot listen on {address}: {why}"));
    if !address.ip().to_canonical().is_loopback() && !options.requires_key() {
        return Err(refusal(
            "anyone who reached it could run commands here. Set API_AUTH_KEY or API_KEYS, \
             or set SERVER_HOST (--host) to 127.0.0.1"
                .into(),
        ));
    }
    let bind = || -> io::Result<_> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let bound = socket.local_addr()?;
        Ok((socket.listen(BACKLOG)?, bound))
    };
    bind().map_err(|error| match error.kind() {
        ErrorKind::AddrNotAvailable => refusal(format!("{error}. Choose another SERVER_HOST (--host)")),
        _ => refusal(format!("{error}. Choose another SERVER_PORT (--port)")),
    })
}

/// Dropping it ends them all.
struct Connections {
    app: Router,
    http: http1::Builder,
    tasks: JoinSet<()>,
    closing: watch::Sender<()>,
}

impl Connections {
    fn new(app: Router) -> Self {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_BUFFER_BYTES);
        Self { app, http, tasks: JoinSet::new(), closing: watch::Sender::new(()) }
    }

    async fn accept(&mut self, listener: TcpListener) -> Infallible {
        loop {
            match listener.accept().await {
                Ok((socket, _)) => self.serve(socket),
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // Most often there are no file descriptors left, until some connection ends.
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
            while self.tasks.try_join_next().is_some() {}
        }
    }

    fn serve(&mut self, mut socket: TcpStream) {
        // It fails only for a connection that is already gone.
        let _ = socket.set_nodelay(true);
        let (http, app, mut closing) = (self.http.clone(), self.app.clone(), self.closing.subscribe());
        self.tasks.spawn(async move {
            {
                let service = TowerToHyperService::new(app);
                let mut connection = pin!(http.serve_connection(TokioIo::new(&mut socket), service));
                tokio::select! {
                    biased;
                    _ = connection.as_mut() => {}
                    _ = closing.changed() => {
                        connection.as_mut().graceful_shutdown();
                        return drop(connection.await);
                    }
                }
            }
            let _ = timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
        });
    }

    async fn close(self) {
        self.closing.send_replace(());
        let mut tasks = self.tasks;
        let _ = timeout(FAREWELL, async { while tasks.join_next().await.is_some() {} }).await;
    }
}

#[cfg(test)]
mod tests;
