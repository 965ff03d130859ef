//! What follows each hidden layer. ReLU is part of the product; the others take a pass of their own.

use std::f32::consts::LOG2_E;

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};

use super::matrix::Matrix;

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    #[default]
    Relu,
    Tanh,
    #[serde(alias = "swish")]
    Silu,
    Elu,
}

/// e to the `power`, which is cut to ±40. Unlike the library's, it can be done on whole vectors.
#[inline(always)]
pub fn exp(power: f32) -> f32 {
    // Adding this leaves the nearest whole number in the lowest bits.
    const ROUND: f32 = 12_582_912.0;
    let power = power.clamp(-40.0, 40.0);
    let shifted = power * LOG2_E + ROUND;
    // ln 2 is taken in two parts, of which the first multiplies exactly.
    let rest = power - (shifted - ROUND) * (355.0 / 512.0) + (shifted - ROUND) * 2.121_944_4e-4;
    let terms = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = terms.iter().fold(1.0 / 720.0, |sum, term| sum * rest + term);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// The value and the slope.
#[inline(always)]
fn tanh(sum: f32) -> (f32, f32) {
    let value = 1.0 - 2.0 / (exp(2.0 * sum) + 1.0);
    (value, 1.0 - value * value)
}

#[inline(always)]
fn silu(sum: f32) -> (f32, f32) {
    let open = 1.0 / (1.0 + exp(-sum));
    (sum * open, open * (1.0 + sum * (1.0 - open)))
}

#[inline(always)]
fn elu(sum: f32) -> (f32, f32) {
    let below = exp(sum);
    if sum > 0.0 { (sum, 1.0) } else { (below - 1.0, below) }
}

#[inline(always)]
fn pass(sums: &mut Matrix, curve: impl Fn(f32) -> (f32, f32)) -> Matrix {
    let mut slopes = Matrix::unset(sums.rows, sums.columns);
    // The padding is taken along, and stays zero.
    let (stride, padded) = (sums.stride(), sums.padded());
    for (sums, slopes) in
        sums.values_mut().chunks_exact_mut(stride).zip(slopes.values_mut().chunks_exact_mut(stride))
    {
        for (sum, slope) in sums[..padded].iter_mut().zip(slopes) {
            (*sum, *slope) = curve(*sum);
        }
    }
    slopes
}

impl Activation {
    /// Turns sums into outputs, and gives the slope at each. ReLU needs neither.
    pub(super) fn apply(self, level: Level, sums: &mut Matrix) -> Option<Matrix> {
        match self {
            Self::Relu => None,
            Self::Tanh => Some(dispatch!(level, _simd => pass(sums, tanh))),
            Self::Silu => Some(dispatch!(level, _simd => pass(sums, silu))),
            Self::Elu => Some(dispatch!(level, _simd => pass(sums, elu))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_matches_the_librarys_and_passes_nan_on() {
        for power in (-4000..=4000).map(|hundredths| hundredths as f32 / 100.0) {
            assert!((exp(power) / power.exp() - 1.0).abs() < 1e-6, "{power}");
        }
        assert_eq!([tanh(1e30).0, tanh(-1e30).0, elu(-1e30).0], [1.0, -1.0, -1.0]);
        assert!([tanh, silu, elu].iter().all(|curve| curve(f32::NAN).0.is_nan() && curve(0.0).0 == 0.0));
    }
}
