//! What an off-policy estimator is: fitted to a fold's episodes once, it scores any policy there, and pools the
//! scores of several folds into a gain with its doubts.

use std::any::{Any, TypeId};
use std::pin::Pin;
use std::sync::Arc;

use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::stats::Interval;
use offbeat_policy::task::Budget;
use serde::{Deserialize, Serialize};

use super::back_tests::BackTests;
use super::behaviour::{BehaviourPolicy, Coverage};
use super::eval_data::EvalData;
use super::explain::Explanation;
use super::model::Member;
use super::reason::Reason;
use super::result::EstimatorRow;
use super::sample::Sample;

pub trait Estimator: Send + Sync + Sized + 'static {
    /// What it finds about one policy on one fold, such as a return for each unit.
    type Scores: Send + Sync + 'static;
    /// It runs for this purpose, and for those that need more.
    const PURPOSE: Purpose = Purpose::Verdict;

    fn fit(nuisance: &Nuisance) -> Self;

    fn score(&self, query: Query<'_>) -> impl Future<Output = Result<Self::Scores>> + Send;

    /// There is one fold, or one for each half of a cross-fit.
    fn pool(folds: &[(&Sample, &Self::Scores)]) -> Estimate;
}

/// What a policy's gain is estimated for. Each needs more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Purpose {
    /// To compare it with others: the quickest estimator, and whether the log covers it.
    Compare,
    /// To show what it does, too.
    Describe,
    /// For a verdict: all estimators.
    Verdict,
}

/// A fold's episodes, with the models that all estimators share.
pub struct Nuisance {
    pub data: Arc<EvalData>,
    pub behaviour_policy: BehaviourPolicy,
    /// An ensemble of models of the process.
    pub members: Vec<Member>,
}

/// All that an estimator needs to score a policy.
pub struct Query<'a> {
    pub nuisance: &'a Nuisance,
    pub policy: &'a dyn Policy,
    /// With the scores of the estimators before this one.
    pub earlier: &'a Estimates,
    pub random: &'a mut Random,
    pub budget: &'a Budget,
}

/// One estimator's answer.
#[derive(Default)]
pub struct Estimate {
    /// The verdict's interval spans this one's, if it is `counted`.
    pub headline: Option<EstimatorRow>,
    /// These are only shown.
    pub cross_checks: Vec<EstimatorRow>,
    pub doubts: Vec<Doubt>,
}

/// What an estimator holds against a verdict.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// The log does not cover the policy, and that of a trial could.
    Obstacle(Reason),
    /// It has no figure, and the others are not to be trusted alone.
    Unsettled,
    /// Too few logged steps are like the policy's to confirm a gain. It counts if the policy leaves the logged range.
    Unconfirmed,
    /// The gain lies here whatever any model says.
    Bounds(Interval),
}

/// One estimator's scores, without its type.
pub struct Scored {
    estimator: TypeId,
    scores: Box<dyn Any + Send + Sync>,
    pool: fn(Folds) -> Estimate,
}

/// What all estimators found about one policy on one fold.
pub struct Estimates {
    pub(crate) data: Arc<EvalData>,
    pub(crate) policy: Arc<dyn Policy>,
    pub(crate) coverage: Coverage,
    pub(crate) explanation: Option<Explanation>,
    pub(crate) back_tests: Option<BackTests>,
    pub(crate) scored: Vec<Scored>,
}

impl Estimates {
    /// `None` if that estimator has not run.
    pub fn scores<E: Estimator>(&self) -> Option<&E::Scores> {
        self.scored.iter().find(|scored| scored.estimator == TypeId::of::<E>())?.scores.downcast_ref()
    }
}

/// All were estimated for one purpose.
pub type Folds<'a> = &'a [&'a Estimates];

pub fn scores_of<'a, E: Estimator>(folds: Folds<'a>) -> Vec<(&'a Sample, &'a E::Scores)> {
    folds.iter().filter_map(|fold| Some((&fold.data.sample, fold.scores::<E>()?))).collect()
}

/// The answer of each estimator that has run.
pub fn pool(folds: Folds) -> Vec<Estimate> {
    folds.iter().take(1).flat_map(|first| &first.scored).map(|scored| (scored.pool)(folds)).collect()
}

/// The mean of a figure over the folds, each by its episodes.
pub fn weighted_mean<'a>(folds: impl Iterator<Item = (&'a Sample, f64)>) -> f64 {
    let add = |(total, episodes): (f64, usize), (sample, figure): (&Sample, f64)| {
        (total + sample.units.len() as f64 * figure, episodes + sample.units.len())
    };
    let (total, episodes) = folds.fold((0.0, 0), add);
    total / episodes as f64
}

/// A fitted [`Estimator`] of any type.
pub trait AnyEstimator: Send + Sync {
    fn purpose(&self) -> Purpose;

    fn scored<'a>(&'a self, query: Query<'a>) -> Pin<Box<dyn Future<Output = Result<Scored>> + Send + 'a>>;
}

impl<E: Estimator> AnyEstimator for E {
    fn purpose(&self) -> Purpose {
        E::PURPOSE
    }

    fn scored<'a>(&'a self, query: Query<'a>) -> Pin<Box<dyn Future<Output = Result<Scored>> + Send + 'a>> {
        Box::pin(async move {
            let scores = Box::new(self.score(query).await?);
            Ok(Scored { estimator: TypeId::of::<E>(), scores, pool: |folds| E::pool(&scores_of::<E>(folds)) })
        })
    }
}

/// [`fit`] for some estimator.
pub type FitEstimator = fn(&Nuisance) -> Box<dyn AnyEstimator>;

pub fn fit<E: Estimator>(nuisance: &Nuisance) -> Box<dyn AnyEstimator> {
    Box::new(E::fit(nuisance))
}
