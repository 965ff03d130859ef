//! Whether a later log's inputs are still like those that a policy was trained and judged on.

use offbeat_data::{Dataset, Episode};
use offbeat_policy::stats::{mean, std_dev};
use offbeat_policy::text::{number, percent};
use offbeat_policy::{Input, TrainedPolicy};
use serde::Serialize;

const STEPS: usize = 20_000;
/// The error of a mean is taken from so many stretches of the log.
const STRETCHES: usize = 20;
/// A mean has moved from this many of the old spreads, beyond so many standard errors.
const SHIFT: (f64, f64) = (0.2, 3.0);
/// So has an input that is outside the old range at this share of the steps.
const OUTSIDE: f64 = 0.05;
/// One reading counts for at most so many spreads.
const FAR: f32 = 6.0;
const NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Drift {
    pub drifted: bool,
    /// Those that have, the farthest first.
    pub inputs: Vec<Shift>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shift {
    /// For a category, that of its label that moved most.
    pub name: String,
    /// Its mean then and now, and the difference in the old spreads.
    pub before: f64,
    pub now: f64,
    pub shift: f64,
    /// The share of steps outside the old range.
    pub outside: f64,
}

impl Drift {
    /// The log was read for the policy, and `episodes` are those of it that are new.
    pub fn new(policy: &TrainedPolicy, dataset: &Dataset, episodes: &[Episode]) -> Self {
        let all = episodes.iter().map(|episode| episode.len).sum::<usize>();
        let steps: Vec<_> =
            episodes.iter().flat_map(Episode::steps).step_by(all.div_ceil(STEPS) | 1).collect();
        let (scaler, first, present) = (
            &policy.interface.obs_scaler,
            policy.interface.present().start,
            dataset.obs_names.len() - dataset.features().used(),
        );
        let of_feature = |input: &Input, feature: usize| {
            let values: Vec<_> = steps
                .iter()
                .map(|step| f64::from(dataset.feature(dataset.view().obs(*step), present + feature)))
                .collect();
            let scaled: Vec<_> = values
                .iter()
                .map(|own| f64::from(scaler.scale(first + feature, *own).clamp(-FAR, FAR)))
                .collect();
            let stretches: Vec<_> = scaled.chunks(scaled.len().div_ceil(STRETCHES)).map(mean).collect();
            let error = std_dev(&stretches) / (stretches.len() as f64).sqrt();
            let outside = values.iter().filter(|own| policy.is_outside(first + feature, **own)).count()
                as f64
                / values.len() as f64;
            let offset = if feature == input.columns.start { input.offset() } else { 0.0 };
            let (before, now, shift) =
                (scaler.centre[first + feature] + offset, mean(&values) + offset, mean(&scaled));
            let has_moved = shift.abs() > SHIFT.0 + SHIFT.1 * error
                || outside > OUTSIDE + SHIFT.1 / (episodes.len() as f64).max(STRETCHES as f64);
            has_moved.then(|| Shift {
                name: policy.step_names()[feature].clone(),
                before,
                now,
                shift,
                outside,
            })
        };
        let size = |own: &Shift| own.shift.abs() + own.outside;
        let of_input = |input: &Input| {
            input
                .columns
                .clone()
                .filter_map(|own| of_feature(input, own))
                .max_by(|a, b| size(a).total_cmp(&size(b)))
        };
        let is_comparable =
            |input: &&Input| !steps.is_empty() && !input.is_embedded() && input.calendar.is_none();
        let mut inputs: Vec<_> =
            policy.step_inputs().iter().filter(is_comparable).filter_map(of_input).collect();
        inputs.sort_by(|a, b| size(b).total_cmp(&size(a)));
        Self { drifted: !inputs.is_empty(), inputs }
    }

    pub fn describe(&self) -> String {
        if !self.drifted {
            return "The inputs have not drifted from those of the policy's own log.".into();
        }
        let shown = |Shift { name, before, now, outside, .. }: &Shift| {
            let beyond = if *outside > OUTSIDE {
                format!(", and is outside its old range at {} of steps", percent(*outside))
            } else {
                String::new()
            };
            format!("{name:?} averaged {} and now {}{beyond}", number(*before), number(*now))
        };
        let all: Vec<_> = self.inputs.iter().take(NAMED).map(shown).collect();
        format!(
            "The inputs have drifted from those of the policy's own log: {}. Its first verdict does not cover that, so train again on recent rows.",
            all.join("; ")
        )
    }
}
