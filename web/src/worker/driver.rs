//! Drives runs and studies in a worker: on one thread, with reports to the page, and with helpers for a round's tasks.

use std::cell::{Cell, RefCell};

use offbeat_core::online::Training;
use offbeat_core::pipeline::Role;
use offbeat_core::report::online::curves;
use offbeat_core::run::{Job, Next, Opened, Progress, TrialStatus};
use offbeat_core::session::{
    Host, JOB_FILE, METRICS_FILE, Memory, Outcome, POLICY_FILE, REPORT_FILE, Round, Session, Storage,
    write_results,
};
use offbeat_core::{Error, Result};
use offbeat_data::{DataConfig, Dataset, Shape};
use offbeat_policy::task::Task;

use super::channel::{ENDS_TRIALS, Throttle, listen, send};
use super::helpers::Helpers;
use super::logs::Logs;
use crate::protocol::{JobInputs, OnlineProgress, Reply, RunFiles};
use crate::seconds;

#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub inputs: &'a JobInputs,
    pub device: &'a Opened,
    pub logs: &'a RefCell<Logs>,
    /// The latest progress, which is sent again while a trial has none of its own.
    pub shown: &'a Cell<Option<Progress>>,
    /// Whether other workers can set the same run up from its inputs.
    pub has_helpers: bool,
    /// Whether its work stops when the page ends the trials.
    pub runs_trials: bool,
}

/// What the page keeps of a run.
pub fn files(storage: &dyn Storage, outcome: &Outcome) -> Result<RunFiles> {
    let outcome = serde_json::to_string(outcome);
    Ok(RunFiles {
        job: storage.read_text(JOB_FILE)?,
        policy: storage.read(storage.policy_names().first().map_or(POLICY_FILE, String::as_str))?,
        metrics: storage.read_text(METRICS_FILE)?,
        report: storage.read_text(REPORT_FILE)?,
        outcome: outcome.map_err(|cause| Error::Failed(format!("the result cannot be written: {cause}")))?,
    })
}

/// Those of a run that is not judged yet.
fn files_so_far(session: &dyn Session, train_seconds: f64) -> Result<RunFiles> {
    let storage = Memory::default();
    storage.write_job(&session.job().to_toml()?)?;
    write_results(session, &storage, None)?;
    files(&storage, &session.outcome(train_seconds))
}

fn online_progress(training: &Training) -> Result<OnlineProgress> {
    let policies = if training.is_done() { training.kept().1 } else { training.latest() };
    let steps = training.job().steps;
    let curves = curves(&training.outcome(), training.iterations(), steps);
    Ok(OnlineProgress { step: training.steps(), steps, curves, policy: policies[0].to_bytes()? })
}

impl Driver<'_> {
    async fn send_progress(&self) {
        self.shown.get().into_iter().for_each(|progress| send(&Reply::Progress(progress, Vec::new())));
        listen().await;
    }

    async fn step_all<T: Send>(&self, tasks: &mut [Task<T>], progress: impl Fn() -> Option<Progress>) {
        let mut throttle = Throttle::default();
        for task in tasks {
            while !task.step(1).await {
                if throttle.is_due() {
                    self.shown.set(progress());
                    self.send_progress().await;
                }
            }
        }
    }

    /// Gives the seconds of learning. The page has so many `lines` of metrics.
    async fn run_round(&self, round: Round<'_>, throttle: &mut Throttle, lines: &mut usize) -> f64 {
        let helpers = self.has_helpers.then(|| Helpers::start(self.inputs, &round, self.device.is_cpu()));
        let (Round { tasks, monitor, .. }, mut spent) = (round, 0.0);
        loop {
            if throttle.is_due() {
                let metrics = monitor.look(|learned| learned.metrics[*lines..].to_vec());
                *lines += metrics.len();
                send(&Reply::Progress(monitor.progress(), metrics));
                listen().await;
                helpers.iter().for_each(|helpers| helpers.gather(tasks));
            }
            let Some(task) = tasks.iter_mut().find(|task| !task.is_done()) else { return spent };
            let started = monitor.progress().stage.is_training().then(seconds);
            task.step(1).await;
            spent += started.map_or(0.0, |started| seconds() - started);
        }
    }
}

impl Host for Driver<'_> {
    fn read_log(&self, role: Role, config: &DataConfig) -> Result<Dataset> {
        self.logs.borrow_mut().read(self.inputs, role, config)
    }

    fn open_device(&self, _: &Job, _: Option<&Shape>) -> Result<Opened> {
        Ok(self.device.clone())
    }

    fn show(&self, progress: Progress) -> Result<()> {
        self.shown.set(Some(progress));
        Ok(())
    }

    fn show_trial(&self, trial: TrialStatus) {
        send(&Reply::Trial(trial));
    }

    fn is_cancelled(&self) -> bool {
        self.runs_trials && ENDS_TRIALS.get()
    }

    fn for_trial(&self) -> Self {
        *self
    }

    async fn run_tasks<T: Send>(&self, tasks: &mut [Task<T>]) -> Result<()> {
        self.step_all(tasks, || self.shown.get()).await;
        Ok(())
    }

    async fn run_watched<T: Send>(
        &self,
        tasks: &mut [Task<T>],
        progress: impl Fn() -> Progress + Sync,
    ) -> Result<()> {
        self.step_all(tasks, || Some(progress())).await;
        Ok(())
    }

    async fn drive(&self, session: &mut dyn Session, storage: &dyn Storage) -> Result<f64> {
        let (mut throttle, mut lines, mut spent) = (Throttle::default(), 0, 0.0);
        loop {
            let started = seconds();
            let next = session.advance(storage).await?;
            spent += if next == Next::Trained { seconds() - started } else { 0.0 };
            match session.as_online() {
                Some(training) if throttle.is_due() || next == Next::Done => {
                    send(&Reply::OnlineProgress(online_progress(training)?));
                    listen().await;
                }
                None if next == Next::Reported => send(&Reply::Learned(files_so_far(session, spent)?)),
                _ => {}
            }
            if next == Next::Done {
                return Ok(spent);
            } else if self.is_cancelled() {
                return Err(Error::Cancelled);
            } else if let Some(round) = session.round() {
                spent += self.run_round(round, &mut throttle, &mut lines).await;
            } else if session.as_online().is_none() && throttle.is_due() {
                session.progress().into_iter().try_for_each(|progress| self.show(progress))?;
                self.send_progress().await;
            }
        }
    }
}
