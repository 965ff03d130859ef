//! A model of the behaviour policy, or propensity model, and what it says of overlap (positivity): whether the log
//! covers the policy's actions.

use offbeat_policy::error::Result;
use offbeat_policy::kernel::distribution::{argmax, log_std, log_sum_exp};
use offbeat_policy::random::Random;
use offbeat_policy::space::Head;
use offbeat_policy::task::Budget;
use offbeat_policy::{FORBIDDEN, Policy, log_density};

use super::fit::{Fitted, Inputs, Regression, Rows};
use super::neighbours;
use super::sample::Sample;

pub const UPDATES: usize = 2000;
/// No verdict if the observation determines the logger's action at more than this share of steps.
pub const MAX_DETERMINED: f64 = 0.85;
/// No verdict if the policy's action is untried at more than this share of steps.
pub const MAX_UNTRIED: f64 = 0.02;
/// From this share, the other steps are checked for whether it is only the fit that is unsure.
const SUSPECT: f64 = 0.25;
/// A choice is untried where the logger takes it less often than this, or than a fifth of an even share.
const RARE_CHOICE: f32 = 0.01;
/// An amount is untried where under this share of logged actions lie within `NEAR` spreads of it.
/// For Gaussian noise that is beyond about three spreads.
const RARE_AMOUNT: f64 = 0.003;
const NEAR: f32 = 0.3;
/// A fitted spread may be too small by this share, over the root of the steps that it was fitted to.
const SPREAD_ERROR: f32 = 6.0;
/// Where the logger is steadier than this share of the action's overall spread, an amount as near
/// as that counts as its own.
const SAME_AMOUNT: f32 = 0.1;
/// A logger is deterministic where its own choice is this likely, or its spread this small.
const SURE_CHOICE: f32 = 0.995;
const SURE_AMOUNT: f32 = 0.04;

fn regression(sample: &Sample, updates: usize) -> Regression<'_> {
    Regression { given: Inputs::Nothing, targets: &sample.actions, head: Some(sample.head), updates }
}

/// Predicts the logged action from the observation.
pub async fn fit(
    sample: &Sample,
    rows: &Rows,
    updates: usize,
    random: &mut Random,
    budget: &Budget,
) -> Fitted {
    regression(sample, updates).fit(sample, rows, random, budget).await
}

/// The same from all episodes, but for a quarter that say when to stop.
pub async fn fit_all(sample: &Sample, updates: usize, random: &mut Random, budget: &Budget) -> Fitted {
    let units = sample.units.len();
    let rows = Rows { learn: sample.rows_of(units / 4..units), check: sample.rows_of(0..units / 4) };
    regression(sample, updates).or_linear(sample, &rows, fit(sample, &rows, updates, random, budget).await)
}

/// A fitted logger's outputs for scaled observations. It too keeps to the allowed choices.
pub fn outputs(sample: &Sample, logger: &Fitted, obs: &[f32]) -> Vec<f32> {
    let mut outputs = logger.predict(&sample.without_averages(obs));
    if !sample.interface.allowed.is_empty() {
        sample.interface.forbid(&sample.unscaled(obs), &mut outputs);
    }
    outputs
}

/// What a fitted logger does at each step of a sample.
pub struct BehaviourPolicy {
    logger: Fitted,
    outputs: Vec<f32>,
    /// For each amount, the logged ones' distances from the usual one in spreads, ascending.
    errors: Vec<Vec<f32>>,
    /// The share of steps at which the observation determines the logger's action.
    pub determined: f64,
    /// The steps at which more than one action was allowed. The shares are of those.
    free: usize,
}

pub struct Coverage {
    /// For each step, whether the policy does what the logger hardly ever does there.
    pub is_untried: Vec<bool>,
    /// The share of such steps.
    pub untried: f64,
    /// The same share among the episodes' first steps, whose choice can decide all that follows.
    pub untried_at_start: f64,
    /// The share of steps at which the observation determines the logger's action.
    pub determined: f64,
}

fn share(flags: impl ExactSizeIterator<Item = bool>) -> f64 {
    let all = flags.len() as f64;
    flags.filter(|flag| *flag).count() as f64 / all
}

fn chance(logits: &[f32], choice: usize) -> f32 {
    logits.get(choice).map_or(1.0, |logit| (logit - log_sum_exp(logits)).exp())
}

