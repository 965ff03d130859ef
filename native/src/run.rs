//! A job from its check to its results.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use offbeat_core::judging::{self, Design, Judged, Subject};
use offbeat_core::run::{Demo, Job};
use offbeat_core::session::{self, Check, Memory, OUTCOME_FILE, Outcome, Session, Storage, StudyRun};
use offbeat_core::{Error, Result};
use offbeat_policy::TrainedPolicy;
use pollster::block_on;
use serde::Serialize;

use crate::checkpoint::CheckpointFiles;
use crate::driver::Driver;
use crate::options::Options;
use crate::ray::Ray;
use crate::run_folder::RunFolder;
use crate::{helper, threads};

enum Work {
    Session(Box<dyn Session>),
    Study(Box<StudyRun>, Option<Box<Ray>>),
}

/// A run or a study whose job is accepted. Nothing has been written yet.
pub struct Run {
    /// As it was given. The session has it with every default filled in.
    job: Job,

    driver: Driver,
    work: Work,
}

/// As JSON, it is what `train --json` and `tune --json` print.
#[derive(Serialize)]
pub struct Finished {
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Its job, its policies, its metrics and its report.
    #[serde(skip)]
    pub files: Box<dyn Storage>,
}

impl Run {
    /// Reads and checks all that the job names.
    pub fn new(job: &Job, options: Options) -> Result<Self> {
        Self::of_demo(job, None, options)
    }

    /// `logger` is the demo that made the log, if one did. It is then played beside the policy.
    pub fn of_demo(job: &Job, logger: Option<Demo>, options: Options) -> Result<Self> {
        let driver = Driver::new(options);
        let work = if job.is_study() {
            let study = block_on(StudyRun::open(job, &driver))?;
            let ray = driver.options.cluster.as_ref().map(|cluster| Ray::connect(cluster, &driver.options));
            Work::Study(study.into(), ray.transpose()?.map(Box::new))
        } else {
            Work::Session(block_on(session::open(job, logger, &driver))?)
        };
        Ok(Self { job: job.clone(), driver, work })
    }

    /// Has it go on from the latest checkpoint in `folder`, or the `previous` one, and gives its step if
    /// there is one. A study finds its trials by itself.
    pub fn restore(&mut self, folder: &RunFolder, previous: bool) -> Result<Option<u64>> {
        let Work::Session(session) = &mut self.work else { return Ok(None) };
        let spent = CheckpointFiles::new(&folder.path).read(&mut **session, &self.job, previous)?;
        self.driver.spent = spent.unwrap_or_default();
        Ok(spent.map(|_| session.steps()))
    }

    /// Runs to the end on this thread, and on others that it starts. Without a `folder` it writes no file.
    pub fn finish(self, folder: Option<RunFolder>) -> Result<Finished> {
        let (Self { driver, work, .. }, memory) = (self, Memory::default());
        let storage = folder.as_ref().map_or(&memory as &dyn Storage, |folder| folder);
        storage.remove(OUTCOME_FILE)?;
        let outcome = match work {
            Work::Session(mut session) => finish_session(&driver, &mut *session, storage),
            Work::Study(study, ray) => finish_study(&driver, *study, ray, storage),
        }?;
        let Some(folder) = folder else {
            return Ok(Finished { run: None, outcome, files: Box::new(memory) });
        };
        folder.write(OUTCOME_FILE, serde_json::json!(outcome).to_string().as_bytes())?;
        folder.publish()?;
        Ok(Finished {
            run: Some(folder.home.display().to_string()),
            outcome,
            files: Box::new(RunFolder::at(&folder.home)),
        })
    }
}

fn finish_session(driver: &Driver, session: &mut dyn Session, storage: &dyn Storage) -> Result<Outcome> {
    let cores = if driver.options.owns_thread { threads::count(driver.options.threads) } else { 1 };
    helper::during(cores, || block_on(session::run(driver, session, storage)))
}

fn finish_study(
    driver: &Driver,
    mut study: StudyRun,
    ray: Option<Box<Ray>>,
    storage: &dyn Storage,
) -> Result<Outcome> {
    let started = Instant::now();
    block_on(study.begin(storage, driver))?;
    let ran = match ray {
        Some(ray) => ray.run(&study, storage, driver),
        None => driver.run_trials(&study, storage),
    };
    match ran {
        // The signal that cancels a study may also have ended its workers.
        Err(_) if driver.options.cancel.load(Relaxed) => return Err(Error::Cancelled),
        Err(Error::Cancelled) if driver.options.end_trials.load(Relaxed) => {}
        ran => ran?,
    }
    let driver = Driver::new(Options { end_trials: Arc::default(), ..driver.options.clone() });
    block_on(study.finish(started.elapsed().as_secs_f64(), storage, &driver))
}

/// The data check of a job's logs.
pub fn check(job: &Job, options: Options) -> Result<Check> {
    block_on(session::check(job, None, &Driver::new(options)))
}

/// Judges any policy on the log that `job` has as `data.eval`.
pub fn evaluate(policy: &Subject, against: Option<&Subject>, job: &Job, options: Options) -> Result<Judged> {
    block_on(judging::evaluate(&Driver::new(options), job, policy, against))
}

/// Measures what a policy earned where it acted.
pub fn compare(
    design: &Design,
    policy: Option<&Arc<TrainedPolicy>>,
    job: &Job,
    options: Options,
) -> Result<Judged> {
    judging::compare(&Driver::new(options), job, design, policy)
}
