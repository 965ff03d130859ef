//! `offbeat train`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use offbeat_core::run::{Job, JobText};
use offbeat_core::{Error, Result};
use offbeat_policy::checkpoint::Checkpoint;

use crate::checkpoint::CheckpointFiles;
use crate::cli::TrainArgs;
use crate::job_file::{anchor, paths, read_job};
use crate::load::Reader;
use crate::run_folder::{RunFolder, policy_files};
use crate::sources::Sources;
use crate::terminal::{Bars, print_result, say};
use crate::{interrupt, offline, online};

pub fn run(args: &TrainArgs, json: bool) -> Result<()> {
    let text = job_text(args)?;
    let mut job = text.job()?;
    if let Some(folder) = args.job.as_deref().and_then(Path::parent) {
        anchor(&mut job, folder, &text);
    }
    if job.is_study() {
        say("warning", "`[search]` and `[tune]` are for `offbeat tune`. This is one run, without them.");
        (job.search, job.tune) = Default::default();
    }
    RunFolder::check(&args.output, &inputs(args, &job))?;
    let run = Run::new(&job, args.work.threads).map_err(|error| text.locate(error))?;
    let folder = RunFolder::claim(&args.output, job.algo.as_str())?;
    run.finish(
        &folder,
        CheckpointFiles::new(&folder.path, args.saving.checkpoint_every),
        args.work.threads,
        json,
    )
}

/// The files that a job reads, and its own.
pub fn inputs(args: &TrainArgs, job: &Job) -> Vec<PathBuf> {
    let logs = [&job.data.train, &job.data.eval]
        .map(|patterns| Sources::find(patterns, None).unwrap_or_default().files);
    let starts = job.start_from.iter().flat_map(|path| policy_files(path.as_ref()));
    paths(job)
        .into_iter()
        .map(PathBuf::from)
        .chain(logs.concat())
        .chain(starts)
        .chain(args.job.clone())
        .collect()
}

/// A job that is accepted. Nothing has been written yet.
pub enum Run {
    Offline(Box<offline::Prepared>),
    Online(Box<online::Prepared>),
}

impl Run {
    pub fn new(job: &Job, threads: Option<NonZeroUsize>) -> Result<Self> {
        let watcher = &Bars::default();
        if job.algo.is_online() {
            return Ok(Self::Online(online::Prepared::new(job, threads, watcher)?.into()));
        }
        Ok(Self::Offline(
            offline::Prepared::new(job, None, &Reader { inside: None, threads, watcher })?.into(),
        ))
    }

    /// Reads a checkpoint, and gives its step.
    pub fn restore(&mut self, checkpoint: &mut Checkpoint) -> Result<u64> {
        match self {
            Self::Offline(run) => run.save_or_load(checkpoint).map(|()| run.kept_steps()),
            Self::Online(run) => run.save_or_load(checkpoint).map(|()| run.kept_steps()),
        }
    }

    pub fn finish(
        self,
        folder: &RunFolder,
        mut checkpoints: CheckpointFiles,
        threads: Option<NonZeroUsize>,
        json: bool,
    ) -> Result<()> {
        interrupt::listen();
        match self {
            Self::Online(run) => {
                let finished = run.run(folder, &mut checkpoints, None)?;
                print_result(json, &finished, || finished.describe(folder))
            }
            Self::Offline(run) => {
                let finished = run.run(folder, checkpoints, threads, &Bars::default())?;
                print_result(json, &finished, || finished.describe(folder))?;
                finished.outcome.training.diverged.map_or(Ok(()), |message| Err(Error::Failed(message)))
            }
        }
    }
}

pub fn job_text(args: &TrainArgs) -> Result<JobText> {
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