/// The mean and the spread of one amount of a choice, in one row of outputs.
fn gaussian(head: Head, outputs: &[f32], choice: usize, amount: usize) -> (f32, f32) {
    let own = &outputs[head.amounts_of(choice)];
    (own[amount], log_std(own[head.amounts + amount]).exp())
}

impl BehaviourPolicy {
    pub fn new(sample: &Sample, logger: &Fitted) -> Self {
        let (head, outputs) = (sample.head, outputs(sample, logger, &sample.obs));
        let errors_of = |amount: usize| {
            let error = |(outputs, target)| {
                let (choice, logged) = head.parts(target);
                let (mean, spread) = gaussian(head, outputs, choice, amount);
                (logged[amount] - mean) / spread
            };
            let rows = outputs.chunks_exact(head.outputs()).zip(sample.actions.chunks_exact(head.targets()));
            let mut errors: Vec<_> = rows.map(error).collect();
            errors.sort_unstable_by(f32::total_cmp);
            errors
        };
        let is_free = |logits: &&[f32]| {
            sample.interface.allowed.is_empty()
                || logits.iter().filter(|logit| **logit > FORBIDDEN).count() > 1
        };
        let free = outputs.chunks_exact(head.outputs()).filter(is_free).count().max(1);
        let behaviour_policy = Self {
            logger: logger.clone(),
            free,
            errors: (0..head.amounts).map(errors_of).collect(),
            outputs,
            determined: 0.0,
        };
        Self { determined: behaviour_policy.find_determined(sample), ..behaviour_policy }
    }

    /// The steps at which the logger varies over `slack` times what a deterministic one would.
    pub fn unsure(&self, sample: &Sample, slack: f32) -> Vec<usize> {
        let (head, scaler) = (sample.head, &sample.interface.action_scaler);
        let is_sure = |outputs: &[f32]| {
            let (logits, choice) = (&outputs[..head.choices], argmax(&outputs[..head.choices]));
            let steady = |amount: usize| {
                scaler.spread[amount] == 0.0
                    || gaussian(head, outputs, choice, amount).1 < slack * SURE_AMOUNT
            };
            1.0 - chance(logits, choice) < slack * (1.0 - SURE_CHOICE) && (0..head.amounts).all(steady)
        };
        (0..sample.rows()).filter(|&row| !is_sure(self.at(head, row))).collect()
    }

    /// The share of steps that are not `unsure`.
    pub fn sure(&self, unsure: &[usize]) -> f64 {
        1.0 - unsure.len() as f64 / self.free as f64
    }

    fn at(&self, head: Head, row: usize) -> &[f32] {
        &self.outputs[row * head.outputs()..][..head.outputs()]
    }

    fn find_determined(&self, sample: &Sample) -> f64 {
        let (head, unsure) = (sample.head, self.unsure(sample, 1.0));
        let logged = |row: usize| head.parts(&sample.actions[row * head.targets()..][..head.targets()]);
        let differ = |row: usize, other: usize| {
            let ((choice, own), (theirs, others)) = (logged(row), logged(other));
            let apart = |amount: usize| {
                let [(mean, spread), (their_mean, _)] =
                    [row, other].map(|row| gaussian(head, self.at(head, row), choice, amount));
                let gap = own[amount] - others[amount];
                gap.abs().min((gap - mean + their_mean).abs()) > NEAR * spread
            };
            choice != theirs || (0..head.amounts).any(apart)
        };
        let sure = self.sure(&unsure);
        if (SUSPECT..=MAX_DETERMINED).contains(&sure) && neighbours::agree(sample, &unsure, differ) {
            1.0
        } else {
            sure
        }
    }

    /// The logger's most likely action at each step, as a target of the sample's head.
    pub fn usual(&self, sample: &Sample) -> Vec<f32> {
        sample.targets(&sample.interface.act(self.outputs.clone(), None))
    }

