//! What is known of some episodes before any fit: the logged returns, and whether they can be judged on at all.

use offbeat_data::{Dataset, Ending, Episode, MAX_HORIZON, MIN_TEST_EPISODES, Trend};
use offbeat_policy::Policy;
use offbeat_policy::error::Result;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::Interval;
use offbeat_policy::task::Budget;

use super::estimator::Folds;
use super::experiment::ExperimentPlan;
use super::horizon::time_limit;
use super::process::ProcessFacts;
use super::reason::Reason;
use super::result::Assessment;
use super::today::{self, logger_has_changed};
use super::{sensitivity, verdict};

/// With more breaks than this per step, the episodes' returns cannot be believed.
const MAX_BREAKS: f64 = 0.05;

#[derive(Clone)]
pub struct Baseline {
    /// `cannot_tell`, until estimates show otherwise.
    assessment: Assessment,
    /// Whether estimates could.
    pub can_evaluate: bool,
    /// The share of steps at which the observation determines the action, if the whole log shows it to be too high.
    /// A part of a small log may not.
    pub determined: Option<f64>,
    trend: Option<Trend>,
    trial: ExperimentPlan,
}

impl Baseline {
    /// `space` is that of the policies, and `stated` the time limit that their own log was given.
    pub fn new(space: &ActionSpace, dataset: &Dataset, episodes: &[Episode], stated: Option<usize>) -> Self {
        let returns: Vec<_> = episodes.iter().map(|episode| dataset.view().episode_return(episode)).collect();
        let time_limit = time_limit(dataset, stated);
        let mut reasons = obstacles(dataset, episodes, time_limit);
        let can_evaluate = reasons.is_empty();
        let limit_is_known = dataset.time_limit.or(stated).is_some()
            || dataset.episodes.iter().any(|episode| episode.ending == Ending::Truncated);
        if can_evaluate
            && !limit_is_known
            && time_limit > 1
            && episodes.iter().any(|episode| episode.ending == Ending::Terminated)
        {
            reasons.push(Reason::NoTimeLimit { steps: time_limit });
        }
        let block = dataset.blocks.as_ref().map(|blocks| blocks.length);
        let process = dataset.continuing_pace().map(ProcessFacts::new);
        reasons.extend(block.filter(|_| process.is_none()).map(|steps| Reason::Blocks { steps }));
        let steps = episodes.iter().map(|episode| episode.len).sum();
        let assessment = Assessment {
            reasons,
            block,
            process,
            ..Assessment::open(Interval::of_mean(&returns), episodes.len(), steps)
        };
        Self {
            assessment,
            can_evaluate,
            determined: None,
            trend: Trend::beside(dataset.view(), &dataset.episodes, dataset.trend, episodes),
            trial: ExperimentPlan::new(dataset, space),
        }
    }

    /// Why it cannot be evaluated on, if so.
    pub fn reasons(self) -> Vec<Reason> {
        self.assessment.reasons
    }

    /// Rules an evaluation out if episodes that look new hold steps that `policy` was trained on.
    #[must_use]
    pub fn unless_seen(mut self, policy: &dyn Policy, dataset: &Dataset, episodes: &[Episode]) -> Self {
        if let Some(share) =
            policy.origin().and_then(|origin| dataset.overlap(episodes, origin.sketch.as_ref()?))
        {
            self.can_evaluate = false;
            self.assessment.reasons.insert(0, Reason::SeenSteps { share });
        }
        self
    }

    /// There are no folds unless it can be evaluated on. In a cross-fit, `judged` are those of each half's policy on
    /// the other half, and `delivered` those of the policy that learned from both.
    pub async fn decide(
        self,
        judged: Folds<'_>,
        delivered: Folds<'_>,
        budget: &Budget,
    ) -> Result<Assessment> {
        let Self { mut assessment, trend, trial, determined, .. } = self;
        let samples = || judged.iter().map(|fold| &fold.data.sample);
        if let Some(first) = samples().next() {
            let episodes = samples().map(|sample| sample.judged).sum();
            assessment
                .reasons
                .extend((episodes < assessment.episodes).then_some(Reason::Sampled { episodes }));
            if let episodes @ 1.. = first.units.len() - first.judged {
                assessment.reasons.push(Reason::Auxiliary { episodes });
            }
            if let Some(steps @ 1..) = samples().map(|sample| sample.memory.steps).max() {
                assessment.reasons.push(Reason::NotMarkov { steps, policy_steps: first.interface.earlier });
            }
            assessment.cross_fitted = !delivered.is_empty();
            if verdict::conclude(&mut assessment, judged, delivered, determined) {
                assessment.reasons.push(Reason::Trial(trial.clone().into()));
                assessment.trial = Some(trial);
            }
            sensitivity::ask(&mut assessment, judged, budget).await?;
        }
        if let Some(trend) = trend {
            let has_changed = judged.is_empty() || samples().any(logger_has_changed);
            today::compare(&mut assessment, trend, has_changed);
        }
        Ok(assessment)
    }
}

/// Why these episodes cannot be judged at all.
fn obstacles(dataset: &Dataset, episodes: &[Episode], time_limit: usize) -> Vec<Reason> {
    let (unseen, breaks) =
        (episodes.len(), dataset.chain_breaks as f64 / dataset.view().steps().len() as f64);
    let found = [
        (unseen < MIN_TEST_EPISODES, Reason::TooFewEpisodes { unseen, all: dataset.episodes.len() }),
        (time_limit > MAX_HORIZON, Reason::TooLong { steps: time_limit }),
        (dataset.endings_unknown, Reason::EndingsUnknown),
        (breaks > MAX_BREAKS, Reason::BrokenEpisodes { share: breaks }),
    ];
    let mut reasons: Vec<_> =
        found.into_iter().filter_map(|(holds, reason)| holds.then_some(reason)).collect();
    if reasons.is_empty() && dataset.reward_size(episodes) == 0.0 {
        reasons.push(Reason::ConstantReward);
    }
    reasons
}
