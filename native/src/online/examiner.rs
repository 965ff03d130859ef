//! Plays evaluation episodes on a thread of their own, while training goes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use offbeat_core::env::{EnvConfig, Environment, Roster, Slot};
use offbeat_core::online::{Exam, Examiner, Score};
use offbeat_core::{Error, Result};

use crate::python::open_whole;

/// An environment that gives up once nobody waits for it.
struct Stoppable(Box<dyn Environment>, Arc<AtomicBool>);

fn stopped() -> Error {
    Error::Failed("the evaluation stopped".into())
}

impl Environment for Stoppable {
    fn roster(&self) -> &Roster {
        self.0.roster()
    }

    fn exchange(&mut self, slots: &mut [Slot]) -> Result<()> {
        if self.1.load(Relaxed) { Err(stopped()) } else { self.0.exchange(slots) }
    }
}

pub struct Beside {
    /// Absent only while it is dropped.
    thread: Option<(Sender<Exam>, JoinHandle<()>)>,
    roster: Receiver<Result<Roster>>,
    scores: Receiver<Result<Score>>,
    stop: Arc<AtomicBool>,
}

impl Beside {
    pub fn start(config: EnvConfig) -> Result<Self> {
        let ((sender, exams), (answers, scores), stop) =
            (channel::<Exam>(), channel(), Arc::<AtomicBool>::default());
        let (stopping, (opened, roster)) = (stop.clone(), channel());
        let work = move || {
            let env = open_whole(&config);
            let _ = opened.send(env.as_ref().map(|env| env.roster().clone()).map_err(Error::clone));
            let Ok(mut env) = env.map(|env| Stoppable(env, stopping)) else { return };
            for exam in exams {
                let _ = answers.send(exam.sit(&mut env));
            }
        };
        let thread = thread::Builder::new()
            .spawn(work)
            .map_err(|cause| Error::Failed(format!("no thread can be started: {cause}")))?;
        Ok(Self { thread: Some((sender, thread)), roster, scores, stop })
    }
}

impl Examiner for Beside {
    fn roster(&mut self) -> Result<Roster> {
        self.roster.recv().map_err(|_| stopped())?
    }

    fn begin(&mut self, exam: Exam) {
        // A failure shows when the score is asked for.
        let _ = self.thread.as_ref().map(|(sender, _)| sender.send(exam));
    }

    fn finish(&mut self) -> Result<Score> {
        self.scores.recv().map_err(|_| stopped())?
    }
}

impl Drop for Beside {
    /// Waits until its worker processes have ended.
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
