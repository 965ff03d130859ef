//! The direct method: the policy's return in each model of the process, and the spread over the models as its error.

use offbeat_data::MIN_TEST_EPISODES;
use offbeat_policy::error::Result;
use offbeat_policy::stats::{Interval, mean, median, normal_quantile, std_dev};
use offbeat_policy::text::{count, percent, signed};

use super::estimator::{Doubt, Estimate, Estimator, Nuisance, Purpose, Query, weighted_mean};
use super::limits::LimitShare;
use super::model::{LONG_RUN, Outcome};
use super::reason::Reason;
use super::result::EstimatorRow;
use super::sample::Sample;
use super::segment::Segment;

/// No verdict if the policy's rollouts head out of the logged range at more than this share of steps.
const MAX_OUTSIDE: f64 = 0.2;
/// Endings count as the policy's doing alone if the models predict them this much better than age
/// does. Those inferred from a lone `dones` need more.
const ENDING_SKILL: f64 = 0.01;
const ENDING_SKILL_IF_GUESSED: f64 = 0.2;

pub struct ModelRollouts {
    /// Whether age alone may be what ends episodes.
    ends_by_age: bool,
}

impl Estimator for ModelRollouts {
    /// One for each model.
    type Scores = Vec<Outcome>;
    const PURPOSE: Purpose = Purpose::Compare;

    fn fit(Nuisance { data, members, .. }: &Nuisance) -> Self {
        let skills: Vec<_> = members.iter().filter_map(|member| member.ending_skill).collect();
        let least = if data.sample.endings_guessed { ENDING_SKILL_IF_GUESSED } else { ENDING_SKILL };
        Self { ends_by_age: !skills.is_empty() && mean(&skills) < least }
    }

    async fn score(&self, Query { nuisance, policy, budget, .. }: Query<'_>) -> Result<Self::Scores> {
        let (data, mut outcomes) = (&nuisance.data, Vec::new());
        for member in &nuisance.members {
            outcomes
                .push(member.play((&data.sample, &data.targets), policy, self.ends_by_age, budget).await?);
        }
        Ok(outcomes)
    }

    fn pool(folds: &[(&Sample, &Self::Scores)]) -> Estimate {
        let parts: Vec<_> = folds.iter().map(|(sample, members)| (sample.judged, &members[..])).collect();
        let share = outside(folds);
        let row = of_members(&parts, share);
        let doubts = [
            (share > MAX_OUTSIDE).then_some(Doubt::Obstacle(Reason::OutOfRange { share })),
            (!row.counted).then_some(Doubt::Unsettled),
        ];
        Estimate {
            headline: Some(row),
            doubts: doubts.into_iter().flatten().collect(),
            ..Estimate::default()
        }
    }
}

/// The share of the policy's steps that head out of the logged range.
pub fn outside(folds: &[(&Sample, &Vec<Outcome>)]) -> f64 {
    pooled_share(folds, |own| own.outside)
}

/// The part of that in which a single measurement does.
pub fn singly_outside(folds: &[(&Sample, &Vec<Outcome>)]) -> f64 {
    pooled_share(folds, |own| own.singly_outside)
}

fn pooled_share(folds: &[(&Sample, &Vec<Outcome>)], read: fn(&Outcome) -> f64) -> f64 {
    let share = |sample: &Sample, members: &[Outcome]| {
        let shares: Vec<_> = members.iter().map(read).collect();
        // Over a long run, a chance effect on a slow disturbance takes a model or two out of the range.
        if sample.pace.is_some() { median(shares) } else { mean(&shares) }
    };
    weighted_mean(folds.iter().map(|(sample, members)| (*sample, share(sample, members))))
}

/// The share of the time beyond each limit, for the log and for the policy.
pub fn limits(folds: &[(&Sample, &Vec<Outcome>)]) -> Vec<LimitShare> {
    let parts: Vec<_> = folds.iter().map(|(sample, members)| (sample.judged, &members[..])).collect();
    let of_limit = |(index, name): (usize, &String)| {
        let policy = over_members(&parts, Errors::Independent, |member| member.breaches[index]);
        LimitShare::new(name, index, folds.iter().map(|(sample, _)| *sample), policy)
    };
    folds.iter().take(1).flat_map(|(sample, _)| &sample.limits.names).enumerate().map(of_limit).collect()
}

