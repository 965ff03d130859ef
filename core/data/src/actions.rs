//! Works out the action space from the logged actions and the user's settings.

use std::collections::BTreeSet;

use offbeat_policy::error::{Result, require};
use offbeat_policy::space::{ActionSpace, list_names};
use offbeat_policy::text::count;
use offbeat_policy::wording::{ACTION_KIND, CONTINUOUS_ACTIONS};

use super::amounts::column;
use super::config::{ActionKind, DataConfig};
use super::finding::{Finding, Tally};
use super::view::View;

/// The most choices, or combinations of choices, that an action may have.
pub(crate) const MAX_CODES: usize = 1024;
/// More choices than this are more likely to be amounts.
pub(crate) const MANY_CODES: usize = 30;

/// Beside amounts, whole numbers are taken as codes only in a log with this many steps for each.
pub(crate) const STEPS_PER_CODE: usize = 10;

/// How the actions were written, over the whole log.
#[derive(serde::Serialize, serde::Deserialize)]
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
    let mut discrete = kinds(view, spelling, config, findings)?;
    let combinations = combinations(view, &discrete).unwrap_or_else(|error| {
        // The log is then still described, as if they were amounts.
        findings.push(*error);
        discrete.fill(false);
        Vec::new()
    });
    let codes = |column: usize| combinations.iter().map(|codes| codes[column]).collect::<BTreeSet<_>>().len();
    let most = (0..combinations.first().map_or(0, Vec::len)).map(codes).max().unwrap_or(0);
    if most > MANY_CODES && config.action_kind.is_empty() {
        findings.push(Finding::warning(format!(
            "the actions were read as {} that have no order. If they are amounts, give {CONTINUOUS_ACTIONS}.",
            count(most, "choice")
        )));
    }
    if discrete == [true] {
        return Ok((ActionSpace::Discrete { codes: combinations.concat() }, false));
    }
    let amounts: Vec<_> = (0..discrete.len()).filter(|&index| !discrete[index]).collect();
    let (limits, normalized) = super::amounts::resolve(view, &amounts, config, findings)?;
    let (low, high) = limits.into_iter().unzip();
    Ok(match combinations.len() {
        0 => (ActionSpace::Continuous { low, high }, normalized),
        _ => (ActionSpace::Mixed { discrete, combinations, low, high }, normalized),
    })
}

/// For each number of the action, whether it is a code.
fn kinds(
    view: View,
    spelling: &Spelling,
    config: &DataConfig,
    findings: &mut Vec<Finding>,
) -> Result<Vec<bool>> {
    let (width, stated) = (view.action_width, &config.action_kind);
    if !stated.is_empty() {
        let message = format!(
            "gives {}, but each logged action has {}. Give one kind for all, or one for each.",
            count(stated.len(), "kind"),
            count(width, "number")
        );
        require(stated.len() == 1 || stated.len() == width, "data.action_kind", message)?;
        return Ok(stated.iter().cycle().take(width).map(|kind| *kind == ActionKind::Discrete).collect());
    }
    if config.action_low.len() == width || (width == 1 && !config.action_low.is_empty()) {
        if spelling.integers && spelling.scalar {
            findings.push(Finding::warning("the actions are whole numbers, but were read as continuous because limits were given. If they are choices, leave the limits out."));
        }
        return Ok(vec![false; width]);
    }
    if width == 1 {
        return Ok(vec![looks_discrete(view, spelling, findings)]);
    }
    let found: Vec<_> = (0..width).map(|index| spelling.integers || has_few_codes(view, index)).collect();
    let names: Vec<_> =
        (0..width).filter(|&index| found[index]).map(|index| view.action_name(index)).collect();
    if !names.is_empty() {
        findings.push(Finding::note(format!(
            "{} hold only whole numbers, so they were read as choices. To overrule that, give {ACTION_KIND} one kind for each number, such as discrete,continuous.",
            list_names(&names)
        )));
    }
    Ok(found)
}

/// Whether one number of the action takes a few whole values, each of them often.
fn has_few_codes(view: View, index: usize) -> bool {
    let mut codes = BTreeSet::new();
    let few = column(view, index).all(|value| {
        codes.insert(value as i64);
        value.fract() == 0.0 && codes.len() <= MANY_CODES
    });
    few && codes.len() > 1 && view.steps().len() >= STEPS_PER_CODE * codes.len()
}

fn looks_discrete(view: View, spelling: &Spelling, findings: &mut Vec<Finding>) -> bool {
    if spelling.integers || !spelling.scalar {
        return spelling.integers;
    }
    let mut fractions = Tally::default();
    for step in view.steps().filter(|&step| view.action(step)[0].fract().abs() > 0.0) {
        fractions.add(|| view.place(step, "actions"));
    }
    let whole = fractions.count == 0;
    if whole {
        findings.push(Finding::note(format!(
            "every action is a whole number, so they were read as discrete choices. If they are amounts, give {CONTINUOUS_ACTIONS}."
        )));
    } else if fractions.count * 20 < view.steps().len() {
        findings.extend(fractions.finding(|amount| {
            Finding::warning(format!("is not a whole number, unlike nearly all other actions ({} in all), so all were read as continuous. If they are choices, correct it.", count(amount, "step")))
        }));
    }
    whole
}

/// The codes that occur together in the `discrete` numbers, ascending. There are none if there is no such number.
fn combinations(view: View, discrete: &[bool]) -> std::result::Result<Vec<Vec<i64>>, Box<Finding>> {
    let refuse = |step, problem: String| {
        Err(Finding::error(format!("{problem} If they are amounts, give {CONTINUOUS_ACTIONS}."))
            .at(view.place(step, "actions"))
            .into())
    };
    let (mut found, mut codes) = (BTreeSet::new(), Vec::new());
    for step in view.steps().take_while(|_| discrete.contains(&true)) {
        let logged =
            || view.action(step).iter().zip(discrete).filter(|(_, is_code)| **is_code).map(|(code, _)| *code);
        if !logged().all(f64::is_finite) {
            continue;
        }
        if let Some(code) = logged().find(|code| code.fract() != 0.0 || code.abs() >= 2f64.powi(53)) {
            return refuse(
                step,
                format!("{code} is not a whole number below 2^53, so it cannot be the code of a choice."),
            );
        }
        codes.clear();
        codes.extend(logged().map(|code| code as i64));
        if !found.contains(&codes) && found.insert(codes.clone()) && found.len() > MAX_CODES {
            return refuse(
                step,
                format!(
                    "there are more than {MAX_CODES} different actions, which is the limit for discrete ones."
                ),
            );
        }
    }
    Ok(found.into_iter().collect())
}
