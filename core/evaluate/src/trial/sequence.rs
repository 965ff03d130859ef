//! The difference between two arms, with an interval that holds however often it is looked at.
//!
//! It is the confidence sequence for Student's t of Lindon, Ham, Tingley and Bojinov (2022), "Anytime-valid linear models
//! and regression adjusted causal inference in randomized experiments", with Welch's variance and degrees of freedom.

use offbeat_policy::stats::Interval;

/// The mean of one arm, and its variance over independent units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Arm {
    pub mean: f64,
    pub variance: f64,
    pub units: usize,
}

impl Arm {
    /// Of each unit's sum and weight.
    pub fn of(units: &[(f64, f64)]) -> Self {
        let (sum, weight) = units.iter().fold((0.0, 0.0), |all, own| (all.0 + own.0, all.1 + own.1));
        let mean = sum / weight;
        // Bell and McCaffrey's correction, for units of unequal weight.
        let squares: f64 =
            units.iter().map(|(sum, own)| (sum - mean * own).powi(2) / (1.0 - own / weight)).sum();
        Self { mean, variance: squares / (weight * weight), units: units.len() }
    }

    pub fn interval(self) -> Option<Interval> {
        Interval::around(self.mean, self.variance.sqrt(), self.units as f64)
    }
}

/// The half-width in standard errors after so many `units`, as one of so many `intervals`. It is narrowest beside a fixed
/// one at about eight times `scale` units, which must not depend on the data.
pub fn radius(units: f64, freedom: f64, scale: f64, intervals: usize) -> Option<f64> {
    let (share, level) = (scale / (scale + units), 0.05 / intervals as f64);
    let root = (level * level * share).powf(1.0 / (freedom + 1.0));
    (freedom >= 1.0 && root > share).then(|| (freedom * (1.0 - root) / (root - share)).sqrt())
}

/// The second arm's mean less the first's. Without a `scale` the interval is for one look.
pub fn difference(arms: [Arm; 2], scale: Option<f64>, intervals: usize) -> Option<Interval> {
    let (value, variance) = (arms[1].mean - arms[0].mean, arms[0].variance + arms[1].variance);
    let freedom = variance * variance
        / arms.iter().map(|own| own.variance.powi(2) / (own.units as f64 - 1.0)).sum::<f64>();
    let Some(scale) = scale.filter(|_| variance > 0.0) else {
        return Interval::among(intervals, value, variance.sqrt(), freedom + 1.0).filter(|_| variance > 0.0);
    };
    let half = radius((arms[0].units + arms[1].units) as f64, freedom, scale, intervals)? * variance.sqrt();
    half.is_finite().then_some(Interval { value, low: value - half, high: value + half })
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::*;

    #[test]
    fn an_arm_and_the_radius_match_a_hand_calculation() {
        assert_eq!(Arm::of(&[(1.0, 1.0), (3.0, 1.0)]), Arm { mean: 2.0, variance: 1.0, units: 2 });
        // With a share of 1/100 and 3 degrees of freedom, the root is (1/40,000)^(1/4) = 0.07071.
        assert!((radius(99.0, 3.0, 1.0, 1).unwrap() - (3.0f64 * 0.92929 / 0.06071).sqrt()).abs() < 1e-3);
        assert_eq!(radius(4.0, 2.0, 3.0, 1), None);
    }

    #[test]
    fn the_interval_holds_at_every_look_in_19_trials_of_20() {
        let random = &mut Random::new(1, "test");
        let mut misses = [0, 0];
        for _ in 0..400 {
            let (mut units, mut has_missed) = ([Vec::new(), Vec::new()], [false; 2]);
            for _ in 0..150 {
                let (arm, weight) = (random.below(2), 1.0 + random.below(3) as f64);
                units[arm].push((weight * (arm as f64 + (1.0 + arm as f64) * random.normal()), weight));
                for (missed, scale) in has_missed
                    .iter_mut()
                    .zip([Some(3.0), None])
                    .filter(|_| units.iter().all(|own| own.len() >= 4))
                {
                    *missed |= difference(units.each_ref().map(|own| Arm::of(own)), scale, 1)
                        .is_some_and(|own| !own.holds(1.0));
                }
            }
            misses = [0, 1].map(|at| misses[at] + usize::from(has_missed[at]));
        }
        assert!((4..=24).contains(&misses[0]) && misses[1] > 100, "{misses:?}");
    }
}
