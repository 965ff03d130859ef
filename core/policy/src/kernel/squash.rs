//! Draws from Gaussians that tanh squashes into (-1, 1), and the derivatives of those draws.

use std::f32::consts::LN_2;

use super::distribution::{LOG_ROOT_TWO_PI, log_std, log_std_slope, map_three, row_sums};
use super::{columns, exp, set_columns};

/// Each has a number for every amount of every row.
#[derive(Debug)]
pub struct Draws {
    width: usize,
    amounts: Vec<f32>,
    /// The distances from the means before the squashing.
    offsets: Vec<f32>,
    log_stds: Vec<f32>,
}

/// ln(1 + `small`) for a number from 0 to 1, by the series of 2 artanh. It can be done on whole vectors.
#[inline(always)]
fn ln_1p(small: f32) -> f32 {
    let ratio = small / (2.0 + small);
    let terms = [11.0, 9.0, 7.0, 5.0, 3.0, 1.0f32];
    2.0 * ratio * terms.iter().fold(1.0 / 13.0, |sum, odd| sum * (ratio * ratio) + odd.recip())
}

#[inline(always)]
fn draw(mean: f32, raw: f32, noise: f32) -> [f32; 4] {
    let log_std = log_std(raw);
    let offset = exp(log_std) * noise;
    let free = mean + offset;
    let fall = exp(-2.0 * free.abs());
    // ln(1 - tanh²), in a form that stays finite where tanh rounds to 1.
    let log_slope = -2.0 * (free.abs() + ln_1p(fall) - LN_2);
    let log_density = -0.5 * noise * noise - log_std - log_slope - LOG_ROOT_TWO_PI;
    [((1.0 - fall) / (1.0 + fall)).copysign(free), offset, log_std, log_density]
}

impl Draws {
    /// Also gives rows of the `width` amounts that standard normal `noise` makes of Gaussian `outputs`, each followed by
    /// its log density.
    #[allow(clippy::redundant_closure)]
    pub fn new(width: usize, outputs: &[f32], noise: &[f32]) -> (Self, Vec<f32>) {
        let [means, raws] = [0, width].map(|start| columns(outputs, 2 * width, start..start + width));
        let [amounts, offsets, log_stds, log_densities] = map_three(
            [&means, &raws, noise],
            #[inline(always)]
            |mean, raw, noise| draw(mean, raw, noise),
        );
        let mut rows = vec![0.0; noise.len() / width * (width + 1)];
        set_columns(&mut rows, width + 1, 0..width, &amounts);
        set_columns(&mut rows, width + 1, width..width + 1, &row_sums(log_densities, width));
        (Self { width, amounts, offsets, log_stds }, rows)
    }

    /// The gradient of the outputs, from that of those rows.
    pub fn backward(&self, grad: &[f32]) -> Vec<f32> {
        let (width, mut grads) = (self.width, vec![0.0; 2 * self.amounts.len()]);
        for (row, (grads, given)) in
            grads.chunks_exact_mut(2 * width).zip(grad.chunks_exact(width + 1)).enumerate()
        {
            for at in 0..width {
                let [amount, offset, log_std] =
                    [&self.amounts, &self.offsets, &self.log_stds].map(|own| own[row * width + at]);
                grads[at] = given[at] * (1.0 - amount * amount) + given[width] * 2.0 * amount;
                grads[width + at] = (grads[at] * offset - given[width]) * log_std_slope(log_std);
            }
        }
        grads
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_matches_the_librarys() {
        for small in (0..=1000).map(|thousandths| thousandths as f32 / 1000.0) {
            assert!((ln_1p(small) - small.ln_1p()).abs() < 3e-7, "{small}");
        }
    }
}
