//! End-to-end tests of Omni Agent, and the scripted model server that they share.

#![allow(clippy::expect_used, clippy::panic, reason = "test support fails its test by panicking")]

pub mod harness;
pub mod provider;

#[cfg(test)]
mod cli;
#[cfg(test)]
mod http;
#[cfg(test)]
mod layout;
#[cfg(test)]
mod runs;
#[cfg(test)]
mod wire;
