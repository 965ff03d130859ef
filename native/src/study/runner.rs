//! Runs single trials, any number at once, over one copy of the log.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use offbeat_core::online::Training;
use offbeat_core::pipeline::{METRICS_FILE, POLICY_FILE, Pipeline, Role};
use offbeat_core::run::{Job, Learned, Metrics, Opened};
use offbeat_core::tune::{Pruner, Record, RungScore, Score, Space, TrialContext, play};
use offbeat_core::{Error, Result};
use offbeat_data::{DataConfig, Dataset};
use offbeat_learn::env::EnvConfig;
use pollster::block_on;

use super::lock;
use crate::checkpoint::{CheckpointFiles, read_state, write_state};
use crate::files::{refuse, unreadable};
use crate::load::Reader;
use crate::offline::log_and_device;
use crate::policies::{read_policies, read_policy};
use crate::python::open_whole;
use crate::run_folder::RunFolder;
use crate::terminal::Quiet;
use crate::{interrupt, memory, online, threads};

/// What a report needs of a trial on a log, beside its policy and its metrics.
const TRAINING_FILE: &str = "training.json";
/// The ways to read the log that are kept in memory, beside the study's own.
const READINGS: usize = 4;
/// If none of this many trials can even begin, the job is refused.
const TRYOUTS: usize = 6;

pub struct Runner<'a> {
    pub space: Space,
    pub reader: Reader<'a>,
    /// Online, `auto` chooses anew for each trial.
    pub device: Opened,
    /// Offline: the log as the study's own job reads it.
    pub base: Option<Arc<TrialContext>>,
    others: Mutex<Vec<(DataConfig, Arc<TrialContext>)>>,
    /// Held while a jury is fitted.
    seating: Mutex<()>,
    every: Option<Duration>,
    /// Ends the trials on a log.
    pub halted: AtomicBool,
}

/// One process for a copy that plays whole episodes.
pub fn simulator(job: &Job) -> EnvConfig {
    EnvConfig { workers: None, ..job.env.clone().unwrap_or_default() }
}

pub fn read_learned(folder: &Path) -> Result<Learned> {
    let text = |name| {
        std::fs::read_to_string(folder.join(name)).map_err(|cause| unreadable(&folder.join(name), &cause))
    };
    let damaged = |cause| {
        refuse(
            folder,
            format!("a file of this trial is damaged ({cause}). Put back a copy, or start a new study."),
        )
    };
    let (summary, imitates) = serde_json::from_str(&text(TRAINING_FILE)?).map_err(damaged)?;
    let metrics = text(METRICS_FILE)?
        .lines()
        .map(|line| serde_json::from_str(line).map_err(damaged))
        .collect::<Result<_>>()?;
    Ok(Learned { policy: read_policy(folder, None)?, summary, metrics, imitates })
}

impl<'a> Runner<'a> {
    pub fn new(space: Space, reader: Reader<'a>, every: Option<Duration>) -> Result<Self> {
        let (job, mut base) = (&space.job, None);
        let device = if space.is_online {
            job.open_device(None)?
        } else {
            let (log, device) = log_and_device(job, &reader)?;
            base = Some(block_on(TrialContext::new(&space, &log, &log, &device.device))?.into());
            device
        };
        Ok(Self {
            space,
            reader,
            base,
            device,
            others: Mutex::default(),
            seating: Mutex::default(),
            every,
            halted: false.into(),
        })
    }

    /// Refuses a job whose trials would all fail at their start, or that has a way to read the log that fails.
    pub fn try_out(&self) -> Result<()> {
        let begin = |job: &Job| match &self.base {
            None => online::Prepared::new(job, Some(NonZeroUsize::MIN), &Quiet).map(drop),
            Some(_) if job.data.eval.is_empty() => {
                let context = self.context(job)?;
                self.require_room(job, &context)?;
                block_on(context.enter(&self.space, job, &open_whole)).map(drop)
            }
            Some(_) => block_on(Pipeline::new(
                job,
                &self.device.device,
                None,
                &mut |role, config| self.log(job, role, config),
                &open_whole,
            ))
            .map(drop),
        };
        let (samples, mut first) = (self.space.samples()?, None);
        samples.iter().filter(|_| self.base.is_some()).try_for_each(|job| self.context(job).map(drop))?;
        let begins = samples
            .iter()
            .take(TRYOUTS)
            .any(|job| begin(job).map_err(|error| first = first.take().or(Some(error))).is_ok());
        first.filter(|_| !begins).map_or(Ok(()), Err)
    }

    /// One of a trial's logs.
    pub fn log(&self, job: &Job, role: Role, config: &DataConfig) -> Result<Dataset> {
        match role {
            Role::Train => Ok(self.context(job)?.log().clone()),
            Role::Eval => Reader { watcher: &Quiet, ..self.reader }.read_clean(&config.eval, config),
        }
    }

    fn context(&self, job: &Job) -> Result<Arc<TrialContext>> {
        let base = self.base.as_ref().ok_or_else(|| Error::Failed("an online study has no log".into()))?;
        if job.data == self.space.job.data {
            return Ok(Arc::clone(base));
        }
        let mut others = lock(&self.others);
        if let Some((_, known)) = others.iter().find(|(config, _)| *config == job.data) {
            return Ok(Arc::clone(known));
        }
        let log = Reader { watcher: &Quiet, ..self.reader }.read(&job.data.train, &job.data)?;
        let context =
            Arc::new(block_on(TrialContext::new(&self.space, base.log(), &log, &self.device.device))?);
        others.insert(0, (job.data.clone(), Arc::clone(&context)));
        others.truncate(READINGS);
        Ok(context)
    }

