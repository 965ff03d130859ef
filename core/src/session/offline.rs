//! A run on a log as a session.

use offbeat_data::DataConfig;
use offbeat_learn::algo::online::Pending;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};

use super::host::{Host, log_and_device, read_clean};
use super::state::{Outcome, Round, Session};
use super::storage::{POLICY_FILE, Storage};
use crate::pipeline::{Pipeline, Role};
use crate::run::{Demo, Job, Next, Progress};

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    New,
    Learning,
    /// The policy to deliver is finished.
    Learned,
    Ended,
}

pub struct OfflineSession {
    pub(super) pipeline: Pipeline,
    device: &'static str,
    phase: Phase,
}

impl OfflineSession {
    /// `logger` is the demo that made the log, if one did.
    pub async fn open(job: &Job, logger: Option<Demo>, host: &impl Host) -> Result<Self> {
        job.validate()?;
        let (log, opened) = log_and_device(host, job)?;
        let read = &mut |role, config: &DataConfig| match role {
            Role::Train => Ok(log.clone()),
            Role::Eval => read_clean(host, role, config),
        };
        let pipeline = Pipeline::new(job, &opened.device, logger, read, &|env| host.open_env(env)).await?;
        Ok(Self::of(pipeline, opened.name))
    }

    pub(super) fn of(pipeline: Pipeline, device: &'static str) -> Self {
        Self { pipeline, device, phase: Phase::New }
    }
}

impl Session for OfflineSession {
    fn job(&self) -> &Job {
        self.pipeline.job()
    }

    fn advance<'a>(&'a mut self, _: &'a dyn Storage) -> Pending<'a, Next> {
        Box::pin(async {
            let next;
            (self.phase, next) = match self.phase {
                Phase::New => (Phase::Learning, Next::Checkpoint),
                Phase::Ended => (Phase::Ended, Next::Done),
                _ if !self.pipeline.advance().await? => (Phase::Ended, Next::Checkpoint),
                Phase::Learning if self.pipeline.has_learned() => (Phase::Learned, Next::Reported),
                phase => (phase, Next::Continue),
            };
            Ok(next)
        })
    }

    fn round(&mut self) -> Option<Round<'_>> {
        let pipeline = Some(&mut self.pipeline).filter(|pipeline| pipeline.has_open_tasks())?;
        let (monitor, portable, log_bytes) = (pipeline.monitor(), pipeline.portable(), pipeline.bytes());
        Some(Round { tasks: pipeline.tasks(), monitor, portable, log_bytes })
    }

    fn progress(&self) -> Option<Progress> {
        self.pipeline.progress()
    }

    fn warnings(&self) -> &[String] {
        self.pipeline.warnings()
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.pipeline.save_or_load(checkpoint)
    }

    fn steps(&self) -> u64 {
        self.pipeline.kept_steps()
    }

    fn save(&self, storage: &dyn Storage) -> Result<()> {
        let learned = self.pipeline.learned();
        // A run that goes on shows an untrained policy until its training has been restored.
        let is_untrained = !self.pipeline.has_learned() && learned.metrics.is_empty();
        if is_untrained && storage.has(POLICY_FILE) { Ok(()) } else { storage.write_learned(&learned) }
    }

    fn report(&self, settings: &str, failure: Option<&Error>) -> Option<String> {
        failure.is_none().then(|| self.pipeline.report(settings))
    }

    fn outcome(&self, train_seconds: f64) -> Outcome {
        Outcome::Offline(self.pipeline.outcome(train_seconds, self.device).into())
    }
}
