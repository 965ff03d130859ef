//! The demo's flawed controller, whose log Offbeat learns from.

use crate::env::EnvConfig;
use crate::error::Result;
use crate::random::Random;
use crate::space::Action;

/// Episodes in the demo's log.
pub const EPISODES: usize = 300;

/// How often the controller pushes the wrong way.
const SLIP: f64 = 0.2;

/// CartPole, cut off after 200 steps.
pub fn env() -> EnvConfig {
    EnvConfig::new("cartpole", Some(200))
}

/// Pushes the cart under the pole. It is flawed twice: it hardly heeds how fast the pole is
/// falling, so it overshoots, and now and then it slips.
pub fn controller(obs: &[f64], random: &mut Random) -> Result<(Action, Option<f64>)> {
    let intended = obs[2] + 0.03 * obs[3] > 0.0;
    let slips = random.uniform(0.0, 1.0) < SLIP;
    Ok((Action::Discrete((intended != slips).into()), Some(if slips { SLIP } else { 1.0 - SLIP }.ln())))
}
