//! The two methods' figures from the hearings of a policy: one, or one for each half of a cross-fit.

use super::evaluator::Estimates;
use super::linear;
use super::model::{LONG_RUN, Outcome};
use super::result::EstimatorRow;
use super::sample::Sample;
use offbeat_policy::stats::{Interval, deviation, mean, range};
use offbeat_policy::text::{count, number, percent, signed};

/// No verdict if the policy's rollouts head out of the logged range at more than this share of steps.
pub const MAX_OUTSIDE: f64 = 0.2;
/// Linear fitted Q counts only if its weights are worth this many steps.
pub const MIN_EFFECTIVE_STEPS: f64 = 8.0;

pub type Folds<'a> = &'a [&'a Estimates];

pub fn episodes(folds: Folds) -> usize {
    folds.iter().map(|estimates| estimates.data.sample.units.len()).sum()
}

/// The mean of a figure over the hearings, each by its episodes.
pub fn pooled(folds: Folds, read: impl Fn(&Estimates) -> f64) -> f64 {
    let total = folds.iter().map(|estimates| estimates.data.sample.units.len() as f64 * read(estimates));
    total.sum::<f64>() / episodes(folds) as f64
}

/// The share of the policy's steps that head out of the logged range.
pub fn outside(folds: Folds) -> f64 {
    pooled(folds, |estimates| {
        mean(&estimates.members.iter().map(|member| member.outside).collect::<Vec<_>>())
    })
}

/// The least and the greatest mean return that rewards in the logged range allow.
pub fn possible_returns(sample: &Sample) -> (f64, f64) {
    let (low, high) = range(sample.rewards.iter().copied());
    let horizon =
        sample.units.iter().map(|unit| unit.horizon).sum::<usize>() as f64 / sample.units.len() as f64;
    let shortest = if sample.has_endings() { 1.0 } else { horizon };
    ((low * horizon).min(low * shortest), (high * horizon).max(high * shortest))
}

/// Whether a fit's estimate and its error stay near what is possible.
pub fn has_settled(sample: &Sample, outcome: &linear::Outcome) -> bool {
    let (low, high) = possible_returns(sample);
    let width = high - low;
    Interval::of_mean(&outcome.returns).is_some_and(|policy| {
        policy.half_width() <= width && (low - 0.25 * width..=high + 0.25 * width).contains(&policy.value)
    })
}

pub fn linear(folds: Folds) -> EstimatorRow {
    let new = |policy, gain, note| EstimatorRow::new("linear_fqe", "Linear fitted Q", policy, gain, note);
    let samples = || folds.iter().map(|estimates| &estimates.data.sample);
    let Some(outcomes) = folds.iter().map(|estimates| estimates.linear.as_ref()).collect::<Option<Vec<_>>>()
    else {
        let cause = if samples().any(|sample| sample.final_steps.is_some()) {
            "the final step is rewarded unlike the others"
        } else {
            "the fit diverged"
        };
        return new(None, None, format!("No figure: {cause}."));
    };
    let returns: Vec<_> = outcomes.iter().flat_map(|outcome| outcome.returns.iter().copied()).collect();
    let units = samples().flat_map(|sample| &sample.units);
    let gains: Vec<_> = returns.iter().zip(units).map(|(value, unit)| value - unit.logged_return).collect();
    let effective: f64 = outcomes.iter().map(|outcome| outcome.effective_steps).sum();
    let basis = format!(
        "Effective sample size {} of {}.",
        number(effective.round()),
        count(samples().map(Sample::rows).sum(), "step")
    );
    let counted = effective >= MIN_EFFECTIVE_STEPS;
    let estimator = if counted {
        new(Interval::of_mean(&returns), Interval::of_mean(&gains), basis)
    } else {
        new(None, None, format!("No figure: too few steps carry weight. {basis}"))
    };
    EstimatorRow { ess: Some(effective), counted, ..estimator }
}

/// Whether the errors of the two halves of a cross-fit average out.
#[derive(Clone, Copy)]
enum Errors {
    Independent,
    /// Each half's policy learned from the episodes that the other's models did. A pattern that is in
    /// both by chance flatters both.
    Shared,
}

/// `parts` holds each jury's episodes and members. One member is one draw of the estimate, so the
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
        let own =
            deviation(&values) * ((1.0 + 1.0 / values.len() as f64) * episodes / (episodes - 1.0)).sqrt();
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

pub fn models(folds: Folds) -> EstimatorRow {
    let parts: Vec<_> =
        folds.iter().map(|estimates| (estimates.data.sample.units.len(), &estimates.members[..])).collect();
    of_members(&parts, outside(folds))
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
        |member| member.long_run,
        &format!("It also spans the gain per block over {LONG_RUN} blocks in a row"),
    );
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
    fn a_model_that_flatters_the_logger_too_shows_no_sure_gain() {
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
