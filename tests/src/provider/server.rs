//! The server's settings, script and records.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::thread;

use omni_config::{Endpoint, Wire};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpSocket;
use tokio::sync::oneshot;

use super::connection::{self, Response};
use super::dialect::{self, Fault};
use super::output::Output;
use super::rules::Rules;
use super::step::{Answer, EVENT_STREAM};
use super::{Request, Step, chat};

const DEFAULT_MODEL: &str = "scripted";
const DEFAULT_WINDOW: u64 = 1_000_000;
const BACKLOG: u32 = 4096;

type Responder = Box<dyn Fn(&Request) -> Step + Send + Sync>;

/// What the server demands beyond a valid conversation. By default, nothing.
#[derive(Default)]
pub struct Builder {
    wire: Option<Wire>,
    key: Option<String>,
    model: Option<String>,
    window: Option<u64>,
}

impl Builder {
    /// The wire that [`Server::endpoint`] and [`Server::env`] lead to; by default, Chat Completions. The server
    /// speaks all of them, and a request's path picks one.
    pub fn wire(self, wire: Wire) -> Self {
        Self { wire: Some(wire), ..self }
    }

    pub fn key(self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn model(self, model: &str) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    pub fn window(self, tokens: u64) -> Self {
        Self { window: Some(tokens), ..self }
    }

    /// Starts a server that takes `steps` in order, and complains of any request beyond them.
    pub fn script(self, steps: impl IntoIterator<Item = Step>) -> Server {
        let records = Records { steps: steps.into_iter().collect(), ..Records::default() };
        Server::start(Shared { demands: self, responder: None, records: Mutex::new(records) })
    }

    /// Starts a server that asks `responder` for each step. It runs on the server's thread, and must not block.
    pub fn respond(self, responder: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Server {
        Server::start(Shared {
            demands: self,
            responder: Some(Box::new(responder)),
            records: Mutex::default(),
        })
    }
}

/// It runs on a thread of its own, so a test may block. Dropping it closes its port and its connections.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    running: Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>,
}

impl Server {
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// See [`Builder::script`].
    pub fn script(steps: impl IntoIterator<Item = Step>) -> Self {
        Self::builder().script(steps)
    }

    /// See [`Builder::respond`].
    pub fn respond(responder: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Self {
        Self::builder().respond(responder)
    }

    /// Adds a step to the queue. Queued steps come before the responder's.
    pub fn push(&self, step: Step) {
        self.shared.records.lock().steps.push_back(step);
    }

    /// The base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Settings that lead a library to this server.
    pub fn endpoint(&self) -> Endpoint {
        self.endpoint_on(self.wire())
    }

    pub fn endpoint_on(&self, wire: Wire) -> Endpoint {
        let provider = match wire {
            Wire::Chat | Wire::Responses => "openai",
            Wire::Messages => "anthropic",
            Wire::Gemini => "gemini",
        };
        let demands = &self.shared.demands;
        let model = demands.model.as_deref().unwrap_or(DEFAULT_MODEL);
        Endpoint {
            custom_base: true,
            api_key: demands.key.as_deref().map(Into::into),
            context_tokens: demands.window.unwrap_or(DEFAULT_WINDOW),
            ..Endpoint::new(wire, provider, model, &self.url())
        }
    }

    /// Variables that lead a process to this server.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        self.env_on(self.wire())
    }

    pub fn env_on(&self, wire: Wire) -> Vec<(&'static str, String)> {
        let Endpoint { provider, model, base_url, context_tokens, .. } = self.endpoint_on(wire);
        let mut variables = vec![
            ("LLM_MODEL", format!("{provider}/{model}")),
            ("LLM_API_BASE", base_url),
            ("LLM_CONTEXT_TOKENS", context_tokens.to_string()),
        ];
        variables.extend((wire == Wire::Responses).then(|| ("LLM_WIRE", "responses".into())));
        variables.extend(self.shared.demands.key.clone().map(|key| ("LLM_API_KEY", key)));
        variables
    }

    /// Every request so far, refused ones too.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.records.lock().requests.clone()
    }

    /// Why each refused request was refused. A scripted error is not a complaint.
    pub fn complaints(&self) -> Vec<String> {
        self.shared.records.lock().complaints.clone()
    }

