//! Reads a job file, finds the files that it names, and names them for a run's own job file.

use std::path::{Component, Path, PathBuf};

use offbeat_core::Result;
use offbeat_core::run::{Job, JobText};
use offbeat_data::names::is_log_name;
use offbeat_policy::wording::{DATA, TRAIN};

use crate::files::{MAX_JOB_BYTES, read_up_to, refuse};
use crate::options::IN_MEMORY;
use crate::run_files::written_at;
use crate::sources::{expand, under};

pub fn read_job(path: &Path) -> Result<JobText> {
    let not_a_job = || {
        refuse(
            path,
            format!(
                "is not a job file. To learn from a log, give {TRAIN} {}",
                DATA.with(&[path.to_string_lossy()])
            ),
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

/// Rewrites each path and pattern, which it gets with its key.
fn move_all(job: &mut Job, moved: impl Fn(&str, &str) -> String) {
    job.move_files(&moved);
    for (key, patterns) in [("data.train", &mut job.data.train), ("data.eval", &mut job.data.eval)] {
        patterns
            .iter_mut()
            .filter(|pattern| !pattern.starts_with(IN_MEMORY))
            .for_each(|pattern| *pattern = moved(key, pattern));
    }
}

/// All of them.
pub fn paths(job: &Job) -> Vec<String> {
    let found = std::cell::RefCell::new(Vec::new());
    move_all(&mut job.clone(), |_, path| {
        found.borrow_mut().push(path.to_owned());
        path.to_owned()
    });
    found.into_inner()
}

/// Paths in a job file are relative to that file's `folder`. If nothing is there, they are relative to where a run
/// folder was before it was moved, or else to the working folder.
pub fn anchor(job: &mut Job, folder: &Path, text: &JobText) {
    let before = written_at(folder);
    move_all(job, |key, pattern| {
        if text.was_set(key) {
            return pattern.to_owned();
        }
        // The folder that it was in may be gone, so `..` cannot lead through that.
        let steps = Path::new(pattern).components().take_while(|part| *part == Component::ParentDir).count();
        let rest: PathBuf = Path::new(pattern).components().skip(steps).collect();
        let moved =
            before.as_ref().and_then(|before| Some(under(before.ancestors().nth(steps)?, rest.to_str()?)));
        let beside = under(folder, pattern);
        [Some(beside.clone()), moved, Some(pattern.to_owned())]
            .into_iter()
            .flatten()
            .find(|path| expand(path).is_ok())
            .unwrap_or(beside)
    });
}

/// The job with absolute paths, for another process.
pub fn absolute(mut job: Job) -> Job {
    if let Ok(here) = std::env::current_dir() {
        move_all(&mut job, |_, pattern| under(&here, pattern));
    }
    job
}

/// The job with paths as seen from a run folder, so that the two can be moved together. The run is being written
/// to `path`, and will be in `home`, which is absolute and without links. A path that shares no folder with it
/// stays absolute.
pub fn relative(mut job: Job, path: &Path, home: &Path) -> Job {
    let work = path.canonicalize().unwrap_or_default();
    move_all(&mut job, |_, pattern| {
        let whole = std::path::absolute(pattern).unwrap_or_else(|_| pattern.into());
        // The file itself may be a link.
        let mut folders = whole.ancestors().skip(usize::from(whole.file_name().is_some()));
        let found =
            folders.find_map(|folder| Some((folder.canonicalize().ok()?, whole.strip_prefix(folder).ok()?)));
        let Some((real, rest)) = found else { return pattern.to_owned() };
        let shared = real.components().zip(home.components()).take_while(|(a, b)| a == b);
        let is_near = shared.filter(|(part, _)| matches!(part, Component::Normal(_))).count() > 0;
        let seen = pathdiff::diff_paths(&real, if real == work { &work } else { home })
            .filter(|_| is_near)
            .unwrap_or(real);
        let folder =
            if whole.exists() { seen } else { glob::Pattern::escape(&seen.to_string_lossy()).into() };
        folder.join(rest).display().to_string()
    });
    job
}
