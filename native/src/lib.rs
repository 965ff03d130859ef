//! Offbeat on this machine's files, threads and processes. Any number of jobs can run in one process, each with its
//! own [`Options`].
//!
//! ```no_run
//! use offbeat::{Job, Log, Options, Run};
//!
//! let mut options = Options::default();
//! options.logs.insert("sales".into(), Log::File(std::fs::read("sales.csv")?.into()));
//! let job = Job::from_toml("data = { train = 'memory:sales', action = 'offer', reward = 'profit' }")?;
//! let finished = Run::new(&job, options)?.finish(None)?;
//! println!("{}", serde_json::to_string(&finished)?);
//! std::fs::write("policy.safetensors", finished.files.read_policies()?[0].to_bytes()?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It serves Offbeat's own command, server and bindings, and may change with any release.

pub mod cache;
mod checkpoint;
#[cfg(feature = "command")]
pub mod command;
mod driver;
mod eval_worker;
mod events;
pub mod export;
pub mod files;
pub mod flags;
mod helper;
pub mod job_file;
mod load;
mod memory;
mod options;
pub mod panics;
pub mod policies;
pub mod python;
pub mod ray;
pub mod replacement;
pub mod report_file;
pub mod rollout;
mod run;
pub mod run_files;
mod run_folder;
mod saving;
pub mod sources;
pub mod start;
mod threads;

pub use driver::require_log;
pub use offbeat_core::run::Job;
pub use options::{Cluster, Log, Options, Watcher};
pub use run::{Finished, Run, check, compare, evaluate};
pub use run_folder::RunFolder;
