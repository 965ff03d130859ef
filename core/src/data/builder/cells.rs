//! Finds the cells of a row that cannot be used.

use std::collections::BTreeMap;

use crate::data::batch::Batch;
use crate::data::finding::{Finding, Tally};
use crate::error::Place;
use crate::text::{count, number};

/// Bad cells beyond this many are counted and not listed.
const LISTED: usize = 20;
const LISTED_PER_FIELD: usize = 5;

#[derive(Default)]
pub struct Cells {
    listed: Vec<Finding>,
    unlisted: usize,
    /// How many bad cells each field has.
    bad: BTreeMap<String, usize>,
    disagreements: Tally,
}

/// Whether a network, which works in f32, can take the value.
fn usable(value: f64) -> bool {
    (value as f32).is_finite()
}

impl Cells {
    fn refuse(&mut self, place: Place, value: f64, wanted: &str) {
        let in_field = self.bad.entry(place.field.clone().unwrap_or_default()).or_default();
        *in_field += 1;
        if *in_field > LISTED_PER_FIELD || self.listed.len() >= LISTED {
            self.unlisted += 1;
            return;
        }
        let found = match value {
            _ if value.is_nan() => "NaN, null or text".to_owned(),
            _ if value.is_infinite() => if value > 0.0 { "Infinity" } else { "-Infinity" }.to_owned(),
            _ => number(value),
        };
        self.listed.push(
            Finding::error(format!(
                "holds {found} where {wanted} is needed. Correct the cell or drop its episode."
            ))
            .at(place),
        );
    }

    /// Checks the numbers of one field. `place` is given the index of a bad one.
    pub fn numbers(&mut self, values: impl IntoIterator<Item = f64>, place: impl Fn(usize) -> Place) {
        for (index, value) in values.into_iter().enumerate().filter(|(_, value)| !usable(*value)) {
            self.refuse(
                place(index),
                value,
                if value.is_finite() { "a number below 3e38" } else { "a finite number" },
            );
        }
    }

    pub fn flags(&mut self, batch: &Batch, row: usize, place: impl Fn(&str) -> Place) {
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

    /// The row's log-probability, or NaN if it has none. The logarithm is preferred to the plain one.
    pub fn log_prob(&mut self, batch: &Batch, row: usize, place: impl Fn(&str) -> Place) -> f64 {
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
        log_prob.or(prob.map(f64::ln)).unwrap_or(f64::NAN)
    }

    pub fn findings(self) -> Vec<Finding> {
        let mut findings = self.listed;
        if let Some((field, amount)) =
            self.bad.iter().max_by_key(|(_, amount)| **amount).filter(|_| self.unlisted > 0)
        {
            let remedy = match field {
                _ if field.contains("obs") => {
                    " A column that is not a reading can be left out with --ignore."
                }
                _ if field.starts_with("actions") => " Write labels as numeric codes.",
                _ => "",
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
