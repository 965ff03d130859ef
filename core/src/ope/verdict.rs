//! Puts each estimator through its own checks, and draws the verdict from those that pass.

use super::behaviour::Coverage;
use super::cross_check::CrossCheck;
use super::explain::Explanation;
use super::result::{Assessment, Estimator};
use super::sample::Sample;
use super::{linear, model};
use crate::policy::Verdict;
use crate::stats::{Interval, deviation, mean, range};
use crate::text::{count, interval, number, percent, signed};

/// No verdict if the policy's action is untried at more than this share of steps.
const MAX_UNTRIED: f64 = 0.02;
/// Nor if it is untried at more than this share of first steps.
const MAX_UNTRIED_AT_START: f64 = 0.25;
/// Endings count as the policy's doing alone if the models foretell them this much better than age
/// does. Those inferred from a lone `dones` need more.
const FORESIGHT: f64 = 0.01;
const FORESIGHT_IF_GUESSED: f64 = 0.2;
/// The gain's interval widens by this many times the reward that the judged episodes cannot show,
/// since a policy may bring a rare event about more often than the logger did.
const UNSEEN_REWARD_FACTOR: f64 = 3.0;
/// No verdict if the observation determines the logger's action at more than this share of steps.
const MAX_DETERMINED: f64 = 0.85;
/// No verdict if the policy's rollouts head out of the logged range at more than this share of steps.
const MAX_OUTSIDE: f64 = 0.2;
/// Linear fitted Q counts only if its weights are worth this many steps.
const MIN_EFFECTIVE_STEPS: f64 = 8.0;
/// No interval is narrower than this share of an episode's worth of reward spread: networks in f32
/// cannot resolve less, and a gain below it is rounding.
const RESOLUTION: f64 = 0.002;

pub struct Evidence {
    pub coverage: Coverage,
    pub linear: Option<linear::Outcome>,
    pub cross_check: CrossCheck,
    pub explanation: Explanation,
}

