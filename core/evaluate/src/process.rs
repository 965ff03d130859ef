//! What a verdict on a continuing process holds beside the figures of any other, and its reasons.

use offbeat_data::Pace;
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{interval, number, signed};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ProcessFacts {
    /// The rows for which a decision stands, and the time from one row to the next.
    pub hold: usize,
    pub row_seconds: Option<f64>,
    /// The sum over the rows of an hour.
    pub gain_per_hour: Option<Interval>,
    #[serde(skip)]
    pub pace: Pace,
}

impl ProcessFacts {
    pub fn new(pace: Pace) -> Self {
        Self { hold: pace.rows, row_seconds: pace.seconds, gain_per_hour: None, pace }
    }
}

/// The sentences for the `gain` in a row's mean reward.
pub fn describe(gain: Interval, pace: Pace) -> String {
    let first = match gain {
        _ if gain.low > 0.0 => format!(
            "With 95% confidence it raises the mean reward of a row by at least {}.",
            number(gain.low)
        ),
        _ if gain.high < 0.0 => format!(
            "With 95% confidence it lowers the mean reward of a row by at least {}.",
            number(-gain.high)
        ),
        _ => format!(
            "The log fits anything from a loss of {} to a gain of {} in the mean reward of a row. A longer log, or more varied actions, would narrow that.",
            number(-gain.low),
            number(gain.high)
        ),
    };
    match pace.seconds {
        Some(seconds) if seconds != 3600.0 => format!(
            "{first} If the reward is a rate, such as profit per hour, so is the gain. If it is what a row's {} earned, the gain is {} an hour.",
            pace.describe(1),
            interval(&gain.times(3600.0 / seconds), signed)
        ),
        Some(_) => format!("{first} A row is an hour."),
        None => first,
    }
}
