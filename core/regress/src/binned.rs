//! Columns as one byte for each row: a number's quantile, or a label's place.

use std::ops::Range;
use std::sync::Arc;

use offbeat_policy::Scaler;

/// How one column's bins stand for a policy's features.
pub enum Bins {
    Number {
        feature: usize,
        /// A value above so many of these is in that bin.
        cuts: Vec<f32>,
        /// The scaled mean of each bin.
        means: Vec<f32>,
    },
    /// A bin for each flag, and a last one for a row that has none.
    Labels { features: Range<usize> },
}

impl Bins {
    pub const MAX: usize = 255;

    /// Bins that hold about equally many of a `sample` of a feature's values. Equal values share one.
    pub fn of_numbers(feature: usize, mut sample: Vec<f32>, scaler: &Scaler) -> Self {
        sample.sort_unstable_by(f32::total_cmp);
        let runs: Vec<_> = sample.chunk_by(PartialEq::eq).collect();
        let (mut cuts, mut means, mut left, mut count, mut sum) =
            (Vec::new(), Vec::new(), sample.len(), 0, 0.0);
        for (at, run) in runs.iter().enumerate() {
            (count, sum) =
                (count + run.len(), sum + run.len() as f64 * f64::from(scaler.scale(feature, run[0].into())));
            let (next, free) = (runs.get(at + 1), Self::MAX - means.len());
            let is_full = |next: &&[f32]| {
                free > 1 && (runs.len() - at <= free || (count + next.len() / 2) * free >= left)
            };
            if next.is_none_or(is_full) {
                cuts.extend(next.map(|next| {
                    Some(run[0].midpoint(next[0])).filter(|cut| *cut < next[0]).unwrap_or(run[0])
                }));
                means.push((sum / count as f64) as f32);
                (left, count, sum) = (left - count, 0, 0.0);
            }
        }
        means.resize(cuts.len() + 1, 0.0);
        Self::Number { feature, cuts, means }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Number { means, .. } => means.len(),
            Self::Labels { features } => features.len() + 1,
        }
    }

    pub fn features(&self) -> Range<usize> {
        match self {
            Self::Number { feature, .. } => *feature..feature + 1,
            Self::Labels { features } => features.clone(),
        }
    }

    /// That of a number, or of a label's place.
    #[inline]
    pub fn bin(&self, value: f32) -> u8 {
        match self {
            Self::Number { cuts, .. } => cuts.partition_point(|cut| value > *cut) as u8,
            Self::Labels { features } if value >= 0.0 => (value as usize).min(features.len()) as u8,
            Self::Labels { features } => features.len() as u8,
        }
    }
}

pub struct Binning {
    /// In the order of their features.
    pub columns: Vec<Bins>,
    pub scaler: Scaler,
}

#[derive(Clone)]
pub struct Binned {
    pub binning: Arc<Binning>,
    pub rows: usize,
    /// By column and row. A column that no model may use is empty.
    pub bins: Vec<Vec<u8>>,
}

impl Binned {
    /// Some rows of some columns.
    pub fn select(&self, rows: &[u32], columns: &[usize]) -> Self {
        let mut bins = vec![Vec::new(); self.bins.len()];
        for &column in columns {
            bins[column] = rows.iter().map(|&row| self.bins[column][row as usize]).collect();
        }
        Self { binning: Arc::clone(&self.binning), rows: rows.len(), bins }
    }

    /// The columns that a model may use, and that vary.
    pub(crate) fn columns(&self) -> Vec<usize> {
        let is_used =
            |column: &usize| !self.bins[*column].is_empty() && self.binning.columns[*column].count() > 1;
        (0..self.bins.len()).filter(is_used).collect()
    }

    /// Appends the scaled features of some columns in a row.
    pub(crate) fn extend_scaled(&self, row: usize, columns: &[usize], scaled: &mut Vec<f32>) {
        for &column in columns {
            let (bin, scaler) = (usize::from(self.bins[column][row]), &self.binning.scaler);
            match &self.binning.columns[column] {
                Bins::Number { means, .. } => scaled.push(means[bin]),
                Bins::Labels { features } => scaled.extend(
                    features
                        .clone()
                        .map(|feature| scaler.scale(feature, f64::from(feature == features.start + bin))),
                ),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_each_have_a_bin_and_a_common_one_leaves_the_rest_to_the_others() {
        let scaler = Scaler { centre: vec![0.0], spread: vec![100.0] };
        let few = Bins::of_numbers(0, vec![1.0, 1.0, 1.0, 3.0, 9.0], &scaler);
        assert_eq!([0.0, 2.0, 2.1, 6.1].map(|value| few.bin(value)), [0, 0, 1, 2]);
        let skewed = Bins::of_numbers(0, (-9000..1000).map(|value| value.max(0) as f32).collect(), &scaler);
        assert_eq!((skewed.count(), skewed.bin(0.0), skewed.bin(1.0)), (Bins::MAX, 0, 1));
    }
}
