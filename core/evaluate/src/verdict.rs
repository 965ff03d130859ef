//! Draws the verdict from the estimators that pass their own checks, unless one of them has a doubt.

use offbeat_policy::Verdict;
use offbeat_policy::stats::{Interval, mean, range, std_dev};

use super::back_tests::BackTests;
use super::behaviour::{MAX_DETERMINED, MAX_UNTRIED};
use super::estimator::{self, Doubt, Estimate, Estimates, Folds, scores_of, weighted_mean};
use super::explain::Explanation;
use super::model::OFTEN_OUTSIDE;
use super::reason::Reason;
use super::result::{Assessment, EstimatorRow};
use super::rollouts::{self, ModelRollouts};

/// In a continuing process, no verdict if the policy's action is untried at more than this share of its own visits.
const MAX_UNTRIED_VISITS: f64 = 0.1;
/// Nor if it is untried at more than this share of first steps.
const MAX_UNTRIED_AT_START: f64 = 0.25;
/// The gain's interval widens by this many times the reward that the judged episodes cannot show,
/// since a policy may bring a rare event about more often than the logger did.
const UNSEEN_REWARD_FACTOR: f64 = 3.0;
/// No interval is narrower than this share of an episode's worth of reward spread: networks in f32
/// cannot resolve less, and a gain below it is rounding.
const RESOLUTION: f64 = 0.002;

/// An estimator that agrees with the first, with an interval this many times as wide, says no more than one without a figure.
const VAGUE: f64 = 3.0;

pub fn set_aside_vague(rows: &mut [EstimatorRow]) {
    let [EstimatorRow { gain: Some(first), counted: true, .. }, others @ ..] = rows else { return };
    let is_vague = |own: Interval| own.holds(first.value) && own.half_width() > VAGUE * first.half_width();
    for row in others.iter_mut().filter(|row| row.counted && row.gain.is_some_and(is_vague)) {
        row.counted = false;
        row.note += " It agrees with the models, but is too vague to count.";
    }
}

/// The span of the intervals, around their mean weighted by precision.
fn combine(intervals: impl Iterator<Item = Interval>, least_half_width: f64) -> Option<Interval> {
    let intervals: Vec<_> = intervals.collect();
    let span = intervals.iter().copied().reduce(Interval::spanning)?;
    let weight =
        |interval: &Interval| (least_half_width / interval.half_width().max(least_half_width)).powi(2);
    let value = intervals.iter().map(|it| it.value * weight(it)).sum::<f64>()
        / intervals.iter().map(weight).sum::<f64>();
    value
        .is_finite()
        .then(|| {
            span.spanning(Interval { value, low: value - least_half_width, high: value + least_half_width })
        })
        .map(|span| Interval { value, ..span })
}

/// Weights collapse where the log does not cover the policy, but also where a process has so little noise that the
/// features all but repeat each other. So that doubt counts only against a policy that leaves the logged range.
fn pool(folds: Folds) -> Vec<Estimate> {
    let mut estimates = estimator::pool(folds);
    if rollouts::outside(&scores_of::<ModelRollouts>(folds)) <= OFTEN_OUTSIDE {
        estimates.iter_mut().for_each(|own| own.doubts.retain(|doubt| *doubt != Doubt::Unconfirmed));
    }
    estimates
}

fn pooled(folds: Folds, read: impl Fn(&Estimates) -> f64) -> f64 {
    weighted_mean(folds.iter().map(|fold| (&fold.data.sample, read(fold))))
}

fn doubts(estimates: &[Estimate]) -> impl Iterator<Item = &Doubt> {
    estimates.iter().flat_map(|estimate| &estimate.doubts)
}

