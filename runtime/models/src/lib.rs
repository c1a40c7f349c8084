//! Model provider wires for Omni Agent.
//!
//! A wire (`chat`, `messages`, `responses` or `gemini`) only writes a request body and decodes events. The rest
//! is shared. On the way out, `plan` fits the options to the model's `quirks`, `history` makes the conversation
//! valid for it, and `http` sends the request. On the way in, `reader` turns the body into events, `draft`
//! collects the reply, `layout` keeps what must go back with it, `stall` watches for silence, and `explain`
//! turns a `fault` into an error that names its remedy.

mod chat;
mod draft;
mod encode;
mod explain;
mod fault;
mod fragment;
mod gemini;
mod history;
mod http;
mod layout;
mod media;
mod messages;
mod plan;
mod profile;
mod provider;
mod quirks;
mod reader;
mod responses;
mod secrets;
mod stall;
mod usage;
mod wire;

pub use http::client::build as http_client;
pub use provider::{Provider, Providers};

#[cfg(test)]
mod capture_tests;
#[cfg(test)]
mod testing;
