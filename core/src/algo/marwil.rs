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
//!   about later luck than about the action.
//! - Weights are capped.
//! - V is a network of its own, and Adam undoes a loss's scale. So `vf_coeff` also scales V's
//!   learning rate; otherwise it would have no effect.

use serde::{Deserialize, Serialize};

use super::{Algorithm, Experience, ModelConfig, validate_optimiser};
use crate::data::{Ending, Episode};
use crate::error::{Result, require};
use crate::nn::{Head, Learner, Tensor, log_spreads, matrix};
use crate::random::Random;
use crate::stats::{deviation, mean};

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

impl MarwilConfig {
    pub fn validated(self) -> Result<Self> {
        validate_optimiser(self.lr, self.batch_size)?;
        let within = |value: f64, low: f64, high: f64, key: &str| {
            require(
                (low..=high).contains(&value),
                &format!("params.{key}"),
                format!("must be from {low} to {high}."),
            )
        };
        within(self.gamma, 0.0, 1.0, "gamma")?;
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
        require(self.n_step > 0, "params.n_step", "must be at least 1.")?;
        Ok(self)
    }
}

/// A step's return, in standard units: `known + discount * V(the observation after step `last`)`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Return {
    known: f32,
    discount: f32,
    last: u32,
    /// If not, the step's own observation stands in for the one after it.
    has_next_obs: bool,
}

pub struct Marwil {
    pub config: MarwilConfig,
    actor: Learner,
    value: Learner,
    /// c², `[1, 1]`.
    norm: Tensor<2>,
    /// One for each index of the experience.
    returns: Vec<Return>,
    /// The job's `beta`, or 0 if all training steps turned out alike.
    beta: f64,
}

