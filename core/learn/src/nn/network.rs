//! A whole network as one operation on its flat parameters.

use burn::tensor::Tensor;
use burn::tensor::activation::{relu, silu};
use offbeat_policy::kernel::halves::{LEAST_WORK, share};
use offbeat_policy::kernel::{Activation, Grads, Mlp, Trace, norm};

use super::fused::{self, Input, Kernel};

/// The first half of a batch is a multiple of this many rows.
const STRIP: usize = 16;

/// The outputs `[rows, outputs]` for inputs `[rows, inputs]`.
pub fn forward(mlp: &Mlp, params: Tensor<1>, input: Tensor<2>) -> Tensor<2> {
    if fused::on_cpu(&params) {
        return fused::apply(mlp.clone(), [Input::Vector(params), Input::Matrix(input)]);
    }
    plain(mlp, params.unsqueeze(), input).squeeze_dim(0)
}

/// For a row of `params` for each of several networks, the outputs `[networks, rows, outputs]`.
pub fn plain(mlp: &Mlp, params: Tensor<2>, input: Tensor<2>) -> Tensor<3> {
    let networks = params.dims()[0];
    mlp.layers().enumerate().fold(input.unsqueeze(), |values, (index, layer)| {
        let [weights, bias] =
            [layer.weights, layer.bias].map(|part| params.clone().narrow(1, part.start, part.len()));
        let weights = weights.reshape([networks, layer.outputs, layer.inputs]);
        let sums = values.matmul(weights.transpose()) + bias.unsqueeze_dim(1);
        match (index < mlp.hidden().len(), mlp.layer_norm) {
            (false, _) => sums,
            (true, false) => activate(mlp.activation, sums),
            (true, true) => normalise(activate(mlp.activation, sums)),
        }
    })
}

fn normalise(values: Tensor<3>) -> Tensor<3> {
    let centred = values.clone() - values.mean_dim(2);
    centred.clone() / (centred.square().mean_dim(2) + norm::EPSILON).sqrt()
}

fn activate(activation: Activation, sums: Tensor<3>) -> Tensor<3> {
    match activation {
        Activation::Relu => relu(sums),
        Activation::Tanh => sums.tanh(),
        Activation::Silu => silu(sums),
        Activation::Elu => relu(sums.clone()) + (-relu(-sums)).exp() - 1.0,
    }
}

/// The outputs, and their traces if they are `tracked`.
pub fn pass(mlp: &Mlp, params: &[f32], input: &[f32], tracked: bool) -> (Vec<f32>, Vec<Trace>) {
    if tracked { mlp.trace(params, input) } else { (mlp.forward(params, input), Vec::new()) }
}

