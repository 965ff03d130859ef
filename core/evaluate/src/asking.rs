//! Asks the user about the columns whose timing decides the verdict.
//!
//! No log shows whether a column that goes with the action is one of its causes or one of its results. Leaving out a
//! cause can invent a gain, and so can taking in a result. So a gain is estimated again under the other guess.

use offbeat_data::{Features, UncertainColumn};
use offbeat_policy::Verdict;
use offbeat_policy::stats::Interval;

use super::question::{Answer, Question};
use super::reason::Reason;
use super::result::Assessment;

/// This many inputs, and as many left-out columns, are tried one by one. All are tried together too.
const TRIED: usize = 4;

impl Question {
    /// The sets of columns to try under the other guess. In each, all are inputs or none is.
    pub fn candidates<'a>(assessment: &Assessment, features: &'a Features) -> Vec<Vec<&'a UncertainColumn>> {
        let mut sets = Vec::new();
        for are_inputs in [true, false].into_iter().filter(|_| assessment.verdict == Verdict::Better) {
            let all: Vec<_> =
                features.uncertain_columns.iter().filter(|own| own.is_input == are_inputs).collect();
            sets.extend(all.chunks(1).take(TRIED).map(<[_]>::to_vec));
            sets.extend((all.len() > 1).then_some(all));
        }
        sets
    }
}

/// Whether a gain is neither sure under the `other` guess, nor about what it was.
fn is_overturned(gain: Interval, other: Option<Interval>) -> bool {
    other.is_none_or(|other| other.low <= 0.0 && other.value < gain.low.max(gain.value / 2.0))
}

/// Takes back a `better` that depends on a guess. `others` holds the gain for each of the [`Question::candidates`].
pub fn ask(assessment: &mut Assessment, features: &Features, others: Vec<Option<Interval>>) {
    let Some(gain) = assessment.gain else { return };
    for (set, other) in Question::candidates(assessment, features).into_iter().zip(others) {
        let are_inputs = set[0].is_input;
        let is_asked =
            set.len() > 1 && assessment.questions.iter().any(|asked| asked.are_inputs == are_inputs);
        if is_asked || !is_overturned(gain, other) {
            continue;
        }
        let (columns, mut obs): (Vec<_>, _) =
            (set.iter().map(|own| own.column.clone()).collect(), features.inputs.clone());
        if are_inputs {
            obs.retain(|name| !columns.contains(name))
        } else {
            obs.extend(columns.clone())
        }
        let (guess, otherwise) =
            (Answer { gain: Some(gain), obs: features.inputs.clone() }, Answer { gain: other, obs });
        let (if_before, if_after) = if are_inputs { (guess, otherwise) } else { (otherwise, guess) };
        assessment.questions.push(Question { columns, are_inputs, if_before, if_after });
    }
    if !assessment.questions.is_empty() {
        assessment.verdict = Verdict::CannotTell;
        // The first reason was that for `better`.
        assessment.reasons.splice(
            ..1,
            assessment.questions.iter().map(|question| Reason::Question(question.clone().into())),
        );
    }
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
