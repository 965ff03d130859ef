//! Conservative Q-learning (Kumar et al., 2020, "Conservative Q-Learning for Offline Reinforcement
//! Learning"): learn Q, and push it down for actions that the log did not take.
//!
//! ```text
//! critic loss = mean((Q(s, a) - r - gamma * (the value of s'))²) + alpha * mean(log Σ exp Q(s, ·) - Q(s, a))
//! ```
//!
//! With continuous actions the sum is an integral, estimated from uniform draws and from the policy's
//! draws at s and at s'. The policy maximises min(Q₁, Q₂) + temperature * entropy.
//! With discrete actions the policy takes the greatest Q.
//!
//! Departures from the paper:
//! - In that loss, Q is in units of one step's usual reward, so `alpha` means the same on every log.
//! - `alpha` and `temperature` are fixed, and the value of s' has no entropy bonus. It is cut to what the
//!   logged rewards allow.
//! - There are 2 draws from each source by default, not 10.
//! - Draws are Gaussian and cut to the limits, not squashed by tanh. A mean beyond a limit is pulled back.
//! - Discrete Q is V(s) + A(s, a) - max A(s, ·), from two networks. A is the policy's, so the penalty is
//!   its cross-entropy, and V is the value of s'. Both the sum and the greatest are over the allowed choices.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Result, require};
use offbeat_policy::random::Random;
use serde::{Deserialize, Serialize};

use super::amounts::Amounts;
use super::critics::{Critics, critic_loss};
use super::ranges::{validate_optimiser, validate_returns, within};
use super::returns::Returns;
use super::{Algorithm, Batch, Experience, ModelConfig, OfflineConfig, Parts, UpdateSize};
use crate::nn::{Distribution, Formula, Head, Learner, Real, Scaled, Tensor, per_member};

/// A choice takes the greatest of noisy values at once, and so needs a stronger penalty than an amount.
const ALPHA_FOR_CHOICES: f64 = 4.0;
const ALPHA: f64 = 1.0;
const SAMPLES: usize = 2;
const TEMPERATURE: f64 = 0.1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CqlConfig {
    /// Adam's learning rate, above 0. Higher learns faster and less steadily.
    pub lr: f64,
    /// Steps per update, from 1 to 65,536. Higher is steadier and slower.
    pub batch_size: usize,
    /// The discount, from 0 to 1. Higher cares more about later rewards.
    pub gamma: f64,
    /// The most logged rewards in a return, from 1. Higher learns late effects sooner, and is noisier.
    pub n_step: usize,
    /// The penalty's weight, from 0. Higher stays nearer to the log, and in the end copies it.
    pub alpha: Option<f64>,
    /// Continuous actions only: draws from each of three sources, from 1 to 100. More are steadier and slower.
    pub samples: Option<usize>,
    /// Continuous actions only: the reward for a wide distribution, from 0.
    pub temperature: Option<f64>,
}

impl Default for CqlConfig {
    fn default() -> Self {
        Self {
            lr: 1e-3,
            batch_size: 256,
            gamma: 0.99,
            n_step: 1,
            alpha: None,
            samples: None,
            temperature: None,
        }
    }
}

impl OfflineConfig for CqlConfig {
    const LABEL: &str = "Distrust the untried (CQL)";

    fn validated(self) -> Result<Self> {
        validate_optimiser(self.lr, self.batch_size)?;
        validate_returns(self.gamma, self.n_step)?;
        within(self.alpha(), 0.0, 1000.0, "alpha")?;
        within(self.samples() as f64, 1.0, 100.0, "samples")?;
        within(self.temperature(), 0.0, 1000.0, "temperature")?;
        Ok(self)
    }

    fn update_size(&self, discrete: bool) -> UpdateSize {
        let (networks, passes) = if discrete { (2, 2) } else { (3, 6 + 6 * self.samples()) };
        UpdateSize { batch: self.batch_size, networks, passes }
    }

