//! MARWIL (Wang et al., 2018, "Exponentially Weighted Imitation Learning for Batched Historical
//! Data"): imitate the log, and weigh each action by how much better than usual it turned out.
//!
//! ```text
//! A    = R - V(s)
//! c²  += rate * (mean(A²) - c²)
//! w    = min(exp(beta * A / c), max_weight)
//! loss = -mean(w * (log π(a|s) + k * mean(log spread))) + vf_coeff * mean(A²) / 2
//! ```
//!
//! The settings carry RLlib's names. Departures from RLlib's version:
//! - Returns are standardised, and c² starts at their variance and really follows the advantages.
//!   RLlib's stays near 100, so its weights depend on the reward's units.
//! - R adds up at most `n_step` rewards and then takes V. Rewards long after an action say more
//!   about later noise than about the action.
//! - Weights are capped.
//! - V is a network of its own, and Adam undoes a loss's scale. So `vf_coeff` also scales V's
//!   learning rate; otherwise it would have no effect.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Result, require};
use offbeat_policy::random::Random;
use serde::{Deserialize, Serialize};

use super::advantage::{AdvantageNorm, Weighted, weights};
use super::ranges::{validate_optimiser, validate_returns, within};
use super::returns::Returns;
use super::{Algorithm, Batch, Experience, ModelConfig, OfflineConfig, Parts, UpdateSize};
use crate::nn::{Distribution, Formula, Head, Learner, SquaredError, Tensor, log_stds, per_member};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MarwilConfig {
    /// Adam's learning rate, above 0. Higher learns faster and less steadily.
    pub lr: f64,
    /// Steps per update, from 1 to 65,536. Higher is steadier and slower.
    pub batch_size: usize,
    /// The discount, from 0 to 1. Higher cares more about later rewards.
    pub gamma: f64,
    /// From 0, which is BC. Higher leans harder on the actions that turned out well.
    pub beta: f64,
    /// The weight of the value loss, from 0. Higher makes V follow the returns faster.
    pub vf_coeff: f64,
    /// The reward for a wide distribution, from 0 to 1. Continuous actions only.
    pub bc_logstd_coeff: f64,
    /// The first c², above 0, in the reward's units squared. When absent, the variance of the returns.
    pub moving_average_sqd_adv_norm_start: Option<f64>,
    /// From 0 to 1. Higher makes c² follow the latest batch more closely.
    pub moving_average_sqd_adv_norm_update_rate: f64,
    /// The most rewards in a return, from 1. Higher trusts V less and is noisier.
    pub n_step: usize,
    /// The greatest weight of one step, from 1.
    pub max_weight: f64,
}

impl Default for MarwilConfig {
    fn default() -> Self {
        Self {
            lr: 1e-3,
            batch_size: 256,
            gamma: 0.99,
            beta: 1.5,
            vf_coeff: 1.0,
            bc_logstd_coeff: 0.0,
            moving_average_sqd_adv_norm_start: None,
            moving_average_sqd_adv_norm_update_rate: 0.01,
            n_step: 3,
            max_weight: 20.0,
        }
    }
}

impl OfflineConfig for MarwilConfig {
    const LABEL: &str = "What worked (MARWIL)";

    fn validated(self) -> Result<Self> {
        validate_optimiser(self.lr, self.batch_size)?;
        validate_returns(self.gamma, self.n_step)?;
        within(self.beta, 0.0, 1000.0, "beta")?;
        within(self.vf_coeff, 0.0, 1000.0, "vf_coeff")?;
        within(self.bc_logstd_coeff, 0.0, 1.0, "bc_logstd_coeff")?;
        within(
            self.moving_average_sqd_adv_norm_update_rate,
            0.0,
            1.0,
            "moving_average_sqd_adv_norm_update_rate",
        )?;
        within(self.max_weight, 1.0, 1e6, "max_weight")?;
        let start_fits =
            self.moving_average_sqd_adv_norm_start.is_none_or(|start| start > 0.0 && start.is_finite());
        require(start_fits, "params.moving_average_sqd_adv_norm_start", "must be above 0.")?;
        Ok(self)
    }

    fn update_size(&self, _: bool) -> UpdateSize {
        UpdateSize { batch: self.batch_size, networks: 2, passes: 2 }
    }

