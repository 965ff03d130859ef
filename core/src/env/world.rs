//! Runs copies of a simulation that is written in Rust as an [`Environment`].

use super::{Environment, Reply, Request, Spec};
use crate::error::{Error, Result};
use crate::random::Random;
use crate::space::Action;

/// One copy of a simulation. It knows nothing of its time limit.
pub trait World: Clone {
    fn spec(&self) -> Spec;
    fn reset(&mut self, random: &mut Random);
    /// Takes an action's numbers, or its code as one number. Gives the reward and whether it ended.
    fn step(&mut self, action: &[f64], random: &mut Random) -> (f64, bool);
    fn obs(&self) -> Vec<f64>;
}

pub struct Simulator<W> {
    world: W,
    spec: Spec,
    /// Each copy, its generator and its steps so far.
    slots: Vec<Option<(W, Random, usize)>>,
}

impl<W: World> Simulator<W> {
    /// Without `time_limit`, the world's own is used.
    pub fn new(world: W, time_limit: Option<usize>) -> Self {
        let mut spec = world.spec();
        spec.time_limit = time_limit.unwrap_or(spec.time_limit);
        Self { world, spec, slots: Vec::new() }
    }

    fn reset(&mut self, slot: usize, seed: u64) -> Reply {
        let (mut world, mut random) = (self.world.clone(), Random::new(seed, "world"));
        world.reset(&mut random);
        let obs = world.obs();
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.slots[slot] = Some((world, random, 0));
        Reply { obs, ..Reply::default() }
    }

    fn step(&mut self, slot: usize, action: &Action) -> Result<Reply> {
        let copy = self.slots.get_mut(slot).and_then(Option::as_mut);
        let (world, random, steps) =
            copy.ok_or_else(|| Error::Failed("an environment was stepped before its reset".into()))?;
        let (reward, terminated) = world.step(&action.numbers(), random);
        *steps += 1;
        Ok(Reply { obs: world.obs(), reward, terminated, truncated: *steps >= self.spec.time_limit })
    }
}

impl<W: World> Environment for Simulator<W> {
    fn spec(&self) -> Spec {
        self.spec.clone()
    }

    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>> {
        let reply = |request: &Request| match request {
            Request::Reset { slot, seed } => Ok(self.reset(*slot, *seed)),
            Request::Step { slot, action } => self.step(*slot, action),
        };
        requests.iter().map(reply).collect()
    }
}
