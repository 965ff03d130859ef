//! Any rule for acting, as evaluation sees it: rows in, actions out.

use crate::error::Result;
use crate::random::Random;
use crate::space::ActionSpace;
use crate::trained::{Origin, TrainedPolicy, log_density};

/// A *row* holds the features of an episode's latest steps in the user's units, the oldest first.
/// [`History`](crate::History) keeps those for an episode. An action is its codes and amounts as they are logged.
/// Both come one after another in a batch.
pub trait Policy: Send + Sync {
    fn action_space(&self) -> &ActionSpace;

    /// The features of one step.
    fn step_names(&self) -> &[String];

    /// The steps in a row.
    fn history(&self) -> usize {
        1
    }

    /// The action that it takes at each row. One without features takes the same at all, and gives it once.
    fn actions(&self, rows: &[f64]) -> Result<Vec<f64>>;

    /// The same after a `previous` action for each row, whose numbers are NaN where there was none.
    fn actions_after(&self, rows: &[f64], _previous: &[f64]) -> Result<Vec<f64>> {
        self.actions(rows)
    }

    /// A draw for each row from the distribution that [`Policy::log_densities`] describes.
    fn sample(&self, rows: &[f64], _random: &mut Random) -> Result<Vec<f64>> {
        self.actions(rows)
    }

    /// That of an action for each row, if its amounts have a distribution. With `is_clipped`, an amount on a limit
    /// stands for all draws beyond it.
    fn log_densities(&self, _rows: &[f64], _actions: &[f64], _is_clipped: bool) -> Option<Vec<f64>> {
        None
    }

    /// What it was learned from, if anything.
    fn origin(&self) -> Option<&Origin> {
        None
    }

    /// Itself, if it is one that Offbeat has stored.
    fn trained(&self) -> Option<&TrainedPolicy> {
        None
    }
}

impl Policy for TrainedPolicy {
    fn action_space(&self) -> &ActionSpace {
        self.action_space()
    }

    fn step_names(&self) -> &[String] {
        self.step_names()
    }

    fn history(&self) -> usize {
        self.interface.earlier + 1
    }

    fn actions(&self, rows: &[f64]) -> Result<Vec<f64>> {
        self.actions_after(rows, &[])
    }

    fn actions_after(&self, rows: &[f64], previous: &[f64]) -> Result<Vec<f64>> {
        Ok(self.interface.constrain_all(rows, previous, self.interface.act(self.outputs(rows), None)))
    }

    fn sample(&self, rows: &[f64], random: &mut Random) -> Result<Vec<f64>> {
        Ok(self.interface.constrain_all(rows, &[], self.interface.act(self.outputs(rows), Some(random))))
    }

    fn log_densities(&self, rows: &[f64], actions: &[f64], is_clipped: bool) -> Option<Vec<f64>> {
        let (outputs, width) = (self.outputs(rows), self.action_space().columns().count());
        let rows = outputs.chunks_exact(self.action_space().outputs()).zip(actions.chunks_exact(width));
        Some(
            rows.map(|(outputs, action)| log_density(&self.interface, outputs, action, is_clipped)).collect(),
        )
    }

    fn origin(&self) -> Option<&Origin> {
        Some(&self.origin)
    }

    fn trained(&self) -> Option<&TrainedPolicy> {
        Some(self)
    }
}
