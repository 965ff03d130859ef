//! A whole offline run as one state machine: learn, judge, play and report. The command, the server
//! and the page all step this.

mod cost;
mod status;

use serde::Serialize;

use crate::data::{DataConfig, Dataset};
use crate::env::{EnvConfig, check_fit};
use crate::error::{Error, Result};
use crate::nn::Device;
use crate::ope::{Assessment, Evaluation, Task, check_spaces, seen_episodes};
use crate::policy::Policy;
use crate::report::Report;
use crate::run::{Demo, Job, Simulation, Training, TrainingSummary, Trial};
use crate::text::count;
pub use cost::Cost;
pub use status::{JobState, JobStatus, Progress, Stage, UPLOAD_FOLDER};

pub const JOB_FILE: &str = "job.toml";
pub const POLICY_FILE: &str = "policy.safetensors";
pub const METRICS_FILE: &str = "metrics.jsonl";
pub const REPORT_FILE: &str = "report.html";

/// Which of a job's logs is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Train,
    Eval,
}

impl Role {
    /// The files, folders or globs of this log.
    pub fn sources(self, config: &DataConfig) -> &[String] {
        if self == Self::Train { &config.train } else { &config.eval }
    }

    /// The heading of its data check.
    pub fn heading(self) -> &'static str {
        if self == Self::Train { "Data check" } else { "Data check: the evaluation log" }
    }
}

/// What a finished run did and found. `train --json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub algo: &'static str,
    #[serde(flatten)]
    pub training: TrainingSummary,
    pub train_seconds: f64,
    pub device: &'static str,
    pub evaluation: Option<Assessment>,
    pub simulation: Option<Simulation>,
}

/// Gives one of a job's logs, read as the settings say.
type Reader<'a> = &'a mut dyn FnMut(Role, &DataConfig) -> Result<Dataset>;

fn read_eval(job: &Job, policy: &Policy, read: Reader) -> Result<Dataset> {
    let mut config = job.data.clone();
    config.obs.clear();
    read(Role::Eval, &config.for_policy(policy)?)
}

/// The evaluation's networks are small whatever the policy's is, so they are fastest on the CPU.
fn evaluation(job: &Job, policy: &Policy, judged: &Dataset) -> Result<Evaluation> {
    Evaluation::new(policy, judged, &job.evaluation, job.seed, &Device::flex())
}

/// Returns are comparable with the log's only over episodes of the same length.
fn simulator(job: &Job, dataset: &Dataset) -> Result<Option<EnvConfig>> {
    let Some(env) = job.env.as_ref().filter(|env| env.config.is_empty()) else { return Ok(job.env.clone()) };
    let env = EnvConfig::new(&env.id, dataset.time_limit);
    match env.build() {
        Err(Error::Setting(key, message)) => {
            Err(Error::Setting(key, format!("is the log's time limit unless you set it, and {message}")))
        }
        built => built.map(|_| Some(env)),
    }
}

enum Phase {
    Learning,
    Judging(Box<Evaluation>),
    Playing(Box<Trial>),
    Done,
}

pub struct Pipeline {
    dataset: Dataset,
    eval: Option<Dataset>,
    training: Training,
    logger: Option<Demo>,
    warnings: Vec<String>,
    phase: Phase,
    assessment: Option<Assessment>,
    simulation: Option<Simulation>,
}

impl Pipeline {
    /// Gets the job's logs from `read`, and refuses whatever would stop the run later. `logger` is
    /// the demo that made the log, if one did.
    pub async fn new(job: &Job, device: &Device, logger: Option<Demo>, read: Reader<'_>) -> Result<Self> {
        let dataset = read(Role::Train, &job.data)?;
        let training = Training::new(job, &dataset, device).await?;
        let (policy, mut warnings, mut eval) = (training.policy(), Vec::new(), None);
        if let Some(env) = simulator(job, &dataset)? {
            warnings.extend(check_fit(&policy, &env.build()?.spec())?);
        }
        if !job.data.eval.is_empty() {
            let log = eval.insert(read_eval(job, &policy, read)?);
            log.require_clean()?;
            check_spaces(&policy, log)?;
            if let seen @ 1.. = seen_episodes(&policy, log) {
                warnings.push(format!(
                    "the evaluation log shares {} with the training log. Those are not judged on.",
                    count(seen, "episode")
                ));
            }
        }
        let phase = Phase::Learning;
        Ok(Self { dataset, eval, training, logger, warnings, phase, assessment: None, simulation: None })
    }

