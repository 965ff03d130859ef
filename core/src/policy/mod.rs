//! A trained policy: everything that is needed to act, in the user's units.

#[cfg(feature = "train")]
mod explore;
mod file;
#[doc(hidden)]
mod labels;
mod named;
mod onnx;
mod scaler;
mod session;
#[doc(hidden)]
mod verdict;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::kernel::{Mlp, distribution::most_likely};
use crate::space::{Action, ActionSpace, list_names};
#[cfg(feature = "train")]
pub use explore::VARIATION;
#[cfg(feature = "train")]
pub(crate) use explore::{draw, draw_choice, log_density};
#[cfg(feature = "train")]
pub(crate) use labels::{ActionColumn, Category, find_label, fold, truth};
pub use labels::{Input, Labels};
pub(crate) use scaler::Scaler;
pub use session::Session;
pub use verdict::Verdict;

/// The logit of a choice that is not allowed.
pub(crate) const FORBIDDEN: f32 = f32::MIN;

/// Maps an observation to an action. Scaling and limits are inside.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub(crate) interface: Interface,
    pub(crate) mlp: Mlp,
    pub(crate) params: Vec<f32>,
    pub(crate) origin: Origin,
}

/// How a policy's network meets the user's names and units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Interface {
    pub obs_names: Vec<String>,
    pub obs_scaler: Scaler,
    /// The range of each observation column in the log.
    pub obs_low: Vec<f64>,
    pub obs_high: Vec<f64>,
    pub actions: ActionSpace,
    /// Has a column for each amount.
    pub action_scaler: Scaler,
    /// Whether tanh is applied to the means of the amounts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub squashed: bool,
    /// How many earlier observations stand before the present one, the oldest first.
    #[serde(default)]
    pub earlier: usize,
    /// Codes, each with the observation column that is 0 where it is forbidden.
    #[serde(default)]
    pub allowed: Vec<(i64, usize)>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

/// What a policy was learned from, so that it is judged fairly later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub algo: String,
    /// Whether the log held actions in [-1, 1] and not in the user's units.
    pub normalized_actions: bool,
    /// Whether the action limits are the user's, and not the logged range.
    pub stated_limits: bool,
    /// The time limit that the user stated.
    pub time_limit: Option<usize>,
    /// The length of the blocks that the log was cut into.
    pub block: Option<usize>,
    /// How a table was read, as `data::table::Recipe` describes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sketch: Option<Sketch>,
    /// What its run found, if it was judged.
    pub verdict: Option<Verdict>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schooling: Option<Schooling>,
    /// The identities of the episodes that training saw, ascending.
    #[serde(skip)]
    pub seen: Vec<u64>,
}

/// Where a policy was trained online, and for whom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schooling {
    /// The job's `[env]` table as TOML, which unlike JSON can hold infinity and dates.
    pub env: String,
    /// The policy's own name.
    pub name: String,
    /// The agents that it was trained for, and the patterns that name others of their kind.
    pub agents: Vec<String>,
    pub patterns: Vec<String>,
}

/// A sample of the steps that training saw, as `data::overlap` makes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sketch {
    /// The least of their hashes, ascending.
    pub least: Vec<u64>,
    /// The share of steps that equalled another.
    pub chance: f64,
}

impl Policy {
    /// The observation's columns, in the order that [`Policy::act`] takes them. A policy with a history
    /// takes its last observations in one list, the oldest first, and those have names such as `temp[t-1]`.
    /// A column of text is one number for each category, named like `segment=Gold`: 1 if it holds, and else 0.
    pub fn obs_names(&self) -> &[String] {
        &self.interface.obs_names
    }

    /// The columns of one step's observation.
    pub(crate) fn step_names(&self) -> &[String] {
        &self.obs_names()[self.interface.present()]
    }

    /// For each column: its least, its typical and its greatest value in the log. A choice is typically allowed.
    #[doc(hidden)]
    pub fn obs_ranges(&self) -> Vec<[f64; 3]> {
        let Interface { obs_low, obs_scaler, obs_high, allowed, .. } = &self.interface;
        let mut typical = obs_scaler.centre.clone();
        allowed.iter().for_each(|(_, column)| typical[*column] = obs_high[*column]);
        obs_low
            .iter()
            .zip(typical)
            .zip(obs_high)
            .map(|((low, typical), high)| [*low, typical, *high])
            .collect()
    }

    /// Its name in a run that trained online.
    #[doc(hidden)]
    pub fn name(&self) -> Option<&str> {
        Some(&self.origin.schooling.as_ref()?.name)
    }