    fn start(
        &mut self,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Box<dyn Algorithm>> {
        let marwil = Marwil::new(self.clone(), model, experience, random)?;
        self.clone_from(&marwil.config);
        Ok(Box::new(marwil))
    }
}

pub struct Marwil {
    config: MarwilConfig,
    actor: Learner,
    value: Learner,
    norm: AdvantageNorm,
    returns: Returns,
    /// The job's `beta`, or 0 if all training steps turned out alike.
    beta: Tensor<2>,
}

impl Marwil {
    pub fn new(
        mut config: MarwilConfig,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Self> {
        require(
            config.bc_logstd_coeff == 0.0 || experience.head.choices == 0,
            "params.bc_logstd_coeff",
            "applies to continuous actions, and these hold a choice. Leave it out.",
        )?;
        let returns = Returns::new(experience, config.gamma, config.n_step);
        let (scale, rate) = (returns.scale, config.moving_average_sqd_adv_norm_update_rate);
        let start = *config.moving_average_sqd_adv_norm_start.get_or_insert(scale * scale);
        Ok(Self {
            actor: model.learner(experience.head.outputs(), config.lr, experience, random),
            value: model.learner(1, config.lr * config.vf_coeff, experience, random),
            norm: AdvantageNorm::new(start / (scale * scale), rate, &experience.device),
            beta: per_member(if returns.differ { config.beta } else { 0.0 }, &experience.device),
            returns,
            config,
        })
    }

    /// R, `[rows, 1]`.
    fn returns(&self, batch: &Batch) -> Tensor<2> {
        self.returns.td_target(batch, self.value.forward_averaged(self.returns.next_obs(batch)))
    }
}

fn policy_loss(
    members: usize,
    head: Head,
    outputs: Tensor<2>,
    actions: Tensor<2>,
    weights: Tensor<2>,
    spread_weight: f64,
) -> Tensor<1> {
    let mut score = head.log_prob(outputs.clone(), actions);
    if spread_weight > 0.0 {
        score = score + log_stds(outputs).mean_dim(1) * spread_weight;
    }
    Weighted.means(members, [score], [weights])
}

fn total_loss(policy_loss: Tensor<1>, squared: Tensor<1>, vf_coeff: f64) -> Tensor<1> {
    policy_loss + squared * (0.5 * vf_coeff)
}

impl Algorithm for Marwil {
    fn update(&mut self, experience: &Experience, randoms: &mut [Random]) -> Vec<(&'static str, Tensor<1>)> {
        let config = &self.config;
        let batch = experience.sample(config.batch_size, randoms);
        let obs = batch.obs();
        let (returns, values) = (self.returns(&batch), self.value.forward(obs.clone()));
        let squared = SquaredError.means(batch.members, [values.clone()], [returns.clone()]);
        let value_loss = squared.clone().without_autodiff();
        self.norm.update(value_loss.clone());
        let weights = weights(returns - values.without_autodiff(), &self.norm, &self.beta, config.max_weight);
        let policy_loss = policy_loss(
            batch.members,
            experience.head,
            batch.among_allowed(self.actor.forward(obs)),
            batch.actions(),
            weights,
            config.bc_logstd_coeff,
        );

        let mut grads = total_loss(policy_loss.clone(), squared, config.vf_coeff).backward();
        self.actor.update(&mut grads);
        self.value.update(&mut grads);
        vec![("policy_loss", policy_loss.without_autodiff()), ("value_loss", value_loss)]
    }

    fn parts(&mut self) -> Option<Parts<'_>> {
        Some(Parts {
            keys: &["lr", "beta"],
            learners: vec![&mut self.actor, &mut self.value],
            numbers: vec![&mut self.norm.squared, &mut self.beta],
        })
    }

    fn actor(&self) -> &Learner {
        &self.actor
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.value.save_or_load("value", checkpoint)?;
        self.norm.save_or_load(checkpoint)?;
        self.actor.save_or_load("actor", checkpoint)
    }

    fn imitates(&self) -> bool {
        true
    }

    fn weights(&self, batch: &Batch) -> Option<Tensor<2>> {
        let advantages = self.returns(batch) - self.value.forward_averaged(batch.obs());
        Some(weights(advantages, &self.norm, &self.beta, self.config.max_weight))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, cpu, values};

    #[test]
    fn the_loss_matches_a_hand_calculation() {
        // Advantages 4 and -2 have a mean square of 10, which takes c² from 2 a quarter of the way
        // to 4. So the weights are e² and 1/e. The actions have probabilities 3/4 and 1/2.
        let advantages = cpu(&[4.0, -2.0], 1);
        let squared = advantages.clone().square().mean();
        let mut norm = AdvantageNorm::new(2.0, 0.25, &advantages.device());
        norm.update(squared.clone());
        let weights = weights(advantages, &norm, &cpu(&[1.0], 1), 20.0);
        assert_close(&values(weights.clone()), &[7.389_056, 0.367_879]);
        let outputs = cpu(&[0.0, 3f32.ln(), 2.0, 2.0], 2);
        let policy_loss = policy_loss(1, Head::categorical(2), outputs, cpu(&[1.0, 0.0], 1), weights, 0.0);
        // (7.389056 × 0.287682 + 0.367879 × 0.693147) / 2 + 0.4 × 10 / 2.
        assert_close(&values(total_loss(policy_loss, squared, 0.4)), &[3.190_347]);
    }

    #[test]
    fn the_log_spread_term_matches_a_hand_calculation() {
        // A raw output of -ln 2.5 is a log spread of -1.5. The action is the mean, and the weight 2:
        // -2 × (1.5 - 0.918939 + 0.5 × -1.5).
        let outputs = cpu(&[0.3, -2.5f32.ln()], 2);
        assert_close(
            &values(policy_loss(1, Head::gaussian(1), outputs, cpu(&[0.3], 1), cpu(&[2.0], 1), 0.5)),
            &[0.337_877],
        );
    }
}
