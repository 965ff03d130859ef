//! End-to-end tests: the core through its front-end interface, and the built command.

mod algorithms;
mod bad_input;
mod commands;
mod data_check;
mod files;
mod harness;
mod layers;
mod reader;
mod run_folder;
mod shared_data;
mod stored_formats;
mod traps;
mod verdicts;
