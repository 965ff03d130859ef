//! `offbeat train`

use std::path::Path;

use offbeat_core::run::{Job, JobText};
use offbeat_core::{Error, Result};

use crate::cli::TrainArgs;
use crate::files::{MAX_JOB_BYTES, read_up_to, refuse};
use crate::load::Reader;
use crate::offline::{Prepared, require_log};
use crate::online;
use crate::run_folder::RunFolder;
use crate::sources::{expand, under};
use crate::terminal::{Bars, print_result};

pub fn run(args: &TrainArgs, json: bool) -> Result<()> {
    let text = job_text(args)?;
    let mut job = text.job()?;
    if let Some(folder) = args.job.as_deref().and_then(Path::parent) {
        anchor(&mut job, folder, &text);
    }
    if job.algo.is_online() {
        RunFolder::check(&args.output)?;
        let prepared = online::Prepared::new(&job, args.work.threads).map_err(|error| text.locate(error))?;
        let folder = RunFolder::claim(&args.output, job.algo.as_str())?;
        let finished = prepared.run(&folder)?;
        return print_result(json, &finished, || finished.describe(&folder));
    }
    require_log(&job)?;
    RunFolder::check(&args.output)?;
    let prepared = Prepared::new(
        &job,
        None,
        &Reader { inside: None, threads: args.work.threads, watcher: &Bars::default() },
    )
    .map_err(|error| text.locate(error))?;
    let folder = RunFolder::claim(&args.output, job.algo.as_str())?;
    let finished = prepared.run(&folder, args.work.threads, &Bars::default())?;
    print_result(json, &finished, || finished.describe(&folder))?;
    finished.outcome.training.diverged.map_or(Ok(()), |message| Err(Error::Failed(message)))
}

fn job_text(args: &TrainArgs) -> Result<JobText> {
    let mut text = args.job.as_deref().map(read_job).transpose()?.unwrap_or_default();
    text.set_list("data.train", &args.data)?;
    text.set_list("data.eval", &args.eval_data)?;
    text.set("algo", args.algo.as_deref().map(str::to_lowercase))?;
    text.set("steps", args.steps.map(u64::cast_signed))?;
    text.set("seed", args.work.seed.map(u64::cast_signed))?;
    text.set("env.id", args.env.clone())?;
    text.set("start_from", args.from.clone())?;
    text.set("device", args.device.clone())?;
    text.set("evaluation.enabled", args.no_evaluate.then_some(false))?;
    args.flags.apply(&mut text)?;
    args.set.iter().try_for_each(|assignment| text.assign(assignment))?;
    text.choose_online();
    Ok(text)
}

fn read_job(path: &Path) -> Result<JobText> {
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
    if is_log { Err(not_a_job()) } else { JobText::from_file(&path.display().to_string(), &bytes) }
}

/// Paths in a job file are relative to that file, or else to the working folder.
fn anchor(job: &mut Job, folder: &Path, text: &JobText) {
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