/// Rows of `width` numbers in two halves, or all in the first if they are little work. Also gives that work.
fn halves<'a>(values: &'a [f32], width: usize, params: &[f32]) -> (usize, [&'a [f32]; 2]) {
    let rows = values.len() / width;
    let work = if rows < 2 * STRIP { 0 } else { rows.saturating_mul(params.len()) };
    let middle = if work < LEAST_WORK { rows } else { (rows / 2).next_multiple_of(STRIP) };
    (work, values.split_at(middle * width).into())
}

impl Kernel<2> for Mlp {
    type Saved = [Vec<Trace>; 2];

    fn forward(&self, [params, input]: [&[f32]; 2], tracked: bool) -> (Vec<f32>, usize, Self::Saved) {
        let (work, halves) = halves(input, self.inputs(), params);
        let [(output, first), (later, second)] =
            share(work, halves, |half| pass(self, params, half, tracked));
        (appended(output, later), self.outputs(), [first, second])
    }

    fn backward(
        &self,
        [params, _]: [&[f32]; 2],
        traces: Self::Saved,
        grad: &[f32],
        wanted: [bool; 2],
    ) -> Grads {
        let ((work, [own, later]), [first, second]) = (halves(grad, self.outputs(), params), traces);
        let [[of_params, of_input], [more, later]] =
            share(work, [(first, own), (second, later)], |(traces, grad)| {
                if grad.is_empty() {
                    Grads::default()
                } else {
                    Mlp::backward(self, params, traces, grad, wanted)
                }
            });
        [of_params.into_iter().chain(more).reduce(added), of_input.into_iter().chain(later).reduce(appended)]
    }
}

fn appended(mut values: Vec<f32>, later: Vec<f32>) -> Vec<f32> {
    values.extend(later);
    values
}

pub fn added(mut sums: Vec<f32>, values: Vec<f32>) -> Vec<f32> {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    sums
}

#[cfg(test)]
mod tests {
    use offbeat_policy::kernel::initial::initial_params;
    use offbeat_policy::random::Random;

    use super::super::testing::{assert_close, cpu, noise, values};
    use super::super::{Device, vector};
    use super::*;

    fn alone(mlp: &Mlp, params: Tensor<1>, input: Tensor<2>) -> Tensor<2> {
        plain(mlp, params.unsqueeze(), input).squeeze_dim(0)
    }

    #[test]
    fn a_second_thread_changes_no_bit() {
        thread_local!(static JOINS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
        let (mlp, random) = (Mlp::new(5, &[190, 147], 3), &mut Random::new(1, "test"));
        let (params, input) = (initial_params(&mlp, random), noise(5 * 131, random));
        let both_passes = || {
            let (output, _, traces) = Kernel::forward(&mlp, [&params, &input], true);
            (Kernel::backward(&mlp, [&params, &input], traces, &output, [true; 2]), output)
        };
        let alone = both_passes();
        super::super::set_join(Some(|first, second| {
            JOINS.set(JOINS.get() + 1);
            second();
            first();
        }));
        assert_eq!((both_passes(), JOINS.get()), (alone, 2));
    }

    #[test]
    fn the_fused_network_matches_plain_burn_in_outputs_and_gradients() {
        let mut random = Random::new(1, "test");
        let others = [Activation::Tanh, Activation::Silu, Activation::Elu].repeat(12);
        for activation in [Activation::Relu; 60].into_iter().chain(others) {
            let hidden: Vec<_> = (0..random.below(4)).map(|_| 1 + random.below(70)).collect();
            let mut mlp = Mlp::new(1 + random.below(20), &hidden, 1 + random.below(9));
            mlp.activation = activation;
            // A narrow layer can have next to no spread, and dividing by that magnifies the rounding.
            mlp.layer_norm = hidden.iter().all(|width| *width >= 12) && random.below(2) == 1;
            let most = [300, 300, 1500][random.below(3)];
            let rows = 1 + random.below(most);
            let params = vector(initial_params(&mlp, &mut random), &Device::flex());
            let input = cpu(&noise(rows * mlp.inputs(), &mut random), mlp.inputs());
            let weights = cpu(&noise(rows * mlp.outputs(), &mut random), mlp.outputs());
            let [found, expected] = [forward, alone].map(|network| {
                let (params, input) =
                    (params.clone().autodiff().require_grad(), input.clone().autodiff().require_grad());
                let output = network(&mlp, params.clone(), input.clone());
                let grads = (output.clone() * weights.clone()).sum().backward();
                [values(output), values(params.grad(&grads).unwrap()), values(input.grad(&grads).unwrap())]
            });
            found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
            assert_eq!(values(forward(&mlp, params, input)), found[0]);
        }
    }

    #[test]
    fn a_transposed_input_is_read_in_its_own_order() {
        let params = vector(vec![1.0, 10.0, 0.0], &Device::flex());
        let input = cpu(&[1.0, 2.0, 3.0, 4.0], 2).transpose();
        assert_eq!(values(forward(&Mlp::new(2, &[], 1), params, input)), [31.0, 42.0]);
    }
}
