//! An environment that a Rust program brings.

use offbeat_learn::env::{Agent, CheckedEnv, Command, EnvSpec, Environment, Part, SubEnv};
use offbeat_policy::error::Result;
use offbeat_policy::space::{Action, ActionSpace};

/// One copy of a simulation with one agent.
pub trait Env {
    /// What the agent may do.
    fn actions(&self) -> ActionSpace;

    /// Begins an episode whose randomness all comes from `seed`, and gives its first observation.
    fn reset(&mut self, seed: u64) -> Result<Vec<f64>>;

    /// Carries out one action.
    fn step(&mut self, action: &Action) -> Result<Reply>;
}

/// What a step brought.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// The next observation, also at an end.
    pub obs: Vec<f64>,
    /// The reward.
    pub reward: f64,
    /// A real ending: nothing could follow.
    pub terminated: bool,
    /// A time limit: the process would have gone on.
    pub truncated: bool,
    /// Numbers that become the metrics `info/NAME`.
    pub info: Vec<(String, f64)>,
}

impl Reply {
    /// A step after which the episode goes on.
    pub fn new(obs: Vec<f64>, reward: f64) -> Self {
        Self { obs, reward, ..Self::default() }
    }
}

struct Copies {
    env_spec: EnvSpec,
    /// Each with its steps so far.
    copies: Vec<(Box<dyn Env>, usize)>,
}

pub fn open(
    make: &dyn Fn() -> Box<dyn Env>,
    count: usize,
    time_limit: Option<usize>,
) -> Result<Box<dyn Environment>> {
    let mut copies: Vec<_> = (0..count).map(|_| (make(), 0)).collect();
    let (first, _) = &mut copies[0];
    let agents = vec![Agent::only(vec![Part::new("obs", first.reset(0)?.len())], first.actions())];
    Ok(Box::new(CheckedEnv::new(
        Copies { env_spec: EnvSpec { agents, copies: count, time_limit }, copies },
        "the environment",
    )?))
}

impl Environment for Copies {
    fn env_spec(&self) -> &EnvSpec {
        &self.env_spec
    }

    fn exchange(&mut self, sub_envs: &mut [SubEnv]) -> Result<()> {
        for (sub_env, (env, steps)) in sub_envs.iter_mut().zip(&mut self.copies) {
            let reply;
            (reply, *steps) = match sub_env.command {
                Command::Wait => continue,
                Command::Reset(seed) => (Reply::new(env.reset(seed)?, 0.0), 0),
                Command::Step => (
                    env.step(&self.env_spec.agents[0].actions.action_of(sub_env.actions.clone()))?,
                    *steps + 1,
                ),
            };
            sub_env.answer(
                &reply.obs,
                reply.reward,
                [reply.terminated, reply.truncated || Some(*steps) == self.env_spec.time_limit],
            );
            sub_env.info = reply.info;
        }
        Ok(())
    }
}
