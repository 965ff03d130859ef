//! A whole study: its trials, which any number of threads may work on, and its winner's verdict. It is stored
//! whenever it changes.

use std::sync::{Mutex, PoisonError};

use offbeat_policy::error::{Error, Result};
use offbeat_policy::task::lock;
use offbeat_policy::text::{count, number};

use super::host::{Host, Remark};
use super::state::Outcome;
use super::storage::{JOB_FILE, METRICS_FILE, Memory, REPORT_FILE, STUDY_FILE, Storage, trial_folder};
use super::trial::simulator;
use super::trials::TrialRunner;
use crate::report;
use crate::run::{Job, Progress, Simulation, Stage, TrialStatus};
use crate::tune::{self, Record, RungScore, Score, Status, Study, play};

/// Call [`StudyRun::begin`], [`StudyRun::work`] and [`StudyRun::finish`] in turn, with one storage.
pub struct StudyRun {
    study: Mutex<Study>,
    pub runner: TrialRunner,
}

impl StudyRun {
    /// Reads and checks all that the job names.
    pub async fn open(job: &Job, host: &impl Host) -> Result<Self> {
        let mut study = Study::new(job)?;
        let runner = TrialRunner::new(study.space.clone(), host).await?;
        runner.check(&host.for_trial()).await?;
        study.obstacles = runner.base.as_ref().map_or(Vec::new(), |base| base.obstacles.clone());
        Ok(Self { study: study.into(), runner })
    }

    /// Goes on with the study that `storage` holds, if it holds one.
    pub async fn begin(&mut self, storage: &dyn Storage, host: &impl Host) -> Result<()> {
        let study = self.study.get_mut().unwrap_or_else(PoisonError::into_inner);
        if storage.has(STUDY_FILE) {
            study.restore(&storage.read(STUDY_FILE)?).map_err(|error| match error {
                Error::PolicyFile(problem) | Error::Damaged(problem) => storage.refuse(STUDY_FILE, problem),
                error => error,
            })?;
            host.say(Remark::Note, &format!("going on after {}.", count(study.ended().count(), "trial")));
        }
        self.runner.base.iter().try_for_each(|base| study.require_log(base.log()))?;
        storage.write_job(&storage.job_text(&study.space.job)?)?;
        storage.remove(REPORT_FILE)?;
        self.change(storage, |_| ())?;
        lock(&self.study).ended().for_each(|record| self.show(record, host));
        host.show(self.progress())?;
        match &self.runner.base {
            Some(base) => self.runner.fit(base, storage, host).await,
            None => Ok(()),
        }
    }

    /// Runs trials until none is left to begin.
    pub async fn work(&self, storage: &dyn Storage, host: &impl Host) -> Result<()> {
        while let Some(record) = self.ask(storage, host)? {
            let pruner = &|score| self.at_rung(record.trial, score, storage);
            let own = storage.trial(record.trial)?;
            let score = self.runner.run(&record, [&*own, storage], pruner, &host.in_trial(&record)).await?;
            drop(own);
            self.tell(&record, score, storage, host)?;
        }
        Ok(())
    }

    fn change<T>(&self, storage: &dyn Storage, change: impl FnOnce(&mut Study) -> T) -> Result<T> {
        let mut study = lock(&self.study);
        let answer = change(&mut study);
        storage.write(STUDY_FILE, study.to_json().as_bytes()).map(|()| answer)
    }

    /// The trials that have not ended.
    pub fn left(&self) -> usize {
        let study = lock(&self.study);
        if study.obstacles.is_empty() { study.total() - study.ended().count() } else { 0 }
    }

    fn progress(&self) -> Progress {
        let total = lock(&self.study).total() as u64;
        Progress { stage: Stage::Tuning, done: total - self.left() as u64, total }
    }

    pub fn ask(&self, storage: &dyn Storage, host: &impl Host) -> Result<Option<Record>> {
        let record =
            if host.is_cancelled() { Err(Error::Cancelled) } else { self.change(storage, Study::ask) }?;
        Ok(record.inspect(|record| self.show(record, host)))
    }

    fn show(&self, record: &Record, host: &impl Host) {
        host.show_trial(TrialStatus {
            trial: record.trial,
            status: record.result.status.as_str().into(),
            score: record.result.score,
            settings: record.settings(),
            estimate: record.estimate(self.runner.space.job.env.is_some()),
        });
    }

    /// Notes a score at a rung, and says whether the trial goes on.
    pub fn at_rung(&self, trial: usize, score: RungScore, storage: &dyn Storage) -> Result<bool> {
        self.change(storage, |study| study.at_rung(trial, score))
    }

