//! What kind of value each column holds and how it is spelled, judged from all of its cells.

use std::borrow::Cow;
use std::collections::HashSet;

use foldhash::fast::FixedState;
use xxhash_rust::xxh3::xxh3_64;

use super::settings::{Dates, Decimal};
use super::sheet::{Cell, Row, Sheet, number_text};
use super::{dates, numbers};
use crate::data::batch::is_part_of;
use crate::data::config::DataConfig;
use crate::error::{Error, Result};
use crate::policy::{find_label, truth};
use crate::text::list_names;

/// Different values are counted up to this many.
const COUNTED: usize = 2048;
/// With no more different values than this, words among numbers are labels too, as `none` is among discounts.
const FEW: usize = 12;
/// A sample has at most this many rows and cells.
const SAMPLE: (usize, usize) = (5000, 2_000_000);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Empty,
    Number,
    /// Yes or no.
    Truth,
    Date,
    /// A time of day.
    Clock,
    Text,
}

impl Kind {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Truth)
    }
}

#[derive(Clone, Default)]
pub struct Profile {
    pub kind: Kind,
    pub filled: usize,
    pub distinct: usize,
    /// Whether its numbers are spelled as labels are: with a zero in front, or as a few percentages.
    pub is_coded: bool,
    /// For each file: whether numbers have a decimal comma, or dates their day first.
    second_reading: Vec<bool>,
    /// A row whose cell has two readings, where nothing says which is meant.
    pub doubt: Option<usize>,
}

/// The cells of one column in one file that have only their first or only their second reading, and one that has both.
#[derive(Clone, Copy, Default)]
struct Votes {
    sure: [u32; 2],
    open: Option<u32>,
}

impl Votes {
    fn cast(&mut self, row: usize, readings: [Option<f64>; 2]) -> bool {
        match readings {
            [None, None] => return false,
            [Some(first), Some(second)] => self.open = self.open.or((first != second).then_some(row as u32)),
            [_, second] => self.sure[usize::from(second.is_some())] += 1,
        }
        true
    }
}

/// Whether the second reading is meant, if all of the votes say the same.
fn unanimous(votes: impl Iterator<Item = Votes>) -> Option<bool> {
    let [first, second] =
        votes.fold([false; 2], |seen, votes| [0, 1].map(|at| seen[at] || votes.sure[at] > 0));
    (first != second).then_some(second)
}

#[derive(Clone, Default)]
struct Census {
    /// By [`Kind`], with cells that stand for no reading as empty.
    kinds: [usize; 6],
    distinct: HashSet<u64, FixedState>,
    /// The empty ones that say `none`.
    nones: usize,
    has_percent: bool,
    is_padded: bool,
    /// By file: for numbers, and for dates.
    votes: Vec<[Votes; 2]>,
}

impl Census {
    fn add(&mut self, row: usize, file: usize, cell: &Cell) {
        let [of_numbers, of_dates] = &mut self.votes[file];
        let (kind, bytes) = match cell {
            Cell::Blank => return,
            Cell::Number(value) => (Kind::Number, &value.to_le_bytes()[..]),
            Cell::Text(text) => {
                let text = text.trim();
                self.is_padded |= matches!(text.as_bytes(), [b'0', _, ..])
                    && text.bytes().all(|byte| byte.is_ascii_digit());
                self.has_percent |= text.ends_with('%');
                let is_settled = of_numbers.sure[0] > 1000 && of_numbers.sure[1] == 0;
                let kind = match text {
                    _ if is_settled && numbers::read(text, false).is_some() => Kind::Number,
                    _ if of_numbers.cast(row, numbers::readings(text)) => Kind::Number,
                    _ if numbers::is_missing(text) => Kind::Empty,
                    _ if truth(text).is_some() => Kind::Truth,
                    _ if of_dates.cast(row, dates::readings(text)) => Kind::Date,
                    _ if text.contains(':') && dates::clock(text).is_some() => Kind::Clock,
                    _ => Kind::Text,
                };
                (kind, text.as_bytes())
            }
        };
        self.kinds[kind as usize] += 1;
        self.nones += usize::from(kind == Kind::Empty && bytes.eq_ignore_ascii_case(b"none"));
        if self.distinct.len() < COUNTED {
            self.distinct.insert(xxh3_64(bytes));
        }
    }

