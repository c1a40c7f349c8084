//! Anthropic's Messages wire.

mod decoder;
mod encoder;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::{encode, mark_for_cache};

#[cfg(test)]
mod tests;
