//! An online run in this tab. It ends when its view is left.

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_web::client::{Worker, unexpected_reply};
use offbeat_web::protocol::{Failure, JobInputs, OnlineProgress, Reply, Request, RunFiles};

use crate::browser::spawn;

#[derive(Clone, Copy, Default)]
pub struct OnlineRun {
    pub progress: RwSignal<Option<OnlineProgress>>,
    pub ended: RwSignal<Option<Result<RunFiles, Failure>>>,
    /// While it trains.
    pub work: RwSignal<Option<AbortHandle>>,
}

impl OnlineRun {
    pub fn stop(self) {
        self.work.try_update(Option::take).flatten().iter().for_each(AbortHandle::abort);
    }

    pub fn start(self, job: String) {
        self.stop();
        self.progress.set(None);
        self.ended.set(None);
        self.work.set(Some(spawn(async move {
            self.ended.set(Some(self.follow(job).await));
            self.work.set(None);
        })));
    }

    async fn follow(self, job: String) -> Result<RunFiles, Failure> {
        let mut worker = Worker::start(false).await?;
        worker.remote.send(&Request::Train(JobInputs { job, ..Default::default() }))?;
        loop {
            match worker.more().await? {
                Reply::OnlineProgress(progress) => self.progress.set(Some(progress)),
                Reply::Finished(files) => return Ok(files),
                _ => return Err(unexpected_reply()),
            }
        }
    }
}
