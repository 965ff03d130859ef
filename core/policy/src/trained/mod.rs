//! A trained policy: everything that is needed to act, in the user's units.

#[cfg(feature = "train")]
mod calendar;
mod constrain;
pub mod constraints;
pub mod expected;
#[cfg(feature = "train")]
mod explore;
mod file;
pub mod greedy;
#[cfg(feature = "train")]
mod history;
mod input;
mod labels;
#[cfg(feature = "train")]
mod named;
mod observation;
mod onnx;
mod scaler;
pub mod trees;
mod verdict;

use std::ops::Range;

use constraints::Constraints;
#[cfg(feature = "train")]
pub use explore::{VARIATION, draw_choice, log_density};
use greedy::{Batch, Greedy};
#[cfg(feature = "train")]
pub use history::History;
pub use input::{BLANK, Blank, Calendar, DatePart, Encoding, Input};
pub use labels::Labels;
#[cfg(feature = "train")]
pub use labels::{ActionColumn, Category, find_label, fold, truth};
#[cfg(feature = "train")]
pub use named::JsonReader;
pub use scaler::Scaler;
use serde::{Deserialize, Serialize};
use trees::Features;
pub use verdict::{Promise, Verdict};

use crate::error::{Error, Result};
use crate::kernel::Mlp;
use crate::kernel::distribution::argmax;
use crate::space::{Action, ActionSpace, list_names};

/// The logit of a choice that is not allowed.
pub const FORBIDDEN: f32 = f32::MIN;

/// Maps an observation to an action. Scaling and limits are inside.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainedPolicy {
    pub interface: Interface,
    pub mlp: Mlp,
    pub params: Vec<f32>,
    /// Present if the network gives the effects of actions, and not the actions themselves.
    pub greedy: Option<Greedy>,
    pub origin: Origin,
}

/// How a policy's network meets the user's names and units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    /// Those of the network's features.
    pub obs_names: Vec<String>,
    /// Those of an observation's numbers, where these are not the features themselves.
    #[serde(skip)]
    pub given_names: Vec<String>,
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
    /// For each amount, whether it is rounded to a whole number. Empty if none is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub whole: Vec<bool>,
    /// How many earlier observations stand before the present one, the oldest first.
    #[serde(default)]
    pub earlier: usize,
    /// Codes, as [`ActionSpace::logits_of`] takes them, each with the observation column that is 0 where it is forbidden.
    #[serde(default)]
    pub allowed: Vec<(i64, usize)>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(default, skip_serializing_if = "Constraints::is_empty")]
    pub constraints: Constraints,
}

/// What a policy was learned from, so that it is judged fairly later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub algo: String,
    /// Whether the log held actions in [-1, 1] and not in the user's units.
    pub normalized_actions: bool,
    /// Whether the action limits are the user's, and not the logged range.
    pub stated_limits: bool,
    /// The time limit that the user stated.
    pub time_limit: Option<usize>,
    /// The length of the blocks that the log was cut into.
    pub block: Option<usize>,
    /// How a table was read, as `Recipe` in `offbeat-data` describes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sketch: Option<Sketch>,
    /// What its run found, if it was judged.
    pub verdict: Option<Verdict>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promise: Option<Promise>,
    #[serde(default, alias = "schooling", skip_serializing_if = "Option::is_none")]
    pub online: Option<OnlineOrigin>,
    /// The identities of the episodes that training saw, ascending.
    #[serde(skip)]
    pub seen: Vec<u64>,
}

/// Where a policy was trained online, and for whom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OnlineOrigin {
    /// The job's `[env]` table as TOML, which unlike JSON can hold infinity and dates.
    pub env: String,
    /// The policy's own name.
    pub name: String,
    /// The agents that it was trained for, and the patterns that name others of their kind.
    pub agents: Vec<String>,
    pub patterns: Vec<String>,
}

/// A sample of the steps that training saw, as `overlap.rs` in `offbeat-data` makes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sketch {
    /// The least of their hashes, ascending.
    pub least: Vec<u64>,
    /// The share of steps that equalled another.
    pub chance: f64,
}

