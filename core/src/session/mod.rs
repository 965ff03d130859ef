//! Whole runs, as the front ends drive them. A [`Session`] is stepped by a [`Host`], and keeps its files in a
//! [`Storage`]. A study is many sessions.

mod check;
mod host;
mod offline;
mod online;
mod state;
mod storage;
mod study;
mod trial;
mod trials;

pub use check::{Check, check};
pub use host::{Host, Remark, read_clean, run};
use offbeat_policy::error::Result;
pub use offline::OfflineSession;
pub use online::OnlineSession;
pub use state::{Outcome, Round, Session, save_unless_finished, write_results};
pub use storage::{
    CHECKPOINT, EVALUATORS, JOB_FILE, METRICS_FILE, Memory, OUTCOME_FILE, POLICIES, POLICY_FILE, REPORT_FILE,
    STUDY_FILE, Storage, TRIALS, trial_folder,
};
pub use study::StudyRun;
pub use trials::TrialRunner;

use crate::run::{Demo, Job};

/// Reads and checks all that a job names, unless it is a study. `logger` is the demo that made its log, if one did.
pub async fn open(job: &Job, logger: Option<Demo>, host: &impl Host) -> Result<Box<dyn Session>> {
    Ok(match job.algo.is_online() {
        true => Box::new(OnlineSession::open(job, host)?),
        false => Box::new(OfflineSession::open(job, logger, host).await?),
    })
}
