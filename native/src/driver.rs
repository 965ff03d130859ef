//! Drives runs and studies on this machine's threads and processes.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use offbeat_core::online::{EvalWorker, LocalEvalWorker, Setup};
use offbeat_core::pipeline::Role;
use offbeat_core::run::{Job, Next, Opened, Progress, TrialStatus};
use offbeat_core::session::{Host, Remark, Round, Session, Storage, StudyRun};
use offbeat_core::tune::Record;
use offbeat_core::{Error, Result};
use offbeat_data::{DataConfig, Dataset, Shape};
use offbeat_learn::env::{EnvConfig, Environment};
use offbeat_policy::error::require;
use offbeat_policy::task::{Task, lock};
use offbeat_policy::text::number;
use offbeat_policy::wording::{DATA, ENV};
use pollster::block_on;

use crate::checkpoint::CheckpointFiles;
use crate::eval_worker::ThreadEvalWorker;
use crate::options::{Options, Watcher};
use crate::policies::read_policies;
use crate::python::{self, PythonHook};
use crate::saving::Saver;
use crate::{memory, panics, threads};

/// The most processes that an environment's copies are shared among, unless the job says.
const MAX_WORKERS: usize = 16;

pub fn require_log(patterns: &[String]) -> Result<()> {
    let message =
        format!("no log was given. Name one with {DATA} or a simulator with {ENV}, or try `offbeat demo`.");
    require(!patterns.is_empty(), "data.train", message)
}

/// Follows a study's trials, which would draw over each other and each repeat a warning.
struct TrialWatcher {
    study: Arc<dyn Watcher>,
    said: Mutex<BTreeSet<String>>,
}

impl Watcher for TrialWatcher {
    fn say(&self, remark: Remark, message: &str) {
        if lock(&self.said).insert(message.to_owned()) {
            self.study.say(remark, message);
        }
    }
}

#[derive(Clone)]
pub struct Driver {
    pub options: Options,
    /// The time of training before the checkpoint that the run goes on from.
    pub spent: Duration,
    is_trial: bool,
    /// What a hook is told of its trial.
    record: Option<Record>,
    trial_watcher: Arc<TrialWatcher>,
    /// Set when an error in one trial ends the study.
    has_failed: Arc<AtomicBool>,
}

impl Driver {
    pub fn new(options: Options) -> Self {
        offbeat_learn::nn::allow_stacks(|| std::thread::sleep(Duration::from_millis(1)));
        let trial_watcher =
            Arc::new(TrialWatcher { study: Arc::clone(&options.watcher), said: Mutex::default() });
        Self {
            options,
            spent: Duration::ZERO,
            is_trial: false,
            record: None,
            trial_watcher,
            has_failed: Arc::default(),
        }
    }

    pub fn require_going_on(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs a study's trials side by side.
    pub fn run_trials(&self, study: &StudyRun, storage: &dyn Storage) -> Result<()> {
        let failure = Mutex::new(None);
        threads::side_by_side(threads::count(self.options.threads).min(study.left()), &|| {
            if let Err(error) = block_on(study.work(storage, self)) {
                lock(&failure).get_or_insert(error);
                self.has_failed.store(true, Relaxed);
            }
        });
        lock(&failure).take().map_or(Ok(()), Err)
    }

    /// Works on a round until it is done, or all threads must stop for something to be saved. Gives the time of learning.
    fn run_round(&self, Round { tasks, monitor, .. }: Round, saver: Option<&Saver>) -> Result<Duration> {
        let (mut spent, mut learning_since) = (Duration::ZERO, None::<Instant>);
        threads::run_while(tasks, self.options.threads, || {
            let progress = monitor.progress();
            spent += learning_since.map_or(Duration::ZERO, |since| since.elapsed());
            learning_since = progress.stage.is_training().then(Instant::now);
            monitor.look(|learned| self.options.watcher.metrics(&learned.metrics));
            self.show(progress).map(|()| !self.is_cancelled() && !saver.is_some_and(Saver::is_due))
        })?;
        Ok(spent + learning_since.map_or(Duration::ZERO, |since| since.elapsed()))
    }

    fn eval_worker(&self, job: &Job, env: &EnvConfig) -> Result<Box<dyn EvalWorker>> {
        let env = env.alone();
        Ok(match job.evaluation.parallel {
            // Two threads would only take turns at one interpreter.
            Some(true) if !env.is_local() => Box::new(ThreadEvalWorker::start(env, self.options.clone())?),
            _ => Box::new(LocalEvalWorker::new(self.open_env(&env)?)),
        })
    }
}

impl Host for Driver {
    const READINGS: usize = 4;

    fn read_log(&self, role: Role, config: &DataConfig) -> Result<Dataset> {
        let patterns = if role == Role::Train { &config.train } else { &config.eval };
        require_log(patterns).and_then(|()| self.options.read(patterns, config))
    }

    fn open_device(&self, job: &Job, log: Option<&Shape>) -> Result<Opened> {
        let cores = threads::count(self.options.threads);
        let opened = job.open_device(log, if self.is_trial { cores } else { job.at_once(log, cores) });
        // A GPU that was tried and turned down explains no later crash.
        panics::of_gpu();
        opened
    }

