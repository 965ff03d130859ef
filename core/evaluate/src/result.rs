//! The answer: what `evaluate` gives as JSON.

use offbeat_policy::Verdict;
use offbeat_policy::stats::Interval;
use offbeat_policy::text::count;
use serde::Serialize;

use super::back_tests::BackTests;
use super::decisions::DecisionFacts;
use super::experiment::ExperimentPlan;
use super::explain::Explanation;
use super::latest::Latest;
use super::limits::LimitShare;
use super::process::ProcessFacts;
use super::question::Question;
use super::reason::Reason;
use super::sample::Sample;

/// All returns are undiscounted, per episode, and in the log's units.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Assessment {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    pub behaviour: Option<Interval>,
    pub policy: Option<Interval>,
    pub gain: Option<Interval>,
    /// The gain over the mean length of the judged episodes.
    pub gain_per_step: Option<Interval>,
    /// The episodes and steps that were judged.
    pub episodes: usize,
    pub steps: usize,
    /// The length of the blocks that count as episodes, in an unbroken log.
    pub block: Option<usize>,
    /// Whether each half of the log judged a policy from the other half.
    pub cross_fitted: bool,
    pub estimators: Vec<EstimatorRow>,
    /// What the user must answer before the verdict can be `better`. The figures above hold if the guess was right.
    pub questions: Vec<Question>,
    /// Present if returns trend over the log.
    pub latest: Option<Latest>,
    /// Present if the log cannot tell, and that of a trial could.
    pub trial: Option<ExperimentPlan>,
    /// Present if each step is a decision of its own. It then counts as an episode.
    pub decisions: Option<DecisionFacts>,
    /// Present for a table of a continuing process.
    pub process: Option<ProcessFacts>,
    pub limits: Vec<LimitShare>,
    /// Present where models of a process were fitted.
    pub back_test: Option<BackTests>,
    #[serde(skip)]
    pub explanation: Option<Explanation>,
}

impl Assessment {
    /// `cannot_tell`, with nothing but the logged behaviour.
    pub fn open(behaviour: Option<Interval>, episodes: usize, steps: usize) -> Self {
        Self {
            verdict: Verdict::CannotTell,
            reasons: Vec::new(),
            behaviour,
            policy: None,
            gain: None,
            gain_per_step: None,
            episodes,
            steps,
            block: None,
            cross_fitted: false,
            estimators: Vec::new(),
            questions: Vec::new(),
            latest: None,
            trial: None,
            decisions: None,
            process: None,
            limits: Vec::new(),
            back_test: None,
            explanation: None,
        }
    }

    /// What the figures count.
    pub fn measure(&self) -> String {
        match (&self.decisions, &self.process) {
            (Some(facts), _) => format!("{} per decision", facts.reward),
            (_, Some(_)) => "Mean reward of a row".into(),
            _ => "Reward per episode".into(),
        }
    }

    /// One of its figures in that measure.
    pub fn shown(&self, figure: Option<Interval>) -> Option<Interval> {
        figure.map(|own| own.times(1.0 / self.process.as_ref().and(self.block).unwrap_or(1) as f64))
    }

    pub fn headline(&self) -> &'static str {
        match self.verdict {
            _ if !self.questions.is_empty() => "Whether the policy is better depends on your answer",
            Verdict::Worse if self.limits.iter().any(LimitShare::is_broken) => {
                "The policy breaks a limit more often than the log"
            }
            verdict => verdict.headline(),
        }
    }

    /// What the figures rest on, as a sentence.
    pub fn basis(&self) -> String {
        let judged = match self.decisions.as_ref().map(|facts| &facts.clusters) {
            None if let Some((facts, steps)) = self.process.as_ref().zip(self.block) => {
                format!("{} of {}", count(self.episodes, "block"), facts.pace.describe(steps * facts.hold))
            }
            None => format!("{} ({})", count(self.episodes, "episode"), count(self.steps, "step")),
            Some(None) => count(self.steps, "decision"),
            Some(Some(own)) => format!(
                "{} in {} of {:?}",
                count(self.steps, "decision"),
                count(own.count, "cluster"),
                own.column
            ),
        };
        if self.estimators.is_empty() {
            format!("The logged behaviour is that of {judged}.")
        } else if self.cross_fitted && self.decisions.is_some() {
            format!("Cross-fitted on {judged}: each judged a policy that was learned and chosen without it.")
        } else if self.cross_fitted {
            format!(
                "Cross-fitted on all {judged}: each half judged a policy that had learned from the other half, and the delivered policy, which learned from both, was checked against that."
            )
        } else {
            format!("Judged on {judged} that training never saw.")
        }
    }
}

/// One estimator's figures. `value`, `low` and `high` are the policy's return.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EstimatorRow {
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

impl EstimatorRow {
    pub fn new(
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

    /// From an estimate of the policy's return for each unit of each fold. It counts.
    pub fn of_returns<'a>(
        name: &'static str,
        label: &'static str,
        folds: impl Iterator<Item = (&'a Sample, &'a [f64])>,
        note: String,
    ) -> Self {
        let units = folds.flat_map(|(sample, returns)| sample.judged_units().iter().zip(returns));
        let (returns, gains): (Vec<_>, Vec<_>) =
            units.map(|(unit, value)| (*value, value - unit.logged_return)).unzip();
        Self {
            counted: true,
            ..Self::new(name, label, Interval::of_mean(&returns), Interval::of_mean(&gains), note)
        }
    }

    pub fn policy(&self) -> Option<Interval> {
        Some(Interval { value: self.value?, low: self.low?, high: self.high? })
    }
}
