//! The built-in chat model of Omni Agent, on candle.
//!
//! [`LocalModel`] downloads a small Llama model, quantises it once, and runs it on the CPU.

mod cache;
mod calls;
mod config;
mod engine;
mod gguf;
mod hub;
mod llama;
mod matrix;
mod model;
mod originals;
mod prompt;
mod respond;
mod vocabulary;
mod worker;

#[cfg(test)]
mod tests;

pub use model::LocalModel;

/// The model that `local` stands for.
pub const DEFAULT_REPO: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// A system prompt that is short enough for this model, which reads prompts slowly.
pub const SYSTEM_PROMPT: &str = "You are a helpful assistant. Answer briefly.";

/// The built-in tools for this model. They only read: given `write_file`, it may write unasked.
pub const TOOLS: &[&str] = &["read_file", "ls"];

/// How far [`LocalModel::prepare`] has come. A model that is already cached starts at `Loading`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Bytes of one file. `total` is zero if the server does not state it.
    Downloading {
        file: String,
        done: u64,
        total: u64,
    },
    /// Bytes of the original weights.
    Quantising {
        done: u64,
        total: u64,
    },
    Loading,
    Ready,
}

type Report = std::sync::Arc<dyn Fn(Stage) + Send + Sync>;

/// The error for files that are not a model that we can run.
fn unusable(cause: impl std::fmt::Display) -> omni_core::Error {
    omni_core::Error::new(
        omni_core::Code::InvalidSettings,
        format!(
            "The local model cannot be used: {cause}. Set LLM_MODEL to `local`, or to `local/` and a \
             Hugging Face repo or a folder with a model like SmolLM2-Instruct."
        ),
    )
}
