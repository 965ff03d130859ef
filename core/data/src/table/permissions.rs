//! Matches the columns that say whether a choice was allowed to their choices.

use std::collections::BTreeSet;

use offbeat_policy::ActionColumn;
use offbeat_policy::error::Result;
use offbeat_policy::text::list_names;
use offbeat_policy::wording::ALLOWED;

use super::labels::{Coder, labels};
use super::names::{PERMISSIONS, is_among, words};
use super::profile::Table;
use super::roles::Roles;
use crate::actions::MAX_CODES;
use crate::config::{ActionKind, DataConfig};
use crate::finding::Finding;

/// A choice was forbidden where it was never made, if it would otherwise have been made this often.
const MISSED: f64 = 12.0;

/// Keeps the flags that are about a choice, and gives the code of each. It gives none if they are in order of code.
pub fn match_choices(
    table: &Table,
    roles: &mut Roles,
    (action, kind): &(ActionColumn, ActionKind),
    config: &DataConfig,
    findings: &mut Vec<Finding>,
) -> Result<Vec<i64>> {
    if roles.allowed.is_empty() || config.judges {
        return Ok(config.inherited_codes.clone());
    }
    let (are_stated, mut found) = (!config.allowed.is_empty(), Vec::new());
    if *kind == ActionKind::Discrete && roles.actions.len() == 1 {
        let choices = if action.labels.is_empty() {
            &labels(table, roles.actions[0], MAX_CODES)?
        } else {
            &action.labels
        };
        found = by_name(table, roles, action, choices, are_stated);
        if !are_stated || !found.is_empty() {
            for &column in &roles.allowed {
                let is_open = found.iter().all(|(own, _)| *own != column);
                let choice = is_open.then(|| never_made(table, column, roles.actions[0], choices)).flatten();
                let code = choice
                    .and_then(|at| code(action, choices, at))
                    .filter(|code| found.iter().all(|(_, own)| own != code));
                found.extend(code.map(|code| (column, code)));
            }
        }
    }
    if are_stated && found.is_empty() {
        return Ok(Vec::new());
    }
    let said = |&(column, code): &(usize, i64)| {
        let choice = action.labels.get(code as usize).map_or(code.to_string(), |label| format!("{label:?}"));
        format!("{:?} for {choice}", table.name(column))
    };
    findings.extend((!found.is_empty()).then(|| {
        let said = found.iter().map(said).collect::<Vec<_>>().join(", ");
        Finding::note(format!(
            "these columns say where a choice was allowed: {said}. To change that, give {ALLOWED}."
        ))
    }));
    roles.allowed.retain(|column| found.iter().all(|(own, _)| own != column));
    findings.extend((!roles.allowed.is_empty()).then(|| {
        let message = format!(
            "these say nothing about allowed choices, since neither their names nor their values match one that the log made: {}. Put the choice in the name, as in `allowed_voucher`.",
            list_names(&table.names(&roles.allowed))
        );
        Finding::warning(message)
    }));
    let codes;
    (roles.allowed, codes) = found.into_iter().unzip();
    Ok(codes)
}

fn code(action: &ActionColumn, choices: &[String], at: usize) -> Option<i64> {
    if action.labels.is_empty() { choices[at].parse().ok() } else { Some(at as i64) }
}

/// The one choice that is common where a flag is set, and never made where it is not.
fn never_made(table: &Table, flag: usize, action: usize, choices: &[String]) -> Option<usize> {
    let (mut coder, mut counts) = (Coder::new(choices), vec![[0.0; 2]; choices.len()]);
    for row in table.sheet.rows() {
        if let Some(choice) = table.word(&row, action).and_then(|word| coder.code(&word)) {
            counts[choice as usize][usize::from(table.number(&row, flag) != 0.0)] += 1.0;
        }
    }
    let [unset, set] = [0, 1].map(|at| counts.iter().map(|counts| counts[at]).sum::<f64>());
    let mut found =
        (0..choices.len()).filter(|&at| counts[at][0] == 0.0 && counts[at][1] / set * unset > MISSED);
    found.next().filter(|_| found.next().is_none())
}

/// The flags of allowed choices whose names end or begin with a choice, such as `allowed_voucher`, each with its code.
/// The names of flags that the user stated may hold any other words too.
fn by_name(
    table: &Table,
    roles: &Roles,
    action: &ActionColumn,
    choices: &[String],
    are_stated: bool,
) -> Vec<(usize, i64)> {
    let code = |at: usize| code(action, choices, at);
    let own = words(&action.name);
    // `premium_eligible` is about "Premium upgrade", if no other choice has that word.
    let only_with = |name: &[String]| {
        let mut found = (0..choices.len())
            .filter(|&at| !name.is_empty() && name.iter().all(|word| words(&choices[at]).contains(word)));
        found.next().filter(|_| found.next().is_none())
    };
    let find = |&column: &usize| {
        let mut name = words(table.name(column));
        name.retain(|word| !is_among(word, PERMISSIONS) && !is_among(word, "is ok for"));
        let shorter: Vec<_> = name.iter().filter(|word| !own.contains(word)).cloned().collect();
        let at = [name, shorter].iter().find_map(|name| {
            choices.iter().position(|choice| words(choice) == *name).or_else(|| only_with(name))
        })?;
        Some((column, code(at)?))
    };
    let within = |&column: &usize| {
        let name = words(table.name(column));
        let sizes = choices.iter().map(|choice| words(choice)).enumerate().filter_map(|(at, choice)| {
            (!choice.is_empty() && name.windows(choice.len()).any(|part| part == choice))
                .then_some((choice.len(), at))
        });
        Some((column, code(sizes.max()?.1)?))
    };
    // Where a name holds a choice only by chance, the others do not, or they hold the same one.
    let all: Option<Vec<_>> =
        roles.allowed.iter().map(|column| find(column).or_else(|| within(column))).collect();
    let is_distinct = |all: &Vec<(usize, i64)>| {
        all.iter().map(|(_, code)| code).collect::<BTreeSet<_>>().len() == all.len()
    };
    all.filter(|all| are_stated && !action.numeric && is_distinct(all))
        .unwrap_or_else(|| roles.allowed.iter().filter_map(find).collect())
}
