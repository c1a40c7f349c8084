//! From the arguments to a command, and from its outcome to an exit code.

mod args;
mod exit;
mod local;
mod screen;
mod serve;
mod setup;

use std::process::ExitCode;

use clap::Parser;
use tokio::runtime::Builder;

use self::args::{Cli, Command};
use self::exit::{Exit, Failure, Outcome};

pub(crate) fn main() -> ExitCode {
    let exit = execute(Cli::parse().command).unwrap_or_else(Failure::report);
    ExitCode::from(exit as u8)
}

fn execute(command: Command) -> Outcome<Exit> {
    let runtime = Builder::new_multi_thread().enable_all().build().map_err(Failure::io("start threads"))?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(args) => serve::serve(args).await,
        }
    });
    // All that matters is stored by now, and a thread that is blocked on input must not keep us.
    runtime.shutdown_background();
    outcome
}
