//! Runs the server's jobs one after another, whoever is watching.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread;

use offbeat_core::Result;
use offbeat_core::run::{Job, JobState, JobStatus};
use offbeat_policy::task::lock;

use super::worker::{Event, Worker, failed};
use crate::command::terminal::say;

pub const MAX_WAITING: usize = 100;

pub struct Entry {
    job: Job,
    status: Mutex<JobStatus>,
    /// Its run folder, once its logs are accepted.
    pub folder: OnceLock<PathBuf>,
    /// Present while it runs.
    worker: Mutex<Option<Worker>>,
}

impl Entry {
    fn state(&self) -> JobState {
        lock(&self.status).state
    }

    fn is_open(&self) -> bool {
        matches!(self.state(), JobState::Queued | JobState::Running)
    }

    pub fn cancel(&self) {
        let mut status = lock(&self.status);
        if matches!(status.state, JobState::Queued | JobState::Running) {
            (status.state, status.progress) = (JobState::Cancelled, None);
            lock(&self.worker).iter_mut().for_each(Worker::kill);
        }
    }

    fn run(&self, inside: &Path, threads: Option<NonZeroUsize>) {
        match &mut lock(&self.status).state {
            state @ JobState::Queued => *state = JobState::Running,
            _ => return,
        }
        let failure = Worker::start(&self.job, inside, threads).map(|(worker, events)| {
            *lock(&self.worker) = Some(worker);
            events.take_while(|_| self.is_open()).for_each(|event| self.take(event));
            let worker = lock(&self.worker).take();
            worker.map(Worker::end).unwrap_or_default()
        });
        self.take(Event::Failed(failure.unwrap_or_else(|error| error.to_string())));
    }

    /// A job that has ended stays as it is.
    fn take(&self, event: Event) {
        let mut status = lock(&self.status);
        match event {
            _ if status.state != JobState::Running => {}
            Event::Progress(progress) => status.progress = Some(progress),
            Event::Metrics(more) => status.metrics.extend(more),
            Event::Warning(warning) => status.warnings.push(warning),
            Event::Folder(path) => {
                say("job", &format!("training in {}", self.folder.get_or_init(|| path).display()))
            }
            Event::Done(result) => {
                (status.state, status.progress, status.result) = (JobState::Done, None, Some(result))
            }
            Event::Failed(error) => {
                (status.state, status.progress, status.error) = (JobState::Failed, None, Some(error))
            }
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
        let entry = Arc::new(Entry { job, status, folder: OnceLock::new(), worker: Mutex::default() });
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
