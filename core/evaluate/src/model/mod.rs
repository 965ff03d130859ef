//! Model rollouts: learn how the process responds from a bootstrap resample of the episodes, and play the
//! policy in it from the logged starts. The spread over several such models is the error.
//!
//! Each model is also asked in other ways, because all models can share one mistake:
//! - It plays a fitted copy of the logger. A model that overestimates every policy shows a gain over the
//!   logged returns, but none over that copy.
//! - It plays the policy for exactly the logged lengths. If age and not the observation is what
//!   ends episodes, a policy cannot gain by making them look older.
//! - If the policy heads out of the logged range, it lets it go. Holding it at the edge would hide a fall.
//! - In an unbroken log it plays on past the block. A policy that lives off a stock looks good in one.

mod back_test;
mod dynamics;
mod process;
mod selection;

pub use back_test::{BackTest, Trace};
pub use dynamics::Rules;
use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::stats::{mean, median};
use offbeat_policy::task::Budget;
pub use process::{Form, Played, ProcessModel, Start, Targets};
use serde::{Deserialize, Serialize};

use super::behaviour;
use super::fit::Rows;
use super::sample::{Sample, Unit};

/// About how much work it is to fit one model.
pub const EXPECTED_WORK: usize = process::UPDATES + behaviour::UPDATES + 300;
/// Starts are repeated until there are this many rollouts, or they hold this many steps.
const ROLLOUTS: usize = 512;
pub const ROLLOUT_STEPS: usize = 40_000;
/// Many starts are thinned out until they hold no more steps than this.
const MAX_ROLLOUT_STEPS: usize = 1_000_000;
/// A policy leaves the logged range if it heads out at more than this share of steps.
pub const OFTEN_OUTSIDE: f64 = 0.02;
/// The long run is as long as this many blocks.
pub const LONG_RUN: usize = 4;

/// A model has failed if it replays the log worse than the median one by this many of the models' spreads.
const FAILED: f64 = 4.0;
/// The spread of a normal variable, in its median distances from the median.
const NORMAL_SPREAD: f64 = 1.4826;

/// One model of the ensemble, fitted to a bootstrap resample of the episodes. It serves any policy.
#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub process: ProcessModel,
    drawn: Vec<usize>,
    #[serde(alias = "luck")]
    noise: u32,
    /// The mean return of the fitted copy of the logger.
    replayed: f64,
    /// The share of its steps that head out of the logged range, which is the model's error.
    #[serde(default)]
    replayed_outside: f64,
    /// Where episodes end: the share by which the observation and action predict that better than age does.
    #[serde(alias = "foresight")]
    pub ending_skill: Option<f64>,
    /// Absent in a checkpoint of version 1.
    #[serde(default)]
    pub back_test: Option<BackTest>,
}

/// One model's mean returns per episode, over its resample.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub policy: f64,
    pub logged: f64,
    /// The fitted copy of the logger.
    pub replayed: f64,
    /// The share of the policy's steps that head out of the logged range, beyond that of the copy.
    pub outside: f64,
    /// The part of that in which a single measurement does, over a long run.
    pub singly_outside: f64,
    /// The policy over the logged lengths, if it was asked for.
    pub at_logged_lengths: Option<f64>,
    /// The policy where nothing keeps it within the logged range, if it heads out.
    pub extrapolated: Option<f64>,
    /// The policy's mean per block over a long run, in an unbroken log.
    pub long_run: Option<f64>,
    /// The share of the policy's time beyond each limit.
    pub breaches: Vec<f64>,
    /// That of the model's back-test, or 0.
    pub effect_error: f64,
    /// The gain in each segment, or NaN if the resample has no episode of it.
    pub segments: Vec<f64>,
}

impl Outcome {
    /// With `other`'s policy in the place of the log and of its copy.
    pub fn against(&self, other: &Self) -> Self {
        let paired = |read: fn(&Self) -> Option<f64>| {
            let [own, theirs] = [self, other].map(|one| read(one).unwrap_or(one.policy));
            read(self).or(read(other)).map(|_| own - theirs + other.policy)
        };
        Self {
            logged: other.policy,
            replayed: other.policy,
            at_logged_lengths: paired(|own| own.at_logged_lengths),
            extrapolated: paired(|own| own.extrapolated),
            long_run: paired(|own| own.long_run),
            segments: self.segments.iter().zip(&other.segments).map(|(own, theirs)| own - theirs).collect(),
            ..self.clone()
        }
    }
}

fn starts<'a>(sample: &'a Sample, drawn: &[usize], steps: impl Fn(&Unit) -> usize) -> Vec<Start<'a>> {
    let start = |&unit: &usize| Start { unit: &sample.units[unit], steps: steps(&sample.units[unit]) };
    let starts: Vec<_> = drawn.iter().map(start).collect();
    let steps = starts.iter().fold(0usize, |steps, start| steps.saturating_add(start.steps));
    let repeated = starts.repeat(ROLLOUTS.div_ceil(starts.len()).min(ROLLOUT_STEPS / steps).max(1));
    repeated.into_iter().step_by(steps.div_ceil(MAX_ROLLOUT_STEPS)).collect()
}

/// Which of some errors are far greater than the others. It is at most a quarter of them.
fn are_failures(errors: &[f64]) -> Vec<bool> {
    let usual = median(errors.to_vec());
    let spread = NORMAL_SPREAD * median(errors.iter().map(|error| (error - usual).abs()).collect());
    let worse = |own: f64| errors.iter().filter(|other| other.abs() >= own.abs()).count();
    errors
        .iter()
        .map(|&own| own.abs() > usual.abs() + FAILED * spread && 4 * worse(own) <= errors.len())
        .collect()
}

