//! A piece of an evaluation that the caller advances a little at a time, on any thread.
//!
//! The work is an `async` function that calls [`Pace::spend`] as it goes. That suspends it once the
//! caller's budget is used up, so the compiler writes the state machine.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::Poll;

use super::{ModelOutcome, Part};
use crate::error::Result;

/// Counts a task's work, in units of about one gradient update.
#[derive(Default)]
pub struct Pace {
    spent: AtomicU64,
    allowed: AtomicU64,
    paused: AtomicBool,
}

impl Pace {
    pub async fn spend(&self, units: usize) {
        self.spent.fetch_add(units as u64, Relaxed);
        poll_fn(|_| {
            let over = self.spent.load(Relaxed) >= self.allowed.load(Relaxed);
            self.paused.store(over, Relaxed);
            if over { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }
}

pub struct Task {
    work: Pin<Box<dyn Future<Output = Result<Part>> + Send>>,
    pace: Arc<Pace>,
    expected: usize,
    pub(super) result: Option<Result<Part>>,
}

impl Task {
    /// `expected` is about how many units the work spends.
    pub(super) fn new<F: Future<Output = Result<Part>> + Send + 'static>(
        expected: usize,
        start: impl FnOnce(Arc<Pace>) -> F,
    ) -> Self {
        let pace = Arc::new(Pace::default());
        Self { work: Box::pin(start(Arc::clone(&pace))), pace, expected, result: None }
    }

    /// Does about `budget` gradient updates' worth of work, and says whether the task is done.
    pub async fn step(&mut self, budget: u64) -> bool {
        if self.result.is_none() {
            self.pace.allowed.store(self.pace.spent.load(Relaxed).saturating_add(budget.max(1)), Relaxed);
            self.result = poll_fn(|context| match self.work.as_mut().poll(context) {
                Poll::Ready(result) => Poll::Ready(Some(result)),
                Poll::Pending if self.pace.paused.load(Relaxed) => Poll::Ready(None),
                // Waiting for the device, which will wake this task.
                Poll::Pending => Poll::Pending,
            })
            .await;
        }
        self.result.is_some()
    }

    /// The result of a finished task that fits a model, as all but the first do.
    pub fn model_outcome(&self) -> Option<ModelOutcome> {
        if let Some(Ok(Part::Model(outcome))) = self.result { Some(outcome) } else { None }
    }

    /// Finishes this task with the result of the same task in a copy of its evaluation, for callers
    /// whose cores share no memory.
    pub fn adopt(&mut self, outcome: ModelOutcome) {
        self.result = Some(Ok(Part::Model(outcome)));
    }

    pub(super) fn is_done(&self) -> bool {
        self.result.is_some()
    }

    /// The share that is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        if self.result.is_some() {
            1.0
        } else {
            (self.pace.spent.load(Relaxed) as f64 / self.expected as f64).min(0.99)
        }
    }
}

#[cfg(test)]
impl Pace {
    pub fn unlimited() -> Self {
        Self { allowed: u64::MAX.into(), ..Self::default() }
    }
}
