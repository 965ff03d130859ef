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

use serde::{Deserialize, Serialize};

use super::replaying::{ReplayConfig, Replaying};
use super::student::span;
use super::temperature::Temperature;
use super::{Method, OnlineConfig, Pending, Step, Student, positive, unsuited};
use crate::algo::critics::{Critics, critic_loss};
use crate::algo::{ModelConfig, within};
use crate::error::Result;
use crate::kernel::distribution::log_spread;
use crate::nn::{Formula, Learner, Real, SquaredError, Squash, Tensor, log_spreads};
use crate::policy::{Policy, Scaler};
use crate::space::ActionSpace;
use crate::state::Vault;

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

pub fn replay_defaults() -> ReplayConfig {
    ReplayConfig::default()
}

impl SacConfig {
    pub fn validated(self) -> Result<Self> {
        self.actor_lr.map(|lr| positive(lr, "actor_lr")).transpose()?;
        self.critic_lr.map(|lr| positive(lr, "critic_lr")).transpose()?;
        self.temperature_lr.map(|lr| within(lr, 0.0, 1.0, "temperature_lr")).transpose()?;
        self.target_entropy.map(|entropy| within(entropy, -1e6, 1e6, "target_entropy")).transpose()?;
        within(self.initial_temperature, 1e-6, 1e6, "initial_temperature")?;
        Ok(self)
    }
}

pub struct Sac {
    config: SacConfig,
    replaying: Replaying,
    amounts: usize,
    actor: Learner,
    critics: Critics,
    temperature: Temperature,
}

/// Minus the value of an action with its entropy bonus.
#[derive(Clone, Copy, Debug)]
struct SoftCost;

impl Formula<2, 1> for SoftCost {
    fn of<R: Real>(self, [value, log_prob]: [R; 2], [temperature]: [R; 1]) -> R {
        log_prob * temperature - value
    }
}

/// A policy's amounts for rows of raw observations, from -1 to 1.
fn amounts_of<T: Copy + Into<f64>>(policy: &Policy, obs: &[T], scaler: &Scaler) -> Vec<f32> {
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
        student: &mut Student,
        teacher: Option<Policy>,
    ) -> Result<Self> {
        if !matches!(student.policy.action_space(), ActionSpace::Continuous { .. }) {
            return Err(unsuited(
                student,
                "sac needs actions that are amounts",
                "ppo, or dqn for one choice",
            ));
        }
        let interface = &mut student.policy.interface;
        (interface.squashed, interface.action_scaler) = (true, span(&interface.actions));
        let amounts = student.target_width();
        let inputs = student.policy.mlp.inputs() + amounts;
        Ok(Self {
            replaying: Replaying::new(replay, student, teacher)?,
            amounts,
            actor: student.learner(),
            critics: Critics::sized(model, inputs, 0.0, &mut student.random, &student.device),
            temperature: Temperature::new(config.initial_temperature, &student.device),
            config,
        })
    }

    fn draw(&self, outputs: Tensor<2>, student: &mut Student) -> [Tensor<2>; 2] {
        let noise = (0..outputs.dims()[0] * self.amounts).map(|_| student.random.normal() as f32).collect();
        Squash(self.amounts).draw(outputs, student.matrix(noise, self.amounts))
    }

    fn tune_temperature(&mut self, log_probs: Tensor<2>, student: &mut Student) {
        let target = self.config.target_entropy.unwrap_or(-(self.amounts as f64));
        let entropy = -log_probs.without_autodiff().mean();
        self.temperature
            .update(entropy.clone() - target, self.replaying.stride(self.config.temperature_lr, student));
        student.losses.add("entropy", entropy);
    }

    async fn update(&mut self, student: &mut Student) -> Result<()> {
        let (batch, temperature) = (self.replaying.draw(student), self.temperature.value());
        let (obs, later_obs) = (student.input(batch.obs.clone()), student.input(batch.later_obs.clone()));
        let given = [temperature.clone().unsqueeze()];

        let [later_actions, later_log_probs] =
            self.draw(self.actor.forward_frozen(later_obs.clone()), student);
        let later = [self.critics.target(later_obs, later_actions), later_log_probs];
        let returns = batch.returns(-SoftCost.each(later, given.clone()), student);
        let values = self.critics.both(obs.clone(), student.matrix(batch.targets.clone(), self.amounts));
        let critic_loss = match batch.weights.is_empty() {
            true => critic_loss(values.clone(), returns.clone()),
            false => batch.mean(SquaredError.each([values.clone()], [returns.clone()]), student),
        };

        let outputs = self.actor.forward(obs.clone());
        let policy_loss = if let Some(teacher) = &self.replaying.teacher {
            let taught = amounts_of(teacher, &batch.obs, &student.policy.interface.action_scaler);
            let taught = student.matrix(taught, self.amounts) * 0.99;
            let spread_errors = log_spreads(outputs.clone()) - CAUTIOUS_SPREAD.ln();
            ((outputs.narrow(1, 0, self.amounts).tanh() - taught).square() + spread_errors.square() * 0.1)
                .mean()
        } else {
            let [actions, log_probs] = self.draw(outputs, student);
            self.tune_temperature(log_probs.clone(), student);
            SoftCost.mean([self.critics.frozen(obs, actions), log_probs], given)
        };

        let mut grads = (critic_loss.clone() + policy_loss.clone()).backward();
        self.critics.update_by(&mut grads, self.replaying.stride(self.config.critic_lr, student));
        self.actor.update_by(&mut grads, self.replaying.stride(self.config.actor_lr, student));
        student.losses.add("critic_loss", critic_loss);
        student.losses.add("policy_loss", policy_loss);
        student.losses.replace("temperature", temperature);
        let errors = || SquaredError.each([values.without_autodiff()], [returns]).mean_dim(1).sqrt();
        self.replaying.prioritize(&batch, errors).await
    }
}

