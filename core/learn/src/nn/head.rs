//! The log-probability of targets under a network's outputs.

use std::ops::Range;

use burn::tensor::{Tensor, activation};
use offbeat_policy::kernel::distribution::{LOG_ROOT_TWO_PI, LOG_STD_MIN, LOG_STD_RANGE, LOG_STD_SHIFT};
use offbeat_policy::space::Head;

use super::formula::Formula;
use super::fused::{self, Input, Kernel};
use super::matrix;
use super::real::Real;

/// What a [`Head`] does on tensors.
pub trait Distribution {
    /// The outputs and targets of the choices, and those of the amounts that go with each row's choice.
    fn split(self, outputs: Tensor<2>, targets: Tensor<2>) -> [Option<[Tensor<2>; 2]>; 2];

    /// One log-probability per row, `[rows, 1]`. No gradient flows into `targets`.
    fn log_prob(self, outputs: Tensor<2>, targets: Tensor<2>) -> Tensor<2>;
}

impl Distribution for Head {
    fn split(self, outputs: Tensor<2>, targets: Tensor<2>) -> [Option<[Tensor<2>; 2]>; 2] {
        let Self { choices, amounts } = self;
        match (choices, amounts) {
            (_, 0) => [Some([outputs, targets]), None],
            (0, _) => [None, Some([outputs, targets])],
            _ => {
                let (chosen, first) = (targets.clone().narrow(1, 0, 1), self.amounts_of(0));
                let first =
                    matrix(first.map(|column| column as f32).collect(), 2 * amounts, &targets.device());
                let own = outputs.clone().gather(1, (chosen.clone() * (2 * amounts) as f64 + first).int());
                [Some([outputs.narrow(1, 0, choices), chosen]), Some([own, targets.narrow(1, 1, amounts)])]
            }
        }
    }

    fn log_prob(self, outputs: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
        let targets = targets.without_autodiff();
        if fused::on_cpu(&outputs) {
            fused::apply(self, [outputs, targets].map(Input::Matrix))
        } else {
            plain(self, outputs, targets)
        }
    }
}

fn plain(head: Head, outputs: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    let [choice, amounts] = head.split(outputs, targets);
    let choice = choice.map(|[logits, chosen]| activation::log_softmax(logits, 1).gather(1, chosen.int()));
    let amounts = amounts.map(|[outputs, targets]| {
        let log_stds = log_stds(outputs.clone());
        let z = (outputs.narrow(1, 0, head.amounts) - targets) / log_stds.clone().exp();
        (z.square() * -0.5 - log_stds - LOG_ROOT_TWO_PI).sum_dim(1)
    });
    choice.into_iter().chain(amounts).reduce(Tensor::add).expect("a head has a choice or an amount")
}

/// The log spread that a raw output stands for.
pub fn log_std<R: Real>(raw: R) -> R {
    let odds = (raw + LOG_STD_SHIFT).clamp(-30.0, 30.0).exp();
    odds.clone() / (odds + 1.0) * LOG_STD_RANGE + LOG_STD_MIN
}

#[derive(Clone, Copy, Debug)]
struct LogStds;

impl Formula<1, 0> for LogStds {
    fn of<R: Real>(self, [raw]: [R; 1], _: [R; 0]) -> R {
        log_std(raw)
    }

    fn columns(self, _: usize, width: usize) -> Range<usize> {
        width / 2..width
    }
}

/// The log spreads `[rows, width]` of Gaussian outputs `[rows, 2 * width]`.
pub fn log_stds(outputs: Tensor<2>) -> Tensor<2> {
    LogStds.each([outputs], [])
}

impl Kernel<2> for Head {
    type Saved = Vec<f32>;

    fn forward(&self, [outputs, targets]: [&[f32]; 2], _: bool) -> (Vec<f32>, usize, Vec<f32>) {
        let [log_probs, slopes] = self.rows(outputs, targets);
        (log_probs, 1, slopes)
    }

    fn backward(
        &self,
        _: [&[f32]; 2],
        mut grads: Vec<f32>,
        grad: &[f32],
        _: [bool; 2],
    ) -> [Option<Vec<f32>>; 2] {
        for (row, grad) in grads.chunks_exact_mut(self.outputs()).zip(grad) {
            row.iter_mut().for_each(|slope| *slope *= grad);
        }
        [Some(grads), None]
    }
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::super::testing::{assert_close, cpu, noise, values};
    use super::*;

    #[test]
    fn the_fused_heads_match_plain_burn_in_outputs_and_gradients() {
        let mut random = Random::new(2, "test");
        for head in [1, 2, 7].into_iter().flat_map(|width| {
            [Head::categorical(width), Head::gaussian(width), Head { choices: 3, amounts: width }]
        }) {
            let rows = 37;
            let outputs = cpu(&noise(rows * head.outputs(), &mut random), head.outputs());
            let target = |_| {
                let choice = (head.choices > 0).then(|| random.below(head.choices) as f32);
                choice.into_iter().chain(noise(head.amounts, &mut random))
            };
            let targets: Vec<_> = (0..rows).flat_map(target).collect();
            let weights = cpu(&noise(rows, &mut random), 1);
            let [found, expected] = [Head::log_prob, plain].map(|log_prob| {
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
            values(Head::categorical(2).log_prob(cpu(&[500.0, -500.0], 2), cpu(&[1.0], 1))),
            [-1000.0]
        );
    }
}
