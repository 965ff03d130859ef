//! A run in a simulator as a session.

use offbeat_data::DataConfig;
use offbeat_learn::algo::online::Pending;
use offbeat_learn::env::EnvConfig;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};

use super::host::{Host, device_for, read_clean};
use super::state::{Outcome, Session};
use super::storage::{CHECKPOINT, REPORT_FILE, Storage};
use crate::online::{Setup, Training, with_defaults};
use crate::pipeline::Role;
use crate::report;
use crate::run::{Job, Next, Progress, Stage};

/// The rounds of a built-in environment in one advance. Python's are slow enough to take one at a time.
const ROUNDS: usize = 32;

pub struct OnlineSession {
    pub(super) training: Training,
    device: &'static str,
    rounds: usize,
    has_begun: bool,
}

impl OnlineSession {
    pub fn open(job: &Job, host: &impl Host) -> Result<Self> {
        let ((mut job, mut env), opened) = (with_defaults(job)?, device_for(host, job, None)?);
        let setup = host.set_up(&job, &mut env)?;
        job.env = Some(env);
        let read = &mut |config: &DataConfig| read_clean(host, Role::Train, config);
        Ok(Self {
            training: Training::new(&job, &opened.device, Setup { read: Some(read), ..setup })?,
            device: opened.name,
            rounds: if job.env.as_ref().is_some_and(EnvConfig::is_python) { 1 } else { ROUNDS },
            has_begun: false,
        })
    }
}

impl Session for OnlineSession {
    fn job(&self) -> &Job {
        self.training.job()
    }

    fn advance<'a>(&'a mut self, storage: &'a dyn Storage) -> Pending<'a, Next> {
        Box::pin(async {
            // It saves better policies as it finds them, so an earlier report would not be theirs.
            if !std::mem::replace(&mut self.has_begun, true) {
                storage.remove(REPORT_FILE)?;
            }
            let next = self.training.advance(self.rounds).await;
            for (step, policies) in self.training.checkpoints.drain(..) {
                storage.write_policies(&format!("{CHECKPOINT}-{step}/"), &policies)?;
            }
            next
        })
    }

    fn progress(&self) -> Option<Progress> {
        Some(Progress { stage: Stage::Collecting, done: self.steps(), total: self.job().steps })
    }

    fn warnings(&self) -> &[String] {
        &self.training.warnings
    }

    fn as_online(&self) -> Option<&Training> {
        Some(&self.training)
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.training.save_or_load(checkpoint)
    }

    fn steps(&self) -> u64 {
        self.training.steps()
    }

    fn save(&self, storage: &dyn Storage) -> Result<()> {
        storage.write_policies("", self.training.kept().1)?;
        storage.write_policies(&format!("{CHECKPOINT}/"), self.training.latest())?;
        storage.write_metrics(self.training.iterations())
    }

    fn report(&self, settings: &str, failure: Option<&Error>) -> Option<String> {
        let (outcome, failure) = (self.training.outcome(), failure.map(Error::to_string));
        Some(report::online::to_html(&outcome, self.training.iterations(), settings, failure.as_deref()))
    }

    fn outcome(&self, train_seconds: f64) -> Outcome {
        Outcome::Online { train_seconds, device: self.device, outcome: self.training.outcome().into() }
    }
}