impl Marwil {
    pub fn new(
        mut config: MarwilConfig,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Self> {
        require(
            config.bc_logstd_coeff == 0.0 || matches!(experience.head, Head::Gaussian(_)),
            "params.bc_logstd_coeff",
            "applies to continuous actions, and these are discrete. Leave it out.",
        )?;
        let (returns, scale) = standard_returns(experience, config.gamma, config.n_step);
        let start = *config.moving_average_sqd_adv_norm_start.get_or_insert(scale * scale);
        Ok(Self {
            actor: model.learner(experience.head.outputs(), config.lr, experience, random),
            value: model.learner(1, config.lr * config.vf_coeff, experience, random),
            norm: matrix(vec![(start / (scale * scale)).min(1e30) as f32], 1, &experience.device),
            returns,
            beta: if outcomes_differ(experience) { config.beta } else { 0.0 },
            config,
        })
    }

    /// R for each of `indices`, `[rows, 1]`.
    fn returns(&self, experience: &Experience, indices: &[u32]) -> Tensor<2> {
        let (view, device) = (experience.dataset.view(), &experience.device);
        let returns = indices.iter().map(|&index| self.returns[index as usize]);
        let later = returns.clone().map(|it| {
            if it.has_next_obs { view.next_obs(it.last as usize) } else { view.obs(it.last as usize) }
        });
        let later = self.value.forward_averaged(matrix(experience.scaled(later), view.obs_width, device));
        let (known, discounts) = returns.map(|it| (it.known, it.discount)).unzip();
        matrix(known, 1, device) + matrix(discounts, 1, device) * later
    }
}

/// If not, every true advantage is zero, and dividing by c would blow V's rounding up into weights.
fn outcomes_differ(experience: &Experience) -> bool {
    let (view, steps) = (experience.dataset.view(), &experience.steps[..experience.training]);
    let first = view.reward(steps[0] as usize);
    let ends = |episode| experience.dataset.ends_early(episode);
    steps.iter().any(|&step| view.reward(step as usize) != first)
        || (first != 0.0 && experience.training_episodes().iter().any(ends))
}

/// For each step of an episode: the discounted sum of up to `n_step` rewards from it, the discount
/// of what follows them, and the last of those steps. Nothing follows a real ending.
fn partial_returns(rewards: &[f64], ends: bool, gamma: f64, n_step: usize) -> Vec<(f64, f64, usize)> {
    let mut to_go = vec![0.0; rewards.len() + 1];
    for step in (0..rewards.len()).rev() {
        to_go[step] = rewards[step] + gamma * to_go[step + 1];
    }
    let of_step = |step: usize| {
        let stop = step.saturating_add(n_step).min(rewards.len());
        let discount = gamma.powf((stop - step) as f64);
        (
            to_go[step] - discount * to_go[stop],
            if ends && stop == rewards.len() { 0.0 } else { discount },
            stop - 1,
        )
    };
    (0..rewards.len()).map(of_step).collect()
}

/// Every step's [`Return`], and the spread of whole returns, which is their unit.
fn standard_returns(experience: &Experience, gamma: f64, n_step: usize) -> (Vec<Return>, f64) {
    let (view, episodes) = (experience.dataset.view(), &experience.episodes);
    // In a log of single decisions nothing follows any of them, whatever the flags say.
    let single_steps = experience.steps.len() == episodes.len();
    let of_episode = |episode: &Episode, n_step: usize| {
        let rewards: Vec<_> = episode.steps().map(|step| view.reward(step)).collect();
        partial_returns(&rewards, single_steps || episode.ending == Ending::Terminated, gamma, n_step)
    };
    let steps = experience.steps.len() as f64;
    let mean_reward = episodes.iter().map(|episode| view.episode_return(episode)).sum::<f64>() / steps;
    let usual_tail = mean_reward * (1.0 - gamma).recip().min(steps / episodes.len() as f64);
    let whole: Vec<_> = episodes
        .iter()
        .flat_map(|episode| of_episode(episode, usize::MAX))
        .map(|(sum, discount, _)| sum + discount * usual_tail)
        .collect();
    let centre = mean(&whole);
    let scale =
        Some(deviation(&whole).max(1e-6 * centre.abs())).filter(|scale| *scale > 1e-100).unwrap_or(1.0);

    let standard = |episode: &Episode| {
        let episode = *episode;
        of_episode(&episode, n_step).into_iter().map(move |(sum, discount, last)| Return {
            known: ((sum + (discount - 1.0) * centre) / scale) as f32,
            discount: discount as f32,
            last: (episode.start + last) as u32,
            has_next_obs: last + 1 < episode.len || episode.has_final_obs,
        })
    };
    (episodes.iter().flat_map(standard).collect(), scale)
}

/// c² after a batch whose mean squared advantage is `squared`.
fn next_norm(norm: Tensor<2>, squared: Tensor<1>, rate: f64) -> Tensor<2> {
    norm * (1.0 - rate) + squared.unsqueeze() * rate
}

/// The weight of each step. `advantages` is `[rows, 1]`.
fn weights(advantages: Tensor<2>, norm: Tensor<2>, beta: f64, max_weight: f64) -> Tensor<2> {
    (advantages * ((norm.sqrt() + 1e-8).recip() * beta)).clamp(-30.0, max_weight.ln()).exp()
}

fn policy_loss(
    head: Head,
    outputs: Tensor<2>,
    actions: Tensor<2>,
    weights: Tensor<2>,
    spread_weight: f64,
) -> Tensor<1> {
    let mut score = head.log_prob(outputs.clone(), actions);
    if spread_weight > 0.0 {
        score = score + log_spreads(outputs).mean_dim(1) * spread_weight;
    }
    (score * -weights).mean()
}

fn total_loss(policy_loss: Tensor<1>, squared: Tensor<1>, vf_coeff: f64) -> Tensor<1> {
    policy_loss + squared * (0.5 * vf_coeff)
}

impl Algorithm for Marwil {
    fn update(&mut self, experience: &Experience, random: &mut Random) -> Vec<(&'static str, Tensor<1>)> {
        let config = &self.config;
        let batch = experience.draw(config.batch_size, random);
        let obs = experience.obs(&batch);
        let advantages = self.returns(experience, &batch) - self.value.forward(obs.clone());
        let squared = advantages.clone().square().mean();
        let value_loss = squared.clone().without_autodiff();
        self.norm =
            next_norm(self.norm.clone(), value_loss.clone(), config.moving_average_sqd_adv_norm_update_rate);
        let weights = weights(advantages.without_autodiff(), self.norm.clone(), self.beta, config.max_weight);
        let policy_loss = policy_loss(
            experience.head,
            self.actor.forward(obs),
            experience.actions(&batch),
            weights,
            config.bc_logstd_coeff,
        );

        let mut grads = total_loss(policy_loss.clone(), squared, config.vf_coeff).backward();
        self.actor.update(&mut grads);
        self.value.update(&mut grads);
        vec![("policy_loss", policy_loss.without_autodiff()), ("value_loss", value_loss)]
    }