    fn start(
        &mut self,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Box<dyn Algorithm>> {
        let cql = Cql::new(self.clone(), model, experience, random)?;
        self.clone_from(&cql.config);
        Ok(Box::new(cql))
    }
}

impl CqlConfig {
    fn samples(&self) -> usize {
        self.samples.unwrap_or(SAMPLES)
    }

    fn alpha(&self) -> f64 {
        self.alpha.unwrap_or(ALPHA)
    }

    fn temperature(&self) -> f64 {
        self.temperature.unwrap_or(TEMPERATURE)
    }
}

enum Critic {
    /// V.
    Discrete(Box<Learner>),
    Continuous(Box<(Critics, Amounts)>),
}

pub struct Cql {
    config: CqlConfig,
    actor: Learner,
    critic: Critic,
    returns: Returns,
    alpha: Tensor<2>,
    temperature: Tensor<2>,
}

/// What an update minimises, and the two parts of it that are reported.
struct Losses {
    total: Tensor<1>,
    policy: Tensor<1>,
    critic: Tensor<1>,
}

impl Cql {
    pub fn new(
        mut config: CqlConfig,
        model: &ModelConfig,
        experience: &Experience,
        random: &mut Random,
    ) -> Result<Self> {
        let actor = model.learner(experience.head.outputs(), config.lr, experience, random);
        let critic = if let Some(amounts) = Amounts::of(experience) {
            (config.samples, config.temperature) = (Some(config.samples()), Some(config.temperature()));
            config.alpha = Some(config.alpha());
            Critic::Continuous(Box::new((Critics::new(model, false, config.lr, experience, random), amounts)))
        } else {
            let message =
                "cql needs actions that are all choices or all amounts, and these are mixed. Use iql.";
            require(experience.head.amounts == 0, "algo", message)?;
            let message = "applies to continuous actions, and these are discrete. Leave it out.";
            require(config.samples.is_none(), "params.samples", message)?;
            require(config.temperature.is_none(), "params.temperature", message)?;
            config.alpha.get_or_insert(ALPHA_FOR_CHOICES);
            Critic::Discrete(Box::new(model.learner(1, config.lr, experience, random)))
        };
        let [alpha, temperature] =
            [config.alpha(), config.temperature()].map(|own| per_member(own, &experience.device));
        Ok(Self {
            actor,
            critic,
            returns: Returns::new(experience, config.gamma, config.n_step),
            alpha,
            temperature,
            config,
        })
    }

