//! Observations given as JSON: a list in the policy's order, or values by name.

use std::collections::HashMap;

use serde_json::Value;

use super::labels::{find_label, fold, truth};
use super::{BLANK, Calendar, Input, TrainedPolicy};
use crate::dates;
use crate::error::{Error, Result};
use crate::space::{column_name, list_names};

/// Features.
#[derive(Debug, PartialEq)]
pub enum Given {
    Step(Vec<f64>),
    /// The present observation after all earlier ones.
    Window(Vec<f64>),
}

/// Reads the observations of one policy.
pub struct JsonReader<'a> {
    pub(super) policy: &'a TrainedPolicy,
    /// Those of one step.
    pub inputs: Vec<Input>,
    /// Whether a name has a number after a dot, as a tuple's part does.
    may_have_tuples: bool,
}

impl<'a> JsonReader<'a> {
    /// Make one for many observations, since it holds all labels.
    pub fn new(policy: &'a TrainedPolicy) -> Self {
        let inputs = policy.step_inputs();
        let is_numbered = |part: &str| part.starts_with(|sign: char| sign.is_ascii_digit());
        let may_have_tuples = inputs.iter().any(|input| input.source().split('.').skip(1).any(is_numbered));
        Self { policy, inputs, may_have_tuples }
    }

    /// `optional` holds the features of a step that may be left out, each with its value then. `previous` holds
    /// those of the step before, if there was one.
    ///
    /// An object may be nested as it was logged, or name the columns directly, in any letter case.
    /// Names that the policy does not use are passed over, so a whole record can be given.
    pub(super) fn read(&self, obs: &Value, optional: &[(usize, f64)], previous: &[f64]) -> Result<Given> {
        let (inputs, earlier) = (&self.inputs, self.policy.interface.earlier);
        let (mut cells, mut features) = (Vec::new(), Vec::new());
        flatten(obs, String::new(), obs.is_object() && self.may_have_tuples, &mut cells);
        let listed = !obs.is_object();
        if listed && earlier > 0 && cells.len() == inputs.len() * (earlier + 1) {
            for (input, (_, cell)) in inputs.iter().cycle().zip(&cells) {
                let before = features.len().checked_sub(self.policy.step_names().len());
                input.encode(self.value(input, cell)?, before.map(|at| features[at]), &mut features);
            }
            return Ok(Given::Window(features));
        }
        let names = || inputs.iter().map(|input| input.name.clone()).collect::<Vec<_>>();
        if listed && cells.len() != inputs.len() && cells.len() + optional.len() != inputs.len() {
            return Err(super::wrong_length(cells.len(), &names()));
        }
        let (short, mut rest) = (cells.len() < inputs.len(), cells.iter().map(|(_, cell)| *cell));
        let exact: HashMap<_, _> =
            cells.iter().filter(|_| !listed).map(|(name, cell)| (&**name, *cell)).collect();
        let named = |name: &str| {
            exact.get(name).copied().or_else(|| {
                let folded = fold(name);
                let is_alike =
                    |given: &String| fold(given) == folded && inputs.iter().all(|own| own.name != *given);
                cells.iter().find(|(given, _)| is_alike(given)).map(|(_, cell)| *cell)
            })
        };
        for input in inputs {
            let otherwise =
                optional.iter().find(|(own, _)| *own == input.columns.start).map(|(_, value)| *value);
            let cell = match otherwise {
                _ if !listed => named(input.source()).or_else(|| named(&input.name)),
                Some(_) if short => None,
                _ => rest.next(),
            };
            let Some(value) = cell.map(|cell| self.value(input, cell)).transpose()?.or(otherwise) else {
                let (name, names) = (input.source(), list_names(&names()));
                let flag = if self.is_flag(input) {
                    " It says whether a choice is allowed; give it, or a `mask`."
                } else {
                    ""
                };
                return Err(Error::Observation(format!(
                    "the observation has no {name:?}.{flag} The policy takes {names}."
                )));
            };
            input.encode(value, previous.get(input.columns.start).copied(), &mut features);
        }
        Ok(Given::Step(features))
    }

    fn is_flag(&self, input: &Input) -> bool {
        let interface = &self.policy.interface;
        interface.allowed.iter().any(|(_, flag)| *flag == interface.present().start + input.columns.start)
    }

