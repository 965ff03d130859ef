//! Plays a trained policy in a simulator, and beside it the logger where that is known.

use offbeat_data::rllib::Recording;
use offbeat_learn::env::{EnvConfig, Environment, EpisodeResult, PolicyMap, Rollout};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::stats::Interval;
use serde::Serialize;

use super::demo::Demo;

/// What really happened when the policy was played in a simulator.
#[derive(Clone, Debug, Serialize)]
pub struct Simulation {
    pub env: String,
    pub episodes: usize,
    pub policy: Interval,
    /// Known only where the logger can be played too.
    pub behaviour: Option<Interval>,
    pub gain: Option<Interval>,
}

/// The state machine that makes a [`Simulation`]. The policy and the logger get the same starts.
pub struct SimulationRun {
    id: String,
    env: Box<dyn Environment>,
    episodes: usize,
    policy: (PolicyMap, Rollout),
    logger: Option<(Demo, Rollout)>,
    own: Vec<f64>,
    logged: Vec<f64>,
}

impl SimulationRun {
    pub fn new(
        config: &EnvConfig,
        env: Box<dyn Environment>,
        policy: TrainedPolicy,
        logger: Option<Demo>,
        seed: u64,
    ) -> Result<Self> {
        let episodes = if config.is_python() { 100 } else { 1000 };
        let rollout = || Rollout::new(episodes, Random::new(seed, "simulation").seed());
        Ok(Self {
            id: config.id.clone(),
            episodes,
            policy: (PolicyMap::new(vec![policy], env.env_spec(), &mut Vec::new())?, rollout()),
            env,
            logger: logger.map(|demo| (demo, rollout())),
            own: Vec::new(),
            logged: Vec::new(),
        })
    }

    pub fn episodes(&self) -> usize {
        self.episodes
    }

    pub fn played(&self) -> usize {
        self.own.len()
    }

    /// Plays a few more episodes, and says whether all are played.
    pub fn step(&mut self) -> Result<bool> {
        let (policy_map, rollout) = &mut self.policy;
        self.own.extend(
            rollout.step_policies(&mut *self.env, policy_map, None)?.iter().map(EpisodeResult::total_reward),
        );
        if let Some((demo, rollout)) = &mut self.logger {
            let episodes = rollout.step(&mut *self.env, &|obs, random| demo.act(obs, random))?;
            self.logged.extend(episodes.iter().map(Recording::total_reward));
        }
        Ok(rollout.is_done())
    }

    pub fn result(&self) -> Option<Simulation> {
        let gains: Vec<_> = self.own.iter().zip(&self.logged).map(|(own, logged)| own - logged).collect();
        Some(Simulation {
            env: self.id.clone(),
            episodes: self.own.len(),
            policy: Interval::of_returns(&self.own)?,
            behaviour: Interval::of_returns(&self.logged),
            gain: Interval::of_mean(&gains),
        })
    }
}
