//! A study that is stored whenever it changes, and that any thread may change.

use std::sync::{Mutex, PoisonError};

use offbeat_core::pipeline::{Progress, REPORT_FILE, Stage};
use offbeat_core::run::Job;
use offbeat_core::tune::{Record, RungScore, STUDY_FILE, Score, Status, Study};
use offbeat_core::{Error, Result};
use offbeat_policy::text::{count, number};

use super::runner::Runner;
use super::{lock, trial_folder};
use crate::files::{read_up_to, refuse};
use crate::interrupt;
use crate::run_folder::RunFolder;
use crate::watcher::Watcher;

const MAX_BYTES: u64 = 1 << 30;

pub struct Ledger<'a> {
    study: Mutex<Study>,
    folder: &'a RunFolder,
    watcher: &'a dyn Watcher,
}

impl<'a> Ledger<'a> {
    pub fn open(
        mut study: Study,
        runner: &Runner<'a>,
        folder: &'a RunFolder,
        settings: &str,
    ) -> Result<Self> {
        let (file, watcher) = (folder.path.join(STUDY_FILE), runner.reader.watcher);
        if file.exists() {
            study.restore(&read_up_to(&file, MAX_BYTES)?.unwrap_or_default()).map_err(
                |error| match error {
                    Error::PolicyFile(problem) | Error::Damaged(problem) => refuse(&file, problem),
                    error => error,
                },
            )?;
            watcher.say("note", &format!("going on after {}.", count(study.ended().count(), "trial")));
        }
        runner.base.iter().try_for_each(|base| study.require_log(base.log()))?;
        folder.write_job(settings)?;
        folder.remove(REPORT_FILE)?;
        let ledger = Self { study: study.into(), folder, watcher };
        ledger.change(|_| ()).map(|()| ledger)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Study) -> T) -> Result<T> {
        let mut study = lock(&self.study);
        let answer = change(&mut study);
        self.folder.write(STUDY_FILE, study.to_json()).map(|()| answer)
    }

    /// The trials that have not ended.
    pub fn left(&self) -> usize {
        let study = lock(&self.study);
        if study.obstacles.is_empty() { study.total() - study.ended().count() } else { 0 }
    }

    /// An error ends the study.
    pub fn show(&self) -> Result<()> {
        let total = lock(&self.study).total() as u64;
        self.watcher.progress(Progress { stage: Stage::Tuning, done: total - self.left() as u64, total })
    }

    pub fn ask(&self) -> Result<Option<Record>> {
        interrupt::check(&self.folder.path)?;
        self.change(Study::ask)
    }

    pub fn at_rung(&self, trial: usize, at_rung: RungScore) -> Result<bool> {
        self.change(|study| study.at_rung(trial, at_rung))
    }

    /// What a trial needs at each rung, as things stand.
    pub fn thresholds(&self, trial: usize) -> Vec<(u64, f64)> {
        let study = lock(&self.study);
        study.space.rungs.iter().filter_map(|&step| Some((step, study.threshold(trial, step)?))).collect()
    }

    /// The trial's other files are whole.
    pub fn tell(&self, record: &Record, result: Score) -> Result<()> {
        let job = lock(&self.study).space.trial(&record.params, record.seed);
        if let Ok(mut job) = job {
            job.steps = if result.status == Status::Stopped { result.steps } else { job.steps };
            let trial = RunFolder::open(&trial_folder(&self.folder.path, record.trial))?;
            trial.write_job(&trial.settings(&job)?)?;
        }
        let said = match (result.score, result.status) {
            (Some(score), Status::Stopped) => format!("stopped at {}", number(score)),
            (Some(score), _) => format!("scored {}", number(score)),
            (None, status) => status.as_str().to_owned(),
        };
        let why = result.reason.as_ref().map_or(String::new(), |reason| format!(". {reason}"));
        self.change(|study| study.tell(record.trial, result))?;
        self.watcher
            .say(&format!("trial {}", record.trial), &format!("{said} with {}{why}", record.settings()));
        Ok(())
    }

    /// The study, and its winner with that one's job.
    pub fn close(self) -> Result<(Study, Option<(usize, Job)>)> {
        let winner = self.change(Study::take_winner)??;
        Ok((self.study.into_inner().unwrap_or_else(PoisonError::into_inner), winner))
    }
}
