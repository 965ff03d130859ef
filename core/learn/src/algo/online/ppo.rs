//! PPO (Schulman et al., 2017, "Proximal Policy Optimization Algorithms"): gather a batch with the present
//! policy, and lean towards its better actions, but only so far. Advantages are by GAE (Schulman et al., 2016).
//!
//! ```text
//! δ           = r + gamma * V(s') - V(s),   with V(s') = 0 only at a real ending
//! A           = δ + gamma * lambda * A',    with A' = 0 at any end, and at the end of the batch
//! policy loss = -mean(min(ρ A, clip(ρ, 1 ± clip) A)) - entropy_coeff * entropy,   ρ = π(a | s) / π_old(a | s)
//! value loss  = mean((V(s) - V_old(s) - A)²)
//! ```
//!
//! Departures from the paper:
//! - Observations are scaled, rewards are divided by the spread of the discounted returns, and advantages are
//!   standardised over the batch. The scales change only between batches, after π_old is taken.
//! - The policy and the value have a network and an optimiser each, so no weight sets one loss against the other.
//! - The spread of an amount depends on the observation. Amounts are cut to their limits for the environment alone.
//! - Starting from another policy, the first batch trains only the value.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Result, require};
use offbeat_policy::kernel::distribution::log_std;
use offbeat_policy::kernel::{append, gather};
use offbeat_policy::settings::{from_table, keys, to_table};
use offbeat_policy::{TrainedPolicy, draw_choice};
use serde::{Deserialize, Serialize};
use toml::Table;

use super::joint::JointObs;
use super::moments::RunningMeanStd;
use super::{AgentState, OnlineAlgorithm, OnlineSettings, Pending, Step};
use crate::algo::ranges::{positive, within};
use crate::algo::{ModelConfig, UpdateSize};
use crate::nn::{Factors, Formula, Learner, Real, SquaredError, StepSize, backward, read};

/// Rows that go through a network together when nothing is learned from them.
const CHUNK: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PpoConfig {
    /// Adam's learning rate, above 0. Higher learns faster and less steadily.
    lr: f64,
    /// The steps that are gathered for one round of updates, from 2. Higher is steadier, and needs more steps.
    batch_size: usize,
    /// The parts that a batch is cut into, each for one update.
    minibatches: usize,
    /// The passes over a batch, from 1 to 1,000. Higher learns more from it.
    epochs: usize,
    /// The discount, from 0 to 1. Higher cares more about later rewards.
    gamma: f64,
    /// From 0 to 1. Higher trusts the rewards that came more, and the value network less.
    lambda: f64,
    /// Above 0. Higher lets one batch change the policy more.
    clip: f64,
    /// From 0. Higher keeps the policy more random.
    entropy_coeff: f64,
    /// A longer gradient is scaled down to this length.
    grad_clip: f64,
    scale_rewards: bool,
}

impl Default for PpoConfig {
    fn default() -> Self {
        Self {
            lr: 1e-3,
            batch_size: 2000,
            minibatches: 8,
            epochs: 10,
            gamma: 0.99,
            lambda: 0.95,
            clip: 0.2,
            entropy_coeff: 0.0,
            grad_clip: 0.5,
            scale_rewards: true,
        }
    }
}

impl OnlineSettings for PpoConfig {
    const STEPS: u64 = 300_000;
    const IS_ON_POLICY: bool = true;

    fn keys() -> Vec<String> {
        keys::<Self>()
    }

    fn from_table(params: Table) -> Result<Self> {
        from_table::<Self>(params, "params")?.validated()
    }

    fn to_table(&self) -> Result<Table> {
        to_table(self)
    }

    fn first_update(&self) -> (u64, &'static str) {
        (self.batch_size as u64, "params.batch_size")
    }

    fn update_size(&self) -> UpdateSize {
        UpdateSize { batch: self.batch_size / self.minibatches, networks: 2, passes: 2 }
    }

    fn start(
        self,
        model: &ModelConfig,
        state: &mut AgentState,
        initial: Option<TrainedPolicy>,
    ) -> Result<Box<dyn OnlineAlgorithm>> {
        Ok(Box::new(Ppo::new(self, model, state, initial.is_some())))
    }
}

impl PpoConfig {
    fn validated(self) -> Result<Self> {
        for (value, key) in [(self.lr, "lr"), (self.clip, "clip"), (self.grad_clip, "grad_clip")] {
            positive(value, key)?;
        }
        within(self.batch_size as f64, 2.0, 1e7, "batch_size")?;
        let fits = (1..=self.batch_size).contains(&self.minibatches);
        require(fits, "params.minibatches", "must be from 1 to `params.batch_size`.")?;
        within(self.epochs as f64, 1.0, 1000.0, "epochs")?;
        within(self.gamma, 0.0, 1.0, "gamma")?;
        within(self.lambda, 0.0, 1.0, "lambda")?;
        within(self.entropy_coeff, 0.0, 1000.0, "entropy_coeff")?;
        Ok(self)
    }
}

