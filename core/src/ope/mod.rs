//! Off-policy evaluation: how much more reward per episode would a policy earn than the log did?
//!
//! `docs/verdict.md` gives the method and its limits.

mod behaviour;
mod cross_check;
pub mod explain;
mod features;
mod fit;
mod horizon;
pub mod importance;
mod latest;
mod linear;
mod model;
mod result;
mod sample;
mod task;
mod verdict;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Ending, Episode, MIN_TEST_EPISODES, Shape, Trend, shuffled};
use crate::error::{Error, Place, Result, require};
use crate::nn::{Device, Head};
use crate::policy::Policy;
pub use crate::policy::Verdict;
use crate::random::Random;
use crate::stats::Interval;
use crate::text::{actions, count, percent};
pub use latest::Latest;
pub use model::Outcome as ModelOutcome;
pub use result::{Assessment, Estimator};
use sample::Sample;
pub use task::Task;
use verdict::Evidence;

/// The longest episode that can be judged.
const MAX_HORIZON: usize = 20_000;
/// With more breaks than this per step, the episodes' returns cannot be believed.
const MAX_BREAKS: f64 = 0.05;

/// The `[evaluation]` table of a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EvaluationConfig {
    /// Whether to judge the policy. If not, no episode is held out.
    pub enabled: bool,
    /// The share of episodes to hold out, from 0.05 to 0.9. Higher judges more sharply and teaches less.
    pub test_share: f64,
    /// How many models of the process to fit, from 5 to 100. Higher narrows the interval a little.
    pub models: usize,
}

impl Default for EvaluationConfig {
    fn default() -> Self {
        Self { enabled: true, test_share: 0.3, models: 8 }
    }
}

impl EvaluationConfig {
    pub(crate) fn validate(&self) -> Result<()> {
        require(
            (0.05..=0.9).contains(&self.test_share),
            "evaluation.test_share",
            "must be from 0.05 to 0.9.",
        )?;
        require((5..=100).contains(&self.models), "evaluation.models", "must be from 5 to 100.")
    }
}

/// What a task gives.
enum Part {
    Model(model::Outcome),
    Rest(Box<Evidence>),
}

/// The state machine that judges a policy. Step each of its [`Evaluation::tasks`] until it is done,
/// in any order and on any threads, and then [`Evaluation::finish`]. The result is always the same.
pub struct Evaluation {
    /// `cannot_tell`, until the tasks show otherwise.
    assessment: Assessment,
    sample: Option<Arc<Sample>>,
    tasks: Vec<Task>,
    trend: Option<Trend>,
}

impl Evaluation {
    /// Judges `policy` on the episodes of `dataset` that its training did not see.
    pub fn new(
        policy: &Policy,
        dataset: &Dataset,
        config: &EvaluationConfig,
        seed: u64,
        device: &Device,
    ) -> Result<Self> {
        dataset.require_clean()?;
        check_spaces(policy, dataset)?;
        let mut episodes = shuffled(&dataset.episodes, seed);
        episodes.retain(|episode| policy.origin.seen.binary_search(&episode.identity).is_err());
        let returns: Vec<_> = episodes.iter().map(|episode| dataset.view().episode_return(episode)).collect();
        let longest = dataset.episodes.iter().map(|episode| episode.len).max().unwrap_or(0);
        let time_limit = dataset.time_limit.or(policy.origin.time_limit).unwrap_or(0).max(longest);
        let assessment = Assessment {
            verdict: Verdict::CannotTell,
            reasons: obstacles(dataset, &episodes, time_limit),
            behaviour: Interval::of_mean(&returns),
            policy: None,
            gain: None,
            gain_per_step: None,
            episodes: episodes.len(),
            steps: episodes.iter().map(|episode| episode.len).sum(),
            estimators: Vec::new(),
            latest: None,
            explanation: None,
        };
        let trend = Trend::of(dataset.view(), &dataset.episodes);
        let mut evaluation = Self { assessment, sample: None, tasks: Vec::new(), trend };
        if evaluation.assessment.reasons.is_empty() {
            let limit_is_known = dataset.time_limit.or(policy.origin.time_limit).is_some()
                || dataset.episodes.iter().any(|episode| episode.ending == Ending::Truncated);
            if !limit_is_known
                && longest > 1
                && episodes.iter().any(|episode| episode.ending == Ending::Terminated)
            {
                evaluation.assessment.reasons.push(format!(
                    "The log shows no time limit, so the policy is judged for at most {}, the longest episode. If episodes may run longer, give --time-limit.",
                    count(longest, "step")
                ));
            }
            evaluation.start(
                Sample::new(policy, dataset, &episodes, time_limit, seed, device.clone()),
                config.models,
                seed,
            );
        }
        Ok(evaluation)
    }