    /// A few words among numbers are bad cells. Many make it a column of text, unless its values are many too.
    fn kind(&self) -> Kind {
        let of = |kind: Kind| self.kinds[kind as usize];
        let known = self.kinds[1..].iter().sum::<usize>();
        let prevails =
            |count: usize| count * 20 >= known * 19 || (self.distinct.len() > FEW && count * 2 > known);
        match [Kind::Number, Kind::Date, Kind::Clock].into_iter().find(|kind| prevails(of(*kind))) {
            _ if self.distinct.len() <= FEW && 20 * self.nones > known => Kind::Text,
            _ if known == 0 => Kind::Empty,
            Some(kind) => kind,
            None if of(Kind::Truth) == known
                || (of(Kind::Truth) + of(Kind::Number) == known && self.distinct.len() <= 6) =>
            {
                Kind::Truth
            }
            None => Kind::Text,
        }
    }
}

pub struct Table {
    pub sheet: Sheet,
    pub columns: Vec<Profile>,
    /// Whether numbers that are added to it should have one.
    pub has_decimal_comma: bool,
}

impl Table {
    pub fn new(sheet: Sheet, config: &DataConfig) -> Self {
        let mut censuses =
            vec![
                Census { votes: vec![Default::default(); sheet.files.len()], ..Census::default() };
                sheet.names.len()
            ];
        for (index, row) in sheet.rows().enumerate() {
            censuses.iter_mut().zip(&row.cells).for_each(|(census, cell)| census.add(index, row.file, cell));
        }
        let kinds: Vec<_> = censuses.iter().map(Census::kind).collect();
        let in_file = |file: usize, which: usize| {
            let alike =
                censuses.iter().zip(&kinds).filter(|(_, kind)| **kind == [Kind::Number, Kind::Date][which]);
            unanimous(alike.map(|(census, _)| census.votes[file][which]))
        };
        let in_files: Vec<_> =
            (0..sheet.files.len()).map(|file| [0, 1].map(|which| in_file(file, which))).collect();
        let as_readings = |decimal: Option<Decimal>, dates: Option<Dates>| {
            [decimal.map(|mark| mark == Decimal::Comma), dates.map(|order| order == Dates::DayFirst)]
        };
        let stated = as_readings(config.decimal, config.dates);
        let inherited = config
            .inherited_recipe
            .as_ref()
            .map_or([None; 2], |recipe| as_readings(recipe.decimal, recipe.dates));
        let has_decimal_comma =
            stated[0].or(in_files[0][0]).or(inherited[0]).unwrap_or(sheet.files[0].separator == Some(b';'));
        let profile = |(column, (census, &kind)): (usize, (&Census, &Kind))| {
            let (which, mut doubt) = (usize::from(kind == Kind::Date), None);
            let in_column = unanimous(census.votes.iter().map(|votes| votes[which]));
            let second_reading = census.votes.iter().enumerate().map(|(file, votes)| {
                let Votes { sure, open } = votes[which];
                let own = (sure != [0; 2]).then_some(sure[1] > sure[0]);
                let is_disputed = inherited[which].zip(in_files[file][which]).is_some_and(|(a, b)| a != b);
                doubt = doubt.or(open
                    .map(|row| row as usize)
                    .filter(|_| is_disputed && stated[which].or(own).is_none()));
                stated[which]
                    .or(own)
                    .or(in_files[file][which])
                    .or(in_column)
                    .or(inherited[which])
                    .unwrap_or_else(|| {
                        // Where commas separate cells, they are no decimal marks. A point is one, except among semicolons.
                        let is_plain = |row: &usize| match sheet.files[file].separator {
                            Some(b',') => which == 0,
                            separator => {
                                which == 0
                                    && separator != Some(b';')
                                    && !sheet.row(*row).cells[column].text().contains(',')
                            }
                        };
                        doubt = doubt.or(open
                            .map(|row| row as usize)
                            .filter(|row| !is_plain(row) && kind != Kind::Text));
                        false
                    })
            });
            let (second_reading, filled) = (second_reading.collect(), census.kinds.iter().sum());
            Profile {
                kind,
                filled,
                distinct: census.distinct.len(),
                is_coded: census.is_padded || (census.has_percent && census.distinct.len() <= FEW),
                second_reading,
                doubt,
            }
        };
        Self {
            columns: censuses.iter().zip(&kinds).enumerate().map(profile).collect(),
            sheet,
            has_decimal_comma,
        }
    }