/// What followed one row of the batch.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Transition {
    reward: f64,
    /// The next row of the same stream and episode, if the batch has it.
    next: Option<usize>,
    terminated: bool,
}

/// The steps since the last update, with raw observations.
#[derive(Default)]
struct RolloutBuffer {
    obs: Vec<f32>,
    targets: Vec<f32>,
    next_obs: Vec<f32>,
    transitions: Vec<Transition>,
}

/// A batch as the updates take it, row after row.
struct Prepared {
    /// Scaled, for the actor and for the critic.
    inputs: [Vec<f32>; 2],
    old_log_probs: Vec<f32>,
    /// Standardised.
    advantages: Vec<f32>,
    returns: Vec<f32>,
}

pub struct Ppo {
    config: PpoConfig,
    factors: Factors,
    actor: Learner,
    critic: Learner,
    buffer: RolloutBuffer,
    joint: JointObs,
    /// For each stream, its latest row and its discounted return so far.
    streams: Vec<(Option<usize>, f64)>,
    returns: RunningMeanStd,
    /// The run's steps at the last update.
    learned_at: u64,
    holds_policy: bool,
}

/// `beyond` gives the value after each row that has no next one and is no ending, from the last to the first.
fn advantages(
    transitions: &[Transition],
    values: &[f32],
    mut beyond: impl Iterator<Item = f32>,
    [gamma, lambda, unit]: [f64; 3],
) -> Vec<f32> {
    let mut advantages = vec![0.0; transitions.len()];
    for (row, transition) in transitions.iter().enumerate().rev() {
        let later = match transition.next {
            Some(next) => values[next] + lambda as f32 * advantages[next],
            None if transition.terminated => 0.0,
            None => beyond.next().unwrap_or_default(),
        };
        advantages[row] = (transition.reward / unit) as f32 + gamma as f32 * later - values[row];
    }
    advantages
}

fn log_ratio<R: Real>(log_prob: R, old: R) -> R {
    (log_prob - old).clamp(f32::MIN, 20.0)
}

/// Holds `clip`.
#[derive(Clone, Copy, Debug)]
struct PolicyLoss(f32);

impl Formula<1, 2> for PolicyLoss {
    fn of<R: Real>(self, [log_prob]: [R; 1], [old, advantage]: [R; 2]) -> R {
        let ratio = log_ratio(log_prob, old).exp();
        let clipped = ratio.clone().fixed().clamp(1.0 - self.0, 1.0 + self.0);
        -(ratio * advantage.clone()).min(clipped * advantage)
    }
}

/// An estimate of how far the policy has moved, as a Kullback-Leibler divergence.
#[derive(Clone, Copy, Debug)]
struct ApproxKl;

impl Formula<0, 2> for ApproxKl {
    fn of<R: Real>(self, _: [R; 0], [log_prob, old]: [R; 2]) -> R {
        let log_ratio = log_ratio(log_prob, old);
        log_ratio.clone().exp() - log_ratio + -1.0
    }
}

impl Ppo {
    pub fn new(config: PpoConfig, model: &ModelConfig, state: &mut AgentState, continues: bool) -> Self {
        state.policy.interface.squashed = false;
        Self {
            config,
            factors: Factors::of(state.policy.action_space()),
            actor: state.learner(),
            critic: model.sized(
                [state.policy.mlp.inputs() + state.joint_width, 1],
                0.0,
                &mut state.random,
                &state.device,
            ),
            buffer: RolloutBuffer::default(),
            joint: JointObs::new(state.joint_width),
            streams: Vec::new(),
            returns: RunningMeanStd::default(),
            learned_at: 0,
            holds_policy: continues,
        }
    }

    async fn values(&self, inputs: &[f32], state: &AgentState) -> Result<Vec<f32>> {
        let (width, mut values) = (self.critic.mlp.inputs(), Vec::new());
        for inputs in inputs.chunks(CHUNK * width) {
            values.extend(read(self.critic.forward_frozen(state.matrix(inputs.to_vec(), width))).await?);
        }
        Ok(values)
    }

