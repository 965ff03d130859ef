//! Adam, gradient clipping and averaging, as one pass over flat parameters.

use fearless_simd::dispatch;

use super::matrix::LANES;
use super::parallel::{share, threads};
use super::{flush_tiny, level, total};

/// The decay of Adam's mean and of its mean square.
pub const BETAS: [f32; 2] = [0.9, 0.999];
/// Added to the root of the mean square.
pub const EPSILON: f32 = 1e-8;
/// Gradients are scaled down to this length, so that one odd batch cannot undo the rest.
pub const CLIP: f32 = 10.0;
/// The share of the way that the average moves to the parameters at each update.
const AVERAGING: f32 = 0.01;
/// One parameter takes about as long as this many multiplications in a layer.
const WORK: usize = 50;

/// At first the average follows closely, so that it soon forgets the random start.
pub fn averaging(updates: u64) -> f32 {
    AVERAGING.max(10.0 / (9.0 + updates as f32))
}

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

/// Changes the parameters, the mean, the mean square and the average. That last moves the share `tau` of the
/// way to the parameters.
pub fn adam(step: AdamStep, tau: f32, state: [&mut [f32]; 4], grads: &[f32]) {
    let level = level();
    let length = dispatch!(level, _simd => total(grads, |grad| grad * grad)).sqrt();
    let shrink = step.clip / length.max(step.clip);
    let work = grads.len().saturating_mul(WORK);
    let size = grads.len().div_ceil(threads(work)).next_multiple_of(LANES);
    let mut pieces = state.map(|values| values.chunks_mut(size));
    let pieces =
        grads.chunks(size).map(|grads| (pieces.each_mut().map(|own| own.next().unwrap_or_default()), grads));
    share(work, pieces, |(state, grads)| {
        dispatch!(level, _simd => adam_pass(step, [shrink, tau], state, grads));
    });
}

#[inline(always)]
fn adam_pass(step: AdamStep, [shrink, tau]: [f32; 2], state: [&mut [f32]; 4], grads: &[f32]) {
    let [params, means, squares, averages] = state;
    let state = params.iter_mut().zip(means).zip(squares).zip(averages);
    for ((((param, mean), square), average), grad) in state.zip(grads) {
        let grad = grad * shrink;
        *mean = flush_tiny(BETAS[0] * *mean + (1.0 - BETAS[0]) * grad);
        *square = flush_tiny(BETAS[1] * *square + (1.0 - BETAS[1]) * grad * grad);
        *param -= step.rate * *mean / (square.sqrt() * step.correction + EPSILON);
        *average += tau * (*param - *average);
    }
}
