//! From the arguments to a command, and from its outcome to an exit code.

mod args;
mod ask;
mod attach;
mod backend;
mod chat;
mod exit;
mod follow;
mod local;
mod persona;
mod piped;
mod prompt;
mod run;
mod screen;
mod serve;
mod sessions;
mod setup;
mod trust;
mod view;

use std::num::NonZero;
use std::process::ExitCode;

use clap::Parser;
use tokio::runtime::{Builder, Runtime};

use self::args::{Cli, Command};
use self::exit::{Exit, Failure, Outcome};

pub(crate) fn main() -> ExitCode {
    let exit = execute(Cli::parse().command).unwrap_or_else(Failure::report);
    ExitCode::from(exit as u8)
}

fn runtime_for(command: &Command) -> std::io::Result<Runtime> {
    let workers = match command {
        // One core is left to the journal's thread. Workers that compete with it spend their time waking each other.
        Command::Serve(_) => std::thread::available_parallelism().map_or(1, NonZero::get) - 1,
        // The actors have threads of their own, so a command may block this one while a person types.
        _ => 2,
    };
    match workers {
        0 | 1 => Builder::new_current_thread().enable_all().build(),
        _ => Builder::new_multi_thread().worker_threads(workers).enable_all().build(),
    }
}

fn execute(command: Command) -> Outcome<Exit> {
    let runtime = runtime_for(&command).map_err(Failure::io("start threads"))?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Run(args) => run::run(args).await,
            Command::Chat(args) => chat::chat(args).await,
            Command::Serve(args) => serve::serve(args).await,
            Command::Sessions(args) => sessions::execute(args).await,
            Command::Trust => trust::trust(),
        }
    });
    // All that matters is stored by now, and a thread that is blocked on input must not keep us.
    runtime.shutdown_background();
    outcome
}
