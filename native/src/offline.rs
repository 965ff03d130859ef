//! Drives a whole offline run on this machine's files and threads, saving as it goes.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use offbeat_core::data::DataConfig;
use offbeat_core::pipeline::{
    JOB_FILE, METRICS_FILE, Outcome, POLICY_FILE, Pipeline, REPORT_FILE, Role, Stage,
};
use offbeat_core::run::{Demo, Job, Metrics, Simulation, TrainingSummary};
use offbeat_core::text::{count, interval, number};
use offbeat_core::{Error, Result};
use pollster::block_on;
use serde::Serialize;

use crate::run_folder::RunFolder;
use crate::sources::{Sources, under};
use crate::watcher::Watcher;
use crate::{judge, load};

/// Updates between two reports of progress.
const BUDGET: u64 = 20;
/// A run that is killed loses at most this much of its policy.
const SAVE_EVERY: Duration = Duration::from_secs(10);

/// A job whose logs are read and accepted. Nothing has been written yet.
pub struct Prepared {
    pipeline: Pipeline,
    device: &'static str,
}

/// What `train --json` prints.
#[derive(Serialize)]
pub struct Finished {
    run: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

pub fn require_log(job: &Job) -> Result<()> {
    let message = "no log was given. Name one with --data, or try `offbeat demo`.";
    if job.data.train.is_empty() { Err(Error::Setting("data.train".into(), message.into())) } else { Ok(()) }
}

impl Prepared {
    /// `logger` is the demo that made the log. With `inside`, logs are read only under that folder.
    pub fn new(
        job: &Job,
        logger: Option<Demo>,
        inside: Option<&Path>,
        watcher: &dyn Watcher,
    ) -> Result<Self> {
        let (device, name) = job.device.open()?;
        let read = &mut |role: Role, config: &DataConfig| {
            load::read_clean(Sources::find(role.sources(config), inside)?, config, watcher)
        };
        let pipeline = block_on(Pipeline::new(job, &device, logger, read))?;
        pipeline.warnings().iter().for_each(|warning| watcher.say("warning", warning));
        Ok(Self { pipeline, device: name })
    }

    pub fn run(
        self,
        folder: &RunFolder,
        threads: Option<NonZeroUsize>,
        watcher: &dyn Watcher,
    ) -> Result<Finished> {
        let Self { mut pipeline, device } = self;
        let settings = portable(pipeline.training().job().clone()).to_toml()?;
        folder.write(JOB_FILE, &settings)?;
        let (mut spent, mut saved) = (Duration::ZERO, Instant::now());
        while let Some(progress) = pipeline.progress() {
            watcher.progress(progress)?;
            if progress.stage == Stage::Judging {
                judge::run(pipeline.tasks(), threads, watcher)?;
            }
            let (learns, started) = (!pipeline.training().is_done(), Instant::now());
            block_on(pipeline.step(BUDGET))?;
            if learns {
                spent += started.elapsed();
                let training = pipeline.training();
                watcher.metrics(training.metrics());
                if training.is_done() || saved.elapsed() >= SAVE_EVERY {
                    folder.write(POLICY_FILE, training.policy().to_bytes()?)?;
                    folder.write(METRICS_FILE, Metrics::to_lines(training.metrics()))?;
                    saved = Instant::now();
                }
            }
        }
        folder.write(POLICY_FILE, pipeline.policy().to_bytes()?)?;
        folder.write(REPORT_FILE, pipeline.report(&settings))?;
        Ok(Finished {
            run: folder.path.display().to_string(),
            outcome: pipeline.outcome(spent.as_secs_f64(), device),
        })
    }
}

/// The job with absolute paths, so that it repeats the run from any folder.
fn portable(mut job: Job) -> Job {
    if let Ok(here) = std::env::current_dir() {
        job.data
            .train
            .iter_mut()
            .chain(&mut job.data.eval)
            .for_each(|pattern| *pattern = under(&here, pattern));
    }
    job
}

impl Finished {
    pub fn describe(&self, folder: &RunFolder) -> String {
        let outcome = &self.outcome;
        let TrainingSummary { steps, training_episodes, .. } = outcome.training;
        let updates = count(steps as usize, "update");
        let mut text = format!(
            "Trained {} on {} for {updates} in {:.1} s.\n\n",
            outcome.algo,
            count(training_episodes, "episode"),
            outcome.train_seconds
        );
        if let Some(assessment) = &outcome.evaluation {
            let truth = outcome
                .simulation
                .as_ref()
                .filter(|truth| truth.gain.is_some())
                .map(|truth| [truth.behaviour, Some(truth.policy), truth.gain]);
            text += &judge::describe(assessment, truth);
        }
        match &outcome.simulation {
            Some(Simulation { gain: Some(_), episodes, .. }) => {
                text += &format!(
                    "The true values are from {} each in the simulator.\n",
                    count(*episodes, "episode")
                )
            }
            Some(Simulation { env, policy, .. }) => {
                text += &format!(
                    "In the simulator {env} the policy earned {} per episode.\n",
                    interval(policy, number)
                )
            }
            None => {}
        }
        format!("{}\n\n{}", text.trim_end(), folder.describe())
    }
}
