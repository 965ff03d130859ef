//! The `offbeat` command: arguments, the terminal and the local server around the library.

mod cli;
mod commands;
mod data_flags;
pub mod describe;
mod interrupt;
mod program;
mod server;
mod terminal;

use std::ffi::OsString;
use std::path::PathBuf;

use crate::{flags, panics};
use clap::Parser;
use cli::{Cli, Command};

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

/// Gives the exit status. `interpreter` is the Python whose package this runs in, if it is no program of its own.
pub fn main(args: impl IntoIterator<Item = OsString>, interpreter: Option<PathBuf>) -> u8 {
    interpreter.into_iter().for_each(program::is_package_of);
    if std::env::var_os("OFFBEAT_NO_AVX512").is_some() {
        offbeat_policy::kernel::leave_out_avx512();
    }
    let cli = Cli::parse_from(args);
    // The server tells its jobs how to word settings.
    if !matches!(cli.command, Command::Job) {
        offbeat_policy::wording::install(flags::flag);
    }
    match panics::around(|| run(cli)) {
        Ok(()) => 0,
        Err(error) => {
            terminal::clear_bar();
            terminal::say("error", &error.to_string());
            if error.is_bad_input() { 2 } else { 1 }
        }
    }
}
