//! Reads a row's cells as a step's numbers, and names those that cannot be used.

use std::fmt::Display;

use offbeat_policy::text::{count, list_names};
use offbeat_policy::wording::{DROP_BAD_CELLS, REWARD};

use super::encoder::{Encoder, Reading};
use super::labels::Coder;
use super::profile::{Kind, Table};
use super::roles::Roles;
use super::sheet::Row;
use crate::builder::{Cells, remedy, usable, wanted};
use crate::finding::{Finding, Tally};
use crate::recipe::BadCells;

pub struct Reader<'a> {
    table: &'a Table,
    roles: &'a Roles,
    bad_cells: Option<BadCells>,
    bad: Cells,
    unknown: Tally,
    /// The cells that were taken as blank, and the columns that have any.
    blanks: Tally,
    has_blanks: Vec<bool>,
    /// Of those, the ones that held something.
    filled: Tally,
}

impl<'a> Reader<'a> {
    pub fn new(table: &'a Table, roles: &'a Roles, bad_cells: Option<BadCells>) -> Self {
        let [unknown, blanks, filled] = Default::default();
        Self {
            table,
            roles,
            bad_cells,
            bad: Cells::default(),
            unknown,
            blanks,
            filled,
            has_blanks: vec![false; table.columns.len()],
        }
    }

    /// Lists a bad cell unless its row is to be dropped, and says whether it did.
    pub fn refuse(&mut self, row: &Row, column: usize, wanted: &str, remedy: impl Display) -> bool {
        let refuses = self.bad_cells.unwrap_or_default() == BadCells::Refuse;
        if refuses {
            self.bad.add(self.table.sheet.place(row, column), || match &*row.cells[column].text() {
                "" => format!("is blank where {wanted} is needed. {remedy}"),
                text => format!("holds {:?} where {wanted} is needed. {remedy}", format!("{text:.60}")),
            });
        }
        refuses
    }

    /// Appends an input's stored numbers. Without a `value`, it keeps those of the step before, or its usual ones.
    fn store(encoder: &Encoder, value: Option<f64>, index: u32, previous: &[f64], values: &mut Vec<f64>) {
        let (before, width) = (
            previous.get(values.len()).copied().filter(|value| !value.is_nan()),
            encoder.input.columns.len(),
        );
        if encoder.is_one_hot() {
            values.push(value.or(before).unwrap_or(encoder.usual));
        } else if encoder.by_row.is_empty() {
            let value =
                value.or(before.map(|before| before + encoder.input.offset())).unwrap_or(encoder.usual);
            encoder.input.encode(value, before, values);
        } else {
            values.extend(
                encoder.by_row[index as usize * width..][..width].iter().map(|value| f64::from(*value)),
            );
        }
    }

    /// `previous` holds the numbers of the episode's step before, if there was one.
    pub fn inputs(
        &mut self,
        (index, row): (u32, &Row),
        encoders: &mut [Encoder],
        previous: &[f64],
        values: &mut Vec<f64>,
    ) {
        for encoder in encoders {
            let (reading, column) = (encoder.read(self.table, row), encoder.column);
            let place = || self.table.sheet.place(row, column);
            let mut value = encoder.stand_in(reading);
            match (reading, self.bad_cells) {
                (Reading::Value(_), _) => {}
                (Reading::Unknown, _) if value.is_some() => {}
                (Reading::Unknown, _) => {
                    self.unknown.add(place);
                    value = Some(encoder.usual);
                }
                (Reading::Bad, Some(BadCells::Fill)) => self.filled.add(place),
                (Reading::Blank, None | Some(BadCells::Fill))
                    if self.bad_cells.is_some() || !self.roles.allowed.contains(&column) =>
                {
                    self.blanks.add(place);
                    self.has_blanks[column] = true;
                }
                _ => {
                    let wanted = match &encoder.input {
                        input if input.calendar.is_some() => "a date",
                        input if input.labels().is_empty() => wanted(self.table.number(row, column)),
                        _ => "a category",
                    };
                    self.refuse(row, column, wanted, remedy(true));
                    values.resize(
                        values.len() + if encoder.is_one_hot() { 1 } else { encoder.input.columns.len() },
                        f64::NAN,
                    );
                    continue;
                }
            }
            Self::store(encoder, value, index, previous, values);
        }
    }

