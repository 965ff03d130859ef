//! Means, spreads and 95% intervals, in f64.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// An estimate with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// Student's interval for a standard error estimated from `units` independent units.
    /// `None` when there are too few, or a number is not finite.
    pub fn around(value: f64, standard_error: f64, units: f64) -> Option<Self> {
        if units < 2.0 {
            return None;
        }
        let half = StudentsT::new(0.0, 1.0, (units - 1.0).min(1e5)).ok()?.inverse_cdf(0.975) * standard_error;
        (value.is_finite() && half.is_finite()).then_some(Self {
            value,
            low: value - half,
            high: value + half,
        })
    }

    /// The interval of the mean of independent values.
    pub fn of_mean(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        Self::around(mean(values), deviation(values) / count.sqrt(), count)
    }

    /// Half the distance from `low` to `high`.
    pub fn half_width(&self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// Whether `value` lies inside.
    pub fn holds(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Widened until it holds `other` too.
    #[must_use]
    pub fn spanning(self, other: Self) -> Self {
        Self { value: self.value, low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// The mean; 0 for no values.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// The sample standard deviation; 0 for fewer than two values.
pub fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
        / values.len().saturating_sub(1).max(1) as f64)
        .sqrt()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn the_interval_of_a_mean_uses_students_t() {
        // Mean 3, standard error √(2.5 / 5), and t = 2.7764 at four degrees of freedom.
        let interval = Interval::of_mean(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert!((interval.high - 4.963_24).abs() < 1e-4 && (interval.low - 1.036_76).abs() < 1e-4);
        assert!((Interval::around(0.0, 1.0, 1e9).unwrap().high - 1.96).abs() < 1e-3);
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
