//! `offbeat tune`

use std::num::NonZeroUsize;
use std::path::Path;

use offbeat_core::Result;
use offbeat_core::run::{Job, JobText};
use offbeat_core::tune::STUDY_FILE;

use super::resume::read_as_before;
use super::train::{inputs, job_text};
use crate::cli::{Cluster, Saving, TuneArgs};
use crate::interrupt;
use crate::job_file::anchor;
use crate::load::Reader;
use crate::run_folder::RunFolder;
use crate::study::Prepared;
use crate::terminal::{Bars, print_result};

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
    begun.map_or_else(|| RunFolder::check(&args.output, &inputs(args, &job)), |_| Ok(()))?;
    begun.map(|folder| read_as_before(&mut job, folder)).transpose()?;
    let claim = || begun.map_or_else(|| RunFolder::claim(&args.output, "study"), RunFolder::open);
    conduct(&job, &text, claim, (args.work.threads, &args.saving, cluster), json)
}

/// `claim` is called once the job is accepted.
pub fn conduct(
    job: &Job,
    text: &JobText,
    claim: impl FnOnce() -> Result<RunFolder>,
    (threads, saving, cluster): (Option<NonZeroUsize>, &Saving, &Cluster),
    json: bool,
) -> Result<()> {
    let bars = Bars::default();
    let mut prepared =
        Prepared::new(job, Reader { inside: None, threads, watcher: &bars }, saving.checkpoint_every)
            .map_err(|error| text.locate(error))?;
    prepared.connect(cluster)?;
    let folder = claim()?;
    interrupt::listen();
    let finished = prepared.run(&folder)?;
    drop(bars);
    print_result(json, &finished, || finished.describe(&folder))
}
