//! Follows a round of a run while threads or workers do its tasks.

use super::schedule::Schedule;
use super::status::{Progress, Stage};
use super::work::{Product, Work};
use super::workshop::Live;
use crate::ope::{Gauge, Task};
use crate::run::Learned;

/// Fitting a model takes about this many times as long as a hearing.
const FIT_WEIGHT: f64 = 2.0;

#[derive(Clone)]
pub struct Monitor {
    round: Vec<(Work, Gauge)>,
    /// Before this round and in all: the updates, and the weight of the other work.
    updates: (u64, u64),
    judging: (f64, f64),
    live: Live,
}

fn weight(work: Option<Work>) -> f64 {
    match work {
        Some(Work::Learn(_)) => 0.0,
        Some(Work::Fit(..)) => FIT_WEIGHT,
        _ => 1.0,
    }
}

impl Monitor {
    pub(super) fn new(schedule: &Schedule, works: &[Work], tasks: &[Task<Product>]) -> Self {
        let (all, steps) = (schedule.all(), schedule.shop.job.steps);
        let done = || all.iter().flatten().filter(|work| schedule.is_done(**work)).copied();
        let trainings = done().filter(|work| matches!(work, Work::Learn(_))).count();
        Self {
            round: works.iter().copied().zip(tasks.iter().map(|task| task.gauge.clone())).collect(),
            updates: (
                steps.saturating_mul(trainings as u64),
                steps.saturating_mul(schedule.trainings() as u64),
            ),
            judging: (done().map(Some).map(weight).sum(), all.iter().copied().map(weight).sum()),
            live: schedule.shop.live.clone(),
        }
    }

    /// A run is learning while any policy of this round is.
    pub fn progress(&self) -> Progress {
        let learning =
            || self.round.iter().filter(|(work, _)| matches!(work, Work::Learn(_))).map(|(_, gauge)| gauge);
        if learning().any(|gauge| gauge.share() < 1.0) {
            let done = learning().map(Gauge::done).fold(self.updates.0, u64::saturating_add);
            return Progress { stage: Stage::Learning, done, total: self.updates.1 };
        }
        let now: f64 = self.round.iter().map(|(work, gauge)| weight(Some(*work)) * gauge.share()).sum();
        Progress::judging((self.judging.0 + now) / self.judging.1.max(1.0))
    }

    /// Looks at the run's first training, as of its last report.
    pub fn look<T>(&self, read: impl FnOnce(&Learned) -> T) -> T {
        read(&self.live.lock().unwrap_or_else(std::sync::PoisonError::into_inner))
    }
}
