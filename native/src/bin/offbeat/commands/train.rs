//! `offbeat train`

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use offbeat::flags::quoted;
use offbeat::job_file::{anchor, paths, read_job};
use offbeat::run_files::policy_files;
use offbeat::sources::Sources;
use offbeat::{Options, Run, RunFolder};
use offbeat_core::run::{Job, JobText};
use offbeat_core::session::Outcome;
use offbeat_core::{Error, Result};

use crate::cli::TrainArgs;
use crate::terminal::{options, print_result, say};
use crate::{describe, interrupt};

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
    args.output.check(&inputs(args, &job))?;
    let options = Options { checkpoint_every: args.saving.checkpoint_every, ..options(args.work.threads) };
    Accepted::new(&job, &text, options)?.finish(args.output.claim(job.algo.as_str())?, json)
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

/// A job that is accepted, with the flag that stops it.
pub struct Accepted(pub Run, Arc<AtomicBool>);

impl Accepted {
    /// `text` is what the job was read from.
    pub fn new(job: &Job, text: &JobText, options: Options) -> Result<Self> {
        let cancel = Arc::clone(&options.cancel);
        Ok(Self(Run::new(job, options).map_err(|error| text.locate(error))?, cancel))
    }

    /// Runs it until it is done or interrupted, and prints the result.
    pub fn finish(self, folder: RunFolder, json: bool) -> Result<()> {
        let (Self(run, cancel), path) = (self, quoted(&folder.path.display().to_string()));
        interrupt::listen(cancel);
        let finished = run.finish(Some(folder)).map_err(|error| match error {
            Error::Cancelled => {
                Error::Failed(format!("interrupted, and saved. Go on with: offbeat resume {path}"))
            }
            error => error,
        })?;
        print_result(json, &finished, || describe::run(&finished))?;
        match finished.outcome {
            Outcome::Offline(outcome) => {
                outcome.training.diverged.map_or(Ok(()), |message| Err(Error::Failed(message)))
            }
            _ => Ok(()),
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
