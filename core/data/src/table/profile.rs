//! What kind of value each column holds and how it is spelled, judged from all of its cells.

use std::borrow::Cow;
use std::collections::HashMap;

use foldhash::fast::FixedState;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::text::list_names;
use offbeat_policy::wording::{DECIMAL_COMMA, DECIMAL_POINT};
use offbeat_policy::{dates, find_label, fold, truth};
use xxhash_rust::xxh3::xxh3_64;

use super::grid::by_place;
use super::numbers;
use super::sheet::{Cell, Row, Sheet, number_text};
use super::units::Units;
use crate::batch::is_part_of;
use crate::config::DataConfig;
use crate::recipe::{Dates, Decimal};

/// Different values are counted up to this many.
const COUNTED: usize = 2048;
/// With no more different values than this, words among numbers are labels too, as `none` is among discounts.
const FEW: usize = 12;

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
    /// Whether its numbers are spelled as labels are: with a zero in front, or as a few with a unit.
    pub is_coded: bool,
    /// Whether they are padded with zeros to three digits or more, as postcodes are.
    pub is_padded: bool,
    /// Whether any of them has a fraction.
    pub has_fractions: bool,
    /// Two rows whose numbers count different things.
    pub conflict: Option<[usize; 2]>,
    /// For each file: whether numbers have a decimal comma, or dates their day first.
    second_reading: Vec<bool>,
    /// Whether some cell has only one of its two readings.
    is_ordered: bool,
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
struct ColumnCounts {
    /// By [`Kind`], with cells that stand for no reading as empty.
    kinds: [usize; 6],
    /// By a hash of each value.
    distinct: HashMap<u64, Kind, FixedState>,
    /// The empty ones that say `none`.
    nones: usize,
    units: Units,
    /// The most digits of a whole number with a zero in front.
    padded: usize,
    has_fractions: bool,
    /// Whether a number is neither 0 nor 1.
    has_amounts: bool,
    /// By file: for numbers, and for dates.
    votes: Vec<[Votes; 2]>,
}

impl ColumnCounts {
    fn add(&mut self, row: usize, file: usize, cell: &Cell) {
        let (kind, bytes) = match cell {
            Cell::Blank => return,
            Cell::Number(value) => {
                self.note(row, *value, String::new(), false);
                (Kind::Number, &value.to_le_bytes()[..])
            }
            Cell::Text(text) => {
                let text = text.trim();
                if matches!(text.as_bytes(), [b'0', _, ..]) && text.bytes().all(|byte| byte.is_ascii_digit())
                {
                    self.padded = self.padded.max(text.len());
                }
                let is_label = || self.distinct.get(&xxh3_64(text.as_bytes())) == Some(&Kind::Text);
                let kind = match text {
                    _ if self.kinds[Kind::Text as usize] > 0 && is_label() => Kind::Text,
                    _ if self.cast_number(row, file, text, None) => Kind::Number,
                    _ if numbers::is_missing(text) => Kind::Empty,
                    _ if truth(text).is_some() => Kind::Truth,
                    _ if self.votes[file][1].cast(row, dates::readings(text)) => Kind::Date,
                    _ if text.contains(':') && dates::clock(text).is_some() => Kind::Clock,
                    _ if numbers::part(text)
                        .is_some_and(|(rest, word)| self.cast_number(row, file, &rest, Some(word))) =>
                    {
                        Kind::Number
                    }
                    _ => Kind::Text,
                };
                (kind, text.as_bytes())
            }
        };
        self.kinds[kind as usize] += 1;
        self.nones += usize::from(kind == Kind::Empty && bytes.eq_ignore_ascii_case(b"none"));
        if self.distinct.len() < COUNTED {
            self.distinct.insert(xxh3_64(bytes), kind);
        }
    }

    /// Whether `text`, which had `word` beside it, is a number.
    fn cast_number(&mut self, row: usize, file: usize, text: &str, word: Option<&str>) -> bool {
        let votes = &mut self.votes[file][0];
        let is_settled = votes.sure[0] > 1000 && votes.sure[1] == 0;
        let value = is_settled.then(|| numbers::read(text, false)).flatten().or_else(|| {
            let readings = numbers::readings(text);
            readings[0].or(readings[1]).filter(|_| votes.cast(row, readings))
        });
        let is_bare = word.is_none() && text.bytes().all(|byte| byte.is_ascii() && !b"$%".contains(&byte));
        let unit = || if is_bare { String::new() } else { numbers::unit(text, word) };
        value.map(|value| self.note(row, value, unit(), word.is_some())).is_some()
    }

