//! The columns of a trial's log: its arm, and the advice that was given.

use offbeat_policy::error::Result;
use offbeat_policy::stats::range;
use offbeat_policy::wording::ACTION;
use offbeat_policy::{TrainedPolicy, fold};

use super::adviser::Adviser;
use super::order::Order;
use super::profile::{Kind, Table, label_value};
use super::roles::Roles;
use super::sheet::Cell;
use crate::config::DataConfig;
use crate::recipe::Recipe;

/// As advice names them.
pub const ARM: &str = "arm";
pub const ARMS: [&str; 2] = ["control", "policy"];
pub const RECOMMENDED: &str = "recommended_";
pub const NOTE: &str = "note";
/// An amount is the advised one within this share of its range.
const NEAR: f64 = 0.05;

fn advice_for(table: &Table, column: usize) -> Option<usize> {
    (0..table.columns.len()).find(|own| advised_column(table, *own) == Some(as_one_word(table.name(column))))
}

/// A spreadsheet's user may have retyped the header as `Recommended Offer`.
fn as_one_word(name: &str) -> String {
    fold(name).replace(' ', "_")
}

/// The name of the column that this one holds advice for.
fn advised_column(table: &Table, column: usize) -> Option<String> {
    as_one_word(table.name(column)).strip_prefix(RECOMMENDED).map(str::to_owned)
}

/// Keeps a trial's own columns out of the roles, and gives that of its arm.
pub fn set_apart(table: &Table, roles: &mut Roles, config: &DataConfig) -> Result<Option<usize>> {
    let stated = config.comparison.as_ref().and_then(|own| own.arm.as_ref());
    let advice = || (0..table.columns.len()).filter(|column| advised_column(table, *column).is_some());
    let is_arm = |&column: &usize| {
        (!roles.actions.is_empty() || advice().next().is_some())
            && !roles.actions.contains(&column)
            && table.columns[column].filled > 0
            && table
                .sample(200)
                .all(|row| table.word(&row, column).is_none_or(|word| ARMS.contains(&&*fold(&word))))
    };
    let stated = stated.map(|name| table.find_one("arm", name)).transpose()?;
    let Some(arm) = stated.or(table.column(ARM).filter(|_| !config.is_resumed).filter(is_arm)) else {
        return Ok(None);
    };
    if roles.actions.is_empty() {
        roles.actions.extend((0..table.columns.len()).filter(|column| advice_for(table, *column).is_some()));
    }
    let own = advice().chain([arm]).chain(table.column(NOTE));
    roles
        .ignored
        .extend(own.filter(|column| !roles.inputs.contains(column) && !roles.actions.contains(column)));
    Ok(Some(arm))
}

/// Puts the `arm` in the place of the action, and gives the action's own columns.
pub fn take_as_action(roles: &mut Roles, arm: usize) -> Vec<usize> {
    let mut own = std::mem::replace(&mut roles.actions, vec![arm]);
    own.retain(|column| *column != arm);
    roles.ignored.extend(own.iter().copied().chain(roles.propensity.take()));
    roles.ignored.retain(|column| *column != arm);
    roles.inputs.retain(|column| *column != arm);
    roles.allowed.clear();
    roles.forget(ACTION);
    roles.is_unsure = false;
    own
}

/// By action column and row: what was advised, as [`Table::value`] has it.
fn advised(
    table: &Table,
    order: &Order,
    actions: &[usize],
    policy: Option<&TrainedPolicy>,
) -> Result<Option<Vec<Vec<f64>>>> {
    if let Some(columns) = actions.iter().map(|column| advice_for(table, *column)).collect::<Option<Vec<_>>>()
    {
        return Ok(Some(
            columns
                .iter()
                .map(|column| table.sheet.rows().map(|row| table.value(&row, *column)).collect())
                .collect(),
        ));
    }
    let Some(policy) = policy else { return Ok(None) };
    let answers = Adviser::new(policy, table)?.answer_all(order)?;
    let of_action = |(index, column): (usize, &usize)| {
        let value = |cell: &Cell| match (table.kind(*column), cell) {
            (Kind::Text, _) => label_value(&cell.text()),
            (_, Cell::Number(value)) => *value,
            _ => offbeat_policy::truth(&cell.text())
                .map(f64::from)
                .or(super::numbers::read_any(&cell.text(), false))
                .unwrap_or(f64::NAN),
        };
        answers
            .iter()
            .map(|own| own.as_ref().and_then(|own| own.cells.get(index)).map_or(f64::NAN, value))
            .collect()
    };
    Ok(Some(actions.iter().enumerate().map(of_action).collect()))
}

/// By row: 1 if the `actions` are as they were advised there or since the decision began, 0 if not, and -1 without advice.
pub fn followed(
    table: &Table,
    order: &Order,
    actions: &[usize],
    policy: Option<&TrainedPolicy>,
) -> Result<Option<Vec<f64>>> {
    let Some(advised) = advised(table, order, actions, policy)?.filter(|_| !actions.is_empty()) else {
        return Ok(None);
    };
    let hold =
        policy.map(Recipe::of).transpose()?.flatten().and_then(|own| own.pace).map_or(1, |pace| pace.rows);
    let done = |column: &usize| {
        let values: Vec<_> = table.sheet.rows().map(|row| table.value(&row, *column)).collect();
        let (low, high) = range(values.iter().copied().filter(|own| own.is_finite()));
        let is_amount = table.kind(*column) == Kind::Number
            && (table.columns[*column].has_fractions || table.columns[*column].distinct > 12);
        (values, if is_amount { NEAR * (high - low) } else { 0.0 })
    };
    let (done, mut flags): (Vec<_>, _) = (actions.iter().map(done).collect(), vec![-1.0; table.sheet.len()]);
    for (rows, _) in order.episodes() {
        for (at, row) in
            rows.iter().map(|row| *row as usize).enumerate().filter(|(_, row)| !advised[0][*row].is_nan())
        {
            let is_like = |earlier: &u32| {
                done.iter()
                    .zip(&advised)
                    .all(|((done, near), advised)| (done[row] - advised[*earlier as usize]).abs() <= *near)
            };
            flags[row] = rows[at.saturating_sub(hold)..=at].iter().any(is_like).into();
        }
    }
    Ok(Some(flags))
}
