//! Model rollouts: learn how the process responds from a resample of the episodes, and play the
//! policy in it from the logged starts. The spread over several such models is the error.
//!
//! Each model is also asked two other ways, because all models can share one mistake:
//! - It plays a fitted copy of the logger. A model that flatters every policy shows a gain over the
//!   logged returns, but none over that copy.
//! - It plays the policy for exactly the logged lengths. If age and not the observation is what
//!   ends episodes, a policy cannot gain by making them look older.

mod motion;
mod process;

use serde::{Deserialize, Serialize};

use super::behaviour;
use super::fit::Rows;
use super::sample::Sample;
use super::task::Pace;
use crate::error::Result;
use crate::random::Random;
use crate::stats::mean;
pub use process::Targets;
use process::{Process, Start};

/// About how much work one model is.
pub const EXPECTED_WORK: usize = process::UPDATES + behaviour::UPDATES + 1000;
/// Few starts are repeated until there are this many rollouts, or they hold this many steps.
const ROLLOUTS: usize = 512;
pub const ROLLOUT_STEPS: usize = 150_000;
/// Many starts are thinned out until they hold no more steps than this.
const MAX_ROLLOUT_STEPS: usize = 1_000_000;

/// One model's mean returns per episode, over its resample.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub policy: f64,
    pub logged: f64,
    /// The fitted copy of the logger.
    pub replayed: f64,
    /// The share of the policy's steps that head out of the logged range.
    pub outside: f64,
    /// Where episodes end: the policy over the logged lengths, and the share by which the observation
    /// and action foretell an ending better than the episode's age does.
    pub at_logged_lengths: Option<(f64, f64)>,
}

pub async fn run(sample: &Sample, targets: &Targets, mut random: Random, pace: &Pace) -> Result<Outcome> {
    let random = &mut random;
    let all: Vec<_> = (0..sample.units.len()).collect();
    let mut drawn = random.resample(&all, all.len());
    drawn.sort_unstable();
    let left_out = all.iter().copied().filter(|unit| drawn.binary_search(unit).is_err());
    let rows = Rows { learn: sample.rows_of(drawn.iter().copied()), check: sample.rows_of(left_out) };
    let process = Process::fit(sample, targets, &rows, random, pace).await?;
    let logger = behaviour::fit(sample, &rows, random, pace).await?;

    let units = || drawn.iter().map(|&unit| &sample.units[unit]);
    let starts = |as_logged: bool| {
        let starts: Vec<_> = units()
            .map(|unit| Start { unit, steps: if as_logged { unit.rows.len() } else { unit.horizon } })
            .collect();
        let steps = starts.iter().fold(0usize, |steps, start| steps.saturating_add(start.steps));
        let repeated = starts.repeat(ROLLOUTS.div_ceil(starts.len()).min(ROLLOUT_STEPS / steps).max(1));
        repeated.into_iter().step_by(steps.div_ceil(MAX_ROLLOUT_STEPS)).collect()
    };
    let seed = random.seed();
    let act = |obs: &[f32], _: &mut Random| sample.policy_actions(obs, None);
    let copy = |obs: &[f32], random: &mut Random| {
        sample.actions_of(&sample.interface, logger.predict(obs), Some(random))
    };
    let (policy, outside) = process.play(starts(false), true, seed, pace, act).await;
    let (replayed, _) = process.play(starts(false), true, seed, pace, copy).await;
    let at_logged_lengths = match process.foresight(&rows) {
        Some(foresight) => Some((process.play(starts(true), false, seed, pace, act).await.0, foresight)),
        None => None,
    };
    let logged = mean(&units().map(|unit| unit.logged_return).collect::<Vec<_>>());
    Ok(Outcome { policy, logged, replayed, outside, at_logged_lengths })
}
