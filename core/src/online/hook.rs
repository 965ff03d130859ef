//! What a hook, which RLlib calls a callback, sees of a run, and what it can ask for.

use std::collections::BTreeMap;

use offbeat_policy::error::Result;
use serde::{Deserialize, Serialize};

/// Follows a run and steers it. An error ends the run.
pub trait Hook {
    /// After each episode of training, but not those of an evaluation.
    fn on_episode_end(&mut self, _episode: &Episode, _control: &mut Control) -> Result<()> {
        Ok(())
    }

    /// Every `report_every` steps, before that line of metrics is kept.
    fn on_iteration(&mut self, _iteration: &Iteration, _control: &mut Control) -> Result<()> {
        Ok(())
    }
}

/// One line of `metrics.jsonl`. Counts are from the start of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Iteration {
    /// One of the next two, as `agents.count_steps_by` says.
    pub step: u64,
    /// Steps of all copies of the environment.
    pub env_steps: u64,
    /// Actions of all agents.
    pub agent_steps: u64,
    /// Finished episodes.
    pub episodes: u64,
    /// Gradient updates of all policies.
    pub updates: u64,
    /// Means since the line before, such as `episode_return`. One that had no value is absent.
    #[serde(flatten)]
    pub metrics: BTreeMap<String, f64>,
}

/// A finished episode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Episode {
    /// The run's steps when it ended.
    pub step: u64,
    /// Its own steps.
    pub length: u64,
    /// Summed over all agents.
    pub total_reward: f64,
    /// That of each agent who took part.
    pub returns: BTreeMap<String, f64>,
    /// The last value of each number in the environment's `info`.
    pub info: BTreeMap<String, f64>,
    /// The sum of each over the episode.
    pub info_sums: BTreeMap<String, f64>,
}

/// A hook's requests. They take effect as soon as it returns.
#[derive(Debug, Default, Deserialize)]
pub struct Control {
    pub(super) metrics: Vec<(String, f64)>,
    pub(super) settings: Vec<(String, f64)>,
    pub(super) stop: bool,
    pub(super) checkpoint: bool,
}

impl Control {
    /// Adds a finite value to the metric `custom/NAME`. A line has the mean of those since the line before.
    pub fn metric(&mut self, name: &str, value: f64) {
        self.metrics.push((name.to_owned(), value));
    }

    /// Changes a key of `[params]`, such as `lr`, for all policies. One that cannot change ends the run.
    pub fn set(&mut self, key: &str, value: f64) {
        self.settings.push((key.to_owned(), value));
    }

    /// Ends the run as if its steps were used up.
    pub fn stop(&mut self) {
        self.stop = true;
    }

    /// Keeps the policies as they are now.
    pub fn checkpoint(&mut self) {
        self.checkpoint = true;
    }
}
