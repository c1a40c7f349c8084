//! The Chat Completions wire, as OpenAI and the servers that imitate it speak it.

mod calls;
mod chunk;
mod decoder;
mod details;
mod encoder;
mod tags;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::encode;

#[cfg(test)]
mod decoder_tests;
#[cfg(test)]
mod encoder_tests;
#[cfg(test)]
mod reasoning_tests;