/// Why the log does not cover the policy. `estimates` are pooled from `folds`.
fn obstacles(folds: Folds, estimates: &[Estimate]) -> Vec<Reason> {
    let share = pooled(folds, |fold| fold.coverage.determined);
    let mut reasons =
        Vec::from_iter((share > MAX_DETERMINED).then_some(Reason::DeterministicLogger { share }));
    let limits = [
        (
            pooled(folds, |fold| fold.coverage.untried),
            folds[0].data.sample.pace.map_or(MAX_UNTRIED, |_| MAX_UNTRIED_VISITS),
            false,
        ),
        (pooled(folds, |fold| fold.coverage.untried_at_start), MAX_UNTRIED_AT_START, true),
    ];
    let passed = limits.into_iter().find(|(share, most, _)| share > most);
    reasons.extend(passed.map(|(share, _, at_start)| Reason::Untried { share, at_start }));
    reasons.extend(doubts(estimates).filter_map(|doubt| match doubt {
        Doubt::Obstacle(reason) => Some(reason.clone()),
        _ => None,
    }));
    reasons
}

/// Whether the log covers the policy well enough for every estimator.
pub fn is_covered(folds: Folds) -> bool {
    let estimates = pool(folds);
    obstacles(folds, &estimates).is_empty()
        && doubts(&estimates).all(|doubt| matches!(doubt, Doubt::Bounds(_)))
}

/// The gain by the first estimator alone, or the first reason not to choose the policy. That of a continuing process
/// is for one row.
pub fn quick_gain(folds: Folds) -> Result<Interval, Reason> {
    let estimates = pool(folds);
    if let Some(reason) = obstacles(folds, &estimates).into_iter().next() {
        return Err(reason);
    }
    let row = estimates.into_iter().find_map(|estimate| estimate.headline).ok_or(Reason::Unsettled)?;
    let (gain, scores) =
        (row.gain.ok_or(Reason::NoFigure { note: row.note })?, scores_of::<ModelRollouts>(folds));
    if let Some(share) = rollouts::limits(&scores).into_iter().find(|share| !share.is_kept()) {
        return Err(Reason::Limit(share));
    }
    let (sample, share) = (&folds[0].data.sample, rollouts::singly_outside(&scores));
    match sample.pace {
        Some(_) if share > OFTEN_OUTSIDE => Err(Reason::OutOfRange { share }),
        Some(_) => Ok(gain.times(1.0 / sample.longest_horizon() as f64)),
        None => Ok(gain),
    }
}

/// Why there is no verdict, and whether a trial would help. `gain` is what the estimators make of it together.
fn reasons_for_no_verdict(
    (judged, found): (Folds, &[Estimate]),
    (delivered, checks): (Folds, &[Estimate]),
    gain: Option<Interval>,
) -> (Vec<Reason>, bool) {
    let mut reasons = if delivered.is_empty() { Vec::new() } else { obstacles(delivered, checks) };
    if reasons.is_empty() {
        reasons = obstacles(judged, found);
    }
    let needs_trial = !reasons.is_empty();
    reasons.extend(doubts(found).filter_map(|doubt| match (doubt, gain) {
        (&Doubt::Bounds(weighted), Some(fitted))
            if weighted.high < fitted.low || weighted.low > fitted.high =>
        {
            Some(Reason::WeightsDisagree { weighted, fitted })
        }
        _ => None,
    }));
    let has = |wanted: Doubt| doubts(found).chain(doubts(checks)).any(|doubt| *doubt == wanted);
    match gain {
        _ if !reasons.is_empty() => (reasons, needs_trial),
        Some(gain) if !has(Doubt::Unsettled) => {
            let is_unconfirmed = gain.low > 0.0 && has(Doubt::Unconfirmed);
            (Vec::from_iter(is_unconfirmed.then_some(Reason::Unconfirmed)), is_unconfirmed)
        }
        _ => (vec![Reason::Unsettled], false),
    }
}

/// Per episode, the reward that the judged episodes cannot show. A cross-fit sees every reward, unless it leaves out
/// gaps or takes a sample of the `episodes`.
fn unseen_reward(judged: Folds, episodes: usize) -> f64 {
    let samples = || judged.iter().map(|fold| &fold.data.sample);
    let sees_all = judged.len() > 1
        && samples().map(|sample| sample.units.len()).sum::<usize>() == episodes
        && samples().all(|sample| !sample.are_blocks);
    if sees_all { 0.0 } else { range(samples().map(|sample| sample.unseen_reward)).0 }
}