    fn require_room(&self, job: &Job, log: Option<&Shape>) -> Result<()> {
        memory::require_room(job, log)
    }

    fn open_env(&self, config: &EnvConfig) -> Result<Box<dyn Environment>> {
        python::open_whole(config, &self.options)
    }

    fn set_up(&self, job: &Job, env: &mut EnvConfig) -> Result<Setup<'static>> {
        let cores = if self.is_trial { 1 } else { threads::count(self.options.threads) };
        if env.is_python() && !env.is_local() {
            env.workers.get_or_insert(env.count.unwrap_or(1).min(cores).min(MAX_WORKERS));
        }
        let starts = job.start_from.as_deref().map(|path| read_policies(Path::new(path))).transpose()?;
        let hook = PythonHook::open(job, self.record.as_ref(), &self.options)?;
        let own = python::open(env, &self.options)?;
        Ok(Setup {
            starts: starts.unwrap_or_default(),
            hooks: hook.into_iter().map(|hook| Box::new(hook) as _).collect(),
            ..Setup::new(own, job.evaluation.enabled.then(|| self.eval_worker(job, env)).transpose()?)
        })
    }

    fn say(&self, remark: Remark, message: &str) {
        self.options.watcher.say(remark, message);
    }

    fn show(&self, progress: Progress) -> Result<()> {
        self.options.watcher.progress(progress)
    }

    fn show_trial(&self, trial: TrialStatus) {
        self.options.watcher.trial(trial);
    }

    fn is_cancelled(&self) -> bool {
        [&self.options.cancel, &self.options.end_trials, &self.has_failed]
            .iter()
            .any(|flag| flag.load(Relaxed))
    }

    fn for_trial(&self) -> Self {
        let mut own = Self { is_trial: true, ..self.clone() };
        own.options.watcher = self.trial_watcher.clone();
        own
    }

    fn in_trial(&self, record: &Record) -> Self {
        Self { record: Some(record.clone()), ..self.for_trial() }
    }

    async fn run_tasks<T: Send>(&self, tasks: &mut [Task<T>]) -> Result<()> {
        threads::run_while(tasks, self.options.threads, || self.require_going_on().map(|()| true))
    }

    async fn run_watched<T: Send>(
        &self,
        tasks: &mut [Task<T>],
        progress: impl Fn() -> Progress + Sync,
    ) -> Result<()> {
        threads::run_while(tasks, self.options.threads, || self.options.show(progress()).map(|()| true))
    }

    async fn drive(&self, session: &mut dyn Session, storage: &dyn Storage) -> Result<f64> {
        let saver = storage
            .folder()
            .map(|folder| Saver::new(session, storage, folder, self.options.checkpoint_every));
        let (mut saver, mut spent, mut said, mut next) = (saver.transpose()?, self.spent, 0, Next::Continue);
        loop {
            let warnings = session.warnings();
            warnings[std::mem::replace(&mut said, warnings.len())..]
                .iter()
                .for_each(|warning| self.say(Remark::Warning, warning));
            if next == Next::Done {
                return Ok(spent.as_secs_f64());
            }
            let started = Instant::now();
            next = match session.round() {
                Some(round) => self
                    .run_round(round, saver.as_ref())
                    .map(|learning| spent += learning)
                    .map(|()| Next::Continue)?,
                None => session.advance(storage).await?,
            };
            spent += if next == Next::Trained { started.elapsed() } else { Duration::ZERO };
            session.progress().into_iter().try_for_each(|progress| self.show(progress))?;
            if let (Next::Reported, Some(line)) =
                (next, session.as_online().and_then(|run| run.iterations().last()))
            {
                self.options.watcher.iteration(line);
            }
            let stops = next != Next::Done && self.is_cancelled();
            if let Some(saver) = &mut saver {
                saver.save(session, if stops { Next::Checkpoint } else { next }, spent)?;
            }
            if stops {
                return Err(Error::Cancelled);
            }
        }
    }

    fn restore(&self, trial: &mut dyn Session, storage: &dyn Storage) -> Result<()> {
        let job = trial.job().clone();
        storage
            .folder()
            .map_or(Ok(()), |folder| CheckpointFiles::new(folder).read(trial, &job, false).map(drop))
    }

    fn remove_checkpoints(&self, storage: &dyn Storage) {
        storage.folder().into_iter().for_each(|folder| CheckpointFiles::new(folder).remove());
    }

    fn saved_after(&self, error: &Error, session: &dyn Session, storage: &dyn Storage) {
        if let (Some(training), Some(folder)) = (session.as_online(), storage.folder())
            && !self.is_trial
            && *error != Error::Cancelled
        {
            let (folder, step) = (folder.display(), number(training.kept().0 as f64));
            let note = format!(
                "the run stops, and {folder} keeps the policy of step {step} and the last checkpoint."
            );
            self.say(Remark::Note, &note);
        }
    }

    async fn catch<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        panics::catch(|| block_on(work))
    }
}
