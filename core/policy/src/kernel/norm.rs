//! Layer normalisation (Ba et al., 2016) of a hidden layer's outputs. It has no gain or shift of
//! its own, since the next layer's weights and bias can be any that those would give.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::matrix::Matrix;

/// Added to the variance.
pub const EPSILON: f32 = 1e-5;

/// What the backward pass needs beside the result.
#[derive(Debug)]
pub struct Normed {
    input: Matrix,
    /// For each row, one over its spread.
    factors: Vec<f32>,
}

/// Gives each row a mean of 0 and a variance of 1.
pub fn normalise(level: Level, input: Matrix) -> (Matrix, Normed) {
    let (mut output, share) = (Matrix::unset(input.rows, input.columns), (input.columns as f32).recip());
    output.values_mut().copy_from_slice(input.values());
    let mut factors = vec![0.0; input.rows];
    dispatch!(level, simd => {
        for (row, factor) in output.each_mut().zip(&mut factors) {
            let mean = share * sum(simd, row, row, |value, _| value);
            row.iter_mut().for_each(|value| *value -= mean);
            *factor = (share * sum(simd, row, row, |value, _| value * value) + EPSILON).sqrt().recip();
            row.iter_mut().for_each(|value| *value *= *factor);
        }
    });
    (output, Normed { input, factors })
}

/// That of a `term` of both rows' values, which is 0 for zeros.
#[inline(always)]
fn sum<S: Simd>(simd: S, first: &[f32], second: &[f32], term: impl Fn(S::f32s, S::f32s) -> S::f32s) -> f32 {
    let (lanes, mut sums) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    for (first, second) in first.chunks_exact(lanes).zip(second.chunks_exact(lanes)) {
        sums += term(S::f32s::from_slice(simd, first), S::f32s::from_slice(simd, second));
    }
    if let rest @ 1.. = first.len() % lanes {
        let last = |row: &[f32]| {
            S::f32s::from_fn(simd, |lane| if lane < rest { row[row.len() - rest + lane] } else { 0.0 })
        };
        sums += term(last(first), last(second));
    }
    sums.reduce_sum()
}

impl Normed {
    /// Turns the gradient of `output` into that of the input, or of the sums before it if it came from a `relu`.
    pub fn backward(&self, level: Level, output: &Matrix, relu: bool, delta: &mut Matrix) {
        let (share, rows) =
            ((delta.columns as f32).recip(), output.each().zip(self.input.each()).zip(&self.factors));
        dispatch!(level, simd => {
            for (delta, ((output, input), factor)) in delta.each_mut().zip(rows) {
                let mean = share * sum(simd, delta, output, |delta, _| delta);
                let slope = share * sum(simd, delta, output, |delta, output| delta * output);
                for (delta, (output, input)) in delta.iter_mut().zip(output.iter().zip(input)) {
                    let through = factor * (*delta - mean - output * slope);
                    *delta = if !relu || *input > 0.0 { through } else { 0.0 };
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_match_a_hand_calculation() {
        // 0, 0, 2 and 6 have the mean 2 and the spread √6. A row of equal values becomes zeros.
        let rows = Matrix::from_rows(Level::new(), &[0.0, 0.0, 2.0, 6.0, 3.0, 3.0, 3.0, 3.0], 4);
        let expected = [-0.816_497, -0.816_497, 0.0, 1.632_993, 0.0, 0.0, 0.0, 0.0];
        let found = normalise(Level::new(), rows).0.to_rows();
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5),
            "{found:?}"
        );
    }
}
