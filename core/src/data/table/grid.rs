//! Finds the header among the first rows of a CSV or a worksheet, and passes on the rows under it.

use std::collections::HashSet;

use super::sheet::{Cell, MAX_COLUMNS, SheetWriter};
use super::{dates, numbers};
use crate::data::finding::Finding;
use crate::error::Result;
use crate::text::count;

/// The header is looked for in this many rows.
const LOOKED_AT: usize = 100;
const TOTALS: [&str; 6] = ["total", "totals", "grand total", "sum", "summe", "gesamt"];

#[derive(Default)]
pub struct Grid {
    /// The first rows with their numbers, until the header is known.
    held: Vec<(u32, Vec<Cell<'static>>)>,
    header: Vec<String>,
    /// The sheet's column for each place in a row. One without a name gets a column only once it has a cell.
    columns: Vec<Option<usize>>,
    /// Set where every row has all its cells written out, as in a CSV.
    is_full: bool,
    /// The first row that is shorter than the header, and how many are.
    short: Option<(u32, usize)>,
    /// A row that is left out if it turns out to be the last.
    total: Option<(u32, Vec<Cell<'static>>)>,
}

fn filled(cells: &[Cell]) -> usize {
    cells.iter().filter(|cell| !cell.is_blank()).count()
}

fn is_value(cell: &Cell) -> bool {
    match cell {
        Cell::Text(text) => numbers::readings(text) != [None; 2] || dates::readings(text) != [None; 2],
        other => *other != Cell::Blank,
    }
}

/// pandas calls unnamed columns 0, 1 and so on, so small whole numbers can be names.
fn could_name(cells: &[Cell]) -> bool {
    let is_index = |cell: &Cell| cell.text().parse::<u16>().is_ok();
    cells.iter().all(|cell| !is_value(cell) || is_index(cell))
        && cells.iter().any(|cell| !cell.is_blank() && !is_value(cell))
}

impl Grid {
    pub fn of_full_rows() -> Self {
        Self { is_full: true, ..Self::default() }
    }

    pub fn push(&mut self, number: u32, cells: Vec<Cell>, sheet: &mut SheetWriter) -> Result<()> {
        match cells.len() {
            len if len > MAX_COLUMNS => Err(sheet.too_wide(Some(number))),
            _ if cells.iter().all(Cell::is_blank) => Ok(()),
            _ if !self.header.is_empty() => self.pass_on(number, cells, sheet),
            _ => {
                self.held.push((number, cells.into_iter().map(Cell::into_owned).collect()));
                if self.held.len() == LOOKED_AT { self.settle(sheet) } else { Ok(()) }
            }
        }
    }

    pub fn finish(mut self, sheet: &mut SheetWriter) -> Result<()> {
        if !self.held.is_empty() {
            self.settle(sheet)?;
        }
        if let Some((number, _)) = self.total {
            sheet.remark(Some(number), Finding::note("this last row holds totals, and was left out."));
        }
        if let Some((first, amount)) = self.short {
            let message = format!(
                "has fewer cells than the header ({} in all), so its last ones count as blank. Check that none is missing in between.",
                count(amount, "row")
            );
            sheet.remark(Some(first), Finding::warning(message));
        }
        Ok(())
    }

    fn settle(&mut self, sheet: &mut SheetWriter) -> Result<()> {
        let held = std::mem::take(&mut self.held);
        let mut widths: Vec<_> = held.iter().map(|(_, cells)| filled(cells)).collect();
        widths.sort_unstable();
        let usual = widths[(widths.len() - 1) * 3 / 4];
        // A title is narrower than the table. A header may leave the names of some columns out.
        let is_wide =
            |cells: &[Cell], least: usize| filled(cells) + usize::from(cells[0].is_blank()) >= least;
        let data = held
            .iter()
            .position(|(_, cells)| is_wide(cells, usual) && !could_name(cells))
            .unwrap_or(held.len());
        let find = |least: usize| {
            held[..data].iter().position(|(_, cells)| is_wide(cells, least) && could_name(cells))
        };
        let Some(at) = find(usual).or_else(|| find(usual / 2 + 1)) else {
            let number = held.get(data).map(|(number, _)| *number);
            return Err(
                sheet.refuse(number, "there is no header above this row. Add a row that names the columns.")
            );
        };
        if at > 0 {
            sheet.remark(
                Some(held[at].0),
                Finding::note("this is taken as the header, and the rows above it as a title."),
            );
        }
        self.name(&held[at].1, held[at].0, sheet)?;

        let mut rest = held[at + 1..].to_vec();
        if let [(number, first), (_, second), (_, third), ..] = &rest[..]
            && is_units(first, [second, third])
        {
            sheet.remark(
                Some(*number),
                Finding::note("this row holds no number, so it is taken as units and left out."),
            );
            rest.remove(0);
        }
        rest.into_iter().try_for_each(|(number, cells)| self.pass_on(number, cells, sheet))
    }

    fn name(&mut self, cells: &[Cell], number: u32, sheet: &mut SheetWriter) -> Result<()> {
        self.header =
            cells.iter().map(|cell| cell.text().split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        let mut taken = HashSet::new();
        for (at, name) in self.header.iter().enumerate() {
            let column = match name {
                _ if name.is_empty() => None,
                _ if taken.insert(name) => Some(sheet.column(name)?),
                _ => {
                    let own = format!("{name} (column {})", at + 1);
                    sheet.remark(
                        Some(number),
                        Finding::warning(format!(
                            "two columns are named {name:?}. The later one is called {own:?}."
                        )),
                    );
                    Some(sheet.column(&own)?)
                }
            };
            self.columns.push(column);
        }
        Ok(())
    }

    fn pass_on(&mut self, number: u32, cells: Vec<Cell>, sheet: &mut SheetWriter) -> Result<()> {
        if let Some((number, cells)) = self.total.take() {
            self.place(number, cells, sheet)?;
        }
        let first = cells.iter().find(|cell| !cell.is_blank()).map(Cell::text).unwrap_or_default();
        let is_total = TOTALS.iter().any(|word| word.eq_ignore_ascii_case(first.trim_end_matches(':')));
        if is_total {
            self.total = Some((number, cells.into_iter().map(Cell::into_owned).collect()));
            return Ok(());
        }
        self.place(number, cells, sheet)
    }

    fn place(&mut self, number: u32, cells: Vec<Cell>, sheet: &mut SheetWriter) -> Result<()> {
        // Files that were joined repeat their header.
        let repeats = |(cell, name): (&Cell, &String)| {
            !matches!(cell, Cell::Number(_)) && cell.text().trim_start_matches('\u{feff}') == name
        };
        if cells.len() == self.header.len() && cells.iter().zip(&self.header).all(repeats) {
            return Ok(());
        }
        if self.is_full && cells.iter().skip(self.header.len()).any(|cell| !cell.is_blank()) {
            let message = format!(
                "has {}, but the header has {}. Put quotes around a cell that holds the separator, such as a decimal comma.",
                count(cells.len(), "cell"),
                self.header.len()
            );
            return Err(sheet.refuse(Some(number), message));
        }
        if self.is_full && self.header.iter().skip(cells.len()).any(|name| !name.is_empty()) {
            self.short.get_or_insert((number, 0)).1 += 1;
        }
        self.columns.resize(self.columns.len().max(cells.len()), None);
        let mut placed = Vec::with_capacity(cells.len());
        for (at, cell) in cells.into_iter().enumerate().filter(|(_, cell)| !cell.is_blank()) {
            let column = match self.columns[at] {
                Some(column) => column,
                None => *self.columns[at].insert(sheet.column(&format!("Unnamed {}", at + 1))?),
            };
            placed.resize(placed.len().max(column + 1), Cell::Blank);
            placed[column] = cell;
        }
        sheet.push(number, &placed)
    }
}

/// Whether a row has no value above two columns of values, and a word above one of them.
fn is_units(row: &[Cell], below: [&[Cell]; 2]) -> bool {
    let holds_values = |at: &usize| below.iter().all(|cells| cells.get(*at).is_some_and(is_value));
    let is_word = |at: usize| row.get(at).is_some_and(|cell| !numbers::is_missing(&cell.text()));
    let mut columns = (0..below[0].len()).filter(holds_values);
    !row.iter().any(is_value) && columns.clone().count() >= 2 && columns.any(is_word)
}
