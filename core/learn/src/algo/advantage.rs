//! Measures advantages against their own usual size, so that a setting means the same on every log.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;

use crate::nn::{Device, Formula, Real, Tensor, per_member, save_or_load};

/// The share of the way that a norm moves at each update, unless a job sets it.
pub const RATE: f64 = 0.01;

/// c, the root of a running mean of squared advantages.
pub struct AdvantageNorm {
    /// `[members, 1]`.
    pub squared: Tensor<2>,
    rate: f64,
}

impl AdvantageNorm {
    pub fn new(squared: f64, rate: f64, device: &Device) -> Self {
        Self { squared: per_member(squared.min(1e30), device), rate }
    }

    /// Takes in each member's mean squared advantage.
    pub fn update(&mut self, squared: Tensor<1>) {
        self.squared =
            MovingAverage(self.rate as f32).each([], [self.squared.clone(), squared.unsqueeze_dim(1)]);
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        save_or_load(checkpoint, "norm", &mut self.squared)
    }

    /// c, `[members, 1]`.
    pub fn size(&self) -> Tensor<2> {
        root(self.squared.clone())
    }
}

fn root<R: Real>(squared: R) -> R {
    squared.sqrt() + 1e-8
}

/// Holds the rate.
#[derive(Clone, Copy, Debug)]
struct MovingAverage(f32);

impl Formula<0, 2> for MovingAverage {
    fn of<R: Real>(self, _: [R; 0], [before, now]: [R; 2]) -> R {
        before * (1.0 - self.0) + now * self.0
    }
}

#[derive(Clone, Copy, Debug)]
struct Weight {
    log_most: f32,
}

impl Formula<0, 3> for Weight {
    fn of<R: Real>(self, _: [R; 0], [advantage, squared, beta]: [R; 3]) -> R {
        (advantage * beta / root(squared)).clamp(-30.0, self.log_most).exp()
    }
}

/// min(exp(`beta` × advantage / c), `max_weight`) for `advantages` `[rows, 1]`.
pub fn weights(advantages: Tensor<2>, norm: &AdvantageNorm, beta: &Tensor<2>, max_weight: f64) -> Tensor<2> {
    Weight { log_most: max_weight.ln() as f32 }.each([], [advantages, norm.squared.clone(), beta.clone()])
}

/// The loss of a score that is to be high.
#[derive(Clone, Copy, Debug)]
pub struct Weighted;

impl Formula<1, 1> for Weighted {
    fn of<R: Real>(self, [score]: [R; 1], [weight]: [R; 1]) -> R {
        -(score * weight)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, cpu, values};

    #[test]
    fn weights_are_capped_and_beta_zero_is_plain_cloning() {
        let norm = AdvantageNorm::new(1.0, RATE, &Device::flex());
        let with = |beta| values(weights(cpu(&[1e6, 0.0], 1), &norm, &cpu(&[beta], 1), 20.0));
        assert_close(&with(1.0), &[20.0, 1.0]);
        assert_eq!(with(0.0), [1.0, 1.0]);
    }
}
