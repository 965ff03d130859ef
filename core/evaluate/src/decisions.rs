//! What a verdict on single decisions holds beside the figures of any other, and its reasons.

use std::fmt;

use offbeat_data::{Dataset, MIN_TEST_EPISODES};
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{count, interval, number, percent, signed};
use offbeat_policy::wording::{IGNORE, PROPENSITY};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DecisionFacts {
    /// Its column or its formula.
    pub reward: String,
    pub clusters: Option<Clusters>,
    /// Whether the scores rest on the logger's own probabilities, and not on fitted ones.
    pub logged_probabilities: bool,
    /// The share of rows at which the log never tried the policy's action, so that they count as they were logged.
    pub untried: f64,
    /// Present for a clear gain or loss, unless the probabilities were logged.
    pub robustness: Option<Robustness>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Clusters {
    pub column: String,
    pub count: usize,
}

/// How strong a cause that the log lacks must be to remove a gain.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Robustness {
    /// Of the variance that the inputs leave, in both the action and the reward.
    pub share: f64,
    /// The input that explains most of both, with the geometric mean of its two shares.
    pub strongest: Option<(String, f64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DecisionReason {
    Gain {
        reward: String,
        least: f64,
    },
    Loss {
        reward: String,
        least: f64,
    },
    Inconclusive {
        reward: String,
        gain: Interval,
    },
    TooFew {
        unseen: usize,
        all: usize,
    },
    TooFewClusters(Clusters),
    ConstantReward {
        reward: String,
    },
    Determined {
        share: f64,
    },
    /// The policy's action was never tried at so many rows.
    Untried {
        rows: usize,
        share: f64,
    },
    /// At so many rows the policy keeps the logger's action, since no other was tried.
    Kept {
        rows: usize,
        share: f64,
    },
    /// The logged probabilities do not fit. They may say more of the actions than the inputs do.
    Misfit {
        say_more: bool,
    },
    Recent {
        rows: usize,
        whole: Interval,
    },
    Unlogged {
        reward: String,
        is_gain: bool,
        robustness: Robustness,
    },
    Seen {
        rows: usize,
    },
}

impl DecisionFacts {
    /// As they are before any fit.
    pub fn new(dataset: &Dataset) -> Self {
        let reward = dataset.table_recipe().map_or("reward", |recipe| recipe.reward.trim_start_matches('+'));
        Self {
            reward: reward.into(),
            clusters: None,
            logged_probabilities: false,
            untried: 0.0,
            robustness: None,
        }
    }
}

/// With a decimal where a whole percentage would say too little.
fn small_percent(share: f64) -> String {
    if share < 0.095 { format!("{:.1}%", (100.0 * share).max(0.1)) } else { percent(share) }
}

impl fmt::Display for DecisionReason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gain { reward, least } => {
                write!(
                    out,
                    "With 95% confidence it raises {reward} by at least {} per decision.",
                    number(*least)
                )
            }
            Self::Loss { reward, least } => {
                write!(
                    out,
                    "With 95% confidence it lowers {reward} by at least {} per decision.",
                    number(*least)
                )
            }
            Self::Inconclusive { reward, gain } => write!(
                out,
                "The log fits anything from a loss of {} to a gain of {} in {reward} per decision. More decisions, or \
                 more varied ones, would narrow that.",
                number(-gain.low),
                number(gain.high)
            ),
            Self::TooFew { unseen, all } => write!(
                out,
                "A verdict needs at least {MIN_TEST_EPISODES} decisions that training has not seen, and this log has \
                 {unseen} (of {all} in all). Log more."
            ),
            Self::TooFewClusters(Clusters { column, count }) => write!(
                out,
                "A verdict needs at least {MIN_TEST_EPISODES} clusters, and {column:?} has {count}. Log more of them."
            ),
            Self::ConstantReward { reward } => write!(
                out,
                "Every decision has the same {reward}, so nothing shows what an action changes. Log decisions whose \
                 outcomes differ."
            ),
            Self::Determined { share } => write!(
                out,
                "What was known determines the logged action at {} of decisions, so the log does not show what another \
                 action would do.",
                percent(*share)
            ),
            Self::Untried { rows, share } => write!(
                out,
                "For {} ({}) the log never tried the policy's action in such a situation. The gain is that of keeping \
                 today's behaviour for those, and following the policy for the rest.",
                count(*rows, "decision"),
                percent(*share)
            ),
            Self::Kept { rows, share } => write!(
                out,
                "For {} ({}) the log tried only one action in such a situation, and the policy keeps it.",
                count(*rows, "decision"),
                percent(*share)
            ),
            Self::Misfit { say_more: false } => write!(
                out,
                "The logged probabilities do not fit how often each action was taken, so fitted ones were used. Check \
                 the column of {PROPENSITY}."
            ),
            Self::Misfit { say_more: true } => write!(
                out,
                "By its probabilities, the logger all but ruled actions out for reasons that the table lacks, so no \
                 estimate can be trusted. Add what it went by, or if the probabilities are wrong, leave them out with \
                 {IGNORE}."
            ),
            Self::Recent { rows, whole } => write!(
                out,
                "The gain changes over the log, so the verdict is against recent practice: the last {}. Over the whole \
                 log it is {}.",
                count(*rows, "decision"),
                interval(whole, signed)
            ),
            Self::Unlogged { reward, is_gain, robustness: Robustness { share, strongest } } => write!(
                out,
                "To remove this {}, a cause that the table lacks would have to explain {} of what the inputs leave \
                 unexplained in both the action and {reward}{}.",
                if *is_gain { "gain" } else { "loss" },
                small_percent(*share),
                strongest.as_ref().map_or(String::new(), |(name, share)| {
                    format!("; the strongest input, {name:?}, explains {}", small_percent(*share))
                })
            ),
            Self::Seen { rows } => {
                write!(
                    out,
                    "Left out: {} of this log that the policy was trained on.",
                    count(*rows, "decision")
                )
            }
        }
    }
}
