//! The running mean and spread of a number.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RunningMeanStd {
    count: f64,
    pub mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
    pub low: f64,
    pub high: f64,
}

impl Default for RunningMeanStd {
    fn default() -> Self {
        Self { count: 0.0, mean: 0.0, squares: 0.0, low: f64::INFINITY, high: f64::NEG_INFINITY }
    }
}

impl RunningMeanStd {
    /// Welford's update, which stays exact for a small spread around a large mean.
    #[inline]
    pub fn add(&mut self, value: f64) {
        let before = value - self.mean;
        self.count += 1.0;
        self.mean += before / self.count;
        self.squares += before * (value - self.mean);
        (self.low, self.high) = (self.low.min(value), self.high.max(value));
    }

    /// At least a twentieth of the range, so that a rare value does not become a huge one by scaling.
    pub fn spread(&self) -> f64 {
        (self.squares / self.count.max(1.0)).sqrt().max((self.high - self.low) / 20.0)
    }

    /// What rewards or returns are divided by: their spread, and the share `level` of their mean. It is 1 until
    /// one is not 0.
    pub fn unit(&self, level: f64) -> f64 {
        Some(self.spread().hypot(level * self.mean)).filter(|unit| *unit > 0.0).unwrap_or(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spreads_and_units_match_a_hand_calculation() {
        let of = |values: &[f64]| {
            let mut moments = RunningMeanStd::default();
            values.iter().for_each(|value| moments.add(*value));
            moments
        };
        assert_eq!([of(&[1e9 - 3.0, 1e9 + 3.0]).spread(), of(&[1.0, 7.0]).unit(1.0)], [3.0, 5.0]);
        assert_eq!([of(&[]).spread(), of(&[0.0]).unit(1.0), of(&[2.0, 2.0]).unit(1.0)], [0.0, 1.0, 2.0]);
        assert_eq!(of(&[&[0.0; 9999][..], &[20.0]].concat()).spread(), 1.0);
    }
}