    fn require_room(&self, job: &Job, context: &TrialContext) -> Result<()> {
        if self.device.name == "cpu" {
            memory::require_room(job, Some(&context.log().shape()))
        } else {
            Ok(())
        }
    }

    fn is_halted(&self) -> bool {
        self.halted.load(Relaxed) || interrupt::is_asked()
    }

    /// Fits a contest's jury, unless the folder `evaluators` has it. So all of a study's trials have the same one,
    /// on whatever machine and day they run.
    pub fn seat(&self, context: &TrialContext, evaluators: &Path) -> Result<()> {
        let (_held, file) = (lock(&self.seating), evaluators.join(format!("{}.state", context.name())));
        let (mut tasks, mut fits) = (context.fitting(), Vec::new());
        if !tasks.is_empty() && read_state(&file, |checkpoint| checkpoint.value("fits", &mut fits)).is_err() {
            threads::run(&mut tasks, self.reader.threads, || {
                interrupt::check(evaluators.parent().unwrap_or(evaluators))
            })?;
            fits = tasks.into_iter().map(|task| block_on(task.finish())).collect::<Result<_>>()?;
            write_state(&file, |checkpoint| checkpoint.value("fits", &mut fits), || Ok(()))?;
        }
        context.seat(fits);
        Ok(())
    }

    /// Runs a trial in `folder`, from its checkpoint if it has one. An error is one that ends the study.
    pub fn run(&self, record: &Record, folder: &Path, evaluators: &Path, pruner: Pruner) -> Result<Score> {
        let (folder, mut checkpoints) = (RunFolder::open(folder)?, CheckpointFiles::new(folder, self.every));
        let work = || {
            let job = self.space.trial(&record.params, record.seed)?;
            if self.space.is_online {
                return self.online(&job, &folder, &mut checkpoints, pruner);
            }
            let context = self.context(&job)?;
            self.require_room(&job, &context)?;
            self.seat(&context, evaluators)?;
            self.offline(&context, &job, &folder, &mut checkpoints, pruner)
        };
        let crashed = |_| {
            Err(crate::panics::of_gpu().unwrap_or_else(|| {
                Error::Failed("it crashed inside Offbeat. Standard error has the cause.".into())
            }))
        };
        let result = match catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(crashed) {
            Err(error) if self.is_halted() || matches!(error, Error::Unwritable { .. }) => return Err(error),
            result => result.unwrap_or_else(Score::failed),
        };
        checkpoints.remove();
        Ok(result)
    }

    fn offline(
        &self,
        context: &TrialContext,
        job: &Job,
        folder: &RunFolder,
        checkpoints: &mut CheckpointFiles,
        pruner: Pruner,
    ) -> Result<Score> {
        let (enter, settings) = (|| block_on(context.enter(&self.space, job, &open_whole)), job.to_toml()?);
        let mut entrant = enter()?;
        if checkpoints.read(job, false, |checkpoint, _| entrant.save_or_load(checkpoint)).is_err() {
            entrant = enter()?;
        }
        let score = loop {
            if let Some(score) = block_on(entrant.step(pruner))? {
                break score;
            }
            if checkpoints.is_due() || self.is_halted() {
                checkpoints.write(&settings, |checkpoint| entrant.save_or_load(checkpoint))?;
                if self.is_halted() {
                    return Err(Error::Failed("the study was stopped".into()));
                }
            }
        };
        let learned = entrant.learned();
        folder.write(POLICY_FILE, learned.policy.to_bytes()?)?;
        folder.write(METRICS_FILE, Metrics::to_lines(&learned.metrics))?;
        folder
            .write(TRAINING_FILE, serde_json::json!([learned.summary, learned.imitates]).to_string())
            .map(|()| score)
    }

    fn online(
        &self,
        job: &Job,
        folder: &RunFolder,
        checkpoints: &mut CheckpointFiles,
        pruner: Pruner,
    ) -> Result<Score> {
        let prepare = || online::Prepared::new(job, Some(NonZeroUsize::MIN), &Quiet);
        let (mut run, mut env) = (prepare()?, open_whole(&simulator(job))?);
        let filled = offbeat_core::online::with_defaults(job)?.0;
        if checkpoints.read(&filled, false, |checkpoint, _| run.save_or_load(checkpoint)).is_err() {
            run = prepare()?;
        }
        let (mut heard, mut stopped) = (run.reported_steps(), false);
        let mut oversee = |training: &mut Training| {
            let passed = std::mem::replace(&mut heard, training.steps()) + 1..=training.steps();
            // Before its first update, a policy says nothing of its settings.
            if let Some(&step) =
                self.space.rungs.iter().rfind(|rung| passed.contains(rung) && training.updates() > 0)
            {
                let score = play(&self.space, training.latest().to_vec(), &mut *env, false)?.score;
                stopped = !pruner(RungScore { step, score })?;
            }
            if stopped {
                training.cut_short();
            }
            Ok(())
        };
        let steps = run.run(folder, checkpoints, Some(&mut oversee))?.outcome.steps;
        Ok(play(&self.space, read_policies(&folder.path)?, &mut *env, false)?.after(steps, stopped))
    }
}
