//! Works out the parts of a date that are inputs.

use std::f64::consts::TAU;

use chrono::{DateTime, Datelike};

use super::input::DatePart;
use crate::dates::DAY;

const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

impl DatePart {
    /// Such as `weekday(date)`.
    pub fn name(self, column: &str) -> String {
        let part = match self {
            Self::Weekday => "weekday",
            Self::Month => "month",
            Self::Hour => "hour",
            Self::Year => "year",
            Self::Weekend => "weekend",
            Self::SinHour => "sin_hour",
            Self::CosHour => "cos_hour",
            Self::SinSeason => "sin_season",
            Self::CosSeason => "cos_season",
        };
        format!("{part}({column})")
    }

    /// Of seconds since 1970 by the local clock. Weekdays and months count from 0. NaN stays NaN.
    pub fn of(self, seconds: f64) -> f64 {
        let Some(date) = DateTime::from_timestamp(seconds.floor() as i64, 0).filter(|_| seconds.is_finite())
        else {
            return f64::NAN;
        };
        let day = seconds.rem_euclid(DAY) / DAY;
        let year =
            (f64::from(date.ordinal0()) + day) / if date.date_naive().leap_year() { 366.0 } else { 365.0 };
        match self {
            Self::Weekday => date.weekday().num_days_from_monday().into(),
            Self::Month => date.month0().into(),
            Self::Hour => (seconds.rem_euclid(DAY) / 3600.0).floor(),
            Self::Year => f64::from(date.year()) + year,
            Self::Weekend => f64::from(date.weekday().num_days_from_monday() >= 5),
            Self::SinHour => (TAU * day).sin(),
            Self::CosHour => (TAU * day).cos(),
            Self::SinSeason => (TAU * year).sin(),
            Self::CosSeason => (TAU * year).cos(),
        }
    }

    /// The label of one of its values, if it is a category.
    pub fn label(self, value: f64) -> Option<String> {
        match self {
            Self::Weekday => Some(WEEKDAYS[value as usize].into()),
            Self::Month => Some(MONTHS[value as usize].into()),
            Self::Hour => Some(value.to_string()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_are_those_of_the_local_clock() {
        // A Saturday there, and still Friday in UTC.
        let moment = crate::dates::local("2024-03-16 06:00 +09:00", false).unwrap();
        let labels =
            [DatePart::Weekday, DatePart::Month, DatePart::Hour].map(|part| part.label(part.of(moment)));
        assert_eq!(labels, ["Sat", "Mar", "6"].map(|label| Some(label.to_owned())));
        assert_eq!([DatePart::Weekend.of(moment), DatePart::SinHour.of(moment)], [1.0, 1.0]);
        assert_eq!(DatePart::Year.of(moment), 2024.0 + 75.25 / 366.0);
    }
}
