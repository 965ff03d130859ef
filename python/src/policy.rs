//! A trained policy, and its actions for observations that are no table.

use std::path::PathBuf;
use std::sync::Arc;

use offbeat::export::Format;
use offbeat_core::report::response::action_names;
use offbeat_core::{Error, Result};
use offbeat_policy::{History, JsonReader, TrainedPolicy};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::errors::{detached, guarded, parse};

/// From so many numbers, acting lets go of the interpreter's lock.
const MANY: usize = 10_000;

#[pyclass(frozen, module = "offbeat._native")]
pub struct Policy(pub Arc<TrainedPolicy>);

#[pyfunction]
pub fn read_policies(py: Python, path: PathBuf) -> PyResult<Vec<Policy>> {
    Ok(detached(py, || offbeat::policies::read_policies(&path))?
        .into_iter()
        .map(|own| Policy(own.into()))
        .collect())
}

/// In the order of a mask.
fn choices(policy: &TrainedPolicy) -> Vec<String> {
    let tables = policy.action_space().code_tables().into_iter().enumerate();
    let name = |column, code: i64| {
        policy.labels().label(column, code as f64).map_or(code.to_string(), str::to_owned)
    };
    tables.flat_map(|(column, codes)| codes.into_iter().map(move |code| name(column, code))).collect()
}

fn plain<'py>(py: Python<'py>, action: &Value) -> PyResult<Bound<'py, PyAny>> {
    match action {
        Value::Array(parts) => {
            parts.iter().map(|own| plain(py, own)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::String(label) => label.into_bound_py_any(py),
        _ => action
            .as_i64()
            .map_or_else(|| action.as_f64().into_bound_py_any(py), |code| code.into_bound_py_any(py)),
    }
}

impl Policy {
    /// The actions as they were logged, and the first input that is outside the logged range.
    fn answer(&self, obs: &[u8], rows: usize) -> Result<(Vec<Value>, Option<usize>)> {
        let obs: Vec<_> = obs.as_chunks().0.iter().map(|own| f64::from_ne_bytes(*own)).collect();
        let (policy, width, mut outside) = (&*self.0, obs.len() / rows.max(1), None);
        let one = |row: usize| {
            let own = &obs[row * width..][..width];
            let action = policy.act(own).map_err(|error| {
                if rows > 1 { Error::Observation(format!("obs[{row}]: {error}")) } else { error }
            })?;
            outside = outside.or_else(|| policy.unfamiliar(own).first().copied());
            Ok(policy.as_logged(&action))
        };
        Ok(((0..rows).map(one).collect::<Result<_>>()?, outside))
    }
}

#[pymethods]
impl Policy {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        guarded(|| TrainedPolicy::from_bytes(bytes)).map(|own| Self(own.into()))
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        guarded(|| self.0.to_bytes())
    }

    fn facts(&self) -> PyResult<String> {
        let (policy, origin) = (&*self.0, &self.0.origin);
        guarded(|| {
            Ok(json!({
                "obs_names": policy.obs_names(), "action_names": action_names(policy), "name": policy.name(), "algo": origin.algo,
                "verdict": origin.verdict, "caution": policy.caution(), "history": policy.interface.earlier + 1,
                "choices": choices(policy), "are_choices": policy.action_space().columns().collect::<Vec<_>>(),
            })
            .to_string())
        })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        obs: &[u8],
        rows: usize,
    ) -> PyResult<(Vec<Bound<'py, PyAny>>, Option<usize>)> {
        let work = || self.answer(obs, rows);
        let (actions, outside) = if obs.len() / 8 < MANY { guarded(work) } else { detached(py, work) }?;
        Ok((actions.iter().map(|own| plain(py, own)).collect::<PyResult<_>>()?, outside))
    }

    fn predict_one<'py>(&self, py: Python<'py>, request: &str) -> PyResult<Bound<'py, PyAny>> {
        let policy = &*self.0;
        let action = guarded(|| {
            let (obs, is_whole, mask, previous): (Value, bool, Option<Vec<bool>>, Option<Value>) =
                parse(request)?;
            let previous = previous.map(|own| policy.previous_amounts(&own)).transpose()?.unwrap_or_default();
            let features = match is_whole {
                true => {
                    let cells = obs.as_array().into_iter().flatten();
                    policy
                        .features(&cells.map(|own| own.as_f64().unwrap_or(f64::NAN)).collect::<Vec<_>>())?
                        .to_vec()
                }
                false => {
                    History::default().observe(&JsonReader::new(policy), &obs, mask.as_deref())?.to_vec()
                }
            };
            Ok(policy.as_logged(&policy.act_within(&features, mask.as_deref(), &previous)?))
        });
        plain(py, &action?)
    }

    fn write(&self, py: Python, format: &str, path: PathBuf, overwrite: bool) -> PyResult<()> {
        let format =
            [Format::Onnx, Format::Sql].into_iter().find(|own| own.name().eq_ignore_ascii_case(format));
        detached(py, || format.unwrap_or(Format::Policy).write(&self.0, &path, overwrite))
    }
}
