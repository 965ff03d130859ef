//! Judges a finished policy on a log.

use std::sync::Arc;

use offbeat_data::{Dataset, Episode, shuffled};
use offbeat_policy::Policy;
use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::kernel::fit::Accelerator;
use offbeat_policy::task::{Budget, Task};
use offbeat_policy::text::{actions, count};

use super::baseline::Baseline;
use super::config::EvaluationConfig;
use super::estimator::{Estimates, Estimator, FitEstimator, Purpose, fit};
use super::eval_data::{EvalData, Fit};
use super::evaluator::Evaluator;
use super::paired::paired;
use super::result::Assessment;

/// The state machine that judges a policy. Step each of its [`Evaluation::tasks`] until it is done,
/// in any order and on any threads, and then call [`Evaluation::judge`]. The result is always the same.
pub struct Evaluation {
    baseline: Baseline,
    data: Option<Arc<EvalData>>,
    tasks: Vec<Task<Fit>>,
    own_estimators: Vec<FitEstimator>,
    evaluator: Option<Evaluator>,
}

impl Evaluation {
    /// On the episodes of `dataset` that the training of `policy` did not see. With a `gpu`, the models are fitted there.
    pub fn new(
        policy: &dyn Policy,
        dataset: &Dataset,
        config: &EvaluationConfig,
        seed: u64,
        gpu: Option<Arc<dyn Accelerator>>,
    ) -> Result<Self> {
        dataset.require_clean()?;
        check_spaces(policy, dataset)?;
        Self::on(policy, (dataset, &dataset.unseen(seen_by(policy))), config, seed, gpu)
    }

    /// On some episodes of a clean log that suits the policy.
    pub fn on(
        policy: &dyn Policy,
        (dataset, episodes): (&Dataset, &[Episode]),
        config: &EvaluationConfig,
        seed: u64,
        gpu: Option<Arc<dyn Accelerator>>,
    ) -> Result<Self> {
        let (space, episodes) = (policy.action_space(), shuffled(episodes, seed));
        let time_limit = policy.origin().and_then(|origin| origin.time_limit);
        let baseline =
            Baseline::new(space, dataset, &episodes, time_limit).unless_seen(policy, dataset, &episodes);
        let data = baseline
            .can_evaluate
            .then(|| EvalData::new(space, (dataset, &episodes), None, time_limit, seed, gpu));
        let tasks = data.iter().flat_map(|data| data.tasks(config)).collect();
        Ok(Self { baseline, data, tasks, own_estimators: Vec::new(), evaluator: None })
    }

    /// Adds an estimator to those that every verdict has.
    #[must_use]
    pub fn with<E: Estimator>(mut self) -> Self {
        self.own_estimators.push(fit::<E>);
        self
    }

    pub fn tasks(&mut self) -> &mut [Task<Fit>] {
        &mut self.tasks
    }

    /// Does whatever work is left, and gives the answer. It may be asked again, about any policy that
    /// has no other choices and has not seen these episodes either.
    pub async fn evaluate(&mut self, policy: Arc<dyn Policy>) -> Result<Assessment> {
        self.estimate(policy).await.map(|found| found.0)
    }

    /// The same for its gain over an `other` policy.
    pub async fn against(&mut self, policy: Arc<dyn Policy>, other: Arc<dyn Policy>) -> Result<Assessment> {
        Ok(match (self.estimate(policy).await?, self.estimate(other).await?) {
            ((own, Some(estimates)), (other, Some(theirs))) => {
                paired([(&own, &estimates), (&other, &theirs)])
            }
            ((own, _), _) => Assessment { behaviour: None, ..own },
        })
    }

    async fn estimate(&mut self, policy: Arc<dyn Policy>) -> Result<(Assessment, Option<Estimates>)> {
        if let Some(data) = self.data.take() {
            let fits = Task::finish_all(std::mem::take(&mut self.tasks)).await?;
            self.evaluator = Evaluator::new(data, fits).map(|evaluator| evaluator.with(&self.own_estimators));
        }
        let (budget, mut estimates) = (&Budget::unlimited(), None);
        if let Some(evaluator) = &self.evaluator {
            estimates = Some(evaluator.estimate(policy, Purpose::Verdict, budget).await?);
        }
        Ok((self.baseline.clone().decide(&Vec::from_iter(&estimates), &[], budget).await?, estimates))
    }
}

fn seen_by(policy: &dyn Policy) -> &[u64] {
    policy.origin().map_or(&[], |origin| &origin.seen)
}

/// How many of `dataset`'s episodes `policy` was trained on.
pub fn seen_episodes(policy: &dyn Policy, dataset: &Dataset) -> usize {
    dataset.episodes.len() - dataset.unseen(seen_by(policy)).len()
}

/// Refuses a log whose observations or actions are not of the policy's kind.
pub fn check_spaces(policy: &dyn Policy, dataset: &Dataset) -> Result<()> {
    let refuse = |field: &str, problem: String| {
        Err(Error::Data(
            Place { line: None, episode: None, row: None, ..dataset.view().place(0, field) },
            format!("{problem} Judge on a log of the same process."),
        ))
    };
    let steps = dataset.obs_names.len() / dataset.features().used();
    let (logged, own) = (steps * dataset.features().own, policy.history() * policy.step_names().len());
    if logged != own {
        return refuse("obs", format!("has {}, but the policy takes {own}.", count(logged, "column")));
    }
    if dataset.actions.columns().eq(policy.action_space().columns()) {
        return Ok(());
    }
    let [logged, own] = [&dataset.actions, policy.action_space()].map(actions);
    refuse("actions", format!("the logged actions are {logged}, but the policy's are {own}."))
}
