//! Evaluates the policies at intervals, keeps the best, and confirms that on other episodes.

use offbeat_learn::env::PolicyMap;
use offbeat_policy::TrainedPolicy;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::Result;
use offbeat_policy::random::Random;
use offbeat_policy::stats::mean;
use serde::{Deserialize, Serialize};

use super::{EvalRequest, EvalResult, EvalWorker};
use crate::run::{Counting, Job};

/// Unless the job says, evaluations are this many steps apart, or twice their own steps if that is more.
const LEAST_INTERVAL: u64 = 5000;
const LEAST_CONFIRMING: usize = 20;
/// Short episodes are cheap and each says little, so they are played for about this many steps.
const CONFIRMING_STEPS: usize = 1000;

/// One evaluation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Evaluated {
    pub step: u64,
    pub mean_return: f64,
}

pub struct Selection {
    eval_worker: Box<dyn EvalWorker>,
    job: Job,
    /// The step and the updates of the latest evaluation.
    latest_request: Option<(u64, u64)>,
    /// Its policies, until its result is in.
    pending: Option<PolicyMap>,
    interval: u64,
    pub best: Option<(Evaluated, PolicyMap)>,
    pub history: Vec<Evaluated>,
    /// The longest episode so far.
    pub longest: usize,
}

impl Selection {
    pub fn new(eval_worker: Box<dyn EvalWorker>, job: &Job) -> Self {
        let interval = if job.evaluation.every > 0 { job.evaluation.every } else { LEAST_INTERVAL };
        Self {
            eval_worker,
            job: job.clone(),
            latest_request: None,
            pending: None,
            interval,
            best: None,
            history: Vec::new(),
            longest: 0,
        }
    }

    /// An evaluation that was under way begins again. `assign` maps policies to agents.
    pub fn save_or_load(
        &mut self,
        assign: impl Fn(Vec<TrainedPolicy>) -> PolicyMap,
        checkpoint: &mut Checkpoint,
    ) -> Result<()> {
        if checkpoint.is_reading() {
            self.collect()?;
        }
        let save_or_load_map = |name, policy_map: Option<&PolicyMap>, checkpoint: &mut Checkpoint| {
            let mut policies = policy_map.map_or(Vec::new(), |policy_map| policy_map.policies.clone());
            checkpoint
                .policies(name, &mut policies)
                .map(|()| (!policies.is_empty()).then(|| assign(policies)))
        };
        let mut found = self.best.as_ref().map(|best| best.0);
        checkpoint.value("best_score", &mut found)?;
        self.best = found.zip(save_or_load_map("best", self.best.as_ref().map(|best| &best.1), checkpoint)?);
        checkpoint.value("latest_request", &mut self.latest_request)?;
        checkpoint.value("interval", &mut self.interval)?;
        checkpoint.value("history", &mut self.history)?;
        checkpoint.value("longest", &mut self.longest)?;
        let pending = save_or_load_map("pending", self.pending.as_ref(), checkpoint)?;
        pending.filter(|_| checkpoint.is_reading()).into_iter().for_each(|policy_map| self.begin(policy_map));
        Ok(())
    }

    fn begin(&mut self, policy_map: PolicyMap) {
        // All evaluations have the same starts, so that chance does not choose among the policies.
        let seed = Random::new(self.job.seed, "evaluation").seed();
        self.eval_worker.begin(EvalRequest {
            policy_map: policy_map.clone(),
            episodes: self.episodes(),
            seed,
        });
        self.pending = Some(policy_map);
    }

    fn episodes(&self) -> usize {
        self.job.evaluation.episodes.unwrap_or(1)
    }

    /// Policies that have not changed are not evaluated again.
    pub fn is_due(&self, step: u64, updates: u64, is_last: bool) -> bool {
        let (then, updates_then) = self.latest_request.unwrap_or_default();
        let has_waited = if self.job.evaluation.every > 0 {
            step / self.interval > then / self.interval
        } else {
            step - then >= self.interval
        };
        updates > updates_then && (has_waited || is_last)
    }

    /// A parallel evaluation is scored when the next begins, so that the run does not depend on how long it takes.
    pub fn evaluate(&mut self, step: u64, updates: u64, policy_map: PolicyMap) -> Result<()> {
        self.collect()?;
        self.begin(policy_map);
        self.latest_request = Some((step, updates));
        if self.job.evaluation.parallel == Some(true) { Ok(()) } else { self.collect() }
    }

    pub fn collect(&mut self) -> Result<()> {
        let (Some(policy_map), Some((step, _))) = (self.pending.take(), self.latest_request) else {
            return Ok(());
        };
        let score = self.score()?;
        if self.job.evaluation.every == 0 {
            let steps = if self.job.agents.count_steps_by == Counting::AgentSteps {
                score.agent_steps
            } else {
                score.env_steps
            };
            self.interval = LEAST_INTERVAL.max(2 * steps);
        }
        let found = Evaluated { step, mean_return: mean(&score.returns) };
        self.history.push(found);
        if self.job.evaluation.keep_best == Some(true)
            && self.best.as_ref().is_none_or(|(best, _)| found.mean_return >= best.mean_return)
        {
            self.best = Some((found, policy_map));
        }
        Ok(())
    }

    fn score(&mut self) -> Result<EvalResult> {
        self.eval_worker.finish().inspect(|score| self.longest = self.longest.max(score.longest))
    }

    /// The best of many scores is too high, so the policies that are delivered play episodes that chose nothing.
    pub fn confirm(&mut self, policy_map: PolicyMap) -> Result<EvalResult> {
        let seed = Random::new(self.job.seed, "confirmation").seed();
        let least = CONFIRMING_STEPS.checked_div(self.longest).unwrap_or(0).max(LEAST_CONFIRMING);
        self.eval_worker.begin(EvalRequest { policy_map, episodes: self.episodes().max(least), seed });
        self.score()
    }
}
