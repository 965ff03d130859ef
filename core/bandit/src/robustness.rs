//! How strong a cause that the log lacks must be to remove a gain.
//!
//! The bias from one that explains a share `r` of what is left of the reward and of the weights is at most `S r / √(1 - r)`,
//! where `S²` is the model's mean squared error times the weights' variance (Chernozhukov, Cinelli, Newey, Sharma and
//! Syrgkanis, 2022). The share at which that equals the gain is their robustness value.

use offbeat_evaluate::decisions::Robustness;

use crate::decisions::Decisions;
use crate::scores::Counts;

/// The inputs are compared on this many rows, in so many groups of a number.
const ROWS: usize = 20_000;
const GROUPS: usize = 8;

fn robustness_value(gain: f64, bound: f64) -> f64 {
    let ratio = (gain / bound).powi(2);
    Some((ratio * (ratio + 4.0)).sqrt() - ratio)
        .filter(|twice| twice.is_finite())
        .map_or(1.0, |twice| twice / 2.0)
}

/// The share of some values' variance that groups explain, less what chance gives.
fn explained(groups: &[usize], values: impl Iterator<Item = f32>) -> f64 {
    let (mut sums, mut squares) = ([(0.0, 0.0); 256], 0.0);
    for (group, value) in groups.iter().zip(values.map(f64::from)) {
        (sums[*group], squares) = ((sums[*group].0 + 1.0, sums[*group].1 + value), squares + value * value);
    }
    let (filled, rows) = (|| sums.iter().filter(|(rows, _)| *rows > 0.0), groups.len() as f64);
    let total = squares - filled().map(|(_, sum)| sum).sum::<f64>().powi(2) / rows;
    let within = squares - filled().map(|(rows, sum)| sum * sum / rows).sum::<f64>();
    (1.0 - within / total * (rows - 1.0) / (rows - filled().count() as f64)).max(0.0)
}

/// `gain` is in standard units.
pub fn robustness(data: &Decisions, gain: f64, counts: Counts) -> Robustness {
    let all = data.rows() as f64;
    let bound =
        (counts.squared_errors / all * (counts.squared_weights - 2.0 * counts.weights + all) / all).sqrt();
    let (features, amounts) = (data.dataset.features(), data.head.amounts);
    let strength = |column: usize| {
        let bins = &data.x.binning.columns[column];
        let size = if bins.features().len() == 1 { bins.count().div_ceil(GROUPS) } else { 1 };
        let groups: Vec<_> =
            data.x.bins[column].iter().take(ROWS).map(|bin| usize::from(*bin) / size).collect();
        let choices = (0..data.head.choices.min(GROUPS) as u16)
            .map(|own| explained(&groups, data.choices.iter().map(|choice| f32::from(*choice == own))));
        let amounts = (0..amounts)
            .map(|amount| explained(&groups, data.amounts[amount..].iter().step_by(amounts).copied()));
        (
            bins.features().start,
            (choices.chain(amounts).fold(0.0, f64::max) * explained(&groups, data.rewards.iter().copied()))
                .sqrt(),
        )
    };
    let strongest = data.columns_of(&(0..features.own)).map(strength).max_by(|a, b| a.1.total_cmp(&b.1));
    let inputs = data.interface.labels.inputs(&features.names[..features.own], 0);
    let named = |(feature, share): (usize, f64)| {
        Some((inputs.into_iter().find(|input| input.columns.contains(&feature))?.name, share))
    };
    Robustness {
        share: robustness_value(gain, bound),
        strongest: strongest.filter(|(_, share)| *share >= 0.001).and_then(named),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_match_a_hand_calculation() {
        // A share of 0.36 gives a bias of 0.36 / 0.8 bounds.
        assert!((robustness_value(-0.9, 2.0) - 0.36).abs() < 1e-12);
        // The squares are 4 within the groups and 20 in all, at 2 and 3 degrees of freedom.
        assert!((explained(&[0, 0, 1, 1], [0.0, 2.0, 4.0, 6.0].into_iter()) - 0.7).abs() < 1e-12);
    }
}
