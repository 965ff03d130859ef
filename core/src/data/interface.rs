//! Fits a policy's scalers to a log, and turns the log's steps into a network's inputs and targets.

use super::dataset::Dataset;
use crate::policy::{Interface, Scaler};
use crate::space::ActionSpace;
use crate::stats::range;

impl Dataset {
    /// The names, limits and scalers of a policy that is learned from `steps`.
    pub(crate) fn interface(&self, steps: &[u32]) -> Interface {
        let view = self.view();
        let obs = |row: usize, column: usize| f64::from(view.obs(steps[row] as usize)[column]);
        let action = |row: usize, index: usize| self.applied(index, view.action(steps[row] as usize)[index]);
        let (obs_low, obs_high) =
            (0..view.obs_width).map(|column| range((0..steps.len()).map(|row| obs(row, column)))).unzip();
        Interface {
            obs_names: self.obs_names.to_vec(),
            obs_scaler: Scaler::fit(steps.len(), view.obs_width, obs),
            obs_low,
            obs_high,
            actions: self.actions.clone(),
            action_scaler: match self.actions {
                ActionSpace::Discrete { .. } => Scaler::default(),
                ActionSpace::Continuous { .. } => Scaler::fit(steps.len(), view.action_width, action),
            },
        }
    }

    /// Appends a logged action as a network's target: the index of its code, or its scaled numbers.
    #[inline]
    pub(crate) fn extend_target(&self, interface: &Interface, logged: &[f64], targets: &mut Vec<f32>) {
        match &interface.actions {
            ActionSpace::Discrete { codes } => {
                targets.push(codes.partition_point(|&code| code < logged[0] as i64) as f32)
            }
            ActionSpace::Continuous { .. } => {
                targets.extend(
                    logged.iter().enumerate().map(|(index, &value)| {
                        interface.action_scaler.scale(index, self.applied(index, value))
                    }),
                );
            }
        }
    }
}
