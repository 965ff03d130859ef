//! Double DQN (van Hasselt et al., 2016, "Deep Reinforcement Learning with Double Q-learning"): learn each
//! choice's value, and make the best choice but for a share ε of random ones.
//!
//! ```text
//! loss = mean(huber(Q(s, a) - r - gamma * Q̄(s', argmax Q(s', ·))))
//! ```
//!
//! The bar marks the target network, and only allowed choices count. Departures from the paper:
//! - Observations and rewards are scaled as the run goes. Returns add up `n_step` rewards.
//! - The target network moves by `tau`; 1 and a long `target_update_interval` give the paper's copies.
//! - Starting from another policy, the first updates learn the value of its choices, and put the others a margin
//!   below them (Hester et al., 2018, "Deep Q-learning from Demonstrations"). ε then starts at its end.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::distribution::argmax;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::{FORBIDDEN, TrainedPolicy};
use serde::{Deserialize, Serialize};
use toml::Table;

use super::algorithm::unsuited;
use super::off_policy::{OffPolicy, OffPolicyConfig, ReplayConfig, WithReplay};
use super::{AgentState, OnlineAlgorithm, OnlineSettings, Pending, Step};
use crate::algo::ModelConfig;
use crate::algo::ranges::within;
use crate::nn::{Learner, Tensor};

/// In scaled rewards.
const MARGIN: f32 = 0.5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DqnConfig {
    /// The share of random choices at first and in the end, each from 0 to 1.
    epsilon_start: f64,
    epsilon_end: f64,
    /// The steps in which it goes from the one to the other.
    epsilon_steps: u64,
}

impl Default for DqnConfig {
    fn default() -> Self {
        Self { epsilon_start: 1.0, epsilon_end: 0.05, epsilon_steps: 10_000 }
    }
}

impl OffPolicyConfig for DqnConfig {
    const STEPS: u64 = 100_000;
    const NETWORKS: usize = 1;
    const PASSES: usize = 2;

    fn replay_defaults() -> ReplayConfig {
        ReplayConfig { batch_size: 128, n_step: 3, updates_per_step: 0.5, ..ReplayConfig::default() }
    }

    fn validated(self) -> Result<Self> {
        within(self.epsilon_start, 0.0, 1.0, "epsilon_start")?;
        within(self.epsilon_end, 0.0, 1.0, "epsilon_end")?;
        Ok(self)
    }

    fn start(
        self,
        replay: ReplayConfig,
        _: &ModelConfig,
        state: &mut AgentState,
        initial: Option<TrainedPolicy>,
    ) -> Result<Box<dyn OnlineAlgorithm>> {
        Ok(Box::new(Dqn::new(self, replay, state, initial)?))
    }
}

pub struct Dqn {
    config: DqnConfig,
    off_policy: OffPolicy,
    values: Learner,
    is_new: bool,
}

/// The target network's value of the choice that is best by `own`.
fn double_value(own: Tensor<2>, target: Tensor<2>) -> Tensor<2> {
    target.gather(1, own.argmax(1))
}

/// Half the square up to 1, and a straight line beyond.
fn huber(errors: Tensor<2>) -> Tensor<2> {
    let near = errors.clone().without_autodiff().clamp(-1.0, 1.0);
    errors * near.clone() - near.square() * 0.5
}

/// How far the best value, with a margin for all but the `demonstrated` choice, lies above that choice's.
fn margin_loss(values: Tensor<2>, demonstrated: Tensor<2>) -> Tensor<1> {
    let raised = values.clone() + (-demonstrated.clone() + 1.0) * MARGIN;
    let best = raised.clone().without_autodiff().argmax(1);
    (raised.gather(1, best) - (values * demonstrated).sum_dim(1)).mean()
}

/// A row of flags for each raw observation, with that of the policy's choice set.
fn choices_of(policy: &TrainedPolicy, obs: &[f32], state: &AgentState) -> Tensor<2> {
    let (outputs, width) = (policy.outputs(obs), policy.mlp.outputs());
    let flags = outputs
        .chunks_exact(width)
        .map(argmax)
        .flat_map(|best| (0..width).map(move |at| f32::from(at == best)));
    state.matrix(flags.collect(), width)
}

