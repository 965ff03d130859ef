//! End-to-end tests: the core through its front-end interface, and the built command.

mod advice;
mod algorithms;
mod auto;
mod bad_input;
mod cache;
mod calibration;
mod commands;
mod data_check;
mod files;
mod harness;
mod layers;
mod online;
mod online_api;
mod reader;
mod resume;
mod run_folder;
mod shared_data;
mod spaces;
mod stored_formats;
mod tables;
mod traps;
mod tuning;
mod verdicts;
