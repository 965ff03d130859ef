//! All estimators, fitted to one fold. Fitting is most of the work and needs no policy, so one evaluator serves many.

use std::sync::Arc;

use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::task::Budget;

use super::back_tests::BackTests;
use super::behaviour::BehaviourPolicy;
use super::cross_check::ImportanceSampling;
use super::estimator::{AnyEstimator, Estimates, FitEstimator, Nuisance, Purpose, Query, fit};
use super::eval_data::{EvalData, Fit, Fitting};
use super::linear::LinearFqe;
use super::rollouts::ModelRollouts;
use super::{explain, features, model};

/// In the order in which they run and are shown. The first compares candidates.
const ESTIMATORS: &[FitEstimator] = &[fit::<ModelRollouts>, fit::<LinearFqe>, fit::<ImportanceSampling>];

pub struct Evaluator {
    nuisance: Nuisance,
    estimators: Vec<Box<dyn AnyEstimator>>,
}

impl Evaluator {
    /// `None` unless the behaviour policy is among the fits.
    pub fn new(data: Arc<EvalData>, fits: impl IntoIterator<Item = Fit>) -> Option<Self> {
        let (mut behaviour_policy, mut members) = (None, Vec::new());
        for Fit(fit) in fits {
            match fit {
                Fitting::Logger(logger) => {
                    behaviour_policy = Some(BehaviourPolicy::new(&data.sample, &logger))
                }
                Fitting::Member(member) => members.push(*member),
            }
        }
        let members = model::without_failures(members, &data.sample);
        let nuisance = Nuisance { data, behaviour_policy: behaviour_policy?, members };
        Some(Self { nuisance, estimators: Vec::new() }.with(ESTIMATORS))
    }

    /// Fits further estimators.
    pub(crate) fn with(mut self, estimators: &[FitEstimator]) -> Self {
        self.estimators.extend(estimators.iter().map(|fit| fit(&self.nuisance)));
        self
    }

    /// About how much work [`Evaluator::estimate`] is.
    pub fn expected(&self, purpose: Purpose) -> u64 {
        let sample = &self.nuisance.data.sample;
        let playing = sample.longest_horizon() + sample.rows().max(model::ROLLOUT_STEPS) / 256;
        let rest = if purpose == Purpose::Verdict { features::UPDATES + sample.rows() / 16 } else { 0 };
        (self.nuisance.members.len() * playing + rest) as u64
    }

    pub async fn estimate(
        &self,
        policy: Arc<dyn Policy>,
        purpose: Purpose,
        budget: &Budget,
    ) -> Result<Estimates> {
        let nuisance @ Nuisance { data, behaviour_policy, .. } = &self.nuisance;
        let random = &mut Random::new(data.seed, "evaluation");
        let visits =
            nuisance.members[0].process.visits((&data.sample, &data.targets), &*policy, budget).await?;
        let (coverage, mut explanation) = (behaviour_policy.coverage(&data.sample, &*policy, visits)?, None);
        if purpose >= Purpose::Describe {
            let logger = (behaviour_policy, &coverage);
            explanation = Some(explain::run(&data.sample, &*policy, logger, random, budget).await?);
        }
        let back_tests = BackTests::of(&nuisance.members);
        let mut found = Estimates {
            data: Arc::clone(data),
            policy,
            coverage,
            explanation,
            back_tests,
            scored: Vec::new(),
        };
        for estimator in self.estimators.iter().filter(|estimator| estimator.purpose() <= purpose) {
            let query = Query { nuisance, policy: &*found.policy, earlier: &found, random, budget };
            let scored = estimator.scored(query).await?;
            found.scored.push(scored);
        }
        Ok(found)
    }
}
