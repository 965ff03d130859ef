//! Drives a whole offline run on this machine's files and threads, saving as it goes.

use std::num::NonZeroUsize;
use std::time::Instant;

use offbeat_core::pipeline::{
    METRICS_FILE, Outcome, POLICY_FILE, Pipeline, REPORT_FILE, Recommendation, Role, Stage,
};
use offbeat_core::run::{Demo, Job, Learned, Metrics, Opened, Simulation, TrainingSummary};
use offbeat_core::{Error, Result};
use offbeat_data::{DataConfig, Dataset};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::text::{count, interval, number};
use pollster::block_on;
use serde::Serialize;

use crate::checkpoint::CheckpointFiles;
use crate::load::Reader;
use crate::run_folder::{RunFolder, SAVE_EVERY};
use crate::watcher::Watcher;
use crate::{interrupt, python, threads, verdict};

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
    let message = "no log was given. Name one with --data or a simulator with --env, or try `offbeat demo`.";
    if job.data.train.is_empty() { Err(Error::Setting("data.train".into(), message.into())) } else { Ok(()) }
}

/// The log's sizes help to choose the device, but one that is missing is refused before a long read.
pub fn log_and_device(job: &Job, reader: &Reader) -> Result<(Dataset, Opened)> {
    require_log(job)?;
    job.device.require()?;
    let log = reader.read_clean(&job.data.train, &job.data)?;
    reader.watcher.open_device(job, Some(&log.shape())).map(|device| (log, device))
}

impl Prepared {
    /// `logger` is the demo that made the log.
    pub fn new(job: &Job, logger: Option<Demo>, reader: &Reader) -> Result<Self> {
        let ((log, Opened { device, name, .. }), watcher) = (log_and_device(job, reader)?, reader.watcher);
        let read = &mut |role: Role, config: &DataConfig| match role {
            Role::Train => Ok(log.clone()),
            Role::Eval => reader.read_clean(&config.eval, config),
        };
        let pipeline = block_on(Pipeline::new(job, &device, logger, read, &python::open_whole))?;
        pipeline.warnings().iter().for_each(|warning| watcher.say("warning", warning));
        Ok(Self { pipeline, device: name })
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.pipeline.save_or_load(checkpoint)
    }

    pub fn kept_steps(&self) -> u64 {
        self.pipeline.kept_steps()
    }

    pub fn run(
        self,
        folder: &RunFolder,
        mut checkpoints: CheckpointFiles,
        threads: Option<NonZeroUsize>,
        watcher: &dyn Watcher,
    ) -> Result<Finished> {
        let Self { mut pipeline, device } = self;
        let settings = folder.settings(pipeline.job())?;
        folder.write_job(&settings)?;
        checkpoints.write(&settings, |checkpoint| pipeline.save_or_load(checkpoint))?;
        let save = |learned: &Learned| {
            folder.write(POLICY_FILE, learned.policy.to_bytes()?)?;
            folder.write(METRICS_FILE, Metrics::to_lines(&learned.metrics))
        };
        // A finished run that goes on keeps its judged policy and its report until there are new ones.
        let was_finished = folder.path.join(REPORT_FILE).exists();
        let save_early = |learned: &Learned| if was_finished { Ok(()) } else { save(learned) };
        let mut has_learned = false;
        while block_on(pipeline.advance())? {
            watcher.progress(pipeline.progress())?;
            if !std::mem::replace(&mut has_learned, pipeline.has_learned()) && has_learned {
                save_early(&pipeline.learned())?;
            }
            let (monitor, mut saved, mut lines) = (pipeline.monitor(), Instant::now(), 0);
            // All threads stop for a checkpoint.
            loop {
                let (mut learns, mut looked, mut is_due) =
                    (monitor.progress().stage == Stage::Learning, Instant::now(), false);
                let watch = || {
                    let (progress, since) =
                        (monitor.progress(), std::mem::replace(&mut looked, Instant::now()));
                    if std::mem::replace(&mut learns, progress.stage == Stage::Learning) {
                        checkpoints.spent += looked - since;
                    }
                    monitor.look(|learned| {
                        watcher.metrics(&learned.metrics);
                        if has_learned || saved.elapsed() < SAVE_EVERY || learned.metrics.len() == lines {
                            return Ok(());
                        }
                        (saved, lines) = (Instant::now(), learned.metrics.len());
                        save_early(learned)
                    })?;
                    is_due = checkpoints.is_due();
                    watcher.progress(progress).map(|()| !is_due)
                };
                threads::run_while(pipeline.tasks(), threads, watch)?;
                if !is_due {
                    break;
                }
                checkpoints.write(&settings, |checkpoint| pipeline.save_or_load(checkpoint))?;
                interrupt::check(&folder.path)
                    .or_else(|stop| save_early(&pipeline.learned()).and(Err(stop)))?;
            }
        }
        checkpoints.write(&settings, |checkpoint| pipeline.save_or_load(checkpoint))?;
        folder.remove(REPORT_FILE)?;
        save(&pipeline.learned())?;
        folder.write_report(pipeline.job(), &pipeline.report(&settings))?;
        folder.publish()?;
        Ok(Finished {
            run: folder.home.display().to_string(),
            outcome: pipeline.outcome(checkpoints.spent.as_secs_f64(), device),
        })
    }
}

impl Finished {
    pub fn describe(&self, folder: &RunFolder) -> String {
        let outcome = &self.outcome;
        let TrainingSummary { steps, training_episodes, .. } = outcome.training;
        let updates = count(steps as usize, "update");
        let others = !outcome.candidates.is_empty()
            || outcome.evaluation.as_ref().is_some_and(|found| found.cross_fitted);
        let mut text = format!(
            "{}Trained {} on {} for {updates}{} in {:.1} s.\n\n",
            verdict::candidates(&outcome.candidates),
            outcome.algo,
            count(training_episodes, "episode"),
            if others { ", and the policies that it was compared with," } else { "" },
            outcome.train_seconds
        );
        if let Some(assessment) = &outcome.evaluation {
            let truth = outcome
                .simulation
                .as_ref()
                .filter(|truth| truth.gain.is_some())
                .map(|truth| [truth.behaviour, Some(truth.policy), truth.gain]);
            text += &verdict::describe(assessment, truth);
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
        let answers = outcome
            .evaluation
            .as_ref()
            .map_or(String::new(), |found| verdict::answers(found, "train", &folder.home));
        text += &answers;
        if outcome.recommendation == Some(Recommendation::KeepCurrent) && answers.is_empty() {
            text = format!("{}\nOn this evidence, keep the current behaviour.", text.trim_end());
        }
        format!("{}\n\n{}", text.trim_end(), folder.describe())
    }
}