    /// What a trial needs at each rung, as things stand.
    pub fn thresholds(&self, trial: usize) -> Vec<(u64, f64)> {
        let study = lock(&self.study);
        study.space.rungs.iter().filter_map(|&step| Some((step, study.threshold(trial, step)?))).collect()
    }

    /// The trial's other files are whole.
    pub fn tell(
        &self,
        record: &Record,
        result: Score,
        storage: &dyn Storage,
        host: &impl Host,
    ) -> Result<()> {
        if let Ok(mut job) = self.runner.space.trial(&record.params, record.seed) {
            job.steps = if result.status == Status::Stopped { result.steps } else { job.steps };
            let own = storage.trial(record.trial)?;
            own.write_job(&own.job_text(&job)?)?;
        }
        let said = match (result.score, result.status) {
            (Some(score), Status::Stopped) => format!("stopped at {}", number(score)),
            (Some(score), _) => format!("scored {}", number(score)),
            (None, status) => status.as_str().to_owned(),
        };
        let why = result.reason.as_ref().map_or(String::new(), |reason| format!(". {reason}"));
        let leader = |study: &Study| study.ranking().first().map(|(leader, _)| leader.trial);
        self.change(storage, |study| {
            let candidates = [leader(study), Some(record.trial)];
            study.tell(record.trial, result.clone());
            candidates
                .into_iter()
                .filter(|candidate| *candidate != leader(study))
                .flatten()
                .for_each(|trial| storage.release(trial));
        })?;
        self.show(&Record { result, ..record.clone() }, host);
        host.say(Remark::Trial(record.trial), &format!("{said} with {}{why}", record.settings()));
        host.show(self.progress())
    }

    /// Judges the winner, and makes its policy the study's.
    pub async fn finish(
        self,
        train_seconds: f64,
        storage: &dyn Storage,
        host: &impl Host,
    ) -> Result<Outcome> {
        let winner = self.change(storage, Study::take_winner)??;
        let name = |trial| {
            storage.home().map_or(String::new(), |home| trial_folder(home, trial).display().to_string())
        };
        let (mut outcome, mut own_report) =
            (lock(&self.study).outcome(name, train_seconds, self.runner.device.name), None);
        if let Some((trial, job)) = winner {
            let own = storage.trial(trial)?;
            if self.runner.space.is_online {
                self.confirm(&job, &*own, &mut outcome, host)?;
            } else {
                own_report = Some(self.judge(&job, &*own, &mut outcome, host).await?);
            }
            storage.write_policies("", &own.read_policies()?)?;
            storage.write(METRICS_FILE, &own.read(METRICS_FILE)?)?;
        }
        let job = &self.runner.space.job;
        let report = report::study::to_html(
            &lock(&self.study),
            &outcome,
            own_report.as_deref(),
            &storage.job_text(job)?,
        );
        storage.write_report(job, &report).map(|()| Outcome::Study(outcome.into()))
    }

    /// Plays the winner of an online study on fresh episodes.
    fn confirm(
        &self,
        job: &Job,
        own: &dyn Storage,
        outcome: &mut tune::Outcome,
        host: &impl Host,
    ) -> Result<()> {
        let (space, env) = (&self.runner.space, simulator(job));
        outcome.device = host.for_trial().open_device(job, None)?.name;
        let found = play(space, own.read_policies()?, &mut *host.open_env(&env)?, true)?.estimate;
        let episodes = space.config.fresh_episodes();
        outcome.simulation =
            found.map(|policy| Simulation { env: env.id, episodes, policy, behaviour: None, gain: None });
        Ok(())
    }

    /// Gives the winner of a study on a log its verdict, and its report.
    async fn judge(
        &self,
        job: &Job,
        own: &dyn Storage,
        outcome: &mut tune::Outcome,
        host: &impl Host,
    ) -> Result<String> {
        let mut session = self.runner.session(job, Some(own.read_trial()?), &host.for_trial()).await?;
        host.drive(&mut session, &Memory::default()).await?;
        let (pipeline, settings) = (session.pipeline, own.read_text(JOB_FILE)?);
        let (found, report) = (pipeline.outcome(0.0, outcome.device), pipeline.report(&settings));
        (outcome.evaluation, outcome.simulation) = (found.evaluation, found.simulation);
        own.write_policies("", &[pipeline.learned().policy])?;
        own.write_report(job, &report).map(|()| report)
    }
}
