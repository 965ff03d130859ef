//! Means, spreads, histograms and 95% intervals, in f64.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// An estimate with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// Student's interval for a standard error estimated from `units` independent units.
    /// `None` when there are too few, or a number is not finite.
    pub fn around(value: f64, standard_error: f64, units: f64) -> Option<Self> {
        Self::among(1, value, standard_error, units)
    }

    /// The same as one of so many intervals, all of which hold together with 95% confidence (Bonferroni).
    pub fn among(intervals: usize, value: f64, standard_error: f64, units: f64) -> Option<Self> {
        if units < 2.0 {
            return None;
        }
        let half = StudentsT::new(0.0, 1.0, (units - 1.0).min(1e5))
            .ok()?
            .inverse_cdf(1.0 - 0.025 / intervals as f64)
            * standard_error;
        (value.is_finite() && half.is_finite()).then_some(Self {
            value,
            low: value - half,
            high: value + half,
        })
    }

    /// The interval of the mean of independent values.
    pub fn of_mean(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        Self::around(mean(values), std_dev(values) / count.sqrt(), count)
    }

    /// The same for returns. A best or worst one that recurs is taken as a bound, such as a time limit sets.
    pub fn of_returns(returns: &[f64]) -> Option<Self> {
        let (least, most) = range(returns.iter().copied());
        let recurs = |end: &f64| returns.iter().filter(|own| *own == end).count() > 1;
        let bound = |end, otherwise| Some(end).filter(recurs).unwrap_or(otherwise);
        Some(Self::of_mean(returns)?.within((bound(least, f64::NEG_INFINITY), bound(most, f64::INFINITY))))
    }

    /// Cut to what is possible.
    #[must_use]
    pub fn within(self, (lowest, highest): (f64, f64)) -> Self {
        let [value, low, high] = [self.value, self.low, self.high].map(|own| own.max(lowest).min(highest));
        Self { value, low, high }
    }

    /// Half the distance from `low` to `high`.
    pub fn half_width(&self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// Whether `value` lies inside.
    pub fn holds(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Times a positive `factor`.
    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self { value: factor * self.value, low: factor * self.low, high: factor * self.high }
    }

    /// Plus a number.
    #[must_use]
    pub fn plus(self, shift: f64) -> Self {
        Self { value: self.value + shift, low: self.low + shift, high: self.high + shift }
    }

    /// Widened until it holds `other` too.
    #[must_use]
    pub fn spanning(self, other: Self) -> Self {
        Self { value: self.value, low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// Counts of values in bins of one width. A few whole numbers each get a bin of their own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram {
    start: f64,
    width: f64,
    /// Whether each bin holds only the value at its middle.
    exact: bool,
    counts: Vec<usize>,
}

pub struct Bin {
    pub from: f64,
    pub to: f64,
    pub only: Option<f64>,
    pub count: usize,
}

impl Histogram {
    /// An empty one of at most `bins` bins, for values from `low` to `high`.
    pub fn new((low, high): (f64, f64), whole: bool, bins: usize) -> Self {
        let (start, width, exact, bins) = if low > high {
            (0.0, 1.0, false, 1)
        } else if low == high {
            let width = (0.1 * low.abs()).max(1.0);
            (low - 1.5 * width, width, true, 3)
        } else if whole {
            // Whole widths keep bins from holding unequal numbers of possible values.
            let width = ((high - low + 1.0) / bins as f64).ceil();
            (low - 0.5, width, width == 1.0, ((high - low + 1.0) / width).ceil() as usize)
        } else {
            (low, (high - low) / bins as f64, false, bins)
        };
        Self { start, width, exact, counts: vec![0; bins.max(1)] }
    }

    pub fn of(values: &[f64], bins: usize) -> Self {
        let whole = values.iter().all(|value| value.fract() == 0.0);
        let mut histogram = Self::new(range(values.iter().copied()), whole, bins);
        values.iter().for_each(|value| histogram.add(*value));
        histogram
    }

    /// Values that are not finite as f32 are bad cells, and are left out.
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.add_times(value, 1);
    }

    #[inline]
    pub fn add_times(&mut self, value: f64, times: usize) {
        if (value as f32).is_finite() {
            let bin = (((value - self.start) / self.width) as usize).min(self.counts.len() - 1);
            self.counts[bin] += times;
        }
    }

    pub fn bins(&self) -> impl Iterator<Item = Bin> {
        let at = |index: f64| self.start + index * self.width;
        self.counts.iter().zip(0u32..).map(move |(&count, index)| {
            let index = f64::from(index);
            Bin { from: at(index), to: at(index + 1.0), only: self.exact.then(|| at(index + 0.5)), count }
        })
    }
}

/// The mean; 0 for no values.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// The sample standard deviation; 0 for fewer than two values.
pub fn std_dev(values: &[f64]) -> f64 {
    moments(|| values.iter().copied()).1
}

/// Both, in two passes over values that are not stored.
pub fn moments<I: Iterator<Item = f64>>(values: impl Fn() -> I) -> (f64, f64) {
    let (sum, count) = values().fold((0.0, 0usize), |(sum, count), value| (sum + value, count + 1));
    let mean = sum / count.max(1) as f64;
    let squares: f64 = values().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / count.saturating_sub(1).max(1) as f64).sqrt())
}