impl Method for Sac {
    fn act(&mut self, student: &mut Student, obs: &[f64], targets: &mut Vec<f32>) -> Result<()> {
        if let Some(teacher) = self.replaying.teacher.as_ref().filter(|_| student.updates == 0) {
            let taught = amounts_of(teacher, obs, &student.policy.interface.action_scaler).into_iter();
            targets.extend(
                taught.map(|amount| {
                    (amount + CAUTIOUS_SPREAD * student.random.normal() as f32).clamp(-1.0, 1.0)
                }),
            );
        } else if self.replaying.is_warming_up() {
            let count = obs.len() / student.policy.mlp.inputs() * self.amounts;
            targets.extend((0..count).map(|_| student.random.uniform(-1.0, 1.0) as f32));
        } else {
            for row in student.outputs(obs)?.chunks_exact(2 * self.amounts) {
                let draw = |(mean, raw): (&f32, &f32)| {
                    (mean + log_spread(*raw).exp() * student.random.normal() as f32).tanh()
                };
                targets.extend(row.iter().zip(&row[self.amounts..]).map(draw));
            }
        }
        Ok(())
    }

    fn observe(&mut self, _: &mut Student, step: Step) -> Result<()> {
        self.replaying.add(step);
        Ok(())
    }

    fn learn<'a>(&'a mut self, student: &'a mut Student, steps: u64) -> Pending<'a> {
        Box::pin(async move {
            let due = self.replaying.due(steps, student);
            for _ in 0..due {
                self.update(student).await?;
            }
            if due > 0 { student.adopt(&self.actor).await } else { Ok(()) }
        })
    }

    fn keep(&mut self, vault: &mut Vault) -> Result<()> {
        self.actor.keep("actor", vault)?;
        self.critics.keep(vault)?;
        self.temperature.keep(vault)?;
        self.replaying.keep(vault)
    }

    fn cut_streams(&mut self) {
        self.replaying.replay.cut_streams();
    }

    fn configure(&mut self, config: &OnlineConfig) {
        if let OnlineConfig::Sac(own, replay) = config.clone() {
            (self.config, self.replaying.config) = (own, replay);
        }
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
        let returns = -SoftCost.each(own.clone(), temperature.clone());
        assert_close(&values(returns.clone()), &[5.0, 0.5]);
        assert_close(&values(SoftCost.mean(own, temperature)), &[-2.75]);
        // Errors of -1 and -3, and of 0.5 and 1.5.
        assert_close(&values(critic_loss(cpu(&[4.0, 2.0, 1.0, 2.0], 2), returns)), &[3.125]);
    }
}
