//! A policy's inputs as the user knows them, and the features that its network takes for each.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The label of a category's blank cells.
pub const BLANK: &str = "(blank)";

/// One input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// That of its column, or such as `weekday(date)`.
    pub name: String,
    /// Its features.
    pub columns: Range<usize>,
    /// How its value becomes those.
    pub encoding: Encoding,
    /// Set if it is worked out from a date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calendar: Option<Calendar>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Encoding {
    /// The number less `offset`, which lets single precision resolve one such as 100,000,001.
    Number { offset: f64, blank: Option<Blank> },
    /// One feature for each label: 1 for the one that holds, and else 0.
    OneHot { labels: Vec<String> },
    /// A few features for each label, label after label. Any other label has zeros.
    Embedding { labels: Vec<String>, vectors: Vec<f32> },
}

/// What stands for a blank among numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blank {
    pub fill: f64,
    /// Whether the episode's previous reading is taken in place of `fill`, where there is one.
    pub holds: bool,
    /// Whether a second feature is 1 for a blank.
    pub is_flagged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calendar {
    pub column: String,
    pub part: DatePart,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DatePart {
    Weekday,
    Month,
    Hour,
    /// With its fraction.
    Year,
    Weekend,
    /// The time of day and of the year as points on a circle, which a process passes without a jump.
    SinHour,
    CosHour,
    SinSeason,
    CosSeason,
}

impl Encoding {
    pub const PLAIN: Self = Self::Number { offset: 0.0, blank: None };
}

impl Input {
    /// Empty unless it holds categories.
    pub fn labels(&self) -> &[String] {
        match &self.encoding {
            Encoding::Number { .. } => &[],
            Encoding::OneHot { labels } | Encoding::Embedding { labels, .. } => labels,
        }
    }

    /// The table's column that it is read from.
    pub fn source(&self) -> &str {
        self.calendar.as_ref().map_or(&self.name, |calendar| &calendar.column)
    }

    /// What its first feature lacks of the user's number.
    pub fn offset(&self) -> f64 {
        if let Encoding::Number { offset, .. } = self.encoding { offset } else { 0.0 }
    }

    /// Present if it is a number that had blanks.
    pub fn blank(&self) -> Option<Blank> {
        if let Encoding::Number { blank, .. } = self.encoding { blank } else { None }
    }

    /// Whether it has many labels, each of which stands for a few statistics.
    pub fn is_embedded(&self) -> bool {
        matches!(self.encoding, Encoding::Embedding { .. })
    }

    /// Whether its features are just what [`super::TrainedPolicy::act`] is given for it.
    pub fn is_given_as_is(&self) -> bool {
        self.encoding == Encoding::PLAIN || matches!(self.encoding, Encoding::OneHot { .. })
    }

    /// Appends the features of a number, or of a label's place. NaN is a blank or an unknown label. `previous` is
    /// the first feature at the step before.
    pub fn encode(&self, value: f64, previous: Option<f64>, features: &mut Vec<f64>) {
        match &self.encoding {
            Encoding::Number { offset, blank: None } => features.push(value - offset),
            Encoding::Number { offset, blank: Some(Blank { fill, holds, is_flagged }) } => {
                let held = previous.filter(|_| *holds).unwrap_or(fill - offset);
                features.push(if value.is_nan() { held } else { value - offset });
                features.extend(is_flagged.then_some(f64::from(value.is_nan())));
            }
            Encoding::OneHot { labels } => {
                features.extend((0..labels.len()).map(|label| f64::from(label as f64 == value)))
            }
            Encoding::Embedding { vectors, .. } => {
                let width = self.columns.len();
                let own = vectors.chunks_exact(width).nth(value as usize).filter(|_| value >= 0.0);
                features.extend((0..width).map(|at| own.map_or(0.0, |own| own[at].into())));
            }
        }
    }

    /// Whether its encoding fills its features.
    pub(super) fn is_consistent(&self) -> bool {
        let width = self.columns.len();
        match &self.encoding {
            Encoding::Number { blank, .. } => width == 1 + usize::from(blank.is_some_and(|it| it.is_flagged)),
            Encoding::OneHot { labels } => width > 0 && width == labels.len(),
            Encoding::Embedding { labels, vectors } => {
                !vectors.is_empty() && labels.len().checked_mul(width) == Some(vectors.len())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn features(encoding: Encoding, width: usize, value: f64, previous: Option<f64>) -> Vec<f64> {
        let (input, mut features) =
            (Input { name: "x".into(), columns: 0..width, encoding, calendar: None }, Vec::new());
        assert!(input.is_consistent());
        input.encode(value, previous, &mut features);
        features
    }

    #[test]
    fn a_blank_is_filled_or_held_and_flagged() {
        let number = |holds| Encoding::Number {
            offset: 100.0,
            blank: Some(Blank { fill: 103.0, holds, is_flagged: true }),
        };
        assert_eq!(features(number(false), 2, 107.0, None), [7.0, 0.0]);
        assert_eq!(features(number(false), 2, f64::NAN, Some(9.0)), [3.0, 1.0]);
        assert_eq!(features(number(true), 2, f64::NAN, Some(9.0)), [9.0, 1.0]);
    }

    #[test]
    fn a_label_has_its_vector_and_any_other_has_zeros() {
        let shops =
            Encoding::Embedding { labels: vec!["a".into(), "b".into()], vectors: vec![1.0, 2.0, 3.0, 4.0] };
        let found = [1.0, -1.0, 2.0, f64::NAN].map(|code| features(shops.clone(), 2, code, None));
        assert_eq!(found, [[3.0, 4.0], [0.0; 2], [0.0; 2], [0.0; 2]]);
    }
}
