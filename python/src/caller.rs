//! Lets the library's bridge reach the objects of this interpreter.

use std::collections::VecDeque;
use std::ffi::{CString, OsString};

use offbeat::python::{Caller, MODULES, Transport};
use offbeat_core::{Error, Result};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// An `offbeat.objects.Objects`.
pub struct Objects {
    pub objects: Py<PyAny>,
    pub interpreter: OsString,
}

struct Local {
    /// It takes a request, and gives the frames of the reply.
    serve: Py<PyAny>,
    frames: PyResult<VecDeque<(u8, Vec<u8>)>>,
}

fn import_bridge(py: Python) -> PyResult<()> {
    static DONE: PyOnceLock<()> = PyOnceLock::new();
    let import = |(name, source): &(&str, &str)| {
        PyModule::from_code(
            py,
            &CString::new(*source)?,
            &CString::new(format!("<{name}>"))?,
            &CString::new(*name)?,
        )
        .map(drop)
    };
    DONE.get_or_try_init(py, || MODULES[..MODULES.len() - 2].iter().try_for_each(import)).copied()
}

impl Caller for Objects {
    fn interpreter(&self) -> OsString {
        self.interpreter.clone()
    }

    fn connect(&self) -> Result<Box<dyn Transport>> {
        let serve =
            Python::attach(|py| import_bridge(py).and_then(|()| self.objects.call_method0(py, "connect")));
        Ok(Box::new(Local {
            serve: serve.map_err(|error| Error::Failed(error.to_string()))?,
            frames: Ok(VecDeque::new()),
        }))
    }

    fn pickled_env(&self) -> Result<String> {
        Python::attach(|py| self.objects.call_method0(py, "pickled_env")?.extract(py)).map_err(|error| {
            Error::Setting("env.workers".into(), format!("the environment cannot be sent to another process ({error}). Give a class or a function that makes it, or leave this out."))
        })
    }
}

impl Transport for Local {
    fn send(&mut self, payload: &[u8]) {
        let serve = |py: Python| self.serve.call1(py, (payload,))?.extract::<Vec<_>>(py).map(VecDeque::from);
        self.frames = Python::try_attach(serve).unwrap_or(Ok(VecDeque::new()));
    }

    fn receive(&mut self, _: f64, _: &str, payload: &mut Vec<u8>) -> std::result::Result<u8, String> {
        let (letter, bytes) = self
            .frames
            .as_mut()
            .map_err(|error| error.to_string())?
            .pop_front()
            .ok_or("Python has ended.")?;
        *payload = bytes;
        Ok(letter)
    }
}
