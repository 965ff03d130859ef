//! Runs the server's jobs one after another on a thread of their own, whoever is watching.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread;

use offbeat_core::pipeline::{JobState, JobStatus, Progress};
use offbeat_core::run::{Job, Metrics};
use offbeat_core::{Error, Result};
use serde_json::Value;

use super::failed;
use crate::checkpoint::Checkpoints;
use crate::load::Reader;
use crate::offline::Prepared;
use crate::run_folder::RunFolder;
use crate::study;
use crate::terminal::say;
use crate::threads::lock;
use crate::watcher::Watcher;

pub const MAX_WAITING: usize = 100;

pub struct Entry {
    job: Job,
    status: Mutex<JobStatus>,
    /// Its run folder, once its logs are accepted.
    pub folder: OnceLock<PathBuf>,
}

impl Entry {
    fn state(&self) -> JobState {
        lock(&self.status).state
    }

    fn is_open(&self) -> bool {
        matches!(self.state(), JobState::Queued | JobState::Running)
    }

    /// A running job stops at its next report of progress.
    pub fn cancel(&self) {
        let mut status = lock(&self.status);
        if matches!(status.state, JobState::Queued | JobState::Running) {
            (status.state, status.progress) = (JobState::Cancelled, None);
        }
    }

    fn run(&self, inside: &Path, threads: Option<NonZeroUsize>) {
        match &mut lock(&self.status).state {
            state @ JobState::Queued => *state = JobState::Running,
            _ => return,
        }
        let work = || -> Result<Value> {
            let reader = Reader { inside: Some(inside), threads, watcher: self };
            let claim = |stem| {
                let folder = RunFolder::numbered(stem)?;
                say(
                    "job",
                    &format!("training in {}", self.folder.get_or_init(|| folder.path.clone()).display()),
                );
                Ok(folder)
            };
            let result = if self.job.is_study() {
                serde_json::to_value(study::Prepared::new(&self.job, reader, None)?.run(&claim("study")?)?)
            } else {
                let (prepared, folder) =
                    (Prepared::new(&self.job, None, &reader)?, claim(self.job.algo.as_str())?);
                serde_json::to_value(prepared.run(
                    &folder,
                    Checkpoints::new(&folder.path, None),
                    threads,
                    self,
                )?)
            };
            result.map_err(|cause| failed(&cause))
        };
        let result = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(crate::panics::of_gpu().unwrap_or_else(|| failed(&"see its terminal"))));
        let mut status = lock(&self.status);
        if status.state == JobState::Running {
            status.progress = None;
            match result {
                Ok(result) => (status.state, status.result) = (JobState::Done, Some(result)),
                Err(error) => (status.state, status.error) = (JobState::Failed, Some(error.to_string())),
            }
        }
    }
}

impl Watcher for Entry {
    fn progress(&self, progress: Progress) -> Result<()> {
        let mut status = lock(&self.status);
        if status.state == JobState::Cancelled {
            return Err(Error::Failed("the job was cancelled".into()));
        }
        status.progress = Some(progress);
        Ok(())
    }

    fn metrics(&self, metrics: &[Metrics]) {
        let known = &mut lock(&self.status).metrics;
        known.extend_from_slice(&metrics[known.len()..]);
    }

    fn say(&self, kind: &str, message: &str) {
        // The result lists the trials.
        if !kind.starts_with("trial") {
            lock(&self.status).warnings.push(format!("{kind}: {message}"));
        }
    }
}

pub struct Queue {
    entries: Mutex<Vec<Arc<Entry>>>,
    sender: mpsc::Sender<Arc<Entry>>,
}

impl Queue {
    /// Jobs read only `inside` a folder.
    pub fn start(inside: PathBuf, threads: Option<NonZeroUsize>) -> Result<Self> {
        let (sender, receiver) = mpsc::channel::<Arc<Entry>>();
        let work = move || receiver.iter().for_each(|entry| entry.run(&inside, threads));
        thread::Builder::new().spawn(work).map_err(|cause| failed(&cause))?;
        Ok(Self { entries: Mutex::default(), sender })
    }

    /// `None` when the queue is full.
    pub fn add(&self, id: String, job: Job) -> Option<Arc<Entry>> {
        let mut entries = lock(&self.entries);
        if entries.iter().filter(|entry| entry.state() == JobState::Queued).count() >= MAX_WAITING {
            return None;
        }
        let status = Mutex::new(JobStatus { id, ..JobStatus::default() });
        let entry = Arc::new(Entry { job, status, folder: OnceLock::new() });
        self.sender.send(Arc::clone(&entry)).ok()?;
        entries.push(Arc::clone(&entry));
        Some(entry)
    }

    /// In the order they came.
    pub fn all(&self) -> Vec<Arc<Entry>> {
        lock(&self.entries).clone()
    }

    pub fn find(&self, id: &str) -> Option<Arc<Entry>> {
        self.all().into_iter().find(|entry| lock(&entry.status).id == id)
    }

    /// With only the metrics of updates `after` that one.
    pub fn status(&self, entry: &Arc<Entry>, after: u64) -> JobStatus {
        let ahead = self
            .all()
            .iter()
            .take_while(|other| !Arc::ptr_eq(other, entry))
            .filter(|other| other.is_open())
            .count();
        let mut status = lock(&entry.status).clone();
        status.metrics.retain(|line| line.step > after);
        status.ahead = if status.state == JobState::Queued { ahead } else { 0 };
        status
    }
}