    /// The `[env]` table of that run.
    #[doc(hidden)]
    pub fn env(&self) -> Option<&str> {
        Some(&self.origin.schooling.as_ref()?.env)
    }

    /// The actions that the policy chooses from.
    pub fn action_space(&self) -> &ActionSpace {
        &self.interface.actions
    }

    /// The action for one raw observation. The same observation always gives the same action.
    ///
    /// # Errors
    /// When the observation has the wrong length or a value that is not finite, or allows no action, and
    /// when the policy's own numbers overflow.
    pub fn act(&self, obs: &[f64]) -> Result<Action> {
        self.act_within(obs, None)
    }

    /// The columns of a raw observation whose values lie outside the range that training saw. The policy acts there
    /// too, but no verdict covers that. Of a history, only the present observation counts.
    pub fn unfamiliar(&self, obs: &[f64]) -> Vec<usize> {
        let is_flag = |column| self.interface.allowed.iter().any(|(_, flag)| *flag == column);
        let is_outside = |column: usize| obs.get(column).is_some_and(|value| self.is_outside(column, *value));
        self.interface.present().filter(|&column| is_outside(column) && !is_flag(column)).collect()
    }

    /// A log keeps its observations in single precision.
    pub(crate) fn is_outside(&self, column: usize, value: f64) -> bool {
        let Interface { obs_low, obs_high, .. } = &self.interface;
        (value as f32) < obs_low[column] as f32 || value as f32 > obs_high[column] as f32
    }

    /// [`Policy::act`] among the choices that `mask` allows, which has one flag per code.
    #[doc(hidden)]
    pub fn act_within(&self, obs: &[f64], mask: Option<&[bool]>) -> Result<Action> {
        Ok(self.interface.action(&self.checked_outputs(obs, mask)?))
    }

    /// The actions for rows of observations that were checked before.
    #[cfg(feature = "train")]
    pub(crate) fn act_on_rows(&self, obs: &[f64]) -> Result<Vec<Action>> {
        let outputs = finite(self.outputs(obs))?;
        Ok(outputs.chunks_exact(self.mlp.outputs()).map(|row| self.interface.action(row)).collect())
    }

    pub(crate) fn checked_outputs(&self, obs: &[f64], mask: Option<&[bool]>) -> Result<Vec<f32>> {
        let names = self.obs_names();
        if obs.len() != names.len() {
            return Err(wrong_length(obs.len(), names));
        }
        if let Some(column) = obs.iter().position(|value| !value.is_finite()) {
            return Err(Error::Observation(format!(
                "{:?} is not a finite number. Give its reading.",
                names[column]
            )));
        }
        let mut outputs = finite(self.outputs(obs))?;
        let space = self.action_space();
        if space.logits().any(|logits| self.interface.forbids_all(obs, &logits)) {
            return Err(none_allowed());
        }
        let Some(mask) = mask else { return Ok(outputs) };
        let flags = match space {
            ActionSpace::Discrete { codes } => format!("each of the codes {codes:?}"),
            ActionSpace::Factored { codes, .. } => format!("each code of each choice in turn, {codes:?}"),
            _ => {
                return Err(Error::Observation(
                    "only an action that is one choice takes a mask. Leave it out.".into(),
                ));
            }
        };
        if mask.len() != space.head().choices || !mask.contains(&true) {
            return Err(Error::Observation(format!(
                "the mask needs one flag for {flags}, and must allow at least one."
            )));
        }
        outputs
            .iter_mut()
            .zip(mask)
            .filter(|(_, allowed)| !**allowed)
            .for_each(|(logit, _)| *logit = FORBIDDEN);
        if space.logits().any(|logits| outputs[logits].iter().all(|logit| *logit == FORBIDDEN)) {
            return Err(none_allowed());
        }
        Ok(outputs)
    }

    /// The network's outputs for raw observations, row after row.
    pub(crate) fn outputs<T: Copy + Into<f64>>(&self, obs: &[T]) -> Vec<f32> {
        let mut outputs = self.unsquashed(obs);
        if self.interface.squashed {
            let amounts = self.mlp.outputs() / 2;
            let means = outputs.chunks_exact_mut(2 * amounts).flat_map(|row| &mut row[..amounts]);
            means.for_each(|mean| *mean = mean.tanh());
        }
        outputs
    }

    pub(crate) fn unsquashed<T: Copy + Into<f64>>(&self, obs: &[T]) -> Vec<f32> {
        let mut scaled = Vec::with_capacity(obs.len());
        for row in obs.chunks_exact(self.mlp.inputs()) {
            self.interface.obs_scaler.extend(row, &mut scaled);
        }
        let mut outputs = self.mlp.forward(&self.params, &scaled);
        self.interface.forbid(obs, &mut outputs);
        outputs
    }
}

