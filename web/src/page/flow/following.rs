//! Follows a run from its start until it is stored or cancelled.

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_core::run::Job;
use offbeat_web::protocol::{Failure, RunFiles};

use wasm_bindgen_futures::spawn_local;

use super::data::title;
use super::live::{Activity, Live, State};
use super::online_run::PRESETS;
use super::{App, Step};
use crate::browser::store::{Content, Record, VERSION, next_number};
use crate::browser::{seconds, spawn, unique_name};

impl App {
    /// A record with the next number.
    pub(super) async fn new_record(self, source: String, content: Content) -> Record {
        let under_way = self.live.with_untracked(|all| all.iter().map(|live| live.record.number).max());
        let last = under_way.max(self.runs.last_number()).unwrap_or(0);
        Record {
            version: VERSION,
            id: unique_name(),
            number: next_number(last).await.unwrap_or(last + 1),
            source,
            created: seconds(),
            demo: None,
            notes: Vec::new(),
            content,
            job: None,
            log: String::new(),
        }
    }

    /// Starts a run of `job` on the chosen log, unless the same is under way.
    pub(super) fn begin<F>(self, job: &Job, in_tab: bool, work: impl FnOnce(Live) -> F + 'static)
    where
        F: Future<Output = Result<RunFiles, Failure>> + 'static,
    {
        window().scroll_to_with_x_and_y(0.0, 0.0);
        let (source, steps) = (self.data.source.get_untracked(), job.steps);
        let (key, demo) =
            ((in_tab, source.train.id.clone(), source.eval.id.clone(), job.clone()), source.demo_for(job));
        let is_open = |id: &String| {
            untrack(|| self.live.read().iter().any(|live| live.record.id == *id && live.is_busy()))
        };
        self.begun.update_value(|all| all.retain(|(_, id)| id.as_ref().is_none_or(is_open)));
        if self.begun.with_value(|all| all.iter().any(|(other, _)| *other == key)) {
            return;
        }
        self.begun.write_value().push((key.clone(), None));
        spawn_local(async move {
            let record = self.new_record(title(&source.train), Content::Policy(Vec::new())).await;
            for (_, id) in self.begun.write_value().iter_mut().filter(|(other, _)| *other == key) {
                *id = Some(record.id.clone());
            }
            self.follow(Record { demo, log: source.train.id, ..record }, steps, in_tab, work);
        });
    }

    /// Shows a run while `work` does it, and then stores it.
    pub(super) fn follow<F>(self, record: Record, steps: u64, in_tab: bool, work: impl FnOnce(Live) -> F)
    where
        F: Future<Output = Result<RunFiles, Failure>> + 'static,
    {
        let live = Live {
            record,
            steps,
            in_tab,
            state: ArcRwSignal::default(),
            metrics: ArcRwSignal::default(),
            trials: ArcRwSignal::default(),
        };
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
        if step == Step::Train && self.live.with_untracked(|all| !all.iter().any(Live::is_busy)) {
            runs.arrived.set(None);
            self.go(Step::Verdict);
        } else {
            runs.arrived.set(Some((id, number)));
        }
    }

    /// Stores a run that is not followed, and gives its id.
    pub(super) async fn keep(self, source: String, content: Content) -> String {
        let record = self.new_record(source, content).await;
        let id = record.id.clone();
        self.runs.pin();
        self.runs.add(record).await;
        id
    }

    pub fn start_online(self, preset: usize) {
        self.online.start(preset, async move |files| {
            let id = self.keep(PRESETS[preset].0.into(), Content::Finished(files)).await;
            if self.step.get_untracked() == Step::Watch {
                self.runs.selected.set(Some(id));
            }
        });
    }

    pub fn stop_online(self) {
        let source = format!("{}, stopped", PRESETS[self.online.preset.get_untracked()].0);
        if let Some(policy) = self.online.stop() {
            spawn_local(async move { drop(self.keep(source, Content::Policy(policy)).await) });
        }
    }

    /// Has a study judge the best of the trials that have ended.
    pub fn end_trials(self, live: &Live) {
        live.state.write().ends_trials = true;
        if live.in_tab { live.end_trials_here() } else { self.tell_server(live, "end-trials") }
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
