//! Runs the server's jobs one after another, whoever is watching.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use offbeat_core::Result;
use offbeat_core::run::{JobState, JobStatus};
use offbeat_policy::task::lock;

use super::stored::StoredJob;
use super::worker::{Control, Event, Request, Work, Worker, failed};
use crate::command::terminal::say;

pub const MAX_WAITING: usize = 100;

pub struct Entry {
    stored: Mutex<StoredJob>,
    /// Present while it runs.
    control: Mutex<Option<Control>>,
}

/// A job goes on even if its record cannot be kept.
fn keep(stored: &StoredJob) {
    stored.write().unwrap_or_else(|error| say("warning", &error.to_string()));
}

impl Entry {
    pub fn new(stored: StoredJob) -> Arc<Self> {
        Arc::new(Self { stored: stored.into(), control: Mutex::default() })
    }

    pub fn state(&self) -> JobState {
        lock(&self.stored).status.state
    }

    pub fn folder(&self) -> Option<PathBuf> {
        lock(&self.stored).folder()
    }

    /// Unless it has ended, it is in `state` from now on, and its process saves a checkpoint.
    pub fn stop(&self, state: JobState) {
        let mut stored = lock(&self.stored);
        if stored.is_open() {
            (stored.status.state, stored.status.progress) = (state, None);
            lock(&self.control).take();
            keep(&stored);
        }
    }

    /// Says whether it is a running study.
    pub fn end_trials(&self) -> bool {
        let stored = lock(&self.stored);
        let mut control = lock(&self.control);
        control.as_mut().filter(|_| !stored.status.trials.is_empty()).map(Control::end_trials).is_some()
    }

    fn run(&self, inside: PathBuf, threads: Option<NonZeroUsize>) {
        let mut stored = lock(&self.stored);
        if stored.status.state != JobState::Queued {
            return;
        }
        stored.status.state = JobState::Running;
        let (job, work) = (stored.job.clone(), Work::Run(stored.folder()));
        let started = Worker::start(&Request { job, work, is_for_page: stored.is_for_page, inside, threads });
        let worker = started.map(|(worker, control)| {
            *lock(&self.control) = Some(control);
            worker
        });
        drop(stored);
        let failure = worker.map(|worker| worker.follow(|event| self.take(event)));
        lock(&self.control).take();
        self.take(Event::Failed(failure.unwrap_or_else(|error| error.to_string())));
    }

    /// A job that has ended stays as it is.
    fn take(&self, event: Event) {
        let stored = &mut *lock(&self.stored);
        let status = &mut stored.status;
        match event {
            Event::Folder(path) => {
                say("job", &format!("training in {}", path.display()));
                stored.run = path.file_name().map(|name| name.to_string_lossy().into());
                return keep(stored);
            }
            _ if status.state != JobState::Running => return,
            Event::Progress(progress) => status.progress = Some(progress),
            Event::Metrics(more) => status.metrics.extend(more),
            Event::Trial(trial) => trial.update(&mut status.trials),
            Event::Warning(warning) => status.warnings.push(warning),
            Event::Columns(_) | Event::Checked(_) => {}
            Event::Done(result) => (status.state, status.result) = (JobState::Done, Some(result)),
            Event::Interrupted => status.state = JobState::Interrupted,
            Event::Failed(error) => (status.state, status.error) = (JobState::Failed, Some(error)),
        }
        if !stored.is_open() {
            stored.status.progress = None;
            keep(stored);
        }
    }
}

pub struct Queue {
    entries: Mutex<Vec<Arc<Entry>>>,
    sender: mpsc::Sender<Arc<Entry>>,
    /// Held while a job's process lives.
    running: Arc<Mutex<()>>,
}

impl Queue {
    /// Jobs read only `inside` a folder.
    pub fn start(inside: PathBuf, threads: Option<NonZeroUsize>) -> Result<Self> {
        let ((sender, receiver), running) = (mpsc::channel::<Arc<Entry>>(), Arc::new(Mutex::default()));
        let own = Arc::clone(&running);
        let work = move || {
            for entry in receiver {
                let _held = lock(&own);
                entry.run(inside.clone(), threads);
            }
        };
        thread::Builder::new().spawn(work).map_err(|cause| failed(&cause))?;
        let entries: Vec<_> = StoredJob::read_all().into_iter().map(Entry::new).collect();
        Ok(Self { entries: entries.into(), sender, running })
    }

    /// Puts a new job or an ended one last. Says whether there was room.
    pub fn add(&self, entry: &Arc<Entry>) -> Result<bool> {
        let mut entries = lock(&self.entries);
        if entries.iter().filter(|entry| entry.state() == JobState::Queued).count() >= MAX_WAITING {
            return Ok(false);
        }
        let mut stored = lock(&entry.stored).clone();
        let JobStatus { id, logs, steps, .. } = stored.status;
        stored.status = JobStatus { id, logs, steps, ..JobStatus::default() };
        stored.number = entries.last().map_or(0, |last| lock(&last.stored).number) + 1;
        stored.write()?;
        *lock(&entry.stored) = stored;
        entries.retain(|other| !Arc::ptr_eq(other, entry));
        entries.push(Arc::clone(entry));
        self.sender.send(Arc::clone(entry)).map(|()| true).map_err(|cause| failed(&cause))
    }

    /// Interrupts every job, and ends the process once the running one has its checkpoint.
    pub fn stop(&self) -> ! {
        let entries = lock(&self.entries);
        entries.iter().rev().for_each(|entry| entry.stop(JobState::Interrupted));
        let _held = lock(&self.running);
        std::process::exit(0)
    }

    /// In the order they came.
    pub fn all(&self) -> Vec<Arc<Entry>> {
        lock(&self.entries).clone()
    }

    pub fn find(&self, id: &str) -> Option<Arc<Entry>> {
        self.all().into_iter().find(|entry| lock(&entry.stored).status.id == id)
    }

    /// With only the metrics of updates `after` that one.
    pub fn status(&self, entry: &Arc<Entry>, after: u64) -> JobStatus {
        let before = self.all().into_iter().take_while(|other| !Arc::ptr_eq(other, entry));
        let ahead = before.filter(|other| lock(&other.stored).is_open()).count();
        let mut status = lock(&entry.stored).status.clone();
        status.metrics.retain(|line| line.step > after);
        status.ahead = if status.state == JobState::Queued { ahead } else { 0 };
        status
    }
}
