//! A trained policy: everything that is needed to act, in the user's units.

#[cfg(feature = "train")]
mod explore;
mod file;
mod named;
mod scaler;
mod verdict;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::kernel::{Mlp, distribution::most_likely};
use crate::space::{Action, ActionSpace, list_names};
#[cfg(feature = "train")]
pub(crate) use explore::{draw, log_density};
pub(crate) use scaler::Scaler;
pub use verdict::Verdict;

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
    /// Has no columns when actions are discrete.
    pub action_scaler: Scaler,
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
    /// What its run found, if it was judged.
    pub verdict: Option<Verdict>,
    /// The identities of the episodes that training saw, ascending.
    #[serde(skip)]
    pub seen: Vec<u64>,
}

impl Policy {
    /// The observation's columns, in the order that [`Policy::act`] takes them.
    pub fn obs_names(&self) -> &[String] {
        &self.interface.obs_names
    }

    /// For each column: its least, its typical and its greatest value in the log.
    #[doc(hidden)]
    pub fn obs_ranges(&self) -> Vec<[f64; 3]> {
        let Interface { obs_low, obs_scaler, obs_high, .. } = &self.interface;
        obs_low
            .iter()
            .zip(&obs_scaler.centre)
            .zip(obs_high)
            .map(|((low, centre), high)| [*low, *centre, *high])
            .collect()
    }

    /// The actions that the policy chooses from.
    pub fn action_space(&self) -> &ActionSpace {
        &self.interface.actions
    }

    /// The action for one raw observation. The same observation always gives the same action.
    ///
    /// # Errors
    /// When the observation has the wrong length or a value that is not finite.
    pub fn act(&self, obs: &[f64]) -> Result<Action> {
        self.act_within(obs, None)
    }

    /// [`Policy::act`] among the choices that `mask` allows, which has one flag per code.
    #[doc(hidden)]
    pub fn act_within(&self, obs: &[f64], mask: Option<&[bool]>) -> Result<Action> {
        Ok(self.interface.action(&self.checked_outputs(obs, mask)?))
    }

    fn checked_outputs(&self, obs: &[f64], mask: Option<&[bool]>) -> Result<Vec<f32>> {
        let names = self.obs_names();
        if obs.len() != names.len() {
            return Err(Error::Observation(format!(
                "the observation has {} values, but the policy takes {}. Give {}, in that order.",
                obs.len(),
                names.len(),
                list_names(names)
            )));
        }
        if let Some(column) = obs.iter().position(|value| !value.is_finite()) {
            return Err(Error::Observation(format!(
                "{:?} is not a finite number. Give its reading.",
                names[column]
            )));
        }
        let mut outputs = self.outputs(obs);
        if !outputs.iter().all(|output| output.is_finite()) {
            return Err(Error::PolicyFile(
                "the policy's weights overflow on this observation. Train it again.".into(),
            ));
        }
        match (mask, self.action_space()) {
            (None, _) => {}
            (Some(mask), ActionSpace::Discrete { codes })
                if mask.len() == codes.len() && mask.contains(&true) =>
            {
                outputs
                    .iter_mut()
                    .zip(mask)
                    .filter(|(_, allowed)| !**allowed)
                    .for_each(|(logit, _)| *logit = f32::NEG_INFINITY);
            }
            (Some(_), ActionSpace::Discrete { codes }) => {
                return Err(Error::Observation(format!(
                    "the mask needs one flag for each of the codes {codes:?}, and must allow at least one."
                )));
            }
            (Some(_), _) => {
                return Err(Error::Observation("continuous actions take no mask. Leave it out.".into()));
            }
        }
        Ok(outputs)
    }

    /// The network's outputs for raw observations, row after row.
    pub(crate) fn outputs<T: Copy + Into<f64>>(&self, obs: &[T]) -> Vec<f32> {
        let mut scaled = Vec::with_capacity(obs.len());
        for row in obs.chunks_exact(self.mlp.inputs()) {
            self.interface.obs_scaler.extend(row, &mut scaled);
        }
        self.mlp.forward(&self.params, &scaled)
    }
}

impl Interface {
    /// The action that one row of network outputs stands for.
    pub fn action(&self, outputs: &[f32]) -> Action {
        match &self.actions {
            ActionSpace::Discrete { codes } => Action::Discrete(codes[most_likely(outputs)]),
            ActionSpace::Continuous { low, high } => Action::Continuous(
                (0..low.len())
                    .map(|i| self.action_scaler.unscale(i, outputs[i]).clamp(low[i], high[i]))
                    .collect(),
            ),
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
