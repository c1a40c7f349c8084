//! The Chat Completions wire, as OpenAI and the servers that imitate it speak it.

mod calls;
mod chunk;
mod decoder;
mod encoder;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::Encoder;

pub(crate) const PATH: &str = "/chat/completions";

/// A reply's opaque data is this string when its thinking came as `reasoning` and not `reasoning_content`.
/// A server may refuse the name that it does not use itself.
const REASONING: &str = "reasoning";

#[cfg(test)]
mod capture_tests;
#[cfg(test)]
mod decoder_tests;
#[cfg(test)]
mod encoder_tests;
