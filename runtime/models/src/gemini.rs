//! Google's Gemini wire, `streamGenerateContent`.

mod decoder;
mod encoder;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::encode;

/// What the API takes, as JSON, in place of the signature of a call that the model did not make.
pub(crate) const PLACEHOLDER_SIGNATURE: &str = r#""skip_thought_signature_validator""#;

#[cfg(test)]
mod tests;
