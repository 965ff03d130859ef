//! Soft Actor-Critic (Haarnoja et al., 2018, "Soft Actor-Critic Algorithms and Applications"): earn the most
//! while staying as random as a temperature α makes worth while.
//!
//! ```text
//! critic loss      = mean((Q(s, a) - r - gamma * (min(Q̄₁, Q̄₂)(s', a') - α ln π(a' | s')))²),   a' ~ π(s')
//! policy loss      = mean(α ln π(a | s) - min(Q₁, Q₂)(s, a)),                                  a ~ π(s)
//! temperature loss = ln α * (entropy - target entropy)
//! ```
//!
//! A bar marks the target networks. Departures from the paper:
//! - Observations and rewards are scaled as the run goes, and entropy is that of actions from -1 to 1.
//! - The three losses share one pass, so the policy follows the critics as they were before their update.
//! - Returns may add up `n_step` rewards, without the entropy of the steps between.
//! - Starting from another policy, the first updates copy that policy's actions while the critics learn their value.

use std::ops::Range;

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::distribution::log_std;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::{Scaler, TrainedPolicy};
use serde::{Deserialize, Serialize};
use toml::Table;

use super::algorithm::unsuited;
use super::off_policy::{OffPolicy, OffPolicyConfig, ReplayConfig, WithReplay};
use super::state::span;
use super::temperature::Temperature;
use super::{AgentState, OnlineAlgorithm, OnlineSettings, Pending, Step};
use crate::algo::ModelConfig;
use crate::algo::critics::{Critics, critic_loss};
use crate::algo::ranges::{positive, within};
use crate::nn::{Formula, Learner, Real, SquaredError, SquashedGaussian, Tensor, backward, log_stds, read};

/// The spread of the actions around those of a policy that the run starts from.
const CAUTIOUS_SPREAD: f32 = 0.15;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SacConfig {
    /// The three learning rates. Each is `lr` unless given, and the temperature's may be 0, which fixes it.
    actor_lr: Option<f64>,
    critic_lr: Option<f64>,
    temperature_lr: Option<f64>,
    /// Above 0, in scaled rewards. Higher explores more at first.
    initial_temperature: f64,
    /// Minus the number of amounts unless given. Higher keeps the policy more random.
    target_entropy: Option<f64>,
}

impl Default for SacConfig {
    fn default() -> Self {
        Self {
            actor_lr: None,
            critic_lr: None,
            temperature_lr: None,
            initial_temperature: 0.05,
            target_entropy: None,
        }
    }
}

impl OffPolicyConfig for SacConfig {
    const STEPS: u64 = 50_000;
    const NETWORKS: usize = 3;
    const PASSES: usize = 6;
    const MAY_BE_AUTO: &[&str] = &["target_entropy"];

    fn validated(self) -> Result<Self> {
        self.actor_lr.map(|lr| positive(lr, "actor_lr")).transpose()?;
        self.critic_lr.map(|lr| positive(lr, "critic_lr")).transpose()?;
        self.temperature_lr.map(|lr| within(lr, 0.0, 1.0, "temperature_lr")).transpose()?;
        self.target_entropy.map(|entropy| within(entropy, -1e6, 1e6, "target_entropy")).transpose()?;
        within(self.initial_temperature, 1e-6, 1e6, "initial_temperature")?;
        Ok(self)
    }

    fn start(
        self,
        replay: ReplayConfig,
        model: &ModelConfig,
        state: &mut AgentState,
        initial: Option<TrainedPolicy>,
    ) -> Result<Box<dyn OnlineAlgorithm>> {
        Ok(Box::new(Sac::new(self, replay, model, state, initial)?))
    }
}

pub struct Sac {
    config: SacConfig,
    off_policy: OffPolicy,
    amounts: usize,
    actor: Learner,
    critics: Critics,
    temperature: Temperature,
}

/// The value of an action with its entropy bonus, times this sign.
#[derive(Clone, Copy, Debug)]
struct SoftValue(f32);

