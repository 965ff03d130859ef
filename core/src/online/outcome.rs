//! What an online run did.

use offbeat_policy::stats::Interval;
use serde::Serialize;

use super::Evaluated;
use crate::run::Simulation;

/// One policy of a finished run.
#[derive(Clone, Debug, Serialize)]
pub struct PolicyReturn {
    pub name: String,
    pub agents: Vec<String>,
    /// Of one of its agents, in the episodes of the simulation.
    pub mean_return: Option<Interval>,
}

/// What a run did. `train` gives it as JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub algo: &'static str,
    pub steps: u64,
    pub env_steps: u64,
    pub agent_steps: u64,
    pub episodes: u64,
    pub updates: u64,
    /// The step whose policies are delivered.
    pub kept_step: u64,
    pub stopped_by_hook: bool,
    /// A verdict needs a log, so this is always null.
    pub evaluation: (),
    pub evaluations: Vec<Evaluated>,
    /// The delivered policies on fresh episodes.
    pub simulation: Option<Simulation>,
    pub policies: Vec<PolicyReturn>,
    pub warnings: Vec<String>,
}