    fn note(&mut self, row: usize, value: f64, unit: String, is_word: bool) {
        self.has_fractions |= value.fract() != 0.0;
        self.has_amounts |= value != 0.0 && value != 1.0;
        self.units.add(row, value, unit, is_word);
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
            _ if of(Kind::Truth) > 0 && of(Kind::Truth) + of(Kind::Number) == known && !self.has_amounts => {
                Kind::Truth
            }
            Some(Kind::Number) if self.units.are_labels(self.distinct.len(), FEW) => Kind::Text,
            Some(kind) => kind,
            None => Kind::Text,
        }
    }
}

pub struct Table {
    pub sheet: Sheet,
    pub columns: Vec<Profile>,
    by_name: HashMap<String, usize, FixedState>,
    /// Whether numbers that are added to it should have one.
    pub has_decimal_comma: bool,
}

impl Table {
    pub fn new(sheet: Sheet, config: &DataConfig) -> Self {
        let mut censuses = vec![
            ColumnCounts {
                votes: vec![Default::default(); sheet.files.len()],
                ..ColumnCounts::default()
            };
            sheet.names.len()
        ];
        for (index, row) in sheet.rows().enumerate() {
            censuses
                .iter_mut()
                .zip(&row.cells)
                .for_each(|(column_counts, cell)| column_counts.add(index, row.file, cell));
        }
        let kinds: Vec<_> = censuses.iter().map(ColumnCounts::kind).collect();
        let in_file = |file: usize, which: usize| {
            let alike =
                censuses.iter().zip(&kinds).filter(|(_, kind)| **kind == [Kind::Number, Kind::Date][which]);
            unanimous(alike.map(|(column_counts, _)| column_counts.votes[file][which]))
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
        let profile = |(column, (column_counts, &kind)): (usize, (&ColumnCounts, &Kind))| {
            let (which, mut doubt) = (usize::from(kind == Kind::Date), None);
            let in_column = unanimous(column_counts.votes.iter().map(|votes| votes[which]));
            let second_reading = column_counts.votes.iter().enumerate().map(|(file, votes)| {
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
            let (second_reading, filled) = (second_reading.collect(), column_counts.kinds.iter().sum());
            Profile {
                kind,
                filled,
                distinct: column_counts.distinct.len(),
                is_coded: column_counts.padded > 0
                    || (column_counts.units.has_words() && column_counts.distinct.len() <= FEW),
                is_padded: column_counts.padded > 2,
                has_fractions: column_counts.has_fractions,
                conflict: column_counts.units.conflict(&sheet.names[column]),
                second_reading,
                is_ordered: in_column.is_some(),
                doubt,
            }
        };
        Self {
            columns: censuses.iter().zip(&kinds).enumerate().map(profile).collect(),
            by_name: sheet.names.iter().cloned().zip(0..).collect(),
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

    pub fn column(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied().or_else(|| find_label(&self.sheet.names, name))
    }

    /// The columns that `3` or `3-5` stands for in a file without a header.
    pub fn places(&self, text: &str) -> Option<Vec<usize>> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let places = first.trim().parse().ok()?..=last.trim().parse().ok()?;
        places.map(|place| self.by_name.get(&by_place(place)).copied()).collect()
    }

    /// The columns of a list of names. A flag's list is split at commas, also at one inside a name.
    pub fn find_all(&self, key: &str, mut names: &[String]) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        while let Some(first) = names.first() {
            let joined = |len: usize| Some((len, vec![self.column(&names.get(..len)?.join(","))?]));
            let (len, found) = match self.find(key, first) {
                Ok(found) => (1, found),
                Err(error) => (2..8).find_map(joined).ok_or(error)?,
            };
            columns.extend(found);
            names = &names[len..];
        }
        Ok(columns)
    }

    /// The column of this name, or else those of a list or record of this name. `key` is the setting that gave it.
    pub fn find(&self, key: &str, name: &str) -> Result<Vec<usize>> {
        let names = &self.sheet.names;
        // A record's Dict observation has a name of its own, which RLlib's logs leave out.
        let own = self.column(name).or_else(|| find_label(names, &format!("obs.{name}")));
        let found = own.map(|own| vec![own]).or_else(|| self.places(name));
        let found =
            found.unwrap_or_else(|| (0..names.len()).filter(|&at| is_part_of(&names[at], name)).collect());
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

    /// Refuses a column of numbers that could be read in two ways, or that count different things.
    pub fn require_clear(&self, column: usize) -> Result<()> {
        let Some(rows) = self.columns[column].conflict.filter(|_| self.kind(column) == Kind::Number) else {
            return self.require_decimal_mark(column);
        };
        let [odd, usual] = rows.map(|row| self.sheet.row(row));
        let message = format!(
            "holds {:?} among cells such as {:?}, so they may not count the same thing. Write the whole column in one unit.",
            odd.cells[column].text(),
            usual.cells[column].text()
        );
        Err(Error::Data(self.sheet.place(&odd, column), message))
    }

    pub fn require_decimal_mark(&self, column: usize) -> Result<()> {
        let Some(row) = self.columns[column].doubt.filter(|_| self.kind(column) == Kind::Number) else {
            return Ok(());
        };
        let row = self.sheet.row(row);
        let text = row.cells[column].text();
        let [point, comma] =
            [false, true].map(|comma| number_text(numbers::read_any(&text, comma).unwrap_or_default()));
        let message = format!(
            "{text:?} can mean {point} or {comma}, and no other cell says which. Give {DECIMAL_POINT} or {DECIMAL_COMMA}."
        );
        Err(Error::Ambiguous(self.sheet.place(&row, column), message))
    }

    /// NaN where the cell holds no number.
    pub fn number(&self, row: &Row, column: usize) -> f64 {
        match &row.cells[column] {
            Cell::Number(value) => Some(*value),
            Cell::Text(text) => numbers::read_any(text, self.has_second_reading(row, column))
                .or_else(|| truth(text).map(f64::from)),
            Cell::Blank => None,
        }
        .unwrap_or(f64::NAN)
    }

    pub fn has_second_reading(&self, row: &Row, column: usize) -> bool {
        self.columns[column].second_reading[row.file]
    }

    /// Whether a cell is blank, or holds a word for that.
    pub fn is_blank(&self, row: &Row, column: usize) -> bool {
        let Cell::Text(text) = &row.cells[column] else { return row.cells[column] == Cell::Blank };
        let is_none = if self.kind(column) == Kind::Text { numbers::is_error } else { numbers::is_missing };
        is_none(text.trim()) && !numbers::is_fault(text.trim())
    }

    /// The cell as the name of a category. Equal numbers get one spelling.
    pub fn word<'a>(&self, row: &'a Row, column: usize) -> Option<Cow<'a, str>> {
        let Profile { kind, is_coded, .. } = self.columns[column];
        match (kind == Kind::Number && !is_coded).then(|| self.number(row, column)) {
            // A long id needs every digit.
            Some(value) if value.abs() < 1e15 => Some(number_text(value).into()),
            _ => Some(row.cells[column].text()).filter(|text| {
                if kind == Kind::Text { !numbers::is_error(text) } else { !numbers::is_missing(text) }
            }),
        }
    }

    /// Seconds since 1970 by the local clock, or since midnight. NaN where the cell holds no time.
    pub fn moment(&self, row: &Row, column: usize) -> f64 {
        let text = row.cells[column].text();
        let found = match self.kind(column) {
            Kind::Number => dates::of_number(self.number(row, column)),
            Kind::Clock => dates::clock(&text),
            _ => dates::local(&text, self.has_second_reading(row, column)),
        };
        found.unwrap_or(f64::NAN)
    }

    /// Any cell as a number that is the same for cells that mean the same. NaN for a blank.
    pub fn value(&self, row: &Row, column: usize) -> f64 {
        let value = match self.kind(column) {
            Kind::Date | Kind::Clock => self.moment(row, column),
            Kind::Number | Kind::Truth => self.number(row, column),
            Kind::Text | Kind::Empty => f64::NAN,
        };
        if value.abs() < 1e15 {
            value
        } else {
            self.word(row, column).map_or(f64::NAN, |word| label_value(&word))
        }
    }

    /// Whether dates had their day first, where the cells of the first column of them say so.
    pub fn date_order(&self) -> Option<Dates> {
        let column = self.columns.iter().find(|column| column.kind == Kind::Date && column.is_ordered)?;
        Some(if column.second_reading[0] { Dates::DayFirst } else { Dates::MonthFirst })
    }

    /// Up to `rows` rows from all over the table, for guesses.
    pub fn sample(&self, rows: usize) -> impl Iterator<Item = Row<'_>> {
        (0..self.sheet.len()).step_by(self.sheet.len().div_ceil(rows) | 1).map(|row| self.sheet.row(row))
    }
}

/// A number that stands for a label however it is spelled.
pub fn label_value(label: &str) -> f64 {
    let folded = fold(label);
    (xxh3_64(folded.as_bytes()) >> 12) as f64
}

#[cfg(test)]
pub(super) mod tests {
    use super::super::sheet::SheetWriter;
    use super::*;
    use crate::MemorySink;

    /// Of a header and rows, with commas between their cells.
    pub fn table(lines: &[&str]) -> Table {
        let (mut sheet, sink) = (SheetWriter::default(), &mut MemorySink::default());
        for name in lines[0].split(',') {
            sheet.column(name, name).unwrap();
        }
        for line in &lines[1..] {
            sheet.push(2, &line.split(',').map(|cell| Cell::Text(cell.into())).collect::<Vec<_>>()).unwrap();
        }
        sheet.end_file(sink).unwrap();
        Table::new(sheet.finish(sink, &mut Vec::new()).unwrap(), &DataConfig::default())
    }
}