/// The least and the greatest value.
pub fn range(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values
        .into_iter()
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

/// The chance that a standard normal draw exceeds `z`.
pub fn normal_tail(z: f64) -> f64 {
    0.5 * statrs::function::erf::erfc(z / std::f64::consts::SQRT_2)
}

/// The number that a standard normal draw exceeds with this `chance`.
pub fn normal_quantile(chance: f64) -> f64 {
    std::f64::consts::SQRT_2 * statrs::function::erf::erfc_inv(2.0 * chance)
}

/// The middle value, or the upper of the two. It is NaN if there are none.
pub fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { f64::NAN } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// Pearson's. It is 0 if either does not vary.
pub fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let product = |a: &[f64], b: &[f64]| {
        let (centre_a, centre_b) = (mean(a), mean(b));
        a.iter().zip(b).map(|(a, b)| (a - centre_a) * (b - centre_b)).sum::<f64>()
    };
    let varies = |values: &[f64]| values.iter().any(|value| *value != values[0]);
    if varies(a) && varies(b) { product(a, b) / (product(a, a).sqrt() * product(b, b).sqrt()) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn a_histogram_counts_every_value_once_and_keeps_codes_apart() {
        let filled = |values: &[f64]| -> Vec<_> {
            Histogram::of(values, 4)
                .bins()
                .filter(|bin| bin.count > 0)
                .map(|bin| (bin.only.unwrap_or(bin.from), bin.count))
                .collect()
        };
        assert_eq!(filled(&[0.0, 0.5, 1.5, 4.0, f64::NAN]), [(0.0, 2), (1.0, 1), (3.0, 1)]);
        assert_eq!(filled(&[2.0, 0.0, 2.0]), [(0.0, 1), (2.0, 2)]);
        assert_eq!(filled(&[0.25, 0.25]), [(0.25, 2)]);
        assert_eq!(filled(&[]), []);
    }

    #[test]
    fn the_interval_of_a_mean_uses_students_t() {
        // Mean 3, standard error √(2.5 / 5), and t = 2.7764 at four degrees of freedom.
        let interval = Interval::of_mean(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert!((interval.high - 4.963_24).abs() < 1e-4 && (interval.low - 1.036_76).abs() < 1e-4);
        assert!((Interval::around(0.0, 1.0, 1e9).unwrap().high - 1.96).abs() < 1e-3);
        let capped = Interval::of_returns(&[200.0, 200.0, 200.0, 200.0, 100.0]).unwrap();
        assert!(capped.high == 200.0 && (capped.low - (180.0 - 2.776 * 20.0)).abs() < 0.1);
        assert_eq!(Interval::of_returns(&[1.0, 2.0, 3.0, 4.0, 5.0]), Some(interval));
        assert_eq!(Interval::of_mean(&[1.0]), None);
        assert_eq!(Interval::of_mean(&[1.0, f64::INFINITY]), None);
    }

    #[test]
    fn the_interval_of_a_mean_holds_the_truth_19_times_in_20() {
        let mut random = Random::new(1, "test");
        let holds = |_: &usize| Interval::of_mean(&[(); 8].map(|()| random.normal())).unwrap().holds(0.0);
        assert!((0..2000).filter(holds).count().abs_diff(1900) < 30);
    }
}
