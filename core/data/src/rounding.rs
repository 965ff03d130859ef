//! How a recommended amount is rounded.

use offbeat_policy::TrainedPolicy;

use super::recipe::Recipe;

/// A rounded amount has at least this many values between its limits.
const LEAST_STEPS: f64 = 20.0;

#[derive(Clone, Copy)]
pub struct Rounding {
    /// A power of ten.
    pub scale: f64,
}

impl Rounding {
    /// To the log's `decimals`, or as many more as the range between the limits needs.
    fn new(decimals: Option<u8>, (low, high): (f64, f64)) -> Self {
        let needed = |steps: f64| {
            Some((steps / (high - low)).log10().ceil()).filter(|digits| digits.is_finite()).unwrap_or(0.0)
        };
        let digits = decimals.map_or(needed(1e5).max(0.0), |digits| needed(LEAST_STEPS).max(digits.into()));
        Self { scale: 10f64.powf(digits) }
    }

    /// For each of an action's numbers that is an amount.
    pub fn all(policy: &TrainedPolicy, recipe: &Recipe) -> Vec<Option<Self>> {
        let (space, mut amounts) = (policy.action_space(), 0..);
        let rounding = |(index, is_code): (usize, bool)| {
            let (amount, (low, high)) = ((!is_code).then(|| amounts.next())??, space.limits());
            Some(Self::new(recipe.decimals.get(index).copied().flatten(), (low[amount], high[amount])))
        };
        space.columns().enumerate().map(rounding).collect()
    }

    pub fn apply(self, value: f64, (low, high): (f64, f64)) -> f64 {
        let Self { scale } = self;
        let (low, high) = ((low * scale - 1e-6).ceil(), (high * scale + 1e-6).floor());
        if low <= high { (value * scale).round().clamp(low, high) / scale } else { value }
    }
}
