//! Messages, journal entries, pure machines and ports of Omni Agent. Nothing here does I/O or reads a clock.

mod book;
mod error;
mod event;
mod id;
pub mod journal;
pub mod ledger;
pub mod limits;
pub mod machine;
mod media;
mod message;
mod model;
mod question;
pub mod store;
#[cfg(test)]
mod tests;
mod text;
mod tool;
pub mod view;

pub use book::{Book, OnBusy, Submission};
pub use error::{Code, Error, Result};
pub use event::{Event, RunReport};
pub use id::{AgentPath, CallId, Epoch, MAX_ID_BYTES, RunId, Seq, SessionId, Timestamp, UserId, fingerprint};
pub use journal::{Ending, Entry, IdempotencyKey, Record, RunSpec, ToolResult};
pub use limits::{Budget, Mode};
pub use media::{Media, MediaKind, MediaSource};
pub use message::{
    AssistantMessage, Block, Content, Message, Prefix, ToolCall, ToolMessage, ToolSpec, Usage,
    legal_tool_name,
};
pub use model::{
    Deltas, Effort, Finish, Model, ModelError, ModelInfo, ModelOptions, ModelRequest, Price, RawCall, Reply,
};
pub use question::{Answer, Caller, Field, FieldType, Grant, Pending, Question, Scope, command_has_prefix};
pub use store::{RunStatus, Store};
pub use text::{Json, Text};
pub use tool::{CallContext, FileChange, Progress, Reach, Tool, ToolError, ToolOutput, ToolTraits};

/// Keeps default values out of the journal.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
