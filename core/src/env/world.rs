//! Runs copies of a simulation that is written in Rust as an [`Environment`].

use super::{Agent, Environment, Order, Part, Roster, Slot};
use crate::error::Result;
use crate::random::Random;
use crate::space::ActionSpace;
use crate::state::Vault;

/// Episodes of a built-in environment that are played side by side.
pub(super) const COPIES: usize = 16;

/// What a world takes and gives.
#[derive(Clone, Debug)]
pub struct Spec {
    pub obs_width: usize,
    pub actions: ActionSpace,
    pub time_limit: usize,
}

/// One copy of a simulation with one agent. It knows nothing of its time limit.
pub trait World: Clone {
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
    world: W,
    roster: Roster,
    /// Each copy, its generator and its steps so far.
    copies: Vec<(W, Random, usize)>,
}

impl<W: World> Simulator<W> {
    /// Without `time_limit`, the world's own is used.
    pub fn new(world: W, time_limit: Option<usize>) -> Self {
        let Spec { obs_width, actions, time_limit: own } = world.spec();
        let agents = vec![Agent::only(vec![Part::new("obs", obs_width)], actions)];
        let roster = Roster { agents, copies: COPIES, time_limit: time_limit.or(Some(own)) };
        Self { world, roster, copies: Vec::new() }
    }
}

impl<W: World> Environment for Simulator<W> {
    fn roster(&self) -> &Roster {
        &self.roster
    }

    fn exchange(&mut self, slots: &mut [Slot]) -> Result<()> {
        self.copies.resize_with(slots.len(), || (self.world.clone(), Random::new(0, "world"), 0));
        for (slot, (world, random, steps)) in slots.iter_mut().zip(&mut self.copies) {
            let (reward, terminated) = match slot.order {
                Order::Wait => continue,
                Order::Reset(seed) => {
                    (*world, *random, *steps) = (self.world.clone(), Random::new(seed, "world"), 0);
                    world.reset(random);
                    (0.0, false)
                }
                Order::Step => {
                    *steps += 1;
                    world.step(&slot.actions, random)
                }
            };
            slot.answer(&world.obs(), reward, [terminated, Some(*steps) == self.roster.time_limit]);
        }
        Ok(())
    }

    fn keep(&mut self, vault: &mut Vault) -> Result<bool> {
        let plain = |(world, random, steps): &mut (W, Random, usize)| {
            (world.state().into_iter().map(|number| *number).collect(), random.clone(), *steps)
        };
        let mut copies: Vec<(Vec<f64>, _, _)> = self.copies.iter_mut().map(plain).collect();
        vault.value("worlds", &mut copies)?;
        let whole = |(numbers, random, steps): (Vec<f64>, _, _)| {
            let mut world = self.world.clone();
            world.state().into_iter().zip(numbers).for_each(|(own, number)| *own = number);
            (world, random, steps)
        };
        if vault.is_reading() {
            self.copies = copies.into_iter().map(whole).collect();
        }
        Ok(!self.world.state().is_empty())
    }
}
