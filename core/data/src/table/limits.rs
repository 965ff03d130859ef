//! Limits on measured quantities, such as `pressure <= 7.5`.

use offbeat_policy::error::{Error, Result};

use super::formula::Formula;
use super::numbers::only_reading;
use super::profile::Table;
use crate::features::{Budget, LIMIT_VALUES};

/// The left and the right side of a comparison, and whether the left is to be the smaller.
fn sides(
    text: &str,
    table: &Table,
    is_inherited: bool,
    example: &str,
) -> std::result::Result<(Formula, Formula, bool), String> {
    let read = |text: &str| {
        let as_number = |problem| only_reading(text).ok_or(problem);
        Formula::new(text.trim(), table, is_inherited)
            .or_else(|problem| Formula::new(&as_number(problem)?.to_string(), table, is_inherited))
    };
    let signs = [("<=", true), ("≤", true), (">=", false), ("≥", false), ("<", true), (">", false)];
    let mut problem = format!("is no limit. Write it as {example}.");
    // A column's name or a bracket may hold such a sign too.
    for (at, sign, is_upper) in signs
        .iter()
        .flat_map(|(sign, is_upper)| text.rmatch_indices(sign).map(move |(at, _)| (at, sign, is_upper)))
    {
        let (left, right) = (&text[..at], &text[at + sign.len()..]);
        match [left, right].map(read) {
            _ if right.starts_with('=') => {}
            [Ok(left), Ok(right)] if left.columns().is_empty() && right.columns().is_empty() => {
                return Err("names no column. Put one on its left.".into());
            }
            [Ok(left), Ok(right)] => return Ok((left, right, *is_upper)),
            [Err(found), _] | [_, Err(found)] => problem = found,
        }
    }
    Err(problem)
}

/// The formula for how far a row is beyond a limit, which is above 0 where it breaks it.
pub fn excess(text: &str, table: &Table, is_inherited: bool) -> Result<Formula> {
    let refuse = |problem: String| Error::Setting("data.limit".into(), format!("{text:?} {problem}"));
    match sides(text, table, is_inherited, "`pressure <= 7.5` or `purity >= 98`").map_err(refuse)? {
        (left, right, _) if left.is_condition() || right.is_condition() => {
            Err(refuse("holds several conditions. Give each as a limit of its own.".into()))
        }
        (left, right, is_upper) => Ok(if is_upper { left.less(right) } else { right.less(left) }),
    }
}

/// The same for a budget. A condition on its left counts as 1 where it holds.
pub fn budget(text: &str, table: &Table, is_inherited: bool) -> Result<(Formula, Budget)> {
    let refuse = |problem: String| Error::Setting("data.budget".into(), format!("{text:?} {problem}"));
    let (left, right, is_upper) =
        sides(text, table, is_inherited, "`cost <= 2` or `(offer == 'call') <= 0.1`").map_err(refuse)?;
    let bound = Some(right.value(|_, _| f64::NAN))
        .filter(|bound| bound.is_finite() && right.columns().is_empty() && !left.columns().is_empty());
    let bound = bound.ok_or_else(|| {
        refuse("must have a number on its right, which bounds the mean per decision.".into())
    })?;
    Ok((if is_upper { left.less(right) } else { right.less(left) }, Budget { bound, is_upper }))
}

/// Appends what is stored of a limit for one decision, given the `excesses` of its rows.
pub fn store(excesses: &[f64], is_budget: bool, stored: &mut Vec<f64>) {
    let counted = |excess: &f64| if is_budget { *excess } else { f64::from(*excess > 0.0) };
    stored.push(excesses.iter().map(counted).sum::<f64>() / excesses.len() as f64);
    stored.extend((0..LIMIT_VALUES).map(|at| excesses[(2 * at + 1) * excesses.len() / (2 * LIMIT_VALUES)]));
}

#[cfg(test)]
mod tests {
    use super::super::formula::cell;
    use super::super::profile::tests::table;
    use super::*;

    fn value(text: &str) -> std::result::Result<f64, String> {
        let table = table(&["pressure,share <5mm", "8,3", "1,1"]);
        let formula = excess(text, &table, false).map_err(|error| error.to_string())?;
        Ok(formula.value(|column, _| cell(&table, &table.sheet.row(0), column)))
    }

    #[test]
    fn the_excess_matches_a_hand_calculation() {
        let found = [
            "pressure <= 7.5",
            "pressure <= 7,25",
            "pressure > .5",
            "pressure≥9",
            "7 < 2 * pressure",
            "share <5mm < 1",
            "abs(pressure - 10) <= share <5mm",
        ];
        assert_eq!(found.map(value), [0.5, 0.75, -7.5, 1.0, -9.0, 2.0, -1.0].map(Ok));
    }

    #[test]
    fn what_is_not_one_limit_is_refused() {
        for (text, part) in [
            ("6 <= pressure <= 7.5", "several"),
            ("pressure >= 6 and pressure <= 7", "several"),
            ("pressure", "no limit"),
            ("presure <= 7", "\"presure\""),
            ("pressure <= 7,500", "\",500\""),
            ("1 <= 2", "no column"),
        ] {
            assert!(value(text).unwrap_err().contains(part), "{text}: {:?}", value(text));
        }
    }
}
