//! A run that is under way, in this tab or on the server.

use std::collections::VecDeque;

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_core::run::{Job, Metrics, Progress};
use offbeat_web::protocol::{Failure, RunFiles};

use super::data::title;
use super::{App, Step, spawn};
use crate::browser::store::{Content, Record, VERSION};
use crate::browser::{seconds, unique_name};

/// Speed is measured over about this many seconds.
const PACE_SECONDS: f64 = 4.0;

#[derive(Clone, Default, PartialEq)]
pub enum Activity {
    #[default]
    Starting,
    /// Bytes to the server.
    Sending(Progress),
    /// Behind this many jobs.
    Waiting(usize),
    Working(Progress),
    /// The server does not answer, and is being asked again.
    Unreachable,
    Failed(Failure),
}

#[derive(Clone, Default)]
pub struct State {
    pub activity: Activity,
    pub paused: bool,
    /// Where it computes.
    pub place: &'static str,
    /// The server's name for it, once it has one.
    pub handed: Option<String>,
    pub notes: Vec<String>,
    /// Recent times, each with the work that was done by then.
    samples: VecDeque<(f64, u64)>,
    stop: Option<AbortHandle>,
}

impl State {
    /// Units of the present stage per second.
    pub fn speed(&self) -> Option<f64> {
        let ((start, before), (end, after)) = (self.samples.front()?, self.samples.back()?);
        (end - start > 0.25 && after > before).then(|| (after - before) as f64 / (end - start))
    }

    pub(super) fn show(&mut self, activity: Activity) {
        if let Activity::Sending(now) | Activity::Working(now) = activity {
            let goes_on = match (&self.activity, &activity) {
                (Activity::Sending(_), Activity::Sending(_)) => true,
                (Activity::Working(before), Activity::Working(_)) => {
                    before.stage == now.stage && before.done <= now.done
                }
                _ => false,
            };
            if !goes_on || self.paused {
                self.samples.clear();
            }
            if !self.paused {
                self.samples.push_back((seconds(), now.done));
            }
            while self.samples.get(1).is_some_and(|(time, _)| seconds() - time > PACE_SECONDS) {
                self.samples.pop_front();
            }
        }
        self.activity = activity;
    }

    pub(super) fn pause(&mut self, paused: bool) {
        self.paused = paused;
        self.samples.clear();
    }
}

#[derive(Clone)]
pub struct Live {
    /// What will be stored, but for its content and notes.
    pub record: Record,
    pub steps: u64,
    pub in_tab: bool,
    pub state: ArcRwSignal<State>,
    pub metrics: ArcRwSignal<Vec<Metrics>>,
}

impl Live {
    pub fn has_failed(&self) -> bool {
        self.state.with(|state| matches!(state.activity, Activity::Failed(_)))
    }

    /// Whether closing the tab would lose it.
    pub fn needs_the_tab(&self) -> bool {
        !self.has_failed() && self.state.with(|state| state.handed.is_none())
    }

    pub(super) fn advance(&self, activity: Activity, metrics: Vec<Metrics>) {
        self.state.write().show(activity);
        if !metrics.is_empty() {
            self.metrics.write().extend(metrics);
        }
    }

    pub(super) fn record_with(&self, content: Content) -> Record {
        Record {
            content,
            notes: self.state.with_untracked(|state| state.notes.clone()),
            ..self.record.clone()
        }
    }
}

impl App {
    /// A record with the next number, for a run of `job` on the chosen log.
    pub(super) fn new_record(self, job: &Job) -> Record {
        let under_way = self.live.with_untracked(|all| all.iter().map(|live| live.record.number).max());
        let (source, demo) =
            self.data.source.with_untracked(|source| (title(&source.train), source.demo_for(job)));
        Record {
            version: VERSION,
            id: unique_name(),
            number: 1 + under_way.max(self.runs.last_number()).unwrap_or(0),
            source,
            created: seconds(),
            demo,
            notes: Vec::new(),
            content: Content::Policy(Vec::new()),
        }
    }

    /// Shows a run while `work` does it, and then stores it.
    pub(super) fn follow<F>(self, record: Record, steps: u64, in_tab: bool, work: impl FnOnce(Live) -> F)
    where
        F: Future<Output = Result<RunFiles, Failure>> + 'static,
    {
        let live =
            Live { record, steps, in_tab, state: ArcRwSignal::default(), metrics: ArcRwSignal::default() };
        self.live.update(|all| {
            all.retain(|other| !other.has_failed() || other.state.with(|state| state.handed.is_some()));
            all.insert(0, live.clone());
        });
        self.runs.notice.set(None);
        let (work, state) = (work(live.clone()), live.state.clone());
        let stop = spawn(async move {
            match work.await {
                Ok(files) => self.finish(&live, files).await,
                Err(failure) => live.state.write().show(Activity::Failed(failure)),
            }
        });
        state.write().stop = Some(stop);
    }

    /// A run that ends must not pull the user away from anything else, nor change the run they are reading.
    async fn finish(self, live: &Live, files: RunFiles) {
        let (runs, Record { id, number, .. }) = (self.runs, live.record.clone());
        runs.pin();
        runs.add(live.record_with(Content::Finished(files))).await;
        self.live.write().retain(|other| other.record.id != id);
        let step = self.step.get_untracked();
        if matches!(step, Step::Data | Step::Train) {
            runs.selected.set(Some(id.clone()));
        }
        if step == Step::Train && self.live.with_untracked(|all| all.iter().all(Live::has_failed)) {
            runs.arrived.set(None);
            self.go(Step::Verdict);
        } else {
            runs.arrived.set(Some((id, number)));
        }
    }

    /// Cancels a run, or dismisses one that failed.
    pub fn cancel(self, live: &Live) {
        let State { stop, handed, .. } = live.state.get_untracked();
        stop.iter().for_each(AbortHandle::abort);
        self.live.write().retain(|other| other.record.id != live.record.id);
        if let Some(job) = handed {
            self.withdraw(live.record.id.clone(), job);
        }
    }
}
