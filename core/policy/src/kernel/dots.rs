//! Products with few columns, such as a network's outputs. Vectors run along the sums, so none is left half empty.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::matrix::{Matrix, has_many_registers};

/// For each row of `left`, appends its dot products with the rows of `right`, each added to its number in `bias`.
pub fn append_dots(level: Level, [left, right]: [&Matrix; 2], bias: Option<&[f32]>, output: &mut Vec<f32>) {
    assert!(left.columns == right.columns && left.padded() <= left.stride().min(right.stride()));
    let start = output.len();
    output.resize(start + left.rows * right.rows, 0.0);
    let output = &mut output[start..];
    dispatch!(level, simd => dots(simd, [left, right], bias, output));
}

#[inline(always)]
fn dots<S: Simd>(simd: S, matrices: [&Matrix; 2], bias: Option<&[f32]>, output: &mut [f32]) {
    match (has_many_registers::<S>(), matrices[1].rows, matrices[0].rows > 4) {
        (true, 1, true) => tiles::<S, 16, 1>(simd, matrices, bias, output),
        (true, 2, true) => tiles::<S, 8, 2>(simd, matrices, bias, output),
        (true, ..) => tiles::<S, 4, 4>(simd, matrices, bias, output),
        (false, 1, _) => tiles::<S, 8, 1>(simd, matrices, bias, output),
        (false, ..) => tiles::<S, 4, 2>(simd, matrices, bias, output),
    }
}

/// `L` × `R` at a time.
#[inline(always)]
#[allow(unsafe_code, clippy::needless_range_loop)]
fn tiles<S: Simd, const L: usize, const R: usize>(
    simd: S,
    [left, right]: [&Matrix; 2],
    bias: Option<&[f32]>,
    output: &mut [f32],
) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let (values, stride, last) = (left.values(), left.stride(), left.rows - 1);
    let load = |values: &[f32], at: usize| {
        // SAFETY: `at` is in a row of either matrix, whose padded lengths are equal and whole, as `append_dots` asserted.
        S::f32s::from_slice(simd, unsafe { values.get_unchecked(at..at + lanes) })
    };
    for column in (0..right.rows).step_by(R) {
        // Past the last row of either matrix that is repeated, and the result dropped.
        let own: [_; R] = std::array::from_fn(|r| (column + r).min(right.rows - 1));
        let (factors, starts) = (right.values(), own.map(|row| row * right.stride()));
        let bias: [_; 16] = std::array::from_fn(|at| bias.map_or(0.0, |bias| bias[own[at % R]]));
        for row in (0..left.rows).step_by(L) {
            let mut sums = [zero; 16];
            for at in (0..left.padded()).step_by(lanes) {
                let mut rights = [zero; R];
                for r in 0..R {
                    rights[r] = load(factors, starts[r] + at);
                }
                for l in 0..L {
                    let own = load(values, last.min(row + l) * stride + at);
                    for r in 0..R {
                        sums[l * R + r] = own.mul_add(rights[r], sums[l * R + r]);
                    }
                }
            }
            let mut totals = add_lanes::<S>(sums, L * R);
            (0..L * R).for_each(|at| totals[at] += bias[at]);
            if R == right.rows && row + L <= left.rows {
                output[row * R..][..L * R].copy_from_slice(&totals[..L * R]);
                continue;
            }
            for l in 0..L.min(left.rows - row) {
                for r in (0..R).filter(|r| column + r < right.rows) {
                    output[(row + l) * right.rows + column + r] = totals[l * R + r];
                }
            }
        }
    }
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