    /// Also brings the scaling up to date.
    async fn prepare(
        &mut self,
        RolloutBuffer { obs, targets, next_obs, transitions }: &RolloutBuffer,
        state: &mut AgentState,
    ) -> Result<Prepared> {
        let (width, target_width, mut old_log_probs) =
            (self.actor.mlp.inputs(), state.target_width(), Vec::new());
        for (obs, targets) in obs.chunks(CHUNK * width).zip(targets.chunks(CHUNK * target_width)) {
            let outputs = state.among_allowed(obs, self.actor.forward_frozen(state.input(obs.to_vec())));
            old_log_probs.extend(
                read(self.factors.log_prob(outputs, state.matrix(targets.to_vec(), target_width))).await?,
            );
        }
        state.rescale();
        let open: Vec<_> = (0..transitions.len())
            .rev()
            .filter(|row| transitions[*row].next.is_none() && !transitions[*row].terminated)
            .map(|row| row as u32)
            .collect();
        let mut scaled = [obs.clone(), gather(next_obs, width, &open)];
        scaled.iter_mut().for_each(|rows| state.policy.interface.obs_scaler.scale_rows(rows));
        let (own, [now, after]) = (scaled[0].clone(), self.joint.take(scaled, width, &open));
        let (values, beyond) = (self.values(&now, state).await?, self.values(&after, state).await?);
        let unit = if self.config.scale_rewards { self.returns.unit(0.1) } else { 1.0 };
        let mut advantages = advantages(
            transitions,
            &values,
            beyond.into_iter(),
            [self.config.gamma, self.config.lambda, unit],
        );
        let returns = values.iter().zip(&advantages).map(|(value, advantage)| value + advantage).collect();
        let mut moments = RunningMeanStd::default();
        advantages.iter().for_each(|advantage| moments.add(f64::from(*advantage)));
        let (mean, spread) = (moments.mean as f32, moments.spread() as f32 + 1e-8);
        advantages.iter_mut().for_each(|advantage| *advantage = (*advantage - mean) / spread);
        Ok(Prepared { inputs: [own, now], old_log_probs, advantages, returns })
    }

    /// One update of both networks. Only the last pass `reports`.
    fn update(
        &mut self,
        buffer: &RolloutBuffer,
        prepared: &Prepared,
        rows: &[u32],
        reports: bool,
        state: &mut AgentState,
    ) {
        let PpoConfig { lr, clip, entropy_coeff, grad_clip, .. } = self.config;
        let (width, target_width) = (self.actor.mlp.inputs(), state.target_width());
        let chosen = |values: &[f32], width| state.matrix(gather(values, width, rows), width);
        let [old, advantages, returns] = [&prepared.old_log_probs, &prepared.advantages, &prepared.returns]
            .map(|column| chosen(column, 1));
        let (obs, targets) =
            (chosen(&prepared.inputs[0], width), gather(&buffer.targets, target_width, rows));
        let critic_inputs = if state.joint_width == 0 {
            obs.clone()
        } else {
            chosen(&prepared.inputs[1], self.critic.mlp.inputs())
        };
        let raw = if state.policy.interface.allowed.is_empty() {
            Vec::new()
        } else {
            gather(&buffer.obs, width, rows)
        };

        let outputs = state.among_allowed(&raw, self.actor.forward(obs));
        let log_probs = self.factors.log_prob(outputs.clone(), state.matrix(targets, target_width));
        let mut policy_loss = PolicyLoss(clip as f32).mean([log_probs.clone()], [old.clone(), advantages]);
        if entropy_coeff > 0.0 {
            policy_loss = policy_loss - self.factors.entropy(outputs.clone()) * entropy_coeff;
        }
        let value_loss = SquaredError.mean([self.critic.forward(critic_inputs)], [returns]);

        let (mut grads, step_size) = (
            backward([&policy_loss, &value_loss]),
            StepSize { lr: lr as f32, clip: grad_clip as f32, tau: 0.0 },
        );
        self.critic.update_by(&mut grads, step_size);
        if !self.holds_policy {
            self.actor.update_by(&mut grads, step_size);
        }
        state.updates += 1;
        if reports {
            state.losses.add("kl", ApproxKl.mean([], [log_probs, old]));
            state.losses.add("entropy", self.factors.entropy(outputs.without_autodiff()));
            state.losses.add("policy_loss", policy_loss);
            state.losses.add("value_loss", value_loss);
        }
    }
}

impl OnlineAlgorithm for Ppo {
    fn act(&mut self, state: &mut AgentState, obs: &[f64], targets: &mut Vec<f32>) -> Result<()> {
        let outputs = state.outputs(obs)?;
        let (space, random) = (state.policy.action_space(), &mut state.random);
        for row in outputs.chunks_exact(self.actor.mlp.outputs()) {
            targets.extend(space.logits().map(|logits| draw_choice(&row[logits], random) as f32));
            let (means, raws) = row[space.amounts_of(&[])].split_at(space.limits().0.len());
            targets.extend(
                means.iter().zip(raws).map(|(mean, raw)| mean + log_std(*raw).exp() * random.normal() as f32),
            );
        }
        Ok(())
    }

