//! Continuous actions on tensors, in standard units: their limits, random draws, and distances.

use std::ops::Range;

use offbeat_policy::kernel::distribution::LOG_ROOT_TWO_PI;
use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;

use super::Experience;
use crate::nn::{Device, Formula, Real, SquaredError, Tensor, draw_for_each, log_std, log_stds, matrix};

/// The spread's share of the policy's loss. It is small, so that it leaves the hidden layers to the action.
const SPREAD_WEIGHT: f32 = 0.01;

pub struct Amounts {
    pub width: usize,
    /// The middle of each action's limits and half the distance between them, `[1, width]`.
    middle: Tensor<2>,
    half: Tensor<2>,
    /// The logarithm of the volume within the limits.
    pub log_volume: f64,
    device: Device,
}

#[derive(Clone, Copy, Debug)]
struct Clipped;

impl Formula<1, 2> for Clipped {
    fn of<R: Real>(self, [action]: [R; 1], [middle, half]: [R; 2]) -> R {
        ((action - middle.clone()) / half.clone()).clamp(-1.0, 1.0) * half + middle
    }
}

impl Amounts {
    /// `None` if the actions hold a choice.
    pub fn of(experience: &Experience) -> Option<Self> {
        let ActionSpace::Continuous { low, high } = &experience.interface.actions else { return None };
        let scaler = &experience.interface.action_scaler;
        let limits = (0..low.len()).map(|index| [low, high].map(|limit| scaler.scale(index, limit[index])));
        Some(Self::new(&limits.collect::<Vec<_>>(), &experience.device))
    }

    pub fn new(limits: &[[f32; 2]], device: &Device) -> Self {
        // An action that never varied has no room at all, and still must not divide by zero.
        let (middle, half): (_, Vec<_>) =
            limits.iter().map(|[low, high]| ((low + high) / 2.0, ((high - low) / 2.0).max(1e-3))).unzip();
        let (width, log_volume) = (limits.len(), half.iter().map(|half| f64::from(2.0 * half).ln()).sum());
        let [middle, half] = [middle, half].map(|values| matrix(values, width, device));
        Self { width, middle, half, log_volume, device: device.clone() }
    }

    /// Cuts actions to the limits, as the policy does when it acts.
    pub fn clip(&self, actions: Tensor<2>) -> Tensor<2> {
        Clipped.each([actions], [self.middle.clone(), self.half.clone()])
    }

    /// From -1 and 1 to the limits.
    pub fn stretch(&self, shares: Tensor<2>) -> Tensor<2> {
        shares * self.half.clone() + self.middle.clone()
    }

    /// The means among a policy network's outputs.
    pub fn means(&self, outputs: Tensor<2>) -> Tensor<2> {
        outputs.narrow(1, 0, self.width)
    }

    /// Actions from the rows of a Gaussian policy's `outputs`, so many `times` over, and their log densities before they
    /// were cut to the limits.
    pub fn sample(&self, outputs: Tensor<2>, times: usize, randoms: &mut [Random]) -> (Tensor<2>, Tensor<2>) {
        let (noise, log_stds) =
            (self.draws(times * outputs.dims()[0], randoms, Random::normal), log_stds(outputs.clone()));
        let [means, stds, log_stds] = [self.means(outputs), log_stds.clone().exp(), log_stds]
            .map(|part| if times > 1 { part.repeat_dim(0, times) } else { part });
        let actions = self.clip(means + stds * noise.clone());
        (actions, (noise.square() * -0.5 - LOG_ROOT_TWO_PI - log_stds).sum_dim(1))
    }

    /// `[rows, width]` of what `draw` gives. Each member's rows come from its own generator.
    pub fn draws(&self, rows: usize, randoms: &mut [Random], draw: impl Fn(&mut Random) -> f64) -> Tensor<2> {
        let count = rows / randoms.len() * self.width;
        let values =
            draw_for_each(randoms, self.width, |random| (0..count).map(|_| draw(random) as f32).collect());
        matrix(values, self.width, &self.device)
    }
}

/// The mean squared difference, `[rows, 1]`.
pub fn distance(actions: Tensor<2>, logged: Tensor<2>) -> Tensor<2> {
    SquaredError.each([actions], [logged]).mean_dim(1)
}

/// Fits the spreads among `outputs` to the logged actions around the means, and leaves those alone.
pub fn spread_loss(members: usize, outputs: Tensor<2>, logged: Tensor<2>) -> Tensor<1> {
    SpreadLoss(logged.dims()[1]).means(members, [outputs.clone()], [outputs, logged])
}

/// That, and the mean of the distances with a weight for each row.
pub fn weighted_loss(members: usize, outputs: Tensor<2>, logged: Tensor<2>, weights: Tensor<2>) -> Tensor<1> {
    WeightedLoss(logged.dims()[1]).means(members, [outputs.clone(), outputs], [logged, weights])
}

/// Holds the number of amounts.
#[derive(Clone, Copy, Debug)]
struct SpreadLoss(usize);

impl Formula<1, 2> for SpreadLoss {
    fn of<R: Real>(self, [raw]: [R; 1], [mean, logged]: [R; 2]) -> R {
        let log_std = log_std(raw);
        let z = (mean - logged) * (-log_std.clone()).exp();
        (z.square() * 0.5 + log_std + LOG_ROOT_TWO_PI) * (SPREAD_WEIGHT * self.0 as f32)
    }

    fn columns(self, input: usize, width: usize) -> Range<usize> {
        // The outputs hold the means, and then the raw spreads.
        if input == 0 { self.0..width } else { 0..self.0 }
    }
}

#[derive(Clone, Copy, Debug)]
struct WeightedLoss(usize);

impl Formula<2, 2> for WeightedLoss {
    fn of<R: Real>(self, [mean, raw]: [R; 2], [logged, weight]: [R; 2]) -> R {
        (mean.clone() - logged.clone()).square() * weight
            + SpreadLoss(self.0).of([raw], [mean.fixed(), logged])
    }

    fn columns(self, input: usize, width: usize) -> Range<usize> {
        match input {
            0 => 0..self.0,
            1 => self.0..width,
            _ => 0..width,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::testing::{assert_close, cpu, values};
    use crate::nn::{Distribution, Head};

    #[test]
    fn each_action_is_cut_to_its_own_limits() {
        let amounts = Amounts::new(&[[-1.0, 3.0], [0.0, 0.5]], &Device::flex());
        assert_close(&values(amounts.clip(cpu(&[5.0, 0.2, -0.5, -4.0], 2))), &[3.0, 0.2, -0.5, 0.0]);
        assert_close(&[amounts.log_volume as f32], &[2f32.ln()]);
    }

    #[test]
    fn a_draw_has_its_gaussian_density() {
        let (amounts, outputs) =
            (Amounts::new(&[[-50.0, 50.0]; 2], &Device::flex()), cpu(&[1.0, -2.0, 0.5, -1.0], 4));
        let (actions, log_density) = amounts.sample(outputs.clone(), 3, &mut [Random::new(1, "test")]);
        assert_close(
            &values(log_density),
            &values(Head::gaussian(2).log_prob(outputs.repeat_dim(0, 3), actions)),
        );
    }

    #[test]
    fn fitting_the_spread_does_not_move_the_action() {
        let outputs = cpu(&[0.0, 0.0], 2).autodiff().require_grad();
        let grads = spread_loss(1, outputs.clone(), cpu(&[3.0], 1)).backward();
        let slopes = values(outputs.grad(&grads).unwrap());
        assert!(slopes[0] == 0.0 && slopes[1] < 0.0, "{slopes:?}");
    }
}
