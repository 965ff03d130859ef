//! Works out the limits of an action's amounts, and whether they were logged normalised.

use offbeat_policy::Scaler;
use offbeat_policy::error::{Result, require};
use offbeat_policy::stats::range;
use offbeat_policy::text::{count, number, percent};
use offbeat_policy::wording::{ACTION_HIGH, ACTION_LOW, NORMALIZED_ACTIONS, NOT_NORMALIZED};

use super::config::DataConfig;
use super::dataset::stretch;
use super::finding::{Finding, Tally};
use super::view::View;

/// An action beyond its limits by more than this share of their range is an error.
const FAR: f64 = 0.25;
/// No normalised sample is believed beyond this size, nor most of them beyond a third of it.
const FAR_NORMALIZED: f64 = 9.0;

/// The finite values of one number of the action.
pub(crate) fn column(view: View<'_>, index: usize) -> impl Iterator<Item = f64> {
    view.steps().map(move |step| view.action(step)[index]).filter(|value| value.is_finite())
}

fn share(view: View, index: usize, holds: impl Fn(f64) -> bool) -> f64 {
    column(view, index).filter(|&value| holds(value)).count() as f64 / view.steps().len() as f64
}

/// The limits of the action's numbers `amounts`, and whether their logged values are normalised.
pub fn resolve(
    view: View,
    amounts: &[usize],
    config: &DataConfig,
    findings: &mut Vec<Finding>,
) -> Result<(Vec<(f64, f64)>, bool)> {
    let width = amounts.len();
    let logged: Vec<_> = amounts
        .iter()
        .map(|&index| range(column(view, index)))
        .map(|(low, high)| if low <= high { (low, high) } else { (0.0, 0.0) })
        .collect();
    let stated: Vec<_> = config.action_low.iter().copied().zip(config.action_high.iter().copied()).collect();
    require(
        stated.is_empty() || stated.len() == width,
        "data.action_low",
        format!(
            "gives {}, but each logged action has {}. Give one limit for each.",
            count(stated.len(), "limit"),
            count(width, "amount")
        ),
    )?;
    if amounts.is_empty() {
        return Ok((Vec::new(), false));
    }

    let mut normalized = config.normalized_actions == Some(true);
    if let Some(own) = config.inherited_from.as_ref().filter(|own| own.width() == width) {
        normalized = !is_in_user_units(view, amounts, &stated, own);
        findings.push(if normalized {
            Finding::note(format!("the actions were read as normalised, as in the policy's own log. If they are in your units, give {NOT_NORMALIZED}.")).settled_by(NORMALIZED_ACTIONS)
        } else {
            Finding::warning(format!("the policy's own log had normalised actions, but these resemble them only if they are already in your units, so they were read in your units. If that is wrong, give {NORMALIZED_ACTIONS}.")).settled_by(NORMALIZED_ACTIONS)
        });
    } else if config.normalized_actions.is_none()
        && stated != vec![(-1.0, 1.0); width]
        && looks_normalized(view, amounts, &logged, &stated)
    {
        findings.push(Finding::warning(
            format!("the actions look normalised to [-1, 1], but are not declared so. If they are, give {NORMALIZED_ACTIONS} with the real \
             {ACTION_LOW} and {ACTION_HIGH}. If they are already in your units, give {NOT_NORMALIZED}."),
        ).settled_by(NORMALIZED_ACTIONS));
    }

    for (&index, &limits) in amounts.iter().zip(&stated) {
        findings.extend(check_limits(view, index, limits, normalized));
    }
    if stated.is_empty() && !config.judges && config.given.is_empty() && config.comparison.is_none() {
        findings.push(Finding::note(format!("no action limits were given, so the policy keeps to the logged range. Give {ACTION_LOW} and {ACTION_HIGH} to set them.")));
    }
    Ok((if stated.is_empty() { logged } else { stated }, normalized))
}

