//! A trained policy on a log whose steps hold more than it takes, since the log was read for another policy too.

use std::sync::Arc;

use offbeat_data::Dataset;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::space::ActionSpace;
use offbeat_policy::{Input, Origin, Policy, TrainedPolicy};

pub struct Selection {
    policy: Arc<TrainedPolicy>,
    /// Those of its own features in one of the log's rows.
    places: Vec<usize>,
    step_names: Vec<String>,
    history: usize,
}

impl Selection {
    /// The log was read for the `reader`, whose features come first in each step.
    pub fn new(policy: &Arc<TrainedPolicy>, reader: &TrainedPolicy, log: &Dataset) -> Result<Self> {
        let refuse = |problem: String| {
            let remedy = "Judge each by itself, or on single decisions, write one's advice into the table and name that column.";
            Error::Setting(
                "against".into(),
                format!("{problem}, so one reading of the log cannot serve both. {remedy}"),
            )
        };
        let (theirs, mut step) = (reader.step_inputs(), Vec::new());
        for input in policy.step_inputs() {
            let is_same = |other: &&Input| {
                let has_vectors = input.is_embedded() || other.is_embedded();
                other.name == input.name
                    && other.labels() == input.labels()
                    && other.offset() == input.offset()
                    && other.columns.len() == input.columns.len()
                    && (!has_vectors || other.encoding == input.encoding)
            };
            let found = theirs.iter().find(is_same).ok_or_else(|| {
                refuse(format!("the two policies do not take {:?} in the same way", input.name))
            })?;
            step.extend(found.columns.clone());
        }
        let labels = |own: &TrainedPolicy| {
            own.labels().actions.iter().map(|column| column.labels.clone()).collect::<Vec<_>>()
        };
        if labels(policy) != labels(reader)
            || !policy.action_space().columns().eq(reader.action_space().columns())
        {
            return Err(refuse("the two policies have different actions".into()));
        }
        let (history, width) = (log.history(), log.features().own);
        let first = history
            .checked_sub(policy.history())
            .ok_or_else(|| refuse("the policy with fewer inputs has the longer history".into()))?;
        let places = (first..history).flat_map(|age| step.iter().map(move |own| age * width + own)).collect();
        Ok(Self {
            policy: Arc::clone(policy),
            places,
            step_names: log.features().names[..width].to_vec(),
            history,
        })
    }
}

impl Policy for Selection {
    fn action_space(&self) -> &ActionSpace {
        self.policy.action_space()
    }

    fn step_names(&self) -> &[String] {
        &self.step_names
    }

    fn history(&self) -> usize {
        self.history
    }

    fn actions(&self, rows: &[f64]) -> Result<Vec<f64>> {
        self.actions_after(rows, &[])
    }

    fn actions_after(&self, rows: &[f64], previous: &[f64]) -> Result<Vec<f64>> {
        let rows = rows.chunks_exact((self.history * self.step_names.len()).max(1));
        self.policy.actions_after(
            &rows.flat_map(|row| self.places.iter().map(|at| row[*at])).collect::<Vec<_>>(),
            previous,
        )
    }

    fn origin(&self) -> Option<&Origin> {
        Some(&self.policy.origin)
    }
}
