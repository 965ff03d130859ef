//! The question about some episodes, from what is known without any fit to the verdict.

use super::horizon::time_limit;
use super::methods::{self, Folds};
use super::result::Assessment;
use super::{TrialPlan, Verdict, latest, questions, verdict};
use offbeat_data::{Dataset, Ending, Episode, MAX_HORIZON, MIN_TEST_EPISODES, Trend};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::Interval;
use offbeat_policy::task::Budget;
use offbeat_policy::text::{count, percent};
use offbeat_policy::wording::{BLOCK, ENDINGS, HISTORY, TIME_LIMIT};

/// With more breaks than this per step, the episodes' returns cannot be believed.
const MAX_BREAKS: f64 = 0.05;

#[derive(Clone)]
pub struct Baseline {
    /// `cannot_tell`, until hearings show otherwise.
    assessment: Assessment,
    /// Whether hearings could.
    pub can_evaluate: bool,

    trend: Option<Trend>,
    trial: TrialPlan,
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
            reasons.push(format!(
                "The log shows no time limit, so the policy is judged for at most {}, the longest episode. If episodes may run longer, give {TIME_LIMIT}.",
                count(time_limit, "step")
            ));
        }
        let block = dataset.blocks.as_ref().map(|blocks| blocks.length);
        reasons.extend(block.map(|length| {
            format!("The log is unbroken, so an episode here is a block of {}.", count(length, "step"))
        }));
        if time_limit == 1 && dataset.view().naming.recipe.is_some() {
            reasons.push("Each row stands alone, so an episode here is one decision.".into());
        }
        let assessment = Assessment {
            verdict: Verdict::CannotTell,
            reasons,
            behaviour: Interval::of_mean(&returns),
            policy: None,
            gain: None,
            gain_per_step: None,
            episodes: episodes.len(),
            steps: episodes.iter().map(|episode| episode.len).sum(),
            block,
            cross_fitted: false,
            estimators: Vec::new(),
            questions: Vec::new(),
            latest: None,
            trial: None,
            explanation: None,
        };
        Self {
            assessment,
            can_evaluate,
            trend: Trend::beside(dataset, episodes),
            trial: TrialPlan::new(dataset, space),
        }
    }

    /// Of a case that is not open: why.
    pub fn reasons(self) -> Vec<String> {
        self.assessment.reasons
    }

    /// Closes the case if episodes that look new hold steps that `policy` was trained on.
    #[must_use]
    pub fn unless_seen(mut self, policy: &TrainedPolicy, dataset: &Dataset, episodes: &[Episode]) -> Self {
        if let Some(share) =
            policy.origin.sketch.as_ref().and_then(|sketch| dataset.overlap(episodes, sketch))
        {
            self.can_evaluate = false;
            self.assessment.reasons.insert(0, format!(
                "About {} of the steps are ones that the policy was trained on, cut, ordered or rewarded differently, and judging on them would flatter it. Give only what was logged since.",
                percent(share)
            ));
        }
        self
    }

    /// A case that is not open has no hearings. In a cross-fit, `judged` are those of each half's
    /// policy on the other half, and `delivered` those of the policy that learned from both.
    pub async fn decide(self, judged: Folds<'_>, delivered: Folds<'_>, budget: &Budget) -> Assessment {
        let Self { mut assessment, trend, trial, .. } = self;
        if !judged.is_empty() {
            if methods::episodes(judged) < assessment.episodes {
                assessment.reasons.push(format!(
                    "The log is large, so the gain rests on a random sample of {}.",
                    count(methods::episodes(judged), "episode")
                ));
            }
            let earlier = judged[0].data.sample.interface.earlier;
            if let Some(steps @ 1..) = judged.iter().map(|estimates| estimates.data.sample.memory.steps).max()
            {
                let advice = format!(
                    " A policy may do better with {}, above all if an input shows its last action.",
                    HISTORY.with(&[(steps + 1).to_string()])
                );
                assessment.reasons.push(format!("What happens next seems to depend on more than the policy sees, so the models were also given the last {}.{}", count(steps, "step"), if steps > earlier { &advice } else { "" }));
            }
            assessment.cross_fitted = !delivered.is_empty();
            if verdict::conclude(&mut assessment, judged, delivered, budget).await {
                assessment.reasons.push(trial.describe());
                assessment.trial = Some(trial);
            }
            questions::ask(&mut assessment, judged, budget).await;
        }
        trend.into_iter().for_each(|trend| latest::compare(&mut assessment, trend));
        assessment
    }
}

/// Why these episodes cannot be judged at all.
fn obstacles(dataset: &Dataset, episodes: &[Episode], time_limit: usize) -> Vec<String> {
    let mut reasons = Vec::new();
    if episodes.len() < MIN_TEST_EPISODES {
        reasons.push(format!(
            "A verdict needs at least {MIN_TEST_EPISODES} episodes that training has not seen, and this log has {} (of {} in all). \
             Log more episodes, or cut long ones into shorter blocks with {BLOCK}.",
            episodes.len(),
            dataset.episodes.len()
        ));
    }
    if time_limit > MAX_HORIZON {
        reasons.push(format!(
            "Episodes run for up to {}, and at most {} can be judged. Give a lower {TIME_LIMIT}, or {BLOCK}.",
            count(time_limit, "step"),
            count(MAX_HORIZON, "step")
        ));
    }
    if dataset.endings_unknown {
        reasons.push(format!("Episodes differ in length, and the log does not say whether they really ended or were cut off. The gain depends on which. Add `terminateds` or `truncateds`, or for a table give {ENDINGS}."));
    }
    let breaks = dataset.chain_breaks as f64 / dataset.view().steps().len() as f64;
    if breaks > MAX_BREAKS {
        reasons.push(format!("At {} of steps the next row does not continue the episode, so the episodes' returns are unreliable. Log whole episodes in order, each with its own id.", percent(breaks)));
    }
    if reasons.is_empty() && dataset.reward_size(episodes) == 0.0 {
        reasons.push("Every judged step earned the same reward, and no early ending changed a total, so nothing shows what an action changes. Log episodes whose outcomes differ.".into());
    }
    reasons
}
