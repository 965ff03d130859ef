//! End-to-end tests: the core through its front-end interface, and the built command.

mod advice;
mod algorithms;
mod auto;
mod bad_input;
mod cache;
mod calibration;
mod commands;
mod confounders;
mod copies;

mod damaged_logs;
mod decisions;
mod files;
mod plants;

mod harness;
mod layers;
mod library;
mod online;
mod online_api;
mod own_files;

mod resume;
mod run_folder;
mod seams;
mod shared_data;
mod spaces;

mod stored_formats;

mod traps;
mod tuning;
mod verdicts;
