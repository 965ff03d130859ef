//! What any environment looks like to the core: copies that take commands together, each with any number of agents.

use std::ops::Range;

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::space::{ActionSpace, column_name};
use serde::{Deserialize, Serialize};

/// Numbers of an observation that share a name.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Part {
    pub name: String,
    pub width: usize,
    /// For each number, the codes that it can be, or nothing if they are measurements.
    #[serde(default)]
    pub codes: Vec<Range<i64>>,
}

impl Part {
    pub fn new(name: &str, width: usize) -> Self {
        Self { name: name.to_owned(), width, codes: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Agent {
    pub name: String,
    pub obs: Vec<Part>,
    pub actions: ActionSpace,
    /// Logits in ascending order, each with the observation's column that is 0 where it is forbidden.
    pub mask: Vec<(usize, usize)>,
    /// For each amount, whether it is a whole number. Empty if none is.
    pub whole: Vec<bool>,
}

impl Agent {
    /// The one agent of an environment that names none.
    pub fn only(obs: Vec<Part>, actions: ActionSpace) -> Self {
        Self { name: "agent".into(), obs, actions, mask: Vec::new(), whole: Vec::new() }
    }

    pub fn obs_width(&self) -> usize {
        self.obs.iter().map(|part| part.width).sum()
    }

    pub fn obs_names(&self) -> Vec<String> {
        let names =
            self.obs.iter().map(|part| (0..part.width).map(|at| column_name(&part.name, at, part.width)));
        names.flatten().collect()
    }

    /// Each part's name and width.
    pub fn parts(&self) -> Vec<(&str, usize)> {
        self.obs.iter().map(|part| (part.name.as_str(), part.width)).collect()
    }

    /// The options of the choice with these `logits` that `obs` allows.
    pub fn allowed(&self, obs: &[f64], logits: Range<usize>) -> impl Iterator<Item = usize> {
        (0..logits.len()).filter(move |option| {
            let flag = self.mask.binary_search_by_key(&(logits.start + option), |(logit, _)| *logit);
            flag.ok().is_none_or(|flag| obs[self.mask[flag].1] >= 0.5)
        })
    }
}

/// Everyone who may ever take part.
#[derive(Clone, Debug, PartialEq)]
pub struct EnvSpec {
    pub agents: Vec<Agent>,
    /// How many copies are worth playing side by side.
    pub copies: usize,
    pub time_limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// Leave the copy and its last reply as they are.
    #[default]
    Wait,
    /// Begin an episode with this seed.
    Reset(u64),
    Step,
}

/// What a step brought one agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentStep {
    pub agent: usize,
    /// Its numbers in the copy's observations. There are none if it is not the agent's turn to act.
    pub obs: Range<usize>,
    pub reward: f64,
    /// A real ending.
    pub terminated: bool,
    /// A time limit.
    pub truncated: bool,
}

impl AgentStep {
    pub fn ends(&self) -> bool {
        self.terminated || self.truncated
    }

    pub fn acts(&self) -> bool {
        !self.ends() && !self.obs.is_empty()
    }
}

/// One copy's request and reply. Its lists are used again at every step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SubEnv {
    #[serde(alias = "order")]
    pub command: Command,
    /// The numbers of an action for each of the last agent steps that acts, in their order.
    pub actions: Vec<f64>,
    #[serde(alias = "turns")]
    pub by_agent: Vec<AgentStep>,
    pub obs: Vec<f64>,
    /// Numbers that the environment reports beside the reward.
    pub info: Vec<(String, f64)>,
    /// The episode is over, and every agent has had its end.
    pub over: bool,
}

impl SubEnv {
    /// Empties the reply.
    pub fn begin(&mut self) {
        self.by_agent.clear();
        self.obs.clear();
        self.info.clear();
    }

    /// `ends` are terminated and truncated.
    pub fn push(&mut self, agent: usize, obs: &[f64], reward: f64, [terminated, truncated]: [bool; 2]) {
        let start = self.obs.len();
        self.obs.extend_from_slice(obs);
        self.by_agent.push(AgentStep { agent, obs: start..self.obs.len(), reward, terminated, truncated });
    }

    /// The whole reply of an environment with one agent.
    pub fn answer(&mut self, obs: &[f64], reward: f64, ends: [bool; 2]) {
        self.begin();
        self.push(0, obs, reward, ends);
        self.over = ends.contains(&true);
    }

    pub fn obs_of(&self, agent_step: &AgentStep) -> &[f64] {
        &self.obs[agent_step.obs.clone()]
    }
}

pub trait Environment {
    fn env_spec(&self) -> &EnvSpec;

    /// Carries out each command on the copy with its number, and writes the reply beside it. A copy's
    /// first command is a reset.
    fn exchange(&mut self, sub_envs: &mut [SubEnv]) -> Result<()>;

    /// The state of its copies. Says whether it has access to that.
    fn save_or_load(&mut self, _checkpoint: &mut Checkpoint) -> Result<bool> {
        Ok(false)
    }
}