    pub fn name(&self, column: usize) -> &str {
        &self.sheet.names[column]
    }

    pub fn names(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&column| self.name(column).to_owned()).collect()
    }

    pub fn kind(&self, column: usize) -> Kind {
        self.columns[column].kind
    }

    /// The column of this name, or else those of a list or record of this name. `key` is the setting that gave it.
    pub fn find(&self, key: &str, name: &str) -> Result<Vec<usize>> {
        let names = &self.sheet.names;
        // A record's Dict observation has a name of its own, which RLlib's logs leave out.
        let own = find_label(names, name).or_else(|| find_label(names, &format!("obs.{name}")));
        let found = own.map_or_else(
            || (0..names.len()).filter(|&at| is_part_of(&names[at], name)).collect(),
            |own| vec![own],
        );
        let message = || {
            format!(
                "{} has no column {name:?}. Its columns are {}.",
                self.sheet.files[0].name,
                list_names(names)
            )
        };
        if found.is_empty() { Err(Error::Setting(key.into(), message())) } else { Ok(found) }
    }

    pub fn find_one(&self, key: &str, name: &str) -> Result<usize> {
        match self.find(key, name)?[..] {
            [only] => Ok(only),
            ref several => Err(Error::Setting(
                key.into(),
                format!("takes one column, but {name:?} stands for {}.", list_names(&self.names(several))),
            )),
        }
    }

    /// Refuses a column of numbers that could be read in two ways.
    pub fn require_clear(&self, column: usize) -> Result<()> {
        let Some(row) = self.columns[column].doubt.filter(|_| self.kind(column) == Kind::Number) else {
            return Ok(());
        };
        let row = self.sheet.row(row);
        let text = row.cells[column].text();
        let [point, comma] = numbers::readings(&text).map(|value| number_text(value.unwrap_or_default()));
        let message = format!(
            "{text:?} can mean {point} or {comma}, and no other cell says which. Give --decimal point or --decimal comma."
        );
        Err(Error::Data(self.sheet.place(&row, column), message))
    }

    /// NaN where the cell holds no number.
    pub fn number(&self, row: &Row, column: usize) -> f64 {
        match &row.cells[column] {
            Cell::Number(value) => Some(*value),
            Cell::Text(text) => numbers::read(text, self.has_second_reading(row, column))
                .or_else(|| truth(text).map(f64::from)),
            Cell::Blank => None,
        }
        .unwrap_or(f64::NAN)
    }

    pub fn has_second_reading(&self, row: &Row, column: usize) -> bool {
        self.columns[column].second_reading[row.file]
    }

    /// The cell as the name of a category. Equal numbers get one spelling.
    pub fn word<'a>(&self, row: &'a Row, column: usize) -> Option<Cow<'a, str>> {
        let Profile { kind, is_coded, .. } = self.columns[column];
        match (kind == Kind::Number && !is_coded).then(|| self.number(row, column)) {
            Some(value) if value.is_finite() => Some(number_text(value).into()),
            _ => Some(row.cells[column].text()).filter(|text| {
                if kind == Kind::Text { !numbers::is_error(text) } else { !numbers::is_missing(text) }
            }),
        }
    }

    /// Rows from all over the table, for guesses.
    pub fn sample(&self) -> Vec<Row<'_>> {
        let wanted = SAMPLE.0.min(SAMPLE.1 / self.columns.len().max(1));
        (0..self.sheet.len())
            .step_by(self.sheet.len().div_ceil(wanted) | 1)
            .map(|row| self.sheet.row(row))
            .collect()
    }
}
