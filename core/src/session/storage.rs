//! The files of a run, wherever they are kept. `docs/files.md` describes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::task::lock;
use serde::Serialize;

use crate::run::{Job, Learned};

pub const JOB_FILE: &str = "job.toml";
pub const POLICY_FILE: &str = "policy.safetensors";
pub const METRICS_FILE: &str = "metrics.jsonl";
pub const REPORT_FILE: &str = "report.html";
/// What a finished run found, as JSON.
pub const OUTCOME_FILE: &str = "outcome.json";
/// The file that makes a folder a study's.
pub const STUDY_FILE: &str = "study.json";
/// What a report needs of a trial on a log, beside its policy and its metrics.
const TRAINING_FILE: &str = "training.json";
/// Folders inside a run's: its policies if it has several, and its latest ones.
pub const POLICIES: &str = "policies";
pub const CHECKPOINT: &str = "checkpoint";
/// Folders inside a study's.
pub const TRIALS: &str = "trials";
pub const EVALUATORS: &str = "evaluators";

pub fn trial_folder(study: &Path, trial: usize) -> PathBuf {
    study.join(TRIALS).join(trial.to_string())
}

/// A name may lead through folders, with `/` between them.
pub trait Storage: Send + Sync {
    fn has(&self, name: &str) -> bool;

    fn read(&self, name: &str) -> Result<Vec<u8>>;

    /// A file is replaced whole or not at all.
    fn write(&self, name: &str, bytes: &[u8]) -> Result<()>;

    /// The file need not be there.
    fn remove(&self, name: &str) -> Result<()>;

    /// The names of its several policies' files, in order.
    fn policy_names(&self) -> Vec<String>;

    /// That of one of a study's trials.
    fn trial(&self, trial: usize) -> Result<Box<dyn Storage>>;

    /// Says that a trial cannot win, so that its files are not needed again.
    fn release(&self, _trial: usize) {}

    /// Where the files are written, if on a disk.
    fn folder(&self) -> Option<&Path> {
        None
    }

    /// Where they are once the run has finished.
    fn home(&self) -> Option<&Path> {
        None
    }

    /// The job as its file holds it here.
    fn job_text(&self, job: &Job) -> Result<String> {
        job.to_toml()
    }

    fn write_job(&self, text: &str) -> Result<()> {
        self.write(JOB_FILE, text.as_bytes())
    }

    /// `job` tells which paths a report must not show.
    fn write_report(&self, _job: &Job, html: &str) -> Result<()> {
        self.write(REPORT_FILE, html.as_bytes())
    }
}

impl dyn Storage + '_ {
    /// Bad input that lies with one of its files.
    pub fn refuse(&self, name: &str, message: String) -> Error {
        let path = self.folder().unwrap_or(Path::new("")).join(name);
        Error::Data(Place::in_file(path.display().to_string()), message)
    }

    pub fn read_text(&self, name: &str) -> Result<String> {
        self.read(name).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Writes one policy or several. `prefix` is empty, or a folder and `/`.
    pub fn write_policies(&self, prefix: &str, policies: &[TrainedPolicy]) -> Result<()> {
        policies.iter().try_for_each(|policy| {
            let name = match policy.name().filter(|_| policies.len() > 1) {
                Some(name) => format!("{prefix}{POLICIES}/{name}.safetensors"),
                None => format!("{prefix}{POLICY_FILE}"),
            };
            self.write(&name, &policy.to_bytes()?)
        })
    }

    fn read_policy(&self, name: &str) -> Result<TrainedPolicy> {
        TrainedPolicy::from_bytes(&self.read(name)?).map_err(|error| self.refuse(name, error.to_string()))
    }

    pub fn read_policies(&self) -> Result<Vec<TrainedPolicy>> {
        match &self.policy_names()[..] {
            [] => Ok(vec![self.read_policy(POLICY_FILE)?]),
            names => names.iter().map(|name| self.read_policy(name)).collect(),
        }
    }

    pub(super) fn write_metrics(&self, metrics: &[impl Serialize]) -> Result<()> {
        let lines =
            metrics.iter().filter_map(|line| serde_json::to_string(line).ok()).map(|line| line + "\n");
        self.write(METRICS_FILE, lines.collect::<String>().as_bytes())
    }

    pub(super) fn write_learned(&self, learned: &Learned) -> Result<()> {
        self.write_policies("", std::slice::from_ref(&learned.policy))?;
        self.write_metrics(&learned.metrics)
    }

    pub(super) fn write_trial(&self, learned: &Learned) -> Result<()> {
        self.write_learned(learned)?;
        self.write(
            TRAINING_FILE,
            serde_json::json!([learned.summary, learned.imitates]).to_string().as_bytes(),
        )
    }

    pub(super) fn read_trial(&self) -> Result<Learned> {
        let damaged = |name, cause| {
            self.refuse(
                name,
                format!("this file of a trial is damaged ({cause}). Put back a copy, or start a new study."),
            )
        };
        let training = serde_json::from_slice(&self.read(TRAINING_FILE)?);
        let (summary, imitates) = training.map_err(|cause| damaged(TRAINING_FILE, cause))?;
        let metrics: serde_json::Result<_> =
            self.read_text(METRICS_FILE)?.lines().map(serde_json::from_str).collect();
        let metrics = metrics.map_err(|cause| damaged(METRICS_FILE, cause))?;
        Ok(Learned { policy: self.read_policy(POLICY_FILE)?, summary, metrics, imitates })
    }
}

/// Keeps a run's files in memory. Its copies share them.
#[derive(Clone, Default)]
pub struct Memory {
    files: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    trials: Arc<Mutex<BTreeMap<usize, Self>>>,
}

impl Storage for Memory {
    fn has(&self, name: &str) -> bool {
        lock(&self.files).contains_key(name)
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        lock(&self.files).get(name).cloned().ok_or_else(|| Error::Failed(format!("the run has no {name}")))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        lock(&self.files).insert(name.to_owned(), bytes.to_vec());
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<()> {
        lock(&self.files).remove(name);
        Ok(())
    }

    fn policy_names(&self) -> Vec<String> {
        lock(&self.files).keys().filter(|name| Path::new(name).starts_with(POLICIES)).cloned().collect()
    }

    fn trial(&self, trial: usize) -> Result<Box<dyn Storage>> {
        Ok(Box::new(lock(&self.trials).entry(trial).or_default().clone()))
    }

    fn release(&self, trial: usize) {
        lock(&self.trials).remove(&trial);
    }
}
