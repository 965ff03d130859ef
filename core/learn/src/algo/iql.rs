//! Implicit Q-learning (Kostrikov, Nair and Levine, 2021, "Offline Reinforcement Learning with Implicit
//! Q-Learning"): value each situation by its better logged actions, and imitate those. No action
//! outside the log is ever valued, so nothing is extrapolated.
//!
//! ```text
//! A           = min(Q̄₁, Q̄₂)(s, a) - V(s)
//! value loss  = mean(|expectile - [A < 0]| * A²)
//! critic loss = mean((Q(s, a) - r - gamma * V(s'))²)
//! policy loss = -mean(min(exp(beta * A / c), max_weight) * log π(a|s))
//! ```
//!
//! Q̄ has a critic's averaged parameters. Departures from the paper:
//! - Values are in standard units, and c² is a running mean of A². The paper rescales each data set's
//!   rewards by hand.
//! - The policy's learning rate is constant, and its averaged parameters are delivered. The paper's
//!   cosine schedule depends on the length of the run.
//! - For amounts, -log π is the squared distance. The spread is fitted apart, for exploration.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use serde::{Deserialize, Serialize};

use super::advantage::{AdvantageNorm, RATE, Weighted, weights};
use super::amounts::weighted_loss;
use super::critics::{Critics, critic_loss};
use super::ranges::{validate_optimiser, validate_returns, within};
use super::returns::Returns;
use super::{Algorithm, Experience, ModelConfig, OfflineConfig, Parts, UpdateSize};
use crate::nn::{Distribution, Formula, Head, Learner, Real, SquaredError, Tensor, backward, per_member};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IqlConfig {
    /// Adam's learning rate, above 0. Higher learns faster and less steadily.
    pub lr: f64,
    /// Steps per update, from 1 to 65,536. Higher is steadier and slower.
    pub batch_size: usize,
    /// The discount, from 0 to 1. Higher cares more about later rewards.
    pub gamma: f64,
    /// The most logged rewards in a return, from 1. Higher learns late effects sooner, and is noisier.
    pub n_step: usize,
    /// From 0.5, which values the logged behaviour, to 0.99. Higher values the best logged actions.
    pub expectile: f64,
    /// From 0, which is BC. Higher leans harder on the better actions.
    pub beta: f64,
    /// The greatest weight of one step, from 1.
    pub max_weight: f64,
}

impl Default for IqlConfig {
    fn default() -> Self {
        Self {
            lr: 1e-3,
            batch_size: 256,
            gamma: 0.99,
            n_step: 1,
            expectile: 0.7,
            beta: 1.5,
            max_weight: 100.0,
        }
    }
}

impl OfflineConfig for IqlConfig {
    const LABEL: &str = "The best logged steps (IQL)";

    fn validated(self) -> Result<Self> {
        validate_optimiser(self.lr, self.batch_size)?;
        validate_returns(self.gamma, self.n_step)?;
        within(self.expectile, 0.5, 0.99, "expectile")?;
        within(self.beta, 0.0, 1000.0, "beta")?;
        within(self.max_weight, 1.0, 1e6, "max_weight")?;
        Ok(self)
    }

    fn update_size(&self, _: bool) -> UpdateSize {
        UpdateSize { batch: self.batch_size, networks: 4, passes: 5 }
    }