    /// For each observation and amount of a log without choices: so many `spreads` below and above the usual one, in the
    /// user's units.
    pub fn ranges(&self, sample: &Sample, obs: &[f32], spreads: f32) -> Vec<(f64, f64)> {
        let (head, scaler) = (sample.head, &sample.interface.action_scaler);
        let range = |outputs: &[f32], amount: usize| {
            let (mean, spread) = gaussian(head, outputs, 0, amount);
            [-spreads, spreads].map(|by| scaler.unscale(amount, mean + by * spread)).into()
        };
        let all = outputs(sample, &self.logger, obs);
        all.chunks_exact(head.outputs())
            .flat_map(|own| (0..head.amounts).map(move |amount| range(own, amount)))
            .collect()
    }

    /// The share of some observations at which the logger hardly ever takes the action with these `numbers`.
    pub fn untried(&self, sample: &Sample, obs: &[f32], numbers: &[f64]) -> f64 {
        share(self.are_untried(sample, &outputs(sample, &self.logger, obs), numbers).into_iter())
    }

    /// The fitted log-probability of each logged action, in the user's units.
    pub fn log_probs(&self, sample: &Sample) -> Vec<f64> {
        let logged = sample.raw_actions.chunks_exact(sample.interface.actions.columns().count());
        let rows = self.outputs.chunks_exact(sample.head.outputs()).zip(logged);
        rows.map(|(outputs, action)| log_density(&sample.interface, outputs, action, true)).collect()
    }

    /// For each row of the logger's `outputs`: whether it hardly ever takes the action with these `numbers` there.
    fn are_untried(&self, sample: &Sample, outputs: &[f32], numbers: &[f64]) -> Vec<bool> {
        let (space, head) = (&sample.interface.actions, sample.head);
        let untried = |(outputs, action): (&[f32], &[f64])| {
            let choice = space.choice_in(action).unwrap_or_default();
            let is_far =
                |(amount, value)| self.is_far(sample, gaussian(head, outputs, choice, amount), amount, value);
            chance(&outputs[..head.choices], choice) < RARE_CHOICE.min(0.2 / head.choices as f32)
                || space.amounts_in(action).enumerate().any(is_far)
        };
        outputs
            .chunks_exact(head.outputs())
            .zip(numbers.chunks_exact(space.columns().count()))
            .map(untried)
            .collect()
    }

    /// A continuing process soon forgets where it was. There the shares are of the `visits` of the policy itself, as
    /// observations and the numbers of its actions.
    pub fn coverage(
        &self,
        sample: &Sample,
        policy: &dyn Policy,
        visits: Option<(Vec<f32>, Vec<f64>)>,
    ) -> Result<Coverage> {
        let is_untried = self.are_untried(sample, &self.outputs, &sample.policy_at_steps(policy)?);
        if let Some((obs, numbers)) = visits {
            let untried = self.untried(sample, &obs, &numbers);
            return Ok(Coverage { is_untried, untried, untried_at_start: 0.0, determined: self.determined });
        }
        // A policy has learned from the auxiliary episodes, so they would flatter it.
        let judged = sample.judged_units();
        let rows = judged.last().map_or(0, |unit| unit.rows.end);
        let free = self.free as f64 * rows as f64 / sample.rows() as f64;
        Ok(Coverage {
            untried: is_untried[..rows].iter().filter(|untried| **untried).count() as f64 / free,
            untried_at_start: share(judged.iter().map(|unit| is_untried[unit.rows.start])),
            determined: self.determined,
            is_untried,
        })
    }

    /// Compares with the logger's own errors and not with a Gaussian, so that a gap between two
    /// modes of the logger counts as untried.
    fn is_far(&self, sample: &Sample, (mean, spread): (f32, f32), amount: usize, value: f64) -> bool {
        let (scaler, errors) = (&sample.interface.action_scaler, &self.errors[amount]);
        if scaler.spread[amount] == 0.0 {
            return (value - scaler.centre[amount]).abs() > 1e-6 * scaler.centre[amount].abs();
        }
        let at = (scaler.scale(amount, value) - mean) / spread;
        let is_rare = |at: f32| {
            let near = errors.partition_point(|error| *error <= at + NEAR)
                - errors.partition_point(|error| *error < at - NEAR);
            (near as f64) < RARE_AMOUNT * errors.len() as f64
        };
        let slack = 1.0 + SPREAD_ERROR / (errors.len() as f32).sqrt();
        is_rare(at) && is_rare(at / slack) && at.abs().max(1.0) * spread > SAME_AMOUNT
    }
}
