//! A question about when some columns were recorded, with the gain under each answer.

use offbeat_policy::stats::Interval;
use offbeat_policy::text::{interval, list_names, signed};
use offbeat_policy::wording::OBS;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub columns: Vec<String>,
    /// Whether they were guessed to be known before the decision.
    pub are_inputs: bool,
    pub if_before: Answer,
    pub if_after: Answer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Absent if the log then cannot give one.
    pub gain: Option<Interval>,
    /// The inputs to state. There may be none.
    pub obs: Vec<String>,
}

impl Answer {
    /// The setting that gives it, ready to be pasted.
    pub fn setting(&self) -> Option<String> {
        (!self.obs.is_empty()).then(|| OBS.with(&self.obs))
    }

    pub fn describe_gain(&self) -> String {
        self.gain
            .map_or("the log shows no gain".into(), |gain| format!("the gain is {}", interval(&gain, signed)))
    }
}

impl Question {
    pub fn headline(&self) -> String {
        format!(
            "{} {} known before each decision?",
            if self.columns.len() > 1 { "Were" } else { "Was" },
            list_names(&self.columns)
        )
    }

    pub fn describe(&self) -> String {
        let [before, after] = [(&self.if_before, self.are_inputs), (&self.if_after, !self.are_inputs)].map(
            |(answer, is_guess)| {
                let step = if is_guess { "confirm that" } else { "train again" };
                format!(
                    "{}{}",
                    answer.describe_gain(),
                    answer.setting().map_or(String::new(), |setting| format!("; {step} with `{setting}`"))
                )
            },
        );
        format!("{} If so, {before}. If it was recorded afterwards, {after}.", self.headline())
    }
}
