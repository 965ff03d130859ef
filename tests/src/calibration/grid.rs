//! The worlds, loggers and shapes of log that the benchmark crosses.

use std::rc::Rc;

use offbeat_learn::env::offers::OFFERS;
use offbeat_policy::random::Random;

use crate::scenario::{Owned, Scenario};
use crate::worlds::{Plant, balancer, heater, sometimes_random, stocker, weak_swinger};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum World {
    Plant,
    Process,
    Inventory,
    Offers,
    CartPole,
    Pendulum,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Logger {
    Noisy,
    /// A quarter of the noise.
    Narrow,
    Deterministic,
    /// A bad and a good controller take turns.
    Mixed,
    /// Bad, then usual, then good.
    Improving,
    /// Noisy, in a world that ignores the actions.
    NoEffect,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Episodes(usize),
    /// 60 episodes, cut off at random.
    Ragged,
    /// One episode of [`UNBROKEN_STEPS`].
    Unbroken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Skill {
    Bad,
    Usual,
    Good,
    /// The best that is known.
    Best,
}

pub const UNBROKEN_STEPS: usize = 4400;
pub const WORLDS: [World; 6] =
    [World::Plant, World::Process, World::Inventory, World::Offers, World::CartPole, World::Pendulum];
pub const LOGGERS: [Logger; 6] = [
    Logger::Noisy,
    Logger::Narrow,
    Logger::Deterministic,
    Logger::Mixed,
    Logger::Improving,
    Logger::NoEffect,
];
pub const SHAPES: [Shape; 6] = [
    Shape::Episodes(9),
    Shape::Episodes(20),
    Shape::Episodes(50),
    Shape::Episodes(400),
    Shape::Ragged,
    Shape::Unbroken,
];

impl World {
    pub fn takes(self, shape: Shape) -> bool {
        !matches!(
            (self, shape),
            (Self::Offers, Shape::Ragged | Shape::Unbroken) | (Self::CartPole, Shape::Unbroken)
        )
    }

    pub fn scenario(self, shape: Shape) -> Scenario {
        let steps = |usual: usize| if shape == Shape::Unbroken { UNBROKEN_STEPS } else { usual };
        let scenario = match self {
            Self::Plant => Scenario::plant(Plant::default(), steps(60)),
            Self::Process => Scenario::limited("process", Some(steps(80))),
            Self::Inventory => Scenario::limited("inventory", Some(steps(40))),
            Self::Offers => Scenario::built_in("offers"),
            Self::CartPole => Scenario::limited("cartpole", Some(100)),
            Self::Pendulum => Scenario::limited("pendulum", Some(steps(100))),
        };
        if shape == Shape::Ragged { scenario.ragged() } else { scenario }
    }

    /// `noise` is 1 for a noisy logger. From 10 on it is as good as random.
    pub fn controller(self, skill: Skill, noise: f64) -> Owned {
        let (pick, chance) = (|levels: [f64; 4]| levels[skill as usize], (0.4 * noise).min(1.0));
        match self {
            Self::Plant => Rc::new(Plant::controller(pick([-0.05, 0.1, 0.35, 0.8]), 0.4 * noise)),
            Self::Process => Rc::new(heater(pick([-0.2, 0.1, 0.5, 1.0]), 0.4 * noise)),
            Self::Inventory => Rc::new(stocker(pick([32.0, 22.0, 14.0, 11.0]), chance)),
            Self::CartPole => Rc::new(balancer(pick([-0.02, 0.02, 0.2, 0.5]), chance)),
            Self::Pendulum => Rc::new(weak_swinger(pick([0.15, 0.45, 0.9, 1.0]), 1.2 * noise)),
            Self::Offers => Rc::new(move |obs: &[f64], random: &mut Random| {
                let profits = [0.0, obs[0], obs[1].abs() - 1.0];
                let best = (0..3).max_by(|&a, &b| profits[a].total_cmp(&profits[b])).unwrap();
                let intended =
                    [usize::from(obs[0] < 0.0), 0, usize::from(obs[0] > 0.0), best][skill as usize];
                sometimes_random(&OFFERS, intended, (1.5 * chance).min(1.0), random)
            }),
        }
    }
}

impl Logger {
    pub fn noise(self) -> f64 {
        match self {
            Self::Narrow => 0.25,
            Self::Deterministic => 0.0,
            _ => 1.0,
        }
    }

    /// Who acts in part `part` of a log of `parts`.
    pub fn skill(self, part: usize, parts: usize) -> Skill {
        match self {
            Self::Mixed => [Skill::Bad, Skill::Good][part % 2],
            Self::Improving => [Skill::Bad, Skill::Usual, Skill::Good][3 * part / parts],
            _ => Skill::Usual,
        }
    }
}
