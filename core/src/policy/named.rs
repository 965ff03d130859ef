//! Observations given as JSON: a list in the policy's order, or values by name.

use serde_json::Value;

use super::labels::{find_label, fold, truth};
use super::{Input, Policy};
use crate::error::{Error, Result};
use crate::space::{column_name, list_names};

#[derive(Debug, PartialEq)]
pub enum Given {
    Step(Vec<f64>),
    /// The present observation after all earlier ones.
    Window(Vec<f64>),
}

/// Puts a JSON observation in the policy's order. `optional` holds the columns of a step that may be
/// left out, each with its value then.
///
/// An object may be nested as it was logged, or name the columns directly, in any letter case.
/// Names that the policy does not use are passed over, so a whole record can be given.
pub fn read(policy: &Policy, obs: &Value, optional: &[(usize, f64)]) -> Result<Given> {
    let (inputs, mut cells, mut values) = (policy.step_inputs(), Vec::new(), Vec::new());
    flatten(obs, String::new(), &mut cells);
    let listed = !obs.is_object();
    if listed && policy.interface.earlier > 0 && cells.len() == inputs.len() * (policy.interface.earlier + 1)
    {
        policy
            .inputs()
            .iter()
            .zip(&cells)
            .try_for_each(|(input, (_, cell))| encode(input, cell, &mut values))?;
        return Ok(Given::Window(values));
    }
    let names = || inputs.iter().map(|input| input.name.clone()).collect::<Vec<_>>();
    if listed && cells.len() != inputs.len() && cells.len() + optional.len() != inputs.len() {
        return Err(super::wrong_length(cells.len(), &names()));
    }
    let (short, mut rest) = (cells.len() < inputs.len(), cells.iter());
    let named = |name: &String| {
        let is_alike =
            |given: &String| fold(given) == fold(name) && inputs.iter().all(|own| own.name != *given);
        cells
            .iter()
            .find(|(given, _)| given == name)
            .or_else(|| cells.iter().find(|(given, _)| is_alike(given)))
    };
    for input @ Input { name, columns, .. } in &inputs {
        let otherwise = optional.iter().find(|(own, _)| *own == columns.start).map(|(_, value)| *value);
        let cell = match otherwise {
            _ if !listed => named(name),
            Some(_) if short => None,
            _ => rest.next(),
        };
        match (cell, otherwise) {
            (Some((_, cell)), _) => encode(input, cell, &mut values)?,
            (None, Some(value)) => values.extend(columns.clone().map(|_| value)),
            (None, None) => {
                let names = list_names(&names());
                return Err(Error::Observation(format!(
                    "the observation has no {name:?}. The policy takes {names}."
                )));
            }
        }
    }
    Ok(Given::Step(values))
}

fn encode(Input { name, labels, .. }: &Input, cell: &Value, values: &mut Vec<f64>) -> Result<()> {
    let refuse = |problem: String| Error::Observation(format!("{name:?} is {cell}, which {problem}."));
    if labels.is_empty() {
        let value = cell.as_f64().or(cell.as_bool().or_else(|| truth(cell.as_str()?)).map(f64::from));
        values.push(value.ok_or_else(|| refuse("is not a number. Give its reading".into()))?);
    } else {
        let found = find_label(labels, &cell.as_str().map_or_else(|| cell.to_string(), str::to_owned));
        let found =
            found.ok_or_else(|| refuse(format!("the log never had. Give one of {}", list_names(labels))))?;
        values.extend((0..labels.len()).map(|label| f64::from(label == found)));
    }
    Ok(())
}

/// Names the leaves as the log reader does.
fn flatten<'a>(value: &'a Value, path: String, cells: &mut Vec<(String, &'a Value)>) {
    let child = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        Value::Object(map) => map.iter().for_each(|(key, part)| flatten(part, child(key), cells)),
        Value::Array(parts) => {
            let mut leaves = Vec::new();
            if grid(value, &mut leaves).is_some() {
                let width = leaves.len();
                cells.extend(
                    leaves
                        .into_iter()
                        .enumerate()
                        .map(|(index, leaf)| (column_name(&path, index, width), leaf)),
                );
            } else {
                parts
                    .iter()
                    .enumerate()
                    .for_each(|(index, part)| flatten(part, child(&index.to_string()), cells));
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
