//! The state machine that trains a policy. The caller owns the loop.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use offbeat_data::{Dataset, Episode, Split, shuffled};
use offbeat_evaluate::{limits, search};
use offbeat_learn::algo::{AlgoConfig, AlgoName, Experience, Member, SharedExperience, Trainee};
use offbeat_learn::nn::{Device, EXPLODED, LossMeans, MAX_BUFFER, MAX_MEMBERS};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::constraints::Constraints;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::stats::Interval;
use offbeat_policy::{Origin, TrainedPolicy};
use serde::{Deserialize, Serialize};

use super::best_policy::BestPolicy;
use super::job::Job;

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
    /// The gain on validation episodes, at intervals of a long run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_gain: Option<Interval>,
}

/// What a run used and did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainingSummary {
    /// The updates that were made.
    pub steps: u64,
    /// The update whose policy is delivered.
    pub kept_step: u64,
    pub training_episodes: usize,
    pub validation_episodes: usize,
    pub held_out_episodes: usize,
    /// Why training stopped early, if it did.
    pub diverged: Option<String>,
}

/// What a training has made so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct Learned {
    #[serde(with = "as_file")]
    pub policy: TrainedPolicy,
    pub summary: TrainingSummary,
    pub metrics: Vec<Metrics>,
    /// Whether the algorithm's error on validation episodes can choose the update to keep.
    pub imitates: bool,
}

