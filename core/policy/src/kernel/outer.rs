//! A layer's gradient: for each of its inputs and outputs, a sum over the rows.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::planes::{LANES, Planes};
use super::product::{Finish, Weights, has_many_registers, product, product_into};

/// Adds to the gradients of a layer's `weights` and `bias`. The padding of `delta` must be zero.
pub fn add_gradients(level: Level, delta: &Planes, input: &Planes, weights: &mut [f32], bias: &mut [f32]) {
    // A dot product ends in a sum across a vector, which a wide layer avoids by turning its input over.
    if input.width >= 2 * LANES && delta.width >= LANES {
        let rows = Weights { values: delta.values(), output_step: delta.stride(), input_step: 1 };
        let turned = dispatch!(level, simd => transposed(simd, input));
        if input.width.is_multiple_of(LANES) {
            product_into(
                level,
                rows,
                &turned,
                Finish { accumulates: true, ..Finish::NOTHING },
                (weights, input.width),
            );
        } else {
            let sums = product(level, rows, &turned, delta.width, Finish::NOTHING);
            dispatch!(level, _simd => {
                for (totals, sums) in weights.chunks_exact_mut(input.width).zip(sums.each()) {
                    totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
                }
            });
        }
    } else {
        dispatch!(level, simd => add_narrow(simd, delta, input, weights));
    }
    dispatch!(level, simd => add_bias(simd, delta, bias));
}

/// A plane for each row.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn transposed<S: Simd>(simd: S, planes: &Planes) -> Planes {
    let (lanes, mut turned) = (S::f32s::LEN, Planes::unset(planes.padded(), planes.width));
    let (stride, features) = (turned.stride(), turned.padded());
    for (row, block) in turned.values_mut().chunks_exact_mut(lanes * stride).enumerate() {
        for feature in (0..features).step_by(lanes) {
            let mut square = [S::f32s::splat(simd, 0.0); LANES];
            for at in 0..lanes {
                let plane = (feature + at).min(planes.width - 1) * planes.stride();
                square[at] = S::f32s::from_slice(simd, &planes.values()[plane + row * lanes..][..lanes]);
            }
            for _ in 0..lanes.ilog2() {
                let before = square;
                for at in 0..lanes / 2 {
                    (square[2 * at], square[2 * at + 1]) = before[at].interleave(before[at + lanes / 2]);
                }
            }
            for at in 0..lanes {
                square[at].store_slice(&mut block[at * stride + feature..][..lanes]);
            }
        }
    }
    turned.width = planes.rows;
    turned
}

#[inline(always)]
fn add_narrow<S: Simd>(simd: S, delta: &Planes, input: &Planes, grads: &mut [f32]) {
    match (has_many_registers::<S>(), delta.width <= 2) {
        (true, true) => add_dot_products::<S, 1, 16>(simd, delta, input, grads),
        (true, false) => add_dot_products::<S, 4, 4>(simd, delta, input, grads),
        (false, _) => add_dot_products::<S, 2, 4>(simd, delta, input, grads),
    }
}

#[inline(always)]
fn add_bias<S: Simd>(simd: S, delta: &Planes, bias: &mut [f32]) {
    for (total, plane) in bias.iter_mut().zip(delta.each()) {
        let mut sum = S::f32s::splat(simd, 0.0);
        for vector in plane.chunks_exact(S::f32s::LEN) {
            sum += S::f32s::from_slice(simd, vector);
        }
        *total += sum.reduce_sum();
    }
}

/// Those of every plane of `delta` with every plane of `input`, `F` × `I` at a time.
#[inline(always)]
#[allow(unsafe_code, clippy::needless_range_loop)]
fn add_dot_products<S: Simd, const F: usize, const I: usize>(
    simd: S,
    delta: &Planes,
    input: &Planes,
    grads: &mut [f32],
) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    assert_eq!(delta.rows, input.rows);
    for output in (0..delta.width).step_by(F) {
        let left = planes_from::<F>(delta, output);
        for feature in (0..input.width).step_by(I) {
            let right = planes_from::<I>(input, feature);
            let mut sums = [zero; 16];
            for vector in 0..delta.padded() / lanes {
                let load = |plane: &[f32]| {
                    // SAFETY: every plane has the same padded length, as asserted above, and the vector lies in it.
                    let values = unsafe { plane.get_unchecked(vector * lanes..(vector + 1) * lanes) };
                    S::f32s::from_slice(simd, values)
                };
                let mut deltas = [zero; F];
                for f in 0..F {
                    deltas[f] = load(left[f]);
                }
                for i in 0..I {
                    let input = load(right[i]);
                    for f in 0..F {
                        sums[f * I + i] = input.mul_add(deltas[f], sums[f * I + i]);
                    }
                }
            }
            let totals = add_lanes::<S>(sums, F * I);
            for f in 0..F.min(delta.width - output) {
                let target = &mut grads[(output + f) * input.width..][feature..input.width];
                let add = |(grad, total): (&mut f32, &f32)| *grad += total;
                match target.first_chunk_mut::<I>() {
                    Some(whole) => whole.iter_mut().zip(&totals[f * I..][..I]).for_each(add),
                    None => target.iter_mut().zip(&totals[f * I..]).for_each(add),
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
