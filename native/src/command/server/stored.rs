//! The server's jobs on disk, so that they outlive it. `docs/files.md` describes the format.

use std::fs;
use std::path::{Component, Path, PathBuf};

use offbeat_core::Result;
use offbeat_core::run::{JobState, JobStatus};
use offbeat_policy::error::too_new;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::command::terminal::say;
use crate::files::{AtomicFile, RUNS, refuse, unreadable, unwritable};
use crate::run_files::entries;

const VERSION: u64 = 1;
const FOLDER: &str = "runs/jobs";

/// Whether `part` names something in a folder, and no other place.
pub fn is_plain(part: &str) -> bool {
    let components: Vec<_> = Path::new(part).components().collect();
    matches!(components[..], [Component::Normal(name)] if name == part) && !part.contains(char::is_control)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredJob {
    version: u64,
    /// Greater for one that was queued later.
    pub number: u64,
    pub job: String,
    pub is_for_page: bool,
    /// The name of its run folder, once its logs are accepted.
    pub run: Option<String>,
    pub status: JobStatus,
}

impl StoredJob {
    pub fn new(job: String, is_for_page: bool, status: JobStatus) -> Self {
        Self { version: VERSION, number: 0, job, is_for_page, run: None, status }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.status.state, JobState::Queued | JobState::Running)
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.run.as_deref().filter(|name| is_plain(name)).map(|name| Path::new(RUNS).join(name))
    }

    pub fn write(&self) -> Result<()> {
        fs::create_dir_all(FOLDER).map_err(|cause| unwritable(FOLDER.as_ref(), &cause))?;
        let mut file = AtomicFile::replace(&Path::new(FOLDER).join(format!("{}.json", self.status.id)))?;
        file.write(serde_json::json!(self).to_string().as_bytes())?;
        file.finish()
    }

    fn read(path: &Path) -> Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| {
            refuse(path, format!("is damaged ({cause}), so its job is not listed."))
        };
        let bytes = fs::read(path).map_err(|cause| unreadable(path, &cause))?;
        let value: Value = serde_json::from_slice(&bytes).map_err(|cause| damaged(&cause))?;
        if let Some(version) = value["version"].as_u64().filter(|version| *version > VERSION) {
            return Err(refuse(path, too_new("job", version, VERSION)));
        }
        let mut stored: Self = serde_json::from_value(value).map_err(|cause| damaged(&cause))?;
        stored.status.id = path.file_stem().unwrap_or_default().to_string_lossy().into();
        if stored.is_open() {
            (stored.status.state, stored.status.progress) = (JobState::Interrupted, None);
        }
        Ok(stored)
    }

    /// Those of earlier starts, in their order.
    pub fn read_all() -> Vec<Self> {
        let files = entries(FOLDER.as_ref())
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "json"));
        let read =
            |path: PathBuf| Self::read(&path).inspect_err(|error| say("warning", &error.to_string())).ok();
        let mut all: Vec<_> = files.filter_map(read).collect();
        all.sort_by_key(|stored| stored.number);
        all
    }
}
