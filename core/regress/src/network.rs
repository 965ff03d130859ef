//! A small ReLU network, stopped where its validation loss is least.

use offbeat_policy::kernel::distribution::log_sum_exp;
use offbeat_policy::kernel::fit::CpuLearner;
use offbeat_policy::kernel::initial::initial_params;
use offbeat_policy::kernel::{Mlp, exp};
use offbeat_policy::random::Random;
use offbeat_policy::task::Budget;

use crate::linear::Linear;
use crate::loss::{Loss, Sample};
use crate::model::{Member, Model};
use crate::path::Path;

/// The loss is checked so many times at most, on so many rows of each validation sample.
const CHECKS: usize = 12;
const CHECKED_ROWS: usize = 3000;
/// It stops after so many checks without a new best.
const PATIENCE: usize = 3;

#[derive(Clone)]
pub struct Network {
    pub hidden: Vec<usize>,
    pub lr: f32,
    pub batch_size: usize,
    /// The most that are made. A small sample gets fewer.
    pub updates: usize,
    pub seed: u64,
}

/// Turns the outputs for some `rows` into the derivatives of their mean loss.
fn derivatives(sample: &Sample, rows: &[usize], bias: &[f32], mut outputs: Vec<f32>) -> Vec<f32> {
    let share = 1.0 / rows.len() as f32;
    for (&row, own) in rows.iter().zip(outputs.chunks_exact_mut(sample.outputs)) {
        own.iter_mut().zip(bias).for_each(|(own, bias)| *own += bias);
        match &sample.loss {
            Loss::Squares { targets, .. } => {
                let residual = sample.residual(row, targets, own);
                own.fill(0.0);
                sample
                    .terms(row)
                    .iter()
                    .for_each(|(output, factor)| own[*output as usize] = -share * residual * factor);
            }
            Loss::CrossEntropy { classes } => {
                let total = log_sum_exp(own);
                own.iter_mut().for_each(|logit| *logit = share * exp(*logit - total));
                own[usize::from(classes[row])] -= share;
            }
        }
    }
    outputs
}

/// The stages are a constant, and that plus the network.
pub async fn network(sample: &Sample, validation: &[Sample], settings: &Network, budget: &Budget) -> Path {
    let (mut constant, mut path) = (Linear::new(sample), Path::default());
    constant.fit(&[], budget).await;
    let (x, start, columns) = (&sample.x, constant.model, sample.x.columns());
    path.noise = constant.dispersion * constant.design_effect;
    path.push(start.clone(), validation);
    let inputs @ 1.. = columns.iter().map(|column| x.binning.columns[*column].features().len()).sum() else {
        return path;
    };
    let (mlp, random) =
        (Mlp::new(inputs, &settings.hidden, sample.outputs), &mut Random::new(settings.seed, "network"));
    let mut learner = CpuLearner::new(mlp.clone(), initial_params(&mlp, random), settings.lr);
    let updates = settings.updates.min(400 + 2 * x.rows / settings.batch_size);
    let (mut best, mut scaled) = ((f64::INFINITY, 0, start.clone()), Vec::new());
    for update in 1..=updates {
        let rows: Vec<_> = (0..settings.batch_size).map(|_| random.below(x.rows)).collect();
        scaled.clear();
        rows.iter().for_each(|row| x.extend_scaled(*row, &columns, &mut scaled));
        learner.update(&scaled, |outputs| derivatives(sample, &rows, &start.bias, outputs));
        budget.spend(1).await;
        let check = update * CHECKS / updates;
        if check > (update - 1) * CHECKS / updates {
            let member =
                Member { columns: columns.clone(), mlp: mlp.clone(), params: learner.average.clone() };
            let model = Model { networks: vec![member], ..start.clone() };
            let loss: f64 = validation.iter().map(|own| own.loss_of(&model, CHECKED_ROWS)).sum();
            if loss < best.0 {
                best = (loss, check, model);
            } else if check >= best.1 + PATIENCE {
                break;
            }
        }
    }
    path.push(best.2, validation);
    path
}
