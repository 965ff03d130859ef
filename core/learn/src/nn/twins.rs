//! Two networks of one shape, which give a value each for the same observation and action, as one operation.

use burn::tensor::Tensor;
use offbeat_policy::kernel::parallel::map;
use offbeat_policy::kernel::{Grads, Mlp, Trace, added};

use super::fused::{self, Input, Kernel};
use super::network::plain;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    /// `[rows, 2]`.
    Both,
    /// `[rows, 1]`.
    Min,
}

impl Values {
    fn of(self, both: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Both => both,
            Self::Min => both.clone().narrow(1, 0, 1).min_pair(both.narrow(1, 1, 1)),
        }
    }
}

/// The networks take a row of `obs` and then as many columns of `actions` as they have room for. If there are fewer
/// observations than actions, they are repeated. They get no gradient.
pub fn twins(mlp: &Mlp, params: [Tensor<1>; 2], [obs, actions]: [Tensor<2>; 2], values: Values) -> Tensor<2> {
    let twins = Twins { mlp: mlp.clone(), widths: [obs.dims()[1], actions.dims()[1]], values };
    if !fused::on_cpu(&actions) || params[0].dims() != [mlp.size()] {
        #[cfg(feature = "gpu")]
        if let Some(both) = super::cube::networks(mlp, &params, Some(&obs), &actions) {
            return values.of(both);
        }
        return twins.plain(params, obs, actions);
    }
    let [first, second] = params.map(Input::Vector);
    fused::apply(twins, [first, second, Input::Matrix(obs), Input::Matrix(actions)])
}

#[derive(Debug)]
struct Twins {
    mlp: Mlp,
    /// Of the observations and of the actions.
    widths: [usize; 2],
    values: Values,
}

impl Twins {
    fn plain(&self, params: [Tensor<1>; 2], obs: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
        let times = actions.dims()[0] / obs.dims()[0];
        let obs = if times > 1 { obs.repeat_dim(0, times) } else { obs }.without_autodiff();
        let obs = if actions.is_autodiff() { obs.autodiff() } else { obs };
        let input = Tensor::cat(vec![obs, actions.narrow(1, 0, self.mlp.inputs() - self.widths[0])], 1);
        self.values.of(plain(&self.mlp, params.into(), input))
    }

    fn input(&self, obs: &[f32], actions: &[f32]) -> Vec<f32> {
        let ([obs_width, action_width], width) = (self.widths, self.mlp.inputs());
        let mut input = vec![0.0; actions.len() / action_width * width];
        // Column by column, since a call to copy a short row costs more than the row.
        for column in 0..width {
            let (values, own, own_width) = match column.checked_sub(obs_width) {
                None => (obs, column, obs_width),
                Some(own) => (actions, own, action_width),
            };
            for rows in input.chunks_exact_mut(values.len() / own_width * width) {
                for (row, source) in rows.chunks_exact_mut(width).zip(values.chunks_exact(own_width)) {
                    row[column] = source[own];
                }
            }
        }
        input
    }
}

impl Kernel<4> for Twins {
    /// Each network's outputs and traces.
    type Saved = Vec<(Vec<f32>, Vec<Trace>)>;

    fn forward(
        &self,
        [first, second, obs, actions]: [&[f32]; 4],
        tracked: bool,
    ) -> (Vec<f32>, usize, Self::Saved) {
        let input = self.input(obs, actions);
        let work = (input.len() / self.mlp.inputs()).saturating_mul(2 * first.len());
        let saved = map(work, [first, second], |params| self.mlp.pass(params, &input, tracked));
        let pairs = saved[0].0.iter().zip(&saved[1].0).map(|(first, second)| [*first, *second]);
        match self.values {
            Values::Both => (pairs.collect::<Vec<_>>().into_flattened(), 2, saved),
            Values::Min => (pairs.map(|pair| pair[usize::from(pair[1] < pair[0])]).collect(), 1, saved),
        }
    }

    fn backward(
        &self,
        [first, second, _, actions]: [&[f32]; 4],
        saved: Self::Saved,
        grad: &[f32],
        wanted: [bool; 4],
    ) -> [Option<Vec<f32>>; 4] {
        let (own, other) = (&saved[0].0, &saved[1].0);
        let work = own.len().saturating_mul(2 * first.len());
        let mut grads = map(work, [(0, first), (1, second)], |(twin, params)| {
            let grad: Vec<_> = match self.values {
                Values::Both => grad.as_chunks::<2>().0.iter().map(|pair| pair[twin]).collect(),
                Values::Min => (own.iter().zip(other).zip(grad))
                    .map(|((own, other), grad)| if usize::from(other < own) == twin { *grad } else { 0.0 })
                    .collect(),
            };
            self.mlp.backward(params, &saved[twin].1, &grad, [wanted[twin], wanted[3]])
        });
        let [[of_first, of_input], [of_second, more]]: [Grads; 2] =
            [0, 1].map(|twin| std::mem::take(&mut grads[twin]));
        let of_actions = of_input.into_iter().chain(more).reduce(added).map(|of_input| {
            let mut grads = vec![0.0; actions.len()];
            for (row, all) in
                grads.chunks_exact_mut(self.widths[1]).zip(of_input.chunks_exact(self.mlp.inputs()))
            {
                row.iter_mut().zip(&all[self.widths[0]..]).for_each(|(grad, found)| *grad = *found);
            }
            grads
        });
        [of_first, of_second, None, of_actions]
    }
}

#[cfg(test)]
mod tests {
    use offbeat_policy::kernel::initial::initial_params;
    use offbeat_policy::random::Random;

    use super::super::testing::{assert_close, cpu, noise, values};
    use super::super::{Device, vector};
    use super::*;

    #[test]
    fn the_fused_twins_match_plain_burn_in_outputs_and_gradients() {
        let (mlp, random) = (Mlp::new(5, &[33, 17], 1), &mut Random::new(6, "test"));
        for (kind, width, times, action_width) in [(Values::Both, 2, 1, 2), (Values::Min, 1, 3, 4)] {
            let params = [(); 2].map(|()| vector(initial_params(&mlp, random), &Device::flex()));
            let [obs, actions, weights] = [(1, 3), (times, action_width), (times, width)]
                .map(|(times, width)| cpu(&noise(100 * times * width, random), width));
            let [found, expected] = [true, false].map(|is_fused| {
                let params = params.clone().map(|params| params.autodiff().require_grad());
                let actions = actions.clone().autodiff().require_grad();
                let output = if is_fused {
                    twins(&mlp, params.clone(), [obs.clone(), actions.clone()], kind)
                } else {
                    let twins = Twins { mlp: mlp.clone(), widths: [3, action_width], values: kind };
                    twins.plain(params.clone(), obs.clone(), actions.clone())
                };
                let grads = (output.clone() * weights.clone()).sum().backward();
                let [first, second] = params.map(|params| values(params.grad(&grads).unwrap()));
                [values(output), first, second, values(actions.grad(&grads).unwrap())]
            });
            found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
        }
    }
}
