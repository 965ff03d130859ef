//! Rows in groups, by a label or by the quantile of an amount.

use std::collections::HashMap;

use foldhash::fast::FixedState;

/// Amounts are cut at this many quantiles.
pub const CUTS: usize = 7;

/// Rows in groups.
#[derive(Clone)]
pub struct Groups {
    pub codes: Vec<u32>,
    pub count: usize,
}

impl Groups {
    /// One for each value, and one for NaN.
    pub fn of_labels(values: impl IntoIterator<Item = f64>) -> Self {
        let mut known = HashMap::<u64, u32, FixedState>::default();
        let code = |value: f64| {
            let next = known.len() as u32;
            *known.entry(if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() }).or_insert(next)
        };
        Self { codes: values.into_iter().map(code).collect(), count: known.len() }
    }

    /// By quantile. A common value has a group of its own, and so has NaN.
    pub fn of_amounts(values: &[f64]) -> Self {
        Self::of_quantiles(values, CUTS)
    }

    pub fn of_quantiles(values: &[f64], cuts: usize) -> Self {
        let mut sorted: Vec<_> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let cuts: Vec<_> =
            (1..=cuts).filter_map(|cut| sorted.get(cut * sorted.len() / (cuts + 1)).copied()).collect();
        let place = |value: &f64| {
            let (below, within) =
                (cuts.partition_point(|cut| cut < value), cuts.partition_point(|cut| cut <= value));
            if value.is_nan() { f64::NAN } else { (2 * below + usize::from(within > below + 1)) as f64 }
        };
        Self::of_labels(values.iter().map(place))
    }

    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.count];
        self.codes.iter().for_each(|code| sizes[*code as usize] += 1);
        sizes
    }

    /// Those of some of its rows.
    pub fn among(&self, rows: &[u32]) -> Self {
        Self::of_labels(rows.iter().map(|&row| self.codes[row as usize].into()))
    }

    /// For each group: its rows, and the sums of their values, squares and fourth powers.
    fn sums(&self, values: &[f64]) -> Vec<[f64; 4]> {
        let mut sums = vec![[0.0; 4]; self.count];
        for (&code, value) in self.codes.iter().zip(values) {
            let [rows, sum, squares, fourths] = &mut sums[code as usize];
            (*rows, *sum, *squares, *fourths) =
                (*rows + 1.0, *sum + value, *squares + value * value, *fourths + value.powi(4));
        }
        sums
    }

    /// How far the groups' means of centred values differ beyond chance: in standard errors, and as a share of the
    /// values' variance. The sum of squares between groups is taken as a scaled chi-square with its exact mean and
    /// variance under random signs, and made normal as by Wilson and Hilferty.
    pub fn evidence(&self, values: &[f64]) -> (f64, f64) {
        let (mut between, mut expected, mut variance, mut total) = (0.0, 0.0, 0.0, 0.0);
        for [rows, sum, squares, fourths] in self.sums(values).into_iter().filter(|sums| sums[0] > 1.0) {
            (between, expected, total) =
                (between + sum * sum / rows, expected + squares / rows, total + squares);
            variance += 2.0 * (squares * squares - fourths) / (rows * rows);
        }
        if variance < 1e-12 {
            return (0.0, 0.0);
        }
        let spread = variance / (9.0 * expected * expected);
        (
            ((between / expected).cbrt() - 1.0 + spread) / spread.sqrt(),
            (between - expected) / (total - expected),
        )
    }

    pub fn subtract_means(&self, values: &mut [f64]) {
        let sums = self.sums(values);
        for (&code, value) in self.codes.iter().zip(values) {
            *value -= sums[code as usize][1] / (sums[code as usize][0] + 1.0);
        }
    }
}