    /// A cell as [`Input::encode`] takes it.
    fn value(&self, input: &Input, cell: &Value) -> Result<f64> {
        let refuse =
            |problem: &str| Error::Observation(format!("{:?} is {cell}, which {problem}.", input.source()));
        let mut text = cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
        let mut number = cell.as_f64().or(cell.as_bool().or_else(|| truth(&text)).map(f64::from));
        if cell.is_null() || text.trim().is_empty() {
            (text, number) = (BLANK.into(), input.blank().map(|_| f64::NAN));
        } else if let Some(Calendar { part, .. }) = input.calendar {
            let by_order = [false, true].map(|day_first| dates::local(&text, day_first));
            let moment = match by_order {
                [Some(first), Some(second)] if first != second && !dates::has_dots(&text) => {
                    return Err(refuse("can have its day or its month first. Write it as 2024-01-31"));
                }
                [first, second] => second.or(first).or_else(|| dates::clock(&text)),
            };
            if let Some(moment) = moment.or_else(|| dates::of_number(number?)) {
                number = Some(part.of(moment));
                text = part.label(part.of(moment)).unwrap_or(text);
            }
        }
        let labels = input.labels();
        if self.is_flag(input) && labels.is_empty() {
            let is_clear = |flag: &f64| *flag == 0.0 || *flag == 1.0;
            return number
                .filter(is_clear)
                .ok_or_else(|| refuse("does not say whether its choice is allowed. Give true or false"));
        } else if labels.is_empty() {
            let wanted = if input.calendar.is_some() {
                "is not a date. Write it as 2024-01-31 14:30"
            } else {
                "is not a number. Give its reading"
            };
            return number.ok_or_else(|| refuse(wanted));
        }
        match find_label(labels, &text) {
            Some(code) => Ok(code as f64),
            None if input.is_embedded() => Ok(f64::NAN),
            None => Err(refuse(&format!("the log never had. Give one of {}", list_names(labels)))),
        }
    }
}

/// Names the leaves as the log reader does. A list of like parts may be a tuple too, so `by_name` it gets both names.
fn flatten<'a>(value: &'a Value, path: String, by_name: bool, cells: &mut Vec<(String, &'a Value)>) {
    let child = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        Value::Object(map) => map.iter().for_each(|(key, part)| flatten(part, child(key), by_name, cells)),
        Value::Array(parts) => {
            let mut leaves = Vec::new();
            let is_grid = grid(value, &mut leaves).is_some();
            if is_grid {
                let width = leaves.len();
                cells.extend(
                    leaves
                        .into_iter()
                        .enumerate()
                        .map(|(index, leaf)| (column_name(&path, index, width), leaf)),
                );
            }
            if !is_grid || by_name {
                parts
                    .iter()
                    .enumerate()
                    .for_each(|(index, part)| flatten(part, child(&index.to_string()), by_name, cells));
            }
        }
        leaf => cells.push((path, leaf)),
    }
}

/// Collects the leaves of nested lists and returns their shape, or `None` when they are a tuple
/// of unlike parts.
fn grid<'a>(value: &'a Value, leaves: &mut Vec<&'a Value>) -> Option<Vec<usize>> {
    match value {
        Value::Object(_) => None,
        Value::Array(parts) => {
            let mut shapes = parts.iter().map(|part| grid(part, leaves)).collect::<Option<Vec<_>>>()?;
            shapes.dedup();
            (shapes.len() <= 1).then(|| [vec![parts.len()], shapes.concat()].concat())
        }
        leaf => {
            leaves.push(leaf);
            Some(Vec::new())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::tests::valve;
    use super::*;

    fn read(policy: &TrainedPolicy, obs: &Value, optional: &[(usize, f64)]) -> Result<Given> {
        JsonReader::new(policy).read(obs, optional, &[])
    }

    #[test]
    fn nested_flat_and_listed_observations_agree() {
        for obs in [
            json!([1, 2, 3]),
            json!([[1, 2], 3]),
            json!({"sensors": {"temp": [3]}, "pos": [1, 2], "operator": "day shift"}),
            json!({"sensors.temp": 3, "pos[1]": 2, "pos[0]": true}),
        ] {
            assert_eq!(read(&valve(), &obs, &[]).unwrap(), Given::Step(vec![1.0, 2.0, 3.0]));
        }
    }

    #[test]
    fn an_optional_column_may_be_left_out_of_a_list_or_an_object() {
        for obs in [json!([1, 3]), json!({"pos[0]": 1, "sensors.temp": 3})] {
            assert_eq!(read(&valve(), &obs, &[(1, 7.0)]).unwrap(), Given::Step(vec![1.0, 7.0, 3.0]));
        }
    }

    #[test]
    fn a_name_in_another_letter_case_counts_unless_it_is_also_given_exactly() {
        let obs = json!({"POS": [1, 0], "Sensors.Temp": 9, "sensors.temp": 3});
        assert_eq!(read(&valve(), &obs, &[(1, 1.0)]).unwrap(), Given::Step(vec![1.0, 0.0, 3.0]));
    }

    #[test]
    fn a_missing_or_blank_column_is_named() {
        for obs in [json!({"pos": [1, 2]}), json!([1, 2, null])] {
            assert!(read(&valve(), &obs, &[]).unwrap_err().to_string().contains("\"sensors.temp\""));
        }
    }
}
