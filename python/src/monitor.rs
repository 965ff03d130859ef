//! What a run has to show, which the thread that waits for it collects. So no thread of the run needs the interpreter.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use offbeat::Watcher;
use offbeat_core::Result;
use offbeat_core::online::Iteration;
use offbeat_core::run::{Metrics, Progress};
use offbeat_core::session::Remark;
use offbeat_policy::task::lock;
use pyo3::prelude::*;
use serde_json::{Value, json};

#[derive(Default)]
struct State {
    progress: Option<Progress>,
    remarks: Vec<(String, String)>,
    /// The lines of metrics that have not been collected, and the number of all.
    lines: Vec<Value>,
    given: usize,
    /// The run pauses once it has given so many.
    wanted: usize,
    folder: Option<String>,
    has_ended: bool,
}

#[derive(Default)]
pub struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    pub cancel: Arc<AtomicBool>,
}

impl Shared {
    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    pub fn works_in(&self, folder: String) {
        self.change(|state| state.folder = Some(folder));
    }

    fn give(&self, line: Value) {
        self.change(|state| {
            state.lines.push(line);
            state.given += 1;
        });
        let pauses = |state: &mut State| state.given >= state.wanted && !self.cancel.load(Relaxed);
        drop(self.changed.wait_while(lock(&self.state), pauses));
    }
}

impl Watcher for Shared {
    fn progress(&self, progress: Progress) -> Result<()> {
        lock(&self.state).progress = Some(progress);
        Ok(())
    }

    fn metrics(&self, metrics: &[Metrics]) {
        let given = lock(&self.state).given;
        metrics.iter().skip(given).for_each(|line| self.give(json!(line)));
    }

    fn iteration(&self, line: &Iteration) {
        self.give(json!(line));
    }

    fn say(&self, remark: Remark, message: &str) {
        lock(&self.state).remarks.push((remark.to_string(), message.into()));
    }
}

#[pyclass(frozen, module = "offbeat._native")]
pub struct Monitor(pub Arc<Shared>);

#[pymethods]
impl Monitor {
    #[new]
    fn new() -> Self {
        Self(Arc::default())
    }

    fn allow(&self, lines: Option<usize>) {
        self.0.change(|state| state.wanted = lines.unwrap_or(usize::MAX));
    }

    fn cancel(&self) {
        self.0.change(|_| self.0.cancel.store(true, Relaxed));
    }

    fn end(&self) {
        self.0.change(|state| state.has_ended = true);
    }

    fn wait(&self, py: Python, seconds: f64) -> String {
        py.detach(|| {
            let shared = &*self.0;
            let goes_on = |state: &mut State| !state.has_ended && (state.given < state.wanted || shared.cancel.load(Relaxed));
            drop(shared.changed.wait_timeout_while(lock(&shared.state), Duration::from_secs_f64(seconds), goes_on));
            let state = &mut *lock(&shared.state);
            let (remarks, lines) = (std::mem::take(&mut state.remarks), std::mem::take(&mut state.lines));
            json!({ "progress": state.progress, "remarks": remarks, "lines": lines, "folder": state.folder, "has_ended": state.has_ended })
                .to_string()
        })
    }
}
