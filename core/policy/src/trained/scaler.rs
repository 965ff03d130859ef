//! Moves columns between the user's units and the standard units that networks work in.

use serde::{Deserialize, Serialize};

/// Scaled values are cut off here, so that one wild reading cannot swamp a network.
pub(super) const LIMIT: f64 = 20.0;

/// A centre and a spread per column. A column that never varied has spread 0 and scales to 0:
/// nothing was learned about it, so it must not sway the result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scaler {
    pub centre: Vec<f64>,
    pub spread: Vec<f64>,
}

#[inline(always)]
fn standard(value: f64, centre: f64, spread: f64) -> f32 {
    if spread > 0.0 { ((value - centre) / spread).clamp(-LIMIT, LIMIT) as f32 } else { 0.0 }
}

impl Scaler {
    pub fn width(&self) -> usize {
        self.centre.len()
    }

    #[inline]
    pub fn scale(&self, column: usize, value: f64) -> f32 {
        standard(value, self.centre[column], self.spread[column])
    }

    #[inline]
    pub fn unscale(&self, column: usize, value: f32) -> f64 {
        self.centre[column] + self.spread[column] * f64::from(value)
    }

    /// Appends one scaled row to `scaled`.
    #[inline]
    pub fn extend<T: Copy + Into<f64>>(&self, row: &[T], scaled: &mut Vec<f32>) {
        scaled.extend(row.iter().enumerate().map(|(column, &value)| self.scale(column, value.into())));
    }

    /// Scales whole rows in place.
    pub fn scale_rows(&self, rows: &mut [f32]) {
        for row in rows.chunks_exact_mut(self.width()) {
            for ((value, centre), spread) in row.iter_mut().zip(&self.centre).zip(&self.spread) {
                *value = standard((*value).into(), *centre, *spread);
            }
        }
    }

    pub fn fits(&self, width: usize) -> bool {
        self.width() == width && self.spread.len() == width && self.spread.iter().all(|spread| *spread >= 0.0)
    }

    /// Fits `width` columns of `rows` values, given by `value(row, column)`.
    ///
    /// The outer 0.5% on each side is winsorised first, so that a few glitches do not flatten the
    /// rest. A column that varies only there, such as a rare flag, is scaled by its whole range.
    pub fn fit(rows: usize, width: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        Self::fit_to(rows, width, value, |_| {})
    }

    /// The same without values that lie far from the rest, however often they occur. A code for a missing reading
    /// would otherwise flatten all real ones.
    pub fn fit_near(rows: usize, width: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        Self::fit_to(rows, width, value, remove_far)
    }

    /// `trim` gets each column's values in ascending order.
    fn fit_to(
        rows: usize,
        width: usize,
        value: impl Fn(usize, usize) -> f64,
        trim: fn(&mut Vec<f64>),
    ) -> Self {
        const SAMPLE: usize = 50_000;
        let mut scaler = Self::default();
        // A large prime step spreads the sample without falling into the rhythm of episodes.
        let pick = |index: usize| {
            if rows > SAMPLE { (index as u64 * 2_654_435_761 % rows as u64) as usize } else { index }
        };
        for column in 0..width {
            let mut values: Vec<f64> =
                (0..rows.min(SAMPLE)).map(|index| value(pick(index), column)).collect();
            values.sort_unstable_by(f64::total_cmp);
            trim(&mut values);
            let taken = values.len();
            let (low, high) =
                values.get(taken / 200).map_or((0.0, 0.0), |&low| (low, values[taken - 1 - taken / 200]));
            let (centre, spread) = if low < high {
                values.iter_mut().for_each(|value| *value = value.clamp(low, high));
                let mean = values.iter().sum::<f64>() / taken as f64;
                (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / taken as f64).sqrt())
            } else {
                (low, (0..rows).map(|row| (value(row, column) - low).abs()).fold(0.0, f64::max) / 4.0)
            };
            scaler.centre.push(centre);
            scaler.spread.push(spread);
        }
        scaler
    }
}

/// Removes the values that lie over five widths beyond the middle 96% of the different ones, unless they are most.
fn remove_far(sorted: &mut Vec<f64>) {
    let mut distinct = sorted.clone();
    distinct.dedup();
    let [first, _, .., last] = distinct[..] else { return };
    let tail = (distinct.len() / 50).max(1);
    let (low, high) = (distinct[tail], distinct[distinct.len() - 1 - tail]);
    // Of three or four values, only one can be far.
    let [below, above] = if distinct.len() < 5 { [last - low, high - first] } else { [high - low; 2] };
    let is_near = |value: &f64| (low - 5.0 * below..=high + 5.0 * above).contains(value);
    if distinct.len() > 2 && 2 * sorted.iter().filter(|value| is_near(value)).count() >= sorted.len() {
        sorted.retain(is_near);
    }
}

#[cfg(all(test, feature = "train"))]
mod tests {
    use super::*;

    #[test]
    fn a_glitch_does_not_flatten_the_column() {
        let scaler =
            Scaler::fit(1000, 1, |row, _| if row == 0 { 1e12 } else { 12_000.0 + (row % 2) as f64 * 2.0 });
        assert!((scaler.scale(0, 12_002.0) - 1.0).abs() < 0.01);
        assert_eq!(scaler.scale(0, 1e12), 20.0);
    }

    #[test]
    fn a_common_code_for_a_missing_reading_does_not_flatten_the_column() {
        for (values, centre, spread) in [
            ([0.0, 1.0, 0.0, 1.0, 999.0, 999.0], 0.5, 0.5),
            ([-9999.0, 1.0, 2.0, 4.0, 5.0, 9999.0], 3.0, 2.5f64.sqrt()),
            ([0.0, 0.0, 0.0, 9999.0, 9999.0, 9999.0], 4999.5, 4999.5),
        ] {
            let scaler = Scaler::fit_near(600, 1, |row, _| values[row % 6]);
            assert_eq!((scaler.centre[0], scaler.spread[0]), (centre, spread));
        }
    }

    #[test]
    fn a_constant_column_has_no_say_and_a_rare_flag_has() {
        let scaler = Scaler::fit(1000, 2, |row, column| if column == 1 && row == 3 { 1.0 } else { 0.0 });
        assert_eq!([scaler.scale(0, 99.0), scaler.scale(1, 0.0), scaler.scale(1, 1.0)], [0.0, 0.0, 4.0]);
    }
}
