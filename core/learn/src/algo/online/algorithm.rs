//! What an algorithm that learns in an environment has to supply.

use std::pin::Pin;

use offbeat_policy::TrainedPolicy;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};
use toml::Table;

use super::state::AgentState;
use crate::algo::{ModelConfig, UpdateSize};

/// Its `[params]`. One that has a replay gets this from `OffPolicyConfig`.
pub trait OnlineSettings: Sized {
    /// The steps of a run, unless its job says.
    const STEPS: u64;
    /// Whether it learns only from the steps of its present policy.
    const IS_ON_POLICY: bool;

    fn keys() -> Vec<String>;

    /// Checks each setting's range too.
    fn from_table(params: Table) -> Result<Self>;

    fn to_table(&self) -> Result<Table>;

    /// The steps that are gathered before the first update, and their key.
    fn first_update(&self) -> (u64, &'static str);

    fn update_size(&self) -> UpdateSize;

    /// `initial` is the policy that `state` began as, if it is not a new one.
    fn start(
        self,
        model: &ModelConfig,
        state: &mut AgentState,
        initial: Option<TrainedPolicy>,
    ) -> Result<Box<dyn OnlineAlgorithm>>;
}

pub type Pending<'a, T = ()> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// One decision of one agent, with all that followed until its next.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// Steps of the same stream follow each other.
    pub stream: usize,
    /// As the policy takes it, before scaling.
    pub obs: &'a [f64],
    /// The number of each choice, and then the scaled amounts.
    pub target: &'a [f32],
    pub reward: f64,
    /// At an end, the true last observation.
    pub next_obs: &'a [f64],
    /// For a central critic: the latest observations of all agents, then and afterwards. Those of an absent one are NaN.
    pub joint: [&'a [f64]; 2],
    pub terminated: bool,
    pub truncated: bool,
}

/// An algorithm that trains one policy. The copy of that policy in its [`AgentState`] is the one that acts.
pub trait OnlineAlgorithm {
    /// Appends a target for each row of observations.
    fn act(&mut self, state: &mut AgentState, obs: &[f64], targets: &mut Vec<f32>) -> Result<()>;

    fn observe(&mut self, state: &mut AgentState, step: Step) -> Result<()>;

    /// Makes the updates that are due once the run has taken `steps`.
    fn learn<'a>(&'a mut self, state: &'a mut AgentState, steps: u64) -> Pending<'a>;

    /// Goes on with other settings.
    fn configure(&mut self, params: Table) -> Result<()>;

    /// All that steps and updates change.
    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()>;

    /// No stream goes on from its latest step, since the episodes were lost.
    fn cut_streams(&mut self);
}

pub fn unsuited(state: &AgentState, needs: &str, instead: &str) -> Error {
    let actions = offbeat_policy::text::actions(state.policy.action_space());
    Error::Setting("algo".into(), format!("{needs}, and these are {actions}. Use {instead}."))
}
