//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use omni_agent::{Json, SessionId, UserId};

const EXAMPLES: &str = "\
Examples:
  omni run --model local \"What is in README.md?\"    Try it with no key (downloads a model)
  git diff | omni run \"Review this change\"          Give it piped input
  omni chat --continue                              Pick up the last conversation
  omni serve --port 8000                            Serve the HTTP API

Set LLM_MODEL=provider/model and the provider's key, in the environment or in .env.";

const RUN_EXAMPLES: &str = "\
Examples:
  omni run \"Fix the failing test\" --mode ask
  omni run \"Summarise this log\" < build.log > summary.txt
  omni run \"What is wrong here?\" --attach screenshot.png
  omni run \"List the authors\" --output-schema authors.schema.json | jq .
  omni run --session release --max-cost-usd 0.50 --json \"Draft the changelog\"

Exit codes: 0 answered, 1 failed, 2 bad usage or settings, 3 waiting for a person, 130 cancelled.";

const CHAT_EXAMPLES: &str = "\
Examples:
  omni chat --mode ask
  omni chat --session release

Type /help in the chat for its commands and keys.";

const SESSIONS_EXAMPLES: &str = "\
Examples:
  omni sessions list
  omni sessions answer release --approve
  omni sessions export --all --output backup.jsonl
  omni sessions import backup.jsonl";

#[derive(Parser)]
#[command(name = "omni", version, about = "Runs LLM agents whose work survives crashes", after_help = EXAMPLES)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Do one task, and print the answer
    #[command(after_help = RUN_EXAMPLES)]
    Run(RunArgs),
    /// Talk with an agent
    #[command(after_help = CHAT_EXAMPLES)]
    Chat(AgentArgs),
    /// Serve the HTTP API
    #[command(after_help = "Example:\n  API_AUTH_KEY=... omni serve --host 0.0.0.0 --port 8000")]
    Serve(ServeArgs),
    /// Look at, answer, move and delete stored sessions
    #[command(after_help = SESSIONS_EXAMPLES)]
    Sessions(SessionsArgs),
    /// Trust the settings in this folder's .env and omni.toml
    Trust,
}

#[derive(Args)]
pub(super) struct RunArgs {
    /// What to do. Piped input is appended to it, or is the task if there is none
    pub task: Vec<String>,
    /// Wait for piped input, however long it takes to start
    #[arg(long)]
    pub stdin: bool,
    /// An image, sound or video to send with the task. Repeat it for more, up to 20 MiB in all
    #[arg(long, value_name = "FILE|URL")]
    pub attach: Vec<String>,
    /// A JSON Schema that the answer must fit
    #[arg(long, value_name = "FILE")]
    pub output_schema: Option<PathBuf>,
    #[command(flatten)]
    pub agent: AgentArgs,
}

#[derive(Args)]
pub(super) struct AgentArgs {
    /// provider/model, local, local/REPO or a folder [setting: LLM_MODEL]
    #[arg(short, long)]
    pub model: Option<String>,
    /// The folder to work in [default: the current folder]
    #[arg(short, long, value_name = "FOLDER")]
    pub workspace: Option<PathBuf>,
    /// Continue this session, or start one of this name
    #[arg(short, long, value_name = "ID")]
    pub session: Option<SessionId>,
    /// Continue the session of the latest run that was begun in a terminal
    #[arg(short = 'c', long = "continue", conflicts_with = "session")]
    pub latest: bool,
    /// The agent to run [default: default]
    #[arg(short, long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Print each event as a line of JSON
    #[arg(long)]
    pub json: bool,
    /// For calls that change things: auto, ask or read-only [setting: AGENT_MODE]
    #[arg(long)]
    mode: Option<String>,
    /// How hard the model thinks: none, minimal, low, medium, high, xhigh or max [setting: LLM_REASONING_EFFORT]
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// The sampling temperature, from 0 to 2 [setting: LLM_TEMPERATURE]
    #[arg(long, value_name = "NUMBER")]
    temperature: Option<String>,
    /// The most tokens of one reply [setting: LLM_MAX_TOKENS]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_output_tokens: Option<String>,
    /// The most model calls of a run [setting: AGENT_MAX_STEPS]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_steps: Option<String>,
    /// The most tokens of a run [setting: BUDGET_MAX_TOKENS]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_tokens: Option<String>,
    /// The most that a run may cost [setting: BUDGET_MAX_COST_USD]
    #[arg(long, value_name = "DOLLARS", help_heading = "Limits")]
    max_cost_usd: Option<String>,
    /// The longest that a run may work [setting: BUDGET_MAX_SECONDS]
    #[arg(long, value_name = "SECONDS", help_heading = "Limits")]
    max_seconds: Option<String>,
}

