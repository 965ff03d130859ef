//! Tests whether a column predicts the action or the reward, beyond what the inputs so far do.

use offbeat_policy::stats::{correlation, mean};

use super::groups::Groups;
use super::outcomes::Outcomes;

/// Chance gives so many standard errors once in 2,000 tests.
const MIN_Z: f64 = 3.3;
/// The rows of a process are no independent evidence, so there a column must also explain this share.
const PROCESS_SHARE: f64 = 0.02;

/// The effect is taken beside at most this many inputs.
const MODIFIERS: usize = 12;

/// What is left of `values` beside a least-squares fit to some centred series.
pub fn residuals(values: &[f64], series: &[Vec<f64>]) -> Vec<f64> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let beside = |values: &[f64], basis: &[Vec<f64>]| {
        basis.iter().fold(values.to_vec(), |mut rest, other| {
            let slope = dot(&rest, other) / dot(other, other);
            rest.iter_mut().zip(other).for_each(|(value, other)| *value -= slope * other);
            rest
        })
    };
    let mut basis = Vec::new();
    for own in series {
        basis.extend(Some(beside(own, &basis)).filter(|rest| dot(rest, rest) > 1e-6 * dot(own, own)));
    }
    beside(values, &basis)
}

/// With NaN as 0.
pub fn centred(values: &[f64]) -> Vec<f64> {
    let centre = mean(&values.iter().copied().filter(|value| value.is_finite()).collect::<Vec<_>>());
    values.iter().map(|value| if value.is_finite() { value - centre } else { 0.0 }).collect()
}

/// The correlation of each value with the one before it.
pub fn autocorrelation(values: &[f64]) -> f64 {
    let values = centred(values);
    if values.len() < 3 { 0.0 } else { correlation(&values[1..], &values[..values.len() - 1]) }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Predicts {
    pub action: bool,
    /// Of rows with the same action.
    pub reward: bool,
    /// What the action changes.
    pub effect: bool,
    /// The share of the action's variance that it explains.
    pub share: f64,
}

impl Predicts {
    pub fn any(self) -> bool {
        self.action || self.reward || self.effect
    }

    pub fn both(self) -> bool {
        self.action && (self.reward || self.effect)
    }
}

#[derive(Clone)]
pub struct Screen {
    /// What the inputs so far leave unexplained.
    actions: Vec<Vec<f64>>,
    reward: Vec<f64>,
    /// That of the reward beside the action too, and its products with the action's.
    rest: Vec<f64>,
    effects: Vec<Vec<f64>>,
    /// The inputs that the effect varies with.
    modifiers: Vec<Groups>,
    is_process: bool,
}

impl Screen {
    pub fn new(outcomes: &Outcomes, rows: &[u32], is_process: bool) -> Self {
        let of = |values: &Vec<f32>| {
            centred(&rows.iter().map(|&row| values[row as usize].into()).collect::<Vec<_>>())
        };
        let (actions, reward) = (outcomes.actions.iter().map(of).collect(), of(&outcomes.rewards));
        let mut screen = Self {
            actions,
            reward,
            rest: Vec::new(),
            effects: Vec::new(),
            modifiers: Vec::new(),
            is_process,
        };
        screen.renew();
        screen
    }

    /// The same evidence, if each row stood alone.
    pub fn of_single_decisions(&self) -> Self {
        Self { is_process: false, ..self.clone() }
    }

    fn renew(&mut self) {
        self.rest = residuals(&self.reward, &self.actions);
        let product = |action: &Vec<f64>| action.iter().zip(&self.rest).map(|(a, b)| a * b).collect();
        self.effects = self.actions.iter().map(product).collect();
        for groups in &self.modifiers {
            self.effects.iter_mut().for_each(|values| groups.subtract_means(values));
        }
    }

    /// The greatest share of some series' variance that the groups explain beyond doubt, or 0.
    fn explained(&self, groups: &Groups, series: &[Vec<f64>]) -> f64 {
        let share = |values: &Vec<f64>| {
            let (errors, share) = groups.evidence(values);
            let holds_in_process = || {
                // Values that follow one another count as fewer.
                let alike = autocorrelation(values).clamp(0.0, 0.99);
                let rows = values.len() as f64 * (1.0 - alike) / (1.0 + alike);
                let groups = groups.count as f64;
                share > PROCESS_SHARE && (share * rows > 3.0 * groups + 10.0 || alike < 0.2)
            };
            if errors > MIN_Z && (!self.is_process || holds_in_process()) { share } else { 0.0 }
        };
        series.iter().map(share).fold(0.0, f64::max)
    }

    pub fn test(&self, groups: &Groups) -> Predicts {
        let [share, reward, effect] = [&self.actions[..], std::slice::from_ref(&self.rest), &self.effects]
            .map(|series| self.explained(groups, series));
        Predicts { action: share > 0.0, reward: reward > 0.0, effect: effect > 0.0, share }
    }

    /// Counts a column among the inputs, and says what it predicted.
    pub fn add(&mut self, groups: &Groups) -> Predicts {
        let found = self.test(groups);
        if found.action || found.reward {
            self.actions
                .iter_mut()
                .chain([&mut self.reward])
                .for_each(|values| groups.subtract_means(values));
        }
        self.modifiers.extend((found.effect && self.modifiers.len() < MODIFIERS).then(|| groups.clone()));
        if found.any() {
            self.renew();
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::*;

    #[test]
    fn the_evidence_matches_a_hand_calculation() {
        // The squares between groups are 4, of which 2 are expected, with a variance of 2. The spread is 1/18.
        let (errors, share) = Groups::of_labels([5.0, 5.0, 7.0, 7.0]).evidence(&[1.0, 1.0, -1.0, -1.0]);
        assert!((errors - (2f64.cbrt() - 17.0 / 18.0) * 18f64.sqrt()).abs() < 1e-12);
        assert_eq!(share, 1.0);
    }

    #[test]
    fn chance_is_hardly_ever_evidence_and_a_small_effect_is() {
        let mut random = Random::new(1, "test");
        let mut found = |effect: f64| {
            let labels = [2, 30, 700][random.below(3)];
            let groups = Groups::of_labels((0..2000).map(|_| random.below(labels) as f64));
            let draw = |code: &u32| f64::from(random.normal() + effect * f64::from(code % 2) > 1.3);
            groups.evidence(&centred(&groups.codes.iter().map(draw).collect::<Vec<_>>())).0 > MIN_Z
        };
        assert!((0..1000).filter(|_| found(0.0)).count() <= 3);
        assert!((0..100).filter(|_| found(1.5)).count() >= 95);
    }
}
