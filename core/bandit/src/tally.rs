//! The mean of the rows' scores with its interval, where the rows of a cluster count as one.

use offbeat_policy::stats::Interval;

/// A mean, its variance, and the degrees of freedom of that.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mean {
    pub value: f64,
    pub variance: f64,
    pub freedom: f64,
    pub rows: usize,
}

impl Mean {
    /// Of scores with their clusters, those of one together.
    pub fn of<I: Iterator<Item = (u32, f32)>>(scores: impl Fn() -> I) -> Self {
        let (sum, rows) =
            scores().fold((0.0, 0), |(sum, rows), (_, score)| (sum + f64::from(score), rows + 1));
        let (value, mut scores) = (sum / rows.max(1) as f64, scores().peekable());
        let (mut units, mut squares, mut fourths) = (0.0, 0.0, 0.0);
        while let Some(&(cluster, _)) = scores.peek() {
            let own = std::iter::from_fn(|| scores.next_if(|(own, _)| *own == cluster));
            let square = own.map(|(_, score)| f64::from(score) - value).sum::<f64>().powi(2);
            (units, squares, fourths) = (units + 1.0, squares + square, fourths + square * square);
        }
        // Satterthwaite's: a variance that rests on a few large scores is less sure.
        let freedom =
            (2.0 * squares * squares / (fourths - squares * squares / units).max(0.0)).min(units - 1.0);
        Self {
            value,
            variance: squares * units / (units - 1.0).max(1.0) / (rows.max(1) as f64).powi(2),
            freedom,
            rows,
        }
    }

    /// Of the same rows, scored by several divisions into folds.
    pub fn average(all: &[Self]) -> Self {
        let mean = |read: fn(&Self) -> f64| all.iter().map(read).sum::<f64>() / all.len() as f64;
        Self {
            value: mean(|own| own.value),
            variance: mean(|own| own.variance),
            freedom: mean(|own| own.freedom),
            rows: all[0].rows,
        }
    }

    /// Of these rows and some others.
    pub fn join(self, other: Self) -> Self {
        let rows = self.rows + other.rows;
        let [own, theirs] = [self, other].map(|part| part.rows as f64 / rows.max(1) as f64);
        Self {
            value: own * self.value + theirs * other.value,
            variance: own * own * self.variance + theirs * theirs * other.variance,
            freedom: self.freedom.max(0.0) + other.freedom.max(0.0),
            rows,
        }
    }

    /// In standard errors.
    pub fn z(self) -> f64 {
        self.value / self.variance.sqrt().max(1e-12)
    }

    /// Student's, in units of `scale`.
    pub fn interval(self, scale: f64) -> Option<Interval> {
        self.among(1, scale)
    }

    /// The same as one of so many.
    pub fn among(self, intervals: usize, scale: f64) -> Option<Interval> {
        Interval::among(intervals, scale * self.value, scale * self.variance.sqrt(), self.freedom + 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clustered_mean_matches_a_hand_calculation() {
        // The clusters lie -3, 0 and 3 from the mean of 2, so the variance is 18 × 3/2 over 5².
        let found = Mean::of(|| [(0, 0.0), (0, 1.0), (1, 2.0), (2, 3.0), (2, 4.0)].into_iter());
        assert_eq!(found, Mean { value: 2.0, variance: 1.08, freedom: 2.0, rows: 5 });
    }
}