#[derive(Args)]
pub(super) struct ServeArgs {
    /// The address to listen on [setting: SERVER_HOST]
    #[arg(long)]
    host: Option<String>,
    /// The port to listen on; 0 picks a free one [setting: SERVER_PORT]
    #[arg(long)]
    port: Option<String>,
    /// provider/model, local, local/REPO or a folder [setting: LLM_MODEL]
    #[arg(short, long)]
    model: Option<String>,
    /// The folder that agents work in [setting: AGENT_WORKSPACE_DIR]
    #[arg(short, long, value_name = "FOLDER")]
    workspace: Option<String>,
}

#[derive(Args)]
pub(super) struct SessionsArgs {
    #[command(subcommand)]
    pub command: SessionsCommand,
    /// Print JSON, one value a line
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub(super) enum SessionsCommand {
    /// List sessions, the most recently used first
    List {
        /// How many to list
        #[arg(short = 'n', long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Print a session's transcript
    Show { id: SessionId },
    /// Continue a session's interrupted or waiting run
    Resume(ResumeArgs),
    /// Answer what a run is waiting for
    Answer {
        #[command(flatten)]
        run: ResumeArgs,
        /// The call to answer, if several are waiting
        #[arg(long, value_name = "ID")]
        call: Option<omni_agent::CallId>,
        #[command(flatten)]
        answer: AnswerArgs,
    },
    /// Cancel a session's unfinished runs
    Cancel { id: SessionId },
    /// Write sessions as JSON Lines
    Export {
        #[arg(required_unless_present = "all")]
        id: Option<SessionId>,
        /// Every session
        #[arg(long, conflicts_with = "id")]
        all: bool,
        /// A new file to write [default: stdout]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Store exported sessions. Those that exist are left as they are
    Import {
        /// The export [default: stdin]
        file: Option<PathBuf>,
    },
    /// Delete sessions for good
    Delete {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<SessionId>,
    },
    /// List standing approvals
    Approvals {
        /// Those of a user of the HTTP API
        #[arg(long)]
        user: Option<UserId>,
    },
    /// Take a standing approval back
    Revoke {
        /// The words that its commands start with
        prefix: String,
        #[arg(long, default_value = "bash")]
        tool: String,
        /// That of a user of the HTTP API
        #[arg(long)]
        user: Option<UserId>,
    },
}

#[derive(Args)]
pub(super) struct ResumeArgs {
    #[arg(allow_hyphen_values = true)]
    pub id: SessionId,
    /// The model to go on with [setting: LLM_MODEL]
    #[arg(short, long)]
    pub model: Option<String>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(super) struct AnswerArgs {
    /// Allow the call
    #[arg(long)]
    pub approve: bool,
    /// Allow it, and this tool's other calls in the session
    #[arg(long)]
    pub approve_session: bool,
    /// Allow it, and from now on all plain commands that start with these words
    #[arg(long, value_name = "PREFIX")]
    pub approve_always: Option<String>,
    /// Refuse the call, or decline to give input
    #[arg(long, value_name = "REASON", num_args = 0..=1, default_missing_value = "")]
    pub deny: Option<String>,
    /// Give input in your own words
    #[arg(long)]
    pub text: Option<String>,
    /// Give input as an object with a value for each field
    #[arg(long, value_name = "JSON", value_parser = Json::parse)]
    pub values: Option<Json>,
}

/// Settings by name, as flags give them. They are checked with all other settings.
pub(super) type Flags = Vec<(&'static str, String)>;

fn given<const N: usize>(flags: [(&'static str, &Option<String>); N]) -> Flags {
    flags.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect()
}

impl AgentArgs {
    pub(super) fn flags(&self) -> Flags {
        given([
            ("LLM_MODEL", &self.model),
            ("LLM_REASONING_EFFORT", &self.effort),
            ("LLM_TEMPERATURE", &self.temperature),
            ("LLM_MAX_TOKENS", &self.max_output_tokens),
            ("AGENT_MODE", &self.mode),
            ("AGENT_MAX_STEPS", &self.max_steps),
            ("BUDGET_MAX_TOKENS", &self.max_tokens),
            ("BUDGET_MAX_COST_USD", &self.max_cost_usd),
            ("BUDGET_MAX_SECONDS", &self.max_seconds),
        ])
    }
}

impl SessionsCommand {
    pub(super) fn flags(&self) -> Flags {
        match self {
            Self::Resume(run) | Self::Answer { run, .. } => given([("LLM_MODEL", &run.model)]),
            _ => Flags::new(),
        }
    }
}

impl ServeArgs {
    pub(super) fn flags(&self) -> Flags {
        given([
            ("SERVER_HOST", &self.host),
            ("SERVER_PORT", &self.port),
            ("LLM_MODEL", &self.model),
            ("AGENT_WORKSPACE_DIR", &self.workspace),
        ])
    }
}
