//! What SAC and DQN share: the replay's settings, when updates are due, and the start from another policy.

use offbeat_policy::TrainedPolicy;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Result, require};
use offbeat_policy::settings::{from_table, from_table_beside, keys, to_table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::moments::RunningMeanStd;
use super::replay::{Batch, ReplayBuffer};
use super::{AgentState, OnlineAlgorithm, OnlineSettings, Step};
use crate::algo::ranges::{positive, validate_optimiser, within};
use crate::algo::returns::Discounted;
use crate::algo::{ModelConfig, UpdateSize};
use crate::nn::{Formula, StepSize, Tensor, read};

const MAX_BYTES: u64 = 16 << 30;
const MAX_SIZE: u64 = 100_000_000;
/// Added to an error, so that a step that is predicted well is still drawn now and then.
const LEAST_ERROR: f64 = 1e-3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReplayConfig {
    /// Adam's learning rate, above 0. Higher learns faster and less steadily.
    pub lr: f64,
    /// Steps per update, from 1 to 65,536. Higher is steadier and slower.
    pub batch_size: usize,
    /// The discount, from 0 to 1. Higher cares more about later rewards.
    pub gamma: f64,
    /// The rewards in a return, from 1 to 1,000. Higher learns late effects sooner, and trusts older policies more.
    pub n_step: usize,
    /// The share of the way that the target networks move, above 0 and up to 1. Higher is faster and less steady.
    pub tau: f64,
    /// The updates between two such moves, from 1.
    pub target_update_interval: u64,
    /// The steps before the first update, in which a new policy acts at random.
    pub warmup_steps: u64,
    /// Above 0, and up to 1,000. Higher learns more from each step, and takes longer.
    pub updates_per_step: f64,
    /// A longer gradient is scaled down to this length.
    pub grad_clip: f64,
    /// How many of the latest steps are kept.
    pub buffer_size: usize,
    /// Whether steps that were predicted badly are drawn more often.
    pub prioritized: bool,
    /// From 0 to 1. Higher favours those more.
    pub priority_alpha: f64,
    /// From 0 to 1. Higher undoes more of the bias that this brings.
    pub priority_beta: f64,
    /// Whether rewards are divided by their root mean square.
    pub scale_rewards: bool,
    /// When a run starts from a policy: the updates after the warm-up that only learn that policy and its values.
    pub pretrain_updates: u64,
}

impl Default for ReplayConfig {
    fn default() -> Self {
        Self {
            lr: 1e-3,
            batch_size: 256,
            gamma: 0.99,
            n_step: 1,
            tau: 0.01,
            target_update_interval: 1,
            warmup_steps: 1000,
            updates_per_step: 1.0,
            grad_clip: 10.0,
            buffer_size: 1_000_000,
            prioritized: false,
            priority_alpha: 0.6,
            priority_beta: 0.4,
            scale_rewards: true,
            pretrain_updates: 10_000,
        }
    }
}

impl ReplayConfig {
    /// Reads these settings from `params`, with `self` as their defaults, and the algorithm's own from the rest.
    fn split<T: DeserializeOwned>(self, params: Table) -> Result<(T, Self)> {
        let mut shared = to_table(&self)?;
        let (given, own): (Table, Table) = params.into_iter().partition(|(key, _)| shared.contains_key(key));
        shared.extend(given);
        let own = from_table_beside(own, "params", &shared.keys().map(String::as_str).collect::<Vec<_>>())?;
        let config: Self = from_table(shared, "params")?;
        validate_optimiser(config.lr, config.batch_size)?;
        within(config.gamma, 0.0, 1.0, "gamma")?;
        within(config.n_step as f64, 1.0, 1000.0, "n_step")?;
        within(config.target_update_interval as f64, 1.0, 1e9, "target_update_interval")?;
        within(config.buffer_size as f64, 1.0, MAX_SIZE as f64, "buffer_size")?;
        positive(config.grad_clip, "grad_clip")?;
        for (value, most, key) in
            [(config.tau, 1.0, "params.tau"), (config.updates_per_step, 1000.0, "params.updates_per_step")]
        {
            require(value > 0.0 && value <= most, key, format!("must be above 0, and at most {most}."))?;
        }
        for (value, usual, key) in [
            (config.priority_alpha, self.priority_alpha, "priority_alpha"),
            (config.priority_beta, self.priority_beta, "priority_beta"),
        ] {
            within(value, 0.0, 1.0, key)?;
            require(
                config.prioritized || value == usual,
                &format!("params.{key}"),
                "needs `params.prioritized = true`.",
            )?;
        }
        Ok((own, config))
    }
}

/// The `[params]` that an algorithm has beside those of its replay.
pub trait OffPolicyConfig: Default + Serialize + DeserializeOwned {
    /// The steps of a run, unless its job says.
    const STEPS: u64;
    /// As in [`UpdateSize`].
    const NETWORKS: usize;
    const PASSES: usize;
    /// Keys that may be `"auto"`, which is as if they were absent.
    const MAY_BE_AUTO: &[&str] = &[];

    fn replay_defaults() -> ReplayConfig {
        ReplayConfig::default()
    }

    /// Checks each setting's range.
    fn validated(self) -> Result<Self>;

    fn start(
        self,
        replay: ReplayConfig,
        model: &ModelConfig,
        state: &mut AgentState,
        initial: Option<TrainedPolicy>,
    ) -> Result<Box<dyn OnlineAlgorithm>>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct WithReplay<T>(pub T, pub ReplayConfig);

impl<T: OffPolicyConfig> OnlineSettings for WithReplay<T> {
    const STEPS: u64 = T::STEPS;
    const IS_ON_POLICY: bool = false;

    fn keys() -> Vec<String> {
        [keys::<T>(), keys::<ReplayConfig>()].concat()
    }

    fn from_table(mut params: Table) -> Result<Self> {
        params.retain(|key, value| !(T::MAY_BE_AUTO.contains(&key) && value.as_str() == Some("auto")));
        let (own, replay) = T::replay_defaults().split::<T>(params)?;
        Ok(Self(own.validated()?, replay))
    }

    fn to_table(&self) -> Result<Table> {
        Ok(to_table(&self.0)?.into_iter().chain(to_table(&self.1)?).collect())
    }

    fn first_update(&self) -> (u64, &'static str) {
        (self.1.warmup_steps, "params.warmup_steps")
    }

    fn update_size(&self) -> UpdateSize {
        UpdateSize { batch: self.1.batch_size, networks: T::NETWORKS, passes: T::PASSES }
    }

    fn start(
        self,
        model: &ModelConfig,
        state: &mut AgentState,
        initial: Option<TrainedPolicy>,
    ) -> Result<Box<dyn OnlineAlgorithm>> {
        self.0.start(self.1, model, state, initial)
    }
}

pub struct OffPolicy {
    pub config: ReplayConfig,
    /// The policy that the run starts from, until the new one has learned to act as it does.
    pub initial: Option<TrainedPolicy>,
    /// The run's steps so far.
    pub steps: u64,
    pub replay: ReplayBuffer,
    rewards: RunningMeanStd,
    /// The part of an update that is due.
    due_updates: f64,
}

impl OffPolicy {
    pub fn new(config: ReplayConfig, state: &AgentState, initial: Option<TrainedPolicy>) -> Result<Self> {
        let widths = [state.policy.mlp.inputs(), state.target_width()];
        let most = MAX_BYTES / (4 * ReplayBuffer::row_width(widths) as u64);
        let message = format!("would take more than 16 GiB with these observations. Give at most {most}.");
        require(config.buffer_size as u64 <= most, "params.buffer_size", message)?;
        let replay =
            ReplayBuffer::new(widths, config.buffer_size, config.gamma, config.n_step, config.prioritized);
        Ok(Self { config, initial, steps: 0, replay, rewards: RunningMeanStd::default(), due_updates: 0.0 })
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        let mut initials = self.initial.iter().cloned().collect();
        checkpoint.policies("initial_policy", &mut initials)?;
        self.initial = initials.pop();
        checkpoint.value("steps", &mut self.steps)?;
        checkpoint.value("rewards", &mut self.rewards)?;
        checkpoint.value("due_updates", &mut self.due_updates)?;
        checkpoint.inside("replay", |checkpoint| self.replay.save_or_load(checkpoint))
    }

    pub fn is_warming_up(&self) -> bool {
        self.steps < self.config.warmup_steps || self.replay.is_empty()
    }

    pub fn add(&mut self, step: Step) {
        self.rewards.add(step.reward);
        self.replay.add(step);
    }

    /// The updates that are due once the run has taken `steps`. The first may be those that imitate the initial policy.
    pub fn due(&mut self, steps: u64, state: &mut AgentState) -> u64 {
        let before = std::mem::replace(&mut self.steps, steps).max(self.config.warmup_steps);
        if self.is_warming_up() {
            return 0;
        }
        state.rescale();
        self.due_updates += (steps - before) as f64 * self.config.updates_per_step;
        let due = self.due_updates as u64;
        self.due_updates -= due as f64;
        due + self.initial.as_ref().map_or(0, |_| self.config.pretrain_updates.saturating_sub(state.updates))
    }

    /// The next update's batch, with scaled rewards.
    pub fn sample(&mut self, state: &mut AgentState) -> Batch {
        self.initial.take_if(|_| state.updates >= self.config.pretrain_updates);
        state.updates += 1;
        let mut batch =
            self.replay.sample(self.config.batch_size, self.config.priority_beta, &mut state.random);
        let unit = if self.config.scale_rewards { self.rewards.unit(1.0) } else { 1.0 };
        batch.rewards.iter_mut().for_each(|reward| *reward = (f64::from(*reward) / unit) as f32);
        batch
    }

    /// That of the latest update, for a network whose average is its target.
    pub fn step_size(&self, lr: Option<f64>, state: &AgentState) -> StepSize {
        let ReplayConfig { tau, target_update_interval, grad_clip, .. } = self.config;
        let tau = if state.updates.is_multiple_of(target_update_interval) { tau as f32 } else { 0.0 };
        StepSize { lr: lr.unwrap_or(self.config.lr) as f32, clip: grad_clip as f32, tau }
    }

    /// Gives the batch's steps the priorities of their `errors`, which are worked out only if they are needed.
    pub async fn prioritize(&mut self, batch: &Batch, errors: impl FnOnce() -> Tensor<2>) -> Result<()> {
        if self.config.prioritized {
            let (errors, alpha) = (read(errors()).await?, self.config.priority_alpha);
            self.replay.prioritize(
                &batch.slots,
                errors.into_iter().map(|error| (f64::from(error.abs()) + LEAST_ERROR).powf(alpha)),
            );
        }
        Ok(())
    }
}

impl Batch {
    /// The rewards and the discounted `later` values.
    pub fn returns(&self, later: Tensor<2>, state: &AgentState) -> Tensor<2> {
        let [rewards, discounts] =
            [&self.rewards, &self.discounts].map(|column| state.matrix(column.clone(), 1));
        Discounted.each([], [rewards, discounts, later])
    }

    /// The mean of the losses, with a weight for each row.
    pub fn mean(&self, losses: Tensor<2>, state: &AgentState) -> Tensor<1> {
        if self.weights.is_empty() { losses } else { losses * state.matrix(self.weights.clone(), 1) }.mean()
    }
}
