//! What is known of one trial.

use offbeat_policy::stats::Interval;
use offbeat_policy::text::{interval, number, signed};
use serde::{Deserialize, Serialize};
use toml::Table;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Running,
    Complete,
    /// At a rung. It has the score of the policy that it had there.
    Stopped,
    /// The log cannot judge its policy.
    Unjudged,
    /// It diverged or crashed.
    Failed,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        ["running", "complete", "stopped", "unjudged", "failed"][self as usize]
    }
}

/// A trial's score at a rung, if it could be judged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RungScore {
    pub step: u64,
    pub score: Option<f64>,
}

impl RungScore {
    /// `threshold` is the score that it needs to go on, if there is one yet.
    pub fn passes(self, threshold: Option<f64>) -> bool {
        threshold.is_none_or(|threshold| self.score.is_some_and(|score| score >= threshold))
    }
}

/// How a trial ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub status: Status,
    /// The lower bound of the gain on validation episodes, or the mean return in the simulator.
    pub score: Option<f64>,
    /// That gain or return.
    pub estimate: Option<Interval>,
    pub steps: u64,
    /// Why there is no score.
    pub reason: Option<String>,
}

impl Score {
    pub fn failed(reason: impl ToString) -> Self {
        Self { status: Status::Failed, reason: Some(reason.to_string()), ..Self::default() }
    }

    /// For a trial that has come so far, and was `stopped` there or not.
    #[must_use]
    pub fn after(self, steps: u64, stopped: bool) -> Self {
        let status = if stopped && self.status == Status::Complete { Status::Stopped } else { self.status };
        Self { status, steps, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// From 1.
    pub trial: usize,
    pub params: Table,
    /// The study's, unless an earlier trial had the same settings.
    pub seed: u64,
    #[serde(flatten)]
    pub result: Score,
    pub rungs: Vec<RungScore>,
}

impl Record {
    pub fn settings(&self) -> String {
        self.params.iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")
    }

    /// Its gain, or its return in a `simulator`, with the interval.
    pub fn estimate(&self, simulator: bool) -> String {
        self.result
            .estimate
            .map_or(String::new(), |found| interval(&found, if simulator { number } else { signed }))
    }

    /// Greater is better. A trial that came further ranks higher, since a score rises as a policy learns.
    pub(super) fn rank_key(&self) -> (u64, f64) {
        match (self.result.status, self.result.score) {
            (Status::Complete, Some(score)) => (u64::MAX, score),
            (_, Some(score)) => (1 + self.rungs.len() as u64, score),
            (_, None) => (0, 0.0),
        }
    }
}