/// Fills in `assessment`, which so far holds the logged behaviour and says `cannot_tell`. In a
/// cross-fit, `judged` are the folds of each half's policy, and `delivered` those of the real one.
/// Says whether a trial would help.
pub fn conclude(
    assessment: &mut Assessment,
    judged: Folds,
    delivered: Folds,
    determined: Option<f64>,
) -> bool {
    let (found, checks) = (pool(judged), pool(delivered));
    let mut rows: Vec<_> = found.iter().filter_map(|estimate| estimate.headline.clone()).collect();
    // Auxiliary episodes may flatter the models, so there every check counts.
    if judged.iter().all(|fold| fold.data.sample.judged == fold.data.sample.units.len()) {
        set_aside_vague(&mut rows);
    }
    let check = checks.iter().find_map(|estimate| estimate.headline.clone()).map(as_check);
    let own = if delivered.is_empty() { judged } else { delivered };
    let untried = pooled(own, |fold| fold.coverage.untried);

    let mean_length = pooled(judged, |fold| {
        mean(&fold.data.sample.judged_units().iter().map(|unit| unit.rows.len() as f64).collect::<Vec<_>>())
    });
    let reward_size = pooled(judged, |fold| {
        let sample = &fold.data.sample;
        std_dev(&sample.rewards).max(if sample.has_endings() { mean(&sample.rewards).abs() } else { 0.0 })
    });
    let least = RESOLUTION * reward_size * mean_length;
    let unseen = UNSEEN_REWARD_FACTOR * unseen_reward(judged, assessment.episodes);
    let spanning = |read: fn(&EstimatorRow) -> Option<Interval>| {
        let found = combine(rows.iter().filter(|row| row.counted).filter_map(read), least)?;
        let widened = Interval { low: found.low - unseen, high: found.high + unseen, ..found };
        Some(widened.spanning(check.as_ref().and_then(read).unwrap_or(found)))
    };
    let (gain, policy) = (spanning(|row| row.gain), spanning(EstimatorRow::policy));
    let gains: Vec<_> = rows.iter().filter(|row| row.counted).filter_map(|row| row.gain).collect();
    let delivered_gain = check.as_ref().and_then(|check| check.gain);
    rows.extend(check);

    let (mut reasons, needs_trial) = match determined {
        Some(share) => {
            let others = obstacles(judged, &found)
                .into_iter()
                .filter(|own| !matches!(own, Reason::DeterministicLogger { .. }));
            ([Reason::DeterministicLogger { share }].into_iter().chain(others).collect(), true)
        }
        None => reasons_for_no_verdict((judged, &found), (delivered, &checks), gain),
    };
    // A linear fit can overshoot what the logged rewards allow, and so can an interval.
    let lowest = pooled(judged, |fold| fold.data.sample.possible_returns().0);
    let highest = pooled(judged, |fold| fold.data.sample.possible_returns().1);
    assessment.behaviour =
        assessment.behaviour.map(|own| own.within((lowest.min(own.value), highest.max(own.value))));
    match (assessment.behaviour, policy, gain) {
        (Some(behaviour), Some(policy), Some(gain)) if reasons.is_empty() => {
            let possible = (behaviour.value + gain.value).clamp(lowest, highest) - behaviour.value;
            // The halves may have chosen a bolder candidate than the one that is delivered.
            let own = delivered_gain
                .filter(|_| assessment.process.is_some())
                .map_or(possible, |own| possible.min(own.value));
            let value = own.clamp(gain.low, gain.high);
            let high = gain.high.min(highest - behaviour.low).max(value + least);
            let gain =
                Interval { value, low: gain.low.max(lowest - behaviour.high).min(value - least), high };
            let (verdict, reason) = verdict_of(gain, &gains);
            let rate = gain.times(1.0 / mean_length);
            reasons.push(match delivered_gain {
                Some(gain) if gain.low <= 0.0 && gains.iter().all(|half| half.low > 0.0) => {
                    Reason::DeliveredUnconfirmed { gain }
                }
                _ => assessment
                    .process
                    .as_ref()
                    .map_or(reason, |facts| Reason::Rate { gain: rate, pace: facts.pace }),
            });
            reasons.extend((unseen > 0.25 * gain.half_width()).then_some(Reason::Widened { by: unseen }));
            reasons.extend((untried > MAX_UNTRIED / 4.0).then_some(Reason::SomeUntried { share: untried }));

            let value = behaviour.value + gain.value;
            let (low, high) = (
                policy.low.min(value - least).max(lowest.min(value)),
                policy.high.max(value + least).min(highest.max(value)),
            );
            (assessment.verdict, assessment.policy, assessment.gain) =
                (verdict, Some(Interval { value, low, high }), Some(gain));
            let [value, low, high] = [gain.value, gain.low, gain.high].map(|figure| figure / mean_length);
            assessment.gain_per_step = Some(Interval { value, low, high });
            if let Some(facts) = &mut assessment.process {
                facts.gain_per_hour = facts.row_seconds.map(|seconds| rate.times(3600.0 / seconds));
            }
        }
        // Their figures would be extrapolation, and must not be read as an answer.
        _ => rows.iter_mut().filter(|row| row.counted).for_each(|row| {
            let note = "No figure: the log cannot support one; see the reasons.".into();
            *row = EstimatorRow { ess: row.ess, ..EstimatorRow::new(row.name, row.label, None, None, note) };
        }),
    }
    assessment.segments = rollouts::segments(&scores_of::<ModelRollouts>(judged), assessment.gain);
    assessment.back_test = judged.iter().filter_map(|fold| fold.back_tests.clone()).reduce(BackTests::join);
    let outside = rollouts::outside(&scores_of::<ModelRollouts>(own));
    let explanation = own[0].explanation.clone().filter(|_| outside.is_finite());
    assessment.explanation =
        explanation.map(|found| Explanation { outside: Some(outside), untried, ..found });
    assessment.reasons.splice(0..0, reasons);
    assessment.hold_to(rollouts::limits(&scores_of::<ModelRollouts>(own)));
    assessment.estimators =
        rows.into_iter().chain(found.into_iter().flat_map(|estimate| estimate.cross_checks)).collect();
    for row in &mut assessment.estimators {
        for figure in [&mut row.value, &mut row.low, &mut row.high].into_iter().flatten() {
            *figure = figure.max(lowest).min(highest);
        }
    }
    needs_trial
}

