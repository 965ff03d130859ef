//! What judging a policy can find. The policy's file keeps it.

use serde::{Deserialize, Serialize};

use super::TrainedPolicy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    Worse,
    NoClearDifference,
    CannotTell,
}

/// What a policy's run found beside the verdict, for a trial and for later logs to be set against.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Promise {
    /// The gain and the ends of its interval: per decision, per episode, or per row of a continuing process.
    pub gain: Option<[f64; 3]>,
    /// The share of its log's steps at which about its action was taken.
    pub agreement: f64,
    /// The column whose rows were decided together.
    pub cluster: Option<String>,
    /// The units in the trial that was proposed, and on a process the rows in each.
    pub trial_size: Option<usize>,
    pub block_rows: Option<usize>,
}

impl Verdict {
    /// The verdict in plain words.
    pub fn headline(self) -> &'static str {
        match self {
            Self::Better => "The policy is better than the logged behaviour",
            Self::Worse => "The policy is worse than the logged behaviour",
            Self::NoClearDifference => "No clear difference from the logged behaviour",
            Self::CannotTell => "This log cannot tell whether the policy is better",
        }
    }
}

impl TrainedPolicy {
    #[doc(hidden)]
    pub fn was_judged(&self) -> bool {
        self.origin.verdict.is_some()
    }

    /// What whoever acts on this policy should know, unless its run found it better than the log.
    #[doc(hidden)]
    pub fn caution(&self) -> Option<String> {
        let found = match self.origin.verdict {
            Some(Verdict::Better) => return None,
            Some(verdict) => verdict.headline(),
            None if self.origin.online.is_some() => {
                return Some("The policy was trained in a simulator, and no log has judged it.".into());
            }
            None => "The policy was not judged when it was trained",
        };
        Some(format!(
            "{found}. Until a log shows a gain, keep the current behaviour or take its actions as advice."
        ))
    }
}
