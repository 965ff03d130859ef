//! Asks the user about the columns whose timing decides the verdict.
//!
//! No log shows whether a column that goes with the action is one of its causes or one of its results. Leaving out a
//! cause can invent a gain, and so can taking in a result. So a gain is estimated again under the other guess.

use offbeat_policy::wording::OBS;
use serde::{Deserialize, Serialize};

use super::methods::{self, Folds, MIN_EFFECTIVE_STEPS};
use super::sample::{MAX_ROWS, Sample};
use super::{Assessment, Verdict, linear};
use offbeat_data::{Dataset, Episode, UncertainColumn};
use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::Interval;
use offbeat_policy::task::Budget;
use offbeat_policy::text::{interval, list_names, signed};

/// This many inputs, and as many left-out columns, are tried one by one. All are tried together too.
const TRIED: usize = 4;

pub(crate) struct Source {
    pub space: ActionSpace,
    pub dataset: Dataset,
    pub episodes: Vec<Episode>,
    pub time_limit: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub columns: Vec<String>,
    /// Whether they were guessed to be known before the decision.
    pub are_inputs: bool,
    pub if_before: Answer,
    pub if_after: Answer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Absent if the log then cannot give one.
    pub gain: Option<Interval>,
    /// The inputs to state. There may be none.
    pub obs: Vec<String>,
}

impl Answer {
    /// The setting that gives it, ready to be pasted.
    pub fn setting(&self) -> Option<String> {
        (!self.obs.is_empty()).then(|| OBS.with(&self.obs))
    }

    pub fn describe_gain(&self) -> String {
        self.gain
            .map_or("the log shows no gain".into(), |gain| format!("the gain is {}", interval(&gain, signed)))
    }
}

impl Question {
    pub fn headline(&self) -> String {
        format!(
            "{} {} known before each decision?",
            if self.columns.len() > 1 { "Were" } else { "Was" },
            list_names(&self.columns)
        )
    }

    fn describe(&self) -> String {
        let [before, after] = [(&self.if_before, self.are_inputs), (&self.if_after, !self.are_inputs)].map(
            |(answer, is_guess)| {
                let step = if is_guess { "confirm that" } else { "train again" };
                format!(
                    "{}{}",
                    answer.describe_gain(),
                    answer.setting().map_or(String::new(), |setting| format!("; {step} with `{setting}`"))
                )
            },
        );
        format!("{} If so, {before}. If it was recorded afterwards, {after}.", self.headline())
    }
}

/// Gives each step the values that some `features` have at another one, so that they say nothing about it.
fn shuffle(sample: &mut Sample, features: &[usize], random: &mut Random) {
    let (width, step, rows) = (sample.obs_width(), sample.interface.present().len(), sample.rows());
    let mut donors: Vec<_> = (0..rows).collect();
    random.shuffle(&mut donors);
    for column in
        (0..width).step_by(step).flat_map(|start| features.iter().map(move |feature| start + feature))
    {
        let values: Vec<_> = donors.iter().map(|donor| sample.obs[donor * width + column]).collect();
        for row in 0..rows {
            sample.obs[row * width + column] = values[row];
            sample.next_obs[row * width + column] = values[(row + 1) % rows];
        }
    }
}

/// The gain by linear fitted Q if the guess about some columns was wrong. All are inputs, or none is.
async fn gain_otherwise(judged: Folds<'_>, doubts: &[&UncertainColumn], budget: &Budget) -> Option<Interval> {
    let features: Vec<_> = doubts.iter().flat_map(|doubt| doubt.features.clone()).collect();
    let (mut gains, mut effective) = (Vec::new(), 0.0);
    for estimates in judged {
        let (Source { space, dataset, episodes, time_limit }, seed) =
            (estimates.data.source.as_ref()?, estimates.data.seed);
        let (random, are_inputs) = (&mut Random::new(seed, "questions"), doubts[0].is_input);
        let dataset = if are_inputs { dataset } else { &dataset.with_covariates(&features) };
        let mut sample = Sample::new(space, dataset, episodes, *time_limit, MAX_ROWS, seed);
        if are_inputs {
            shuffle(&mut sample, &features, random);
        }
        sample.add_memory(random, budget).await;
        let outcome = linear::run(&sample, estimates.policy.as_ref()?, random, budget).await;
        let outcome = outcome.filter(|outcome| methods::has_settled(&sample, outcome))?;
        gains.extend(
            outcome.returns.iter().zip(&sample.units).map(|(value, unit)| value - unit.logged_return),
        );
        effective += outcome.effective_steps;
    }
    Interval::of_mean(&gains).filter(|_| effective >= MIN_EFFECTIVE_STEPS)
}

/// Whether a gain is neither sure under the `other` guess, nor about what it was.
fn falls(gain: Interval, other: Option<Interval>) -> bool {
    other.is_none_or(|other| other.low <= 0.0 && other.value < gain.low.max(gain.value / 2.0))
}

/// Takes back a `better` that stands or falls with a guess.
pub(crate) async fn ask(assessment: &mut Assessment, judged: Folds<'_>, budget: &Budget) {
    let (Verdict::Better, Some(gain), Some(source)) =
        (assessment.verdict, assessment.gain, &judged[0].data.source)
    else {
        return;
    };
    let features = source.dataset.features();
    for are_inputs in [true, false] {
        let all: Vec<_> = features.doubts.iter().filter(|doubt| doubt.is_input == are_inputs).collect();
        let asked = assessment.questions.len();
        for doubts in all.chunks(1).take(TRIED).chain((all.len() > 1).then_some(&all[..])) {
            if doubts.len() > 1 && assessment.questions.len() > asked {
                break;
            }
            let other = gain_otherwise(judged, doubts, budget).await;
            let columns: Vec<_> = doubts.iter().map(|doubt| doubt.column.clone()).collect();
            let mut obs = features.inputs.clone();
            if are_inputs {
                obs.retain(|name| !columns.contains(name))
            } else {
                obs.extend(columns.clone())
            }
            let (guess, otherwise) =
                (Answer { gain: Some(gain), obs: features.inputs.clone() }, Answer { gain: other, obs });
            let (if_before, if_after) = if are_inputs { (guess, otherwise) } else { (otherwise, guess) };
            assessment.questions.extend(falls(gain, other).then_some(Question {
                columns,
                are_inputs,
                if_before,
                if_after,
            }));
        }
    }
    if !assessment.questions.is_empty() {
        assessment.verdict = Verdict::CannotTell;
        // The first reason was that for `better`.
        assessment.reasons.splice(..1, assessment.questions.iter().map(Question::describe));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_falls_if_it_is_unsure_and_much_smaller() {
        let around = |value: f64, half: f64| Interval { value, low: value - half, high: value + half };
        let others = [Some(around(0.2, 0.1)), Some(around(0.8, 0.9)), Some(around(0.4, 0.9)), None];
        assert_eq!(others.map(|other| falls(around(1.0, 0.8), other)), [false, false, true, true]);
    }
}
