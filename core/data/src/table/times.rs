//! The time of each row of a table.

use offbeat_policy::dates;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::stats::range;
use offbeat_policy::wording::{DAY_FIRST, MONTH_FIRST};

use super::profile::{Kind, Table};
use super::roles::Roles;
use super::sheet::Row;
use crate::finding::Finding;

/// Each row's time, or NaN. It is in seconds for dates.
pub struct Times {
    pub values: Vec<f64>,
    pub are_dates: bool,
}

impl Times {
    /// The time that so many `distinct` dates cover. The last one lasts as long as the others.
    pub fn seconds(&self, distinct: usize) -> Option<f64> {
        let (first, last) = range(self.values.iter().copied().filter(|time| time.is_finite()));
        (self.are_dates && last > first && distinct > 1)
            .then(|| (last - first) * distinct as f64 / (distinct - 1) as f64)
    }

    /// Unless the order `matters`, dates that can be read in two ways are not refused.
    pub fn of(
        table: &Table,
        roles: &Roles,
        column: usize,
        matters: bool,
        findings: &mut Vec<Finding>,
    ) -> Result<Self> {
        let read = |day_first: Option<bool>| -> Vec<f64> {
            let time = |row: Row| {
                let clock = |column: usize| dates::clock(&row.cells[column].text());
                let time = match table.kind(column) {
                    Kind::Date => dates::read(
                        &row.cells[column].text(),
                        day_first.unwrap_or(table.has_second_reading(&row, column)),
                    ),
                    Kind::Clock => clock(column),
                    _ => Some(table.number(&row, column)),
                };
                time.zip(roles.clock.map_or(Some(0.0), clock)).map_or(f64::NAN, |(time, clock)| time + clock)
            };
            table.sheet.rows().map(time).collect()
        };
        let first = || {
            table.sheet.rows().map(|row| row.cells[column].text().into_owned()).find(|text| !text.is_empty())
        };
        match (table.kind(column), table.columns[column].doubt) {
            (Kind::Date, Some(row)) => {
                let (readings, row) =
                    ([false, true].map(|day_first| read(Some(day_first))), table.sheet.row(row));
                let sorted =
                    readings.each_ref().map(|times| sorted((0..times.len() as u32).collect(), times));
                let problem = format!(
                    "{:?} can have its day or its month first, and no other cell says which.",
                    row.cells[column].text()
                );
                let (place, remedy) =
                    (table.sheet.place(&row, column), format!("give {DAY_FIRST} or {MONTH_FIRST}."));
                if matters && sorted[0] != sorted[1] {
                    return Err(Error::Ambiguous(
                        place,
                        format!("{problem} The rows' order depends on it, so {remedy}"),
                    ));
                }
                findings.push(
                    Finding::note(format!(
                        "{problem} The rows' order does not depend on it, or does not matter, and the shorter span was taken. Otherwise {remedy}"
                    ))
                    .at(place),
                );
                let span = |times: &[f64]| {
                    let (low, high) = range(times.iter().copied().filter(|time| time.is_finite()));
                    high - low
                };
                let [month_first, day_first] = readings;
                Ok(Self {
                    values: if span(&day_first) < span(&month_first) { day_first } else { month_first },
                    are_dates: true,
                })
            }
            (Kind::Clock, _) => Ok(Self { values: past_midnight(read(None)), are_dates: true }),
            (Kind::Date, _) => Ok(Self { values: read(None), are_dates: true }),
            (Kind::Number, _) => {
                let values = read(None);
                let as_dates = values
                    .iter()
                    .map(|&value| if value.is_nan() { Some(value) } else { dates::of_digits(value) });
                Ok(as_dates
                    .collect::<Option<_>>()
                    .map_or(Self { values, are_dates: false }, |values| Self { values, are_dates: true }))
            }
            _ => Err(Error::Setting(
                "data.time".into(),
                format!(
                    "{:?} holds {:?}, which is neither a number nor a date. Write dates as 2024-01-31 14:30.",
                    table.name(column),
                    first().unwrap_or_default()
                ),
            )),
        }
    }
}

/// Times of day that only ever fall back by over half a day are in order, and run past midnight there.
fn past_midnight(times: Vec<f64>) -> Vec<f64> {
    const DAY: f64 = 86_400.0;
    let mut days = 0.0;
    let later = times.windows(2).map(|pair| {
        days += f64::from(pair[1] < pair[0] - DAY / 2.0);
        pair[1] + days * DAY
    });
    let running: Vec<_> = times.first().copied().into_iter().chain(later).collect();
    if running.is_sorted() { running } else { times }
}

/// Rows of equal times keep their order.
pub fn sorted(mut rows: Vec<u32>, times: &[f64]) -> Vec<u32> {
    rows.sort_by(|a, b| times[*a as usize].total_cmp(&times[*b as usize]));
    rows
}