/// Whether the actions leave [-1, 1], and are more like those of a policy's own log when they are
/// taken as they stand than when they are stretched to the limits.
fn is_in_user_units(view: View, amounts: &[usize], limits: &[(f64, f64)], own: &Scaler) -> bool {
    let distance = |convert: &dyn Fn(f64, (f64, f64)) -> f64| {
        let value = |step: usize, index: usize| {
            Some(convert(view.action(step)[amounts[index]], limits[index]))
                .filter(|value| value.is_finite())
                .unwrap_or(0.0)
        };
        let found = Scaler::fit(view.steps().len(), limits.len(), value);
        let of_column = |i: usize| {
            ((found.centre[i] - own.centre[i]).abs() + (found.spread[i] - own.spread[i]).abs())
                / (limits[i].1 - limits[i].0)
        };
        (0..limits.len()).map(of_column).sum::<f64>()
    };
    amounts.iter().any(|&index| column(view, index).any(|value| value.abs() > 1.0))
        && 1.5 * distance(&|value, _| value)
            < distance(&|value, limits| stretch(value.clamp(-1.0, 1.0), limits))
}

/// Actions look normalised when all lie in [-1, 1]. So do those that lie on both sides of zero and
/// mostly in that range, as unclipped samples do, unless they fill the stated limits or press
/// against limits of their own.
fn looks_normalized(view: View, amounts: &[usize], logged: &[(f64, f64)], stated: &[(f64, f64)]) -> bool {
    let within = |size: f64| logged.iter().all(|(low, high)| *low >= -size && *high <= size);
    let like_samples = |(index, &(low, high)): (usize, &(f64, f64))| {
        let at_edges = share(view, index, |value| (value - low).min(high - value) < 0.01 * (high - low));
        low < 0.0
            && high > 0.0
            && share(view, index, |value| value.abs() <= 1.0) > 0.5
            && (at_edges - 2.0 / view.steps().len() as f64) < 0.005
    };
    let fills = |(&(low, high), &(least, most)): (&(f64, f64), &(f64, f64))| {
        low >= least && high <= most && 3.0 * (high - low) > most - least
    };
    let explained = !stated.is_empty() && logged.iter().zip(stated).all(fills);
    within(1.0 + 1e-6)
        || (within(FAR_NORMALIZED) && !explained && amounts.iter().copied().zip(logged).all(like_samples))
}

fn check_limits(view: View, index: usize, (low, high): (f64, f64), normalized: bool) -> Option<Finding> {
    let name = view.action_name(index);
    let beyond = |low: f64, high: f64| {
        let (mut tally, mut first) = (Tally::default(), None);
        for step in view.steps() {
            let value = view.action(step)[index];
            if value.is_finite() && (value < low || value > high) {
                first.get_or_insert(value);
                tally.add(|| view.place(step, &name));
            }
        }
        (tally, number(first.unwrap_or_default()))
    };
    let of_all = |amount: usize| {
        format!("{}, {} of all", count(amount, "step"), percent(amount as f64 / view.steps().len() as f64))
    };
    if normalized {
        let mostly_far = share(view, index, |value| value.abs() > FAR_NORMALIZED / 3.0) > 0.5;
        let size = if mostly_far { FAR_NORMALIZED / 3.0 } else { FAR_NORMALIZED };
        let (far, value) = beyond(-size, size);
        let error = far.finding(|amount| {
            Finding::error(format!("{value} is too far outside [-1, 1] to be a normalised action ({}). If the log is in your units, leave out {NORMALIZED_ACTIONS}.", of_all(amount))).settled_by(NORMALIZED_ACTIONS)
        });
        return error.or_else(|| {
            beyond(-1.0, 1.0).0.finding(|amount| {
                Finding::note(format!("normalised samples beyond [-1, 1] were clipped ({}).", of_all(amount)))
            })
        });
    }
    let limits = format!("the limits {} to {}", number(low), number(high));
    let (far, value) = beyond(low - FAR * (high - low), high + FAR * (high - low));
    far.finding(|amount| {
        Finding::error(format!("{value} is far outside {limits} ({}). Correct the limits, or leave out the episodes that went beyond them. If actions were logged in [-1, 1], give {NORMALIZED_ACTIONS}.", of_all(amount))).settled_by(NORMALIZED_ACTIONS)
    })
    .or_else(|| {
        // A limit such as 0.1 is not exact in a log of f32 values.
        let rounding = 1e-6 * low.abs().max(high.abs());
        let (near, value) = beyond(low - rounding, high + rounding);
        near.finding(|amount| Finding::warning(format!("{value} is outside {limits}, and was clipped ({}). Check the limits.", of_all(amount))))
    })
}
