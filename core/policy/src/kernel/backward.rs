//! The backward pass of [`Mlp`].

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::dots::append_dots;
use super::matrix::{LANES, Matrix};
use super::mlp::{BLOCK_ROWS, Layer, Mlp, Trace, group_size, is_narrow};
use super::nonzeros::Nonzeros;
use super::parallel::map;
use super::product::{Finish, Left, product, product_into};
use super::{added, flush_tiny, level};

/// The gradients of the parameters and of the input, where they are wanted.
pub type Grads = [Option<Vec<f32>>; 2];

/// Each layer with its weights, which have a row for each output. The first layer's have one for each input, and are
/// there only if the input's gradient is wanted.
type Packed = Vec<(Layer, Option<Matrix>)>;

impl Mlp {
    /// `grad` is the gradient of the outputs.
    pub fn backward(&self, params: &[f32], traces: &[Trace], grad: &[f32], wanted: [bool; 2]) -> Grads {
        let (size, block) = (group_size(traces.len()), BLOCK_ROWS * self.outputs());
        let packed = self.pack_backward(level(), params, wanted[1]);
        let of_group = |(traces, grad): (&[Trace], &[f32])| {
            let mut slopes = [wanted[0].then(|| vec![0.0; params.len()]), wanted[1].then(Vec::new)];
            for (trace, grad) in traces.iter().zip(grad.chunks(block)) {
                self.backward_block(level(), &packed, trace, grad, &mut slopes);
            }
            slopes
        };
        if traces.len() <= size {
            return of_group((traces, grad));
        }
        let work = (grad.len() / self.outputs()).saturating_mul(params.len());
        let groups = map(work, traces.chunks(size).zip(grad.chunks(size * block)), of_group);
        let (of_params, of_input): (Vec<_>, Vec<_>) = groups.into_iter().map(Into::into).unzip();
        [
            of_params.into_iter().flatten().reduce(added),
            wanted[1].then(|| of_input.into_iter().flatten().flatten().collect()),
        ]
    }

    fn pack_backward(&self, level: Level, params: &[f32], to_input: bool) -> Packed {
        let packed = self.layers().enumerate().map(|(index, layer)| {
            let pack = if index == 0 { Matrix::transposed } else { Matrix::from_rows };
            let weights =
                (index > 0 || to_input).then(|| pack(level, &params[layer.weights.clone()], layer.inputs));
            (layer, weights)
        });
        packed.collect()
    }

    fn backward_block(&self, level: Level, packed: &Packed, trace: &Trace, grad: &[f32], slopes: &mut Grads) {
        let [of_params, of_input] = slopes;
        let mut grad = grad.to_vec();
        dispatch!(level, _simd => grad.iter_mut().for_each(|value| *value = flush_tiny(*value)));
        let mut delta = Matrix::from_rows(level, &grad, self.outputs());
        for (index, (layer, weights)) in packed.iter().enumerate().rev() {
            let input = &trace.inputs[index];
            let nonzeros = (index > 0 || of_params.is_some())
                .then(|| Nonzeros::if_few(level, &delta, layer.inputs))
                .flatten();
            if let Some(grads) = of_params {
                add_weight_grads(level, &delta, nonzeros.as_ref(), input, &mut grads[layer.weights.clone()]);
                dispatch!(level, simd => add_bias_grads(simd, &delta, &mut grads[layer.bias.clone()]));
            }
            let Some(weights) = weights else { break };
            let Some(hidden) = index.checked_sub(1) else {
                of_input
                    .iter_mut()
                    .for_each(|of_input| append_dots(level, [&delta, weights], None, of_input));
                break;
            };
            let (normed, slopes) = (trace.norms.get(hidden), trace.slopes.get(hidden));
            let gate = (normed.is_none() && slopes.is_none()).then_some(input);
            delta = product(
                level,
                Left::of(&delta, nonzeros.as_ref()),
                weights,
                Finish { gate, ..Finish::NOTHING },
            );
            normed.into_iter().for_each(|normed| normed.backward(level, input, slopes.is_none(), &mut delta));
            if let Some(slopes) = slopes {
                dispatch!(level, _simd => {
                    for (delta, slopes) in delta.each_mut().zip(slopes.each()) {
                        delta.iter_mut().zip(slopes).for_each(|(delta, slope)| *delta *= slope);
                    }
                });
            }
        }
    }
}

/// `nonzeros` are those of `delta`.
fn add_weight_grads(
    level: Level,
    delta: &Matrix,
    nonzeros: Option<&Nonzeros>,
    input: &Matrix,
    grads: &mut [f32],
) {
    if is_narrow(input.columns, delta.columns) {
        let sums = product(level, Left::transposed(input, None), delta, Finish::NOTHING);
        for (column, sums) in sums.each().enumerate() {
            grads.chunks_exact_mut(input.columns).zip(sums).for_each(|(grads, sum)| grads[column] += sum);
        }
        return;
    }
    let nonzeros = nonzeros.map(Nonzeros::transposed);
    let left = Left::transposed(delta, nonzeros.as_ref());
    if input.columns.is_multiple_of(LANES) {
        let finish = Finish { accumulates: true, ..Finish::NOTHING };
        return product_into(level, left, input, finish, (grads, input.columns));
    }
    let sums = product(level, left, input, Finish::NOTHING);
    dispatch!(level, _simd => {
        for (grads, sums) in grads.chunks_exact_mut(input.columns).zip(sums.each()) {
            grads.iter_mut().zip(sums).for_each(|(grad, sum)| *grad += sum);
        }
    });
}