mod as_file {
    use offbeat_policy::TrainedPolicy;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<S: Serializer>(policy: &TrainedPolicy, serializer: S) -> Result<S::Ok, S::Error> {
        policy.to_bytes().map_err(ser::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<TrainedPolicy, D::Error> {
        TrainedPolicy::from_bytes(&Vec::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

pub struct Training {
    job: Job,
    experience: Experience,
    member: Member,
    best_policy: BestPolicy,
    summary: TrainingSummary,
    metrics: Vec<Metrics>,
    is_done: bool,
    constraints: Constraints,
    /// The parameters that a search found at the end.
    searched: Option<Vec<f32>>,
}

/// Reports thin out as a run goes on. The schedule does not depend on the run's length.
fn report_interval(step: u64) -> u64 {
    match step {
        ..=100 => 20,
        101..=1000 => 100,
        1001..=20_000 => 250,
        _ => 1000,
    }
}

fn is_report(step: u64) -> bool {
    step.is_multiple_of(report_interval(step))
}

/// The most updates that a stack makes before its members can report or stop.
const MAX_TOGETHER: u64 = 250;

impl Job {
    /// All that shapes an update, but for the `[params]` with these `keys`, and how many such jobs one stack has room for.
    fn stack_kind(&self, keys: &[&str], dataset: &Dataset) -> (String, usize) {
        let shared: BTreeMap<_, _> =
            self.params.iter().filter(|(key, _)| !keys.contains(&key.as_str())).collect();
        // A kernel keeps all layers' values and slopes in one buffer.
        let numbers = self.demand(Some(&dataset.shape())).map_or(f64::MAX, |demand| demand.largest)
            * (2 * self.model.widths().len() + 2) as f64;
        let most = ((MAX_BUFFER as f64 / numbers) as usize).clamp(1, MAX_MEMBERS);
        (format!("{:?} {:?} {shared:?}", self.algo, self.model), most)
    }

    /// That of a policy that learns from some `episodes`, but for its sketch.
    pub(super) fn origin(&self, dataset: &Dataset, episodes: &[Episode]) -> Origin {
        let mut seen: Vec<_> = episodes.iter().map(|episode| episode.identity).collect();
        seen.sort_unstable();
        Origin {
            algo: self.algo.as_str().to_owned(),
            normalized_actions: dataset.normalized,
            stated_limits: !self.data.action_low.is_empty(),
            time_limit: self.data.time_limit,
            block: dataset.blocks.as_ref().map(|blocks| blocks.length),
            table: dataset.recipe(),
            sketch: None,
            verdict: None,
            promise: None,
            online: None,
            seen,
        }
    }
}

impl Training {
    /// The job names one algorithm.
    pub async fn new(job: &Job, dataset: &Dataset, split: &Split, device: &Device) -> Result<Self> {
        Self::sharing(job, dataset, split, device, &OnceLock::new()).await
    }

    /// The same for one of several that learn from this `split`.
    pub(crate) async fn sharing(
        job: &Job,
        dataset: &Dataset,
        split: &Split,
        device: &Device,
        shared: &OnceLock<SharedExperience>,
    ) -> Result<Self> {
        dataset.require_clean()?;
        let message = format!(
            "{} needs an input, and this table has none. Use auto, which finds the best single action.",
            job.algo.as_str()
        );
        offbeat_policy::error::require(dataset.features().own > 0, "algo", message)?;
        let new =
            || Experience::new(dataset.clone(), &split.training, &split.validation, device.clone()).into();
        Self::on(job, shared.get_or_init(new), split).await
    }

    /// `shared` is that of `split`.
    pub(crate) async fn on(job: &Job, shared: &SharedExperience, split: &Split) -> Result<Self> {
        job.validate()?;
        let experience = shared.experience.again();
        let mut random = Random::new(job.seed, "training");
        let mut model = job.model.clone();
        if job.algo == AlgoName::Linear {
            (model.hidden, model.head) = Default::default();
        }
        let (algorithm, mut params) =
            AlgoConfig::new(job.algo, job.params.clone())?.start(&model, &experience, &mut random)?;
        params.retain(|key, _| job.algo.takes(key));
        let own = experience.interface.clone().without_last(experience.dataset.features().fixed.len());
        let constraints = limits::constraints(&experience.dataset, &split.training, &own, &job.data)?;
        let first = algorithm.actor().averaged();
        let first = first.await?;
        let best_policy =
            BestPolicy::new(&*algorithm, &experience, first, &mut Random::new(job.seed, "probes"));
        let summary = TrainingSummary {
            steps: 0,
            kept_step: 0,
            training_episodes: split.training.len(),
            validation_episodes: split.validation.len(),
            held_out_episodes: split.test.len(),
            diverged: None,
        };
        let (job, trainee) =
            (Job { params, ..job.clone() }, Trainee { algorithm, random, losses: LossMeans::default() });
        Ok(Self {
            member: Member::new(trainee, shared, |keys| job.stack_kind(keys, &experience.dataset)),
            job,
            is_done: false,
            constraints,
            searched: None,
            experience,
            best_policy,
            summary,
            metrics: Vec::new(),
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
        self.is_done
    }

    /// Whether no update is left. Only the closing report may be.
    pub fn has_no_steps_left(&self) -> bool {
        self.summary.steps >= self.job.steps || self.summary.diverged.is_some()
    }

    /// All that updates change. Until it is done, this is a state that a longer training passes through too.
    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.member.algorithm.save_or_load(checkpoint)?;
        self.experience.save_or_load(checkpoint)?;
        self.member.losses.save_or_load(&self.experience.device, checkpoint)?;
        checkpoint.inside("best_policy", |checkpoint| self.best_policy.save_or_load(checkpoint))?;
        checkpoint.value("random", &mut self.member.random)?;
        checkpoint.value("summary", &mut self.summary)?;
        checkpoint.value("metrics", &mut self.metrics)
    }

    /// Makes up to `budget` updates, and the closing report counts as one more. The result does not depend on
    /// how a run is cut into budgets. Beside other trainings on a GPU, all updates up to the next report count as one.
    pub async fn step(&mut self, budget: u64) -> Result<()> {
        for _ in 0..budget {
            if self.has_no_steps_left() {
                return self.close().await;
            }
            let (steps, every) =
                (self.summary.steps, report_interval(self.summary.steps + 1).min(MAX_TOGETHER));
            self.summary.steps +=
                self.member.advance(&self.experience, (every - steps % every).min(self.job.steps - steps))?;
            if is_report(self.summary.steps) {
                self.report().await?;
            }
        }
        Ok(())
    }

    /// Ends the training where it is.
    pub(crate) async fn close(&mut self) -> Result<()> {
        self.member.leave();
        let is_reported = self.summary.diverged.is_some() || is_report(self.summary.steps);
        if std::mem::replace(&mut self.is_done, true) {
            return Ok(());
        }
        if !is_reported {
            self.report().await?;
        }
        if self.job.algo.is_searched() && self.summary.diverged.is_none() {
            let Experience { dataset, episodes, .. } = &self.experience;
            let episodes = shuffled(episodes, self.job.seed);
            self.searched =
                Some(search(self.with_origin(Origin::default()), dataset, &episodes, self.job.seed)?.params);
        }
        Ok(())
    }

    async fn report(&mut self) -> Result<()> {
        let (step, losses) = (self.summary.steps, self.member.losses.take().await?);
        let params = self.member.algorithm.actor().averaged();
        let params = params.await?;
        if losses.values().chain(&params).all(|value| value.abs() < EXPLODED) {
            let (training_error, validation_error) =
                self.best_policy.offer(step, params, &mut *self.member.algorithm, &self.experience).await?;
            self.summary.kept_step = self.best_policy.step;
            self.metrics.push(Metrics {
                step,
                losses,
                training_error,
                validation_error,
                validation_gain: None,
            });
            return Ok(());
        }
        let kept = match self.best_policy.step {
            0 => "The last good policy is the untrained one".to_owned(),
            kept => format!("The last good policy, from update {kept}, is kept"),
        };
        let message = format!(
            "Training diverged by update {step} and was stopped. {kept}. Lower `params.lr` and train again."
        );
        self.summary.diverged = Some(message);
        Ok(())
    }

    pub fn learned(&self) -> Learned {
        Learned {
            policy: self.policy(),
            summary: self.summary.clone(),
            metrics: self.metrics.clone(),
            imitates: self.best_policy.imitates,
        }
    }

    /// Brings an earlier [`Training::learned`] up to date, which is quicker than making another.
    pub(crate) fn refresh(&self, learned: &mut Learned) {
        if self.experience.dataset.features().fixed.is_empty() && self.searched.is_none() {
            learned.policy.params.clone_from(&self.best_policy.params);
        } else {
            learned.policy.params = self.with_origin(Origin::default()).params;
        }
        learned.summary.clone_from(&self.summary);
        learned.metrics.extend_from_slice(&self.metrics[learned.metrics.len()..]);
    }

    /// Adds to the latest line of the metrics.
    pub(crate) fn note_gain(&mut self, gain: Option<Interval>) {
        self.metrics.last_mut().into_iter().for_each(|line| line.validation_gain = gain);
    }

    /// The best policy so far.
    pub fn policy(&self) -> TrainedPolicy {
        let Experience { dataset, episodes, sketch, .. } = &self.experience;
        self.with_origin(Origin { sketch: sketch.clone(), ..self.job.origin(dataset, episodes) })
    }

    fn with_origin(&self, origin: Origin) -> TrainedPolicy {
        let (interface, mlp) = (self.experience.interface.clone(), self.member.algorithm.actor().mlp.clone());
        let mut policy =
            TrainedPolicy { interface, mlp, params: self.best_policy.params.clone(), greedy: None, origin }
                .without_last(&self.experience.dataset.features().fixed);
        policy.interface.constraints = self.constraints.clone();
        TrainedPolicy { params: self.searched.clone().unwrap_or(policy.params), ..policy }
    }
}