/// The least and the greatest mean return that rewards in the logged range allow.
fn possible_returns(sample: &Sample) -> (f64, f64) {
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

fn linear_estimator(sample: &Sample, outcome: Option<&linear::Outcome>) -> Estimator {
    let new = |policy, gain, note| Estimator::new("linear_fqe", "Linear fitted Q", policy, gain, note);
    let Some(outcome) = outcome else {
        let cause = if sample.final_steps.is_some() {
            "the final step is rewarded unlike the others"
        } else {
            "the fit diverged"
        };
        return new(None, None, format!("No figure: {cause}."));
    };
    let gains: Vec<_> =
        outcome.returns.iter().zip(&sample.units).map(|(value, unit)| value - unit.logged_return).collect();
    let basis = format!(
        "Effective sample size {} of {}.",
        number(outcome.effective_steps.round()),
        count(sample.rows(), "step")
    );
    let counted = outcome.effective_steps >= MIN_EFFECTIVE_STEPS;
    let estimator = if counted {
        new(Interval::of_mean(&outcome.returns), Interval::of_mean(&gains), basis)
    } else {
        new(None, None, format!("No figure: too few steps carry weight. {basis}"))
    };
    Estimator { ess: Some(outcome.effective_steps), counted, ..estimator }
}

/// One member is one draw of the estimate, so the interval is that of a further draw.
fn over_members(members: &[model::Outcome], read: impl Fn(&model::Outcome) -> f64) -> Option<Interval> {
    let (values, count) = (members.iter().map(read).collect::<Vec<_>>(), members.len() as f64);
    Interval::around(mean(&values), deviation(&values) * (1.0 + 1.0 / count).sqrt(), count)
}

fn model_estimator(members: &[model::Outcome], outside: f64, endings_guessed: bool) -> Estimator {
    let new = |policy, gain, note| Estimator::new("model_rollouts", "Model rollouts", policy, gain, note);
    let over_log = over_members(members, |member| member.policy - member.logged);
    let over_copy = over_members(members, |member| member.policy - member.replayed);
    let (Some(over_log), Some(over_copy)) = (over_log, over_copy) else {
        return new(None, None, "No figure: a model diverged.".into());
    };
    if outside > MAX_OUTSIDE {
        return new(
            None,
            None,
            format!("No figure: {} of the policy's steps head out of the logged range.", percent(outside)),
        );
    }
    let mut gain = over_log.spanning(over_copy);
    let mut note = format!(
        "{}. The interval spans the gain over the logged returns, {}, and over a copy of the logger in the same models, {}.",
        count(members.len(), "model"),
        signed(over_log.value),
        signed(over_copy.value)
    );
    let foresight: Vec<_> = members.iter().filter_map(|member| Some(member.at_logged_lengths?.1)).collect();
    if !foresight.is_empty()
        && mean(&foresight) < if endings_guessed { FORESIGHT_IF_GUESSED } else { FORESIGHT }
        && let Some(fixed) = over_members(members, |member| {
            member.at_logged_lengths.map_or(member.policy, |(policy, _)| policy) - member.logged
        })
    {
        gain = gain.spanning(fixed);
        note += &format!(
            " Endings may be due to age alone, so it also spans the gain over the logged lengths, {}.",
            signed(fixed.value)
        );
    }
    Estimator { counted: true, ..new(over_members(members, |member| member.policy), Some(gain), note) }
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

/// Why the log cannot answer, with what would help.
fn obstacles(coverage: &Coverage, outside: f64) -> Vec<String> {
    let mut reasons = Vec::new();
    if coverage.determined > MAX_DETERMINED {
        reasons.push(format!(
            "The observations determine the logged action at {} of steps, so the log does not show what another action would do. Log a trial that varies the actions a little at random.",
            percent(coverage.determined)
        ));
    }
    if coverage.untried > MAX_UNTRIED || coverage.untried_at_start > MAX_UNTRIED_AT_START {
        let (share, steps) = if coverage.untried > MAX_UNTRIED {
            (coverage.untried, "steps")
        } else {
            (coverage.untried_at_start, "first steps")
        };
        reasons.push(format!(
            "At {} of {steps} the policy does something that the log hardly ever tried in that situation. Log episodes that try those actions, or train a policy that stays nearer to the log.",
            percent(share)
        ));
    }
    if outside > MAX_OUTSIDE {
        reasons.push(format!("The policy would drive the process out of the logged range at {} of steps, where the log says nothing. Log episodes that go there, if that is safe.", percent(outside)));
    }
    reasons
}

/// Fills in `assessment`, which so far holds the logged behaviour and says `cannot_tell`.
pub fn conclude(
    mut assessment: Assessment,
    sample: &Sample,
    members: &[model::Outcome],
    evidence: Evidence,
) -> Assessment {
    let outside = mean(&members.iter().map(|member| member.outside).collect::<Vec<_>>());
    let mut estimators = vec![
        model_estimator(members, outside, sample.endings_guessed),
        linear_estimator(sample, evidence.linear.as_ref()),
    ];
    let mean_length = sample.rows() as f64 / sample.units.len() as f64;
    let reward_size =
        deviation(&sample.rewards).max(if sample.has_endings() { mean(&sample.rewards).abs() } else { 0.0 });
    let least = RESOLUTION * reward_size * mean_length;
    let counted = || estimators.iter().filter(|estimator| estimator.counted);
    let unseen = UNSEEN_REWARD_FACTOR * sample.unseen_reward;
    let widen = |found: Interval| Interval { low: found.low - unseen, high: found.high + unseen, ..found };
    let gains: Vec<_> = counted().filter_map(|estimator| estimator.gain).collect();
    let gain = combine(gains.iter().copied(), least).map(widen);
    let policy = combine(counted().filter_map(Estimator::policy), least).map(widen);

    let mut reasons = obstacles(&evidence.coverage, outside);
    if let (Some(gain), Some(weighted)) = (gain, evidence.cross_check.decisive)
        && (weighted.high < gain.low || weighted.low > gain.high)
    {
        reasons.push(format!(
            "The logged probabilities give a gain of {}, but the fitted models give {}. Check the probabilities, and log every input that the controller acted on.",
            interval(&weighted, signed),
            interval(&gain, signed)
        ));
    }
    // Linear fitted Q alone is overconfident where the process is not linear.
    if reasons.is_empty() && !(estimators[0].counted && gain.is_some()) {
        reasons.push(
            "The models of the process did not settle on these episodes. More episodes would help.".into(),
        );
    }
    // Weights that collapse are a sign that the log does not cover where the policy goes.
    let collapsed = evidence.linear.is_some() && !estimators[1].counted;
    if reasons.is_empty() && collapsed && gain.is_some_and(|gain| gain.low > 0.0) {
        reasons.push("The models of the process show a gain, but fitted Q finds too few logged steps like the policy's to confirm it. Log episodes that act more like the policy.".into());
    }
    match (assessment.behaviour, policy, gain) {
        (Some(behaviour), Some(policy), Some(gain)) if reasons.is_empty() => {
            // A linear fit can overshoot what the logged rewards allow.
            let (lowest, highest) = possible_returns(sample);
            let possible = (behaviour.value + gain.value).clamp(lowest, highest) - behaviour.value;
            let gain = Interval { value: possible.clamp(gain.low, gain.high), ..gain };
            let value = behaviour.value + gain.value;
            assessment.verdict = match gain {
                _ if gain.low > 0.0 => Verdict::Better,
                _ if gain.high < 0.0 => Verdict::Worse,
                _ => Verdict::NoClearDifference,
            };
            reasons.push(explain(assessment.verdict, &gain, &gains));
            if unseen > 0.25 * gain.half_width() {
                reasons.push(format!("The rest of the log has rewards far outside those of the judged episodes, so the interval was widened by {} each way.", number(unseen)));
            }
            if evidence.coverage.untried > MAX_UNTRIED / 4.0 {
                reasons.push(format!("At {} of steps the policy does something that the log hardly ever tried, and its effect there is a guess.", percent(evidence.coverage.untried)));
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
            *estimator = Estimator {
                ess: estimator.ess,
                ..Estimator::new(estimator.name, estimator.label, None, None, note)
            };
        }),
    }
    assessment.explanation = outside.is_finite().then_some(Explanation { outside, ..evidence.explanation });
    assessment.reasons.splice(0..0, reasons);
    assessment.estimators = [estimators, evidence.cross_check.estimators].concat();
    assessment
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
    fn the_members_interval_is_that_of_a_further_member() {
        // Five members with spread √2.5: the half-width is 2.7764 × √2.5 × √1.2.
        let members =
            [1.0, 2.0, 3.0, 4.0, 5.0].map(|policy| model::Outcome { policy, ..model::Outcome::default() });
        assert!((over_members(&members, |member| member.policy).unwrap().half_width() - 4.8089).abs() < 1e-3);
    }

    #[test]
    fn a_model_that_flatters_the_logger_too_shows_no_sure_gain() {
        let members = [0.0, 0.1, 0.2].map(|noise| model::Outcome {
            policy: 50.0 + noise,
            logged: 30.0,
            replayed: 51.0,
            ..model::Outcome::default()
        });
        let gain = model_estimator(&members, 0.0, false).gain.unwrap();
        assert!(gain.low < 0.0 && gain.high > 20.0);
    }

    #[test]
    fn the_headline_spans_all_and_leans_to_the_sharper() {
        let intervals =
            [Interval { value: 10.0, low: 9.0, high: 11.0 }, Interval { value: 0.0, low: -2.0, high: 2.0 }];
        assert_eq!(combine(intervals.into_iter(), 0.5), Some(Interval { value: 8.0, low: -2.0, high: 11.0 }));
    }
}