    fn continuous_losses(
        &self,
        (critics, amounts): &(Critics, Amounts),
        batch: &Batch,
        randoms: &mut [Random],
    ) -> Losses {
        let (rows, samples, unit) = (batch.len(), self.config.samples(), self.returns.step_size);
        let (obs, next_obs) = (batch.obs(), self.returns.next_obs(batch));
        let (outputs, next_outputs) =
            (self.actor.forward(obs.clone()), self.actor.forward_frozen(next_obs.clone()));

        let next_actions = amounts.clip(amounts.means(next_outputs.clone()));
        let later = self.returns.bounded(critics.target(next_obs, next_actions));
        let logged = critics.both(obs.clone(), batch.actions());
        let critic = critic_loss(batch.members, logged.clone(), self.returns.td_target(batch, later));

        let uniform =
            amounts.stretch(amounts.draws(samples * rows, randoms, |random| random.uniform(-1.0, 1.0)));
        let from = Tensor::cat(vec![outputs.clone().without_autodiff(), next_outputs], 0);
        let (drawn, log_densities) = amounts.sample(from, samples, randoms);
        let even = Tensor::full([samples * rows, 1], -amounts.log_volume, &batch.experience.device);
        let (actions, log_densities) =
            (Tensor::cat(vec![drawn, uniform], 0), Tensor::cat(vec![log_densities, even], 0));
        let penalty =
            penalty(batch.members, critics.both(obs.clone(), actions), log_densities, logged.clone(), unit);

        let means = amounts.means(outputs.clone());
        let beyond = (means.clone() - amounts.clip(means.without_autodiff())).square().sum_dim(1);
        let (own, log_density) = amounts.sample(outputs, 1, randoms);
        let gains = (critics.frozen(obs, own) - logged.without_autodiff().narrow(1, 0, 1)) / unit;
        let policy = policy_loss(gains, log_density, beyond, self.temperature.clone());

        let total = critic.clone() + weighed(penalty, &self.alpha, unit) + policy.clone();
        Losses { total, policy, critic }
    }
}

/// The logarithm of one draw's term in the integral. Holds the unit of Q.
#[derive(Clone, Copy, Debug)]
struct LogTerm(f32);

impl Formula<1, 1> for LogTerm {
    fn of<R: Real>(self, [value]: [R; 1], [log_density]: [R; 1]) -> R {
        value * self.0.recip() - log_density
    }
}

/// A term as a share of the greatest. The floor keeps denormal numbers out, which are slow.
#[derive(Clone, Copy, Debug)]
struct Share;

impl Formula<1, 1> for Share {
    fn of<R: Real>(self, [log_term]: [R; 1], [greatest]: [R; 1]) -> R {
        (log_term - greatest).clamp(-30.0, 1.0).exp()
    }
}

/// In `unit`s, as a mean over the critics. `logged` has a column for each of them, and so has `others`, which holds one
/// draw for all rows after another.
fn penalty(
    members: usize,
    others: Tensor<2>,
    log_densities: Tensor<2>,
    logged: Tensor<2>,
    unit: f64,
) -> Tensor<1> {
    let cells = logged.shape().num_elements() as i64;
    let terms = LogTerm(unit as f32).each([others], [log_densities]).reshape([-1, cells]);
    let top = terms.clone().without_autodiff().max_dim(0);
    let log_integrals = Share.each([terms], [top.clone()]).mean_dim(0).log() + top;
    let log_integrals = log_integrals.reshape(logged.dims());
    Scaled(1.0).means(members, [log_integrals - logged / unit], [])
}

/// Each member's penalty as a part of the critic's loss, which is in standard units.
fn weighed(penalties: Tensor<1>, alpha: &Tensor<2>, unit: f64) -> Tensor<1> {
    penalties * (alpha.clone().squeeze_dim(1) * (unit * unit))
}

#[derive(Clone, Copy, Debug)]
struct PolicyLoss;

impl Formula<3, 1> for PolicyLoss {
    fn of<R: Real>(self, [gain, log_density, beyond]: [R; 3], [temperature]: [R; 1]) -> R {
        log_density * temperature - gain + beyond
    }
}

/// `beyond` is each mean's squared distance from the limits, where Q has no slope to bring it back.
fn policy_loss(
    gains: Tensor<2>,
    log_density: Tensor<2>,
    beyond: Tensor<2>,
    temperature: Tensor<2>,
) -> Tensor<1> {
    PolicyLoss.means(temperature.dims()[0], [gains, log_density, beyond], [temperature])
}

/// `values` and `returns` are in standard units, and `logits` in `unit`s of those.
fn discrete_losses(
    logits: Tensor<2>,
    actions: Tensor<2>,
    [values, returns]: [Tensor<2>; 2],
    alpha: &Tensor<2>,
    unit: f64,
) -> Losses {
    let head = Head::categorical(logits.dims()[1]);
    let best = logits.clone().without_autodiff().argmax(1).float();
    let taken = head.log_prob(logits.clone(), actions);
    let (members, found) = (alpha.dims()[0], values + (taken.clone() - head.log_prob(logits, best)) * unit);
    let (critic, policy) = (critic_loss(members, found, returns), Scaled(-1.0).means(members, [taken], []));
    Losses { total: critic.clone() + weighed(policy.clone(), alpha, unit), policy, critic }
}

impl Algorithm for Cql {
    fn update(&mut self, experience: &Experience, randoms: &mut [Random]) -> Vec<(&'static str, Tensor<1>)> {
        let batch = experience.sample(self.config.batch_size, randoms);
        let Losses { total, policy, critic } = match &self.critic {
            Critic::Continuous(parts) => self.continuous_losses(parts, &batch, randoms),
            Critic::Discrete(value) => {
                let (obs, later) = (batch.obs(), self.returns.next_obs(&batch));
                let values = [
                    value.forward(obs.clone()),
                    self.returns.td_target(&batch, self.returns.bounded(value.forward_averaged(later))),
                ];
                let logits = batch.among_allowed(self.actor.forward(obs));
                let actions = batch.actions();
                discrete_losses(logits, actions, values, &self.alpha, self.returns.step_size)
            }
        };
        let mut grads = total.backward();
        self.actor.update(&mut grads);
        match &mut self.critic {
            Critic::Continuous(parts) => parts.0.update(&mut grads),
            Critic::Discrete(value) => value.update(&mut grads),
        }
        vec![("policy_loss", policy.without_autodiff()), ("critic_loss", critic.without_autodiff())]
    }

