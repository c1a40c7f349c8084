//! Model provider wires for Omni Agent.
//!
//! A wire, such as `chat`, only writes a request body and decodes events. The rest is shared: `http` sends
//! the request, `reader` turns the body into events, `draft` collects the reply, `stall` watches for
//! silence, and `explain` turns a `fault` into an error that names its remedy.

mod chat;
mod draft;
mod encode;
mod explain;
mod fault;
mod fragment;
mod http;
mod provider;
mod reader;
mod secrets;
mod stall;

pub use http::client::build as http_client;
pub use provider::Provider;
