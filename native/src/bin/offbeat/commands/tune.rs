//! `offbeat tune`

use std::path::Path;

use offbeat::job_file::anchor;
use offbeat::policies::read_as_before;
use offbeat::{Options, RunFolder};
use offbeat_core::Result;
use offbeat_core::session::STUDY_FILE;
use offbeat_core::tune::Space;

use super::train::{Accepted, inputs, job_text};
use crate::cli::TuneArgs;
use crate::terminal::options;

pub fn run(TuneArgs { train: args, trials, cluster }: &TuneArgs, json: bool) -> Result<()> {
    let mut text = job_text(args)?;
    text.set("tune.trials", trials.map(u64::cast_signed))?;
    let mut job = text.unchecked_job().map_err(|error| text.locate(error))?;
    if let Some(folder) = args.job.as_deref().and_then(Path::parent) {
        anchor(&mut job, folder, &text);
    }
    // The same command goes on with a study that was cut off.
    let begun =
        args.output.out.as_deref().filter(|out| !args.output.overwrite && out.join(STUDY_FILE).exists());
    match begun {
        Some(folder) => read_as_before(&mut job, folder)?,
        None => args.output.check(&inputs(args, &job))?,
    }
    // A job without a search would otherwise be one run.
    Space::new(&job).map_err(|error| text.locate(error))?;
    let options = Options {
        checkpoint_every: args.saving.checkpoint_every,
        cluster: cluster.named()?,
        ..options(args.work.threads)
    };
    let study = Accepted::new(&job, &text, options)?;
    study.finish(begun.map_or_else(|| args.output.claim("study"), RunFolder::open)?, json)
}
