//! Fits a policy's scalers to a log, and turns the log's steps into a network's inputs and targets.

use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::range;
use offbeat_policy::{Interface, Scaler};

use super::dataset::Dataset;
use super::outliers::plausible;

impl Dataset {
    /// How a table was read, as a policy stores it.
    pub fn recipe(&self) -> Option<serde_json::Value> {
        serde_json::to_value(self.columns.naming.recipe.as_ref()?).ok()
    }

    /// The names, limits and scalers of a policy that is learned from `steps`.
    /// If those are only a sample, the ranges are those of the whole log. Far values stay out of the
    /// ranges, since one -9999 would make every lower reading seem familiar.
    pub fn interface(&self, steps: &[u32], is_sample: bool) -> Interface {
        // A checkpoint holds no scaler, so a log must be scaled as it was when its run began.
        let is_current = self.columns.naming.recipe.as_ref().is_some_and(|recipe| recipe.version > 0);
        self.scaled(steps, is_sample, is_current)
    }

    /// The same for the models that judge a policy.
    pub fn judging_interface(&self, steps: &[u32]) -> Interface {
        self.scaled(steps, false, true)
    }

    fn scaled(&self, steps: &[u32], is_sample: bool, without_far: bool) -> Interface {
        let (view, earlier, width) = (self.view(), self.columns.earlier, self.features().used());
        let obs = |row: usize, column: usize| f64::from(self.feature(view.obs(steps[row] as usize), column));
        let logged = |column: usize| {
            let whole = is_sample.then(|| {
                let ((low, high), offset) =
                    (self.statistics().obs[column % width].range(), self.offset(column % width));
                (low - offset, high - offset)
            });
            let values = (0..steps.len()).map(|row| obs(row, column));
            let bounds = plausible(steps.len(), |row| obs(row, column));
            range(
                values
                    .chain(whole.into_iter().flat_map(<[f64; 2]>::from))
                    .filter(|value| bounds.contains(value)),
            )
        };
        let (obs_low, obs_high) = (0..self.obs_names.len()).map(logged).unzip();
        let amount = |row: usize, index: usize| {
            self.applied(view.action(steps[row] as usize)).nth(index).unwrap_or_default()
        };
        // A column has one scale at all ages, so that a scaled window can slide.
        let fit = if without_far { Scaler::fit_near } else { Scaler::fit };
        let Scaler { centre, spread } =
            fit(steps.len(), width, |row, column| obs(row, earlier * width + column));
        Interface {
            obs_names: self.obs_names.to_vec(),
            given_names: Vec::new(),
            obs_scaler: Scaler { centre: centre.repeat(earlier + 1), spread: spread.repeat(earlier + 1) },
            obs_low,
            obs_high,
            actions: self.actions.clone(),
            action_scaler: Scaler::fit(steps.len(), self.actions.head().amounts, amount),
            squashed: false,
            whole: Vec::new(),
            earlier,
            allowed: self.allowed.clone(),
            labels: self.columns.naming.labels.clone(),
            constraints: Default::default(),
        }
        .with_given_names()
    }

    /// What one of a step's features lacks of the user's number.
    pub fn offset(&self, feature: usize) -> f64 {
        self.columns.naming.labels.offset(feature)
    }

    /// Appends a logged action as a network's target: the number of its choice, and its scaled amounts.
    #[inline]
    pub fn extend_target(&self, interface: &Interface, logged: &[f64], targets: &mut Vec<f32>) {
        if !matches!(interface.actions, ActionSpace::Continuous { .. }) {
            targets.push(interface.actions.choice_in(logged).unwrap_or_default() as f32);
        }
        let scale = |(index, amount)| interface.action_scaler.scale(index, amount);
        targets.extend(self.applied(logged).enumerate().map(scale));
    }
}