    fn observe(&mut self, _: &mut AgentState, step: Step) -> Result<()> {
        if self.streams.len() <= step.stream {
            self.streams.resize(step.stream + 1, (None, 0.0));
        }
        let (RolloutBuffer { obs, targets, next_obs, transitions }, (latest, so_far)) =
            (&mut self.buffer, &mut self.streams[step.stream]);
        if let Some(before) = latest.replace(transitions.len()) {
            transitions[before].next = *latest;
        }
        obs.extend(step.obs.iter().map(|value| *value as f32));
        next_obs.extend(step.next_obs.iter().map(|value| *value as f32));
        append(targets, step.target);
        self.joint.add(step.joint);
        transitions.push(Transition { reward: step.reward, next: None, terminated: step.terminated });
        *so_far = *so_far * self.config.gamma + step.reward;
        self.returns.add(*so_far);
        if step.terminated || step.truncated {
            (*latest, *so_far) = (None, 0.0);
        }
        Ok(())
    }

    fn learn<'a>(&'a mut self, state: &'a mut AgentState, steps: u64) -> Pending<'a> {
        Box::pin(async move {
            let size = self.config.batch_size as u64;
            if steps / size == self.learned_at / size || self.buffer.transitions.len() < 2 {
                return Ok(());
            }
            let buffer = std::mem::take(&mut self.buffer);
            self.streams.iter_mut().for_each(|(latest, _)| *latest = None);
            let prepared = self.prepare(&buffer, state).await?;
            let mut order: Vec<_> = (0..buffer.transitions.len() as u32).collect();
            let (rows, parts) = (order.len(), self.config.minibatches.min(order.len()));
            for left in (0..self.config.epochs).rev() {
                state.random.shuffle(&mut order);
                for part in 0..parts {
                    let [start, end] =
                        [part, part + 1].map(|part| (part as u64 * rows as u64 / parts as u64) as usize);
                    self.update(&buffer, &prepared, &order[start..end], left == 0, state);
                }
            }
            (self.learned_at, self.holds_policy) = (steps, false);
            state.adopt(&self.actor).await
        })
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.actor.save_or_load("actor", checkpoint)?;
        self.critic.save_or_load("critic", checkpoint)?;
        checkpoint.numbers("obs", &mut self.buffer.obs)?;
        checkpoint.numbers("targets", &mut self.buffer.targets)?;
        checkpoint.numbers("next_obs", &mut self.buffer.next_obs)?;
        self.joint.save_or_load(checkpoint)?;
        checkpoint.value("transitions", &mut self.buffer.transitions)?;
        checkpoint.value("streams", &mut self.streams)?;
        checkpoint.value("returns", &mut self.returns)?;
        checkpoint.value("learned_at", &mut self.learned_at)?;
        checkpoint.value("holds_policy", &mut self.holds_policy)
    }

    fn cut_streams(&mut self) {
        self.streams.clear();
    }

    fn configure(&mut self, params: Table) -> Result<()> {
        PpoConfig::from_table(params).map(|config| self.config = config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, cpu, values};

    #[test]
    fn advantages_match_a_hand_calculation_and_a_time_limit_keeps_its_value() {
        // Two streams take turns, with values of 1 and scaled rewards of 1 and then 2. The first is cut off in a
        // state worth 8, so δ is 0.5 and 5. The second ends, so δ is 0.5 and 1.
        let transitions =
            [(2.0, Some(2), false), (2.0, Some(3), false), (4.0, None, false), (4.0, None, true)]
                .map(|(reward, next, terminated)| Transition { reward, next, terminated });
        assert_eq!(
            advantages(&transitions, &[1.0; 4], [8.0].into_iter(), [0.5, 0.5, 2.0]),
            [1.75, 0.75, 5.0, 1.0]
        );
    }

    #[test]
    fn the_loss_matches_a_hand_calculation_and_a_clipped_row_has_no_slope() {
        // The terms are 1.2 (clipped), -1.5, 0.5, -0.8 (clipped) and 2.
        let log_probs = cpu(&[1.5, 1.5, 0.5, 0.5, 1.0].map(f32::ln), 1).autodiff().require_grad();
        let given = [cpu(&[0.0; 5], 1), cpu(&[1.0, -1.0, 1.0, -1.0, 2.0], 1)];
        let loss = PolicyLoss(0.2).mean([log_probs.clone()], given);
        assert_close(&values(loss.clone()), &[-0.28]);
        assert_close(&values(log_probs.grad(&loss.backward()).unwrap()), &[0.0, 0.3, -0.1, 0.0, -0.4]);
    }
}
