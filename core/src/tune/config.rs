//! The `[tune]` table of a job.

use offbeat_policy::error::{Result, require};
use offbeat_policy::settings::from_table;
use serde::{Deserialize, Serialize};

use crate::run::Job;

pub const MAX_TRIALS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sampler {
    Tpe,
    Random,
    Grid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TuneConfig {
    /// From 1 to 10,000. It is 20 unless given, or all points of a grid.
    pub trials: Option<usize>,
    pub sampler: Sampler,
    /// In a grid: the values that a range of numbers gives, from 2 to 1,000. It is 3 unless given.
    pub points: Option<usize>,
    /// Whether trials that do badly at first are stopped there.
    pub early_stopping: bool,
    /// One in so many goes on from each rung, from 2 to 100. It is 3 unless given. Higher is quicker and rasher.
    pub reduction: Option<u64>,
    /// The step of the first rung. Unless it is given, there are two. Higher is kinder to slow learners.
    pub min_steps: Option<u64>,
    /// In a simulator: the episodes of one score, from 2 to 100,000. It is 30 unless given.
    pub episodes: Option<usize>,
    /// Online: the metric to make large, in place of the return.
    pub metric: Option<String>,
}

impl Default for TuneConfig {
    fn default() -> Self {
        Self {
            trials: None,
            sampler: Sampler::Tpe,
            points: None,
            early_stopping: true,
            reduction: None,
            min_steps: None,
            episodes: None,
            metric: None,
        }
    }
}

impl TuneConfig {
    pub fn of(job: &Job) -> Result<Self> {
        let own: Self = from_table(job.tune.clone(), "tune")?;
        let wide = |count: Option<usize>| count.map(|count| count as u64);
        for (key, value, [least, most], (has_use, needs)) in [
            ("tune.trials", wide(own.trials), [1, MAX_TRIALS as u64], (true, "")),
            (
                "tune.points",
                wide(own.points),
                [2, 1000],
                (own.sampler == Sampler::Grid, "`tune.sampler = \"grid\"`"),
            ),
            ("tune.reduction", own.reduction, [2, 100], (own.early_stopping, "`tune.early_stopping`")),
            ("tune.min_steps", own.min_steps, [1, 1 << 50], (own.early_stopping, "`tune.early_stopping`")),
            ("tune.episodes", wide(own.episodes), [2, 100_000], (job.env.is_some(), "an `[env]`")),
        ] {
            require(
                value.is_none_or(|value| (least..=most).contains(&value)),
                key,
                format!("must be from {least} to {most}."),
            )?;
            require(
                has_use || value.is_none(),
                key,
                format!("has no effect without {needs}. Leave it out."),
            )?;
        }
        Ok(own)
    }

    pub(super) fn reduction(&self) -> u64 {
        self.reduction.unwrap_or(3)
    }

    pub fn episodes(&self) -> usize {
        self.episodes.unwrap_or(30)
    }

    /// Those that confirm an online study's winner.
    pub fn fresh_episodes(&self) -> usize {
        self.episodes().max(100)
    }

    /// The steps at which trials are compared, when the longest has `steps`.
    pub(super) fn rungs(&self, steps: u64) -> Vec<u64> {
        let first = self.min_steps.unwrap_or(steps / self.reduction().pow(2));
        let all = std::iter::successors(Some(first), |rung| rung.checked_mul(self.reduction()));
        // Stopping a trial that is all but finished saves nothing.
        all.take_while(|rung| self.early_stopping && (1..=steps / 2).contains(rung)).collect()
    }
}
