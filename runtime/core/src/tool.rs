//! The port to a tool.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{CallId, Json, Media, Question, RunId, SessionId, ToolSpec, UserId};

#[async_trait]
pub trait Tool: Send + Sync + 'static {
    fn spec(&self) -> &ToolSpec;

    fn traits(&self) -> ToolTraits {
        ToolTraits::default()
    }

    /// Refuses arguments that could never work, so that nobody is asked to approve them.
    fn validate(&self, _arguments: &Json) -> Result<(), ToolError> {
        Ok(())
    }

    /// The shell command that these arguments run, for approvals by command prefix.
    fn command(&self, _arguments: &Json) -> Option<String> {
        None
    }

    /// Whether a call with these arguments would leave the tool's sandbox.
    fn reach(&self, _arguments: &Json) -> Reach {
        Reach::Usual
    }

    /// What to ask a person, if that is what the tool is for. Their answer is then the call's result.
    fn question(&self, _arguments: &Json) -> Option<Question> {
        None
    }

    /// Does the work. The future is dropped when the run is cancelled.
    async fn call(&self, arguments: &Json, call: &CallContext) -> Result<ToolOutput, ToolError>;
}

/// How far a call goes. Any but the usual needs approval, whatever the mode.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Usual,
    /// The tool should confine its calls, but cannot on this machine.
    Unconfined,
    /// The call asks for more, such as "to use the network". No earlier approval covers that.
    Asked(String),
}

/// What the runtime may assume about a tool. By default, nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ToolTraits {
    /// It changes nothing, so it may run beside other such calls, and again after a crash.
    pub read_only: bool,
    /// Running a call twice does no harm, so it runs again after a crash.
    pub repeatable: bool,
    /// A person must approve each call, whatever the mode.
    pub needs_approval: bool,
}

impl ToolTraits {
    pub const READ_ONLY: Self = Self { read_only: true, repeatable: true, needs_approval: false };
}

/// Who is calling, and where.
#[derive(Clone)]
pub struct CallContext {
    pub call_id: CallId,
    pub session: SessionId,
    pub run: RunId,
    pub user: UserId,
    /// The caller's `context`, which the model never sees.
    pub context: Option<Json>,
    /// The absolute folder that the run works in, if it has one.
    pub workspace: Option<Arc<Path>>,
    /// The session's own folder for output that was too long for a result. It may not exist yet.
    pub outputs: Option<Arc<Path>>,
    /// The most bytes of a result that the model is shown. A longer one loses its middle.
    pub result_limit: usize,
    pub progress: Arc<dyn Progress>,
}

/// Shows a running tool's output to whoever watches the run. Calls are cheap and never block.
pub trait Progress: Send + Sync {
    fn output(&self, text: &str);
}

/// Shows nothing.
impl Progress for () {
    fn output(&self, _: &str) {}
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolOutput {
    /// What the model is told.
    pub content: String,
    /// What people are shown of a changed file.
    pub change: Option<FileChange>,
    /// Images for the model. One that it cannot take is replaced by a note.
    pub media: Vec<Media>,
}

impl<T: Into<String>> From<T> for ToolOutput {
    fn from(content: T) -> Self {
        Self { content: content.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the workspace.
    pub path: String,
    /// Unified diff hunks.
    pub diff: String,
}

/// A failure that the model is told about, so that it can try something else.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolError(pub String);

impl ToolError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
