//! Which files of a folder belong to a run.

use std::fs;
use std::path::{Path, PathBuf};

use offbeat_core::session::{
    CHECKPOINT, EVALUATORS, JOB_FILE, METRICS_FILE, OUTCOME_FILE, POLICIES, POLICY_FILE, REPORT_FILE,
    STUDY_FILE, TRIALS,
};

/// The folder of TensorBoard's files.
pub const EVENTS: &str = "tensorboard";
/// In the checkpoint's folder: the latest state, and the one before.
pub const STATES: [&str; 2] = ["latest.state", "previous.state"];

/// It also holds the folder's own path, as of when its job was written.
pub const LOCK: &str = ".offbeat.lock";

/// Those of a folder in the order of their names, or none if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    found.sort();
    found
}

fn is_checkpoint(folder: &Path) -> bool {
    let rest = folder.file_name().and_then(|name| name.to_str()?.strip_prefix(CHECKPOINT));
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.strip_prefix('-').is_some_and(|step| step.parse::<u64>().is_ok())
    })
}

pub fn several(folder: &Path) -> Vec<PathBuf> {
    let mut files = entries(&folder.join(POLICIES));
    files.retain(|file| file.extension().is_some_and(|end| end == "safetensors"));
    files
}

/// Those of a run folder. A file is its own.
pub fn policy_files(folder: &Path) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return vec![folder.to_owned()];
    }
    Some(several(folder)).filter(|files| !files.is_empty()).unwrap_or_else(|| vec![folder.join(POLICY_FILE)])
}

/// All that a run or a study has written in a folder, but for its lock. Other files there are the user's.
pub fn own_files(path: &Path) -> Vec<PathBuf> {
    let is_trial = |folder: &PathBuf| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().parse::<u64>().is_ok())
    };
    let trials = entries(&path.join(TRIALS)).into_iter().filter(is_trial).chain([path.join(EVALUATORS)]);
    let checkpoints = entries(path).into_iter().filter(|folder| folder.is_dir() && is_checkpoint(folder));
    let inner = checkpoints
        .flat_map(|folder| policy_files(&folder).into_iter().chain(STATES.map(|name| folder.join(name))));
    let events = entries(&path.join(EVENTS))
        .into_iter()
        .filter(|file| file.extension().is_some_and(|end| end == "offbeat"));
    // A study's own file comes after its trials, which are known by it.
    let own = [OUTCOME_FILE, REPORT_FILE, METRICS_FILE, POLICY_FILE, JOB_FILE, STUDY_FILE]
        .map(|name| path.join(name));
    let trials = trials.filter(|_| path.join(STUDY_FILE).exists());
    trials.chain(own).chain(several(path)).chain(inner).chain(events).filter(|file| file.exists()).collect()
}

/// Where a run folder was when its job was written.
pub fn written_at(folder: &Path) -> Option<PathBuf> {
    fs::read_to_string(folder.join(LOCK)).ok().filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// A folder with nothing but the user's own job file does not.
pub fn holds_a_run(path: &Path) -> bool {
    let own = [LOCK, CHECKPOINT, STUDY_FILE, POLICY_FILE, POLICIES];
    path.join(JOB_FILE).is_file() && own.iter().any(|name| path.join(name).exists())
}
