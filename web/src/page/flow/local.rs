//! Trains in this tab: on WebGPU where the plan says so, and on the CPU otherwise or when that fails.

use std::cell::RefCell;

use leptos::prelude::*;
use offbeat_web::client::{Remote, Worker, unexpected_reply};
use offbeat_web::protocol::{Cause, Failure, Reply, Request, RunFiles};

use super::App;
use super::live::{Activity, Live};
use super::plan::Plan;

thread_local! {
    /// The worker that trains. The tab runs one at a time.
    static TRAINING: RefCell<Option<Remote>> = const { RefCell::new(None) };
}

fn send(request: &Request) {
    // A worker that is gone has nothing to hear, and its run reports that.
    TRAINING.with_borrow(|worker| worker.iter().for_each(|worker| drop(worker.send(request))));
}

impl Live {
    pub fn pause(&self, paused: bool) {
        self.state.write().pause(paused);
        send(&Request::Pause(paused));
    }

    pub(super) fn end_trials_here(&self) {
        send(&Request::EndTrials);
        self.pause(false);
    }

    /// Gives the worker back if it can be used again.
    async fn train(
        &self,
        mut worker: Worker,
        request: &Request,
    ) -> Result<(RunFiles, Option<Worker>), Failure> {
        TRAINING.set(Some(worker.remote.clone()));
        // A pause that was asked for before this worker began must hold for it too.
        send(&Request::Pause(self.state.with_untracked(|state| state.paused)));
        let trials = self.trials.clone();
        worker.on_trial = Box::new(move |trial| trial.update(&mut trials.write()));
        let watch = |progress, metrics| self.advance(Activity::Working(progress), metrics);
        match (worker.ask(request, watch).await, worker.learned.take()) {
            (Ok(Reply::Finished(files)), _) => Ok((files, Some(worker))),
            (Ok(_), _) => Err(unexpected_reply()),
            (Err(failure), None) => Err(failure),
            (Err(failure), Some(files)) => {
                let note =
                    format!("The policy was learned and is kept, but judging it failed: {}", failure.message);
                self.state.write().notes.push(note);
                Ok((files, None))
            }
        }
    }
}

impl App {
    pub fn trains_here(self) -> bool {
        self.live.with(|all| all.iter().any(|live| live.in_tab && !live.has_failed()))
    }

    pub fn train_here(self, plan: Plan) {
        let inputs = self.data.source.with_untracked(|source| source.inputs(&plan.job));
        let idle = self.data.idle.try_update_value(Option::take).flatten().filter(|_| !plan.on_gpu);
        self.begin(&plan.job, true, move |live| async move {
            let request = Request::Train(inputs?);
            if plan.on_gpu {
                live.state.write().place = "this tab's GPU";
                match async { live.train(Worker::start(true).await?, &request).await }.await {
                    Err(failure) if !matches!(failure.cause, Cause::BadInput | Cause::Ambiguous) => {
                        live.metrics.set(Vec::new());
                        live.trials.set(Vec::new());
                        live.advance(Activity::Starting, Vec::new());
                        let note = format!(
                            "WebGPU failed, so the run started again on the CPU. The cause: {}",
                            failure.message
                        );
                        live.state.write().notes.push(note);
                    }
                    result => return result.map(|(files, _)| files),
                }
            }
            live.state.write().place = "this tab's CPU";
            let worker = match idle {
                Some(worker) => worker,
                None => Worker::start(false).await?,
            };
            let (files, worker) = live.train(worker, &request).await?;
            self.data.idle.update_value(|idle| *idle = idle.take().or(worker));
            Ok(files)
        });
    }
}