/// The gain in each segment. Each interval holds the error of the `whole` gain too, since the models' faults are shared.
pub fn segments(folds: &[(&Sample, &Vec<Outcome>)], whole: Option<Interval>) -> Vec<Segment> {
    let labels = folds.first().map_or(&[][..], |(sample, _)| &sample.segments);
    let wider = normal_quantile(0.025 / labels.len() as f64) / normal_quantile(0.025);
    let of_segment = |(at, label): (usize, &String)| {
        let units = |sample: &Sample| {
            sample
                .judged_units()
                .iter()
                .filter(|unit| unit.segment == Some(at))
                .map(|unit| unit.rows.len())
                .collect::<Vec<_>>()
        };
        let known = |members: &[Outcome]| {
            members.iter().filter(|own| own.segments[at].is_finite()).cloned().collect::<Vec<_>>()
        };
        let parts: Vec<_> =
            folds.iter().map(|(sample, members)| (units(sample).len(), known(members))).collect();
        let parts: Vec<_> = parts
            .iter()
            .filter(|(units, members)| *units > 1 && members.len() > 1)
            .map(|own| (own.0, &own.1[..]))
            .collect();
        let is_enough = parts.iter().map(|own| own.0).sum::<usize>() >= MIN_TEST_EPISODES;
        let found =
            over_members(&parts, Errors::Independent, |member| member.segments[at]).filter(|_| is_enough);
        let widened = |(own, whole): (Interval, Interval)| {
            let half = (wider * own.half_width()).hypot(whole.half_width());
            Interval { low: own.value - half, high: own.value + half, ..own }
        };
        Segment {
            label: label.clone(),
            rows: folds.iter().flat_map(|(sample, _)| units(sample)).sum(),
            gain: found.zip(whole).map(widened),
        }
    };
    labels.iter().enumerate().map(of_segment).collect()
}

/// Whether the errors of the two halves of a cross-fit average out.
#[derive(Clone, Copy)]
enum Errors {
    Independent,
    /// Each half's policy learned from the episodes that the other's models did. A pattern that is in
    /// both by chance overestimates both.
    Shared,
}

/// `parts` holds each fold's episodes and members. One member is one draw of the estimate, so the
/// interval is that of a further draw. A resample of few episodes varies less than they do.
fn over_members(
    parts: &[(usize, &[Outcome])],
    errors: Errors,
    read: impl Fn(&Outcome) -> f64,
) -> Option<Interval> {
    let total = parts.iter().map(|(episodes, _)| *episodes as f64).sum::<f64>();
    let (mut value, mut error, mut draws) = (0.0, 0.0f64, 0.0f64);
    for &(episodes, members) in parts {
        let (values, episodes) = (members.iter().map(&read).collect::<Vec<_>>(), episodes as f64);
        let own = std_dev(&values) * ((1.0 + 1.0 / values.len() as f64) * episodes / (episodes - 1.0)).sqrt();
        let share = episodes / total;
        value += share * mean(&values);
        draws += values.len() as f64;
        error = match errors {
            Errors::Independent => error.hypot(share * own),
            Errors::Shared => error + share * own,
        };
    }
    Interval::around(value, error, draws.min(total))
}

