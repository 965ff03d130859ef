//! Evaluation episodes, which are played in an environment of their own.

use crate::env::{Environment, Played, Rollout, Roster, Team};
use crate::error::{Error, Result};

pub struct Exam {
    pub team: Team,
    pub episodes: usize,
    pub seed: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Score {
    /// One for each episode, summed over the agents.
    pub returns: Vec<f64>,
    /// For each policy, the mean return of its agents in each episode that had some.
    pub by_policy: Vec<Vec<f64>>,
    pub env_steps: u64,
    pub agent_steps: u64,
    pub longest: usize,
}

impl Score {
    pub fn add(&mut self, played: &Played, team: &Team) {
        self.returns.push(played.total_reward());
        self.by_policy.resize(team.policies.len(), Vec::new());
        for (policy, returns) in self.by_policy.iter_mut().enumerate() {
            returns.extend(played.mean_of(team.agents_of(policy)));
        }
        self.env_steps += played.steps as u64;
        self.agent_steps += played.agent_steps as u64;
        self.longest = self.longest.max(played.steps);
    }
}

impl Exam {
    pub fn sit(&self, env: &mut dyn Environment) -> Result<Score> {
        let (mut rollout, mut score) = (Rollout::new(self.episodes, self.seed), Score::default());
        while !rollout.is_done() {
            rollout.step_team(env, &self.team, None)?.iter().for_each(|played| score.add(played, &self.team));
        }
        Ok(score)
    }
}

/// Holds one exam at a time.
pub trait Examiner {
    /// Waits until its environment is open.
    fn roster(&mut self) -> Result<Roster>;

    fn begin(&mut self, exam: Exam);

    /// Waits for the score of the exam that was begun last.
    fn finish(&mut self) -> Result<Score>;
}

/// Plays an exam when its score is asked for, on the caller's thread.
pub struct InTurn(Box<dyn Environment>, Option<Exam>);

impl InTurn {
    pub fn new(env: Box<dyn Environment>) -> Self {
        Self(env, None)
    }
}

impl Examiner for InTurn {
    fn roster(&mut self) -> Result<Roster> {
        Ok(self.0.roster().clone())
    }

    fn begin(&mut self, exam: Exam) {
        self.1 = Some(exam);
    }

    fn finish(&mut self) -> Result<Score> {
        self.1.take().ok_or_else(|| Error::Failed("no evaluation was begun".into()))?.sit(&mut *self.0)
    }
}