    fn parts(&mut self) -> Option<Parts<'_>> {
        let critics = match &mut self.critic {
            Critic::Continuous(parts) => &mut parts.0.0[..],
            Critic::Discrete(value) => std::slice::from_mut(&mut **value),
        };
        Some(Parts {
            keys: &["lr", "alpha", "temperature"],
            learners: critics.iter_mut().chain([&mut self.actor]).collect(),
            numbers: vec![&mut self.alpha, &mut self.temperature],
        })
    }

    fn actor(&self) -> &Learner {
        &self.actor
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        match &mut self.critic {
            Critic::Continuous(parts) => parts.0.save_or_load(checkpoint),
            Critic::Discrete(value) => value.save_or_load("value", checkpoint),
        }?;
        self.actor.save_or_load("actor", checkpoint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, cpu, values};

    #[test]
    fn the_penalty_matches_a_hand_calculation() {
        // Two draws each. Row 1 has exp Q / density of 2 and 6, and row 2 of 1 and 1: (ln 4 - 1 + ln 1 + 2) / 2.
        let others = cpu(&[0.0, 0.0, 3f32.ln(), 200.0], 1);
        let log_densities = cpu(&[0.5f32.ln(), 0.0, 0.5f32.ln(), 200.0], 1);
        assert_close(&values(penalty(1, others, log_densities, cpu(&[1.0, -2.0], 1), 1.0)), &[1.193_147]);
        // Two critics in units of 2, with one draw of density 1: (3 - 1 + 4 - 1) / 2.
        assert_close(
            &values(penalty(1, cpu(&[6.0, 8.0], 2), cpu(&[0.0], 1), cpu(&[2.0, 2.0], 2), 2.0)),
            &[2.5],
        );
    }

    #[test]
    fn the_policy_loss_matches_a_hand_calculation() {
        let loss =
            policy_loss(cpu(&[3.0, 1.0], 1), cpu(&[-2.0, 4.0], 1), cpu(&[0.0, 0.25], 1), cpu(&[0.5], 1));
        assert_eq!(values(loss), [-1.375]);
    }

    #[test]
    fn the_discrete_loss_matches_a_hand_calculation() {
        // The logged action is ln 3 below the best, so Q = 2 - 0.5 ln 3 misses 1 by 0.450694.
        // Its probability is 1/4: 0.203125 + 2 × 0.25 × ln 4.
        let (logits, values_and_returns) = (cpu(&[0.0, 3f32.ln()], 2), [cpu(&[2.0], 1), cpu(&[1.0], 1)]);
        let losses = discrete_losses(logits, cpu(&[0.0], 1), values_and_returns, &cpu(&[2.0], 1), 0.5);
        assert_close(&values(losses.total), &[0.896_272]);
    }
}
