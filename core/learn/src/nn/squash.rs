//! Draws from a Gaussian that tanh squashes into (-1, 1), with the reparameterisation trick, so that gradients
//! pass through the draw.

use std::f32::consts::LN_2;

use burn::tensor::Tensor;
use offbeat_policy::kernel::distribution::LOG_ROOT_TWO_PI;
use offbeat_policy::kernel::squash::Draws;

use super::fused::{self, Input, Kernel};
use super::head::log_stds;

/// Holds the number of amounts.
#[derive(Clone, Copy, Debug)]
pub struct SquashedGaussian(pub usize);

impl SquashedGaussian {
    /// Rows that begin with the amounts that standard normal `noise` makes of Gaussian `outputs`, as critics take
    /// them, and rows that end with their log densities.
    pub fn draw(self, outputs: Tensor<2>, noise: Tensor<2>) -> [Tensor<2>; 2] {
        if !fused::on_cpu(&outputs) {
            return self.plain(outputs, noise);
        }
        let both = fused::apply(self, [outputs, noise].map(Input::Matrix));
        [both.clone(), both]
    }

    fn plain(self, outputs: Tensor<2>, noise: Tensor<2>) -> [Tensor<2>; 2] {
        let log_stds = log_stds(outputs.clone());
        let free = outputs.narrow(1, 0, self.0) + log_stds.clone().exp() * noise.clone();
        // ln(1 - tanh²), in a form that stays finite where tanh rounds to 1.
        let size = free.clone().abs();
        let log_slope = (size.clone() + (size * -2.0).exp().log1p() - LN_2) * -2.0;
        [free.tanh(), (noise.square() * -0.5 - log_stds - log_slope - LOG_ROOT_TWO_PI).sum_dim(1)]
    }
}

impl Kernel<2> for SquashedGaussian {
    type Saved = Draws;

    fn forward(&self, [outputs, noise]: [&[f32]; 2], _: bool) -> (Vec<f32>, usize, Draws) {
        let (draws, rows) = Draws::new(self.0, outputs, noise);
        (rows, self.0 + 1, draws)
    }

    fn backward(&self, _: [&[f32]; 2], draws: Draws, grad: &[f32], _: [bool; 2]) -> [Option<Vec<f32>>; 2] {
        [Some(draws.backward(grad)), None]
    }
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::super::testing::{assert_close, cpu, noise, values};
    use super::*;

    #[test]
    fn a_draw_matches_a_hand_calculation_and_stays_finite_at_the_edge() {
        // Mean 0, spread 1 and noise 1: tanh 1 = 0.761594, and -0.5 - 0.918939 - ln 0.419974 = -0.551377.
        let [amounts, log_probs] =
            SquashedGaussian(1).draw(cpu(&[0.0, 0.0, -99.0, 0.0], 2), cpu(&[1.0, 0.0], 1));
        assert_close(&values(amounts.narrow(1, 0, 1)), &[0.761_594, -1.0]);
        let log_probs = values(log_probs.narrow(1, 1, 1));
        assert_close(&log_probs[..1], &[-0.551_377]);
        assert_close(&log_probs[1..], &[195.694_77]);
    }

    #[test]
    fn the_fused_draw_matches_plain_burn_in_outputs_and_gradients() {
        let mut random = Random::new(4, "test");
        for width in [1, 3] {
            let [outputs, draws, weights] =
                [2 * width, width, width + 1].map(|width| cpu(&noise(29 * width, &mut random), width));
            let [found, expected] = [SquashedGaussian::draw, SquashedGaussian::plain].map(|draw| {
                let outputs = outputs.clone().autodiff().require_grad();
                let [amounts, log_probs] = draw(SquashedGaussian(width), outputs.clone(), draws.clone());
                let last = log_probs.dims()[1] - 1;
                let both = Tensor::cat(vec![amounts.narrow(1, 0, width), log_probs.narrow(1, last, 1)], 1);
                let grads = (both.clone() * weights.clone()).sum().backward();
                [values(both), values(outputs.grad(&grads).unwrap())]
            });
            found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
        }
    }
}