fn finite(outputs: Vec<f32>) -> Result<Vec<f32>> {
    if outputs.iter().all(|output| output.is_finite()) {
        return Ok(outputs);
    }
    Err(Error::PolicyFile("the policy's weights overflow on this observation. Train it again.".into()))
}

fn wrong_length(found: usize, names: &[String]) -> Error {
    Error::Observation(format!(
        "the observation has {found} values, but the policy takes {}. Give {}, in that order.",
        names.len(),
        list_names(names)
    ))
}

fn none_allowed() -> Error {
    Error::Observation("no choice that the policy knows is allowed. Allow at least one.".into())
}

impl Interface {
    /// The columns of the present observation.
    pub fn present(&self) -> Range<usize> {
        let width = self.obs_names.len();
        width - width / (self.earlier + 1)..width
    }

    /// The action that one row of network outputs stands for.
    pub fn action(&self, outputs: &[f32]) -> Action {
        let choices: Vec<_> = self.actions.logits().map(|logits| most_likely(&outputs[logits])).collect();
        self.actions.action(&choices, self.amounts(&outputs[self.actions.amounts_of(&choices)]))
    }

    /// Scaled means, in the user's units and limits.
    pub fn amounts(&self, means: &[f32]) -> impl Iterator<Item = f64> {
        let (low, high) = self.actions.limits();
        (0..low.len()).map(move |i| self.action_scaler.unscale(i, means[i]).clamp(low[i], high[i]))
    }

    /// The numbers of the choices that a raw observation forbids.
    pub fn forbidden<T: Copy + Into<f64>>(&self, obs: &[T]) -> impl Iterator<Item = usize> {
        let unset = self.allowed.iter().filter(move |(_, column)| obs[*column].into() < 0.5);
        unset.filter_map(|(code, _)| self.actions.logit_of(*code))
    }

    fn forbids_all<T: Copy + Into<f64>>(&self, obs: &[T], logits: &Range<usize>) -> bool {
        self.forbidden(obs).filter(|logit| logits.contains(logit)).count() == logits.len()
    }

    /// Rules out forbidden choices in the outputs for raw observations. Where all are, none is.
    pub fn forbid<T: Copy + Into<f64>>(&self, obs: &[T], outputs: &mut [f32]) {
        if self.allowed.is_empty() {
            return;
        }
        let rows = outputs.chunks_exact_mut(self.actions.outputs());
        for (obs, outputs) in obs.chunks_exact(self.obs_names.len()).zip(rows) {
            for logits in self.actions.logits().filter(|logits| !self.forbids_all(obs, logits)) {
                self.forbidden(obs)
                    .filter(|logit| logits.contains(logit))
                    .for_each(|logit| outputs[logit] = FORBIDDEN);
            }
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// Opens a valve by 5 + 2 (temp - 100) / 10, between 0 and 10.
    pub fn valve() -> Policy {
        Policy {
            interface: Interface {
                obs_names: ["pos[0]", "pos[1]", "sensors.temp"].map(String::from).to_vec(),
                obs_scaler: Scaler { centre: vec![0.0, 0.0, 100.0], spread: vec![1.0, 1.0, 10.0] },
                obs_low: vec![-1.0, -1.0, 80.0],
                obs_high: vec![1.0, 1.0, 120.0],
                actions: ActionSpace::Continuous { low: vec![0.0], high: vec![10.0] },
                action_scaler: Scaler { centre: vec![5.0], spread: vec![2.0] },
                squashed: false,
                earlier: 0,
                allowed: Vec::new(),
                labels: Labels::default(),
            },
            mlp: Mlp::new(3, &[], 2),
            params: vec![0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
            origin: Origin { algo: "bc".into(), seen: vec![3, u64::MAX], ..Origin::default() },
        }
    }

    #[test]
    fn acts_in_the_users_units_and_limits() {
        let act = |temp| valve().act(&[0.0, 0.0, temp]).unwrap();
        assert_eq!(act(110.0), Action::Continuous(vec![7.0]));
        assert_eq!(act(1e300), Action::Continuous(vec![10.0]));
        assert_eq!(act(-1e300), Action::Continuous(vec![0.0]));
    }

    #[test]
    fn a_bad_observation_is_refused_by_name() {
        assert!(valve().act(&[0.0]).unwrap_err().to_string().contains("takes 3"));
        assert!(valve().act(&[0.0, f64::NAN, 1.0]).unwrap_err().to_string().contains("pos[1]"));
    }
}
