//! Model rollouts: learn how the process responds from a resample of the episodes, and play the
//! policy in it from the logged starts. The spread over several such models is the error.
//!
//! Each model also plays a fitted copy of the logger. A model that flatters every policy, such as
//! one that misses some endings, shows a gain over the logged returns but none over that copy.

use super::behaviour;
use super::fit::{Fitted, Lesson, Rows};
use super::sample::{Next, Sample, gather};
use super::task::Pace;
use crate::error::Result;
use crate::kernel::distribution::log_spread;
use crate::nn::Head;
use crate::policy::Scaler;
use crate::random::Random;
use crate::stats::{mean, range};

const CHANGE_UPDATES: usize = 6000;
const REWARD_UPDATES: usize = 3000;
const ENDING_UPDATES: usize = 2000;
/// About how much work one model is.
pub const EXPECTED_WORK: usize = CHANGE_UPDATES + REWARD_UPDATES + ENDING_UPDATES + behaviour::UPDATES + 1000;
/// Starts are repeated until there are this many rollouts, or they hold this many steps.
const ROLLOUTS: usize = 512;
const ROLLOUT_STEPS: usize = 150_000;
/// A step leaves the logged range if it is heading past it by this share of a usual change.
const OVERSHOOT: f64 = 0.25;

/// One model's mean returns per episode, over its resample.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub policy: f64,
    pub logged: f64,
    /// The fitted copy of the logger.
    pub replayed: f64,
    /// The share of the policy's steps that head out of the logged range.
    pub outside: f64,
}

/// What the models predict, one row per step. It is the same for all of them.
pub struct Targets {
    changes: Vec<f32>,
    change_scaler: Scaler,
    rewards: Vec<f32>,
    /// The rewards' mean and spread, and their range.
    reward_units: (f64, f64),
    reward_range: (f64, f64),
    endings: Vec<f32>,
    obs_ranges: Vec<(f64, f64)>,
}

impl Targets {
    pub fn new(sample: &Sample) -> Self {
        let width = sample.obs_width();
        let change = |row: usize, column: usize| {
            f64::from(sample.next_obs[row * width + column] - sample.obs[row * width + column])
        };
        let known: Vec<_> = (0..sample.rows()).filter(|&row| sample.next[row] == Next::Known).collect();
        let change_scaler = Scaler::fit(known.len(), width, |row, column| change(known[row], column));
        // Rewards are not pulled in like the other columns: rare large ones count in full.
        let (centre, spread) = (mean(&sample.rewards), crate::stats::deviation(&sample.rewards));
        let column = |column: usize| {
            sample
                .obs
                .iter()
                .chain(&sample.next_obs)
                .skip(column)
                .step_by(width)
                .map(|&value| f64::from(value))
        };
        Self {
            changes: (0..sample.obs.len())
                .map(|cell| change_scaler.scale(cell % width, change(cell / width, cell % width)))
                .collect(),
            change_scaler,
            rewards: sample
                .rewards
                .iter()
                .map(|reward| if spread > 0.0 { ((reward - centre) / spread) as f32 } else { 0.0 })
                .collect(),
            reward_units: (centre, spread),
            reward_range: range(sample.rewards.iter().copied()),
            endings: sample.next.iter().map(|next| f32::from(*next == Next::Ended)).collect(),
            obs_ranges: (0..width).map(|index| range(column(index))).collect(),
        }
    }
}

/// A network is absent when the log leaves it nothing to predict.
struct Model<'a> {
    sample: &'a Sample,
    targets: &'a Targets,
    change: Option<Fitted>,
    reward: Option<Fitted>,
    ending: Option<Fitted>,
}

