//! The state machine that trains a policy. The caller owns the loop.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::job::Job;
use super::keeper::Keeper;
use crate::algo::{Algorithm, Experience};
use crate::data::{Dataset, Split};
use crate::error::Result;
use crate::nn::{Device, Tensor, read};
use crate::policy::{Origin, Policy};
use crate::random::Random;

/// In standard units, no healthy loss or weight comes near this.
const EXPLODED: f32 = 1e6;

/// One line of `metrics.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    pub step: u64,
    /// The algorithm's mean losses since the line before.
    #[serde(flatten)]
    pub losses: BTreeMap<String, f32>,
    /// The policy's weighted squared error on fixed training steps, and on validation episodes.
    pub training_error: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_error: Option<f64>,
}

impl Metrics {
    /// `metrics.jsonl`.
    pub fn to_lines(metrics: &[Self]) -> String {
        metrics.iter().filter_map(|line| serde_json::to_string(line).ok()).map(|line| line + "\n").collect()
    }
}

/// What a run used and did.
#[derive(Clone, Debug, Serialize)]
pub struct TrainingSummary {
    /// The updates that were made.
    pub steps: u64,
    /// The update whose policy is delivered.
    pub kept_step: u64,
    /// Whether the algorithm's error on validation episodes can choose that update.
    #[serde(skip)]
    pub imitates: bool,
    pub training_episodes: usize,
    pub validation_episodes: usize,
    pub held_out_episodes: usize,
    /// Why training stopped early, if it did.
    pub diverged: Option<String>,
}

pub struct Training {
    job: Job,
    experience: Experience,
    algorithm: Box<dyn Algorithm>,
    keeper: Keeper,
    random: Random,
    summary: TrainingSummary,
    metrics: Vec<Metrics>,
    /// The sum of each loss, still on the device, and the update that the sums start after.
    losses: BTreeMap<&'static str, Tensor<1>>,
    reported: u64,
}

/// Reports thin out as a run goes on. The schedule does not depend on the run's length.
fn is_report(step: u64) -> bool {
    let every = match step {
        ..=100 => 20,
        101..=1000 => 100,
        1001..=20_000 => 250,
        _ => 1000,
    };
    step.is_multiple_of(every)
}

impl Training {
    /// Holds out test episodes, unless the job has a separate log to judge on or wants no verdict.
    pub async fn new(job: &Job, dataset: &Dataset, device: &Device) -> Result<Self> {
        job.validate()?;
        dataset.require_clean()?;
        let test_share =
            if job.evaluation.enabled && job.data.eval.is_empty() { job.evaluation.test_share } else { 0.0 };
        let split = Split::new(&dataset.episodes, test_share, job.seed);
        let experience = Experience::new(dataset.clone(), &split.training, &split.validation, device.clone());
        let mut random = Random::new(job.seed, "training");
        let (algorithm, params) =
            job.algo.config(job.params.clone())?.start(&job.model, &experience, &mut random)?;
        let first = algorithm.actor().averaged();
        let first = first.await?;
        let keeper = Keeper::new(&*algorithm, &experience, first, &mut Random::new(job.seed, "probes"));
        let summary = TrainingSummary {
            steps: 0,
            kept_step: 0,
            imitates: keeper.imitates,
            training_episodes: split.training.len(),
            validation_episodes: split.validation.len(),
            held_out_episodes: split.test.len(),
            diverged: None,
        };
        Ok(Self {
            job: Job { params, ..job.clone() },
            experience,
            algorithm,
            keeper,
            random,
            summary,
            metrics: Vec::new(),
            losses: BTreeMap::new(),
            reported: 0,
        })
    }

    /// The job with every default filled in.
    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn summary(&self) -> &TrainingSummary {
        &self.summary
    }

    pub fn metrics(&self) -> &[Metrics] {
        &self.metrics
    }

    pub fn is_done(&self) -> bool {
        self.summary.steps >= self.job.steps || self.summary.diverged.is_some()
    }

    /// Makes up to `budget` updates. The result does not depend on how a run is cut into budgets.
    pub async fn step(&mut self, budget: u64) -> Result<()> {
        let until = self.summary.steps.saturating_add(budget);
        while self.summary.steps < until && !self.is_done() {
            for (name, loss) in self.algorithm.update(&self.experience, &mut self.random) {
                let sum = self.losses.remove(name).into_iter().fold(loss, Tensor::add);
                self.losses.insert(name, sum);
            }
            self.summary.steps += 1;
            if is_report(self.summary.steps) || self.is_done() {
                self.report().await?;
            }
        }
        Ok(())
    }

    async fn report(&mut self) -> Result<()> {
        let (step, mut losses) = (self.summary.steps, BTreeMap::new());
        let updates = (step - std::mem::replace(&mut self.reported, step)) as f32;
        for (name, sum) in std::mem::take(&mut self.losses) {
            losses.extend(read(sum).await?.first().map(|sum| (name.to_owned(), sum / updates)));
        }
        let params = self.algorithm.actor().averaged();
        let params = params.await?;
        if losses.values().chain(&params).all(|value| value.abs() < EXPLODED) {
            let (training_error, validation_error) =
                self.keeper.offer(step, params, &mut *self.algorithm, &self.experience).await?;
            self.summary.kept_step = self.keeper.step;
            self.metrics.push(Metrics { step, losses, training_error, validation_error });
            return Ok(());
        }
        let kept = match self.keeper.step {
            0 => "The last good policy is the untrained one".to_owned(),
            kept => format!("The last good policy, from update {kept}, is kept"),
        };
        let message = format!(
            "Training diverged by update {step} and was stopped. {kept}. Lower `params.lr` and train again."
        );
        self.summary.diverged = Some(message);
        Ok(())
    }

    /// The best policy so far.
    pub fn policy(&self) -> Policy {
        let mut seen: Vec<_> = self.experience.episodes.iter().map(|episode| episode.identity).collect();
        seen.sort_unstable();
        let (normalized_actions, time_limit) = (self.experience.dataset.normalized, self.job.data.time_limit);
        Policy {
            interface: self.experience.interface.clone(),
            mlp: self.algorithm.actor().mlp.clone(),
            params: self.keeper.params.clone(),
            origin: Origin {
                algo: self.job.algo.as_str().to_owned(),
                normalized_actions,
                stated_limits: !self.job.data.action_low.is_empty(),
                time_limit,
                verdict: None,
                seen,
            },
        }
    }
}
