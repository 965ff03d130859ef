//! A worker, as seen by the page or the worker that started it.

use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver};
use offbeat_core::run::{Metrics, Progress, TrialStatus};
use offbeat_data::table::Preview;
use wasm_bindgen::prelude::*;
use web_sys::{ErrorEvent, Event, MessageEvent, WorkerOptions, WorkerType};

use crate::protocol::{Cause, Failure, Reply, Request, RunFiles};

/// Dropping it stops its work at once, and frees its memory.
pub struct Worker {
    pub remote: Remote,
    /// The last [`Reply::Learned`] of the present request.
    pub learned: Option<RunFiles>,
    /// Those of the table that was read last.
    pub columns: Option<Preview>,
    /// Hears of a study's trials.
    pub on_trial: Box<dyn Fn(TrialStatus)>,
    replies: UnboundedReceiver<Reply>,
    _listener: Closure<dyn Fn(Event)>,
}

/// Sends to a worker that something else is waiting for.
#[derive(Clone)]
pub struct Remote(web_sys::Worker);

impl Remote {
    pub fn send(&self, request: &Request) -> Result<(), Failure> {
        let message = serde_wasm_bindgen::to_value(request).map_err(Failure::other)?;
        self.0
            .post_message(&message)
            .map_err(|cause| Failure::other(format!("the worker cannot be reached: {cause:?}")))
    }
}

fn reply_of(event: &Event) -> Reply {
    if let Some(message) = event.dyn_ref::<MessageEvent>() {
        return serde_wasm_bindgen::from_value(message.data())
            .unwrap_or_else(|_| Reply::Failed(unexpected_reply()));
    }
    Reply::Failed(match event.dyn_ref::<ErrorEvent>().map(ErrorEvent::message) {
        // A panic reports itself first. A trap that comes unannounced is a failed allocation.
        Some(message) if message.contains("unreachable") || message.contains("memory") => Failure {
            cause: Cause::TooLarge,
            key: None,
            message: "This tab ran out of memory. Hand the job to the native program.".into(),
        },
        Some(message) => {
            Failure::other(format!("The worker stopped ({message}). Try again, or reload the page."))
        }
        None => Failure::other(
            "The worker cannot be loaded. Check that the page's server is running, and try again.",
        ),
    })
}

/// For an answer that does not fit its request.
pub fn unexpected_reply() -> Failure {
    Failure::other("The page and its worker are of different versions. Reload the page.")
}

impl Worker {
    pub async fn start(on_gpu: bool) -> Result<Self, Failure> {
        let options = WorkerOptions::new();
        options.set_type(WorkerType::Module);
        let script = if on_gpu { "worker-webgpu_loader.js" } else { "worker_loader.js" };
        let worker = web_sys::Worker::new_with_options(script, &options)
            .map_err(|cause| Failure::other(format!("This browser starts no worker: {cause:?}")))?;
        let (sender, replies) = mpsc::unbounded();
        let listener = Closure::new(move |event: Event| drop(sender.unbounded_send(reply_of(&event))));
        worker.set_onmessage(Some(listener.as_ref().unchecked_ref()));
        worker.set_onerror(Some(listener.as_ref().unchecked_ref()));
        let mut worker = Self {
            remote: Remote(worker),
            learned: None,
            columns: None,
            on_trial: Box::new(drop),
            replies,
            _listener: listener,
        };
        worker.answer(|_, _| ()).await?;
        Ok(worker)
    }

    /// Waits for the answer to a request, and passes on the progress until then.
    pub async fn ask(
        &mut self,
        request: &Request,
        watch: impl Fn(Progress, Vec<Metrics>),
    ) -> Result<Reply, Failure> {
        self.learned = None;
        self.remote.send(request)?;
        self.answer(watch).await
    }

    /// Waits for another answer to the same request.
    pub async fn more(&mut self) -> Result<Reply, Failure> {
        self.answer(|_, _| ()).await
    }

    async fn answer(&mut self, watch: impl Fn(Progress, Vec<Metrics>)) -> Result<Reply, Failure> {
        loop {
            match self.replies.next().await.ok_or_else(unexpected_reply)? {
                Reply::Progress(progress, metrics) => watch(progress, metrics),
                Reply::Trial(trial) => (self.on_trial)(trial),
                Reply::Learned(files) => self.learned = Some(files),
                Reply::Columns(preview) => self.columns = Some(preview),
                Reply::Failed(failure) => return Err(failure),
                reply => return Ok(reply),
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.remote.0.set_onmessage(None);
        self.remote.0.set_onerror(None);
        self.remote.0.terminate();
    }
}
