//! Typed settings for Omni Agent, and the data behind their defaults.

mod endpoint;

pub use endpoint::{Endpoint, OutputCapField, Price};
