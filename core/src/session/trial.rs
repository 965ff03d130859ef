//! One trial of a study as a session, which is scored at each rung and may be stopped there.

use offbeat_learn::algo::online::Pending;
use offbeat_learn::env::{EnvConfig, Environment};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::text::list_names;

use super::host::Host;
use super::online::OnlineSession;
use super::state::{Outcome, Session};
use super::storage::Storage;
use crate::online::{Iteration, Training};
use crate::run::{Job, Next};
use crate::tune::{OfflineTrial, Pruner, RungScore, Score, Space, play};

/// One process for a copy that plays whole episodes.
pub fn simulator(job: &Job) -> EnvConfig {
    job.env.clone().unwrap_or_default().alone()
}

pub struct OnLog<'a> {
    pub job: &'a Job,
    pub trial: OfflineTrial<'a>,
    pub pruner: Pruner<'a>,
    pub score: Score,
}

impl Session for OnLog<'_> {
    fn job(&self) -> &Job {
        self.job
    }

    fn advance<'a>(&'a mut self, _: &'a dyn Storage) -> Pending<'a, Next> {
        Box::pin(async {
            let Some(score) = self.trial.step(self.pruner).await? else { return Ok(Next::Trained) };
            self.score = score;
            Ok(Next::Done)
        })
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.trial.save_or_load(checkpoint)
    }

    fn steps(&self) -> u64 {
        self.trial.learned().summary.steps
    }

    fn save(&self, storage: &dyn Storage) -> Result<()> {
        storage.write_trial(&self.trial.learned())
    }

    fn report(&self, _: &str, _: Option<&Error>) -> Option<String> {
        None
    }

    fn outcome(&self, _: f64) -> Outcome {
        Outcome::Trial(self.score.clone())
    }
}

pub struct InSimulator<'a> {
    run: OnlineSession,
    space: &'a Space,
    env: Box<dyn Environment>,
    pruner: Pruner<'a>,
    pub score: Score,
}

impl<'a> InSimulator<'a> {
    pub fn open(job: &Job, space: &'a Space, pruner: Pruner<'a>, host: &impl Host) -> Result<Self> {
        let (run, env) = (OnlineSession::open(job, host)?, host.open_env(&simulator(job))?);
        Ok(Self { run, space, env, pruner, score: Score::default() })
    }

    /// The study's metric, if it has one: its last value up to a `step`, or else its first.
    fn metric(&self, step: u64) -> Option<Result<f64>> {
        let (name, lines) = (self.space.config.metric.as_ref()?, self.run.training.iterations());
        let read = |line: &Iteration| {
            line.metrics.get(name).or(line.metrics.get(&format!("custom/{name}"))).copied()
        };
        let found = lines.iter().filter(|line| line.step <= step).rev().chain(lines).find_map(read);
        Some(found.ok_or_else(|| {
            let known: Vec<_> = lines.last().into_iter().flat_map(|line| line.metrics.keys()).collect();
            Error::Setting(
                "tune.metric".into(),
                format!(
                    "no line of metrics has {name:?}. Log it in a hook, or give one of {}.",
                    list_names(&known)
                ),
            )
        }))
    }

    /// Scores the latest policy if the last report has passed a rung, and says whether the trial goes on.
    fn goes_on(&mut self) -> Result<bool> {
        let training = &self.run.training;
        let before = training.iterations().iter().rev().nth(1).map_or(0, |line| line.step);
        let passed = self.space.rungs.iter().rfind(|rung| (before + 1..=training.steps()).contains(rung));
        // Before its first update, a policy says nothing of its settings.
        let Some(&step) = passed.filter(|_| training.updates() > 0 && !training.is_done()) else {
            return Ok(true);
        };
        let score = match self.metric(training.steps()) {
            Some(found) => found.ok(),
            None => play(self.space, training.latest().to_vec(), &mut *self.env, false)?.score,
        };
        (self.pruner)(RungScore { step, score })
    }
}

impl Session for InSimulator<'_> {
    fn job(&self) -> &Job {
        self.run.job()
    }

    fn advance<'a>(&'a mut self, storage: &'a dyn Storage) -> Pending<'a, Next> {
        Box::pin(async {
            let next = self.run.advance(storage).await?;
            let is_stopped = next == Next::Reported && !self.goes_on()?;
            if is_stopped {
                self.run.training.cut_short();
            } else if !self.run.training.has_no_steps_left() {
                return Ok(next);
            }
            // It ends at once, since a checkpoint would not hold that it was stopped.
            while self.run.advance(storage).await? != Next::Done {}
            let policies = self.run.training.kept().1.to_vec();
            self.score = play(self.space, policies, &mut *self.env, false)?.after(self.steps(), is_stopped);
            self.score.score = self.metric(self.run.training.kept().0).transpose()?.or(self.score.score);
            Ok(Next::Done)
        })
    }

    fn warnings(&self) -> &[String] {
        self.run.warnings()
    }

    fn as_online(&self) -> Option<&Training> {
        self.run.as_online()
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.run.save_or_load(checkpoint)
    }

    fn steps(&self) -> u64 {
        self.run.steps()
    }

    fn save(&self, storage: &dyn Storage) -> Result<()> {
        self.run.save(storage)
    }

    fn report(&self, settings: &str, failure: Option<&Error>) -> Option<String> {
        self.run.report(settings, failure)
    }

    fn outcome(&self, _: f64) -> Outcome {
        Outcome::Trial(self.score.clone())
    }
}
