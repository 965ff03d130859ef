//! The `offbeat` command: arguments, the terminal and the local server around the library.

mod cli;
mod commands;
mod data_flags;
mod describe;
mod interrupt;
mod server;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use cli::{Cli, Command};
use offbeat::{flags, panics};

/// Training frees and takes buffers of the same sizes at every update, and mimalloc keeps them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn run(Cli { command, json }: Cli) -> offbeat_core::Result<()> {
    match command {
        Command::Demo(args) => commands::demo::run(&args, json),
        Command::Inspect(args) => commands::inspect::run(&args, json),
        Command::Train(args) => commands::train::run(&args, json),
        Command::Resume(args) => commands::resume::run(&args, json),
        Command::Tune(args) => commands::tune::run(&args, json),
        Command::Trial => commands::trial::run(),
        Command::Job => server::work(),
        Command::Evaluate(args) => commands::evaluate::run(&args, json),
        Command::Compare(args) => commands::compare::run(&args, json),
        Command::Rollout(args) => commands::rollout::run(&args, json),
        Command::Act(args) => commands::act::run(&args, json),
        Command::Export(args) => commands::export::run(&args, json),
        Command::Cache(args) => commands::cache::run(&args, json),
        Command::Completions { shell } => commands::completions::run(shell, json),
        Command::Serve(args) => commands::serve::run(&args, json),
    }
}

fn main() -> ExitCode {
    offbeat_policy::wording::install(flags::flag);
    match panics::around(|| run(Cli::parse())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::clear_bar();
            terminal::say("error", &error.to_string());
            ExitCode::from(if error.is_bad_input() { 2 } else { 1 })
        }
    }
}
