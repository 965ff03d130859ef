//! Evaluation episodes, which are played in an environment of their own.

use offbeat_learn::env::{EnvSpec, Environment, EpisodeResult, PolicyMap, Rollout};
use offbeat_policy::error::{Error, Result};

pub struct EvalRequest {
    pub policy_map: PolicyMap,
    pub episodes: usize,
    pub seed: u64,
}

#[derive(Clone, Debug, Default)]
pub struct EvalResult {
    /// One for each episode, summed over the agents.
    pub returns: Vec<f64>,
    /// For each policy, the mean return of its agents in each episode that had some.
    pub by_policy: Vec<Vec<f64>>,
    pub env_steps: u64,
    pub agent_steps: u64,
    pub longest: usize,
}

impl EvalResult {
    pub fn add(&mut self, played: &EpisodeResult, policy_map: &PolicyMap) {
        self.returns.push(played.total_reward());
        self.by_policy.resize(policy_map.policies.len(), Vec::new());
        for (policy, returns) in self.by_policy.iter_mut().enumerate() {
            returns.extend(played.mean_of(policy_map.agents_of(policy)));
        }
        self.env_steps += played.steps as u64;
        self.agent_steps += played.agent_steps as u64;
        self.longest = self.longest.max(played.steps);
    }
}

impl EvalRequest {
    pub fn run(&self, env: &mut dyn Environment) -> Result<EvalResult> {
        let (mut rollout, mut score) = (Rollout::new(self.episodes, self.seed), EvalResult::default());
        while !rollout.is_done() {
            rollout
                .step_policies(env, &self.policy_map, None)?
                .iter()
                .for_each(|played| score.add(played, &self.policy_map));
        }
        Ok(score)
    }
}

/// Plays one evaluation at a time.
pub trait EvalWorker {
    /// Waits until its environment is open.
    fn env_spec(&mut self) -> Result<EnvSpec>;

    fn begin(&mut self, request: EvalRequest);

    /// Waits for the result of the evaluation that was begun last.
    fn finish(&mut self) -> Result<EvalResult>;
}

/// Plays an evaluation when its result is asked for, on the caller's thread.
pub struct LocalEvalWorker(Box<dyn Environment>, Option<EvalRequest>);

impl LocalEvalWorker {
    pub fn new(env: Box<dyn Environment>) -> Self {
        Self(env, None)
    }
}

impl EvalWorker for LocalEvalWorker {
    fn env_spec(&mut self) -> Result<EnvSpec> {
        Ok(self.0.env_spec().clone())
    }

    fn begin(&mut self, request: EvalRequest) {
        self.1 = Some(request);
    }

    fn finish(&mut self) -> Result<EvalResult> {
        self.1.take().ok_or_else(|| Error::Failed("no evaluation was begun".into()))?.run(&mut *self.0)
    }
}
