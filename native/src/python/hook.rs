//! A hook that is a Python class, or the caller's own objects.

use offbeat_core::Result;
use offbeat_core::online::{Control, Episode, Hook, Iteration};
use offbeat_core::run::Job;
use offbeat_core::tune::Record;
use serde::Serialize;
use serde_json::json;

use super::link::{Link, START_SECONDS};
use crate::options::Options;

/// One call may take this long.
const SECONDS: f64 = 600.0;

pub struct PythonHook {
    link: Link,
    /// Those that the class has.
    methods: Vec<String>,
}

impl PythonHook {
    /// Those of a job, if it has any. `record` is its trial in a study.
    pub fn open(job: &Job, record: Option<&Record>, options: &Options) -> Result<Option<Self>> {
        let (Some(name), class) = (&job.hooks, job.hook_class()?) else { return Ok(None) };
        let trial = record.map(|own| json!({ "number": own.trial, "params": own.params, "seed": own.seed }));
        let spec =
            json!({ "role": "hooks", "file": class.unzip().0, "name": class.unzip().1, "trial": trial });
        let mut link = match class {
            Some(_) => Link::start(name, "Let the hook return sooner.", &spec, options),
            None => Link::local(name, &spec, options),
        }?;
        link.receive(START_SECONDS, String::new)?;
        Ok(Some(Self { methods: link.json()?, link }))
    }

    fn call(&mut self, method: &str, facts: &impl Serialize, control: &mut Control) -> Result<()> {
        if self.methods.iter().any(|own| own == method) {
            self.link.send(json!([method, facts]).to_string().as_bytes());
            self.link.receive(SECONDS, || format!("in `{method}`, "))?;
            *control = self.link.json()?;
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
