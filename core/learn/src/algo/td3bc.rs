//! TD3+BC (Fujimoto and Gu, 2021, "A Minimalist Approach to Offline Reinforcement Learning") with the
//! changes of ReBRAC (Tarasov et al., 2023, "Revisiting the Minimalist Approach to Offline Reinforcement
//! Learning"): take the action that the critics value most, at a price for its distance from the logged one.
//!
//! ```text
//! a'          = clip(π̄(s') + clipped noise)
//! critic loss = mean((Q(s, a) - r - gamma * (min(Q̄₁, Q̄₂)(s', a') - c * critic_penalty * d(a', logged a')))²)
//! policy loss = mean(actor_penalty * d(π(s), a) - (min(Q₁, Q₂)(s, clip(π(s))) - Q(s, a)) / c)
//! ```
//!
//! A bar marks averaged parameters, and d is the mean squared difference. From ReBRAC come layer
//! normalisation in the critics and the two penalties. Departures from the papers:
//! - c² is a running mean of (Q(s, π(s)) - Q(s, a))². They divide by the mean of |Q|, so that adding a
//!   constant to all rewards changes their policy.
//! - Actions are in standard units and cut to their limits, not squashed by tanh.
//! - The policy is updated as often as the critics. Targets add up `n_step` logged rewards, and the value
//!   after them is cut to what the logged rewards allow.
//! - The policy also learns a spread, that of the logged actions around it, for exploration.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::random::Random;
use offbeat_policy::wording::CONTINUOUS_ACTIONS;
use serde::{Deserialize, Serialize};

use super::advantage::{AdvantageNorm, RATE};
use super::amounts::{Amounts, distance, spread_loss};
use super::critics::{Critics, critic_loss};
use super::ranges::{validate_optimiser, validate_returns, within};
use super::returns::Returns;
use super::{Algorithm, Batch, Experience, ModelConfig, OfflineConfig, Parts, UpdateSize};
use crate::nn::{Formula, Learner, Real, Scaled, Tensor, backward, per_member, times};

/// The noise on the next action is cut off at this many spreads.
const NOISE_LIMIT: f64 = 2.5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Td3bcConfig {
    /// Adam's learning rate, above 0. Higher learns faster and less steadily.
    pub lr: f64,
    /// Steps per update, from 1 to 65,536. Higher is steadier and slower.
    pub batch_size: usize,
    /// The discount, from 0 to 1. Higher cares more about later rewards.
    pub gamma: f64,
    /// The most logged rewards in a return, from 1. Higher learns late effects sooner, and is noisier.
    pub n_step: usize,
    /// From 0. Higher keeps the policy nearer to the logged actions.
    pub actor_penalty: f64,
    /// From 0. Higher values a situation less if the policy would leave the log there.
    pub critic_penalty: f64,
    /// The spread of the noise on the next action, from 0, in spreads of the logged actions. Higher
    /// trusts a narrow peak of Q less.
    pub target_noise: f64,
}

impl Default for Td3bcConfig {
    fn default() -> Self {
        Self {
            lr: 1e-3,
            batch_size: 256,
            gamma: 0.99,
            n_step: 3,
            actor_penalty: 1.0,
            critic_penalty: 0.05,
            target_noise: 0.2,
        }
    }
}

impl OfflineConfig for Td3bcConfig {
    const LABEL: &str = "Better amounts (TD3+BC)";

    fn validated(self) -> Result<Self> {
        validate_optimiser(self.lr, self.batch_size)?;
        validate_returns(self.gamma, self.n_step)?;
        within(self.actor_penalty, 0.0, 1000.0, "actor_penalty")?;
        within(self.critic_penalty, 0.0, 1000.0, "critic_penalty")?;
        within(self.target_noise, 0.0, 10.0, "target_noise")?;
        Ok(self)
    }

    fn update_size(&self, _: bool) -> UpdateSize {
        UpdateSize { batch: self.batch_size, networks: 3, passes: 6 }
    }

