//! Runs single trials, any number at once, over one copy of the log.
#![expect(clippy::await_holding_lock, reason = "a trial has its thread to itself")]

use std::sync::{Arc, Mutex};

use offbeat_data::{DataConfig, Dataset};
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::task::{Task, lock};

use super::host::{Host, log_and_device, read_clean, run};
use super::offline::OfflineSession;
use super::online::OnlineSession;
use super::state::Session;
use super::storage::{EVALUATORS, Storage};
use super::trial::{InSimulator, OnLog};
use crate::pipeline::{Pipeline, Role};
use crate::run::{Job, Learned, Opened};
use crate::tune::{Pruner, Record, Score, Space, TrialContext};

/// If none of this many trials can even begin, the job is refused.
const DRY_RUNS: usize = 6;

pub struct TrialRunner {
    pub space: Space,
    /// Online, `auto` chooses anew for each trial.
    pub(super) device: Opened,
    /// Offline: the log as the study's own job reads it.
    pub base: Option<Arc<TrialContext>>,
    others: Mutex<Vec<(DataConfig, Arc<TrialContext>)>>,
    /// Held while an evaluator is fitted.
    fitting: Mutex<()>,
}

/// Runs the session that `begin` gives, from its checkpoint if that can be read.
async fn run_restored<S: Session>(
    host: &impl Host,
    storage: &dyn Storage,
    begin: impl AsyncFn() -> Result<S>,
) -> Result<S> {
    let mut trial = begin().await?;
    if host.restore(&mut trial, storage).is_err() {
        trial = begin().await?;
    }
    run(host, &mut trial, storage).await.map(|_| trial)
}

impl TrialRunner {
    pub async fn new(space: Space, host: &impl Host) -> Result<Self> {
        let (device, base) = if space.is_online {
            (host.open_device(&space.job, None)?, None)
        } else {
            let (log, device) = log_and_device(host, &space.job)?;
            let base = TrialContext::new(&space, &log, &log, &device.device).await?;
            (device, Some(Arc::new(base)))
        };
        Ok(Self { space, device, base, others: Mutex::default(), fitting: Mutex::default() })
    }

    /// Refuses a job whose trials would all fail at their start, or that has a way to read the log that fails.
    pub(super) async fn check(&self, host: &impl Host) -> Result<()> {
        let (samples, mut first) = (self.space.samples()?, None);
        for job in samples.iter().filter(|_| self.base.is_some()) {
            self.context(job, host).await?;
        }
        for job in samples.iter().take(DRY_RUNS) {
            match self.dry_run(job, host).await {
                Ok(()) => return Ok(()),
                Err(error) => first.get_or_insert(error),
            };
        }
        first.map_or(Ok(()), Err)
    }

    async fn dry_run(&self, job: &Job, host: &impl Host) -> Result<()> {
        if self.space.is_online {
            OnlineSession::open(job, host).map(drop)
        } else if job.data.eval.is_empty() {
            let context = self.context_with_room(job, host).await?;
            context.begin(&self.space, job, &|env| host.open_env(env)).await.map(drop)
        } else {
            self.session(job, None, host).await.map(drop)
        }
    }

    /// A whole run of a trial's job on a log. With a `winner`, it only judges and plays that.
    pub(super) async fn session(
        &self,
        job: &Job,
        winner: Option<Learned>,
        host: &impl Host,
    ) -> Result<OfflineSession> {
        let (context, Opened { device, name, .. }) = (self.context(job, host).await?, &self.device);
        let read = &mut |role, config: &DataConfig| match role {
            Role::Train => Ok(Dataset::clone(context.log())),
            Role::Eval => read_clean(host, role, config),
        };
        let open = &|env: &_| host.open_env(env);
        let pipeline = match winner {
            Some(winner) => Pipeline::of_winner(job, winner, device, read, open).await?,
            None => Pipeline::new(job, device, None, read, open).await?,
        };
        Ok(OfflineSession::of(pipeline, name))
    }

    async fn context<H: Host>(&self, job: &Job, host: &H) -> Result<Arc<TrialContext>> {
        let base = self.base.as_ref().ok_or_else(|| Error::Failed("an online study has no log".into()))?;
        if job.data == self.space.job.data {
            return Ok(Arc::clone(base));
        }
        let mut others = lock(&self.others);
        if let Some((_, known)) = others.iter().find(|(config, _)| *config == job.data) {
            return Ok(Arc::clone(known));
        }
        others.truncate(H::READINGS - 1);
        let log = host.read_log(Role::Train, &job.data)?;
        let context = Arc::new(TrialContext::new(&self.space, base.log(), &log, &self.device.device).await?);
        others.insert(0, (job.data.clone(), Arc::clone(&context)));

        Ok(context)
    }

    async fn context_with_room(&self, job: &Job, host: &impl Host) -> Result<Arc<TrialContext>> {
        let context = self.context(job, host).await?;
        if self.device.is_cpu() {
            host.require_room(job, Some(&context.log().shape()))?;
        }
        Ok(context)
    }

    /// The file of a study that holds a context's evaluator.
    pub fn evaluator_file(context: &TrialContext) -> String {
        format!("{EVALUATORS}/{}.state", context.name())
    }

    /// Fits a context's evaluator, unless the study has it stored. So all its trials have the same one, on whatever
    /// machine and day they run.
    pub(super) async fn fit(
        &self,
        context: &TrialContext,
        study: &dyn Storage,
        host: &impl Host,
    ) -> Result<()> {
        let (_held, file) = (lock(&self.fitting), Self::evaluator_file(context));
        let (mut tasks, mut fits) = (context.fitting(&self.space.job), Vec::new());
        if !tasks.is_empty()
            && study.read(&file).and_then(|bytes| Checkpoint::read(&bytes)?.value("fits", &mut fits)).is_err()
        {
            host.run_tasks(&mut tasks).await?;
            fits = Task::finish_all(tasks).await?;
            study.write(&file, &Checkpoint::to_bytes(|checkpoint| checkpoint.value("fits", &mut fits))?)?;
        }
        context.take_fits(fits);
        Ok(())
    }

    /// Runs a trial, whose files are its `own`. An error is one that ends the study.
    pub async fn run(
        &self,
        record: &Record,
        [own, study]: [&dyn Storage; 2],
        pruner: Pruner<'_>,
        host: &impl Host,
    ) -> Result<Score> {
        let work = async {
            let (space, job) = (&self.space, &self.space.trial(&record.params, record.seed)?);
            if space.is_online {
                return Ok(run_restored(host, own, async || InSimulator::open(job, space, pruner, host))
                    .await?
                    .score);
            }
            let context = self.context_with_room(job, host).await?;
            self.fit(&context, study, host).await?;
            let begin = async || {
                let trial = context.begin(space, job, &|env| host.open_env(env)).await?;
                Ok(OnLog { job, trial, pruner, score: Score::default() })
            };
            Ok(run_restored(host, own, begin).await?.score)
        };
        let score = match host.catch(work).await {
            Err(error) if host.is_cancelled() || matches!(error, Error::Unwritable { .. }) => {
                return Err(error);
            }
            result => result.unwrap_or_else(Score::failed),
        };
        host.remove_checkpoints(own);
        Ok(score)
    }
}