impl Formula<2, 1> for SoftValue {
    fn of<R: Real>(self, [value, log_prob]: [R; 2], [temperature]: [R; 1]) -> R {
        (value - log_prob * temperature) * self.0
    }

    fn columns(self, _: usize, width: usize) -> Range<usize> {
        width - 1..width
    }
}

#[derive(Clone, Copy, Debug)]
struct Entropy;

impl Formula<0, 1> for Entropy {
    fn of<R: Real>(self, _: [R; 0], [log_prob]: [R; 1]) -> R {
        -log_prob
    }

    fn columns(self, _: usize, width: usize) -> Range<usize> {
        width - 1..width
    }
}

/// A policy's amounts for rows of raw observations, from -1 to 1.
fn amounts_of<T: Copy + Into<f64>>(policy: &TrainedPolicy, obs: &[T], scaler: &Scaler) -> Vec<f32> {
    let outputs = policy.outputs(obs);
    let amounts =
        outputs.chunks_exact(2 * scaler.width()).flat_map(|row| policy.interface.amounts(row).enumerate());
    amounts.map(|(at, amount)| scaler.scale(at, amount)).collect()
}

impl Sac {
    pub fn new(
        config: SacConfig,
        replay: ReplayConfig,
        model: &ModelConfig,
        state: &mut AgentState,
        initial: Option<TrainedPolicy>,
    ) -> Result<Self> {
        if !matches!(state.policy.action_space(), ActionSpace::Continuous { .. }) {
            return Err(unsuited(state, "sac needs actions that are amounts", "ppo, or dqn for one choice"));
        }
        let interface = &mut state.policy.interface;
        (interface.squashed, interface.action_scaler) = (true, span(&interface.actions));
        let amounts = state.target_width();
        let inputs = state.policy.mlp.inputs() + amounts;
        Ok(Self {
            off_policy: OffPolicy::new(replay, state, initial)?,
            amounts,
            actor: state.learner(),
            critics: Critics::sized(model, inputs, 0.0, &mut state.random, &state.device),
            temperature: Temperature::new(config.initial_temperature),
            config,
        })
    }

    fn draw(&self, outputs: Tensor<2>, state: &mut AgentState) -> [Tensor<2>; 2] {
        let noise = (0..outputs.dims()[0] * self.amounts).map(|_| state.random.normal() as f32).collect();
        SquashedGaussian(self.amounts).draw(outputs, state.matrix(noise, self.amounts))
    }

    async fn tune_temperature(&mut self, entropy: Tensor<1>, state: &mut AgentState) -> Result<()> {
        let target = self.config.target_entropy.unwrap_or(-(self.amounts as f64)) as f32;
        let excess = read(entropy.clone()).await?[0] - target;
        self.temperature.update(excess, self.off_policy.step_size(self.config.temperature_lr, state));
        state.losses.add("entropy", entropy);
        Ok(())
    }

    async fn update(&mut self, state: &mut AgentState) -> Result<()> {
        let (batch, temperature) = (self.off_policy.sample(state), self.temperature.value());
        let (obs, next_obs) = (state.input(batch.obs.clone()), state.input(batch.next_obs.clone()));
        let given = [state.matrix(vec![temperature], 1)];

        let [next_actions, next_log_probs] = self.draw(self.actor.forward_frozen(next_obs.clone()), state);
        let later = [self.critics.target(next_obs, next_actions), next_log_probs];
        let returns = batch.returns(SoftValue(1.0).each(later, given.clone()), state);
        let values = self.critics.both(obs.clone(), state.matrix(batch.targets.clone(), self.amounts));
        let critic_loss = match batch.weights.is_empty() {
            true => critic_loss(1, values.clone(), returns.clone()),
            false => batch.mean(SquaredError.each([values.clone()], [returns.clone()]), state),
        };

        let outputs = self.actor.forward(obs.clone());
        let policy_loss = if let Some(initial) = &self.off_policy.initial {
            let demonstrated = amounts_of(initial, &batch.obs, &state.policy.interface.action_scaler);
            let demonstrated = state.matrix(demonstrated, self.amounts) * 0.99;
            let spread_errors = log_stds(outputs.clone()) - CAUTIOUS_SPREAD.ln();
            ((outputs.narrow(1, 0, self.amounts).tanh() - demonstrated).square()
                + spread_errors.square() * 0.1)
                .mean()
        } else {
            let [actions, log_probs] = self.draw(outputs, state);
            self.tune_temperature(Entropy.mean([], [log_probs.clone()]), state).await?;
            SoftValue(-1.0).mean([self.critics.frozen(obs, actions), log_probs], given)
        };

        let mut grads = backward([&critic_loss, &policy_loss]);
        self.critics.update_by(&mut grads, self.off_policy.step_size(self.config.critic_lr, state));
        self.actor.update_by(&mut grads, self.off_policy.step_size(self.config.actor_lr, state));
        state.losses.add("critic_loss", critic_loss);
        state.losses.add("policy_loss", policy_loss);
        state.losses.note("temperature", temperature);
        let errors = || SquaredError.each([values.without_autodiff()], [returns]).mean_dim(1).sqrt();
        self.off_policy.prioritize(&batch, errors).await
    }
}

