//! A policy that is a Python function, or an ONNX file that Python runs.

use std::sync::Mutex;

use offbeat_core::{Error, Result};
use offbeat_data::{Frame, Function};
use offbeat_policy::task::lock;
use serde_json::{Value, json};

use super::link::{Link, START_SECONDS};
use crate::options::Options;

/// One call may take this long.
const SECONDS: f64 = 600.0;

pub struct PythonFunction {
    name: String,
    columns: Vec<String>,
    link: Mutex<Link>,
}

impl PythonFunction {
    /// There is none unless `name` is `python:FILE.py:NAME` or `FILE.onnx`.
    pub fn open(name: &str, options: &Options) -> Result<Option<Self>> {
        let spec = match name.strip_prefix("python:") {
            Some(rest) => {
                let parts =
                    rest.rsplit_once(':').filter(|(file, own)| file.ends_with(".py") && !own.is_empty());
                let (file, own) = parts.ok_or_else(|| {
                    Error::Setting(
                        "policy".into(),
                        format!("{name:?} is not complete. Write python:FILE.py:NAME."),
                    )
                })?;
                json!({ "role": "function", "file": file, "name": own })
            }
            None if name.to_lowercase().ends_with(".onnx") => json!({ "role": "function", "file": name }),
            None => return Ok(None),
        };
        Self::over(name, Link::start(name, "Let it answer sooner.", &spec, options)?).map(Some)
    }

    /// The one that the caller holds under a `key`.
    pub fn of_caller(name: &str, key: &str, options: &Options) -> Result<Self> {
        Self::over(name, Link::local(name, &json!({ "role": "function", "key": key }), options)?)
    }

    fn over(name: &str, mut link: Link) -> Result<Self> {
        link.receive(START_SECONDS, String::new)?;
        Ok(Self { name: name.into(), columns: link.json()?, link: link.into() })
    }
}

impl Function for PythonFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn call(&self, frame: &Frame) -> Result<Vec<Vec<Value>>> {
        let mut link = lock(&self.link);
        link.send(&serde_json::to_vec(frame).map_err(|cause| Error::Failed(cause.to_string()))?);
        link.receive(SECONDS, String::new)?;
        link.json()
    }
}
