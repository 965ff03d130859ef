//! Puts each estimator through its own checks, and draws the verdict from those that pass.

use super::behaviour::MAX_DETERMINED;
use super::cross_check;
use super::explain::Explanation;
use super::methods::{self, Folds, MAX_OUTSIDE, pooled, possible_returns};
use super::result::{Assessment, EstimatorRow};
use offbeat_policy::Verdict;
use offbeat_policy::stats::{Interval, deviation, mean, range};
use offbeat_policy::task::Budget;
use offbeat_policy::text::{interval, number, percent, signed};
use offbeat_policy::wording::{ALGO, STEPS};

/// No verdict if the policy's action is untried at more than this share of steps.
const MAX_UNTRIED: f64 = 0.02;
/// Nor if it is untried at more than this share of first steps.
const MAX_UNTRIED_AT_START: f64 = 0.25;
/// The gain's interval widens by this many times the reward that the judged episodes cannot show,
/// since a policy may bring a rare event about more often than the logger did.
const UNSEEN_REWARD_FACTOR: f64 = 3.0;
/// No interval is narrower than this share of an episode's worth of reward spread: networks in f32
/// cannot resolve less, and a gain below it is rounding.
const RESOLUTION: f64 = 0.002;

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

/// Why the log cannot answer, with what would help.
pub fn obstacles(folds: Folds) -> Vec<String> {
    let (mut reasons, determined) = (Vec::new(), pooled(folds, |estimates| estimates.coverage.determined));
    if determined > MAX_DETERMINED {
        reasons.push(format!(
            "The observations determine the logged action at {} of steps, so the log does not show what another action would do.",
            percent(determined)
        ));
    }
    let limits = [
        (pooled(folds, |estimates| estimates.coverage.untried), MAX_UNTRIED, "steps"),
        (pooled(folds, |estimates| estimates.coverage.untried_at_start), MAX_UNTRIED_AT_START, "first steps"),
    ];
    if let Some((share, _, steps)) = limits.into_iter().find(|(share, most, _)| share > most) {
        reasons.push(format!(
            "At {} of {steps} the policy does something that the log hardly ever tried in that situation. Log episodes that try those actions, or train a policy that stays nearer to the log.",
            percent(share)
        ));
    }
    let outside = methods::outside(folds);
    if outside > MAX_OUTSIDE {
        reasons.push(format!("The policy would drive the process out of the logged range at {} of steps, where the log says nothing. Log episodes that go there, if that is safe.", percent(outside)));
    }
    reasons
}

/// The gain by the models alone, or the first reason why there is none.
pub fn quick_gain(folds: Folds) -> Result<Interval, String> {
    let found = methods::models(folds);
    obstacles(folds).into_iter().next().map_or(found.gain.ok_or(found.note), Err)
}

