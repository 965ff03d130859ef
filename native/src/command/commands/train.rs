//! `offbeat train`

use std::sync::Arc;

use offbeat_core::session::Outcome;
use offbeat_core::{Error, Result};

use crate::command::cli::TrainArgs;
use crate::command::terminal::{options, print_result};
use crate::command::{describe, interrupt};
use crate::flags::quoted;
use crate::job_file::read_job;
use crate::start::Request;
use crate::{Options, Run, RunFolder};

pub fn run(args: &TrainArgs, json: bool) -> Result<()> {
    let options = Options { checkpoint_every: args.saving.checkpoint_every, ..options(args.work.threads) };
    finish(|options| request(args)?.train(options), options, json)
}

/// Runs what `begin` gives until it is done or interrupted, and prints the result.
pub fn finish(
    begin: impl FnOnce(Options) -> Result<(Run, RunFolder)>,
    options: Options,
    json: bool,
) -> Result<()> {
    let cancel = Arc::clone(&options.cancel);
    let (run, folder) = begin(options)?;
    let path = quoted(&folder.path.display().to_string());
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

pub fn request(args: &TrainArgs) -> Result<Request<'_>> {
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
    Ok(Request {
        text,
        file: args.job.as_deref(),
        out: args.output.out.as_deref(),
        overwrite: args.output.overwrite,
    })
}
