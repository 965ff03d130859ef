//! The log-probability of targets under a network's outputs.

use burn::tensor::{Tensor, activation};

use super::fused::{self, Kernel};
use crate::kernel::append;
use crate::kernel::distribution::{
    LOG_ROOT_TWO_PI, LOG_SPREAD_MIN, LOG_SPREAD_RANGE, LOG_SPREAD_SHIFT, gaussian, most_likely,
};
use crate::space::ActionSpace;

/// The distribution that a network's outputs describe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Head {
    /// Logits of this many choices. A target is one column that holds the index of the choice.
    Categorical(usize),
    /// Means and then raw spreads of this many independent numbers.
    Gaussian(usize),
}

impl Head {
    pub fn of(actions: &ActionSpace) -> Self {
        match actions {
            ActionSpace::Discrete { codes } => Self::Categorical(codes.len()),
            ActionSpace::Continuous { low, .. } => Self::Gaussian(low.len()),
        }
    }

    pub fn outputs(self) -> usize {
        match self {
            Self::Categorical(choices) => choices,
            Self::Gaussian(width) => 2 * width,
        }
    }

    pub fn targets(self) -> usize {
        match self {
            Self::Categorical(_) => 1,
            Self::Gaussian(width) => width,
        }
    }

    /// The columns that a target takes as a network's input: a choice has one for each code.
    pub fn inputs(self) -> usize {
        match self {
            Self::Categorical(width) | Self::Gaussian(width) => width,
        }
    }

    /// Rows of `obs_width` observations and of targets, side by side as a network's inputs.
    pub fn beside(self, obs: &[f32], obs_width: usize, targets: &[f32]) -> Vec<f32> {
        let mut inputs = Vec::with_capacity(obs.len() / obs_width * (obs_width + self.inputs()));
        for (obs, target) in obs.chunks_exact(obs_width).zip(targets.chunks_exact(self.targets())) {
            append(&mut inputs, obs);
            match self {
                Self::Categorical(choices) => {
                    inputs.extend((0..choices).map(|choice| f32::from(choice == target[0] as usize)))
                }
                Self::Gaussian(_) => append(&mut inputs, target),
            }
        }
        inputs
    }

    /// One log-probability per row, `[rows, 1]`. No gradient flows into `targets`.
    pub fn log_prob(self, outputs: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
        let targets = targets.without_autodiff();
        if fused::on_cpu(&outputs) {
            fused::apply(self, outputs, targets)
        } else {
            self.plain(outputs, targets)
        }
    }

    fn plain(self, outputs: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Categorical(_) => activation::log_softmax(outputs, 1).gather(1, targets.int()),
            Self::Gaussian(width) => {
                let log_spreads = log_spreads(outputs.clone());
                let z = (outputs.narrow(1, 0, width) - targets) / log_spreads.clone().exp();
                (z.square() * -0.5 - log_spreads - LOG_ROOT_TWO_PI).sum_dim(1)
            }
        }
    }

    /// The log-probability of one row, with its derivative by each output written to `slopes`.
    pub fn row(self, outputs: &[f32], target: &[f32], slopes: &mut [f32]) -> f32 {
        match self {
            Self::Categorical(_) => {
                let (top, chosen) = (outputs[most_likely(outputs)], target[0] as usize);
                let mut total = 0.0;
                for (slope, &logit) in slopes.iter_mut().zip(outputs) {
                    *slope = (logit - top).max(-60.0).exp();
                    total += *slope;
                }
                slopes.iter_mut().for_each(|slope| *slope /= -total);
                slopes[chosen] += 1.0;
                outputs[chosen] - top - f32::ln(total)
            }
            Self::Gaussian(width) => (0..width)
                .map(|i| {
                    let log_density;
                    [log_density, slopes[i], slopes[width + i]] =
                        gaussian(outputs[i], outputs[width + i], target[i]);
                    log_density
                })
                .sum(),
        }
    }
}

/// The log spreads `[rows, width]` of Gaussian outputs `[rows, 2 * width]`.
pub fn log_spreads(outputs: Tensor<2>) -> Tensor<2> {
    let width = outputs.dims()[1] / 2;
    activation::sigmoid(outputs.narrow(1, width, width) + LOG_SPREAD_SHIFT) * LOG_SPREAD_RANGE
        + LOG_SPREAD_MIN
}

impl Kernel for Head {
    type Saved = Vec<f32>;

    fn forward(&self, [outputs, targets]: [&[f32]; 2]) -> (Vec<f32>, usize, Vec<f32>) {
        let mut slopes = vec![0.0; outputs.len()];
        let rows = outputs.chunks_exact(self.outputs()).zip(targets.chunks_exact(self.targets()));
        let log_probs = rows
            .zip(slopes.chunks_exact_mut(self.outputs()))
            .map(|((outputs, target), slopes)| self.row(outputs, target, slopes))
            .collect();
        (log_probs, 1, slopes)
    }

    fn backward(
        &self,
        _: [&[f32]; 2],
        slopes: &Vec<f32>,
        grad: &[f32],
        _: [bool; 2],
    ) -> [Option<Vec<f32>>; 2] {
        let mut grads = slopes.clone();
        for (row, grad) in grads.chunks_exact_mut(self.outputs()).zip(grad) {
            row.iter_mut().for_each(|slope| *slope *= grad);
        }
        [Some(grads), None]
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{assert_close, cpu, noise, values};
    use super::*;
    use crate::random::Random;

    #[test]
    fn the_fused_heads_match_plain_burn_in_outputs_and_gradients() {
        let mut random = Random::new(2, "test");
        for head in [1, 2, 7].into_iter().flat_map(|width| [Head::Categorical(width), Head::Gaussian(width)])
        {
            let rows = 37;
            let outputs = cpu(&noise(rows * head.outputs(), &mut random), head.outputs());
            let targets = match head {
                Head::Categorical(choices) => (0..rows).map(|_| random.below(choices) as f32).collect(),
                Head::Gaussian(width) => noise(rows * width, &mut random),
            };
            let weights = cpu(&noise(rows, &mut random), 1);
            let [found, expected] = [Head::log_prob, Head::plain].map(|log_prob| {
                let outputs = outputs.clone().autodiff().require_grad();
                let result = log_prob(head, outputs.clone(), cpu(&targets, head.targets()));
                let grads = (result.clone() * weights.clone()).sum().backward();
                [values(result), values(outputs.grad(&grads).unwrap())]
            });
            found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
        }
    }

    #[test]
    fn extreme_logits_stay_finite() {
        assert_eq!(
            values(Head::Categorical(2).log_prob(cpu(&[500.0, -500.0], 2), cpu(&[1.0], 1))),
            [-1000.0]
        );
    }
}
