//! A piece of work that the caller advances a little at a time, on any thread.
//!
//! The work is an `async` function that calls [`Budget::spend`] as it goes. That suspends it once the
//! caller's budget is used up, so the compiler writes the state machine.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use crate::error::Result;

/// Work that panicked has left nothing half written, so its lock stays usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Counts a task's work, in units of about one gradient update.
#[derive(Default)]
pub struct Budget {
    spent: AtomicU64,
    allowed: AtomicU64,
    paused: AtomicBool,
}

impl Budget {
    /// Does a short piece of work at once. It may wait for nothing but its budget.
    pub fn at_once<T>(work: impl AsyncFnOnce(&Self) -> T) -> T {
        let budget = Self::unlimited();
        let mut work = pin!(work(&budget));
        loop {
            if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return result;
            }
        }
    }

    /// For work that is never suspended.
    pub fn unlimited() -> Self {
        Self { allowed: u64::MAX.into(), ..Self::default() }
    }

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

/// Shows how far a task has come, also while another thread steps it.
#[derive(Clone)]
pub struct TaskProgress {
    budget: Arc<Budget>,
    /// The most units that are known to be done elsewhere.
    known: Arc<AtomicU64>,
    expected: u64,
}

impl TaskProgress {
    /// In units.
    pub fn done(&self) -> u64 {
        self.budget.spent.load(Relaxed).min(self.expected - 1).max(self.known.load(Relaxed))
    }

    /// From 0 to 1, which only a finished task has.
    pub fn share(&self) -> f64 {
        self.done() as f64 / self.expected as f64
    }

    /// Counts a copy of the task that has come so far.
    pub fn raise(&self, share: f64) {
        self.known.fetch_max((share * self.expected as f64) as u64, Relaxed);
    }
}

pub struct Task<T> {
    work: Pin<Box<dyn Future<Output = Result<T>> + Send>>,
    pub progress: TaskProgress,
    result: Option<Result<T>>,
}

impl<T> Task<T> {
    /// `expected` is about how many units the work spends.
    pub fn new<F: Future<Output = Result<T>> + Send + 'static>(
        expected: u64,
        start: impl FnOnce(Arc<Budget>) -> F,
    ) -> Self {
        let progress =
            TaskProgress { budget: Arc::default(), known: Arc::default(), expected: expected.max(1) };
        Self { work: Box::pin(start(Arc::clone(&progress.budget))), progress, result: None }
    }

    /// The same work with its result changed. It has not begun.
    pub fn map<U>(self, change: impl FnOnce(T) -> U + Send + 'static) -> Task<U>
    where
        T: 'static,
    {
        let Self { work, progress, .. } = self;
        Task { work: Box::pin(async move { work.await.map(change) }), progress, result: None }
    }

    /// Does about `units` gradient updates' worth of work, and says whether the task is done.
    pub async fn step(&mut self, units: u64) -> bool {
        if self.result.is_none() {
            let budget = &self.progress.budget;
            budget.allowed.store(budget.spent.load(Relaxed).saturating_add(units.max(1)), Relaxed);
            let result = poll_fn(|context| match self.work.as_mut().poll(context) {
                Poll::Ready(result) => Poll::Ready(Some(result)),
                Poll::Pending if budget.paused.load(Relaxed) => Poll::Ready(None),
                // Waiting for the device, which will wake this task.
                Poll::Pending => Poll::Pending,
            });
            result.await.into_iter().for_each(|result| self.adopt(result));
        }
        self.is_done()
    }

    /// Finishes this task with the result of a copy of it, for callers whose cores share no memory.
    pub fn adopt(&mut self, result: Result<T>) {
        self.progress.known.store(self.progress.expected, Relaxed);
        self.result = Some(result);
    }

    pub fn is_done(&self) -> bool {
        self.result.is_some()
    }

    pub async fn finish_all(tasks: Vec<Self>) -> Result<Vec<T>> {
        let mut results = Vec::new();
        for task in tasks {
            results.push(task.finish().await?);
        }
        Ok(results)
    }

    /// Does whatever work is left.
    pub async fn finish(mut self) -> Result<T> {
        loop {
            match self.result {
                Some(result) => return result,
                None => self.step(u64::MAX).await,
            };
        }
    }
}
