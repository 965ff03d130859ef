//! Follows a round of a run while threads or workers do its tasks.

use offbeat_policy::task::{Task, TaskProgress, lock};

use super::inputs::{Live, RunInputs};
use super::task_id::{TaskId, TaskOutput};
use crate::run::{Learned, Progress, Stage};

/// Fitting a model takes about this many times as long as estimating a gain.
const FIT_WEIGHT: f64 = 2.0;

#[derive(Clone)]
pub struct Monitor {
    round: Vec<(TaskId, TaskProgress)>,
    totals: Totals,
    live: Live,
}

#[derive(Clone)]
pub enum Totals {
    /// Before this round and in all: the updates, and the weight of the other work.
    Networks { updates: (u64, u64), judging: (f64, f64) },
    /// The shares of the run before and after this round.
    Span(std::ops::Range<f64>),
}

pub fn weight(id: Option<TaskId>) -> f64 {
    match id {
        Some(TaskId::Learn(_)) => 0.0,
        Some(TaskId::Fit(..)) => FIT_WEIGHT,
        _ => 1.0,
    }
}

impl Monitor {
    pub(super) fn new(
        inputs: &RunInputs,
        ids: &[TaskId],
        tasks: &[Task<TaskOutput>],
        totals: Totals,
    ) -> Self {
        let round = ids.iter().copied().zip(tasks.iter().map(|task| task.progress.clone())).collect();
        Self { round, totals, live: inputs.live.clone() }
    }

    /// A run is learning while any policy of this round is.
    pub fn progress(&self) -> Progress {
        let (updates, judging) = match &self.totals {
            Totals::Networks { updates, judging } => (updates, judging),
            Totals::Span(span) => {
                let share = self.round.iter().map(|(_, progress)| progress.share()).sum::<f64>()
                    / self.round.len().max(1) as f64;
                return Progress::fitting(span.start + share * (span.end - span.start));
            }
        };
        let learning = || {
            self.round.iter().filter(|(id, _)| matches!(id, TaskId::Learn(_))).map(|(_, progress)| progress)
        };
        if learning().any(|progress| progress.share() < 1.0) {
            let done = learning().map(TaskProgress::done).fold(updates.0, u64::saturating_add);
            return Progress { stage: Stage::Learning, done, total: updates.1 };
        }
        let now: f64 = self.round.iter().map(|(id, progress)| weight(Some(*id)) * progress.share()).sum();
        Progress::judging((judging.0 + now) / judging.1.max(1.0))
    }

    /// Looks at the run's first training, as of its last report.
    pub fn look<T>(&self, read: impl FnOnce(&Learned) -> T) -> T {
        read(&lock(&self.live))
    }
}
