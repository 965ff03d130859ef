//! The messages between the page and its worker.

use js_sys::{Array, Uint8Array};
use offbeat_core::judging::Design;
use offbeat_core::pipeline::{TaskId, TaskOutput};
pub use offbeat_core::run::{Cause, Failure};
use offbeat_core::run::{Demo, Metrics, Progress, TrialStatus};
use offbeat_core::session::Check;
use offbeat_data::table::Preview;
use serde::{Deserialize, Serialize};
use wasm_bindgen::UnwrapThrowExt;
use web_sys::Blob;

/// A file that the user gave. Sending it passes a handle, not its contents.
#[derive(Clone, Serialize, Deserialize)]
pub struct LogFile {
    /// Its path from the folder that was given, or else its own name.
    pub name: String,
    #[serde(with = "serde_wasm_bindgen::preserve")]
    pub blob: Blob,
}

pub fn blob_of(bytes: &[u8]) -> Blob {
    Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes))).expect_throw("bytes make a blob")
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Log {
    /// Differs for each choice of files, also when their names are the same.
    pub id: String,
    /// The files and folders that were given.
    pub names: Vec<String>,
    /// In the order to read them in.
    pub files: Vec<LogFile>,
    pub passed_over: Vec<String>,
}

impl Log {
    pub fn bytes(&self) -> f64 {
        self.files.iter().map(|file| file.blob.size()).sum()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobInputs {
    /// The job, as TOML.
    pub job: String,
    pub train: Log,
    pub eval: Log,
    pub demo: Option<Demo>,
    /// The bytes that the logs may take once they are read.
    pub memory: f64,
    pub cores: usize,
}

/// What is asked for beside the actions.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct AdviceExtras {
    /// That of a trial's arm with the policy.
    pub share: Option<f64>,
    pub expected: bool,
}

/// A policy to judge.
#[derive(Serialize, Deserialize)]
pub enum Subject {
    /// Its file, and what the page calls it.
    Trained(#[serde(with = "serde_bytes")] Vec<u8>, String),
    Rules(Vec<String>),
    Columns(Vec<String>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Example {
    Campaign,
    Plant,
    Simulated(Demo),
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Example(Example),
    Check(JobInputs),
    Train(JobInputs),
    /// A task of another worker's run. A worker helps with only one job.
    Help(JobInputs, TaskId),
    /// The policy's action for each row of the job's log. Its job says how the cells are spelled.
    Advise(JobInputs, #[serde(with = "serde_bytes")] Vec<u8>, AdviceExtras),
    /// The verdict on the job's evaluation log: over that log, or against the second policy.
    Evaluate(JobInputs, Subject, Option<Subject>),
    /// What a policy earned where it acted.
    Compare(JobInputs, Design, #[serde(with = "serde_bytes")] Option<Vec<u8>>),
    Pause(bool),
    /// Has a study judge the best of the trials that have ended.
    EndTrials,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The worker listens, and its device is open.
    Ready,
    /// With the metrics that are new.
    Progress(Progress, Vec<Metrics>),
    Trial(TrialStatus),
    Example(LogFile),
    /// The columns of a table to learn from. It comes before the check, and before a failure too.
    Columns(Preview),
    Checked(Check),
    Advised(Advice),
    /// The report.
    Judged(String),
    /// The run before it is judged, so that its policy outlasts a failure after that.
    Learned(RunFiles),
    Finished(RunFiles),
    Helped(Option<TaskOutput>),
    /// More follow, until the run is finished.
    OnlineProgress(OnlineProgress),
    Failed(Failure),
}

/// A table with its actions.
#[derive(Clone, Serialize, Deserialize)]
pub struct Advice {
    pub file: LogFile,
    /// What there is to say about it.
    pub remarks: Vec<String>,
    /// Whether its workbook has sheets that were not read.
    pub has_other_sheets: bool,
}

/// How far an online run has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OnlineProgress {
    pub step: u64,
    pub steps: u64,
    /// As the report shows them.
    pub curves: String,
    /// The file of the first policy as it is now.
    #[serde(with = "serde_bytes")]
    pub policy: Vec<u8>,
}

/// What a run folder holds, and what `train --json` prints. This is part of the stored format of a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunFiles {
    pub job: String,
    #[serde(with = "serde_bytes")]
    pub policy: Vec<u8>,
    pub metrics: String,
    pub report: String,
    pub outcome: String,
}

/// What the page says of a study that leaves no policy.
pub fn no_winner(reasons: &[String]) -> String {
    format!("The study has no winner. {}", reasons.join(" "))
}