/// Fills in `assessment`, which so far holds the logged behaviour and says `cannot_tell`. In a
/// cross-fit, `judged` are the hearings of each half's policy, and `delivered` those of the real one.
/// Says whether a trial would help.
pub async fn conclude(
    assessment: &mut Assessment,
    judged: Folds<'_>,
    delivered: Folds<'_>,
    budget: &Budget,
) -> bool {
    let episodes: Vec<_> = judged
        .iter()
        .flat_map(|estimates| {
            estimates.data.sample.units.iter().map(|unit| &estimates.steps[unit.rows.clone()])
        })
        .collect();
    let has_values = judged.iter().all(|estimates| estimates.linear.is_some());
    let cross_check = cross_check::run(&judged[0].data.sample, &episodes, has_values, budget).await;
    let mut estimators = vec![methods::models(judged), methods::linear(judged)];
    let check = (!delivered.is_empty()).then(|| check_of(delivered));
    let own = if delivered.is_empty() { judged } else { delivered };

    let mean_length = pooled(judged, |estimates| {
        estimates.data.sample.rows() as f64 / estimates.data.sample.units.len() as f64
    });
    let reward_size = pooled(judged, |estimates| {
        let sample = &estimates.data.sample;
        deviation(&sample.rewards).max(if sample.has_endings() { mean(&sample.rewards).abs() } else { 0.0 })
    });
    let least = RESOLUTION * reward_size * mean_length;
    let counted = || estimators.iter().filter(|estimator| estimator.counted);
    // A cross-fit sees every reward, unless it leaves out gaps or takes a sample.
    let samples = || judged.iter().map(|estimates| &estimates.data.sample);
    let sees_all = judged.len() > 1
        && episodes.len() == assessment.episodes
        && samples().all(|sample| !sample.are_blocks);
    let unseen = if sees_all {
        0.0
    } else {
        UNSEEN_REWARD_FACTOR * range(samples().map(|sample| sample.unseen_reward)).0
    };
    let widen = |found: Interval, other: Option<Interval>| {
        Interval { low: found.low - unseen, high: found.high + unseen, ..found }
            .spanning(other.unwrap_or(found))
    };
    let gains: Vec<_> = counted().filter_map(|estimator| estimator.gain).collect();
    let gain = combine(gains.iter().copied(), least)
        .map(|gain| widen(gain, check.as_ref().and_then(|check| check.gain)));
    let policy = combine(counted().filter_map(EstimatorRow::policy), least)
        .map(|policy| widen(policy, check.as_ref().and_then(EstimatorRow::policy)));

    let mut reasons = obstacles(own);
    if reasons.is_empty() {
        reasons = obstacles(judged);
    }
    let mut needs_trial = !reasons.is_empty();
    if let (Some(gain), Some(weighted)) = (gain, cross_check.decisive)
        && (weighted.high < gain.low || weighted.low > gain.high)
    {
        reasons.push(format!(
            "The logged probabilities give a gain of {}, but the fitted models give {}. Check the probabilities, and log every input that the controller acted on.",
            interval(&weighted, signed),
            interval(&gain, signed)
        ));
    }
    // Linear fitted Q alone is overconfident where the process is not linear.
    let settled = estimators[0].counted && gain.is_some() && check.as_ref().is_none_or(|check| check.counted);
    if reasons.is_empty() && !settled {
        reasons.push(
            "The models of the process did not settle on these episodes. More episodes would help.".into(),
        );
    }
    // Weights that collapse are a sign that the log does not cover where the policy goes.
    if reasons.is_empty() && has_values && !estimators[1].counted && gain.is_some_and(|gain| gain.low > 0.0) {
        reasons.push("The models of the process show a gain, but fitted Q finds too few logged steps like the policy's to confirm it. Log episodes that act more like the policy.".into());
        needs_trial = true;
    }
    estimators.extend(check);
    match (assessment.behaviour, policy, gain) {
        (Some(behaviour), Some(policy), Some(gain)) if reasons.is_empty() => {
            // A linear fit can overshoot what the logged rewards allow.
            let [lowest, highest] = [|ends: (f64, f64)| ends.0, |ends: (f64, f64)| ends.1]
                .map(|end| pooled(judged, |estimates| end(possible_returns(&estimates.data.sample))));
            let possible = (behaviour.value + gain.value).clamp(lowest, highest) - behaviour.value;
            let gain = Interval { value: possible.clamp(gain.low, gain.high), ..gain };
            let value = behaviour.value + gain.value;
            assessment.verdict = match gain {
                _ if gain.low > 0.0 => Verdict::Better,
                _ if gain.high < 0.0 => Verdict::Worse,
                _ => Verdict::NoClearDifference,
            };
            let halves_gain = gains.iter().all(|gain| gain.low > 0.0);
            reasons.push(match estimators.get(2).and_then(|check| check.gain) {
    Some(own) if halves_gain && own.low <= 0.0 => format!("The policies from each half show a gain, but the delivered policy does not confirm it: it has {}. Try fewer {STEPS}, or another {ALGO}.", interval(&own, signed)),
    _ => explain(assessment.verdict, &gain, &gains),
});
            if unseen > 0.25 * gain.half_width() {
                reasons.push(format!("The rest of the log has rewards far outside those of the judged episodes, so the interval was widened by {} each way.", number(unseen)));
            }
            let untried = pooled(own, |estimates| estimates.coverage.untried);
            if untried > MAX_UNTRIED / 4.0 {
                reasons.push(format!("At {} of steps the policy does something that the log hardly ever tried, and its effect there is a guess.", percent(untried)));
            }
            assessment.policy = Some(Interval {
                value,
                low: policy.low.min(value - least),
                high: policy.high.max(value + least),
            });
            assessment.gain = Some(gain);
            assessment.gain_per_step = Some(Interval {
                value: gain.value / mean_length,
                low: gain.low / mean_length,
                high: gain.high / mean_length,
            });
        }
        // Their figures would be extrapolation, and must not be read as an answer.
        _ => estimators.iter_mut().filter(|estimator| estimator.counted).for_each(|estimator| {
            let note = "No figure: the log cannot support one; see the reasons.".into();
            *estimator = EstimatorRow {
                ess: estimator.ess,
                ..EstimatorRow::new(estimator.name, estimator.label, None, None, note)
            };
        }),
    }
    let (outside, untried) = (methods::outside(own), pooled(own, |estimates| estimates.coverage.untried));
    let explanation = own[0].explanation.clone().filter(|_| outside.is_finite());
    assessment.explanation = explanation.map(|found| Explanation { outside, untried, ..found });
    assessment.reasons.splice(0..0, reasons);
    assessment.estimators = [estimators, cross_check.estimators].concat();
    needs_trial
}

/// The delivered policy learned from these models' episodes, so they may flatter it. They can only widen the interval.
fn check_of(delivered: Folds) -> EstimatorRow {
    let found = methods::models(delivered);
    let note = match found.gain {
        Some(_) => {
            "The policy that learned from all episodes, in the same models. It can only widen the interval."
                .into()
        }
        None => found.note.clone(),
    };
    EstimatorRow { name: "delivered_policy", label: "The delivered policy", note, ..found }
}

fn explain(verdict: Verdict, gain: &Interval, methods: &[Interval]) -> String {
    let who =
        if methods.len() == 1 { "The one method that passed its checks finds" } else { "Both methods find" };
    match verdict {
        Verdict::Better => {
            format!("{who} a gain. With 95% confidence it is at least {} per episode.", number(gain.low))
        }
        Verdict::Worse => {
            format!("{who} a loss. With 95% confidence it is at least {} per episode.", number(-gain.high))
        }
        _ if let [first, second] = methods
            && (first.high < second.low || second.high < first.low) =>
        {
            format!(
                "The two methods disagree: one finds {} per episode and the other {}. The observations may leave out something that matters.",
                signed(first.value),
                signed(second.value)
            )
        }
        _ => format!(
            "The log fits anything from a loss of {} to a gain of {} per episode. More episodes, or more varied actions, would narrow that.",
            number(-gain.low),
            number(gain.high)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_headline_spans_all_and_leans_to_the_sharper() {
        let intervals =
            [Interval { value: 10.0, low: 9.0, high: 11.0 }, Interval { value: 0.0, low: -2.0, high: 2.0 }];
        assert_eq!(combine(intervals.into_iter(), 0.5), Some(Interval { value: 8.0, low: -2.0, high: 11.0 }));
    }
}
