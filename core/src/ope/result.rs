//! The answer: what `evaluate --json` prints.

use serde::Serialize;

use super::Latest;
use super::explain::Explanation;
use crate::policy::Verdict;
use crate::stats::Interval;

/// All returns are undiscounted, per episode, and in the log's units.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Assessment {
    pub verdict: Verdict,
    pub reasons: Vec<String>,
    pub behaviour: Option<Interval>,
    pub policy: Option<Interval>,
    pub gain: Option<Interval>,
    /// The gain over the mean length of the judged episodes.
    pub gain_per_step: Option<Interval>,
    /// The episodes and steps that were judged.
    pub episodes: usize,
    pub steps: usize,
    pub estimators: Vec<Estimator>,
    /// Present if returns trend over the log.
    pub latest: Option<Latest>,
    #[serde(skip)]
    pub explanation: Option<Explanation>,
}

/// One method's figures. `value`, `low` and `high` are the policy's return.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Estimator {
    pub name: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub note: String,
    pub gain: Option<Interval>,
    /// The effective sample size, where the method has weights.
    pub ess: Option<f64>,
    /// Whether the headline interval spans this one.
    pub counted: bool,
}

impl Estimator {
    pub(super) fn new(
        name: &'static str,
        label: &'static str,
        policy: Option<Interval>,
        gain: Option<Interval>,
        note: String,
    ) -> Self {
        let (value, low, high) =
            (policy.map(|it| it.value), policy.map(|it| it.low), policy.map(|it| it.high));
        Self { name, label, value, low, high, note, gain, ess: None, counted: false }
    }

    pub fn policy(&self) -> Option<Interval> {
        Some(Interval { value: self.value?, low: self.low?, high: self.high? })
    }
}
