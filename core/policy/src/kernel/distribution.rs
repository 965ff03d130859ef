//! What a network's output means: logits of a choice, or means and spreads of a Gaussian.

use fearless_simd::dispatch;

use super::{exp, level};

/// The least log spread, in standard units. It keeps the density finite on noiseless data.
pub const LOG_STD_MIN: f32 = -5.0;
/// The distance from the least log spread to the greatest.
pub const LOG_STD_RANGE: f32 = 7.0;
/// ln 2.5, which makes an output of 0 mean a spread of 1.
pub const LOG_STD_SHIFT: f32 = 0.916_290_7;
/// ln √(2π).
pub const LOG_ROOT_TWO_PI: f32 = 0.918_938_5;

/// The index of the greatest logit; the first of equals.
pub fn argmax(logits: &[f32]) -> usize {
    (1..logits.len()).fold(0, |best, index| if logits[index] > logits[best] { index } else { best })
}

/// The logarithm of the sum of the exponentials.
pub fn log_sum_exp(logits: &[f32]) -> f32 {
    let top = logits[argmax(logits)];
    top + logits.iter().map(|logit| (logit - top).exp()).sum::<f32>().ln()
}

/// The log spread that a raw output stands for. The bound is smooth, so it never stops a gradient.
#[inline(always)]
pub fn log_std(raw: f32) -> f32 {
    LOG_STD_MIN + LOG_STD_RANGE / (1.0 + exp(-raw - LOG_STD_SHIFT))
}

/// Its derivative by the raw output, where it is `log_std`.
#[inline(always)]
pub fn log_std_slope(log_std: f32) -> f32 {
    (log_std - LOG_STD_MIN) * (1.0 - (log_std - LOG_STD_MIN) * LOG_STD_RANGE.recip())
}

/// The raw output that stands for about this log spread.
pub fn raw_of(log_std: f32) -> f32 {
    let share = ((log_std - LOG_STD_MIN) / LOG_STD_RANGE).clamp(1e-3, 1.0 - 1e-3);
    (share / (1.0 - share)).ln() - LOG_STD_SHIFT
}

/// The log density of a Gaussian at `value`, and its derivatives by `mean` and by `raw`.
#[inline(always)]
pub fn gaussian(mean: f32, raw: f32, value: f32) -> [f32; 3] {
    let log_std = log_std(raw);
    let precision = exp(-log_std);
    let z = (value - mean) * precision;
    [-0.5 * z * z - log_std - LOG_ROOT_TWO_PI, z * precision, (z * z - 1.0) * log_std_slope(log_std)]
}

/// What `function` makes of the three numbers at each place. It runs on whole vectors only if it is a closure that is
/// always inlined; a function's name is called through a shim that is not.
#[inline(always)]
pub(super) fn map_three<const N: usize>(
    given: [&[f32]; 3],
    function: impl Fn(f32, f32, f32) -> [f32; N],
) -> [Vec<f32>; N] {
    let count = given[0].len();
    let mut found = std::array::from_fn(|_| vec![0.0; count]);
    dispatch!(level(), _simd => {
        let ([a, b, c], mut lists) = (given.map(|own| &own[..count]), found.each_mut().map(|own| &mut own[..count]));
        for at in 0..count {
            lists.iter_mut().zip(function(a[at], b[at], c[at])).for_each(|(list, value)| list[at] = value);
        }
    });
    found
}

/// Each row's sum.
pub(super) fn row_sums(values: Vec<f32>, width: usize) -> Vec<f32> {
    if width == 1 { values } else { values.chunks_exact(width).map(|row| row.iter().sum()).collect() }
}
