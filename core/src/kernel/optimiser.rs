//! Adam, gradient clipping and averaging, each as one pass over flat parameters.

use fearless_simd::{Level, dispatch};

use super::flush_tiny;
use super::planes::LANES;

/// The decay of Adam's mean and of its mean square.
pub const BETAS: [f32; 2] = [0.9, 0.999];
/// Added to the root of the mean square.
pub const EPSILON: f32 = 1e-8;

/// The numbers of one Adam update that are the same for every parameter.
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    /// The learning rate over the bias correction of the mean.
    pub rate: f32,
    /// One over the root of the bias correction of the mean square.
    pub correction: f32,
    /// A longer gradient is scaled down to this length.
    pub clip: f32,
}

impl AdamStep {
    /// For update number `count`, from 1.
    pub fn new(lr: f32, clip: f32, count: u64) -> Self {
        let [mean, square] = BETAS.map(|beta| 1.0 - f64::from(beta).powf(count as f64));
        Self { rate: lr / mean as f32, correction: square.sqrt().recip() as f32, clip }
    }
}

pub fn adam(step: AdamStep, params: &mut [f32], mean: &mut [f32], square: &mut [f32], grads: &[f32]) {
    dispatch!(Level::new(), _simd => adam_pass(step, params, mean, square, grads));
}

#[inline(always)]
fn adam_pass(step: AdamStep, params: &mut [f32], mean: &mut [f32], square: &mut [f32], grads: &[f32]) {
    let shrink = step.clip / length(grads).max(step.clip);
    for (((param, mean), square), grad) in params.iter_mut().zip(mean).zip(square).zip(grads) {
        let grad = grad * shrink;
        *mean = flush_tiny(BETAS[0] * *mean + (1.0 - BETAS[0]) * grad);
        *square = flush_tiny(BETAS[1] * *square + (1.0 - BETAS[1]) * grad * grad);
        *param -= step.rate * *mean / (square.sqrt() * step.correction + EPSILON);
    }
}

#[inline(always)]
fn length(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        for (sum, value) in sums.iter_mut().zip(chunk) {
            *sum += value * value;
        }
    }
    (sums.iter().sum::<f32>() + rest.iter().map(|value| value * value).sum::<f32>()).sqrt()
}

/// Moves `average` the share `rate` of the way to `values`.
pub fn blend(average: &mut [f32], values: &[f32], rate: f32) {
    dispatch!(Level::new(), _simd => {
        for (average, value) in average.iter_mut().zip(values) {
            *average += rate * (value - *average);
        }
    });
}