    fn start(&mut self, sample: Sample, models: usize, seed: u64) {
        let reasons = &mut self.assessment.reasons;
        if (!sample.has_endings() || sample.rewards[0] == 0.0)
            && sample.rewards.iter().all(|reward| *reward == sample.rewards[0])
        {
            reasons.insert(0, "Every judged step earned the same reward, and no early ending changed a total, so nothing shows what an action changes. Log episodes whose outcomes differ.".into());
            return;
        }
        if sample.units.len() < self.assessment.episodes {
            reasons.push(format!(
                "The log is large, so the gain rests on a random sample of {}.",
                count(sample.units.len(), "episode")
            ));
        }
        let (targets, sample) = (Arc::new(model::Targets::new(&sample)), Arc::new(sample));
        let shared = Arc::clone(&sample);
        self.tasks.push(Task::new(
            behaviour::UPDATES + features::UPDATES + sample.rows() / 16,
            |pace| async move {
                let (sample, random) = (&*shared, &mut Random::new(seed, "evaluation"));
                let coverage = behaviour::coverage(sample, random, &pace).await?;
                let linear = linear::run(sample, random, &pace)
                    .await?
                    .filter(|outcome| verdict::has_settled(sample, outcome));
                let cross_check = cross_check::run(sample, &coverage, linear.as_ref(), &pace).await;
                let explanation = explain::run(sample, &coverage, random, &pace).await;
                Ok(Part::Rest(Box::new(Evidence { coverage, linear, cross_check, explanation })))
            },
        ));
        for member in 0..models {
            let (sample, targets, random) =
                (Arc::clone(&sample), Arc::clone(&targets), Random::new(seed, &format!("model {member}")));
            self.tasks.push(Task::new(model::EXPECTED_WORK, |pace| async move {
                model::run(&sample, &targets, random, &pace).await.map(Part::Model)
            }));
        }
        self.sample = Some(sample);
    }

    pub fn tasks(&mut self) -> &mut [Task] {
        &mut self.tasks
    }

    /// For a caller without threads: steps the first unfinished task, and says whether all are done.
    pub async fn step(&mut self, budget: u64) -> bool {
        if let Some(task) = self.tasks.iter_mut().find(|task| !task.is_done()) {
            task.step(budget).await;
        }
        self.tasks.iter().all(Task::is_done)
    }

