//! Judges a finished policy on a log.

use std::sync::Arc;

use super::baseline::Baseline;
use super::evaluator::{EvalData, Evaluator, Fit, Purpose};
use super::{Assessment, EvaluationConfig};
use offbeat_data::{Dataset, shuffled};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::kernel::fit::Accelerator;
use offbeat_policy::task::{Budget, Task};
use offbeat_policy::text::{actions, count};

/// The state machine that judges a policy. Step each of its [`Evaluation::tasks`] until it is done,
/// in any order and on any threads, and then call [`Evaluation::judge`]. The result is always the same.
pub struct Evaluation {
    baseline: Baseline,
    data: Option<Arc<EvalData>>,
    tasks: Vec<Task<Fit>>,
    evaluator: Option<Evaluator>,
}

impl Evaluation {
    /// On the episodes of `dataset` that the training of `policy` did not see.
    pub fn new(
        policy: &TrainedPolicy,
        dataset: &Dataset,
        config: &EvaluationConfig,
        seed: u64,
    ) -> Result<Self> {
        Self::on(None, policy, dataset, config, seed)
    }

    /// The same, with its fits on a `gpu`.
    pub fn on(
        gpu: Option<Arc<dyn Accelerator>>,
        policy: &TrainedPolicy,
        dataset: &Dataset,
        config: &EvaluationConfig,
        seed: u64,
    ) -> Result<Self> {
        dataset.require_clean()?;
        check_spaces(policy, dataset)?;
        let (space, episodes) = (policy.action_space(), shuffled(&dataset.unseen(&policy.origin.seen), seed));
        let baseline = Baseline::new(space, dataset, &episodes, policy.origin.time_limit)
            .unless_seen(policy, dataset, &episodes);
        let data = baseline
            .can_evaluate
            .then(|| EvalData::new(space, dataset, &episodes, policy.origin.time_limit, seed, gpu));
        let task = |index: usize| Some(data.clone()?.fitting(index, |fit| fit));
        let tasks = (0..=config.models).filter_map(task).collect();
        Ok(Self { baseline, data, tasks, evaluator: None })
    }

    pub fn tasks(&mut self) -> &mut [Task<Fit>] {
        &mut self.tasks
    }

    /// Does whatever work is left, and gives the answer. It may be asked again, about any policy that
    /// has no other choices and has not seen these episodes either.
    pub async fn judge(&mut self, policy: &TrainedPolicy) -> Result<Assessment> {
        if let Some(data) = self.data.take() {
            let mut fits = Vec::new();
            for task in self.tasks.drain(..) {
                fits.push(task.finish().await?);
            }
            self.evaluator = Evaluator::new(data, fits);
        }
        let (baseline, budget) = (self.baseline.clone(), &Budget::unlimited());
        Ok(match &self.evaluator {
            Some(evaluator) => {
                baseline
                    .decide(&[&evaluator.estimate(policy, Purpose::Judge, budget).await], &[], budget)
                    .await
            }
            None => baseline.decide(&[], &[], budget).await,
        })
    }
}

/// How many of `dataset`'s episodes `policy` was trained on.
pub fn seen_episodes(policy: &TrainedPolicy, dataset: &Dataset) -> usize {
    dataset.episodes.len() - dataset.unseen(&policy.origin.seen).len()
}

/// Refuses a log whose observations or actions are not of the policy's kind.
pub fn check_spaces(policy: &TrainedPolicy, dataset: &Dataset) -> Result<()> {
    let refuse = |field: &str, problem: String| {
        Err(Error::Data(
            Place { line: None, episode: None, row: None, ..dataset.view().place(0, field) },
            format!("{problem} Judge on a log of the same process."),
        ))
    };
    let steps = dataset.obs_names.len() / dataset.features().used();
    let (logged, own) = (steps * dataset.features().own, policy.interface.obs_names.len());
    if logged != own {
        return refuse("obs", format!("has {}, but the policy takes {own}.", count(logged, "column")));
    }
    if dataset.actions.columns().eq(policy.action_space().columns()) {
        return Ok(());
    }
    let [logged, own] = [&dataset.actions, policy.action_space()].map(actions);
    refuse("actions", format!("the logged actions are {logged}, but the policy's are {own}."))
}
