//! How a log is to be read: the `[data]` table of a job.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, require};
use crate::policy::{Policy, Scaler};
use crate::space::ActionSpace;
use crate::text::count;

/// Whether an action is a choice or an amount.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    Discrete,
    Continuous,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataConfig {
    /// Files, folders, globs or archives to learn from.
    pub train: Vec<String>,
    /// Logs to judge on. When empty, whole episodes are held out of `train`.
    pub eval: Vec<String>,
    /// The observation columns to use, in this order. When empty, all of them.
    pub obs: Vec<String>,
    /// Observation columns to leave out.
    pub ignore: Vec<String>,
    /// When absent, whole numbers are discrete and anything else is continuous.
    pub action_kind: Option<ActionKind>,
    /// The least value of each action, in the user's units. When empty, the least in the log.
    pub action_low: Vec<f64>,
    /// The greatest value of each action. When empty, the greatest in the log.
    pub action_high: Vec<f64>,
    /// Whether actions were logged in [-1, 1], which stands for the range between the limits.
    pub normalized_actions: Option<bool>,
    /// An episode that ends after this many steps was cut off, whatever its flag says.
    pub time_limit: Option<usize>,
    /// Which policy's steps to read from a log that holds several.
    pub policy: Option<String>,
    /// Set when the log is read to judge a policy.
    #[serde(skip)]
    pub(super) judges: bool,
    /// Set when `normalized_actions` comes from that policy and not from the user: how its own log's
    /// actions were spread. A log that is plainly in the user's units then overrules it.
    #[serde(skip)]
    pub(super) inherited_from: Option<Scaler>,
}

impl DataConfig {
    pub fn validate(&self) -> Result<()> {
        let (low, high) = (&self.action_low, &self.action_high);
        require(
            low.len() == high.len(),
            "data.action_high",
            format!(
                "gives {} for {}. Give --action-low and --action-high one number per action.",
                count(high.len(), "upper limit"),
                count(low.len(), "lower limit")
            ),
        )?;
        for (index, (low, high)) in low.iter().zip(high).enumerate() {
            let usable = low < high && low.abs().max(high.abs()) < f64::from(f32::MAX);
            let message = format!(
                "`actions[{index}]` has the limits {low} and {high}. Give finite limits, the lower one first."
            );
            require(usable, "data.action_low", message)?;
        }
        require(
            self.normalized_actions != Some(true) || !low.is_empty(),
            "data.normalized_actions",
            "the log does not say what -1 and 1 stand for. Give the real limits with --action-low and --action-high.",
        )?;
        require(
            self.action_kind != Some(ActionKind::Discrete) || low.is_empty(),
            "data.action_low",
            "discrete actions have no limits. Leave them out.",
        )?;
        require(self.time_limit != Some(0), "data.time_limit", "must be at least 1.")?;
        require(
            self.obs.is_empty() || self.ignore.is_empty(),
            "data.ignore",
            "cannot be combined with `data.obs`. Give one of them.",
        )
    }

    /// Fills in what the user left open from the way that `policy`'s own log was read, and selects
    /// the policy's columns. `obs` may name other columns to stand in for them.
    pub fn for_policy(mut self, policy: &Policy) -> Result<Self> {
        let names = policy.obs_names();
        if let Some(used) = self.ignore.iter().find(|name| names.contains(name)) {
            return Err(Error::Setting(
                "data.ignore".into(),
                format!("the policy needs {used:?}. Do not leave it out."),
            ));
        }
        self.ignore.clear();
        self.judges = true;
        if self.obs.is_empty() {
            self.obs = names.to_vec();
        }
        let kind = match policy.action_space() {
            ActionSpace::Discrete { .. } => ActionKind::Discrete,
            ActionSpace::Continuous { low, high } => {
                if self.normalized_actions.is_none() && policy.origin.normalized_actions {
                    self.normalized_actions = Some(true);
                    self.inherited_from = Some(policy.interface.action_scaler.clone());
                }
                if self.action_low.is_empty() && self.action_high.is_empty() && policy.origin.stated_limits {
                    (self.action_low, self.action_high) = (low.clone(), high.clone());
                }
                ActionKind::Continuous
            }
        };
        let message =
            format!("the policy's actions are {}. Leave this setting out.", policy.action_space().kind());
        require(*self.action_kind.get_or_insert(kind) == kind, "data.action_kind", message)?;
        Ok(self)
    }
}
