//! A whole network as one operation on its flat parameters.

use burn::tensor::Tensor;
use burn::tensor::activation::{relu, silu};
use offbeat_policy::kernel::{Activation, Grads, Mlp, Trace, norm};

use super::fused::{self, Input, Kernel};

/// The outputs `[rows, outputs]` for inputs `[rows, inputs]`. `params` may be those of a stack.
pub fn forward(mlp: &Mlp, params: Tensor<1>, input: Tensor<2>) -> Tensor<2> {
    if fused::on_cpu(&params) && params.dims() == [mlp.size()] {
        return fused::apply(mlp.clone(), [Input::Vector(params), Input::Matrix(input)]);
    }
    #[cfg(feature = "gpu")]
    if let Some(outputs) = super::cube::networks(mlp, std::slice::from_ref(&params), None, &input) {
        return outputs;
    }
    plain(mlp, vec![params], input)
}

/// The outputs of some networks side by side, each of which may be a stack.
pub fn plain(mlp: &Mlp, params: Vec<Tensor<1>>, input: Tensor<2>) -> Tensor<2> {
    let (count, members, [rows, width]) = (params.len(), params[0].dims()[0] / mlp.size(), input.dims());
    let params = Tensor::cat(params, 0).reshape([count * members, mlp.size()]);
    let input = input.reshape([rows / members, members, width]).swap_dims(0, 1);
    let input = if members > 1 { input.repeat_dim(0, count) } else { input };
    let outputs = layers(mlp, params, input).reshape([count, members, rows / members, mlp.outputs()]);
    outputs.swap_dims(0, 2).reshape([rows, count * mlp.outputs()])
}

/// For a row of `params` for each of several networks, the outputs `[networks, rows, outputs]`.
fn layers(mlp: &Mlp, params: Tensor<2>, input: Tensor<3>) -> Tensor<3> {
    let networks = params.dims()[0];
    mlp.layers().enumerate().fold(input, |values, (index, layer)| {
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

impl Kernel<2> for Mlp {
    type Saved = Vec<Trace>;

    fn forward(&self, [params, input]: [&[f32]; 2], tracked: bool) -> (Vec<f32>, usize, Self::Saved) {
        let (output, traces) = self.pass(params, input, tracked);
        (output, self.outputs(), traces)
    }

    fn backward(
        &self,
        [params, _]: [&[f32]; 2],
        traces: Self::Saved,
        grad: &[f32],
        wanted: [bool; 2],
    ) -> Grads {
        Mlp::backward(self, params, &traces, grad, wanted)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use offbeat_policy::kernel::initial::initial_params;
    use offbeat_policy::kernel::parallel::{Helpers, Join, set_helpers};
    use offbeat_policy::random::Random;

    use super::super::testing::{assert_close, cpu, noise, values};
    use super::super::{Device, vector};
    use super::*;

    fn alone(mlp: &Mlp, params: Tensor<1>, input: Tensor<2>) -> Tensor<2> {
        plain(mlp, vec![params], input)
    }

    #[test]
    fn no_number_of_threads_changes_a_bit() {
        thread_local!(static THREADS: Cell<usize> = const { Cell::new(1) });
        thread_local!(static JOINS: Cell<usize> = const { Cell::new(0) });
        let join: Join = |first, second| {
            JOINS.set(JOINS.get() + 1);
            second();
            first();
        };
        set_helpers(Some(Helpers { count: || THREADS.get(), join }));
        let (mlp, random) = (Mlp::new(5, &[192, 147, 130], 3), &mut Random::new(1, "test"));
        for rows in [131, 2100] {
            let (params, input) = (initial_params(&mlp, random), noise(5 * rows, random));
            let [(alone, none), (some, few), (all, many)] = [1, 3, 16].map(|threads| {
                THREADS.set(threads);
                let (output, traces) = mlp.pass(&params, &input, true);
                ((Mlp::backward(&mlp, &params, &traces, &output, [true; 2]), output), JOINS.take())
            });
            assert!(alone == some && alone == all && none == 0 && 0 < few && few <= many, "{rows} rows");
        }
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
            let most = [300, 300, 2500][random.below(3)];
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
