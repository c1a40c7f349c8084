//! The `omni` command. `docs/command-line.md` is its manual.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
