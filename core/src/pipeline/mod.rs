//! A whole offline run as one state machine: learn, judge, play and report.

mod checkpoints;
mod context;
mod decisions;
mod episodes;
mod inputs;
mod learning;
mod monitor;
mod plan;
mod schedule;
mod task_id;

use std::sync::atomic::Ordering::Relaxed;

pub use context::RunContext;
use decisions::DecisionSchedule;
use episodes::EpisodeSchedule;
pub use inputs::Role;
use inputs::{Reader, read_train};
pub use monitor::Monitor;
pub use offbeat_bandit::evaluate as evaluate_decisions;
use offbeat_data::Dataset;
use offbeat_evaluate::{Assessment, Verdict};
use offbeat_learn::env::{EnvConfig, Environment, Opener, PolicyMap};
use offbeat_learn::nn::Device;
use offbeat_policy::Promise;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::task::Task;
use schedule::Schedule;
use serde::Serialize;
pub use task_id::{TaskId, TaskOutput};

use crate::report::Report;
use crate::run::{
    CandidateScore, Demo, Job, Learned, Progress, Simulation, SimulationRun, Stage, TrainingSummary,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Recommendation {
    TryPolicy,
    KeepCurrent,
}

/// What a finished run did and found. `train` gives it as JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// That of the delivered policy.
    pub algo: String,
    #[serde(flatten)]
    pub training: TrainingSummary,
    pub train_seconds: f64,
    pub device: &'static str,
    /// Empty unless `auto` chose among several.
    pub candidates: Vec<CandidateScore>,
    /// Absent if nothing speaks for or against the policy.
    pub recommendation: Option<Recommendation>,
    pub evaluation: Option<Assessment>,
    pub simulation: Option<Simulation>,
}

type Simulator = (EnvConfig, Box<dyn Environment>);

/// The simulator to play the policy in, if it fits.
fn simulator(
    env: &EnvConfig,
    open: Opener,
    dataset: &Dataset,
    learned: &Learned,
    warnings: &mut Vec<String>,
) -> Result<Simulator> {
    let own = env.as_long_as(dataset.time_limit);
    let built = open(&own).map_err(|error| match error {
        Error::Setting(key, message) if own != *env && key == "env.time_limit" => {
            Error::Setting(key, format!("is the log's time limit unless you set it, and {message}"))
        }
        error => error,
    })?;
    PolicyMap::new(vec![learned.policy.clone()], built.env_spec(), warnings)?;
    Ok((own, built))
}

/// With a `given` policy, nothing is learned.
async fn schedule(
    job: &Job,
    given: Option<Learned>,
    device: &Device,
    read: Reader<'_>,
) -> Result<Box<dyn Schedule>> {
    let dataset = read_train(job, read)?;
    if dataset.has_single_decisions() {
        return Ok(Box::new(DecisionSchedule::new(job, dataset, given, device, read).await?));
    }
    let mut schedule =
        EpisodeSchedule::new(RunContext::with_policy(job, dataset, given.as_ref(), device, read).await?);
    given.into_iter().for_each(|learned| schedule.adopt(learned));
    Ok(Box::new(schedule))
}

/// A run goes in rounds of tasks that do not depend on each other.
pub struct Pipeline {
    schedule: Box<dyn Schedule>,
    /// What is doubtful about the job.
    warnings: Vec<String>,
    ids: Vec<TaskId>,
    tasks: Vec<Task<TaskOutput>>,
    monitor: Monitor,
    /// The simulator and the demo that made the log, until it is their turn.
    env: Option<(Simulator, Option<Demo>)>,
    playing: Option<Box<SimulationRun>>,
    simulation: Option<Simulation>,
    /// The verdict with what it takes to decide on it, and what the policy keeps of that.
    verdict: Option<(Assessment, Promise)>,
}

impl Pipeline {
    /// Gets the job's logs from `read`, and refuses whatever would stop the run later. `logger` is
    /// the demo that made the log, if one did.
    pub async fn new(
        job: &Job,
        device: &Device,
        logger: Option<Demo>,
        read: Reader<'_>,
        open: Opener<'_>,
    ) -> Result<Self> {
        Self::of(schedule(job, None, device, read).await?, logger, open)
    }

    /// A run that only judges and plays a study's winner, which has learned by `job`.
    pub async fn of_winner(
        job: &Job,
        winner: Learned,
        device: &Device,
        read: Reader<'_>,
        open: Opener<'_>,
    ) -> Result<Self> {
        Self::of(schedule(job, Some(winner), device, read).await?, None, open)
    }

    fn of(schedule: Box<dyn Schedule>, logger: Option<Demo>, open: Opener) -> Result<Self> {
        let (monitor, inputs) = (schedule.monitor(&Default::default()), schedule.inputs());
        let mut warnings = inputs.warnings.clone();
        let env =
            inputs.job.env.as_ref().map(|env| {
                monitor.look(|learned| simulator(env, open, &inputs.dataset, learned, &mut warnings))
            });
        let env = env.transpose()?.map(|env| (env, logger));
        Ok(Self {
            schedule,
            warnings,
            ids: Vec::new(),
            tasks: Vec::new(),
            monitor,
            env,
            playing: None,
            simulation: None,
            verdict: None,
        })
    }

    /// The job with its defaults filled in.
    pub fn job(&self) -> &Job {
        &self.schedule.inputs().job
    }

