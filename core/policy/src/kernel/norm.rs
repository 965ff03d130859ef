//! Layer normalisation (Ba et al., 2016) of a hidden layer's outputs. It has no gain or shift of
//! its own, since the next layer's weights and bias can be any that those would give.

use fearless_simd::{Level, dispatch};

use super::planes::Planes;

/// Added to the variance.
pub const EPSILON: f32 = 1e-5;

/// What the backward pass needs beside the result.
#[derive(Debug)]
pub struct Normed {
    input: Planes,
    /// For each row, one over its spread.
    factors: Vec<f32>,
}

/// For each row, the mean over the features of a `term` of both values.
#[inline(always)]
fn row_means(first: &Planes, second: &Planes, term: impl Fn(f32, f32) -> f32) -> Vec<f32> {
    let (mut means, share) = (vec![0.0; first.padded()], (first.width as f32).recip());
    for (first, second) in first.each().zip(second.each()) {
        for ((mean, first), second) in means.iter_mut().zip(first).zip(second) {
            *mean += share * term(*first, *second);
        }
    }
    means
}

/// Gives each row a mean of 0 and a variance of 1.
pub fn normalise(level: Level, input: Planes) -> (Planes, Normed) {
    let mut output = Planes::unset(input.width, input.rows);
    let factors = dispatch!(level, _simd => {
        let means = row_means(&input, &input, |value, _| value);
        for (output, input) in output.each_mut().zip(input.each()) {
            for ((output, input), mean) in output.iter_mut().zip(input).zip(&means) {
                *output = input - mean;
            }
        }
        let mut factors = row_means(&output, &output, |value, _| value * value);
        factors.iter_mut().for_each(|variance| *variance = (*variance + EPSILON).sqrt().recip());
        for plane in output.each_mut() {
            plane.iter_mut().zip(&factors).for_each(|(value, factor)| *value *= factor);
        }
        factors
    });
    (output, Normed { input, factors })
}

impl Normed {
    /// Turns the gradient of `output` into that of the input, or of the sums before it if it came from a `relu`.
    pub fn backward(&self, level: Level, output: &Planes, relu: bool, delta: &mut Planes) {
        let rows = delta.padded();
        dispatch!(level, _simd => {
            let means = row_means(delta, output, |delta, _| delta);
            let slopes = row_means(delta, output, |delta, output| delta * output);
            let (means, slopes, factors) = (&means[..rows], &slopes[..rows], &self.factors[..rows]);
            let planes = output.each().zip(self.input.each());
            for (delta, (output, input)) in delta.each_mut().zip(planes) {
                let (delta, output, input) = (&mut delta[..rows], &output[..rows], &input[..rows]);
                for row in 0..rows {
                    let through = factors[row] * (delta[row] - means[row] - output[row] * slopes[row]);
                    delta[row] = if !relu || input[row] > 0.0 { through } else { 0.0 };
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
        let rows = Planes::from_rows(&[0.0, 0.0, 2.0, 6.0, 3.0, 3.0, 3.0, 3.0], 4);
        let expected = [-0.816_497, -0.816_497, 0.0, 1.632_993, 0.0, 0.0, 0.0, 0.0];
        let found = normalise(Level::new(), rows).0.to_rows();
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5),
            "{found:?}"
        );
    }
}
