//! How a job is run, as opposed to what it is. None of this changes its result, unless it ends a study early.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use offbeat_core::online::Iteration;
use offbeat_core::run::{Metrics, Progress, TrialStatus};
use offbeat_core::session::Remark;
use offbeat_core::{Error, Result};
use offbeat_data::table::Preview;
pub use offbeat_learn::env::IN_MEMORY;

use crate::python::Caller;

#[derive(Clone)]
pub struct Options {
    /// All cores, unless it is given.
    pub threads: Option<NonZeroUsize>,
    /// Whether the calling thread serves Offbeat alone. An idle core then helps it with wide layers, for which it joins
    /// a rayon pool that it can never leave.
    pub owns_thread: bool,
    /// Once it is set, the run saves what it has and ends with [`Error::Cancelled`].
    pub cancel: Arc<AtomicBool>,
    /// Once it is set, a study gives up the trials that have not ended, and judges the best of the others.
    pub end_trials: Arc<AtomicBool>,
    pub watcher: Arc<dyn Watcher>,
    /// A job names each as `memory:NAME`.
    pub logs: BTreeMap<String, Log>,
    /// If given, logs are read only under this folder.
    pub inside: Option<PathBuf>,
    /// Unless it is given, 10 seconds or 20 times as long as a checkpoint takes.
    pub checkpoint_every: Option<Duration>,
    /// Where a study's trials run, if not here.
    pub cluster: Option<Cluster>,
    /// The Python that this runs in, if it does.
    pub caller: Option<Arc<dyn Caller>>,
}

/// A log that is in memory already.
#[derive(Clone)]
pub enum Log {
    /// The bytes of a file in any format.
    File(Arc<[u8]>),
    Arrow(SchemaRef, Vec<RecordBatch>),
}

#[derive(Clone)]
pub struct Cluster {
    /// Ray's.
    pub address: String,
    /// What Ray reserves for a trial.
    pub cpus: f64,
    pub gpus: f64,
    /// The `offbeat` command, which runs each trial. Without it, each node has the Python package.
    pub program: Option<PathBuf>,
    /// Whether every node has that and the job's files at the same paths.
    pub shares_paths: bool,
}

/// Follows a run, from any of its threads.
pub trait Watcher: Send + Sync {
    /// An error stops the run.
    fn progress(&self, _progress: Progress) -> Result<()> {
        Ok(())
    }

    /// On a log: all lines so far.
    fn metrics(&self, _metrics: &[Metrics]) {}

    /// Those of a table that is read.
    fn columns(&self, _preview: &Preview) {}

    /// Of a study: one that has begun or ended.
    fn trial(&self, _trial: TrialStatus) {}

    /// Online: the latest line.
    fn iteration(&self, _line: &Iteration) {}

    fn say(&self, _remark: Remark, _message: &str) {}
}

struct NoWatcher;

impl Watcher for NoWatcher {}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: None,
            owns_thread: false,
            cancel: Arc::default(),
            end_trials: Arc::default(),
            watcher: Arc::new(NoWatcher),
            logs: BTreeMap::new(),
            inside: None,
            checkpoint_every: None,
            cluster: None,
            caller: None,
        }
    }
}

impl Options {
    /// For work that has nothing to save when it is cancelled.
    pub(crate) fn show(&self, progress: Progress) -> Result<()> {
        if self.cancel.load(Relaxed) { Err(Error::Cancelled) } else { self.watcher.progress(progress) }
    }
}
