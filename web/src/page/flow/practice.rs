//! An online run in this tab. It ends when its view is left.

use futures::future::AbortHandle;
use leptos::prelude::*;
use offbeat_web::client::{Worker, out_of_step};
use offbeat_web::protocol::{Failure, Glimpse, Reply, Request, RunFiles};

#[derive(Clone, Copy, Default)]
pub struct Practice {
    pub glimpse: RwSignal<Option<Glimpse>>,
    pub ended: RwSignal<Option<Result<RunFiles, Failure>>>,
    /// While it trains.
    pub work: RwSignal<Option<AbortHandle>>,
}

impl Practice {
    pub fn stop(self) {
        self.work.try_update(Option::take).flatten().iter().for_each(AbortHandle::abort);
    }

    pub fn start(self, job: String) {
        self.stop();
        self.glimpse.set(None);
        self.ended.set(None);
        self.work.set(Some(super::spawn(async move {
            self.ended.set(Some(self.follow(job).await));
            self.work.set(None);
        })));
    }

    async fn follow(self, job: String) -> Result<RunFiles, Failure> {
        let mut worker = Worker::start(false).await?;
        worker.remote.send(&Request::Practise(job))?;
        loop {
            match worker.more().await? {
                Reply::Glimpse(glimpse) => self.glimpse.set(Some(glimpse)),
                Reply::Finished(files) => return Ok(files),
                _ => return Err(out_of_step()),
            }
        }
    }
}
