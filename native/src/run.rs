//! A job from its check to its results.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use offbeat_core::pipeline::{Role, evaluate_decisions};
use offbeat_core::run::{Demo, Job, Progress};
use offbeat_core::session::{self, Host, Memory, Outcome, Session, Storage, StudyRun, read_clean};
use offbeat_core::{Error, Result};
use offbeat_data::Dataset;
use offbeat_evaluate::decisions::DecisionReason;
use offbeat_evaluate::{Assessment, Evaluation, Reason, check_spaces, seen_episodes};
use offbeat_learn::nn::accelerator;
use offbeat_policy::Policy;
use offbeat_policy::rounds::Rounds;
use offbeat_policy::task::TaskProgress;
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
        let outcome = match work {
            Work::Session(mut session) => finish_session(&driver, &mut *session, storage),
            Work::Study(study, ray) => finish_study(&driver, *study, ray, storage),
        }?;
        let Some(folder) = folder else {
            return Ok(Finished { run: None, outcome, files: Box::new(memory) });
        };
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
    // The signal that cancels a study may also have ended its workers.
    ran.map_err(|error| if driver.options.cancel.load(Relaxed) { Error::Cancelled } else { error })?;
    block_on(study.finish(started.elapsed().as_secs_f64(), storage, driver))
}

fn evaluate_single(policy: Arc<dyn Policy>, log: &Dataset, driver: &Driver) -> Result<Assessment> {
    check_spaces(&*policy, log)?;
    let (own, unseen) = (log.clone(), log.unseen(policy.origin().map_or(&[], |origin| &origin.seen)));
    let rows = log.episodes.len() - unseen.len();
    let rounds =
        Rounds::new(|spawner| async move { evaluate_decisions(policy, own, unseen, &spawner).await });
    let mut assessment = block_on(rounds.finish_with(async |round| {
        let watch = || driver.options.show(Progress::judging(round.span.start)).map(|()| true);
        threads::run_while(&mut round.tasks, driver.options.threads, watch)
    }))?;
    assessment.reasons.extend((rows > 0).then_some(Reason::Decisions(DecisionReason::Seen { rows })));
    Ok(assessment)
}

/// Judges any policy on the log that `job` has as `data.eval`, and gives that log too.
pub fn evaluate(policy: Arc<dyn Policy>, job: &Job, options: Options) -> Result<(Assessment, Dataset)> {
    let driver = Driver::new(options);
    let gpu = Some(driver.open_device(job, None)?)
        .filter(|opened| !opened.is_cpu())
        .map(|opened| accelerator(&opened.device));
    let log = read_clean(&driver, Role::Eval, &job.data)?;
    if log.has_single_decisions() {
        return evaluate_single(policy, &log, &driver).map(|assessment| (assessment, log));
    }
    let mut evaluation = Evaluation::new(&*policy, &log, &job.evaluation, job.seed, gpu)?;
    let fits: Vec<_> = evaluation.tasks().iter().map(|task| task.progress.clone()).collect();
    // Estimating comes after the fits, and counts as one more.
    let share = || fits.iter().map(TaskProgress::share).sum::<f64>() / (fits.len() + 1) as f64;
    let watch = || driver.options.show(Progress::judging(share())).map(|()| true);
    threads::run_while(evaluation.tasks(), driver.options.threads, watch)?;
    let episodes = seen_episodes(&*policy, &log);
    let mut assessment = block_on(evaluation.evaluate(policy))?;
    assessment.reasons.extend((episodes > 0).then_some(Reason::SeenEpisodes { episodes }));
    Ok((assessment, log))
}
