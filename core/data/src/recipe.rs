//! The values of the job's keys for tables, and what a policy remembers of them.

use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::text::count;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rows {
    /// Each is a decision of its own, which changes nothing for the others.
    Independent,
    /// They follow one running process.
    Process,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Endings {
    Real,
    #[serde(alias = "cut-off")]
    CutOff,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dates {
    #[serde(alias = "month-first")]
    MonthFirst,
    #[serde(alias = "day-first")]
    DayFirst,
}

/// A length of time: a number in the time column's units, which are seconds for dates, or text such as `5 min`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Span {
    Number(f64),
    Text(String),
}

const UNITS: [(f64, &[&str]); 5] = [
    (86_400.0, &["d", "day", "days"]),
    (3600.0, &["h", "hour", "hours"]),
    (60.0, &["min", "m", "minute", "minutes"]),
    (1.0, &["s", "sec", "second", "seconds"]),
    (0.001, &["ms"]),
];

impl Span {
    pub(crate) fn length(&self, key: &str, of_dates: bool) -> Result<f64> {
        let refuse = |message: &str| Error::Setting(key.into(), message.into());
        let length = match self {
            Self::Number(length) => Some(*length),
            Self::Text(text) => match text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len())) {
                (amount, "") => amount.trim().parse().ok(),
                _ if !of_dates => {
                    return Err(refuse(
                        "has a unit, but the time column holds plain numbers. Give a number in its units.",
                    ));
                }
                (amount, unit) => {
                    let unit = UNITS.iter().find(|(_, names)| names.contains(&unit.trim()));
                    amount.trim().parse::<f64>().ok().zip(unit).map(|(amount, unit)| amount * unit.0)
                }
            },
        };
        length
            .filter(|length| (1e-9..1e30).contains(length))
            .ok_or_else(|| refuse("must be a length of time above 0, such as 30s, 5min, 2h or 1d."))
    }

    /// A length as it could be given.
    pub(crate) fn shown(length: f64, of_dates: bool) -> String {
        let unit = UNITS
            .iter()
            .find(|(unit, _)| of_dates && length >= *unit && (2.0 * length / unit).fract() == 0.0);
        let unit = unit.or(of_dates.then_some(&UNITS[3]));
        unit.map_or((length as f32).to_string(), |(unit, names)| {
            format!("{}{}", (length / unit) as f32, names[0])
        })
    }
}

/// What to do about a cell that is blank or no usable number. Unless one is stated, a table's blank inputs are
/// learned from, and all else is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BadCells {
    #[default]
    Refuse,
    Drop,
    /// An input is filled. A row with another bad cell is dropped.
    Fill,
}

/// What a policy remembers of its table, to recognise that table's rows in another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowKey {
    /// The columns that count besides the inputs, the action and the reward.
    pub columns: Vec<String>,
    /// The median reward, and the share of rows that equal another by chance: of those with any other reward, and of
    /// those with that one.
    pub usual_reward: f64,
    pub twins: [f64; 2],
    /// The number of rows, and the wrapping sum of their contents.
    pub rows: usize,
    pub sum: u64,
}

/// How the rows of a process became decisions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    /// Those for which a decision stands.
    pub rows: usize,
    /// From one row to the next, if they have dates.
    pub seconds: Option<f64>,
    /// Whether the process only ever pauses. A decision's reward is then the mean of its rows, and else their sum.
    pub is_continuing: bool,
}

impl Pace {
    /// So many rows, as a setting could give them.
    pub fn span(self, rows: usize) -> String {
        self.seconds.map_or(rows.to_string(), |seconds| Span::shown(rows as f64 * seconds, true))
    }

    /// The same in a sentence.
    pub fn describe(self, rows: usize) -> String {
        match self.seconds {
            None => count(rows, "row"),
            Some(each) if self.span(rows).len() > "999min".len() => {
                offbeat_policy::text::duration(rows as f64 * each)
            }
            Some(_) => self.span(rows),
        }
    }

    /// The nearest number of rows to a length of time. A plain number counts rows.
    pub(crate) fn rows_in(self, span: &Span, key: &str) -> Result<usize> {
        let (amount, unit) = match span {
            Span::Number(rows) => (Some(*rows), ""),
            Span::Text(text) => {
                let (amount, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
                (amount.trim().parse().ok(), unit)
            }
        };
        let refuse = |message: &str| Err(Error::Setting(key.into(), message.into()));
        match (amount, unit, self.seconds) {
            (Some(0.0), ..) => Ok(0),
            (Some(rows), "", _) if rows > 0.0 && rows.fract() == 0.0 => Ok(rows as usize),
            (_, "", _) => refuse("must be a whole number of rows, or a length of time such as 30min or 4h."),
            (.., None) => {
                refuse("has a unit, but the table has no dates or times of day. Give a number of rows.")
            }
            (.., Some(seconds)) => Ok((span.length(key, true)? / seconds).round() as usize),
        }
    }
}

/// How a table was read, guesses included, so that a policy's later tables are read alike.
/// Policy files store it, so it is part of that format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub action: Vec<String>,
    pub reward: String,
    pub reward_delay: Option<usize>,
    pub episode: Option<String>,
    /// As it was stated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub time: Option<String>,
    pub propensity: Option<String>,
    pub terminated: Option<String>,
    pub truncated: Option<String>,
    pub rows: Option<Rows>,
    pub endings: Option<Endings>,
    pub gap: Option<Span>,
    pub tag: Option<String>,
    pub interval: Option<Span>,
    /// Present for a process that continues, or whose actions are held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pace: Option<Pace>,
    /// That of each column which was read as samples.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lag: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limit: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per: Option<Span>,
    pub bad_cells: Option<BadCells>,
    pub ignore: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<String>,
    /// As they were stated. They count where a later file's own cells and sheets leave it open.
    pub decimal: Option<Decimal>,
    pub dates: Option<Dates>,
    pub sheet: Option<String>,
    /// What fills a bad cell of each of a step's features. Other values would hide episodes that training saw.
    pub usual: Vec<f64>,
    /// Of the rules by which its inputs were chosen and its rows told apart. The first rules have 0.
    pub version: u32,
    pub inputs_guessed: bool,
    /// For each of the action's columns: the most digits that its numbers have after the decimal mark.
    pub decimals: Vec<Option<u8>>,
    /// Present for single decisions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<RowKey>,
}

impl Recipe {
    pub const VERSION: u32 = 1;

    /// What stands for each of a step's features where its cell cannot be used.
    pub(crate) fn usual_features(&self, policy: &TrainedPolicy) -> Vec<f64> {
        let ranges = &policy.obs_ranges()[policy.interface.present()];
        if self.usual.len() == ranges.len() {
            self.usual.clone()
        } else {
            ranges.iter().map(|range| range[1]).collect()
        }
    }

    pub fn of(policy: &TrainedPolicy) -> Result<Option<Self>> {
        let recipe = policy.origin.table.as_ref().map(Self::deserialize).transpose();
        recipe.map_err(|cause| {
            Error::PolicyFile(format!(
                "the policy's account of its table is damaged ({cause}). Copy the file again."
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_read_and_shown_in_units() {
        let length = |text: &str, of_dates| Span::Text(text.into()).length("gap", of_dates).ok();
        assert_eq!(
            ["5min", "1.5 h", "90", "0s", "5 parsecs"].map(|text| length(text, true)),
            [Some(300.0), Some(5400.0), Some(90.0), None, None]
        );
        assert_eq!(length("5min", false), None);
        assert_eq!([90.0, 86_400.0, 100.0].map(|length| Span::shown(length, true)), ["1.5min", "1d", "100s"]);
    }
}
