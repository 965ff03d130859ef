//! The settings as they were typed. Each becomes a key of the job, so the core checks them all.

use std::collections::BTreeMap;

use leptos::prelude::*;
use offbeat_core::run::{Failure, JobText};
use offbeat_core::{Error, Result};
use offbeat_data::table::is_cost;
use offbeat_web::controls::{AMOUNTS, Field, Kind};

use super::numbers::{number, whole};

pub type Values = BTreeMap<String, String>;
/// The name of an action that is an amount, and its range in the log.
pub type Amount = (String, (f64, f64));

#[derive(Clone, Copy, Default)]
pub struct Form {
    pub values: RwSignal<Values>,
    /// Those of the log, with what the form said of the decision when they were found.
    amounts: RwSignal<(String, Vec<Amount>)>,
}

/// The key of one of an amount's fields.
pub fn amount_key(field: &Field, name: &str) -> String {
    format!("{}[{name}]", field.key)
}

fn refusal(key: &str) -> impl Fn(String) -> Error {
    move |message| Error::Setting(key.into(), message)
}

impl Form {
    pub fn get(self, key: &str) -> String {
        self.values.with(|values| values.get(key).cloned()).unwrap_or_default()
    }

    pub fn set(self, key: &str, value: impl Into<String>) {
        let (mut values, value) = (self.values.write(), value.into());
        if value.is_empty() {
            values.remove(key)
        } else {
            values.insert(key.into(), value)
        };
    }

    /// Those of a field that are not empty.
    pub fn lines(self, key: &str) -> Vec<String> {
        self.get(key).lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    pub fn names(self, key: &str) -> Vec<String> {
        let text = self.get(key);
        let plain =
            |_| text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect();
        let quoted = if text.trim().starts_with('"') { format!("[{text}]") } else { String::new() };
        serde_json::from_str(&quoted).unwrap_or_else(plain)
    }

    pub fn set_names(self, key: &str, names: &[impl AsRef<str>]) {
        let quoted: Vec<_> = names.iter().map(|name| serde_json::json!(name.as_ref()).to_string()).collect();
        self.set(key, quoted.join(", "));
    }

    /// It is absent while the field is empty.
    fn number(self, key: &str) -> Result<Option<f64>> {
        self.lines(key).first().map(|text| number(text).map_err(refusal(key))).transpose()
    }

    pub fn share(self, key: &str) -> Result<Option<f64>> {
        match self.number(key)? {
            Some(share) if share <= 0.0 || share >= 1.0 => {
                Err(refusal(key)(format!("found {share}. Give a number between 0 and 1, such as 0.5.")))
            }
            share => Ok(share),
        }
    }

    pub fn clear(self, fields: &[Field]) {
        self.values.write().retain(|key, _| fields.iter().all(|field| field.key != key));
    }

    pub fn any_set(self, fields: &[Field]) -> bool {
        fields.iter().any(|field| !self.get(field.key).trim().is_empty())
    }

    fn decision(self) -> String {
        self.get("data.action") + &self.get("data.action_kind")
    }

    /// None are known once the decision has been changed, until the log has been read again.
    pub fn amounts(self) -> Vec<Amount> {
        let (decision, amounts) = self.amounts.get();
        if decision == self.decision() { amounts } else { Vec::new() }
    }

    pub fn set_amounts(self, amounts: Vec<Amount>) {
        self.amounts.set((untrack(|| self.decision()), amounts));
    }

    /// A limit that is left empty beside others is the log's own.
    fn add_limits(self, text: &mut JobText) -> Result<()> {
        let (mut limits, mut moves, mut is_given) = ([Vec::new(), Vec::new()], Vec::new(), false);
        for (name, logged) in self.amounts() {
            let keys = [0, 1, 2].map(|at| amount_key(&AMOUNTS[at], &name));
            let (low, high) = (self.number(&keys[0])?, self.number(&keys[1])?);
            is_given |= low.or(high).is_some();
            if self.get("data.normalized_actions") == "true" && low.and(high).is_none() {
                let message =
                    "the log does not say what -1 and 1 stand for. Give the lowest and the highest.";
                return Err(refusal(&keys[usize::from(low.is_some())])(message.into()));
            }
            let ends = [low.unwrap_or(logged.0), high.unwrap_or(logged.1)];
            if ends[0] >= ends[1] && low.or(high).is_some() {
                let message = format!("the lowest, {}, must be below the highest, {}.", ends[0], ends[1]);
                return Err(refusal(&keys[usize::from(high.is_some())])(message));
            }
            limits.iter_mut().zip(ends).for_each(|(all, end)| all.push(end));
            moves.extend(self.number(&keys[2])?.map(|size| format!("{name}={size}")));
        }
        AMOUNTS
            .iter()
            .zip(limits)
            .filter(|_| is_given)
            .try_for_each(|(field, all)| text.set_list(field.key, &all))?;
        text.set_list("data.max_move", &moves)
    }

    fn add_result(self, text: &mut JobText) -> Result<()> {
        let column = Some(self.get("data.reward")).filter(|name| !name.is_empty());
        match (self.lines("formula").pop().or(column.clone()), self.get("direction").as_str()) {
            (result, "lower") => text.set("data.cost", result),
            (Some(name), "higher") if Some(&name) == column.as_ref() && is_cost(&name) => {
                text.set("data.reward", Some(format!("+{name}")))
            }
            (result, _) => text.set("data.reward", result),
        }
    }

    fn add_lines(self, field: &Field, text: &mut JobText) -> Result<()> {
        for line in self.lines(field.key).into_iter().filter(|line| line != "[search]") {
            let line = match (&field.kind, line.split_once('=')) {
                (Kind::Table, Some((inner, range))) => {
                    format!("{}.{}={range}", field.key, inner.trim().trim_matches(['"', '\'']))
                }
                _ => line,
            };
            let key = line.split('=').next().unwrap_or_default().trim();
            if text.was_set(key) {
                return Err(refusal(key)("is given twice. Clear one of the two.".into()));
            }
            text.assign(&line)?;
        }
        Ok(())
    }

    pub fn job_text(self, groups: &[&[Field]]) -> std::result::Result<JobText, Failure> {
        let mut text = JobText::default();
        for field @ &Field { key, .. } in groups.iter().copied().flatten() {
            match (&field.kind, self.get(key).trim()) {
                _ if key == "data.reward" => self.add_result(&mut text),
                _ if key == "data.action_low" => self.add_limits(&mut text),
                _ if matches!(key, "direction" | "formula") => Ok(()),
                (_, "") | (Kind::Part, _) => Ok(()),
                (Kind::Number, _) => text.set(key, self.number(key)?),
                (Kind::Whole, value) => text.set(key, Some(whole(value).map_err(refusal(key))?)),
                (Kind::Widths, value) => {
                    let widths =
                        value.split(['[', ']', ',', ';', ' ']).filter(|own| !own.is_empty()).map(whole);
                    text.set(
                        key,
                        Some(widths.collect::<std::result::Result<Vec<_>, _>>().map_err(refusal(key))?),
                    )
                }
                (Kind::Choice(_), value) => text.assign(&format!("{key}={value}")),
                (Kind::Text | Kind::Column, value) => text.set(key, Some(value)),
                (Kind::Names | Kind::Columns, _) => text.set_list(key, &self.names(key)),
                (Kind::Texts, _) => text.set_list(key, &self.lines(key)),
                (Kind::Lines | Kind::Table, _) => self.add_lines(field, &mut text),
            }?;
        }
        Ok(text)
    }
}