impl TrainedPolicy {
    /// The observation's columns, in the order that [`Self::act`] takes them. A policy with a history
    /// takes its last observations in one list, the oldest first, and those have names such as `temp[t-1]`.
    /// A column of text is one number for each category, named like `segment=Gold`: 1 if it holds, and else 0.
    /// One with over 100 labels is a single number, which [`Self::code`] gives. An input that had blanks in the
    /// log may be NaN.
    pub fn obs_names(&self) -> &[String] {
        let Interface { obs_names, given_names, .. } = &self.interface;
        if given_names.is_empty() { obs_names } else { given_names }
    }

    /// The number that stands for `label` in the column `name`, which has over 100 labels. It is -1 for a label
    /// that the log never had, and absent for any other column.
    pub fn code(&self, name: &str, label: &str) -> Option<f64> {
        let input = self.labels().encoded.iter().find(|input| input.name == name && input.is_embedded())?;
        Some(labels::find_label(input.labels(), label).map_or(-1.0, |code| code as f64))
    }

    /// The features of one step.
    pub fn step_names(&self) -> &[String] {
        &self.interface.obs_names[self.interface.present()]
    }

    /// For each feature: its least, its typical and its greatest value in the log. A choice is typically allowed.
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
        Some(&self.origin.online.as_ref()?.name)
    }

    /// The `[env]` table of that run.
    #[doc(hidden)]
    pub fn env(&self) -> Option<&str> {
        Some(&self.origin.online.as_ref()?.env)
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
        self.act_within(&self.features(obs)?, None, &[])
    }

    /// The same, within the largest move from the `previous` action, if the policy was trained with one.
    ///
    /// # Errors
    /// As for [`Self::act`].
    pub fn act_after(&self, obs: &[f64], previous: &Action) -> Result<Action> {
        self.act_within(&self.features(obs)?, None, &previous.numbers())
    }

    /// The columns of a raw observation whose values lie outside the range that training saw. The policy acts there
    /// too, but no verdict covers that. Of a history, only the present observation counts.
    pub fn unfamiliar(&self, obs: &[f64]) -> Vec<usize> {
        let is_outside = |(observation::Given { feature, input }, value): (observation::Given, &f64)| {
            self.interface.present().contains(&feature)
                && !input.is_some_and(Input::is_embedded)
                && self.is_outside(feature, value - input.map_or(0.0, Input::offset))
        };
        let columns = self.interface.given().zip(obs).map(is_outside).enumerate();
        columns.filter_map(|(column, is_outside)| is_outside.then_some(column)).collect()
    }

    /// Whether a feature lies outside what training saw, in single precision as a log keeps it. A flag of an allowed
    /// choice never does.
    #[doc(hidden)]
    pub fn is_outside(&self, feature: usize, value: f64) -> bool {
        let Interface { obs_low, obs_high, allowed, .. } = &self.interface;
        ((value as f32) < obs_low[feature] as f32 || value as f32 > obs_high[feature] as f32)
            && allowed.iter().all(|(_, flag)| *flag != feature)
    }

    /// Fixes the last features of each step at `values`, so that the policy no longer takes them.
    #[cfg(feature = "train")]
    pub fn without_last(self, values: &[f64]) -> Self {
        let Self { interface: own, mlp, params, .. } = &self;
        let (Some(first), false) = (mlp.layers().next(), values.is_empty()) else {
            return self;
        };
        let width = own.present().len();
        let kept = width - values.len();
        let (mut weights, mut bias) = (Vec::new(), params[first.bias.clone()].to_vec());
        for (row, bias) in params[first.weights].chunks_exact(first.inputs).zip(&mut bias) {
            for (feature, weight) in row.iter().enumerate() {
                match (feature % width).checked_sub(kept) {
                    None => weights.push(*weight),
                    Some(at) => *bias += weight * own.obs_scaler.scale(feature, values[at]),
                }
            }
        }
        let interface = own.clone().without_last(values.len());
        let mut narrow = Mlp::new(interface.obs_names.len(), mlp.hidden(), mlp.outputs());
        narrow.activation = mlp.activation;
        let params = [&weights, &bias, &params[first.bias.end..]].concat();
        Self { interface, mlp: narrow, params, ..self }
    }

    /// The action for some features, among the choices that `mask` allows, which has one flag per code. `previous`
    /// holds the numbers of the action before, if that is known.
    #[doc(hidden)]
    pub fn act_within(&self, obs: &[f64], mask: Option<&[bool]>, previous: &[f64]) -> Result<Action> {
        Ok(self.constrained(self.interface.action(&self.checked_outputs(obs, mask)?), obs, previous))
    }

    fn constrained(&self, action: Action, obs: &[f64], previous: &[f64]) -> Action {
        if self.interface.constraints.is_empty() {
            return action;
        }
        self.action_space().action_of(self.interface.constrain_all(obs, previous, action.numbers().to_vec()))
    }

    /// The actions for rows of observations that were checked before, each with its previous action.
    #[cfg(feature = "train")]
    pub fn act_on_rows(&self, obs: &[f64], previous: &[&[f64]]) -> Result<Vec<Action>> {
        let outputs = finite(self.outputs(obs))?;
        Ok(outputs
            .chunks_exact(self.action_space().outputs())
            .zip(obs.chunks_exact(self.mlp.inputs().max(1)).zip(previous))
            .map(|(row, (obs, previous))| self.constrained(self.interface.action(row), obs, previous))
            .collect())
    }

    pub fn checked_outputs(&self, obs: &[f64], mask: Option<&[bool]>) -> Result<Vec<f32>> {
        let names = &self.interface.obs_names;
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
        let places = self.interface.mask_flags();
        let flags = match space {
            ActionSpace::Discrete { codes } => format!("each of the codes {codes:?}"),
            ActionSpace::Factored { codes, .. } => format!("each code of each choice in turn, {codes:?}"),
            _ if !places.is_empty() => format!("each of the log's {} flags", places.len()),
            _ => {
                return Err(Error::Observation(
                    "only an action that is one choice, or whose log had a mask, takes one. Leave it out."
                        .into(),
                ));
            }
        };
        if mask.len() != places.len() || !mask.contains(&true) {
            return Err(Error::Observation(format!(
                "the mask needs one flag for {flags}, and must allow at least one."
            )));
        }
        for (flag, _) in places.iter().zip(mask).filter(|(_, is_set)| !**is_set) {
            space.logits_of(*flag).for_each(|logit| outputs[logit] = FORBIDDEN);
        }
        if space.logits().any(|logits| outputs[logits].iter().all(|logit| *logit == FORBIDDEN)) {
            return Err(none_allowed());
        }
        Ok(outputs)
    }

    /// The outputs for raw observations, row after row. A policy without inputs has one row of them.
    pub fn outputs<T: Copy + Into<f64>>(&self, obs: &[T]) -> Vec<f32> {
        let mut outputs = self.unsquashed(obs);
        if self.interface.squashed {
            let amounts = self.action_space().outputs() / 2;
            let means = outputs.chunks_exact_mut(2 * amounts).flat_map(|row| &mut row[..amounts]);
            means.for_each(|mean| *mean = mean.tanh());
        }
        outputs
    }

    pub fn unsquashed<T: Copy + Into<f64>>(&self, obs: &[T]) -> Vec<f32> {
        self.unsquashed_by(obs, |scaled| self.mlp.forward(&self.params, scaled))
    }

    /// The same for a caller that has a quicker way through the `network`.
    pub fn unsquashed_by<T: Copy + Into<f64>>(
        &self,
        obs: &[T],
        network: impl FnOnce(&[f32]) -> Vec<f32>,
    ) -> Vec<f32> {
        let mut scaled = Vec::with_capacity(obs.len());
        for row in obs.chunks_exact(self.mlp.inputs().max(1)) {
            self.interface.obs_scaler.extend(row, &mut scaled);
        }
        let mut outputs = match (&self.greedy, obs.len().checked_div(self.mlp.inputs()).unwrap_or(1)) {
            (Some(greedy), rows @ 1..) => {
                let batch = Batch { scaled: &scaled, features: Features::new(obs, rows), rows };
                greedy.outputs(&self.mlp, &self.params, self.action_space().head(), &batch)
            }
            _ => network(&scaled),
        };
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

    /// Leaves out the last `count` features of each step.
    #[cfg(feature = "train")]
    #[must_use]
    pub fn without_last(mut self, count: usize) -> Self {
        let width = self.present().len();
        let kept = width - count;
        self.obs_names = self.obs_names.chunks(width).flat_map(|step| step[..kept].to_vec()).collect();
        let Scaler { centre, spread } = &mut self.obs_scaler;
        for figures in [centre, spread, &mut self.obs_low, &mut self.obs_high] {
            *figures = figures.chunks(width).flat_map(|step| step[..kept].to_vec()).collect();
        }
        self.allowed.iter_mut().for_each(|(_, feature)| *feature -= self.earlier * count);
        self.with_given_names()
    }

    /// The action that one row of network outputs stands for.
    pub fn action(&self, outputs: &[f32]) -> Action {
        let choices: Vec<_> = self.actions.logits().map(|logits| argmax(&outputs[logits])).collect();
        self.actions.action(&choices, self.amounts(&outputs[self.actions.amounts_of(&choices)]))
    }

    /// Scaled means, in the user's units and limits.
    pub fn amounts(&self, means: &[f32]) -> impl Iterator<Item = f64> {
        let (low, high) = self.actions.limits();
        (0..low.len())
            .map(move |i| self.rounded(i, self.action_scaler.unscale(i, means[i])).clamp(low[i], high[i]))
    }

    pub fn is_whole(&self, amount: usize) -> bool {
        self.whole.get(amount) == Some(&true)
    }

    /// Adding 0 turns -0 into 0.
    fn rounded(&self, amount: usize, value: f64) -> f64 {
        if self.is_whole(amount) { value.round_ties_even() + 0.0 } else { value }
    }

    /// The flag at each place of a mask, as [`ActionSpace::logits_of`] takes it.
    fn mask_flags(&self) -> Vec<i64> {
        match &self.actions {
            ActionSpace::Discrete { codes } => codes.clone(),
            ActionSpace::Factored { .. } => (0..self.actions.head().choices as i64).collect(),
            _ => self.allowed.iter().map(|(flag, _)| *flag).collect(),
        }
    }

    /// The numbers of the choices that a raw observation forbids.
    pub fn forbidden<T: Copy + Into<f64>>(&self, obs: &[T]) -> impl Iterator<Item = usize> {
        let unset = self.allowed.iter().filter(move |(_, column)| obs[*column].into() < 0.5);
        unset.flat_map(|(code, _)| self.actions.logits_of(*code))
    }

    fn forbids_all<T: Copy + Into<f64>>(&self, obs: &[T], logits: &Range<usize>) -> bool {
        let own = || self.forbidden(obs).filter(|logit| logits.contains(logit));
        // Several flags may rule out one combination.
        own().count() >= logits.len()
            && own().collect::<std::collections::BTreeSet<_>>().len() == logits.len()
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
pub mod tests {
    use super::*;

    /// Opens a valve by 5 + 2 (temp - 100) / 10, between 0 and 10.
    pub fn valve() -> TrainedPolicy {
        TrainedPolicy {
            interface: Interface {
                obs_names: ["pos[0]", "pos[1]", "sensors.temp"].map(String::from).to_vec(),
                given_names: Vec::new(),
                obs_scaler: Scaler { centre: vec![0.0, 0.0, 100.0], spread: vec![1.0, 1.0, 10.0] },
                obs_low: vec![-1.0, -1.0, 80.0],
                obs_high: vec![1.0, 1.0, 120.0],
                actions: ActionSpace::Continuous { low: vec![0.0], high: vec![10.0] },
                action_scaler: Scaler { centre: vec![5.0], spread: vec![2.0] },
                squashed: false,
                whole: Vec::new(),
                earlier: 0,
                allowed: Vec::new(),
                labels: Labels::default(),
                constraints: Constraints::default(),
            },
            mlp: Mlp::new(3, &[], 2),
            params: vec![0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
            greedy: None,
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
    #[cfg(feature = "train")]
    fn a_fixed_feature_acts_as_if_it_were_given() {
        let fixed = valve().without_last(&[110.0]);
        assert_eq!(fixed.obs_names(), ["pos[0]", "pos[1]"]);
        assert_eq!(fixed.act(&[0.0, 0.0]).unwrap(), Action::Continuous(vec![7.0]));
    }

    #[test]
    fn a_bad_observation_is_refused_by_name() {
        assert!(valve().act(&[0.0]).unwrap_err().to_string().contains("takes 3"));
        assert!(valve().act(&[0.0, f64::NAN, 1.0]).unwrap_err().to_string().contains("pos[1]"));
    }
}
