//! OpenAI's Responses wire, used without state: the server stores nothing, and each request has it all.

mod decoder;
mod encoder;
mod event;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::encode;

#[cfg(test)]
mod tests;
