//! What a front end supplies to a run: logs, devices, environments, threads and a clock.

use std::fmt;

use offbeat_data::{DataConfig, Dataset, Severity, Shape};
use offbeat_learn::env::{EnvConfig, Environment};
use offbeat_policy::error::{Error, Result};
use offbeat_policy::task::Task;

use super::state::{Outcome, Session, write_results};
use super::storage::Storage;
use crate::online::{LocalEvalWorker, Setup};
use crate::pipeline::Role;
use crate::run::{Job, Opened, Progress, TrialStatus};
use crate::tune::Record;

/// What a message beside the progress is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remark {
    Warning,
    Note,
    /// How a trial ended.
    Trial(usize),
    /// From a cluster.
    Ray,
}

impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Warning => out.write_str("warning"),
            Self::Note => out.write_str("note"),
            Self::Trial(trial) => write!(out, "trial {trial}"),
            Self::Ray => out.write_str("ray"),
        }
    }
}

/// The defaults are those of a host that has only the built-in environments, and keeps no checkpoints.
#[expect(async_fn_in_trait, reason = "a run stays on the thread that it began on")]
pub trait Host: Sized {
    /// How many ways to read the log a study keeps in memory beside its own, from 1.
    const READINGS: usize = 1;

    /// Reads one of a job's logs, whatever its cells hold.
    fn read_log(&self, role: Role, config: &DataConfig) -> Result<Dataset>;

    fn open_device(&self, job: &Job, log: Option<&Shape>) -> Result<Opened>;

    /// Refuses networks that do not fit in the CPU's memory.
    fn require_room(&self, _job: &Job, _log: Option<&Shape>) -> Result<()> {
        Ok(())
    }

    /// Opens an environment to play whole episodes in.
    fn open_env(&self, config: &EnvConfig) -> Result<Box<dyn Environment>> {
        config.build()
    }

    /// Opens what an online job names beside its log. It may fill in how `env` is run.
    fn set_up(&self, job: &Job, env: &mut EnvConfig) -> Result<Setup<'static>> {
        let eval_env = job.evaluation.enabled.then(|| self.open_env(env)).transpose()?;
        Ok(Setup::new(env.build()?, eval_env.map(|env| Box::new(LocalEvalWorker::new(env)) as _)))
    }

    fn say(&self, _remark: Remark, _message: &str) {}

    /// An error stops the run.
    fn show(&self, progress: Progress) -> Result<()>;

    /// Hears of a trial that has begun or ended.
    fn show_trial(&self, _trial: TrialStatus) {}

    fn is_cancelled(&self) -> bool {
        false
    }

    /// The same for one of a study's trials, of which several may run at once.
    fn for_trial(&self) -> Self;

    /// The same for a trial whose hooks are to know it.
    fn in_trial(&self, _record: &Record) -> Self {
        self.for_trial()
    }

    /// Runs all tasks to their end.
    async fn run_tasks<T: Send>(&self, tasks: &mut [Task<T>]) -> Result<()>;

    /// The same, while it shows their `progress`.
    async fn run_watched<T: Send>(
        &self,
        tasks: &mut [Task<T>],
        progress: impl Fn() -> Progress + Sync,
    ) -> Result<()> {
        self.show(progress())?;
        self.run_tasks(tasks).await
    }

    /// Advances a session to its end, and gives the seconds of its training.
    async fn drive(&self, session: &mut dyn Session, storage: &dyn Storage) -> Result<f64>;

    /// Has a trial go on from its checkpoint, if it has one. After an error the trial is of no use.
    fn restore(&self, _trial: &mut dyn Session, _storage: &dyn Storage) -> Result<()> {
        Ok(())
    }

    /// Removes the checkpoints of a trial that has ended.
    fn remove_checkpoints(&self, _storage: &dyn Storage) {}

    /// Hears that a run has stopped with an error, and that `storage` holds what it had learned.
    fn saved_after(&self, _error: &Error, _session: &dyn Session, _storage: &dyn Storage) {}

    /// Turns a panic in a trial into an error.
    async fn catch<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        work.await
    }
}

/// Readies a log to learn from or judge on: refuses bad cells, and says all other findings.
pub fn read_clean(host: &impl Host, role: Role, config: &DataConfig) -> Result<Dataset> {
    let log = host.read_log(role, config)?;
    log.require_clean()?;
    for finding in log.findings() {
        let remark = if finding.severity == Severity::Note { Remark::Note } else { Remark::Warning };
        host.say(remark, &finding.to_string());
    }
    Ok(log)
}

/// Says why, if the choice needs a word.
pub(super) fn device_for(host: &impl Host, job: &Job, log: Option<&Shape>) -> Result<Opened> {
    let opened = host.open_device(job, log)?;
    if opened.is_cpu() {
        host.require_room(job, log)?;
    }
    opened.note.iter().for_each(|note| host.say(Remark::Note, note));
    Ok(opened)
}

/// The log's sizes help to choose the device, but one that is missing is refused before a long read.
pub(super) fn log_and_device(host: &impl Host, job: &Job) -> Result<(Dataset, Opened)> {
    job.device.require()?;
    let log = read_clean(host, Role::Train, &job.data)?;
    device_for(host, job, Some(&log.shape())).map(|device| (log, device))
}

/// Takes a session to its end. After an error, too, `storage` holds what was learned.
pub async fn run(host: &impl Host, session: &mut dyn Session, storage: &dyn Storage) -> Result<Outcome> {
    storage.write_job(&storage.job_text(session.job())?)?;
    let seconds = host.drive(session, storage).await;
    let written = write_results(session, storage, seconds.as_ref().err());
    if let (Err(error), Ok(())) = (&seconds, &written) {
        host.saved_after(error, session, storage);
    }
    seconds.and_then(|seconds| written.map(|()| session.outcome(seconds)))
}