    fn actor(&self) -> &Learner {
        &self.actor
    }

    fn weights(&self, experience: &Experience, indices: &[u32]) -> Option<Tensor<2>> {
        let advantages =
            self.returns(experience, indices) - self.value.forward_averaged(experience.obs(indices));
        Some(weights(advantages, self.norm.clone(), self.beta, self.config.max_weight))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, cpu, values};

    #[test]
    fn a_time_limit_keeps_future_value_and_an_ending_does_not() {
        assert_eq!(
            partial_returns(&[1.0, 2.0, 4.0], false, 0.5, 2),
            [(2.0, 0.25, 1), (4.0, 0.25, 2), (4.0, 0.5, 2)]
        );
        assert_eq!(
            partial_returns(&[1.0, 2.0, 4.0], true, 0.5, 2),
            [(2.0, 0.25, 1), (4.0, 0.0, 2), (4.0, 0.0, 2)]
        );
        assert_eq!(partial_returns(&[1.0, 2.0, 4.0], true, 0.5, usize::MAX)[0], (3.0, 0.0, 2));
    }

    #[test]
    fn the_loss_matches_a_hand_calculation() {
        // Advantages 4 and -2 have a mean square of 10, which takes c² from 2 a quarter of the way
        // to 4. So the weights are e² and 1/e. The actions have probabilities 3/4 and 1/2.
        let advantages = cpu(&[4.0, -2.0], 1);
        let squared = advantages.clone().square().mean();
        let weights = weights(advantages, next_norm(cpu(&[2.0], 1), squared.clone(), 0.25), 1.0, 20.0);
        assert_close(&values(weights.clone()), &[7.389_056, 0.367_879]);
        let outputs = cpu(&[0.0, 3f32.ln(), 2.0, 2.0], 2);
        let policy_loss = policy_loss(Head::Categorical(2), outputs, cpu(&[1.0, 0.0], 1), weights, 0.0);
        // (7.389056 × 0.287682 + 0.367879 × 0.693147) / 2 + 0.4 × 10 / 2.
        assert_close(&values(total_loss(policy_loss, squared, 0.4)), &[3.190_347]);
    }

    #[test]
    fn the_log_spread_term_matches_a_hand_calculation() {
        // A raw output of -ln 2.5 is a log spread of -1.5. The action is the mean, and the weight 2:
        // -2 × (1.5 - 0.918939 + 0.5 × -1.5).
        let outputs = cpu(&[0.3, -2.5f32.ln()], 2);
        assert_close(
            &values(policy_loss(Head::Gaussian(1), outputs, cpu(&[0.3], 1), cpu(&[2.0], 1), 0.5)),
            &[0.337_877],
        );
    }

    #[test]
    fn weights_are_capped_and_beta_zero_is_plain_cloning() {
        let with = |beta| values(weights(cpu(&[1e6, 0.0], 1), cpu(&[1.0], 1), beta, 20.0));
        assert_close(&with(1.0), &[20.0, 1.0]);
        assert_eq!(with(0.0), [1.0, 1.0]);
    }
}
