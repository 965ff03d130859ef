//! Work that is written as one `async` function, and goes in rounds of tasks that its caller runs, on any threads.

use std::future::poll_fn;
use std::ops::Range;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use crate::error::Result;
use crate::task::{Task, lock};

/// What a crate gives in place of an `async` function. That would be compiled in the crate that awaits it, and the front
/// ends are optimised for size, which makes a fit four times as slow.
pub type Work<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Tasks that do not depend on each other.
#[derive(Default)]
pub struct Round {
    pub tasks: Vec<Task<()>>,
    /// The shares of the whole work before and after them.
    pub span: Range<f64>,
}

/// Hands the tasks to the caller.
#[derive(Clone, Default)]
pub struct Spawner(Arc<Mutex<Round>>);

impl Spawner {
    /// Gives the results in order. The tasks are about the `share` of all work that is left.
    pub async fn all<T: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item = Task<T>>,
        share: f64,
    ) -> Vec<T> {
        let results = Arc::new(Mutex::new(Vec::new()));
        let keep = |(place, task): (usize, Task<T>)| {
            let results = Arc::clone(&results);
            task.map(move |result| lock(&results).push((place, result)))
        };
        let tasks: Vec<_> = tasks.into_iter().enumerate().map(keep).collect();
        let (count, start) = (tasks.len(), lock(&self.0).span.end);
        *lock(&self.0) = Round { tasks, span: start..start + share * (1.0 - start) };
        poll_fn(|_| if lock(&results).len() == count { Poll::Ready(()) } else { Poll::Pending }).await;
        let mut results = std::mem::take(&mut *lock(&results));
        results.sort_by_key(|(place, _)| *place);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

pub enum Next<T> {
    /// All its tasks must succeed before the work goes on.
    Round(Round),
    Done(T),
}

/// The function may wait for nothing but its [`Spawner`].
pub struct Rounds<T> {
    work: Work<'static, Result<T>>,
    spawner: Spawner,
}

impl<T> Rounds<T> {
    pub fn new<F: Future<Output = Result<T>> + Send + 'static>(start: impl FnOnce(Spawner) -> F) -> Self {
        let spawner = Spawner::default();
        Self { work: Box::pin(start(spawner.clone())), spawner }
    }

    pub fn advance(&mut self) -> Result<Next<T>> {
        if let Poll::Ready(result) = self.work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result.map(Next::Done);
        }
        let round = &mut *lock(&self.spawner.0);
        Ok(Next::Round(Round { tasks: std::mem::take(&mut round.tasks), span: round.span.clone() }))
    }

    /// `run` may do any of a round's work. The rest is done on this thread.
    pub async fn finish_with(mut self, mut run: impl AsyncFnMut(&mut Round) -> Result<()>) -> Result<T> {
        loop {
            match self.advance()? {
                Next::Round(mut round) => {
                    run(&mut round).await?;
                    Task::finish_all(round.tasks).await?;
                }
                Next::Done(result) => return Ok(result),
            }
        }
    }

    pub async fn finish(self) -> Result<T> {
        self.finish_with(async |_| Ok(())).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::Budget;

    #[test]
    fn results_keep_their_order_whichever_task_ends_first() {
        let squares = |numbers: Vec<u32>| {
            numbers.into_iter().map(|it| Task::new(1, move |_| async move { Ok(it * it) }))
        };
        let rounds = Rounds::new(|spawner| async move {
            let first = spawner.all(squares(vec![1, 2, 3]), 0.5).await;
            Ok(spawner.all(squares(first), 0.5).await)
        });
        let mut ends = Vec::new();
        let backwards = async |round: &mut Round| {
            round.tasks.reverse();
            ends.push(round.span.end);
            Ok(())
        };
        assert_eq!(Budget::at_once(async |_| rounds.finish_with(backwards).await), Ok(vec![1, 16, 81]));
        assert_eq!(ends, [0.5, 0.75]);
    }
}
