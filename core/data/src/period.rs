//! What a gain is counted in and added up over, when it is put to a manager.

use offbeat_policy::dates::DAY;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::text::number;

use super::dataset::Dataset;
use super::recipe::Span;

const PERIODS: [(&[&str], f64); 8] = [
    (&["second", "s", "sec"], 1.0),
    (&["minute", "min"], 60.0),
    (&["hour", "h", "hr"], 3600.0),
    (&["day", "d"], DAY),
    (&["week"], 7.0 * DAY),
    (&["month"], 365.25 / 12.0 * DAY),
    (&["quarter"], 365.25 / 4.0 * DAY),
    (&["year"], 365.25 * DAY),
];
const KEY: &str = "data.per";

#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    /// It may be empty.
    pub unit: String,
    /// Such as `day` or `50,000 decisions`.
    pub name: String,
    /// What a gain per decision, per episode, or in the mean reward of a row is multiplied by.
    pub factor: f64,
    /// Whether that adds up the rows of a process, which is wrong for a rate.
    pub adds_rows: bool,
    pub is_rate: bool,
}

fn named(text: &str) -> Option<(String, f64)> {
    let (names, seconds) = PERIODS.iter().find(|(names, _)| names.contains(&&*text.trim().to_lowercase()))?;
    Some((names[0].into(), *seconds))
}

impl Period {
    /// There is none unless the `unit` or the period is stated.
    pub fn of(dataset: &Dataset) -> Result<Option<Self>> {
        let (unit, per) = match &dataset.wording {
            (None, None) => return Ok(None),
            (unit, per) => (unit.as_deref().unwrap_or_default().trim(), per),
        };
        // A comparison goes by the row, also in a log that is too short for blocks.
        let by_row = dataset.blocks.is_some() || dataset.features().is_compared;
        let pace = dataset.table_recipe().and_then(|own| own.pace).filter(|own| own.is_continuing && by_row);
        let noun = match pace {
            Some(_) => "row",
            None if dataset.has_single_decisions() => "decision",
            None => "episode",
        };
        let parts = unit.rsplit_once('/').or_else(|| unit.rsplit_once(" per ")).filter(|_| pace.is_some());
        let rate = parts.and_then(|(unit, time)| Some((unit.trim(), named(time)?)));
        let new = |name: String, factor, adds_rows| {
            Ok(Some(Self {
                unit: rate.as_ref().map_or(unit, |own| own.0).into(),
                name,
                factor,
                adds_rows,
                is_rate: rate.is_some(),
            }))
        };
        let text = match per {
            None => return new(rate.as_ref().map_or(noun.into(), |own| own.1.0.clone()), 1.0, false),
            Some(Span::Number(amount)) => amount.to_string(),
            Some(Span::Text(text)) => text.trim().replace('_', ""),
        };
        if let Ok(amount) = text.parse::<f64>() {
            require(
                (1.0..=1e15).contains(&amount) && amount.fract() == 0.0,
                KEY,
                "must be a whole number from 1, without separators.",
            )?;
            require(
                rate.is_none(),
                KEY,
                "is a number of rows, but the unit is a rate. Give a period, such as day.",
            )?;
            return new(format!("{} {noun}s", number(amount)), amount, pace.is_some());
        }
        let length = || Some((text.clone(), Span::Text(text.clone()).length(KEY, true).ok()?));
        let (name, seconds) = named(&text).or_else(length).ok_or_else(|| {
            Error::Setting(KEY.into(), format!("is {text:?}. Give a number of {noun}s without separators, a length of time such as 8h, or hour, day, week, month, quarter or year."))
        })?;
        let each = match (&rate, pace) {
            (Some((_, (_, each))), _) => Some(*each),
            (_, Some(pace)) => pace.seconds,
            _ => dataset.features().seconds.map(|all| all / dataset.episodes.len() as f64),
        };
        let message =
            format!("is a length of time, but the log has no dates that differ. Give a number of {noun}s.");
        let each = each.ok_or_else(|| Error::Setting(KEY.into(), message))?;
        new(name, seconds / each, pace.is_some() && rate.is_none())
    }
}
