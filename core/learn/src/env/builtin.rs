//! Runs copies of a simulation that is written in Rust as an [`Environment`].

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;

use super::{Agent, Command, EnvSpec, Environment, Part, SubEnv};

/// Episodes of a built-in environment that are played side by side.
pub(super) const COPIES: usize = 16;

/// What a built-in environment takes and gives.
#[derive(Clone, Debug)]
pub struct Spec {
    pub obs_width: usize,
    pub actions: ActionSpace,
    pub time_limit: usize,
}

/// One copy of a simulation with one agent. It knows nothing of its time limit.
pub trait BuiltinEnv: Clone {
    fn spec(&self) -> Spec;
    fn reset(&mut self, random: &mut Random);
    /// Takes an action's numbers, or its code as one number. Gives the reward and whether it ended.
    fn step(&mut self, action: &[f64], random: &mut Random) -> (f64, bool);
    fn obs(&self) -> Vec<f64>;
    /// All that steps change, for a checkpoint.
    fn state(&mut self) -> Vec<&mut f64> {
        Vec::new()
    }
}

pub struct Simulator<W> {
    env: W,
    env_spec: EnvSpec,
    /// Each copy, its generator and its steps so far.
    copies: Vec<(W, Random, usize)>,
}

impl<W: BuiltinEnv> Simulator<W> {
    /// Without `time_limit`, the environment's own is used.
    pub fn new(env: W, time_limit: Option<usize>) -> Self {
        let Spec { obs_width, actions, time_limit: own } = env.spec();
        let agents = vec![Agent::only(vec![Part::new("obs", obs_width)], actions)];
        let env_spec = EnvSpec { agents, copies: COPIES, time_limit: time_limit.or(Some(own)) };
        Self { env, env_spec, copies: Vec::new() }
    }
}

impl<W: BuiltinEnv> Environment for Simulator<W> {
    fn env_spec(&self) -> &EnvSpec {
        &self.env_spec
    }

    fn exchange(&mut self, sub_envs: &mut [SubEnv]) -> Result<()> {
        self.copies.resize_with(sub_envs.len(), || (self.env.clone(), Random::new(0, "world"), 0));
        for (sub_env, (env, random, steps)) in sub_envs.iter_mut().zip(&mut self.copies) {
            let (reward, terminated) = match sub_env.command {
                Command::Wait => continue,
                Command::Reset(seed) => {
                    (*env, *random, *steps) = (self.env.clone(), Random::new(seed, "world"), 0);
                    env.reset(random);
                    (0.0, false)
                }
                Command::Step => {
                    *steps += 1;
                    env.step(&sub_env.actions, random)
                }
            };
            sub_env.answer(&env.obs(), reward, [terminated, Some(*steps) == self.env_spec.time_limit]);
        }
        Ok(())
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<bool> {
        let plain = |(env, random, steps): &mut (W, Random, usize)| {
            (env.state().into_iter().map(|number| *number).collect(), random.clone(), *steps)
        };
        let mut copies: Vec<(Vec<f64>, _, _)> = self.copies.iter_mut().map(plain).collect();
        checkpoint.value("envs", &mut copies)?;
        let whole = |(numbers, random, steps): (Vec<f64>, _, _)| {
            let mut env = self.env.clone();
            env.state().into_iter().zip(numbers).for_each(|(own, number)| *own = number);
            (env, random, steps)
        };
        if checkpoint.is_reading() {
            self.copies = copies.into_iter().map(whole).collect();
        }
        Ok(!self.env.state().is_empty())
    }
}
