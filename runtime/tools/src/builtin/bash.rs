//! `bash`.

use std::time::Duration;

use omni_core::{CallContext, ToolError};
use omni_sandbox::{Command, Ending, Event};
use schemars::JsonSchema;
use serde::Deserialize;

use super::capture::{Capture, push_line};
use super::workspace;

pub(super) const DESCRIPTION: &str = "Run a command in a new bash shell in the workspace, with no input. \
                                      Background processes are killed when it ends.";

const DEFAULT_SECONDS: f64 = 600.0;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    pub command: String,
    /// Seconds, 600 by default
    timeout: Option<f64>,
}

pub(super) async fn run(args: Args, call: CallContext) -> Result<String, ToolError> {
    let seconds = args.timeout.unwrap_or(DEFAULT_SECONDS);
    if seconds <= 0.0 {
        return Err(ToolError::new("timeout must be a number of seconds above 0."));
    }
    let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let mut process = Command::new(args.command, workspace::required(call.workspace.as_deref())?)
        .timeout(limit)
        .start()
        .await?;
    let mut capture = Capture::new(&call);
    let ending = loop {
        match process.next_event().await? {
            Event::Output(stream, bytes) => capture.push(stream, bytes).await,
            Event::Ended(ending) => break ending,
        }
    };
    let mut output = capture.finish().await;
    let verdict = match ending {
        Ending::Exited(0) if output.is_empty() => return Ok("[No output.]".into()),
        Ending::Exited(0) => return Ok(output),
        Ending::Exited(code) => format!("[Exit code {code}.]"),
        Ending::Killed => "[The command was killed by a signal.]".into(),
        Ending::TimedOut => format!("[Killed after {seconds} s. If it needs longer, set a higher timeout.]"),
    };
    push_line(&mut output, &verdict);
    Err(ToolError(output))
}
