//! Reads a job file, and finds the files that it names.

use std::path::Path;

use offbeat_core::Result;
use offbeat_core::data::names::is_log_name;
use offbeat_core::run::{Job, JobText};

use crate::files::{MAX_JOB_BYTES, read_up_to, refuse};
use crate::sources::{expand, under};

pub fn read_job(path: &Path) -> Result<JobText> {
    let not_a_job = || {
        refuse(
            path,
            format!("is not a job file. To learn from a log, write: offbeat train --data {}", path.display()),
        )
    };
    let bytes = if path.is_dir() { None } else { read_up_to(path, MAX_JOB_BYTES)? }.ok_or_else(not_a_job)?;
    let is_log = bytes.starts_with(b"PK")
        || bytes.starts_with(b"\x1f\x8b")
        || bytes.windows(10).any(|window| window == b"\"rewards\":");
    // A job may be JSON too.
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if is_log || (is_log_name(&name) && !name.ends_with(".json")) {
        return Err(not_a_job());
    }
    JobText::from_file(&path.display().to_string(), &bytes)
}

/// Paths in a job file are relative to that file, or else to the working folder.
pub fn anchor(job: &mut Job, folder: &Path, text: &JobText) {
    job.move_files(|key, path| {
        let is_beside = !text.was_set(key) && (folder.join(path).exists() || !Path::new(path).exists());
        if is_beside { folder.join(path).display().to_string() } else { path.to_owned() }
    });
    for (key, patterns) in [("data.train", &mut job.data.train), ("data.eval", &mut job.data.eval)] {
        for pattern in patterns.iter_mut().filter(|_| !text.was_set(key)) {
            let beside = under(folder, pattern);
            if expand(&beside).is_ok() || expand(pattern).is_err() {
                *pattern = beside;
            }
        }
    }
}

/// The job with absolute paths, so that it repeats the run from any folder.
pub fn portable(mut job: Job) -> Job {
    if let Ok(here) = std::env::current_dir() {
        job.data
            .train
            .iter_mut()
            .chain(&mut job.data.eval)
            .for_each(|pattern| *pattern = under(&here, pattern));
        job.move_files(|_, path| here.join(path).display().to_string());
    }
    job
}
