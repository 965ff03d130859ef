//! Follows a round of a run while threads or workers do its tasks.

use offbeat_policy::task::{Task, TaskProgress, lock};

use super::context::Live;
use super::schedule::Schedule;
use super::task_id::{TaskId, TaskOutput};
use crate::run::{Learned, Progress, Stage};

/// Fitting a model takes about this many times as long as estimating a gain.
const FIT_WEIGHT: f64 = 2.0;

#[derive(Clone)]
pub struct Monitor {
    round: Vec<(TaskId, TaskProgress)>,
    /// Before this round and in all: the updates, and the weight of the other work.
    updates: (u64, u64),
    judging: (f64, f64),
    live: Live,
}

fn weight(id: Option<TaskId>) -> f64 {
    match id {
        Some(TaskId::Learn(_)) => 0.0,
        Some(TaskId::Fit(..)) => FIT_WEIGHT,
        _ => 1.0,
    }
}

impl Monitor {
    pub(super) fn new(schedule: &Schedule, ids: &[TaskId], tasks: &[Task<TaskOutput>]) -> Self {
        let (all, steps) = (schedule.all(), schedule.context.job.steps);
        let done = || all.iter().flatten().filter(|id| schedule.is_done(**id)).copied();
        let trainings = done().filter(|id| matches!(id, TaskId::Learn(_))).count();
        Self {
            round: ids.iter().copied().zip(tasks.iter().map(|task| task.progress.clone())).collect(),
            updates: (
                steps.saturating_mul(trainings as u64),
                steps.saturating_mul(schedule.trainings() as u64),
            ),
            judging: (done().map(Some).map(weight).sum(), all.iter().copied().map(weight).sum()),
            live: schedule.context.live.clone(),
        }
    }

    /// A run is learning while any policy of this round is.
    pub fn progress(&self) -> Progress {
        let learning = || {
            self.round.iter().filter(|(id, _)| matches!(id, TaskId::Learn(_))).map(|(_, progress)| progress)
        };
        if learning().any(|progress| progress.share() < 1.0) {
            let done = learning().map(TaskProgress::done).fold(self.updates.0, u64::saturating_add);
            return Progress { stage: Stage::Learning, done, total: self.updates.1 };
        }
        let now: f64 = self.round.iter().map(|(id, progress)| weight(Some(*id)) * progress.share()).sum();
        Progress::judging((self.judging.0 + now) / self.judging.1.max(1.0))
    }

    /// Looks at the run's first training, as of its last report.
    pub fn look<T>(&self, read: impl FnOnce(&Learned) -> T) -> T {
        read(&lock(&self.live))
    }
}
