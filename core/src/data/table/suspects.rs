//! Finds inputs that look recorded after the decision. A policy cannot be given those when it acts.

use super::guess::{EARLIER, LATER, REWARDS, mentions, words};
use super::profile::Table;
use super::roles::{Reason, Roles};
use crate::data::config::DataConfig;
use crate::data::finding::Finding;
use crate::error::Result;
use crate::stats::{correlation, median};
use crate::text::list_names;

/// Besides the words for a reward.
const RESULTS: &str = "response responded bought sold redeemed churned refunded recommended";
/// An input that follows the reward this closely is taken for another spelling of it.
const CLOSE: f64 = 0.98;
/// One that follows it this closely may be a result, or only a good forecast. It gets a warning.
const NEAR: f64 = 0.8;
/// Fewer rows than these can agree by chance.
const ENOUGH: usize = 20;

/// Inputs are compared with this many of the actions.
const COMPARED: usize = 8;

/// Guessed inputs are left out. Those that the user named only get a warning.
pub fn leave_out(
    roles: &mut Roles,
    table: &Table,
    config: &DataConfig,
    is_independent: bool,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let (sample, formula) = (table.sample(), roles.reward.clone().unwrap_or_default());
    let rewards: Vec<_> =
        sample.iter().map(|row| formula.value(|column| table.number(row, column))).collect();
    // A reward that stands in a later row is made of what was known in that row.
    let (parts, is_delayed) = (formula.columns(), config.reward_delay.unwrap_or(0) > 0);
    let is_suspect = |&column: &usize| {
        let name = words(table.name(column));
        let is_result = || {
            REWARDS.iter().chain([&RESULTS]).any(|list| mentions(&name, list)) && !mentions(&name, EARLIER)
        };
        // In a process, the reward may well follow from the state alone.
        let follows = || {
            is_independent
                && follows(&sample.iter().map(|row| table.number(row, column)).collect::<Vec<_>>(), &rewards)
        };
        mentions(&name, LATER)
            || (!is_delayed
                && (parts.contains(&column) || (config.obs.is_empty() && is_result()) || follows()))
    };
    let suspects: Vec<_> = roles
        .inputs
        .iter()
        .copied()
        .filter(|_| !config.judges && roles.next.is_empty())
        .filter(is_suspect)
        .collect();
    if config.obs.is_empty() {
        roles.left_out.retain(|(column, _)| !parts.contains(column));
        roles.inputs.retain(|column| !suspects.contains(column));
        roles.left_out.extend(
            suspects.iter().filter(|column| parts != [**column]).map(|column| (*column, Reason::Later)),
        );
        roles.guessed.push(("--obs", roles.inputs.clone()));
    } else if !suspects.is_empty() {
        findings.push(Finding::warning(format!(
            "these inputs look recorded after the decision: {}. If they were, the verdict is worthless; leave them out of --obs.",
            list_names(&table.names(&suspects))
        )));
    }
    let series = |column: usize| sample.iter().map(|row| table.number(row, column)).collect::<Vec<_>>();
    let is_near = |column: &usize| {
        let (values, rewards) = known_pairs(&series(*column), &rewards);
        !suspects.contains(column) && values.len() >= ENOUGH && correlation(&values, &rewards).abs() > NEAR
    };
    let is_checked = is_independent && !is_delayed && !config.judges;
    let near: Vec<_> = roles.inputs.iter().copied().filter(|column| is_checked && is_near(column)).collect();
    findings.extend((!near.is_empty()).then(|| Finding::warning(format!(
        "these inputs follow the reward closely: {}. If they were recorded after the decision, the verdict is worthless; leave them out with --ignore.",
        list_names(&table.names(&near))
    ))));
    let actions: Vec<_> = roles.actions.iter().take(COMPARED).map(|&column| series(column)).collect();
    // It may be the set-point as measured, or all that a simple controller heeds. So it stays in.
    let copies: Vec<_> = roles
        .inputs
        .iter()
        .copied()
        .filter(|&column| actions.iter().any(|action| follows(&series(column), action)))
        .collect();
    findings.extend((!copies.is_empty()).then(|| Finding::warning(format!(
        "these inputs all but copy an action: {}. If they are measured after it is set, leave them out with --ignore, or the policy only repeats them.",
        list_names(&table.names(&copies))
    ))));
    if roles.inputs.is_empty() && roles.allowed.is_empty() {
        let names = list_names(&table.sheet.names);
        return Err(table.sheet.refuse(format!(
            "no column is left to say what was known before each decision. Name some of {names} with --obs."
        )));
    }
    roles.inputs.iter().chain(&roles.next).try_for_each(|&column| table.require_clear(column))
}

fn known_pairs(values: &[f64], rewards: &[f64]) -> (Vec<f64>, Vec<f64>) {
    values.iter().zip(rewards).filter(|(a, b)| a.is_finite() && b.is_finite()).unzip()
}

/// Whether values follow the rewards closely, or leave their usual value exactly where those do.
fn follows(values: &[f64], rewards: &[f64]) -> bool {
    let (values, rewards) = known_pairs(values, rewards);
    let rests = |values: &[f64], usual: f64| values.iter().map(|value| *value == usual).collect::<Vec<_>>();
    let rests_alike = |usual: f64| {
        let (own, theirs) = (rests(&values, 0.0), rests(&rewards, usual));
        own == theirs
            && (10..own.len().saturating_sub(10)).contains(&own.iter().filter(|rests| **rests).count())
    };
    values.len() >= ENOUGH
        && (correlation(&values, &rewards).abs() > CLOSE
            || rests_alike(0.0)
            || rests_alike(median(rewards.clone())))
}
