//! The backward pass of [`Mlp`].

use fearless_simd::{Level, dispatch, prelude::*};

use super::halves::share;
use super::mlp::{Mlp, Trace};
use super::planes::Planes;
use super::product::{Finish, Weights, product};

impl Mlp {
    /// Given the gradient of the output, the gradients of the parameters and of the input.
    /// One that is not `wanted` is not computed.
    pub fn backward(
        &self,
        params: &[f32],
        trace: &Trace,
        grad: &[f32],
        wanted: [bool; 2],
    ) -> [Option<Vec<f32>>; 2] {
        self.backward_at(Level::new(), params, trace, grad, wanted)
    }

    fn backward_at(
        &self,
        level: Level,
        params: &[f32],
        trace: &Trace,
        grad: &[f32],
        wanted: [bool; 2],
    ) -> [Option<Vec<f32>>; 2] {
        let mut of_params = wanted[0].then(|| vec![0.0; params.len()]);
        // The padding of `delta` is zero in every layer, so it adds nothing to the sums over rows.
        let mut delta = Planes::from_rows(grad, self.outputs());
        for plane in delta.each_mut() {
            plane.iter_mut().for_each(|value| *value = super::flush_tiny(*value));
        }
        let layers: Vec<_> = self.layers().collect();
        for (index, layer) in layers.into_iter().enumerate().rev() {
            let input = &trace.planes[index];
            if let Some(grads) = &mut of_params {
                let (weights, bias) =
                    grads[layer.weights.start..layer.bias.end].split_at_mut(layer.weights.len());
                share(weights.len().saturating_mul(input.rows), weights, input.width, |first, weights| {
                    dispatch!(level, simd => weights_gradient(simd, &delta, first, input, weights));
                });
                dispatch!(level, simd => bias_gradient(simd, &delta, bias));
            }
            if index > 0 || wanted[1] {
                let weights =
                    Weights { values: &params[layer.weights], output_step: 1, input_step: layer.inputs };
                let normed = index.checked_sub(1).and_then(|hidden| trace.norms.get(hidden));
                let slopes = index.checked_sub(1).and_then(|hidden| trace.slopes.get(hidden));
                let gate = (index > 0 && normed.is_none() && slopes.is_none()).then_some(input);
                let finish = Finish { bias: None, floor: f32::NEG_INFINITY, gate };
                delta = product(level, weights, &delta, layer.inputs, finish);
                normed
                    .into_iter()
                    .for_each(|normed| normed.backward(level, input, slopes.is_none(), &mut delta));
                if let Some(slopes) = slopes {
                    dispatch!(level, _simd => {
                        for (delta, slopes) in delta.each_mut().zip(slopes.each()) {
                            delta.iter_mut().zip(slopes).for_each(|(delta, slope)| *delta *= slope);
                        }
                    });
                }
            }
        }
        [of_params, wanted[1].then(|| delta.to_rows())]
    }
}

/// `grads` is that of some outputs, from `first`.
#[inline(always)]
fn weights_gradient<S: Simd>(simd: S, delta: &Planes, first: usize, input: &Planes, grads: &mut [f32]) {
    if S::f32s::LEN == 16 {
        dot_products::<S, 4>(simd, delta, first, input, grads);
    } else {
        dot_products::<S, 2>(simd, delta, first, input, grads);
    }
}

#[inline(always)]
fn bias_gradient<S: Simd>(simd: S, delta: &Planes, bias: &mut [f32]) {
    for (total, plane) in bias.iter_mut().zip(delta.each()) {
        let mut sum = S::f32s::splat(simd, 0.0);
        for vector in plane.chunks_exact(S::f32s::LEN) {
            sum += S::f32s::from_slice(simd, vector);
        }
        *total = sum.reduce_sum();
    }
}

/// Those of planes of `delta` with every plane of `input`, `F` × 4 at a time.
#[inline(always)]
#[allow(unsafe_code, clippy::needless_range_loop)]
fn dot_products<S: Simd, const F: usize>(
    simd: S,
    delta: &Planes,
    first: usize,
    input: &Planes,
    grads: &mut [f32],
) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let (vectors, outputs) = (delta.padded() / lanes, grads.len() / input.width);
    assert_eq!(delta.rows, input.rows);
    for output in (0..outputs).step_by(F) {
        let left = planes_from::<F>(delta, first + output);
        for feature in (0..input.width).step_by(4) {
            let right = planes_from::<4>(input, feature);
            let mut sums = [zero; 16];
            for vector in 0..vectors {
                let load = |plane: &[f32]| {
                    // SAFETY: every plane has the same padded length, as asserted above, and `vectors` fit in it.
                    let values = unsafe { plane.get_unchecked(vector * lanes..(vector + 1) * lanes) };
                    S::f32s::from_slice(simd, values)
                };
                let mut inputs = [zero; 4];
                for i in 0..4 {
                    inputs[i] = load(right[i]);
                }
                for f in 0..F {
                    let delta = load(left[f]);
                    for i in 0..4 {
                        sums[f * 4 + i] = inputs[i].mul_add(delta, sums[f * 4 + i]);
                    }
                }
            }
            let totals = add_lanes::<S>(sums, F * 4);
            for f in 0..F.min(outputs - output) {
                let target = &mut grads[(output + f) * input.width..][feature..input.width];
                match target.first_chunk_mut::<4>() {
                    Some(four) => four.copy_from_slice(&totals[f * 4..][..4]),
                    None => target.copy_from_slice(&totals[f * 4..][..target.len()]),
                }
            }
        }
    }
}

