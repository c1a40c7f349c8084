//! `bash`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Duration;

use omni_core::{CallContext, Reach, Tool, ToolError};
use omni_sandbox::{Command, Confinement, Ending, Event, Grants, Sandbox};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ToolOptions;
use super::capture::{Capture, push_line};
use super::workspace::Protected;
use crate::tool;

const DESCRIPTION: &str = "Run a command in a new bash shell in the workspace, with no input. \
                                      Background processes are killed when it ends.";

const DEFAULT_SECONDS: f64 = 600.0;

/// What programs say, in lower case, when the sandbox is in their way.
const SIGNS_OF_DENIAL: &[&str] = &[
    "connect",
    "eai_again",
    "name resolution",
    "no such file",
    "not permitted",
    "not a git repository",
    "permission denied",
    "read-only file system",
    "resolve",
    "resource busy",
    "unreachable",
    "unsupported file type",
    "only add regular files",
];
const DENIAL: &str = "[This ran in a sandbox, which shows only the workspace, its own /tmp and home, the system and \
                      toolchains. Secret files are closed, and git's hooks and config are read-only. If that is the \
                      cause, call again with access \"unconfined\", which asks the user.";
const NO_NETWORK: &str = " It has no network: to ask for that alone, use access \"network\".";

/// How `bash` is confined.
#[derive(Clone, Debug, Default)]
pub struct SandboxOptions {
    /// Commands run with all of the user's rights, and need no approval for that.
    pub disabled: bool,
    pub grants: Grants,
    /// Set in each command's environment.
    pub variables: Vec<(OsString, OsString)>,
    /// Hidden from commands even in a folder that they can read, such as `/opt`, unless in the workspace.
    pub private: Vec<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    command: String,
    /// Seconds, 600 by default
    timeout: Option<f64>,
    /// Only if the sandbox is in the way. Asks the user
    access: Option<Access>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Access {
    Network,
    Unconfined,
}

pub(super) fn new(options: &ToolOptions, protected: Protected) -> impl Tool + use<> {
    let SandboxOptions { disabled, grants, variables, private } = options.sandbox.clone();
    let sandbox =
        (!disabled).then(|| Arc::new(Sandbox { grants, protected: options.protected.clone(), private }));
    let for_reach = sandbox.clone();
    tool("bash", DESCRIPTION, move |args, call| {
        run(args, call, protected.clone(), sandbox.clone(), variables.clone())
    })
    .runs_command(|args| args.command)
    .reaches(move |args| for_reach.as_ref().map_or(Reach::Usual, |sandbox| reach(args.access, sandbox)))
}

fn reach(access: Option<Access>, sandbox: &Sandbox) -> Reach {
    match access {
        None if can_confine() => Reach::Usual,
        None => Reach::Unconfined,
        Some(Access::Network) if can_confine() && sandbox.grants.network => Reach::Usual,
        Some(Access::Network) if can_confine() => Reach::Asked("to use the network".into()),
        Some(_) => Reach::Asked("to run outside the sandbox".into()),
    }
}

fn can_confine() -> bool {
    static WARNING: Once = Once::new();
    let Some(obstacle) = omni_sandbox::obstacle() else { return true };
    WARNING
        .call_once(|| tracing::warn!("Commands cannot be confined here, so they need approval. {obstacle}"));
    false
}

async fn run(
    args: Args,
    call: CallContext,
    protected: Protected,
    sandbox: Option<Arc<Sandbox>>,
    variables: Vec<(OsString, OsString)>,
) -> Result<String, ToolError> {
    let seconds = args.timeout.unwrap_or(DEFAULT_SECONDS);
    if seconds <= 0.0 {
        return Err(ToolError::new("timeout must be a number of seconds above 0."));
    }
    let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let folder = protected.real_root(call.workspace.as_deref())?;
    let mut command = Command::new(args.command, folder).timeout(limit).variables(variables);
    let mut denial = None;
    if let Some(sandbox) = sandbox.filter(|_| args.access != Some(Access::Unconfined) && can_confine()) {
        let network = args.access == Some(Access::Network);
        denial = Some([DENIAL, if network || sandbox.grants.network { "" } else { NO_NETWORK }, "]"]);
        let state = call.outputs.as_ref().map(|session| session.join("sandbox"));
        command = command.confined(Confinement { sandbox, state, network });
    }
    let mut process = command.start().await?;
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
    let said = output.to_ascii_lowercase();
    if let Some(denial) = denial.filter(|_| SIGNS_OF_DENIAL.iter().any(|sign| said.contains(sign))) {
        push_line(&mut output, &denial.concat());
    }
    push_line(&mut output, &verdict);
    Err(ToolError(output))
}