    fn start(
        &mut self,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Box<dyn Algorithm>> {
        Ok(Box::new(Td3bc::new(self.clone(), ("td3bc", [model; 2]), experience, random)?))
    }
}

pub struct Td3bc {
    config: Td3bcConfig,
    actor: Learner,
    critics: Critics,
    returns: Returns,
    amounts: Amounts,
    norm: AdvantageNorm,
    actor_penalty: Tensor<2>,
    critic_penalty: Tensor<2>,
}

impl Td3bc {
    /// The models are those of the actor and of the critics.
    pub fn new(
        config: Td3bcConfig,
        (name, [model, critics]): (&str, [&ModelConfig; 2]),
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Self> {
        let discrete = format!(
            "{name} needs continuous actions, and these hold a choice. Use iql, or give {CONTINUOUS_ACTIONS} if they are amounts."
        );
        Ok(Self {
            amounts: Amounts::of(experience).ok_or_else(|| Error::Setting("algo".into(), discrete))?,
            actor: model.learner(experience.head.outputs(), config.lr, experience, random),
            critics: Critics::new(critics, true, config.lr, experience, random),
            returns: Returns::new(experience, config.gamma, config.n_step),
            norm: AdvantageNorm::new(1.0, RATE, &experience.device),
            actor_penalty: per_member(config.actor_penalty, &experience.device),
            critic_penalty: per_member(config.critic_penalty, &experience.device),
            config,
        })
    }

    /// One update of the critics.
    pub fn step(
        &mut self,
        experience: &Experience,
        with_actor: bool,
        randoms: &mut [Random],
    ) -> Vec<(&'static str, Tensor<1>)> {
        let batch = experience.sample(self.config.batch_size, randoms);
        let (obs, logged) = (batch.obs(), batch.actions());

        let returns = self.returns.td_target(&batch, self.next_value(&batch, randoms));
        let values = self.critics.both(obs.clone(), logged.clone());
        let [first, second] = [0, 1].map(|twin| values.clone().without_autodiff().narrow(1, twin, 1));
        let critic_loss = critic_loss(batch.members, values, returns);
        if !with_actor {
            self.critics.update(&mut critic_loss.clone().backward());
            return vec![("critic_loss", critic_loss.without_autodiff())];
        }
        let outputs = self.actor.forward(obs.clone());
        let means = self.amounts.means(outputs.clone());
        let own = self.critics.frozen(obs, self.amounts.clip(means.clone()));
        let gains = own - first.min_pair(second);
        self.norm.update(Scaled(1.0).means(batch.members, [gains.clone().without_autodiff().square()], []));
        let gains = times(gains, self.norm.size().recip() * f64::from(self.returns.differ));
        let policy_loss = policy_loss(gains, means, logged.clone(), self.actor_penalty.clone());

        let mut grads = backward([&critic_loss, &policy_loss, &spread_loss(batch.members, outputs, logged)]);
        self.critics.update(&mut grads);
        self.actor.update(&mut grads);
        vec![("policy_loss", policy_loss.without_autodiff()), ("critic_loss", critic_loss.without_autodiff())]
    }

    fn next_value(&self, batch: &Batch, randoms: &mut [Random]) -> Tensor<2> {
        let (amounts, obs) = (&self.amounts, self.returns.next_obs(batch));
        let draw =
            |random: &mut Random| self.config.target_noise * random.normal().clamp(-NOISE_LIMIT, NOISE_LIMIT);
        let means = amounts.means(self.actor.forward_averaged(obs.clone()));
        let actions = amounts.clip(means + amounts.draws(batch.len(), randoms, draw));
        let (logged, known) = self.returns.next_actions(batch);
        let price = times(known, self.norm.size() * self.critic_penalty.clone());
        penalised(self.returns.bounded(self.critics.target(obs, actions.clone())), actions, logged, price)
    }
}

fn penalised(values: Tensor<2>, actions: Tensor<2>, logged: Tensor<2>, price: Tensor<2>) -> Tensor<2> {
    values - distance(actions, logged) * price
}

#[derive(Clone, Copy, Debug)]
struct PolicyLoss;

impl Formula<2, 1> for PolicyLoss {
    fn of<R: Real>(self, [gain, distance]: [R; 2], [penalty]: [R; 1]) -> R {
        distance * penalty - gain
    }
}

/// `gains` are over the logged actions, in units of c.
fn policy_loss(gains: Tensor<2>, actions: Tensor<2>, logged: Tensor<2>, penalty: Tensor<2>) -> Tensor<1> {
    PolicyLoss.means(penalty.dims()[0], [gains, distance(actions, logged)], [penalty])
}

impl Algorithm for Td3bc {
    fn update(&mut self, experience: &Experience, randoms: &mut [Random]) -> Vec<(&'static str, Tensor<1>)> {
        self.step(experience, true, randoms)
    }

    fn parts(&mut self) -> Option<Parts<'_>> {
        Some(Parts {
            keys: &["lr", "actor_penalty", "critic_penalty"],
            learners: self.critics.0.iter_mut().chain([&mut self.actor]).collect(),
            numbers: vec![&mut self.norm.squared, &mut self.actor_penalty, &mut self.critic_penalty],
        })
    }

    fn actor(&self) -> &Learner {
        &self.actor
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.critics.save_or_load(checkpoint)?;
        self.norm.save_or_load(checkpoint)?;
        self.actor.save_or_load("actor", checkpoint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, cpu, values};

    #[test]
    fn the_penalties_match_a_hand_calculation() {
        // The distances are (1 + 9) / 2 and 2. The second step has no logged next action to be far from.
        let (actions, logged) = (cpu(&[1.0, 3.0, 0.0, 2.0], 2), cpu(&[0.0; 4], 2));
        let later = penalised(cpu(&[4.0, 4.0], 1), actions.clone(), logged.clone(), cpu(&[0.2, 0.0], 1));
        assert_close(&values(later), &[3.0, 4.0]);
        // (0.5 × 5 - 1 + 0.5 × 2 + 3) / 2.
        assert_close(&values(policy_loss(cpu(&[1.0, -3.0], 1), actions, logged, cpu(&[0.5], 1))), &[2.75]);
    }
}