/// The delivered policy learned from these models' episodes, so they may overestimate it. They can only widen the interval.
fn as_check(found: EstimatorRow) -> EstimatorRow {
    let note = match found.gain {
        Some(_) => {
            "The policy that learned from all episodes, in the same models. It can only widen the interval."
                .into()
        }
        None => found.note.clone(),
    };
    EstimatorRow { name: "delivered_policy", label: "The delivered policy", note, ..found }
}

/// `gain` spans the `gains` of the estimators that count.
pub fn verdict_of(gain: Interval, gains: &[Interval]) -> (Verdict, Reason) {
    match gains {
        _ if gain.low > 0.0 => (Verdict::Better, Reason::Gain { methods: gains.len(), least: gain.low }),
        _ if gain.high < 0.0 => (Verdict::Worse, Reason::Loss { methods: gains.len(), least: -gain.high }),
        [first, second] if first.high < second.low || second.high < first.low => {
            (Verdict::NoClearDifference, Reason::MethodsDisagree { first: first.value, second: second.value })
        }
        _ => (Verdict::NoClearDifference, Reason::Inconclusive { gain }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vague_estimate_counts_only_if_it_disagrees() {
        let mut rows = [(10.0, 1.0), (8.0, 2.5), (8.0, 9.0), (-1.0, 9.0)].map(|(value, half)| {
            let gain = Some(Interval { value, low: value - half, high: value + half });
            EstimatorRow { counted: true, ..EstimatorRow::new("", "", None, gain, String::new()) }
        });
        set_aside_vague(&mut rows);
        assert_eq!(rows.map(|row| row.counted), [true, true, false, true]);
    }

    #[test]
    fn the_headline_spans_all_and_leans_to_the_sharper() {
        let intervals =
            [Interval { value: 10.0, low: 9.0, high: 11.0 }, Interval { value: 0.0, low: -2.0, high: 2.0 }];
        assert_eq!(combine(intervals.into_iter(), 0.5), Some(Interval { value: 8.0, low: -2.0, high: 11.0 }));
    }
}
