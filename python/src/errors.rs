//! The library's errors as those of `offbeat.errors`.

use std::sync::Once;

use offbeat::panics;
use offbeat_core::{Error, Result};
use pyo3::prelude::*;

use crate::keywords;

pyo3::import_exception!(offbeat.errors, DataError);
pyo3::import_exception!(offbeat.errors, SettingError);
pyo3::import_exception!(offbeat.errors, InputError);
pyo3::import_exception!(offbeat.errors, Failure);
pyo3::import_exception!(offbeat.errors, Interrupted);

fn raised(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Data(place, _) | Error::Ambiguous(place, _) => DataError::new_err((
            message,
            place.file,
            place.row.map(|row| row as u64).or(place.line),
            place.field,
        )),
        Error::Setting(key, message) => {
            SettingError::new_err((format!("`{}`: {message}", keywords::name(&key)), keywords::name(&key)))
        }
        Error::Cancelled => Interrupted::new_err(message),
        _ if error.is_bad_input() => InputError::new_err(message),
        _ => Failure::new_err(message),
    }
}

/// Every call of the library goes through this, so that it has Python's words, and a panic becomes an exception.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    static SET_UP: Once = Once::new();
    SET_UP.call_once(|| {
        offbeat_policy::wording::install(keywords::keyword);
        panics::filter();
    });
    panics::catch(work).map_err(raised)
}

/// The same without the interpreter's lock.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| guarded(work))
}

/// What the package's Python has written.
pub fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|cause| Error::Observation(format!("an argument cannot be used: {cause}.")))
}
