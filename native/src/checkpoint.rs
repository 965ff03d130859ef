//! A run's two checkpoints: the latest, and the one before it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use filebuffer::FileBuffer;
use offbeat_core::run::Job;
use offbeat_core::session::{CHECKPOINT, Session};
use offbeat_core::{Error, Result};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::require;
use offbeat_policy::text::number;
use offbeat_policy::wording::PREVIOUS;

use crate::files::{AtomicFile, refuse, unreadable, unwritable};
use crate::run_files::STATES;

/// The latest, and the one before.
pub struct CheckpointFiles([PathBuf; 2]);

impl CheckpointFiles {
    pub fn new(run: &Path) -> Self {
        Self(STATES.map(|name| run.join(CHECKPOINT).join(name)))
    }

    /// `job` is as `job.toml` has it, and `spent` the time of training so far. If this fails, both earlier checkpoints stay.
    pub fn write(&self, session: &mut dyn Session, job: &str, spent: Duration) -> Result<()> {
        let [latest, previous] = &self.0;
        latest.parent().map(fs::create_dir_all).transpose().map_err(|cause| unwritable(latest, &cause))?;
        let mut file = AtomicFile::replace(latest)?;
        Checkpoint::write(&mut |bytes| file.write(bytes), |checkpoint| {
            checkpoint.value("job", &mut job.to_owned())?;
            checkpoint.value("seconds", &mut spent.as_secs_f64())?;
            session.save_or_load(checkpoint)
        })?;
        file.sync()?;
        if latest.exists() {
            fs::rename(latest, previous).map_err(|cause| unwritable(previous, &cause))?;
        }
        file.finish()
    }

    /// Has a session of `job` go on from the newest, or the `previous` one. If there is any, gives the time of training
    /// so far.
    pub fn read(&self, session: &mut dyn Session, job: &Job, previous: bool) -> Result<Option<Duration>> {
        let [latest, earlier] = &self.0;
        // A kill may come after the latest has made way.
        let file = if previous || !latest.exists() { earlier } else { latest };
        if !previous && !file.exists() {
            return Ok(None);
        }
        let remedy = match file == latest && earlier.exists() {
            true => &format!("Add {PREVIOUS} to go on from the one before it."),
            false => "Remove the folder that it is in, and the run starts again.",
        };
        let spent = restore(file, session, job).map_err(|error| match error {
            Error::Damaged(problem) => refuse(file, format!("{problem} {remedy}")),
            Error::PolicyFile(problem) => refuse(file, problem),
            error => error,
        })?;
        // The one that was passed over must not take the place of the good one.
        if previous && latest.exists() {
            fs::remove_file(latest).map_err(|cause| unwritable(latest, &cause))?;
        }
        Ok(Some(spent))
    }

    pub fn remove(self) {
        self.0.iter().for_each(|file| drop(fs::remove_file(file)));
        self.0[0].parent().map(fs::remove_dir);
    }
}

fn restore(file: &Path, session: &mut dyn Session, job: &Job) -> Result<Duration> {
    let bytes = FileBuffer::open(file).map_err(|cause| unreadable(file, &cause))?;
    let (checkpoint, mut stored, mut seconds) = (&mut Checkpoint::read(&bytes)?, String::new(), 0.0);
    checkpoint.value("job", &mut stored)?;
    let stored = Job::from_toml(&stored)?;
    // The stored job has its defaults filled in, which the given one need not have.
    stored.require_same(job).or_else(|_| stored.require_same(session.job()))?;
    checkpoint.value("seconds", &mut seconds)?;
    session.save_or_load(checkpoint)?;
    // Online, a run may end a few steps past its own.
    let steps = session.steps();
    let message = format!(
        "the run has taken {} already. Give the new total, and not the steps to add.",
        number(steps as f64)
    );
    require(job.steps >= steps.min(stored.steps), "steps", message)?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}