impl Dqn {
    pub fn new(
        config: DqnConfig,
        replay: ReplayConfig,
        state: &AgentState,
        initial: Option<TrainedPolicy>,
    ) -> Result<Self> {
        if !matches!(state.policy.action_space(), ActionSpace::Discrete { .. }) {
            return Err(unsuited(state, "dqn needs an action that is one choice", "ppo, or sac for amounts"));
        }
        Ok(Self {
            config,
            is_new: initial.is_none(),
            values: state.learner(),
            off_policy: OffPolicy::new(replay, state, initial)?,
        })
    }

    fn epsilon(&self) -> f64 {
        let DqnConfig { epsilon_start, epsilon_end, epsilon_steps } = self.config;
        let left = epsilon_steps.saturating_sub(self.off_policy.steps) as f64 / epsilon_steps.max(1) as f64;
        match (self.is_new, self.off_policy.is_warming_up()) {
            (false, _) => epsilon_end,
            (true, true) => 1.0,
            (true, false) => epsilon_end + left * (epsilon_start - epsilon_end),
        }
    }

    async fn update(&mut self, state: &mut AgentState) -> Result<()> {
        let batch = self.off_policy.sample(state);
        let next_obs = state.input(batch.next_obs.clone());
        let own = match &self.off_policy.initial {
            Some(initial) => choices_of(initial, &batch.next_obs, state),
            None => state.among_allowed(&batch.next_obs, self.values.forward_frozen(next_obs.clone())),
        };
        let returns = batch.returns(double_value(own, self.values.forward_averaged(next_obs)), state);
        let values = self.values.forward(state.input(batch.obs.clone()));
        let errors = values.clone().gather(1, state.matrix(batch.targets.clone(), 1).int()) - returns;
        let mut loss = batch.mean(huber(errors.clone()), state);
        if let Some(initial) = &self.off_policy.initial {
            loss = loss
                + margin_loss(
                    state.among_allowed(&batch.obs, values),
                    choices_of(initial, &batch.obs, state),
                );
        }
        self.values.update_by(&mut loss.clone().backward(), self.off_policy.step_size(None, state));
        state.losses.add("critic_loss", loss);
        state.losses.note("epsilon", self.epsilon() as f32);
        self.off_policy.prioritize(&batch, || errors).await
    }
}

impl OnlineAlgorithm for Dqn {
    fn act(&mut self, state: &mut AgentState, obs: &[f64], targets: &mut Vec<f32>) -> Result<()> {
        for values in state.outputs(obs)?.chunks_exact(self.values.mlp.outputs()) {
            let mut allowed = (0..values.len()).filter(|choice| values[*choice] > FORBIDDEN);
            let explores = state.random.uniform(0.0, 1.0) < self.epsilon();
            let drawn =
                explores.then(|| state.random.below(allowed.clone().count())).and_then(|at| allowed.nth(at));
            targets.push(drawn.unwrap_or_else(|| argmax(values)) as f32);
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
            if due > 0 { state.adopt(&self.values).await } else { Ok(()) }
        })
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.values.save_or_load("values", checkpoint)?;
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
        // One network chooses the second and then the first, and the other values those.
        let later = double_value(cpu(&[1.0, 2.0, 5.0, 0.0], 2), cpu(&[9.0, 3.0, 4.0, 9.0], 2));
        assert_close(&values(later), &[3.0, 4.0]);
        let errors = cpu(&[0.5, -3.0], 1).autodiff().require_grad();
        let losses = huber(errors.clone());
        assert_close(&values(losses.clone()), &[0.125, 2.5]);
        assert_close(&values(errors.grad(&losses.sum().backward()).unwrap()), &[0.5, -1.0]);
        // The demonstrated first choice lies 1.5 too low, and then high enough.
        let demonstrated = cpu(&[1.0, 0.0, 1.0, 0.0], 2);
        assert_close(&values(margin_loss(cpu(&[1.0, 2.0, 5.0, 0.0], 2), demonstrated)), &[0.75]);
    }
}
