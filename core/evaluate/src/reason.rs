//! Why a verdict is what it is. Each reason holds its facts, and is worded only when it is shown.

use std::fmt;

use offbeat_data::{MAX_HORIZON, MIN_TEST_EPISODES, Pace};
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{count, interval, number, percent, signed};
use offbeat_policy::wording::{
    ALGO, BLOCK, COMPARE_ARMS, COMPARE_PERIODS, ENDINGS, HISTORY, HOLD, STEPS, TIME_LIMIT,
};
use serde::{Serialize, Serializer};

use super::decisions::DecisionReason;
use super::drift::Drift;
use super::experiment::ExperimentPlan;
use super::latest::Latest;
use super::limits::LimitShare;
use super::process;
use super::question::Question;
use super::trial::ComparisonReason;

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    TooFewEpisodes {
        unseen: usize,
        all: usize,
    },
    TooLong {
        steps: usize,
    },
    EndingsUnknown,
    BrokenEpisodes {
        share: f64,
    },
    ConstantReward,
    /// Episodes that look new hold steps that the policy was trained on.
    SeenSteps {
        share: f64,
    },
    DeterministicLogger {
        share: f64,
    },
    /// The share is of all steps, or of the episodes' first.
    Untried {
        share: f64,
        at_start: bool,
    },
    OutOfRange {
        share: f64,
    },
    WeightsDisagree {
        weighted: Interval,
        fitted: Interval,
    },
    Unsettled,
    Unconfirmed,
    /// An estimator gave no figure, and its note says why.
    NoFigure {
        note: String,
    },
    Diverged,
    Gain {
        methods: usize,
        least: f64,
    },
    Loss {
        methods: usize,
        least: f64,
    },
    MethodsDisagree {
        first: f64,
        second: f64,
    },
    Inconclusive {
        gain: Interval,
    },
    DeliveredUnconfirmed {
        gain: Interval,
    },
    Widened {
        by: f64,
    },
    SomeUntried {
        share: f64,
    },
    NoTimeLimit {
        steps: usize,
    },
    Blocks {
        steps: usize,
    },
    Decisions(DecisionReason),
    /// The gain in a row's mean reward, in a continuing process.
    Rate {
        gain: Interval,
        pace: Pace,
    },
    Limit(LimitShare),
    Sampled {
        episodes: usize,
    },
    /// The models were given so many earlier steps, and the policy so many.
    NotMarkov {
        steps: usize,
        policy_steps: usize,
    },
    /// So many training episodes helped to fit the models.
    Auxiliary {
        episodes: usize,
    },
    /// Returns trend, but the logger stays the same.
    Drift,
    /// Returns trend, and this is the gain over the last episodes.
    Trend {
        latest: Latest,
        gain: Interval,
    },
    NotBetterLately {
        latest: Latest,
        gain: Interval,
    },
    SeenEpisodes {
        episodes: usize,
    },
    /// The policy is the user's own.
    UnknownOrigin,
    /// Such a policy was asked at the pace of the log.
    Asked(Pace),
    SameActions,
    /// The policy that it is set against cannot be judged.
    OfOther(Box<Reason>),
    /// About the policy's action was taken at this share of the steps.
    OwnLog {
        share: f64,
    },
    /// This column holds the arms of a trial.
    TrialLog {
        column: String,
    },
    InputDrift(Drift),
    Comparison(ComparisonReason),
    Question(Box<Question>),
    Trial(Box<ExperimentPlan>),
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooFewEpisodes { unseen, all } => write!(
                out,
                "A verdict needs at least {MIN_TEST_EPISODES} episodes that training has not seen, and this \
                 log has {unseen} (of {all} in all). Log more episodes, or cut long ones into shorter blocks \
                 with {BLOCK}."
            ),
            Self::TooLong { steps } => write!(
                out,
                "Episodes run for up to {}, and at most {} can be judged. Give a lower {TIME_LIMIT}, or \
                 {BLOCK}.",
                count(*steps, "step"),
                count(MAX_HORIZON, "step")
            ),
            Self::EndingsUnknown => write!(
                out,
                "Episodes differ in length, and the log does not say whether they really ended or were cut \
                 off. The gain depends on which. Add `terminateds` or `truncateds`, or for a table give \
                 {ENDINGS}."
            ),
            Self::BrokenEpisodes { share } => write!(
                out,
                "At {} of steps the next row does not continue the episode, so the episodes' returns are \
                 unreliable. Log whole episodes in order, each with its own id.",
                percent(*share)
            ),
            Self::ConstantReward => write!(
                out,
                "Every judged step earned the same reward, and no early ending changed a total, so nothing \
                 shows what an action changes. Log episodes whose outcomes differ."
            ),
            Self::SeenSteps { share } => write!(
                out,
                "About {} of the steps are ones that the policy was trained on, cut, ordered or rewarded \
                 differently, and judging on them would overestimate it. Give only what was logged since.",
                percent(*share)
            ),
            Self::DeterministicLogger { share } => write!(
                out,
                "The observations determine the logged action at {} of steps, so the log does not show what \
                 another action would do.",
                percent(*share)
            ),
            Self::Untried { share, at_start } => write!(
                out,
                "At {} of {} the policy does something that the log hardly ever tried in that situation. Log \
                 episodes that try those actions, or train a policy that stays nearer to the log.",
                percent(*share),
                if *at_start { "first steps" } else { "steps" }
            ),
            Self::OutOfRange { share } => write!(
                out,
                "The policy would drive the process out of the logged range at {} of steps, where the log \
                 says nothing. Log episodes that go there, if that is safe.",
                percent(*share)
            ),
            Self::WeightsDisagree { weighted, fitted } => write!(
                out,
                "The logged probabilities give a gain of {}, but the fitted models give {}. Check the \
                 probabilities, and log every input that the controller acted on.",
                interval(weighted, signed),
                interval(fitted, signed)
            ),
            Self::Unsettled => write!(
                out,
                "The models of the process did not settle on these episodes. More episodes would help."
            ),
            Self::Unconfirmed => write!(
                out,
                "The models of the process show a gain, but fitted Q finds too few logged steps like the \
                 policy's to confirm it. Log episodes that act more like the policy."
            ),
            Self::NoFigure { note } => write!(out, "{note}"),
            Self::Diverged => write!(out, "Training diverged."),
            Self::Gain { methods, least } => write!(
                out,
                "{} a gain. With 95% confidence it is at least {} per episode.",
                who_finds(*methods),
                number(*least)
            ),
            Self::Loss { methods, least } => write!(
                out,
                "{} a loss. With 95% confidence it is at least {} per episode.",
                who_finds(*methods),
                number(*least)
            ),
            Self::MethodsDisagree { first, second } => write!(
                out,
                "The two methods disagree: one finds {} per episode and the other {}. The observations may \
                 leave out something that matters.",
                signed(*first),
                signed(*second)
            ),
            Self::Inconclusive { gain } => write!(
                out,
                "The log fits anything from a loss of {} to a gain of {} per episode. More episodes, or more \
                 varied actions, would narrow that.",
                number(-gain.low),
                number(gain.high)
            ),
            Self::DeliveredUnconfirmed { gain } => write!(
                out,
                "The policies from each half show a gain, but the delivered policy does not confirm it: it \
                 has {}. Try fewer {STEPS}, or another {ALGO}.",
                interval(gain, signed)
            ),
            Self::Widened { by } => write!(
                out,
                "The rest of the log has rewards far outside those of the judged episodes, so the interval \
                 was widened by {} each way.",
                number(*by)
            ),
            Self::SomeUntried { share } => write!(
                out,
                "At {} of steps the policy does something that the log hardly ever tried, and its effect \
                 there is a guess.",
                percent(*share)
            ),
            Self::NoTimeLimit { steps } => write!(
                out,
                "The log shows no time limit, so the policy is judged for at most {}, the longest episode. If \
                 episodes may run longer, give {TIME_LIMIT}.",
                count(*steps, "step")
            ),
            Self::Blocks { steps } => write!(
                out,
                "The log is unbroken, so an episode here is a block of {}.",
                count(*steps, "step")
            ),
            Self::Decisions(reason) => reason.fmt(out),
            Self::Rate { gain, pace } => out.write_str(&process::describe(*gain, *pace)),
            Self::Limit(share) if share.is_kept() => out.write_str(&share.describe()),
            Self::Limit(share) if share.budget.is_some() => write!(out, "{} A policy that is over its budget is not better, whatever it earns.", share.describe()),
            Self::Limit(share) => write!(
                out,
                "{} A policy that may break a limit more often is not better, whatever it earns.",
                share.describe()
            ),
            Self::Sampled { episodes } => write!(
                out,
                "The log is large, so the gain rests on a random sample of {}.",
                count(*episodes, "episode")
            ),
            Self::NotMarkov { steps, policy_steps } => write!(
                out,
                "What happens next seems to depend on more than the policy sees, so the models were also \
                 given the last {}.{}",
                count(*steps, "step"),
                if steps > policy_steps { advise_history(steps + 1) } else { String::new() }
            ),
            Self::Auxiliary { episodes } => write!(
                out,
                "The evaluation log alone does not cover the policy, so the models also learned from {}. The starts, \
                 the logged returns and the back-test are those of the evaluation log.",
                count(*episodes, "training episode")
            ),
            Self::Drift => out.write_str(
                "Returns change over the log, but the actions follow one rule throughout. So it is the process that \
                 drifts, and the gain is over today's behaviour too.",
            ),
            Self::Trend { latest, gain } => {
                write!(out, "Returns change over the log. Over {}, {}", last(latest), gain_over_last(gain))
            }
            Self::NotBetterLately { latest, gain } => write!(
                out,
                "It beats the log as a whole, but is not clearly better than {}. Over those {}",
                last(latest),
                gain_over_last(gain)
            ),
            Self::SeenEpisodes { episodes } => write!(
                out,
                "Left out: {} of this log that the policy was trained on.",
                count(*episodes, "episode")
            ),
            Self::UnknownOrigin => out.write_str(
                "The policy is taken to have learned nothing from this log. If it was fitted or tuned to these rows, its gain is overestimated.",
            ),
            Self::Asked(pace) => write!(out, "The policy was asked once in {}, as often as the logged actions change. If it acts more often, give {HOLD}.", pace.describe(pace.rows)),
            Self::SameActions => out.write_str("The two policies take the same actions."),
            Self::OfOther(reason) => write!(out, "The other policy cannot be judged. {reason}"),
            Self::OwnLog { share } => write!(
                out,
                "The policy itself seems to have written this log: {} of the actions are about its own. So this sets it against itself. To measure what it earned, use {COMPARE_PERIODS}.",
                percent(*share)
            ),
            Self::TrialLog { column } => write!(
                out,
                "This is the log of a trial, in which the policy itself acted. To measure what it earned, use {}.", COMPARE_ARMS.with(&[column])
            ),
            Self::InputDrift(drift) => out.write_str(&drift.describe()),
            Self::Comparison(reason) => reason.fmt(out),
            Self::Question(question) => out.write_str(&question.describe()),
            Self::Trial(plan) => out.write_str(&plan.describe()),
        }
    }
}

/// As its sentence.
impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn who_finds(methods: usize) -> String {
    match methods {
        1 => "The one method that passed its checks finds".into(),
        2 => "Both methods find".into(),
        _ => format!("All {methods} methods find"),
    }
}

fn advise_history(steps: usize) -> String {
    let history = HISTORY.with(&[steps.to_string()]);
    format!(" A policy may do better with {history}, above all if an input shows its last action.")
}

fn last(latest: &Latest) -> String {
    format!(
        "the last {}, which earned {} each",
        count(latest.episodes, "episode"),
        number(latest.behaviour.value)
    )
}

fn gain_over_last(gain: &Interval) -> String {
    format!("the gain is {}, if the logger changed and the process did not.", interval(gain, signed))
}
