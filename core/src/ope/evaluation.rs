//! Judges a finished policy on a log.

use std::sync::Arc;

use super::case::Case;
use super::jury::{Bench, Fit, Jury, Purpose};
use super::task::{Pace, Task};
use super::{Assessment, EvaluationConfig};
use crate::data::{Dataset, shuffled};
use crate::error::{Error, Place, Result};
use crate::nn::Device;
use crate::policy::Policy;
use crate::text::{actions, count};

/// The state machine that judges a policy. Step each of its [`Evaluation::tasks`] until it is done,
/// in any order and on any threads, and then call [`Evaluation::judge`]. The result is always the same.
pub struct Evaluation {
    case: Case,
    bench: Option<Arc<Bench>>,
    tasks: Vec<Task<Fit>>,
    jury: Option<Jury>,
}

impl Evaluation {
    /// On the episodes of `dataset` that the training of `policy` did not see.
    pub fn new(policy: &Policy, dataset: &Dataset, config: &EvaluationConfig, seed: u64) -> Result<Self> {
        Self::on(None, policy, dataset, config, seed)
    }

    /// The same, with its fits on a `gpu`.
    pub fn on(
        gpu: Option<Device>,
        policy: &Policy,
        dataset: &Dataset,
        config: &EvaluationConfig,
        seed: u64,
    ) -> Result<Self> {
        dataset.require_clean()?;
        check_spaces(policy, dataset)?;
        let (space, episodes) = (policy.action_space(), shuffled(&dataset.unseen(&policy.origin.seen), seed));
        let case = Case::new(space, dataset, &episodes, policy.origin.time_limit)
            .unless_seen(policy, dataset, &episodes);
        let bench =
            case.is_open.then(|| Bench::new(space, dataset, &episodes, case.time_limit, seed).on(gpu));
        let task = |index: usize| Some(bench.clone()?.fitting(index, |fit| fit));
        let tasks = (0..=config.models).filter_map(task).collect();
        Ok(Self { case, bench, tasks, jury: None })
    }

    pub fn tasks(&mut self) -> &mut [Task<Fit>] {
        &mut self.tasks
    }

    /// Does whatever work is left, and gives the answer. It may be asked again, about any policy that
    /// has no other choices and has not seen these episodes either.
    pub async fn judge(&mut self, policy: &Policy) -> Result<Assessment> {
        if let Some(bench) = self.bench.take() {
            let mut fits = Vec::new();
            for task in self.tasks.drain(..) {
                fits.push(task.finish().await?);
            }
            self.jury = Jury::new(bench, fits);
        }
        let (case, pace) = (self.case.clone(), &Pace::unlimited());
        Ok(match &self.jury {
            Some(jury) => case.decide(&[&jury.hear(policy, Purpose::Judge, pace).await], &[], pace).await,
            None => case.decide(&[], &[], pace).await,
        })
    }
}

/// How many of `dataset`'s episodes `policy` was trained on.
pub fn seen_episodes(policy: &Policy, dataset: &Dataset) -> usize {
    dataset.episodes.len() - dataset.unseen(&policy.origin.seen).len()
}

/// Refuses a log whose observations or actions are not of the policy's kind.
pub fn check_spaces(policy: &Policy, dataset: &Dataset) -> Result<()> {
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