    /// The state of all trainings. It is read, or first written, before the first round.
    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        let inputs = self.schedule.inputs();
        inputs.dataset.require_same(checkpoint)?;
        inputs.checkpoints.is_used.store(true, Relaxed);
        inputs.checkpoints.is_asking.store(true, Relaxed);
        for (id, task) in self.ids.iter().zip(&mut self.tasks) {
            if matches!(id, TaskId::Learn(_)) && task.progress.done() > 0 {
                pollster::block_on(task.step(1));
            }
        }
        inputs.checkpoints.is_asking.store(false, Relaxed);
        inputs.checkpoints.save_or_load(checkpoint)
    }

    /// The most updates of any training, when its state was last kept.
    pub fn kept_steps(&self) -> u64 {
        self.schedule.inputs().checkpoints.most_updates.load(Relaxed)
    }

    /// The size of its logs in memory.
    pub fn bytes(&self) -> usize {
        let inputs = self.schedule.inputs();
        inputs.eval.iter().chain([&inputs.dataset]).map(|log| log.shape().bytes).sum()
    }

    /// What is doubtful about the job, beside the findings of its logs.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether the policy to deliver is finished.
    pub fn has_learned(&self) -> bool {
        self.schedule.delivered().is_some()
    }

    /// The policy to deliver, with its verdict once there is one. Until it is finished, the first one so far.
    pub fn learned(&self) -> Learned {
        let mut learned =
            self.schedule.delivered().cloned().unwrap_or_else(|| self.monitor.look(Learned::clone));
        let origin = &mut learned.policy.origin;
        (origin.verdict, origin.promise) =
            self.verdict.as_ref().map(|(found, promise)| (found.verdict, promise.clone())).unzip();
        learned
    }

    /// It holds for this round.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// There is none before the first round, nor after the last.
    pub fn progress(&self) -> Option<Progress> {
        match &self.playing {
            Some(playing) => Some(Progress {
                stage: Stage::Playing,
                done: playing.played() as u64,
                total: playing.episodes() as u64,
            }),
            None => (!self.tasks.is_empty()).then(|| self.monitor.progress()),
        }
    }

    /// This round's tasks, the most urgent first, for a caller that has threads to run them on.
    pub fn tasks(&mut self) -> &mut [Task<TaskOutput>] {
        &mut self.tasks
    }

    /// Those of them that a [`RunContext`] of the same job could do, each by its place.
    pub fn portable(&self) -> Vec<(usize, TaskId)> {
        self.ids.iter().copied().enumerate().filter(|(_, id)| self.schedule.is_portable(*id)).collect()
    }

    pub fn has_open_tasks(&self) -> bool {
        self.tasks.iter().any(|task| !task.is_done())
    }

    /// Finishes this round and begins the next, and says whether there is one. Those in a simulator have no tasks.
    pub async fn advance(&mut self) -> Result<bool> {
        let mut round = Vec::new();
        for (id, task) in self.ids.drain(..).zip(self.tasks.drain(..)) {
            round.push((id, task.finish().await?));
        }
        if let Some(playing) = &mut self.playing {
            let is_done = playing.step()?;
            self.simulation = is_done.then(|| playing.result()).flatten();
            return Ok(!is_done);
        }
        let round = self.schedule.next_round(round)?;
        self.monitor = self.schedule.monitor(&round);
        (self.ids, self.tasks) = round;
        if let (Some(found), Some(learned), None) =
            (self.schedule.assessment(), self.schedule.delivered(), &self.verdict)
        {
            let (inputs, mut found) = (self.schedule.inputs(), found.clone());
            let promise = found.complete(&inputs.dataset, &learned.policy)?;
            found.rule = found.rule.or_else(|| self.schedule.small_rule());
            self.verdict = Some((found, promise));
        }
        if let Some(learned) = self
            .schedule
            .delivered()
            .filter(|learned| self.tasks.is_empty() && learned.summary.diverged.is_none())
            && let Some(((config, env), logger)) = self.env.take()
        {
            self.playing = Some(Box::new(SimulationRun::new(
                &config,
                env,
                learned.policy.clone(),
                logger,
                self.job().seed,
            )?));
        }
        Ok(!self.tasks.is_empty() || self.playing.is_some())
    }

    /// The caller has the clock and chose the device.
    pub fn outcome(&self, train_seconds: f64, device: &'static str) -> Outcome {
        let (Learned { policy, summary, .. }, candidates) =
            (self.learned(), self.schedule.candidate_scores());
        let none_wins = !candidates.is_empty()
            && candidates.iter().all(|one| one.gain.is_none_or(|gain| gain.low <= 0.0));
        Outcome {
            algo: policy.origin.algo,
            training: summary,
            train_seconds,
            device,
            candidates,
            recommendation: match policy.origin.verdict {
                Some(Verdict::Better) => Some(Recommendation::TryPolicy),
                verdict => (verdict.is_some() || none_wins).then_some(Recommendation::KeepCurrent),
            },
            evaluation: self.verdict.as_ref().map(|own| own.0.clone()),
            simulation: self.simulation.clone(),
        }
    }

    /// `report.html`. `settings` is the job as the caller stores it.
    pub fn report(&self, settings: &str) -> String {
        let (inputs, learned) = (self.schedule.inputs(), self.learned());
        let (log, eval) = (inputs.dataset.summary(), inputs.eval.as_ref().map(Dataset::summary));
        let eval = eval.as_ref().map(|log| (Role::Eval.heading(), log));
        Report {
            assessment: self.verdict.as_ref().map(|own| &own.0),
            simulation: self.simulation.as_ref(),
            training: Some(&learned),
            candidates: &self.schedule.candidate_scores(),
            warnings: &self.warnings,
            logs: [(Role::Train.heading(), &log)].into_iter().chain(eval).collect(),
            settings: Some(settings),
        }
        .to_html()
    }
}