    /// The same for columns that no policy is given, whose bad cells count as blank.
    pub fn covariates(
        &self,
        (index, row): (u32, &Row),
        encoders: &mut [Encoder],
        previous: &[f64],
        values: &mut Vec<f64>,
    ) {
        for encoder in encoders {
            let reading = encoder.read(self.table, row);
            let value = encoder.stand_in(reading);
            Self::store(encoder, value, index, previous, values);
        }
    }

    /// `coder` is that of a column of labels.
    pub fn action(&mut self, row: &Row, column: usize, coder: Option<&mut Coder>) -> f64 {
        let Some(coder) = coder else {
            let value = self.table.number(row, column);
            if !usable(value) {
                self.refuse(row, column, wanted(value), remedy(false));
            }
            return value;
        };
        self.table.word(row, column).and_then(|word| coder.code(&word)).map(f64::from).unwrap_or_else(|| {
            let remedy = format!(
                "If that is a choice too, give it a name such as \"none\". Otherwise give {DROP_BAD_CELLS}."
            );
            self.refuse(row, column, "a choice", remedy);
            f64::NAN
        })
    }

    /// Checks the `value` of the reward that stands in a row.
    pub fn reward(&mut self, row: &Row, value: f64) -> f64 {
        if usable(value) {
            return value;
        }
        let (table, columns) = (self.table, self.roles.reward_columns());
        let cells = columns
            .iter()
            .filter(|&&column| table.kind(column) != Kind::Text)
            .map(|&column| (column, table.number(row, column)));
        match cells.into_iter().find(|(_, value)| !usable(*value)) {
            Some((column, value)) => {
                let remedy = format!(
                    "If that means 0, write `fill({}, 0)` in {REWARD}. Otherwise correct it, or give {DROP_BAD_CELLS}.",
                    table.name(column)
                );
                self.refuse(row, column, wanted(value), &remedy)
            }
            None => {
                let wanted = "a value that the reward's formula can take";
                self.refuse(row, columns.first().copied().unwrap_or(0), wanted, "Check for a division by 0.")
            }
        };
        value
    }

    /// A blank is not set.
    pub fn flag(&mut self, row: &Row, column: usize) -> f64 {
        let value = if row.cells[column].is_blank() { 0.0 } else { self.table.number(row, column) };
        if value != 0.0 && value != 1.0 {
            self.refuse(row, column, "true or false", remedy(true));
        }
        value
    }

    /// Checks a row's log-probability, which is NaN where it is missing.
    pub fn log_prob(&mut self, row: &Row, value: f64) -> f64 {
        if let Some(column) =
            self.roles.propensity.filter(|&column| !usable(value) && !row.cells[column].is_blank())
        {
            self.refuse(row, column, "a probability above 0", "Correct the cell, or leave it blank.");
        }
        value
    }

    /// Gives the bad cells.
    pub fn finish(self, findings: &mut Vec<Finding>) -> Cells {
        let columns: Vec<_> = (0..self.has_blanks.len()).filter(|&column| self.has_blanks[column]).collect();
        let names = list_names(&self.table.names(&columns));
        let found = [
            self.unknown.finding(|amount| {
                Finding::warning(format!(
                    "is a category that the policy never saw ({} in all), so it counts as the most common one.",
                    count(amount, "cell")
                ))
            }),
            self.blanks.finding(|amount| {
                Finding::note(format!("is blank ({} in all, in {names}). A blank input is a fact of its own, and its row is kept.", count(amount, "cell")))
            }),
            self.filled.finding(|amount| Finding::warning(format!("is a bad input, and counts as blank ({} in all).", count(amount, "cell")))),
        ];
        findings.extend(found.into_iter().flatten());
        self.bad
    }
}