    /// A copy of the evaluation that a run of `job` makes of its `policy`.
    pub fn evaluation(job: &Job, policy: &Policy, read: Reader) -> Result<Evaluation> {
        let judged = if job.data.eval.is_empty() {
            read(Role::Train, &job.data)
        } else {
            read_eval(job, policy, read)
        };
        evaluation(job, policy, &judged?)
    }

    /// The log that the policy is judged on.
    pub fn judged(&self) -> &Dataset {
        self.eval.as_ref().unwrap_or(&self.dataset)
    }

    /// What is doubtful about the job, beside the findings of its logs.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn training(&self) -> &Training {
        &self.training
    }

    /// The best policy so far, with its verdict once there is one.
    pub fn policy(&self) -> Policy {
        let mut policy = self.training.policy();
        policy.origin.verdict = self.assessment.as_ref().map(|assessment| assessment.verdict);
        policy
    }

    /// `None` once the run is done.
    pub fn progress(&self) -> Option<Progress> {
        let (stage, done, total) = match &self.phase {
            Phase::Learning => (Stage::Learning, self.training.summary().steps, self.training.job().steps),
            Phase::Judging(evaluation) => return Some(Progress::judging(evaluation.progress())),
            Phase::Playing(trial) => (Stage::Playing, trial.played() as u64, Trial::EPISODES as u64),
            Phase::Done => return None,
        };
        Some(Progress { stage, done, total })
    }

    /// While judging, the evaluation's tasks, for a caller that has threads to run them on.
    pub fn tasks(&mut self) -> &mut [Task] {
        if let Phase::Judging(evaluation) = &mut self.phase { evaluation.tasks() } else { &mut [] }
    }

    /// Does about `budget` updates' worth of work, all within one stage.
    pub async fn step(&mut self, budget: u64) -> Result<()> {
        match &mut self.phase {
            Phase::Learning if !self.training.is_done() => self.training.step(budget).await?,
            Phase::Learning => self.phase = self.after_learning()?,
            Phase::Judging(evaluation) => {
                if evaluation.step(budget).await
                    && let Phase::Judging(evaluation) = std::mem::replace(&mut self.phase, Phase::Done)
                {
                    self.assessment = Some(evaluation.finish().await?);
                    self.phase = self.after_judging()?;
                }
            }
            Phase::Playing(trial) => {
                if trial.step()? {
                    (self.simulation, self.phase) = (trial.result(), Phase::Done);
                }
            }
            Phase::Done => {}
        }
        Ok(())
    }

    fn after_learning(&self) -> Result<Phase> {
        let job = self.training.job();
        if self.training.summary().diverged.is_some() {
            return Ok(Phase::Done);
        }
        if !job.evaluation.enabled {
            return self.after_judging();
        }
        Ok(Phase::Judging(Box::new(evaluation(job, &self.training.policy(), self.judged())?)))
    }

    fn after_judging(&self) -> Result<Phase> {
        let job = self.training.job();
        let Some(env) = simulator(job, &self.dataset)? else { return Ok(Phase::Done) };
        Ok(Phase::Playing(Box::new(Trial::new(&env, self.training.policy(), self.logger, job.seed)?)))
    }

    /// The caller has the clock and chose the device.
    pub fn outcome(&self, train_seconds: f64, device: &'static str) -> Outcome {
        Outcome {
            algo: self.training.job().algo.as_str(),
            training: self.training.summary().clone(),
            train_seconds,
            device,
            evaluation: self.assessment.clone(),
            simulation: self.simulation.clone(),
        }
    }

    /// `report.html`. `settings` is the job as the caller stores it.
    pub fn report(&self, settings: &str) -> String {
        let (log, eval) = (self.dataset.summary(), self.eval.as_ref().map(Dataset::summary));
        let eval = eval.as_ref().map(|log| (Role::Eval.heading(), log));
        Report {
            assessment: self.assessment.as_ref(),
            simulation: self.simulation.as_ref(),
            training: Some((self.training.summary(), self.training.metrics())),
            warnings: &self.warnings,
            logs: [(Role::Train.heading(), &log)].into_iter().chain(eval).collect(),
            settings: Some(settings),
        }
        .to_html()
    }
}
