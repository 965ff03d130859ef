//! The answer: what `evaluate` gives as JSON.

use offbeat_policy::Verdict;
use offbeat_policy::stats::Interval;
use offbeat_policy::text::count;
use serde::Serialize;

use super::back_tests::BackTests;
use super::changes::Change;
use super::decisions::DecisionFacts;
use super::drift::Drift;
use super::experiment::ExperimentPlan;
use super::explain::Explanation;
use super::latest::Latest;
use super::limits::{LimitShare, Reference};
use super::process::ProcessFacts;
use super::question::Question;
use super::readable::Readable;
use super::reason::Reason;
use super::sample::Sample;
use super::segment::Segment;
use super::trial::{Comparison, TrialPlan};
use super::worth::Worth;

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
    pub budget: Vec<LimitShare>,
    /// The spend and the gain of the same learner under other budgets, from the least spend to what it would choose.
    pub budget_curve: Vec<BudgetPoint>,
    pub segments: Vec<Segment>,
    /// The gain in the user's unit and period, if either is stated.
    pub worth: Option<Worth>,
    /// What the policy does, beside what the log did.
    pub actions: Vec<Change>,
    /// The policy in words if it is small enough, or else the best that is.
    pub rule: Option<Readable>,
    /// A trial that would confirm the gain.
    pub confirmation: Option<TrialPlan>,
    /// Present if a trained policy is judged on another log than its own.
    pub drift: Option<Drift>,
    /// The policy that stands in the place of the logged behaviour.
    pub against: Option<String>,
    /// Present if the figures are of what was done, and not of what would be.
    pub comparison: Option<Comparison>,
    /// Present where models of a process were fitted.
    pub back_test: Option<BackTests>,
    /// The share of the steps at which about the policy's action was taken, and at which just that was.
    #[serde(skip)]
    pub agreement: [f64; 2],
    #[serde(skip)]
    pub explanation: Option<Explanation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct BudgetPoint {
    pub spend: f64,
    pub gain: Interval,
}

impl Assessment {
    /// Takes in the figures of the limits and the budget. A policy that may break one is not better.
    pub fn hold_to(&mut self, mut shares: Vec<LimitShare>) {
        for share in &mut shares {
            share.policy = share.policy.filter(|_| self.gain.is_some());
            if self.gain.is_some() {
                self.reasons.insert(usize::from(share.is_kept()), Reason::Limit(share.clone()));
                match self.verdict {
                    _ if share.is_broken() => self.verdict = Verdict::Worse,
                    Verdict::Better if !share.is_kept() => self.verdict = Verdict::CannotTell,
                    _ => {}
                }
            }
        }
        (self.budget, self.limits) = shares.into_iter().partition(|share| share.budget.is_some());
    }

    pub fn reference(&self) -> Reference {
        match &self.comparison {
            Some(own) if own.is_randomised => Reference::ControlArm,
            Some(_) => Reference::Before,
            None if self.against.is_some() => Reference::OtherPolicy,
            None => Reference::Log,
        }
    }

    /// What one figure is for.
    pub fn unit(&self) -> &'static str {
        match (&self.decisions, &self.process) {
            (Some(_), _) => "decision",
            (_, Some(_)) => "row",
            _ => "episode",
        }
    }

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
            budget: Vec::new(),
            budget_curve: Vec::new(),
            segments: Vec::new(),
            worth: None,
            actions: Vec::new(),
            rule: None,
            confirmation: None,
            drift: None,
            against: None,
            comparison: None,
            back_test: None,
            agreement: [0.0; 2],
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

    pub fn headline(&self) -> String {
        let other = self.reference().names()[0];
        match self.verdict {
            _ if !self.questions.is_empty() => "Whether the policy is better depends on your answer".into(),
            Verdict::Worse if self.limits.iter().any(LimitShare::is_broken) => {
                format!("The policy breaks a limit more often than {other}")
            }
            Verdict::Worse if self.budget.iter().any(LimitShare::is_broken) => {
                "The policy does not keep to its budget".into()
            }
            verdict => verdict.headline().replace("the logged behaviour", other),
        }
    }

    /// What the figures rest on, as a sentence.
    pub fn basis(&self) -> String {
        if let Some(comparison) = &self.comparison {
            return comparison.basis();
        }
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
        } else if self.reasons.contains(&Reason::UnknownOrigin) {
            format!("Judged on {judged}.")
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
