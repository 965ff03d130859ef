//! Works out the action space from the logged actions and the user's settings.

use std::collections::BTreeSet;

use super::config::{ActionKind, DataConfig};
use super::dataset::View;
use super::finding::{Finding, Tally};
use crate::error::{Error, Result, require};
use crate::space::{ActionSpace, column_name};
use crate::stats::range;
use crate::text::{count, number, percent};

/// The most choices that a discrete action may have.
const MAX_CODES: usize = 1024;
/// An action beyond its limits by more than this share of their range is an error.
const FAR: f64 = 0.25;
/// No normalised sample is believed beyond this size, nor most of them beyond a third of it.
const FAR_NORMALIZED: f64 = 9.0;

/// How the actions were written, over the whole log.
pub struct Spelling {
    pub integers: bool,
    pub scalar: bool,
}

/// The space, and whether the logged values are normalised.
pub fn resolve(
    view: View,
    spelling: &Spelling,
    config: &DataConfig,
    findings: &mut Vec<Finding>,
) -> Result<(ActionSpace, bool)> {
    let whole = || column(view, 0).all(|value| value.fract() == 0.0);
    let discrete = match config.action_kind {
        Some(kind) => kind == ActionKind::Discrete,
        None if !config.action_low.is_empty() => {
            if spelling.integers && spelling.scalar {
                findings.push(Finding::warning("the actions are whole numbers, but were read as continuous because limits were given. If they are choices, leave the limits out."));
            }
            false
        }
        None if spelling.integers => true,
        None if spelling.scalar && whole() => {
            findings.push(Finding::note("every action is a whole number, so they were read as discrete choices. If they are amounts, give --action-kind continuous."));
            true
        }
        None => false,
    };
    if discrete { Ok((discrete_space(view)?, false)) } else { continuous_space(view, config, findings) }
}

/// The finite values of one number of the action.
fn column(view: View<'_>, index: usize) -> impl Iterator<Item = f64> {
    view.steps().map(move |step| view.action(step)[index]).filter(|value| value.is_finite())
}

fn share(view: View, index: usize, holds: impl Fn(f64) -> bool) -> f64 {
    column(view, index).filter(|&value| holds(value)).count() as f64 / view.steps().len() as f64
}

fn discrete_space(view: View) -> Result<ActionSpace> {
    let refuse = |step, problem: String| {
        Err(Error::Data(
            view.place(step, "actions"),
            format!("{problem} If the actions are amounts, give --action-kind continuous."),
        ))
    };
    if view.action_width > 1 {
        return refuse(
            0,
            format!(
                "each action has {} numbers, but a discrete action must be one choice.",
                view.action_width
            ),
        );
    }
    let mut codes = BTreeSet::new();
    for step in view.steps().filter(|&step| view.action(step)[0].is_finite()) {
        let code = view.action(step)[0];
        if code.fract() != 0.0 || code.abs() >= 2f64.powi(53) {
            return refuse(
                step,
                format!("{code} is not a whole number below 2^53, so it cannot be the code of a choice."),
            );
        }
        if codes.insert(code as i64) && codes.len() > MAX_CODES {
            return refuse(
                step,
                format!(
                    "there are more than {MAX_CODES} different actions, which is the limit for discrete ones."
                ),
            );
        }
    }
    Ok(ActionSpace::Discrete { codes: codes.into_iter().collect() })
}

fn continuous_space(
    view: View,
    config: &DataConfig,
    findings: &mut Vec<Finding>,
) -> Result<(ActionSpace, bool)> {
    let width = view.action_width;
    let logged: Vec<_> = (0..width)
        .map(|index| range(column(view, index)))
        .map(|(low, high)| if low <= high { (low, high) } else { (0.0, 0.0) })
        .collect();
    let stated: Vec<_> = config.action_low.iter().copied().zip(config.action_high.iter().copied()).collect();
    require(
        stated.is_empty() || stated.len() == width,
        "data.action_low",
        format!(
            "gives {}, but each logged action has {}. Give one limit for each.",
            count(stated.len(), "limit"),
            count(width, "number")
        ),
    )?;
    let within_stated =
        logged.iter().zip(&stated).all(|(logged, stated)| logged.0 >= stated.0 && logged.1 <= stated.1);

    let mut normalized = config.normalized_actions == Some(true);
    if config.normalized_is_inherited {
        normalized =
            !(within_stated && (0..width).any(|index| share(view, index, |value| value.abs() > 1.0) > 0.01));
        findings.push(if normalized {
            Finding::note("the actions were read as normalised, as in the policy's own log. If they are in your units, give --normalized-actions=false.")
        } else {
            Finding::warning("the policy's own log had normalised actions, but these fit your limits and not [-1, 1], so they were read in your units. If that is wrong, give --normalized-actions.")
        });
    } else if config.normalized_actions.is_none()
        && stated != vec![(-1.0, 1.0); width]
        && looks_normalized(view, &logged, within_stated && !stated.is_empty())
    {
        findings.push(Finding::warning(
            "the actions look normalised to [-1, 1], but are not declared so. If they are, give --normalized-actions with the real \
             --action-low and --action-high. If they are already in your units, give --normalized-actions=false.",
        ));
    }

    for (index, &limits) in stated.iter().enumerate() {
        findings.extend(check_limits(view, index, limits, normalized));
    }
    if stated.is_empty() {
        findings.push(Finding::note("no action limits were given, so the policy keeps to the logged range. Give --action-low and --action-high to set them."));
    }
    let (low, high) = if stated.is_empty() { logged } else { stated }.into_iter().unzip();
    Ok((ActionSpace::Continuous { low, high }, normalized))
}

/// Actions look normalised when all lie in [-1, 1], or when no stated limits explain them and they
/// lie on both sides of that range as unclipped samples do.
fn looks_normalized(view: View, logged: &[(f64, f64)], within_stated: bool) -> bool {
    let within = |size: f64| logged.iter().all(|(low, high)| *low >= -size && *high <= size);
    let mostly =
        |least: f64| (0..logged.len()).all(|index| share(view, index, |value| value.abs() <= 1.0) > least);
    within(1.0 + 1e-6)
        || (within(FAR_NORMALIZED)
            && !within_stated
            && logged.iter().all(|(low, high)| *low < 0.0 && *high > 0.0)
            && mostly(0.6))
}

fn check_limits(view: View, index: usize, (low, high): (f64, f64), normalized: bool) -> Option<Finding> {
    let name = column_name("actions", index, view.action_width);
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
            Finding::error(format!("{value} is too far outside [-1, 1] to be a normalised action ({}). If the log is in your units, leave out --normalized-actions.", of_all(amount)))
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
        Finding::error(format!("{value} is far outside {limits} ({}). Correct the limits or the log, or give --normalized-actions if actions were logged in [-1, 1].", of_all(amount)))
    })
    .or_else(|| {
        // A limit such as 0.1 is not exact in a log of f32 values.
        let rounding = 1e-6 * low.abs().max(high.abs());
        let (near, value) = beyond(low - rounding, high + rounding);
        near.finding(|amount| Finding::warning(format!("{value} is outside {limits}, and was clipped ({}). Check the limits.", of_all(amount))))
    })
}
