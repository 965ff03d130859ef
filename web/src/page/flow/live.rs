//! A run that is under way, in this tab or on the server.

use std::collections::VecDeque;

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_core::run::{Metrics, Progress, Stage, TrialStatus};
use offbeat_web::protocol::Failure;

use crate::browser::seconds;
use crate::browser::store::{Content, Record};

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
    /// The server does not answer or does not accept the page, for this reason. It is being asked again.
    Unreachable(String),
    /// The server stopped before the job had ended.
    Interrupted,
    Failed(Failure),
}

#[derive(Clone, Default)]
pub struct State {
    pub activity: Activity,
    pub paused: bool,
    pub ends_trials: bool,
    /// Where it computes.
    pub place: &'static str,
    /// The server's name for it, once it has one.
    pub handed: Option<String>,
    pub notes: Vec<String>,
    /// Recent times, each with the work that was done by then.
    samples: VecDeque<(f64, u64)>,
    pub(super) stop: Option<AbortHandle>,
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
            // Trials end too seldom for the latest seconds to tell their pace, so all that have ended count.
            let is_study = now.stage == Stage::Tuning;
            let is_same_trial = is_study && self.samples.back().is_some_and(|last| last.1 == now.done);
            if !self.paused && !is_same_trial {
                self.samples.push_back((seconds(), now.done));
            }
            while !is_study && self.samples.get(1).is_some_and(|(time, _)| seconds() - time > PACE_SECONDS) {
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
    pub trials: ArcRwSignal<Vec<TrialStatus>>,
}

impl Live {
    pub fn has_failed(&self) -> bool {
        self.state.with(|state| matches!(state.activity, Activity::Failed(_)))
    }

    pub fn is_busy(&self) -> bool {
        self.state.with(|state| !matches!(state.activity, Activity::Failed(_) | Activity::Interrupted))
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
        let State { notes, handed, .. } = self.state.get_untracked();
        Record { content, notes, job: handed, ..self.record.clone() }
    }
}
