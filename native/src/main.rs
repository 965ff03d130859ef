//! The `offbeat` command: files, threads, the terminal and the local server around the core.

mod cache;
mod checkpoint;
mod cli;
mod commands;
mod data_flags;
mod files;
mod flags;
mod helper;
mod interrupt;
mod job_file;
mod load;
mod memory;
mod offline;
mod online;
mod panics;
mod policies;
mod python;
mod replacement;
mod report_file;
mod run_folder;
mod server;
mod sources;
mod study;
mod terminal;
mod threads;
mod verdict;
mod watcher;

use std::process::ExitCode;

use clap::Parser;
use cli::{Cli, Command, ResumeArgs, TrainArgs, Work};

/// Training frees and takes buffers of the same sizes at every update, and mimalloc keeps them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn run(Cli { command, json }: Cli) -> offbeat_core::Result<()> {
    if let Command::Train(TrainArgs { work: Work { threads, .. }, .. })
    | Command::Resume(ResumeArgs { threads, .. }) = &command
    {
        helper::offer(*threads);
    }
    match command {
        Command::Demo(args) => commands::demo::run(&args, json),
        Command::Inspect(args) => commands::inspect::run(&args, json),
        Command::Train(args) => commands::train::run(&args, json),
        Command::Resume(args) => commands::resume::run(&args, json),
        Command::Tune(args) => commands::tune::run(&args, json),
        Command::Trial => study::on_node(),
        Command::Job => server::work(),
        Command::Evaluate(args) => commands::evaluate::run(&args, json),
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
            terminal::say("error", &error.to_string());
            ExitCode::from(if error.is_bad_input() { 2 } else { 1 })
        }
    }
}
