//! The gain in the user's own unit, over a period or a campaign.

use offbeat_data::Period;
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{number, signed};
use offbeat_policy::wording::UNIT;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Worth {
    pub unit: String,
    pub per: String,
    pub gain: Interval,
    #[serde(skip)]
    period: Period,
}

impl Worth {
    /// The `gain` is per decision, per episode, or in the mean reward of a row.
    pub fn new(period: Period, gain: Interval) -> Self {
        Self { unit: period.unit.clone(), per: period.name.clone(), gain: gain.times(period.factor), period }
    }

    pub fn describe(&self) -> String {
        let Self { unit, per, gain, period } = self;
        let unit = if unit.is_empty() { String::new() } else { format!(" {unit}") };
        let text = format!(
            "{}{unit} per {per}, with a 95% interval from {} to {}.",
            signed(gain.value),
            signed(gain.low),
            signed(gain.high)
        );
        let rate = UNIT.with(&[format!("{}/h", if self.unit.is_empty() { "EUR" } else { &self.unit })]);
        match period.adds_rows {
            true => format!(
                "{text} That adds up {} rows. If the reward is a rate, say so, as in {rate}.",
                number(period.factor)
            ),
            false => text,
        }
    }
}