pub async fn run(sample: &Sample, targets: &Targets, mut random: Random, pace: &Pace) -> Result<Outcome> {
    let random = &mut random;
    let all: Vec<_> = (0..sample.units.len()).collect();
    let mut drawn = random.resample(&all, all.len());
    drawn.sort_unstable();
    let left_out = all.iter().copied().filter(|unit| drawn.binary_search(unit).is_err());
    let rows = Rows { learn: sample.rows_of(drawn.iter().copied()), check: sample.rows_of(left_out) };
    let known =
        |rows: &[u32]| rows.iter().copied().filter(|&row| sample.next[row as usize] == Next::Known).collect();
    let known = Rows { learn: known(&rows.learn), check: known(&rows.check) };

    let lessons = [
        (
            !known.learn.is_empty(),
            &known,
            &targets.changes,
            Some(Head::Gaussian(sample.obs_width())),
            CHANGE_UPDATES,
        ),
        (targets.reward_units.1 > 0.0, &rows, &targets.rewards, None, REWARD_UPDATES),
        (sample.has_endings(), &rows, &targets.endings, Some(Head::Categorical(2)), ENDING_UPDATES),
    ];
    let mut fitted = [None, None, None];
    for (network, (needed, rows, targets, head, updates)) in fitted.iter_mut().zip(lessons) {
        if needed {
            *network = Some(
                Lesson { sees_action: true, targets, head, updates }.fit(sample, rows, random, pace).await?,
            );
        } else {
            pace.spend(updates).await;
        }
    }
    let [change, reward, ending] = fitted;
    let model = Model { sample, targets, change, reward, ending };
    let logger = behaviour::fit(sample, &rows, random, pace).await?;

    let steps: usize = drawn.iter().map(|&unit| sample.units[unit].horizon).sum();
    let mut starts = drawn.repeat(ROLLOUTS.div_ceil(drawn.len()).min(ROLLOUT_STEPS / steps).max(1));
    starts.sort_by_key(|&unit| std::cmp::Reverse(sample.units[unit].horizon));
    let seed = random.seed();
    let (policy, outside) = model.play(&starts, seed, pace, |obs, _| sample.policy_actions(obs, None)).await;
    let (replayed, _) = model
        .play(&starts, seed, pace, |obs, random| {
            sample.actions_of(&sample.interface, logger.predict(obs), Some(random))
        })
        .await;
    let logged: Vec<_> = drawn.iter().map(|&unit| sample.units[unit].logged_return).collect();
    Ok(Outcome { policy, logged: mean(&logged), replayed, outside })
}

impl Model<'_> {
    /// The mean return of `actor` from `starts`, which are units by falling horizon, and the share
    /// of its steps that head out of the logged range. Rewards are weighted by survival.
    async fn play(
        &self,
        starts: &[usize],
        seed: u64,
        pace: &Pace,
        actor: impl Fn(&[f32], &mut Random) -> Vec<f32>,
    ) -> (f64, f64) {
        let (sample, width) = (self.sample, self.sample.obs_width());
        // Separate streams give both actors the same luck.
        let (mut luck, mut choices) = (Random::new(seed, "process"), Random::new(seed, "actor"));
        let first_rows: Vec<_> = starts.iter().map(|&unit| sample.units[unit].rows.start as u32).collect();
        let (mut obs, mut alive) = (gather(&sample.obs, width, &first_rows), vec![1.0; starts.len()]);
        let (mut total, mut outside, mut lived) = (0.0, 0.0, 0.0);
        for step in 0..sample.units[starts[0]].horizon {
            alive.truncate(starts.partition_point(|&unit| sample.units[unit].horizon > step));
            obs.truncate(alive.len() * width);
            let inputs = sample.inputs(&obs, &actor(&obs, &mut choices));
            total += self
                .rewards(&inputs, alive.len())
                .iter()
                .zip(&alive)
                .map(|(reward, alive)| reward * alive)
                .sum::<f64>();
            lived += alive.iter().sum::<f64>();
            if let Some(ending) = &self.ending {
                for (alive, [goes_on, ends]) in alive.iter_mut().zip(ending.predict(&inputs).as_chunks().0) {
                    *alive /= 1.0 + f64::from(ends - goes_on).exp();
                }
            }
            if let Some(change) = &self.change {
                for ((obs, outputs), alive) in obs
                    .chunks_exact_mut(width)
                    .zip(change.predict(&inputs).chunks_exact(2 * width))
                    .zip(&alive)
                {
                    outside += alive * f64::from(self.advance(obs, outputs, &mut luck));
                }
            }
            pace.spend(1 + alive.len() / 256).await;
        }
        (total / starts.len() as f64, outside / lived)
    }

    fn rewards(&self, inputs: &[f32], rows: usize) -> Vec<f64> {
        let ((centre, spread), (low, high)) = (self.targets.reward_units, self.targets.reward_range);
        match &self.reward {
            Some(reward) => reward
                .predict(inputs)
                .into_iter()
                .map(|value| (centre + spread * f64::from(value)).clamp(low, high))
                .collect(),
            None => vec![centre; rows],
        }
    }

    /// Moves one observation on, within the logged range, and says whether it was heading out.
    fn advance(&self, obs: &mut [f32], outputs: &[f32], luck: &mut Random) -> bool {
        let (scaler, width) = (&self.targets.change_scaler, obs.len());
        let mut outside = false;
        for (column, (value, &(low, high))) in obs.iter_mut().zip(&self.targets.obs_ranges).enumerate() {
            let (expected, usual) =
                (f64::from(*value) + scaler.unscale(column, outputs[column]), scaler.spread[column]);
            outside |= (expected - high).max(low - expected) > OVERSHOOT * usual + 1e-4;
            let noise = usual * f64::from(log_spread(outputs[width + column]).exp()) * luck.normal();
            *value = (expected + noise).clamp(low, high) as f32;
        }
        outside
    }
}
