//! A world with the way that its log is kept, so that logs and true values can be made of it.

use std::rc::Rc;

use offbeat_core::run::Job;
use offbeat_core::{Action, Result};
use offbeat_data::rllib::Recording;
use offbeat_learn::env::{
    BuiltinEnv, Command, EnvConfig, EnvSpec, Environment, PolicyMap, Rollout, Simulator, SubEnv,
};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::random::Random;
use offbeat_policy::stats::mean;

use crate::worlds::{Choice, PLANT_HALF_RANGES, Plant};

pub type Controller<'a> = &'a dyn Fn(&[f64], &mut Random) -> Choice;

pub type Owned = Rc<dyn Fn(&[f64], &mut Random) -> Choice>;

struct Deaf {
    inner: Box<dyn Environment>,
    controller: Owned,
    /// One for each copy.
    randoms: Vec<Random>,
}

impl Environment for Deaf {
    fn env_spec(&self) -> &EnvSpec {
        self.inner.env_spec()
    }

    fn exchange(&mut self, sub_envs: &mut [SubEnv]) -> Result<()> {
        self.randoms.resize(sub_envs.len(), Random::new(0, "deaf"));
        for (sub_env, random) in sub_envs.iter_mut().zip(&mut self.randoms) {
            match sub_env.command {
                Command::Wait => {}
                Command::Reset(seed) => *random = Random::new(seed, "deaf"),
                Command::Step => sub_env.actions = (self.controller)(&sub_env.obs, random).0.numbers(),
            }
        }
        self.inner.exchange(sub_envs)
    }
}

pub struct Scenario {
    env: Box<dyn Fn() -> Box<dyn Environment>>,
    /// Episodes are cut off at random lengths.
    ragged: bool,
    pub probabilities: bool,
    /// Cut-offs are logged as `dones`, which makes ragged ones look like real endings.
    lone_dones: bool,
    /// The plant's actions are logged in [-1, 1].
    normalized: bool,
}

impl Scenario {
    fn new(env: impl Fn() -> Box<dyn Environment> + 'static) -> Self {
        Self { env: Box::new(env), ragged: false, probabilities: true, lone_dones: false, normalized: false }
    }

    pub fn of(world: impl BuiltinEnv + 'static) -> Self {
        Self::new(move || Box::new(Simulator::new(world.clone(), None)))
    }

    pub fn built_in(id: &'static str) -> Self {
        Self::limited(id, ["cartpole", "pendulum"].contains(&id).then_some(200))
    }

    pub fn limited(id: &'static str, steps: Option<usize>) -> Self {
        Self::new(move || EnvConfig::new(id, steps).build().unwrap())
    }

    /// The world then ignores all actions, and follows `controller`.
    #[must_use]
    pub fn deaf(self, controller: Owned) -> Self {
        let inner = self.env;
        let env = move || {
            Box::new(Deaf { inner: inner(), controller: controller.clone(), randoms: Vec::new() }) as _
        };
        Self { env: Box::new(env), ..self }
    }

    pub fn plant(plant: Plant, steps: usize) -> Self {
        Self { normalized: true, ..Self::new(move || Box::new(Simulator::new(plant.clone(), Some(steps)))) }
    }

    #[must_use]
    pub fn ragged(self) -> Self {
        Self { ragged: true, ..self }
    }

    #[must_use]
    pub fn with_lone_dones(self) -> Self {
        Self { lone_dones: true, ..self }
    }

    fn time_limit(&self) -> usize {
        (self.env)().env_spec().time_limit.unwrap()
    }

    /// A job that reads this scenario's logs and holds nothing out.
    pub fn job(&self, settings: &[&str]) -> Job {
        let limits = ["data.normalized_actions=true", "data.action_low=[0,0]", "data.action_high=[10,200]"];
        let time_limit = format!("data.time_limit={}", self.time_limit());
        crate::job(
            &[
                &["evaluation.enabled=false", &time_limit],
                &limits[..if self.normalized { 3 } else { 0 }],
                settings,
            ]
            .concat(),
        )
    }

    pub fn episodes(&self, controller: Controller, count: usize, seed: u64) -> Vec<Recording> {
        self.play(count, seed, |rollout, env| rollout.step(env, &|obs, random| Ok(controller(obs, random))))
    }

    fn play(
        &self,
        count: usize,
        seed: u64,
        step: impl Fn(&mut Rollout, &mut dyn Environment) -> Result<Vec<Recording>>,
    ) -> Vec<Recording> {
        let (mut env, mut rollout, mut episodes) = ((self.env)(), Rollout::new(count, seed), Vec::new());
        while episodes.len() < count {
            episodes.extend(step(&mut rollout, &mut *env).unwrap());
        }
        let (limit, mut cuts) = (self.time_limit(), Random::new(seed, "cuts"));
        for episode in episodes.iter_mut().filter(|_| self.ragged) {
            episode.steps.truncate(5 + cuts.below(limit - 4));
            episode.steps.last_mut().unwrap().truncated = true;
        }
        episodes
    }

    /// A log as RLlib JSON.
    pub fn log(&self, controller: Controller, count: usize, seed: u64) -> String {
        let mut episodes = self.episodes(controller, count, seed);
        for step in episodes.iter_mut().flat_map(|episode| &mut episode.steps) {
            step.log_prob = step.log_prob.filter(|_| self.probabilities);
            if self.normalized {
                step.action = Action::Continuous(
                    step.action
                        .numbers()
                        .iter()
                        .zip(PLANT_HALF_RANGES)
                        .map(|(value, half)| value / half - 1.0)
                        .collect(),
                );
                step.log_prob = step
                    .log_prob
                    .map(|log_prob| log_prob + PLANT_HALF_RANGES.iter().map(|half| half.ln()).sum::<f64>());
            }
        }
        let log: String = episodes.iter().map(Recording::to_line).collect();
        if self.lone_dones {
            log.replace("\"terminateds\"", "\"unused\"").replace("\"truncateds\"", "\"dones\"")
        } else {
            log
        }
    }

    /// The true mean return, from about 200,000 steps whose random draws are the same for every controller.
    pub fn value(&self, controller: Controller) -> f64 {
        self.mean_return(|rollout, env| rollout.step(env, &|obs, random| Ok(controller(obs, random))))
    }

    pub fn policy_value(&self, policy: &TrainedPolicy) -> f64 {
        let policy_map =
            PolicyMap::new(vec![policy.clone()], (self.env)().env_spec(), &mut Vec::new()).unwrap();
        self.mean_return(|rollout, env| {
            rollout.record(true);
            let played = rollout.step_policies(env, &policy_map, None)?;
            Ok(played
                .into_iter()
                .flat_map(|played| played.trajectories)
                .map(|(_, trajectory)| trajectory)
                .collect())
        })
    }

    fn mean_return(
        &self,
        step: impl Fn(&mut Rollout, &mut dyn Environment) -> Result<Vec<Recording>>,
    ) -> f64 {
        let count = (200_000 / self.time_limit()).min(20_000);
        mean(&self.play(count, u64::MAX, step).iter().map(Recording::total_reward).collect::<Vec<_>>())
    }
}
