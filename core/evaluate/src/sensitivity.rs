//! Asks the user about the columns whose timing decides the verdict.
//!
//! No log shows whether a column that goes with the action is one of its causes or one of its results. Leaving out a
//! cause can invent a gain, and so can taking in a result. So a gain is estimated again under the other guess.

use offbeat_data::UncertainColumn;
use offbeat_policy::Verdict;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::stats::Interval;
use offbeat_policy::task::Budget;

use super::estimator::Folds;
use super::eval_data::Source;
use super::linear::{self, MIN_EFFECTIVE_STEPS};
use super::question::{Answer, Question};
use super::reason::Reason;
use super::result::Assessment;
use super::sample::{MAX_ROWS, Sample};

/// This many inputs, and as many left-out columns, are tried one by one. All are tried together too.
const TRIED: usize = 4;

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
async fn gain_under_other_timing(
    judged: Folds<'_>,
    uncertain_columns: &[&UncertainColumn],
    budget: &Budget,
) -> Result<Option<Interval>> {
    let features: Vec<_> =
        uncertain_columns.iter().flat_map(|uncertain| uncertain.features.clone()).collect();
    let (mut gains, mut effective) = (Vec::new(), 0.0);
    for estimates in judged {
        let Some(Source { space, dataset, episodes, time_limit }) = &estimates.data.source else {
            return Ok(None);
        };
        let seed = estimates.data.seed;
        let (random, are_inputs) = (&mut Random::new(seed, "questions"), uncertain_columns[0].is_input);
        let dataset = if are_inputs { dataset } else { &dataset.with_covariates(&features) };
        let mut sample = Sample::new(space, dataset, episodes, *time_limit, MAX_ROWS, seed);
        if are_inputs {
            shuffle(&mut sample, &features, random);
        }
        sample.add_memory(random, budget).await;
        let Some(outcome) = linear::run(&sample, &*estimates.policy, random, budget).await? else {
            return Ok(None);
        };
        gains.extend(
            outcome.returns.iter().zip(&sample.units).map(|(value, unit)| value - unit.logged_return),
        );
        effective += outcome.effective_steps;
    }
    Ok(Interval::of_mean(&gains).filter(|_| effective >= MIN_EFFECTIVE_STEPS))
}

/// Whether a gain is neither sure under the `other` guess, nor about what it was.
fn is_overturned(gain: Interval, other: Option<Interval>) -> bool {
    other.is_none_or(|other| other.low <= 0.0 && other.value < gain.low.max(gain.value / 2.0))
}

/// Takes back a `better` that depends on a guess.
pub(crate) async fn ask(assessment: &mut Assessment, judged: Folds<'_>, budget: &Budget) -> Result<()> {
    let (Verdict::Better, Some(gain), Some(source)) =
        (assessment.verdict, assessment.gain, &judged[0].data.source)
    else {
        return Ok(());
    };
    let features = source.dataset.features();
    for are_inputs in [true, false] {
        let all: Vec<_> =
            features.uncertain_columns.iter().filter(|uncertain| uncertain.is_input == are_inputs).collect();
        let asked = assessment.questions.len();
        for uncertain_columns in all.chunks(1).take(TRIED).chain((all.len() > 1).then_some(&all[..])) {
            if uncertain_columns.len() > 1 && assessment.questions.len() > asked {
                break;
            }
            let other = gain_under_other_timing(judged, uncertain_columns, budget).await?;
            let columns: Vec<_> =
                uncertain_columns.iter().map(|uncertain| uncertain.column.clone()).collect();
            let mut obs = features.inputs.clone();
            if are_inputs {
                obs.retain(|name| !columns.contains(name))
            } else {
                obs.extend(columns.clone())
            }
            let (guess, otherwise) =
                (Answer { gain: Some(gain), obs: features.inputs.clone() }, Answer { gain: other, obs });
            let (if_before, if_after) = if are_inputs { (guess, otherwise) } else { (otherwise, guess) };
            assessment.questions.extend(is_overturned(gain, other).then_some(Question {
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
        assessment.reasons.splice(
            ..1,
            assessment.questions.iter().map(|question| Reason::Question(question.clone().into())),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_falls_if_it_is_unsure_and_much_smaller() {
        let around = |value: f64, half: f64| Interval { value, low: value - half, high: value + half };
        let others = [Some(around(0.2, 0.1)), Some(around(0.8, 0.9)), Some(around(0.4, 0.9)), None];
        assert_eq!(others.map(|other| is_overturned(around(1.0, 0.8), other)), [false, false, true, true]);
    }
}
