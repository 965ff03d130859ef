//! Evaluates the policies at intervals, keeps the best, and confirms that on other episodes.

use serde::{Deserialize, Serialize};

use super::{Exam, Examiner, Score};
use crate::env::Team;
use crate::error::Result;
use crate::policy::Policy;
use crate::random::Random;
use crate::run::{Counting, Job};
use crate::state::Vault;
use crate::stats::mean;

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
    examiner: Box<dyn Examiner>,
    job: Job,
    /// The step and the updates of the latest exam.
    begun: Option<(u64, u64)>,
    /// Its team, until its score is in.
    pending: Option<Team>,
    interval: u64,
    pub best: Option<(Evaluated, Team)>,
    pub history: Vec<Evaluated>,
    /// The longest episode so far.
    pub longest: usize,
}

impl Selection {
    pub fn new(examiner: Box<dyn Examiner>, job: &Job) -> Self {
        let interval = if job.evaluation.every > 0 { job.evaluation.every } else { LEAST_INTERVAL };
        Self {
            examiner,
            job: job.clone(),
            begun: None,
            pending: None,
            interval,
            best: None,
            history: Vec::new(),
            longest: 0,
        }
    }

    /// An exam that was under way begins again. `seat` makes a team of policies.
    pub fn keep(&mut self, seat: impl Fn(Vec<Policy>) -> Team, vault: &mut Vault) -> Result<()> {
        if vault.is_reading() {
            self.collect()?;
        }
        let keep_team = |name, team: Option<&Team>, vault: &mut Vault| {
            let mut policies = team.map_or(Vec::new(), |team| team.policies.clone());
            vault.policies(name, &mut policies).map(|()| (!policies.is_empty()).then(|| seat(policies)))
        };
        let mut found = self.best.as_ref().map(|best| best.0);
        vault.value("best_score", &mut found)?;
        self.best = found.zip(keep_team("best", self.best.as_ref().map(|best| &best.1), vault)?);
        vault.value("begun", &mut self.begun)?;
        vault.value("interval", &mut self.interval)?;
        vault.value("history", &mut self.history)?;
        vault.value("longest", &mut self.longest)?;
        let pending = keep_team("pending", self.pending.as_ref(), vault)?;
        pending.filter(|_| vault.is_reading()).into_iter().for_each(|team| self.begin(team));
        Ok(())
    }

    fn begin(&mut self, team: Team) {
        // All exams have the same starts, so that luck does not choose among the policies.
        let seed = Random::new(self.job.seed, "evaluation").seed();
        self.examiner.begin(Exam { team: team.clone(), episodes: self.episodes(), seed });
        self.pending = Some(team);
    }

    fn episodes(&self) -> usize {
        self.job.evaluation.episodes.unwrap_or(1)
    }

    /// Policies that have not changed are not evaluated again.
    pub fn is_due(&self, step: u64, updates: u64, is_last: bool) -> bool {
        let (then, updates_then) = self.begun.unwrap_or_default();
        let has_waited = if self.job.evaluation.every > 0 {
            step / self.interval > then / self.interval
        } else {
            step - then >= self.interval
        };
        updates > updates_then && (has_waited || is_last)
    }

    /// A parallel exam is scored when the next begins, so that the run does not depend on how long it takes.
    pub fn examine(&mut self, step: u64, updates: u64, team: Team) -> Result<()> {
        self.collect()?;
        self.begin(team);
        self.begun = Some((step, updates));
        if self.job.evaluation.parallel == Some(true) { Ok(()) } else { self.collect() }
    }

    pub fn collect(&mut self) -> Result<()> {
        let (Some(team), Some((step, _))) = (self.pending.take(), self.begun) else { return Ok(()) };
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
            self.best = Some((found, team));
        }
        Ok(())
    }

    fn score(&mut self) -> Result<Score> {
        self.examiner.finish().inspect(|score| self.longest = self.longest.max(score.longest))
    }

    /// The best of many scores is too high, so the team that is delivered plays episodes that chose nothing.
    pub fn confirm(&mut self, team: Team) -> Result<Score> {
        let seed = Random::new(self.job.seed, "confirmation").seed();
        let least = CONFIRMING_STEPS.checked_div(self.longest).unwrap_or(0).max(LEAST_CONFIRMING);
        self.examiner.begin(Exam { team, episodes: self.episodes().max(least), seed });
        self.score()
    }
}