#[inline(always)]
fn add_bias_grads<S: Simd>(simd: S, delta: &Matrix, grads: &mut [f32]) {
    let mut done = 0;
    add_columns::<S, 4>(simd, delta, &mut done, grads);
    add_columns::<S, 1>(simd, delta, &mut done, grads);
}

/// Adds up strips of `V` vectors from `column` on, while they fit.
#[inline(always)]
fn add_columns<S: Simd, const V: usize>(simd: S, matrix: &Matrix, column: &mut usize, totals: &mut [f32]) {
    let lanes = S::f32s::LEN;
    while *column + (V - 1) * lanes < matrix.columns {
        let mut sums = [S::f32s::splat(simd, 0.0); V];
        for row in matrix.values().chunks_exact(matrix.stride()) {
            for (sum, vector) in sums.iter_mut().zip(row[*column..][..V * lanes].chunks_exact(lanes)) {
                *sum += S::f32s::from_slice(simd, vector);
            }
        }
        for (totals, sum) in totals[*column..].chunks_mut(lanes).zip(sums) {
            totals.iter_mut().zip(sum.as_slice()).for_each(|(total, sum)| *total += sum);
        }
        *column += V * lanes;
    }
}

#[cfg(test)]
mod tests {
    use super::super::levels;
    use super::*;

    #[test]
    fn gradients_match_a_hand_calculation() {
        // Hidden: relu(x0 - x1) = 1, relu(2 x1 - 3) = 0 at x = (2, 1). Output: 3 h0 - h1 + 0.5.
        let (mlp, params) = (Mlp::new(2, &[2], 1), [1.0, -1.0, 0.0, 2.0, 0.0, -3.0, 3.0, -1.0, 0.5]);
        let [of_params, of_input] =
            mlp.backward(&params, &mlp.pass(&params, &[2.0, 1.0], true).1, &[1.0], [true; 2]);
        assert_eq!(of_params.unwrap(), [6.0, 3.0, 0.0, 0.0, 3.0, 0.0, 1.0, 0.0, 1.0]);
        assert_eq!(of_input.unwrap(), [3.0, -3.0]);
    }

    fn wavy(count: usize) -> Vec<f32> {
        (0..count).map(|at| (at as f32).sin() / 8.0).collect()
    }

    /// Layers of every kind: narrow before, wide, and narrow after.
    fn mixed() -> (Mlp, usize) {
        let mlp = Mlp::new(5, &[70, 67, 19, 7], 2);
        let size = mlp.size();
        (mlp, size)
    }

    /// The outputs serve as their own gradient, unless one is given.
    fn both_passes(level: Level, mlp: &Mlp, [params, input, grad]: [&[f32]; 3]) -> (Vec<f32>, Grads) {
        let mut output = Vec::new();
        let trace = mlp.block(level, &mlp.pack_at(level, params), input, &mut output);
        let mut slopes = [Some(vec![0.0; params.len()]), Some(Vec::new())];
        mlp.backward_block(
            level,
            &mlp.pack_backward(level, params, true),
            &trace,
            if grad.is_empty() { &output } else { grad },
            &mut slopes,
        );
        (output, slopes)
    }

    #[test]
    fn what_an_earlier_batch_left_in_a_buffer_changes_nothing() {
        for (level, rows) in levels().into_iter().flat_map(|level| [(level, 3), (level, 35)]) {
            let (mut mlp, size) = mixed();
            (mlp.activation, mlp.layer_norm) = (super::super::Activation::Tanh, true);
            let run = |input: &[f32]| both_passes(level, &mlp, [&wavy(size), input, &[]]);
            let fresh = run(&wavy(5 * rows));
            run(&vec![f32::NAN; 5 * rows]);
            assert_eq!(run(&wavy(5 * rows)), fresh);
        }
    }

    #[test]
    fn every_instruction_set_gives_the_same_result() {
        // Small whole numbers make every sum exact, whatever its order.
        let whole =
            |count: usize| -> Vec<f32> { (0..count).map(|i| ((i * i + i / 5) % 3) as f32 - 1.0).collect() };
        for rows in [1, 15, 16, 32, 49, 64, 100, 131] {
            let (mlp, size) = mixed();
            let (params, input, grad) = (whole(size), whole(rows * 5), whole(rows * 2));
            let results: Vec<_> = levels()
                .into_iter()
                .map(|level| both_passes(level, &mlp, [&params, &input, &grad]))
                .collect();
            assert!(results.windows(2).all(|pair| pair[0] == pair[1]), "{rows} rows");
        }
    }
}
