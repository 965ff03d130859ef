//! Finds the cells of a row that cannot be used.

use std::collections::BTreeMap;
use std::fmt;

use offbeat_policy::error::Place;
use offbeat_policy::space::column_name;
use offbeat_policy::text::{count, number};
use offbeat_policy::wording::{DROP_BAD_CELLS, IGNORE};

use super::layout::Layout;
use crate::batch::Batch;
use crate::finding::{Finding, Tally};

/// Bad cells beyond this many are counted and not listed.
const LISTED: usize = 20;
const LISTED_PER_FIELD: usize = 5;
/// What to do about a bad cell, which may be an input's.
pub fn remedy(is_input: bool) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        write!(out, "Correct the cell, or give {DROP_BAD_CELLS}{}.", if is_input { " or fill" } else { "" })
    })
}

#[derive(Default)]
pub struct Cells {
    listed: Vec<Finding>,
    unlisted: usize,
    /// How many bad cells each field has.
    bad: BTreeMap<String, usize>,
    disagreements: Tally,
}

/// A larger number is no reading, and its square is beyond what f32 holds.
const ABSURD: f64 = 1e20;

#[inline]
pub fn usable(value: f64) -> bool {
    value.abs() < ABSURD
}

/// What belongs in a cell whose value is not [`usable`].
pub fn wanted(value: f64) -> &'static str {
    if value.is_finite() { "a number below 1e20" } else { "a finite number" }
}

impl Cells {
    /// Lists a bad cell, or only counts it if there are many.
    pub fn add(&mut self, place: Place, message: impl FnOnce() -> String) {
        let in_field = self.bad.entry(place.field.clone().unwrap_or_default()).or_default();
        *in_field += 1;
        if *in_field > LISTED_PER_FIELD || self.listed.len() >= LISTED {
            self.unlisted += 1;
        } else {
            self.listed.push(Finding::error(message()).at(place));
        }
    }

    fn refuse(&mut self, place: Place, value: f64, wanted: &str) {
        self.add(place, || {
            let found = match value {
                _ if value.is_nan() => "NaN, null or text".to_owned(),
                _ if value.is_infinite() => if value > 0.0 { "Infinity" } else { "-Infinity" }.to_owned(),
                _ => number(value),
            };
            format!("holds {found} where {wanted} is needed. {}", remedy(true))
        });
    }

    pub(super) fn check(
        &mut self,
        batch: &Batch,
        row: usize,
        layout: &Layout,
        place: impl Fn(&str) -> Place + Copy,
    ) {
        for (field, table) in [("obs", Some(&batch.obs)), ("new_obs", batch.next_obs.as_ref())] {
            let Some(values) = table.map(|table| table.row(row)) else { continue };
            let selected = layout.selection.columns.iter().map(|&column| values[column]);
            self.numbers(selected, |index| place(&cell_name(field, &layout.selection.names[index])));
        }
        let action = batch.actions.row(row);
        self.numbers(action.iter().copied(), |index| place(&column_name("actions", index, action.len())));
        self.numbers([batch.rewards[row]], |_| place("rewards"));
        self.numbers(batch.time.as_ref().map(|times| times[row]), |_| place("t"));
        self.flags(batch, row, place);
        self.probabilities(batch, row, place);
    }

    /// Checks the numbers of one field. `place` is given the index of a bad one.
    fn numbers(&mut self, values: impl IntoIterator<Item = f64>, place: impl Fn(usize) -> Place) {
        for (index, value) in values.into_iter().enumerate().filter(|(_, value)| !usable(*value)) {
            self.refuse(place(index), value, wanted(value));
        }
    }

    fn flags(&mut self, batch: &Batch, row: usize, place: impl Fn(&str) -> Place) {
        for (field, flags) in
            [("terminateds", &batch.terminated), ("truncateds", &batch.truncated), ("dones", &batch.done)]
        {
            if let Some(flag) =
                flags.as_ref().map(|flags| flags[row]).filter(|flag| *flag != 0.0 && *flag != 1.0)
            {
                self.refuse(place(field), flag, "true or false");
            }
        }
    }

    fn probabilities(&mut self, batch: &Batch, row: usize, place: impl Fn(&str) -> Place) {
        let [log_prob, prob] =
            [&batch.log_prob, &batch.prob].map(|values| values.as_ref().map(|values| values[row]));
        if let Some(log_prob) = log_prob.filter(|value| !usable(*value)) {
            self.refuse(place("action_logp"), log_prob, "a finite number");
        }
        // Beside its logarithm, a probability may have been rounded to 0.
        if let Some(prob) =
            prob.filter(|prob| !(prob.is_finite() && (*prob > 0.0 || (*prob == 0.0 && log_prob.is_some()))))
        {
            self.refuse(place("action_prob"), prob, "a probability above 0");
        }
        if let (Some(log_prob), Some(prob)) = (log_prob, prob)
            && (log_prob.exp() - prob).abs() > 0.01 * prob + 1e-4
        {
            self.disagreements.add(|| place("action_prob"));
        }
    }

    pub fn findings(self) -> Vec<Finding> {
        let mut findings = self.listed;
        if let Some((field, amount)) =
            self.bad.iter().max_by_key(|(_, amount)| **amount).filter(|_| self.unlisted > 0)
        {
            let remedy = match field {
                _ if field.contains("obs") => {
                    format!(" A column that is not a reading can be left out with {IGNORE}.")
                }
                _ if field.starts_with("actions") => " Write labels as numeric codes.".into(),
                _ => String::new(),
            };
            findings.push(Finding::error(format!(
                "the list leaves out {}. {field:?} has the most, {amount}.{remedy}",
                count(self.unlisted, "more bad cell")
            )));
        }
        findings.extend(self.disagreements.finding(|amount| {
            Finding::warning(format!("`action_prob` and `action_logp` disagree ({} in all). `action_logp` is preferred; check which one is right.", count(amount, "step")))
        }));
        findings
    }
}

/// `new_obs[1]` for the column `obs[1]`, and `new_obs.temp` for the column `temp`.
fn cell_name(field: &str, column: &str) -> String {
    match column.strip_prefix("obs") {
        Some(rest) if rest.is_empty() || rest.starts_with(['[', '.']) => format!("{field}{rest}"),
        _ => format!("{field}.{column}"),
    }
}