/// Without those in which the logger's copy is far from the logged returns, though it is not in the others. A model can
/// pass a back-test of forty steps and still drift over an episode.
pub fn without_failures(members: Vec<Member>, sample: &Sample) -> Vec<Member> {
    let errors: Vec<_> = members.iter().map(|own| own.replayed - own.logged(sample)).collect();
    members
        .into_iter()
        .zip(are_failures(&errors))
        .filter_map(|(own, has_failed)| (!has_failed).then_some(own))
        .collect()
}

impl Member {
    /// The mean return of its resample.
    fn logged(&self, sample: &Sample) -> f64 {
        mean(&self.drawn.iter().map(|&unit| sample.units[unit].logged_return).collect::<Vec<_>>())
    }

    /// The sample has several episodes.
    pub async fn fit(
        sample: &Sample,
        targets: &Targets,
        random: &mut Random,
        budget: &Budget,
    ) -> Result<Self> {
        let (drawn, rows) = Rows::resample(sample, random);
        let (process, back_test) = ProcessModel::best((sample, targets), &rows, random, budget).await;
        let logger = behaviour::fit(sample, &rows, behaviour::UPDATES, random, budget).await;
        let copy = |obs: &[f32], _: &[f64], random: &mut Random| {
            Ok(sample.interface.act(behaviour::outputs(sample, &logger, obs), Some(random)))
        };
        let (noise, starts) = (random.seed() as u32, starts(sample, &drawn, |unit| unit.horizon));
        let played =
            process.play((sample, targets), starts, Rules::Usual, noise.into(), budget, copy).await?;
        Ok(Self {
            ending_skill: process.ending_skill(sample, &rows),
            process,
            drawn,
            noise,
            replayed: played.mean_return,
            replayed_outside: played.outside,
            back_test: Some(back_test),
        })
    }

    pub async fn play(
        &self,
        (sample, targets): (&Sample, &Targets),
        policy: &dyn Policy,
        at_logged_lengths: bool,
        budget: &Budget,
    ) -> Result<Outcome> {
        let play = |steps: fn(&Unit) -> usize, rules: Rules| {
            let act = |obs: &[f32], previous: &[f64], _: &mut Random| {
                sample.policy_numbers(policy, (obs, previous), None)
            };
            self.process.play(
                (sample, targets),
                starts(sample, &self.drawn, steps),
                rules,
                self.noise.into(),
                budget,
                act,
            )
        };
        let Played { mean_return, outside, singly_outside, breaches, segments } =
            play(|unit| unit.horizon, Rules::Usual).await?;
        let logged = sample.by_segment(
            self.drawn.iter().map(|unit| &sample.units[*unit]).map(|own| (own, own.logged_return)),
        );
        let effect_error = self.back_test.as_ref().map_or(0.0, |own| own.effect_error);
        let mut outcome = Outcome {
            policy: mean_return,
            logged: self.logged(sample),
            replayed: self.replayed,
            outside,
            singly_outside,
            breaches,
            effect_error,
            segments: segments.iter().zip(logged).map(|(own, logged)| own - logged).collect(),
            ..Outcome::default()
        };
        if outside - self.replayed_outside > OFTEN_OUTSIDE {
            outcome.extrapolated = Some(play(|unit| unit.horizon, Rules::Extrapolating).await?.mean_return);
        }
        if at_logged_lengths {
            outcome.at_logged_lengths =
                Some(play(|unit| unit.rows.len(), Rules::WithoutEndings).await?.mean_return);
        }
        if sample.are_blocks {
            let Played { mean_return, outside, singly_outside, breaches, .. } =
                play(|unit| LONG_RUN * unit.horizon, Rules::WithoutEndings).await?;
            outcome.singly_outside = singly_outside.max(outcome.singly_outside);
            (outcome.long_run, outcome.outside, outcome.breaches) =
                (Some(mean_return / LONG_RUN as f64), outside.max(outcome.outside), breaches);
        }
        let [outside, singly_outside] =
            [outcome.outside, outcome.singly_outside].map(|own| (own - self.replayed_outside).max(0.0));
        Ok(Outcome { outside, singly_outside, ..outcome })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_few_models_that_are_far_worse_have_failed() {
        // The median is -75, and the spread 1.4826 × 15.
        let failed = |errors: [f64; 8]| are_failures(&errors).into_iter().filter(|own| *own).count();
        assert_eq!(failed([-60.0, -60.0, -75.0, -75.0, -75.0, -90.0, -160.0, -170.0]), 1);
        assert_eq!(failed([-300.0, -300.0, -301.0, -302.0, -303.0, -304.0, -305.0, 0.0]), 0);
        assert_eq!(failed([0.0, 1.0, 1.0, 2.0, 2.0, 100.0, 200.0, 300.0]), 2);
    }

    #[test]
    fn a_member_opens_with_the_names_of_version_1() {
        let network = serde_json::json!({"inputs": 1, "outputs": 2, "params": [0.5]});
        let stored = serde_json::json!({"process": {"motion": network}, "drawn": [0], "luck": 7, "replayed": 1.0, "foresight": 0.25});
        let member = serde_json::to_value(Member::deserialize(stored).unwrap()).unwrap();
        assert!(
            member["process"]["dynamics"] == network
                && member["noise"] == 7
                && member["ending_skill"] == 0.25
        );
    }
}
