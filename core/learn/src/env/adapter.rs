//! Turns an agent's observations into what a policy takes: its columns, its categories and its history.

use offbeat_policy::space::list_names;
use offbeat_policy::text::count;
use offbeat_policy::{BLANK, History, TrainedPolicy};
use serde::{Deserialize, Serialize};

use super::Agent;

#[derive(Clone, Debug, Default)]
pub struct ObsAdapter {
    /// For each number of a step, the column that it comes from, the code that sets it if it is a flag, and its offset.
    numbers: Vec<(usize, Option<f64>, f64)>,
    earlier: usize,
}

impl ObsAdapter {
    /// Columns are matched by name, or else by position. `names` that are `distinct` may be more than the
    /// policy takes. An error says what does not fit.
    pub fn new(policy: &TrainedPolicy, names: &[String], distinct: bool) -> Result<Self, String> {
        let inputs = policy.step_inputs();
        let named: Option<Vec<_>> =
            inputs.iter().map(|input| names.iter().position(|name| *name == input.name)).collect();
        let columns = match named {
            Some(columns) if distinct || names.len() == inputs.len() => columns,
            _ if names.len() == inputs.len() => (0..names.len()).collect(),
            _ => {
                let own: Vec<_> = inputs.iter().map(|input| &input.name).collect();
                let given = count(names.len(), "observation value");
                return Err(format!(
                    "gives {given}, but the policy takes {}: {} against {}",
                    own.len(),
                    list_names(names),
                    list_names(&own)
                ));
            }
        };
        let mut numbers = Vec::new();
        for (input, column) in inputs.iter().zip(columns) {
            let (name, labels) = (&input.name, input.labels());
            if input.is_embedded() {
                return Err(format!(
                    "gives a number for {name:?}, but the policy takes one of a table's many labels"
                ));
            }
            numbers.extend(labels.is_empty().then_some((column, None, input.offset())));
            // An environment gives no blanks, and NaN equals none of its numbers.
            numbers.extend(
                input.blank().filter(|blank| blank.is_flagged).map(|_| (column, Some(f64::NAN), 0.0)),
            );
            for label in labels {
                let code = if label == BLANK { Ok(f64::NAN) } else { label.parse() }.map_err(|_| {
                    format!("gives a number for {name:?}, but the policy takes text such as {label:?}")
                })?;
                numbers.push((column, Some(code), 0.0));
            }
        }
        Ok(Self { numbers, earlier: policy.interface.earlier })
    }

    pub fn for_agent(policy: &TrainedPolicy, agent: &Agent) -> Result<Self, String> {
        Self::new(policy, &agent.obs_names(), agent.obs.len() > 1)
    }

    /// How many numbers one step has.
    pub fn width(&self) -> usize {
        self.numbers.len()
    }

    /// The numbers of one step.
    pub fn step<T: Copy + Into<f64>>(&self, obs: &[T]) -> impl Iterator<Item = f64> {
        self.numbers.iter().map(move |&(column, code, offset)| {
            let value = obs[column].into();
            code.map_or(value - offset, |code| f64::from(code == value))
        })
    }
}

/// What one agent has seen lately.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ObsHistory {
    step: Vec<f64>,
    #[serde(alias = "session")]
    history: History,
}

impl ObsHistory {
    /// Takes in an observation, and gives the policy's input.
    pub fn push(&mut self, adapter: &ObsAdapter, obs: &[f64]) -> &[f64] {
        self.step.clear();
        self.step.extend(adapter.step(obs));
        if adapter.earlier == 0 { &self.step } else { self.history.push(&self.step, adapter.earlier) }
    }

    pub fn reset(&mut self) {
        self.history = History::default();
    }
}
