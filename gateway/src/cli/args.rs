//! The commands and their flags.

use clap::{Args, Parser, Subcommand};

#[derive(Parser)]
#[command(name = "omni", version, about = "Runs LLM agents whose work survives crashes")]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Serve the HTTP API
    Serve(ServeArgs),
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

/// Settings by name, as flags give them. They are checked with all other settings.
pub(super) type Flags = Vec<(&'static str, String)>;

fn given<const N: usize>(flags: [(&'static str, &Option<String>); N]) -> Flags {
    flags.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect()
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
