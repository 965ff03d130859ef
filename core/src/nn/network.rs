//! A whole network as one operation on its flat parameters.

use burn::tensor::Tensor;
use burn::tensor::activation::{relu, silu};

use super::fused::{self, Kernel};
use crate::kernel::{Activation, Mlp, Trace, norm};

/// The rows that go through the layers together on the CPU. More would not stay in its cache.
const BLOCK_ROWS: usize = 512;

/// The outputs `[rows, outputs]` for inputs `[rows, inputs]`.
pub fn forward(mlp: &Mlp, params: Tensor<1>, input: Tensor<2>) -> Tensor<2> {
    if fused::on_cpu(&params) { fused::apply(mlp.clone(), params, input) } else { plain(mlp, params, input) }
}

fn plain(mlp: &Mlp, params: Tensor<1>, input: Tensor<2>) -> Tensor<2> {
    mlp.layers().enumerate().fold(input, |values, (index, layer)| {
        let weights = params.clone().slice(layer.weights).reshape([layer.outputs, layer.inputs]);
        let sums = values.matmul(weights.transpose()) + params.clone().slice(layer.bias).unsqueeze();
        match (index < mlp.hidden().len(), mlp.layer_norm) {
            (false, _) => sums,
            (true, false) => activate(mlp.activation, sums),
            (true, true) => normalise(activate(mlp.activation, sums)),
        }
    })
}

fn normalise(values: Tensor<2>) -> Tensor<2> {
    let centred = values.clone() - values.mean_dim(1);
    centred.clone() / (centred.square().mean_dim(1) + norm::EPSILON).sqrt()
}

fn activate(activation: Activation, sums: Tensor<2>) -> Tensor<2> {
    match activation {
        Activation::Relu => relu(sums),
        Activation::Tanh => sums.tanh(),
        Activation::Silu => silu(sums),
        Activation::Elu => relu(sums.clone()) + (-relu(-sums)).exp() - 1.0,
    }
}

impl Kernel for Mlp {
    type Saved = Vec<Trace>;

    fn forward(&self, [params, input]: [&[f32]; 2]) -> (Vec<f32>, usize, Vec<Trace>) {
        let traces: Vec<_> =
            input.chunks(BLOCK_ROWS * self.inputs()).map(|block| self.trace(params, block)).collect();
        (traces.iter().map(Trace::output).reduce(appended).unwrap_or_default(), self.outputs(), traces)
    }

    fn backward(
        &self,
        [params, _]: [&[f32]; 2],
        traces: &Vec<Trace>,
        grad: &[f32],
        wanted: [bool; 2],
    ) -> [Option<Vec<f32>>; 2] {
        let blocks = traces.iter().zip(grad.chunks(BLOCK_ROWS * self.outputs()));
        blocks
            .map(|(trace, grad)| Mlp::backward(self, params, trace, grad, wanted))
            .reduce(|[of_params, of_input], [more, later]| {
                [
                    of_params.into_iter().chain(more).reduce(added),
                    of_input.into_iter().chain(later).reduce(appended),
                ]
            })
            .unwrap_or_default()
    }
}

fn appended(mut values: Vec<f32>, later: Vec<f32>) -> Vec<f32> {
    values.extend(later);
    values
}

fn added(mut sums: Vec<f32>, values: Vec<f32>) -> Vec<f32> {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    sums
}

#[cfg(test)]
mod tests {
    use super::super::initial::initial_params;
    use super::super::testing::{assert_close, cpu, noise, values};
    use super::super::{Device, vector};
    use super::*;
    use crate::random::Random;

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
            let most = [300, 300, 3 * BLOCK_ROWS][random.below(3)];
            let rows = 1 + random.below(most);
            let params = vector(initial_params(&mlp, &mut random), &Device::flex());
            let input = cpu(&noise(rows * mlp.inputs(), &mut random), mlp.inputs());
            let weights = cpu(&noise(rows * mlp.outputs(), &mut random), mlp.outputs());
            let [found, expected] = [forward, plain].map(|network| {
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