fn of_members(parts: &[(usize, &[Outcome])], outside: f64) -> EstimatorRow {
    let new = |policy, gain, note| EstimatorRow::new("model_rollouts", "Model rollouts", policy, gain, note);
    let members = || parts.iter().flat_map(|(_, members)| *members);
    let over_log = over_members(parts, Errors::Independent, |member| member.policy - member.logged);
    let over_copy = over_members(parts, Errors::Shared, |member| member.policy - member.replayed);
    let (Some(over_log), Some(over_copy)) = (over_log, over_copy) else {
        return new(None, None, "No figure: a model diverged.".into());
    };
    if outside > MAX_OUTSIDE {
        let note =
            format!("No figure: {} of the policy's steps head out of the logged range.", percent(outside));
        return new(None, None, note);
    }
    let mut gain = over_log.spanning(over_copy);
    if over_copy.value > over_log.high {
        // A copy that fails where the logger did not is no sign that the models flatter a policy.
        gain.low = over_log.low;
    }
    let mut note = format!(
        "{}. The interval spans the gain over the logged returns, {}, and over a copy of the logger in the same models, {}.",
        count(members().count(), "model"),
        signed(over_log.value),
        signed(over_copy.value)
    );
    let mut also = |read: fn(&Outcome) -> Option<f64>, why: &str| {
        let found = |member: &Outcome| read(member).unwrap_or(member.policy) - member.logged;
        if members().any(|member| read(member).is_some())
            && let Some(other) = over_members(parts, Errors::Independent, found)
        {
            gain = gain.spanning(other);
            note += &format!(" {why}, {}.", signed(other.value));
        }
    };
    also(
        |member| member.at_logged_lengths,
        "Endings may be due to age alone, so it also spans the gain over the logged lengths",
    );
    also(
        |member| member.extrapolated,
        "It also spans the gain where the models go on beyond the logged range",
    );
    also(
        |member| member.long_run,
        &format!("It also spans the gain per block over {LONG_RUN} blocks in a row"),
    );
    let effect_error = median(members().map(|member| member.effect_error).collect());
    if effect_error != 0.0 {
        let (value, error) = (gain.value, effect_error * over_copy.value.abs().min(over_log.value.abs()));
        gain = Interval {
            value,
            low: value - (value - gain.low).hypot(error),
            high: value + (gain.high - value).hypot(error),
        };
        note += &format!(
            " In the back-test the actions' effects were off by {}, which is part of the interval.",
            percent(effect_error.abs())
        );
    }
    let policy = over_members(parts, Errors::Independent, |member| member.policy);
    EstimatorRow { counted: true, ..new(policy, Some(gain), note) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_members_interval_is_that_of_a_further_member() {
        // Five members with spread √2.5, on 11 episodes: the half-width is 2.7764 × √2.5 × √1.2 × √1.1.
        let members = [1.0, 2.0, 3.0, 4.0, 5.0].map(|policy| Outcome { policy, ..Outcome::default() });
        let half_width = |halves: usize, errors| {
            over_members(&vec![(11, &members[..]); halves], errors, |member| member.policy)
                .unwrap()
                .half_width()
        };
        assert!((half_width(1, Errors::Independent) - 5.0437).abs() < 1e-3);
        // Two such halves have t = 2.2622, and errors that average out are √2 times smaller.
        assert!((half_width(2, Errors::Shared) - 4.1094).abs() < 1e-3);
        assert!((half_width(2, Errors::Independent) - 2.9058).abs() < 1e-3);
    }

    #[test]
    fn the_interval_holds_the_back_tests_error_and_a_fall_beyond_the_range() {
        let gain =
            |own: Outcome| of_members(&[(20, &vec![Outcome { policy: 10.0, ..own }; 3])], 0.0).gain.unwrap();
        let wrong = gain(Outcome { effect_error: -0.3, ..Outcome::default() });
        assert_eq!(wrong, Interval { value: 10.0, low: 7.0, high: 13.0 });
        assert_eq!(gain(Outcome { extrapolated: Some(-4.0), ..Outcome::default() }).low, -4.0);
    }

    #[test]
    fn a_model_that_overestimates_the_logger_too_shows_no_sure_gain() {
        let members = [0.0, 0.1, 0.2].map(|noise| Outcome {
            policy: 50.0 + noise,
            logged: 30.0,
            replayed: 51.0,
            ..Outcome::default()
        });
        let gain = of_members(&[(20, &members)], 0.0).gain.unwrap();
        assert!(gain.low < 0.0 && gain.high > 20.0);
    }
}