/// `N` planes with their padding. Past the last plane it is repeated, and the caller drops the result.
#[inline(always)]
fn planes_from<const N: usize>(planes: &Planes, first: usize) -> [&[f32]; N] {
    let mut found = [&[][..]; N];
    for (offset, slot) in found.iter_mut().enumerate() {
        let index = (first + offset).min(planes.width - 1);
        *slot = &planes.values()[index * planes.stride()..][..planes.padded()];
    }
    found
}

/// The sum of the lanes of each of the first `count` vectors. Folding pairs of vectors together
/// takes a quarter of the instructions that reducing each alone would.
#[inline(always)]
fn add_lanes<S: Simd>(mut sums: [S::f32s; 16], count: usize) -> [f32; 16] {
    let lanes = S::f32s::LEN;
    for round in 1..=lanes.ilog2() {
        for pair in 0..count >> round {
            let (even, odd) = sums[2 * pair].deinterleave(sums[2 * pair + 1]);
            sums[pair] = even + odd;
        }
    }
    let mut totals = [0.0; 16];
    for (sum, target) in sums.iter().zip(totals[..count].chunks_exact_mut(lanes)) {
        sum.store_slice(target);
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every instruction set that this processor can run.
    fn levels() -> Vec<Level> {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let lesser = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
        #[cfg(not(target_arch = "x86_64"))]
        let lesser = [None];
        lesser.into_iter().flatten().chain([Level::baseline(), best]).collect()
    }

    #[test]
    fn gradients_match_a_hand_calculation() {
        // Hidden: relu(x0 - x1) = 1, relu(2 x1 - 3) = 0 at x = (2, 1). Output: 3 h0 - h1 + 0.5.
        let (mlp, params) = (Mlp::new(2, &[2], 1), [1.0, -1.0, 0.0, 2.0, 0.0, -3.0, 3.0, -1.0, 0.5]);
        let [of_params, of_input] =
            mlp.backward(&params, &mlp.trace(&params, &[2.0, 1.0]), &[1.0], [true; 2]);
        assert_eq!(of_params.unwrap(), [6.0, 3.0, 0.0, 0.0, 3.0, 0.0, 1.0, 0.0, 1.0]);
        assert_eq!(of_input.unwrap(), [3.0, -3.0]);
    }

    fn wavy(count: usize) -> Vec<f32> {
        (0..count).map(|at| (at as f32).sin() / 8.0).collect()
    }

    fn both_passes(mlp: &Mlp, input: &[f32]) -> (Vec<f32>, [Option<Vec<f32>>; 2]) {
        let params = wavy(mlp.layers().last().unwrap().bias.end);
        let trace = mlp.trace(&params, input);
        (trace.output(), mlp.backward(&params, &trace, &trace.output(), [true; 2]))
    }

    #[test]
    fn a_second_thread_changes_no_bit() {
        thread_local!(static JOINS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
        let (mlp, input) = (Mlp::new(5, &[130, 147], 3), wavy(5 * 131));
        let alone = both_passes(&mlp, &input);
        super::super::set_join(Some(|first, second| {
            JOINS.set(JOINS.get() + 1);
            second();
            first();
        }));
        assert_eq!((both_passes(&mlp, &input), JOINS.get()), (alone, 3));
    }

    #[test]
    fn what_an_earlier_batch_left_in_a_buffer_changes_nothing() {
        for (level, rows) in levels().into_iter().flat_map(|level| [(level, 3), (level, 35)]) {
            let mut mlp = Mlp::new(5, &[18, 7], 3);
            (mlp.activation, mlp.layer_norm) = (super::super::Activation::Tanh, true);
            let run = |input: &[f32]| {
                let trace = mlp.trace_at(level, &wavy(265), input);
                mlp.backward_at(level, &wavy(265), &trace, &trace.output(), [true; 2])
            };
            let fresh = run(&wavy(5 * rows));
            run(&vec![f32::NAN; 5 * rows.next_multiple_of(16)]);
            assert_eq!(run(&wavy(5 * rows)), fresh);
        }
    }

    #[test]
    fn every_instruction_set_gives_the_same_result() {
        // Small whole numbers make every sum exact, whatever its order.
        let whole =
            |count: usize| -> Vec<f32> { (0..count).map(|i| ((i * i + i / 3) % 5) as f32 - 2.0).collect() };
        for rows in [1, 15, 16, 49, 64, 131] {
            let mlp = Mlp::new(5, &[18, 7], 3);
            let (params, input, grad) = (whole(265), whole(rows * 5), whole(rows * 3));
            let results: Vec<_> = levels()
                .into_iter()
                .map(|level| {
                    let trace = mlp.trace_at(level, &params, &input);
                    (trace.output(), mlp.backward_at(level, &params, &trace, &grad, [true; 2]))
                })
                .collect();
            assert!(results.windows(2).all(|pair| pair[0] == pair[1]), "{rows} rows");
        }
    }
}
