//! Tells a logger's own variation from what a network merely fails to fit, such as a sharp switch.
//!
//! A logger that varies acts differently even in situations that are all but the same. One that does
//! not, does so ever more rarely as they get closer.

use super::sample::Sample;

/// So many steps are paired, each with the nearest of at most so many numbers' worth of others.
const PAIRS: usize = 400;
const CELLS: usize = 100_000;
/// Fewer pairs show nothing.
const MIN_PAIRS: usize = 40;
/// In the closest quarter of pairs, a logger without variation differs at most this often, and at
/// most this share as often as in the rest.
const MOST_OFTEN: f64 = 0.1;
const MOST_SHARE: f64 = 0.34;

/// Whether the doubt about the steps `unsure` is only the fit's. `differ` compares the actions of two steps.
pub fn agree(sample: &Sample, unsure: &[usize], differ: impl Fn(usize, usize) -> bool) -> bool {
    let (width, skipped) = (sample.obs_width(), sample.memory.width());
    let obs = |row: usize| &sample.obs[row * width..][skipped..width];
    let pair = |&row: &usize| {
        // Steps of one episode may share their noise, as when a setting is held.
        let own = &sample.units[sample.units.partition_point(|unit| unit.rows.end <= row)].rows;
        let others = (0..sample.rows().min(CELLS / (width - skipped))).filter(|other| !own.contains(other));
        let distance = |other| obs(row).iter().zip(obs(other)).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
        let (distance, other) =
            others.map(|other| (distance(other), other)).min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((distance, differ(row, other)))
    };
    let mut pairs: Vec<_> =
        unsure.iter().step_by(unsure.len().div_ceil(PAIRS).max(1)).filter_map(pair).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (near, far) = pairs.split_at(pairs.len() / 4);
    let [near, far] =
        [near, far].map(|pairs| pairs.iter().filter(|pair| pair.1).count() as f64 / pairs.len() as f64);
    pairs.len() >= MIN_PAIRS && near <= MOST_OFTEN.min(MOST_SHARE * far)
}