    /// The share that is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.tasks.iter().map(Task::progress).sum::<f64>() / self.tasks.len().max(1) as f64
    }

    /// About the most bytes and multiplications that it takes to judge a policy of so many `weights`
    /// on `steps` of a log.
    pub(crate) fn cost(config: &EvaluationConfig, steps: usize, log: &Shape, weights: f64) -> (f64, f64) {
        if !config.enabled {
            return (0.0, 0.0);
        }
        let rows = steps.min(sample::MAX_ROWS).min(sample::MAX_CELLS / log.obs_dim.max(1)) as f64;
        let [first, second] = fit::HIDDEN.map(|width| width as f64);
        let own = first * (second + (3 * log.obs_dim + log.outputs) as f64);
        let fitting = (model::EXPECTED_WORK * fit::BATCH) as f64 * 3.0 * own;
        let playing = rows.max(model::ROLLOUT_STEPS as f64) * (weights + 8.0 * own);
        (rows * (16.0 * log.obs_dim as f64 + 200.0), (config.models + 1) as f64 * (fitting + playing))
    }

    /// Does whatever work is left, and gives the answer.
    pub async fn finish(self) -> Result<Assessment> {
        let (mut members, mut evidence) = (Vec::new(), None);
        for mut task in self.tasks {
            task.step(u64::MAX).await;
            match task.result.transpose()? {
                Some(Part::Model(outcome)) => members.push(outcome),
                Some(Part::Rest(rest)) => evidence = Some(*rest),
                None => {}
            }
        }
        let mut assessment = match self.sample.zip(evidence) {
            Some((sample, evidence)) => verdict::conclude(self.assessment, &sample, &members, evidence),
            None => self.assessment,
        };
        self.trend.into_iter().for_each(|trend| latest::compare(&mut assessment, trend));
        Ok(assessment)
    }
}

/// How many of `dataset`'s episodes `policy` was trained on.
pub fn seen_episodes(policy: &Policy, dataset: &Dataset) -> usize {
    dataset
        .episodes
        .iter()
        .filter(|episode| policy.origin.seen.binary_search(&episode.identity).is_ok())
        .count()
}

/// Refuses a log whose observations or actions are not of the policy's kind.
pub fn check_spaces(policy: &Policy, dataset: &Dataset) -> Result<()> {
    let refuse = |field: &str, problem: String| {
        Err(Error::Data(
            Place { line: None, row: None, ..dataset.view().place(0, field) },
            format!("{problem} Judge on a log of the same process."),
        ))
    };
    if dataset.obs_names.len() != policy.obs_names().len() {
        return refuse(
            "obs",
            format!(
                "has {}, but the policy takes {}.",
                count(dataset.obs_names.len(), "column"),
                policy.obs_names().len()
            ),
        );
    }
    match (Head::of(&dataset.actions), Head::of(policy.action_space())) {
        (Head::Categorical(_), Head::Categorical(_)) => Ok(()),
        (logged, own) if logged == own => Ok(()),
        _ => refuse(
            "actions",
            format!(
                "the logged actions are {}, but the policy's are {}.",
                actions(&dataset.actions),
                actions(policy.action_space())
            ),
        ),
    }
}

/// Why these episodes cannot be judged at all.
fn obstacles(dataset: &Dataset, episodes: &[Episode], time_limit: usize) -> Vec<String> {
    let mut reasons = Vec::new();
    if episodes.len() < MIN_TEST_EPISODES {
        reasons.push(format!(
            "A verdict needs at least {MIN_TEST_EPISODES} episodes that training has not seen, and this log has {} (of {} in all). \
             Give a separate log to judge on, or train on {} episodes or more so that some can be held out.",
            episodes.len(),
            dataset.episodes.len(),
            2 * MIN_TEST_EPISODES
        ));
    }
    if time_limit > MAX_HORIZON {
        reasons.push(format!(
            "Episodes run for up to {}, and at most {} can be judged. Log shorter episodes.",
            count(time_limit, "step"),
            count(MAX_HORIZON, "step")
        ));
    }
    if dataset.endings_unknown {
        reasons.push("Episodes differ in length, and the log does not say whether they really ended or were cut off. The gain depends on which. Add `terminateds` or `truncateds`.".into());
    }
    let breaks = dataset.chain_breaks as f64 / dataset.view().steps().len() as f64;
    if breaks > MAX_BREAKS {
        reasons.push(format!("At {} of steps the next row does not continue the episode, so the episodes' returns are unreliable. Log whole episodes in order, each with its own id.", percent(breaks)));
    }
    reasons
}
