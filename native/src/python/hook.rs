//! A hook that is a Python class.

use std::sync::Arc;

use offbeat_core::Result;
use offbeat_core::online::{Control, Episode, Hook, Iteration};
use serde::Serialize;
use serde_json::json;

use super::process::{Process, START_SECONDS};
use crate::options::Watcher;

/// One call may take this long.
const SECONDS: f64 = 600.0;

pub struct PythonHook {
    process: Process,
    /// Those that the class has.
    methods: Vec<String>,
}

impl PythonHook {
    pub fn open((file, class): (&str, &str), watcher: &Arc<dyn Watcher>) -> Result<Self> {
        let spec = json!({ "role": "hooks", "file": file, "name": class });
        let mut process =
            Process::start(&format!("{file}:{class}"), "Let the hook return sooner.", &spec, watcher)?;
        process.receive(START_SECONDS, String::new)?;
        Ok(Self { methods: process.json()?, process })
    }

    fn call(&mut self, method: &str, facts: &impl Serialize, control: &mut Control) -> Result<()> {
        if self.methods.iter().any(|own| own == method) {
            self.process.send(json!([method, facts]).to_string().as_bytes());
            self.process.receive(SECONDS, || format!("in `{method}`, "))?;
            *control = self.process.json()?;
        }
        Ok(())
    }
}

impl Hook for PythonHook {
    fn on_episode_end(&mut self, episode: &Episode, control: &mut Control) -> Result<()> {
        self.call("on_episode_end", episode, control)
    }

    fn on_iteration(&mut self, iteration: &Iteration, control: &mut Control) -> Result<()> {
        self.call("on_iteration", iteration, control)
    }
}
