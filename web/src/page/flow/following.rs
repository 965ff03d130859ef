//! Follows a run from its start until it is stored or cancelled.

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_core::run::Job;
use offbeat_web::protocol::{Failure, RunFiles};

use super::data::title;
use super::live::{Activity, Live, State};
use super::{App, Step};
use crate::browser::store::{Content, Record, VERSION};
use crate::browser::{seconds, spawn, unique_name};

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
