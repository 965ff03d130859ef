//! How far a run has come, as the worker and the server tell the page.

use serde::{Deserialize, Serialize};

use super::training::Metrics;

/// Where `offbeat serve` keeps the files that are sent to it.
pub const UPLOAD_FOLDER: &str = "runs/uploads";

/// What advancing a run has just done, or asks of its caller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// It has trained for a moment.
    Trained,
    /// It has done other work, and may now have a round of tasks.
    Continue,
    /// It has a new line of metrics, or a finished policy.
    Reported,
    /// A longer run could go on from here, so a checkpoint is due.
    Checkpoint,
    Done,
}

/// The parts of a run in their order, each with its unit of progress.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Bytes.
    Reading,
    /// Updates.
    Learning,
    /// Thousandths of a run on single decisions, whose learning and judging are one.
    Fitting,
    /// Steps in a simulator.
    Collecting,
    /// Thousandths.
    Judging,
    /// Episodes in a simulator.
    Playing,
    /// Trials of a study.
    Tuning,
}

impl Stage {
    /// Whether its time counts as that of training on a log.
    pub fn is_training(self) -> bool {
        matches!(self, Self::Learning | Self::Fitting)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub stage: Stage,
    pub done: u64,
    pub total: u64,
}

impl Progress {
    /// An archive's directory is read twice, so more than all of its bytes may be taken.
    pub fn reading(done: u64, total: u64) -> Self {
        Self { stage: Stage::Reading, done: done.min(total), total }
    }

    pub fn fitting(share: f64) -> Self {
        Self { stage: Stage::Fitting, ..Self::judging(share) }
    }

    pub fn judging(share: f64) -> Self {
        Self { stage: Stage::Judging, done: (share * 1000.0) as u64, total: 1000 }
    }

    /// From 0 to 1.
    pub fn share(self) -> f64 {
        self.done as f64 / self.total.max(1) as f64
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    #[default]
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
    /// The server stopped before the job had ended.
    Interrupted,
}

/// A trial of a running study.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialStatus {
    pub trial: usize,
    pub status: String,
    pub score: Option<f64>,
    /// These two are text for people.
    pub settings: String,
    pub estimate: String,
}

impl TrialStatus {
    /// Takes the place of what `all` held about its trial.
    pub fn update(self, all: &mut Vec<Self>) {
        match all.binary_search_by_key(&self.trial, |own| own.trial) {
            Ok(at) => all[at] = self,
            Err(at) => all.insert(at, self),
        }
    }
}

/// A job of `offbeat serve`. `docs/server.md` describes the fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobStatus {
    pub id: String,
    pub state: JobState,
    pub logs: Vec<String>,
    pub steps: u64,
    pub ahead: usize,
    pub progress: Option<Progress>,
    pub metrics: Vec<Metrics>,
    pub trials: Vec<TrialStatus>,
    pub warnings: Vec<String>,
    pub error: Option<String>,
    pub result: Option<serde_json::Value>,
}
