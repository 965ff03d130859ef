//! Decides which update's policy is delivered, so that training for too long does no harm.
//!
//! The measure is the squared error of the policy's action on validation episodes, weighted as the
//! algorithm weighs them. Those weights change as it learns, so the errors of the best policy so far
//! are kept step by step and weighed afresh for every comparison. An algorithm that does not
//! imitate has no such measure, and its latest policy is kept.

use std::ops::Range;

use offbeat_learn::algo::{Algorithm, Batch, Experience};
use offbeat_learn::nn::read;
use offbeat_policy::FORBIDDEN;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::kernel::Mlp;
use offbeat_policy::kernel::distribution::log_sum_exp;
use offbeat_policy::random::Random;
use offbeat_policy::stats::{mean, std_dev};

/// The most steps that an error is measured on.
const TRAINING_ROWS: usize = 1024;
const VALIDATION_ROWS: usize = 4096;

/// Fixed steps, ready for the network.
struct FixedBatch {
    indices: Vec<u32>,
    obs: Vec<f32>,
    actions: Vec<f32>,
}

impl FixedBatch {
    fn new(experience: &Experience, from: Range<usize>, most: usize, random: &mut Random) -> Self {
        let indices: Vec<_> = if from.len() > most {
            (0..most).map(|_| (from.start + random.below(from.len())) as u32).collect()
        } else {
            from.map(|index| index as u32).collect()
        };
        Self { obs: experience.obs_values(&indices), actions: experience.action_values(&indices), indices }
    }

    /// For choices this is the Brier score, and for amounts it is in standard units.
    fn errors(&self, experience: &Experience, mlp: &Mlp, params: &[f32]) -> Vec<f32> {
        let (head, mut outputs) = (experience.head, mlp.forward(params, &self.obs));
        experience.forbid(&self.indices, &mut outputs, FORBIDDEN);
        let error = |(outputs, action): (&[f32], &[f32])| {
            let ((chosen, amounts), logits) = (head.parts(action), &outputs[..head.choices]);
            let total = if logits.is_empty() { 0.0 } else { log_sum_exp(logits) };
            let miss = |(choice, logit): (usize, &f32)| (logit - total).exp() - f32::from(choice == chosen);
            let misses =
                outputs[head.amounts_of(chosen)].iter().zip(amounts).map(|(mean, value)| mean - value);
            logits.iter().enumerate().map(miss).map(|miss| miss * miss).sum::<f32>()
                + misses.map(|miss| miss * miss).sum::<f32>() / head.amounts.max(1) as f32
        };
        outputs
            .chunks_exact(head.outputs())
            .zip(self.actions.chunks_exact(head.targets()))
            .map(error)
            .collect()
    }

    async fn weights(&self, algorithm: &mut dyn Algorithm, experience: &Experience) -> Result<Vec<f32>> {
        match algorithm.weights(&Batch::new(experience, self.indices.clone())) {
            Some(weights) => read(weights).await,
            None => Ok(vec![1.0; self.indices.len()]),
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
    mean(&differences) > std_dev(&differences) / (differences.len() as f64).sqrt()
}

pub struct BestPolicy {
    training: FixedBatch,
    validation: Option<FixedBatch>,
    pub imitates: bool,
    /// The kept policy's update and parameters.
    pub step: u64,
    pub params: Vec<f32>,
    /// The best policy's error at each validation step; empty before the first policy is offered.
    errors: Vec<f32>,
}

impl BestPolicy {
    pub fn new(
        algorithm: &dyn Algorithm,
        experience: &Experience,
        params: Vec<f32>,
        random: &mut Random,
    ) -> Self {
        let held_back = experience.training..experience.size();
        Self {
            training: FixedBatch::new(experience, 0..experience.training, TRAINING_ROWS, random),
            validation: (!held_back.is_empty())
                .then(|| FixedBatch::new(experience, held_back, VALIDATION_ROWS, random)),
            imitates: algorithm.imitates(),
            step: 0,
            params,
            errors: Vec::new(),
        }
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        checkpoint.value("step", &mut self.step)?;
        checkpoint.fixed("params", &mut self.params)?;
        checkpoint.numbers("errors", &mut self.errors)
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
        let training = weighted_mean(&self.training.errors(experience, &mlp, &params), &weights);
        let Some(batch) = &self.validation else {
            (self.step, self.params) = (step, params);
            return Ok((training, None));
        };
        let (errors, weights) =
            (batch.errors(experience, &mlp, &params), batch.weights(algorithm, experience).await?);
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