    /// Every signature and piece of encrypted reasoning that the server has sent, in order.
    pub fn signatures(&self) -> Vec<String> {
        self.shared.records.lock().rules.signatures.in_order.clone()
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.shared.records.lock().connections
    }

    /// Asserts that no request was refused and no step is left.
    #[track_caller]
    pub fn assert_finished(&self) {
        let records = self.shared.records.lock();
        assert!(records.complaints.is_empty(), "the model server complained: {:#?}", records.complaints);
        assert!(records.steps.is_empty(), "steps were never asked for: {:#?}", records.steps);
    }

    fn wire(&self) -> Wire {
        self.shared.demands.wire.unwrap_or(Wire::Chat)
    }

    fn start(shared: Shared) -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a free port");
        let address = socket.local_addr().expect("a bound socket");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let listener = {
            let _context = runtime.enter();
            socket.listen(BACKLOG).expect("a listener")
        };

        let shared = Arc::new(shared);
        let serving = shared.clone();
        runtime.spawn(async move {
            loop {
                let (stream, _) = listener.accept().await.expect("a connection");
                serving.records.lock().connections += 1;
                let shared = serving.clone();
                tokio::spawn(connection::serve(stream, move |request| shared.answer(request)));
            }
        });
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || runtime.block_on(stopped).unwrap_or_default());
        Self { address, shared, running: Some((stop, thread)) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().expect("the server's thread only waits");
        }
    }
}

struct Shared {
    demands: Builder,
    responder: Option<Responder>,
    records: Mutex<Records>,
}

#[derive(Default)]
struct Records {
    steps: VecDeque<Step>,
    requests: Vec<Arc<Request>>,
    complaints: Vec<String>,
    connections: usize,
    rules: Rules,
}

/// A status and a complaint.
type Refusal = (u16, String);

impl Shared {
    fn answer(&self, mut request: Request) -> Response {
        let admitted = self.admit(&mut request);
        let step = admitted.and_then(|()| self.next_step(&request));
        let request = Arc::new(request);

        let mut records = self.records.lock();
        let Step { answer, delivery } = step.unwrap_or_else(|(status, complaint)| {
            records.complaints.push(complaint.clone());
            Step::error(status, complaint)
        });
        let number = records.requests.len();
        records.requests.push(request.clone());

        let dialect = dialect::of(request.wire());
        let json = |status, body: Value| (status, "application/json", vec![body.to_string().into()]);
        let (status, content_type, frames) = match answer {
            Answer::Reply(reply) => {
                let output = Output::new(&reply, &request, number);
                records.rules.note(&request, &output);
                if reply.unstreamed {
                    json(200, chat::document(&output))
                } else {
                    (200, EVENT_STREAM, reply.frames(&output))
                }
            }
            Answer::Error { status, message } => json(status, dialect.error(status, &message)),
            Answer::RejectSignatures => {
                records.rules.signatures.revoke();
                let (status, message) = dialect.describe(Fault::Signature);
                json(status, dialect.error(status, &message))
            }
            Answer::Raw { status, content_type, frames } => {
                records.rules.note_raw(&frames);
                (status, content_type, frames)
            }
        };
        Response { status, content_type, frames, delivery }
    }

    fn admit(&self, request: &mut Request) -> Result<(), Refusal> {
        let Builder { key, model, window, .. } = &self.demands;
        let dialect = dialect::of(request.wire());
        if !dialect.serves(request.route()) {
            return Err((404, "Not Found".into()));
        }
        let given = dialect.key(request);
        if key.is_some() && given != key.as_deref() {
            return Err(dialect.describe(Fault::Key(given)));
        }
        dialect.read(request).map_err(|complaint| (400, complaint))?;
        if model.as_ref().is_some_and(|model| *model != request.model) {
            return Err(dialect.describe(Fault::Model(&request.model)));
        }
        self.records.lock().rules.check(request).map_err(|complaint| (400, complaint))?;
        match (*window, request.input_tokens()) {
            (Some(window), tokens) if tokens > window => {
                Err(dialect.describe(Fault::Overflow { window, tokens }))
            }
            _ => Ok(()),
        }
    }

    fn next_step(&self, request: &Request) -> Result<Step, Refusal> {
        let queued = self.records.lock().steps.pop_front();
        let step = queued.or_else(|| self.responder.as_ref().map(|responder| responder(request)));
        step.ok_or_else(|| (400, format!("the script has no step left for {:?}", request.turns.last())))
    }
}