    fn start(
        &mut self,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Box<dyn Algorithm>> {
        Ok(Box::new(Iql::new(self.clone(), model, experience, random)))
    }
}

pub struct Iql {
    config: IqlConfig,
    actor: Learner,
    value: Learner,
    critics: Critics,
    returns: Returns,
    norm: AdvantageNorm,
    expectile: Tensor<2>,
    /// 0 if all training steps turned out alike.
    beta: Tensor<2>,
}

impl Iql {
    pub fn new(config: IqlConfig, model: &ModelConfig, experience: &Experience, random: &mut Random) -> Self {
        let returns = Returns::new(experience, config.gamma, config.n_step);
        Self {
            actor: model.learner(experience.head.outputs(), config.lr, experience, random),
            value: model.learner(1, config.lr, experience, random),
            critics: Critics::new(model, false, config.lr, experience, random),
            expectile: per_member(config.expectile, &experience.device),
            beta: per_member(if returns.differ { config.beta } else { 0.0 }, &experience.device),
            returns,
            norm: AdvantageNorm::new(1.0, RATE, &experience.device),
            config,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct ValueLoss;

impl Formula<1, 2> for ValueLoss {
    fn of<R: Real>(self, [value]: [R; 1], [target, expectile]: [R; 2]) -> R {
        let advantage = target - value;
        (advantage.is_negative() * (expectile.clone() * -2.0 + 1.0) + expectile) * advantage.square()
    }
}

/// Amounts are fitted as under one spread for all situations. With a spread of their own, situations
/// in which the log is steady would drown out the others.
fn policy_loss(
    members: usize,
    head: Head,
    outputs: Tensor<2>,
    actions: Tensor<2>,
    weights: Tensor<2>,
) -> Tensor<1> {
    let [choice, amounts] = head.split(outputs, actions);
    let choice = choice.map(|[logits, chosen]| {
        Weighted.means(members, [Head::categorical(head.choices).log_prob(logits, chosen)], [weights.clone()])
    });
    let amounts = amounts.map(|[outputs, logged]| weighted_loss(members, outputs, logged, weights));
    choice.into_iter().chain(amounts).reduce(Tensor::add).expect("a head has a choice or an amount")
}

impl Algorithm for Iql {
    fn update(&mut self, experience: &Experience, randoms: &mut [Random]) -> Vec<(&'static str, Tensor<1>)> {
        let batch = experience.sample(self.config.batch_size, randoms);
        let (obs, actions) = (batch.obs(), batch.actions());
        let (members, inputs) = (batch.members, batch.as_inputs(&actions));

        let (targets, values) =
            (self.critics.target(obs.clone(), inputs.clone()), self.value.forward(obs.clone()));
        let value_loss =
            ValueLoss.means(members, [values.clone()], [targets.clone(), self.expectile.clone()]);

        let returns =
            self.returns.td_target(&batch, self.value.forward_frozen(self.returns.next_obs(&batch)));
        let critic_loss = critic_loss(members, self.critics.both(obs.clone(), inputs), returns);

        self.norm.update(SquaredError.means(members, [targets.clone()], [values.clone().without_autodiff()]));
        let advantages = targets - values.without_autodiff();
        let weights = weights(advantages, &self.norm, &self.beta, self.config.max_weight);
        let outputs = batch.among_allowed(self.actor.forward(obs));
        let policy_loss = policy_loss(members, experience.head, outputs, actions, weights);

        let mut grads = backward([&value_loss, &critic_loss, &policy_loss]);
        self.value.update(&mut grads);
        self.critics.update(&mut grads);
        self.actor.update(&mut grads);
        [("policy_loss", policy_loss), ("value_loss", value_loss), ("critic_loss", critic_loss)]
            .map(|(name, loss)| (name, loss.without_autodiff()))
            .into()
    }

    fn parts(&mut self) -> Option<Parts<'_>> {
        Some(Parts {
            keys: &["lr", "expectile", "beta"],
            learners: [&mut self.actor, &mut self.value].into_iter().chain(&mut self.critics.0).collect(),
            numbers: vec![&mut self.norm.squared, &mut self.expectile, &mut self.beta],
        })
    }

    fn actor(&self) -> &Learner {
        &self.actor
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.value.save_or_load("value", checkpoint)?;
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
    fn the_value_loss_matches_a_hand_calculation() {
        // (0.7 × 4 + 0.3 × 9) / 2.
        assert_close(
            &values(ValueLoss.mean([cpu(&[1.0, 4.0], 1)], [cpu(&[3.0, 1.0], 1), cpu(&[0.7], 1)])),
            &[2.75],
        );
    }

    #[test]
    fn the_policy_loss_matches_a_hand_calculation() {
        // With c = 2 and beta = 3, advantages of 2 and -2 weigh e³, capped at 10, and 0.049787.
        // The actions have probabilities 3/4 and 1/2: (10 × 0.287682 + 0.049787 × 0.693147) / 2.
        let advantages = cpu(&[2.0, -2.0], 1);
        let weights = weights(
            advantages.clone(),
            &AdvantageNorm::new(4.0, RATE, &advantages.device()),
            &cpu(&[3.0], 1),
            10.0,
        );
        let outputs = cpu(&[0.0, 3f32.ln(), 2.0, 2.0], 2);
        let loss = policy_loss(1, Head::categorical(2), outputs, cpu(&[1.0, 0.0], 1), weights);
        assert_close(&values(loss), &[1.455_665]);
        // The action misses by 2 at a spread of 1: 3 × 4 + 0.01 × (4 / 2 + 0.918939).
        let loss = policy_loss(1, Head::gaussian(1), cpu(&[1.0, 0.0], 2), cpu(&[-1.0], 1), cpu(&[3.0], 1));
        assert_close(&values(loss), &[12.029_189]);
        // The same amount goes with the second of two choices, which has probability 3/4: plus 3 × 0.287682.
        let outputs = cpu(&[0.0, 3f32.ln(), 9.0, 9.0, 1.0, 0.0], 6);
        let loss =
            policy_loss(1, Head { choices: 2, amounts: 1 }, outputs, cpu(&[1.0, -1.0], 2), cpu(&[3.0], 1));
        assert_close(&values(loss), &[12.892_235]);
    }
}