impl OnlineAlgorithm for Sac {
    fn act(&mut self, state: &mut AgentState, obs: &[f64], targets: &mut Vec<f32>) -> Result<()> {
        if let Some(initial) = self.off_policy.initial.as_ref().filter(|_| state.updates == 0) {
            let demonstrated = amounts_of(initial, obs, &state.policy.interface.action_scaler).into_iter();
            targets
                .extend(demonstrated.map(|amount| {
                    (amount + CAUTIOUS_SPREAD * state.random.normal() as f32).clamp(-1.0, 1.0)
                }));
        } else if self.off_policy.is_warming_up() {
            let count = obs.len() / state.policy.mlp.inputs() * self.amounts;
            targets.extend((0..count).map(|_| state.random.uniform(-1.0, 1.0) as f32));
        } else {
            for row in state.outputs(obs)?.chunks_exact(2 * self.amounts) {
                let draw = |(mean, raw): (&f32, &f32)| {
                    (mean + log_std(*raw).exp() * state.random.normal() as f32).tanh()
                };
                targets.extend(row.iter().zip(&row[self.amounts..]).map(draw));
            }
        }
        Ok(())
    }

    fn observe(&mut self, _: &mut AgentState, step: Step) -> Result<()> {
        self.off_policy.add(step);
        Ok(())
    }

    fn learn<'a>(&'a mut self, state: &'a mut AgentState, steps: u64) -> Pending<'a> {
        Box::pin(async move {
            let due = self.off_policy.due(steps, state);
            for _ in 0..due {
                self.update(state).await?;
            }
            if due > 0 { state.adopt(&self.actor).await } else { Ok(()) }
        })
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.actor.save_or_load("actor", checkpoint)?;
        self.critics.save_or_load(checkpoint)?;
        self.temperature.save_or_load(checkpoint)?;
        self.off_policy.save_or_load(checkpoint)
    }

    fn cut_streams(&mut self) {
        self.off_policy.replay.cut_streams();
    }

    fn configure(&mut self, params: Table) -> Result<()> {
        WithReplay(self.config, self.off_policy.config) = WithReplay::from_table(params)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, cpu, values};

    #[test]
    fn the_losses_match_a_hand_calculation() {
        // At a temperature of 0.5, values of 4 and 1 with log densities of -2 and 1 are worth 5 and 0.5.
        let (own, temperature) = ([cpu(&[4.0, 1.0], 1), cpu(&[-2.0, 1.0], 1)], [cpu(&[0.5], 1)]);
        let returns = SoftValue(1.0).each(own.clone(), temperature.clone());
        assert_close(&values(returns.clone()), &[5.0, 0.5]);
        assert_close(&values(SoftValue(-1.0).mean(own, temperature)), &[-2.75]);
        // Errors of -1 and -3, and of 0.5 and 1.5.
        assert_close(&values(critic_loss(1, cpu(&[4.0, 2.0, 1.0, 2.0], 2), returns)), &[3.125]);
    }
}
