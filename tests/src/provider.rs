//! A scripted model server on loopback that is as strict as a real provider.
//!
//! ```
//! use omni_tests::provider::{Call, Gate, Server, Step};
//! use serde_json::json;
//!
//! // A queue of steps. Each request that passes the checks takes the next one.
//! let gate = Gate::new();
//! let server = Server::script([
//!     Step::error(429, "Slow down").header("retry-after", "0"),
//!     Step::call("read_file", json!({"path": "a.txt"})).thinking("I should look."),
//!     Step::calls([Call::raw("ls", "").id("").no_index()]).finish("stop"),
//!     Step::text("It says hello.").chunks(3).hold(&gate, 1),
//! ]);
//! // Point the agent at `server.endpoint()`, or a process at `server.env()`. Then:
//! //     gate.reached().await;          the first chunk is out
//! //     gate.release();                or cancel the run, and `gate.hung_up().await`
//! //     server.assert_finished();      no complaints, and no step left
//! //     server.requests()[2].results() what `read_file` returned
//!
//! // Or a function of the request, for many sessions at once and for requests that a crash repeats.
//! let server = Server::builder().key("sk-test").window(8000).respond(|request| match request.round() {
//!     0 => Step::call("ls", json!({})),
//!     _ => Step::text(format!("Done with {}", request.last_user())),
//! });
//! ```
//!
//! A request is refused, and leaves a complaint, when it has: an unpaired call or result, an empty or repeated
//! id, arguments that are not a JSON object, a bad tool name, reasoning that is altered, dropped or another
//! model's, an empty assistant message, input over the window, or the wrong key, model or path. A token is
//! four bytes of the request's body.
//!
//! The server speaks all four [`WIRES`], and a request's path picks one. Each wire adds its maker's own demands:
//! headers, known fields, the shapes of ids and media, and signed reasoning that comes back as it went.

mod chat;
mod connection;
mod dialect;
mod fields;
mod gate;
mod gemini;
mod messages;
mod output;
mod prompt;
mod request;
mod responses;
mod rules;
mod server;
mod signatures;
mod step;

pub use dialect::WIRES;
pub use gate::Gate;
pub use request::{Request, SentCall, Turn};
pub use server::{Builder, Server};
pub use step::{Call, Step};

#[cfg(test)]
mod tests;
