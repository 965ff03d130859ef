//! Decides which update's policy is delivered, so that training for too long does no harm.
//!
//! The measure is the squared error of the policy's action on validation episodes, weighted as the
//! algorithm weighs them. Those weights change as it learns, so the errors of the best policy so far
//! are kept step by step and weighed afresh for every comparison. An algorithm that does not
//! imitate has no such measure, and its latest policy is kept.

use std::ops::Range;

use crate::algo::{Aim, Algorithm, Experience};
use crate::error::Result;
use crate::kernel::Mlp;
use crate::kernel::distribution::log_sum_exp;
use crate::nn::{Head, read};
use crate::random::Random;
use crate::stats::{deviation, mean};

/// The most steps that an error is measured on.
const TRAINING_ROWS: usize = 1024;
const VALIDATION_ROWS: usize = 4096;

/// Fixed steps, ready for the network.
struct Probe {
    indices: Vec<u32>,
    obs: Vec<f32>,
    actions: Vec<f32>,
}

impl Probe {
    fn new(experience: &Experience, from: Range<usize>, most: usize, random: &mut Random) -> Self {
        let indices: Vec<_> = if from.len() > most {
            (0..most).map(|_| (from.start + random.below(from.len())) as u32).collect()
        } else {
            from.map(|index| index as u32).collect()
        };
        Self { obs: experience.obs_values(&indices), actions: experience.action_values(&indices), indices }
    }

    /// For choices this is the Brier score, and for amounts it is in standard units.
    fn errors(&self, head: Head, mlp: &Mlp, params: &[f32]) -> Vec<f32> {
        let error = |(outputs, action): (&[f32], &[f32])| match head {
            Head::Categorical(_) => {
                let total = log_sum_exp(outputs);
                outputs
                    .iter()
                    .enumerate()
                    .map(|(choice, logit)| {
                        ((logit - total).exp() - f32::from(choice == action[0] as usize)).powi(2)
                    })
                    .sum()
            }
            Head::Gaussian(width) => {
                outputs.iter().zip(action).map(|(mean, value)| (mean - value).powi(2)).sum::<f32>()
                    / width as f32
            }
        };
        mlp.forward(params, &self.obs)
            .chunks_exact(head.outputs())
            .zip(self.actions.chunks_exact(head.targets()))
            .map(error)
            .collect()
    }

    async fn weights(&self, algorithm: &mut dyn Algorithm, experience: &Experience) -> Result<Vec<f32>> {
        match algorithm.aim(experience, &self.indices) {
            Aim::Weighted(weights) => read(*weights).await,
            Aim::Copy | Aim::Reward => Ok(vec![1.0; self.indices.len()]),
        }
    }
}

fn weighted_mean(errors: &[f32], weights: &[f32]) -> f64 {
    let total: f64 =
        errors.iter().zip(weights).map(|(error, weight)| f64::from(*error) * f64::from(*weight)).sum();
    total / weights.iter().map(|weight| f64::from(*weight)).sum::<f64>()
}

/// Whether `errors` exceed `best` by more than the standard error of their difference.
fn is_clearly_worse(errors: &[f32], best: &[f32], weights: &[f32]) -> bool {
    let differences: Vec<_> = errors
        .iter()
        .zip(best)
        .zip(weights)
        .map(|((error, best), weight)| f64::from((error - best) * weight))
        .collect();
    mean(&differences) > deviation(&differences) / (differences.len() as f64).sqrt()
}

pub struct Keeper {
    training: Probe,
    validation: Option<Probe>,
    pub imitates: bool,
    /// The kept policy's update and parameters.
    pub step: u64,
    pub params: Vec<f32>,
    /// The best policy's error at each validation step; empty before the first policy is offered.
    errors: Vec<f32>,
}

impl Keeper {
    pub fn new(
        algorithm: &dyn Algorithm,
        experience: &Experience,
        params: Vec<f32>,
        random: &mut Random,
    ) -> Self {
        let held_back = experience.training..experience.steps.len();
        Self {
            training: Probe::new(experience, 0..experience.training, TRAINING_ROWS, random),
            validation: (!held_back.is_empty())
                .then(|| Probe::new(experience, held_back, VALIDATION_ROWS, random)),
            imitates: !matches!(algorithm.aim(experience, &[0]), Aim::Reward),
            step: 0,
            params,
            errors: Vec::new(),
        }
    }

    /// Keeps `params` unless they are clearly worse than the best so far. Gives their training and validation errors.
    pub async fn offer(
        &mut self,
        step: u64,
        params: Vec<f32>,
        algorithm: &mut dyn Algorithm,
        experience: &Experience,
    ) -> Result<(f64, Option<f64>)> {
        let mlp = algorithm.actor().mlp.clone();
        let weights = self.training.weights(algorithm, experience).await?;
        let training = weighted_mean(&self.training.errors(experience.head, &mlp, &params), &weights);
        let Some(probe) = &self.validation else {
            (self.step, self.params) = (step, params);
            return Ok((training, None));
        };
        let (errors, weights) =
            (probe.errors(experience.head, &mlp, &params), probe.weights(algorithm, experience).await?);
        let validation = weighted_mean(&errors, &weights);
        let is_best = self.errors.is_empty() || validation <= weighted_mean(&self.errors, &weights);
        if !self.imitates || is_best || !is_clearly_worse(&errors, &self.errors, &weights) {
            (self.step, self.params) = (step, params);
        }
        if is_best {
            self.errors = errors;
        }
        Ok((training, Some(validation)))
    }
}
