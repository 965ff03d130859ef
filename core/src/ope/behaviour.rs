//! A model of the logger, and what it says about whether the log covers the policy's actions.

use super::fit::{Fitted, Lesson, Rows, Sees};
use super::sample::Sample;
use super::task::Pace;
use crate::error::Result;
use crate::kernel::distribution::{log_spread, log_sum_exp, most_likely};
use crate::nn::Head;
use crate::policy::log_density;
use crate::random::Random;

pub const UPDATES: usize = 2000;
/// A choice is untried where the logger takes it less often than this, or than a fifth of an even share.
const RARE_CHOICE: f32 = 0.01;
/// An amount is untried where under this share of logged actions lie within `NEAR` spreads of it.
/// For Gaussian noise that is beyond about three spreads.
const RARE_AMOUNT: f64 = 0.003;
const NEAR: f32 = 0.3;
/// Where the logger is steadier than this share of the action's overall spread, an amount as near
/// as that counts as its own.
const SAME_AMOUNT: f32 = 0.1;
/// A logger is deterministic where its own choice is this likely, or its spread this small.
const SURE_CHOICE: f32 = 0.995;
const SURE_AMOUNT: f32 = 0.04;

/// Predicts the logged action from the observation.
pub async fn fit(sample: &Sample, rows: &Rows, random: &mut Random, pace: &Pace) -> Result<Fitted> {
    Lesson { sees: Sees::Nothing, targets: &sample.actions, head: Some(sample.head), updates: UPDATES }
        .fit(sample, rows, random, pace)
        .await
}

pub struct Coverage {
    /// The share of steps at which the policy does what the logger hardly ever does there.
    pub untried: f64,
    pub is_untried: Vec<bool>,
    /// The same share among the episodes' first steps, whose choice can decide all that follows.
    pub untried_at_start: f64,
    /// The share of steps at which the observation determines the logger's action.
    pub determined: f64,
    /// The fitted log-probability of each logged action, in the user's units.
    pub log_probs: Vec<f64>,
    /// The logger's most likely action at each step, as a target of the sample's head.
    pub usual: Vec<f32>,
}

pub async fn coverage(sample: &Sample, random: &mut Random, pace: &Pace) -> Result<Coverage> {
    let units = sample.units.len();
    let rows = Rows { learn: sample.rows_of(units / 4..units), check: sample.rows_of(0..units / 4) };
    let outputs = fit(sample, &rows, random, pace).await?.predict(&sample.obs);
    let usual = sample.actions_of(&sample.interface, outputs.clone(), None);
    let outputs: Vec<_> = outputs.chunks_exact(sample.head.outputs()).collect();
    let (untried, determined) = match sample.head {
        Head::Categorical(choices) => {
            choice_coverage(&outputs, &sample.policy_actions(&sample.obs, None), choices)
        }
        Head::Gaussian(width) => amount_coverage(sample, &outputs, width),
    };
    let logged = sample.raw_actions.chunks_exact(sample.head.targets());
    let log_probs = outputs
        .iter()
        .zip(logged)
        .map(|(outputs, action)| log_density(&sample.interface, outputs, action, true))
        .collect();
    let share = |flags: &[bool]| flags.iter().filter(|flag| **flag).count() as f64 / flags.len() as f64;
    let at_start: Vec<_> = sample.units.iter().map(|unit| untried[unit.rows.start]).collect();
    Ok(Coverage {
        untried: share(&untried),
        untried_at_start: share(&at_start),
        determined: share(&determined),
        is_untried: untried,
        log_probs,
        usual,
    })
}

fn choice_coverage(outputs: &[&[f32]], chosen: &[f32], choices: usize) -> (Vec<bool>, Vec<bool>) {
    let chance = |logits: &[f32], choice: usize| (logits[choice] - log_sum_exp(logits)).exp();
    let rare = RARE_CHOICE.min(0.2 / choices as f32);
    let untried = outputs.iter().zip(chosen).map(|(logits, choice)| chance(logits, *choice as usize) < rare);
    (
        untried.collect(),
        outputs.iter().map(|logits| chance(logits, most_likely(logits)) > SURE_CHOICE).collect(),
    )
}

/// Compares with the logger's own errors and not with a Gaussian, so that a gap between two
/// habits of the logger counts as untried.
fn amount_coverage(sample: &Sample, outputs: &[&[f32]], width: usize) -> (Vec<bool>, Vec<bool>) {
    let scaler = &sample.interface.action_scaler;
    let policy_outputs = sample.policy_outputs(&sample.obs);
    let chosen: Vec<_> = policy_outputs
        .chunks_exact(2 * width)
        .map(|row| sample.policy.interface.action(row).numbers())
        .collect();
    let (mut untried, mut determined) = (vec![false; outputs.len()], vec![true; outputs.len()]);
    for index in 0..width {
        if scaler.spread[index] == 0.0 {
            let differs = |action: &Vec<f64>| {
                (action[index] - scaler.centre[index]).abs() > 1e-6 * scaler.centre[index].abs()
            };
            untried.iter_mut().zip(&chosen).for_each(|(untried, action)| *untried |= differs(action));
            continue;
        }
        let spread = |row: usize| log_spread(outputs[row][width + index]).exp();
        let error = |row: usize, value: f32| (value - outputs[row][index]) / spread(row);
        let mut errors: Vec<_> =
            (0..outputs.len()).map(|row| error(row, sample.actions[row * width + index])).collect();
        errors.sort_unstable_by(f32::total_cmp);
        for (row, action) in chosen.iter().enumerate() {
            let at = error(row, scaler.scale(index, action[index]));
            let near = errors.partition_point(|error| *error <= at + NEAR)
                - errors.partition_point(|error| *error < at - NEAR);
            untried[row] |= (near as f64) < RARE_AMOUNT * errors.len() as f64
                && at.abs().max(1.0) * spread(row) > SAME_AMOUNT;
            determined[row] &= spread(row) < SURE_AMOUNT;
        }
    }
    (untried, determined)
}
