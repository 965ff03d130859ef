//! A run as a state machine that its host steps.

use offbeat_learn::algo::online::Pending;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::task::Task;
use serde::Serialize;

use super::storage::{REPORT_FILE, Storage};
use crate::pipeline::{self, Monitor, TaskId, TaskOutput};
use crate::run::{Job, Next, Progress};
use crate::{online, tune};

/// Advance it until it is [`Next::Done`]. In between, its [`Session::round`] may be done on other threads.
pub trait Session {
    /// With its defaults filled in.
    fn job(&self) -> &Job;

    /// Does a little work, and any that is left of its round.
    fn advance<'a>(&'a mut self, storage: &'a dyn Storage) -> Pending<'a, Next>;

    /// Present while it has tasks that are not done.
    fn round(&mut self) -> Option<Round<'_>> {
        None
    }

    /// A trial has none, since its study's is shown.
    fn progress(&self) -> Option<Progress> {
        None
    }

    /// What is doubtful about the job, so far.
    fn warnings(&self) -> &[String] {
        &[]
    }

    /// For a host that draws the curves of an online run.
    fn as_online(&self) -> Option<&online::Training> {
        None
    }

    /// Reads a checkpoint before it first advances, or writes one at any time.
    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()>;

    /// The updates, or online the steps, that its latest checkpoint holds.
    fn steps(&self) -> u64;

    /// Writes its policies and its metrics as they are now.
    fn save(&self, storage: &dyn Storage) -> Result<()>;

    /// `report.html`, if it has one, also after a `failure`. `settings` is the text of its job's file.
    fn report(&self, settings: &str, failure: Option<&Error>) -> Option<String>;

    /// The host has the clock.
    fn outcome(&self, train_seconds: f64) -> Outcome;
}

/// Tasks that do not depend on each other.
pub struct Round<'a> {
    /// The most urgent first.
    pub tasks: &'a mut [Task<TaskOutput>],
    pub monitor: Monitor,
    /// Those that a `RunContext` of the same job could do, each by its place.
    pub portable: Vec<(usize, TaskId)>,
    /// The size of the logs that such a context would hold.
    pub log_bytes: usize,
}

/// What `train` and `tune` give as JSON.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Offline(Box<pipeline::Outcome>),
    Online {
        train_seconds: f64,
        device: &'static str,
        #[serde(flatten)]
        outcome: Box<online::Outcome>,
    },
    Trial(tune::Score),
    Study(Box<tune::Outcome>),
}

/// A finished run that goes on keeps its judged policy and its report until there are new ones.
pub fn save_unless_finished(session: &dyn Session, storage: &dyn Storage) -> Result<()> {
    if storage.has(REPORT_FILE) { Ok(()) } else { session.save(storage) }
}

/// Writes all that a run has to show. A report never stands beside another policy than its own.
pub fn write_results(session: &dyn Session, storage: &dyn Storage, failure: Option<&Error>) -> Result<()> {
    let Some(report) = session.report(&storage.job_text(session.job())?, failure) else {
        return save_unless_finished(session, storage);
    };
    storage.remove(REPORT_FILE)?;
    session.save(storage)?;
    storage.write_report(session.job(), &report)
}
