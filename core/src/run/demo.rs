//! Flawed controllers of the built-in environments, whose logs Offbeat learns from in its demos.

use offbeat_learn::env::inventory::ORDERS;
use offbeat_learn::env::offers::OFFERS;
use offbeat_learn::env::process::{MAX_POWER, SENSORS};
use offbeat_learn::env::{EnvConfig, Rollout};
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::space::Action;
use serde::{Deserialize, Serialize};

/// How often the cart is pushed the wrong way.
const EPSILON: f64 = 0.2;
/// The spread of the pendulum's torque around the intended one.
const TORQUE_NOISE: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Demo {
    CartPole,
    Pendulum,
    Process,
    Inventory,
    Offers,
}

impl Demo {
    pub const ALL: [Self; 5] = [Self::CartPole, Self::Pendulum, Self::Process, Self::Inventory, Self::Offers];
    /// Where the episodes of CartPole and Pendulum are cut off.
    pub const TIME_LIMIT: usize = 200;

    pub fn name(self) -> &'static str {
        ["cartpole", "pendulum", "process", "inventory", "offers"][self as usize]
    }

    /// What its controller does.
    pub fn task(self) -> &'static str {
        match self {
            Self::CartPole => "balance a pole on a cart",
            Self::Pendulum => "swing up a pendulum",
            Self::Process => "hold a vessel's temperature",
            Self::Inventory => "stock a shop",
            Self::Offers => "make the right offer",
        }
    }

    /// How many episodes its log holds.
    pub fn episodes(self) -> usize {
        if self == Self::Offers { 6000 } else { 300 }
    }

    pub fn env(self) -> EnvConfig {
        EnvConfig::new(
            self.name(),
            matches!(self, Self::CartPole | Self::Pendulum).then_some(Self::TIME_LIMIT),
        )
    }

    /// The flawed controller, as an [`offbeat_learn::env::Actor`].
    pub fn act(self, obs: &[f64], random: &mut Random) -> Result<(Action, Option<f64>)> {
        Ok(match self {
            Self::CartPole => balance(obs, random),
            Self::Pendulum => (swing(obs, random), None),
            Self::Process => (heat(obs, random), None),
            // It fills the shelves far beyond the demand.
            Self::Inventory => sometimes_random(
                &ORDERS,
                ((22.0 - obs[0]) / 5.0).round().clamp(0.0, 3.0) as usize,
                0.4,
                random,
            ),
            // It favours one offer, whoever the customer is.
            Self::Offers => sometimes_random(&OFFERS, 0, 0.7, random),
        })
    }

    /// The controller's log, as RLlib JSON.
    pub fn log(self, seed: u64) -> Result<String> {
        let mut rollout = Rollout::new(self.episodes(), Random::new(seed, "demo log").seed());
        let (mut env, mut log) = (self.env().build()?, String::new());
        while !rollout.is_done() {
            let episodes = rollout.step(&mut *env, &|obs, random| self.act(obs, random))?;
            log.extend(episodes.iter().map(|episode| episode.to_line()));
        }
        Ok(log)
    }
}

/// Pushes the cart under the pole. It is flawed twice: it hardly uses how fast the pole is
/// falling, so it overshoots, and now and then it pushes the wrong way.
fn balance(obs: &[f64], random: &mut Random) -> (Action, Option<f64>) {
    let intended = obs[2] + 0.03 * obs[3] > 0.0;
    let is_wrong = random.uniform(0.0, 1.0) < EPSILON;
    (
        Action::Discrete((intended != is_wrong).into()),
        Some(if is_wrong { EPSILON } else { 1.0 - EPSILON }.ln()),
    )
}

/// Pumps the pendulum up and tries to catch it, with too low a gain and action noise.
fn swing(obs: &[f64], random: &mut Random) -> Action {
    let (height, angle, spin) = (obs[0], obs[1].atan2(obs[0]), obs[2]);
    let lacking_energy = 15.0 * (1.0 - height) - spin * spin / 2.0;
    let torque =
        if height > 0.85 { -5.0 * angle - 0.5 * spin } else { (lacking_energy * spin).clamp(-1.0, 1.0) };
    Action::Continuous(vec![(torque + TORQUE_NOISE * random.normal()).clamp(-2.0, 2.0)])
}

/// Uses the temperature a little and the feed not at all, with action noise.
fn heat(obs: &[f64], random: &mut Random) -> Action {
    let (usual, spread) = SENSORS[0];
    let setting = -0.1 * (obs[0] - usual) / spread + 0.4 * random.normal();
    Action::Continuous(vec![(setting.clamp(-1.0, 1.0) + 1.0) / 2.0 * MAX_POWER])
}

/// Takes the choice number `intended`, but a random one with the chance `chance`.
pub fn sometimes_random(
    codes: &[i64],
    intended: usize,
    chance: f64,
    random: &mut Random,
) -> (Action, Option<f64>) {
    let taken = if random.uniform(0.0, 1.0) < chance { random.below(codes.len()) } else { intended };
    let probability = chance / codes.len() as f64 + if taken == intended { 1.0 - chance } else { 0.0 };
    (Action::Discrete(codes[taken]), Some(probability.ln()))
}
