//! Plays evaluation episodes on a thread of their own, while training goes on.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use offbeat_core::online::{EvalRequest, EvalResult, EvalWorker};
use offbeat_core::{Error, Result};
use offbeat_learn::env::{EnvConfig, EnvSpec, Environment, SubEnv};

use crate::options::Options;
use crate::python::open_whole;

/// An environment that gives up once nobody waits for it.
struct Stoppable(Box<dyn Environment>, Arc<AtomicBool>);

fn stopped() -> Error {
    Error::Failed("the evaluation stopped".into())
}

impl Environment for Stoppable {
    fn env_spec(&self) -> &EnvSpec {
        self.0.env_spec()
    }

    fn exchange(&mut self, sub_envs: &mut [SubEnv]) -> Result<()> {
        if self.1.load(Relaxed) { Err(stopped()) } else { self.0.exchange(sub_envs) }
    }
}

pub struct ThreadEvalWorker {
    /// Absent only while it is dropped.
    thread: Option<(Sender<EvalRequest>, JoinHandle<()>)>,
    env_spec: Receiver<Result<EnvSpec>>,
    scores: Receiver<Result<EvalResult>>,
    stop: Arc<AtomicBool>,
}

impl ThreadEvalWorker {
    pub fn start(config: EnvConfig, options: Options) -> Result<Self> {
        let ((sender, requests), (answers, scores), stop) =
            (channel::<EvalRequest>(), channel(), Arc::<AtomicBool>::default());
        let (stopping, (opened, env_spec)) = (stop.clone(), channel());
        let work = move || {
            let env = open_whole(&config, &options);
            let _ = opened.send(env.as_ref().map(|env| env.env_spec().clone()).map_err(Error::clone));
            let Ok(mut env) = env.map(|env| Stoppable(env, stopping)) else { return };
            for request in requests {
                let _ = answers.send(request.run(&mut env));
            }
        };
        let thread = thread::Builder::new()
            .spawn(work)
            .map_err(|cause| Error::Failed(format!("no thread can be started: {cause}")))?;
        Ok(Self { thread: Some((sender, thread)), env_spec, scores, stop })
    }
}

impl EvalWorker for ThreadEvalWorker {
    fn env_spec(&mut self) -> Result<EnvSpec> {
        self.env_spec.recv().map_err(|_| stopped())?
    }

    fn begin(&mut self, request: EvalRequest) {
        // A failure shows when the score is asked for.
        let _ = self.thread.as_ref().map(|(sender, _)| sender.send(request));
    }

    fn finish(&mut self) -> Result<EvalResult> {
        self.scores.recv().map_err(|_| stopped())?
    }
}

impl Drop for ThreadEvalWorker {
    /// Waits until its worker processes have ended.
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
