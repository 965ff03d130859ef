//! A run's two checkpoints: the latest, and the one before it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use filebuffer::FileBuffer;
use offbeat_core::run::{Job, JobText};
use offbeat_core::{Error, Result};
use offbeat_policy::checkpoint::Checkpoint;

use crate::files::{AtomicFile, refuse, unreadable, unwritable};
use crate::interrupt;
use crate::run_folder::{CHECKPOINT, SAVE_EVERY, STATES};

pub struct CheckpointFiles {
    /// The latest, and the one before.
    files: [PathBuf; 2],
    /// As the user gave it.
    every: Option<Duration>,
    next: Instant,
    /// The time spent on training, by all commands that have worked on the run.
    pub spent: Duration,
}

/// Writes a file of named values atomically. `ready` is called once it is whole, before it takes its place.
pub fn write_state(
    path: &Path,
    save_or_load: impl FnOnce(&mut Checkpoint) -> Result<()>,
    ready: impl FnOnce() -> Result<()>,
) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose().map_err(|cause| unwritable(path, &cause))?;
    let mut file = AtomicFile::replace(path)?;
    Checkpoint::write(&mut |bytes| file.write(bytes), save_or_load)?;
    file.sync()?;
    ready()?;
    file.finish()
}

pub fn read_state(path: &Path, save_or_load: impl FnOnce(&mut Checkpoint) -> Result<()>) -> Result<()> {
    save_or_load(&mut Checkpoint::read(&FileBuffer::open(path).map_err(|cause| unreadable(path, &cause))?)?)
}

impl CheckpointFiles {
    pub fn new(run: &Path, every: Option<Duration>) -> Self {
        let files = STATES.map(|name| run.join(CHECKPOINT).join(name));
        Self { files, every, next: Instant::now() + every.unwrap_or(SAVE_EVERY), spent: Duration::ZERO }
    }

    pub fn is_due(&self) -> bool {
        interrupt::is_asked() || Instant::now() >= self.next
    }

    /// `job` is as `job.toml` has it. If this fails, both earlier checkpoints stay.
    pub fn write(
        &mut self,
        job: &str,
        save_or_load: impl FnOnce(&mut Checkpoint) -> Result<()>,
    ) -> Result<()> {
        let (started, [latest, previous]) = (Instant::now(), &self.files);
        let all = |checkpoint: &mut Checkpoint| {
            checkpoint.value("job", &mut job.to_owned())?;
            checkpoint.value("seconds", &mut self.spent.as_secs_f64())?;
            save_or_load(checkpoint)
        };
        let make_way = || {
            if latest.exists() { fs::rename(latest, previous) } else { Ok(()) }
                .map_err(|cause| unwritable(previous, &cause))
        };
        write_state(latest, all, make_way)?;
        // Unless the user has said, this takes a twentieth of the time at most.
        self.next = Instant::now() + self.every.unwrap_or(SAVE_EVERY.max(20 * started.elapsed()));
        Ok(())
    }

    /// Reads the newest, or the `previous` one, and says whether there is any. `save_or_load` also gets its own job.
    pub fn read(
        &mut self,
        job: &Job,
        previous: bool,
        save_or_load: impl FnOnce(&mut Checkpoint, &Job) -> Result<()>,
    ) -> Result<bool> {
        let [latest, earlier] = &self.files;
        // A kill may come after the latest has made way.
        let file = if previous || !latest.exists() { earlier } else { latest };
        if !previous && !file.exists() {
            return Ok(false);
        }
        let (mut stored, mut seconds) = (String::new(), 0.0);
        let all = |checkpoint: &mut Checkpoint| {
            checkpoint.value("job", &mut stored)?;
            let stored = JobText::from_file("its job", stored.as_bytes())?.unchecked_job()?;
            stored.require_same(job)?;
            checkpoint.value("seconds", &mut seconds)?;
            save_or_load(checkpoint, &stored)
        };
        let remedy = match file == latest && earlier.exists() {
            true => "Add --previous to go on from the one before it.",
            false => "Remove the folder that it is in, and the run starts again.",
        };
        read_state(file, all).map_err(|error| match error {
            Error::Damaged(problem) => refuse(file, format!("{problem} {remedy}")),
            Error::PolicyFile(problem) => refuse(file, problem),
            error => error,
        })?;
        self.spent = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        // The one that was passed over must not take the place of the good one.
        if previous && latest.exists() {
            fs::remove_file(latest).map_err(|cause| unwritable(latest, &cause))?;
        }
        Ok(true)
    }

    pub fn remove(self) {
        self.files.iter().for_each(|file| drop(fs::remove_file(file)));
        self.files[0].parent().map(fs::remove_dir);
    }
}
