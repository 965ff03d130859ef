//! Finds the header among the first rows of a CSV or a worksheet, and passes on the rows under it.

use std::collections::HashSet;

use offbeat_policy::dates;
use offbeat_policy::error::Result;
use offbeat_policy::text::count;
use offbeat_policy::wording::{ACTION, OBS};

use super::numbers;
use super::sheet::{Cell, MAX_COLUMNS, SheetWriter};
use crate::finding::Finding;

/// The header is looked for in this many rows.
const LOOKED_AT: usize = 100;

#[derive(Default)]
pub struct Grid {
    /// The first rows with their numbers, until the header is known.
    held: Vec<Held>,
    header: Vec<String>,
    /// The sheet's column for each place in a row. One without a name gets a column only once it has a cell.
    columns: Vec<Option<usize>>,
    /// Set where every row has all its cells written out, as in a CSV.
    pub is_full: bool,
    /// The first row that is shorter than the header, and how many are.
    short: Option<(u32, usize)>,
}

fn filled(cells: &[Cell]) -> usize {
    cells.iter().filter(|cell| !cell.is_blank()).count()
}

fn is_value(cell: &Cell) -> bool {
    match cell {
        Cell::Text(text) => numbers::readings(text) != [None; 2] || dates::readings(text.trim()) != [None; 2],
        other => *other != Cell::Blank,
    }
}

type Held = (u32, Vec<Cell<'static>>);

fn unnamed(at: usize) -> String {
    format!("Unnamed {}", at + 1)
}

/// What a column is called in a file without a header.
pub fn by_place(place: usize) -> String {
    format!("column_{place}")
}

/// Whether a row could name the columns of the rows `below`.
fn could_name(cells: &[Cell], below: &[Held]) -> bool {
    let is_word = |cell: &Cell| !is_value(cell) && !numbers::is_missing(&cell.text());
    // pandas calls unnamed columns 0, 1 and so on.
    let counts_up = cells
        .iter()
        .filter(|cell| !cell.is_blank())
        .zip(0..)
        .all(|(cell, at): (_, usize)| cell.text() == at.to_string());
    if !cells.iter().any(is_value) || (counts_up && filled(cells) > 2) {
        return cells.iter().any(|cell| !cell.is_blank());
    }
    // Years and the like can be names too, but only beside words that stand above numbers.
    let tops_values = |at: usize| {
        let mut others = below.iter().filter_map(|(_, cells)| cells.get(at)).filter(|cell| !cell.is_blank());
        others.clone().next().is_some()
            && others.all(|cell| is_value(cell) || numbers::is_missing(&cell.text()))
    };
    cells.iter().enumerate().any(|(at, cell)| is_word(cell) && tops_values(at))
}

impl Grid {
    pub fn push(&mut self, number: u32, cells: Vec<Cell>, sheet: &mut SheetWriter) -> Result<()> {
        match cells.len() {
            len if len > MAX_COLUMNS => Err(sheet.too_wide(Some(number))),
            _ if cells.iter().all(Cell::is_blank) => Ok(()),
            _ if !self.header.is_empty() => self.place(number, cells, sheet),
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
        let could_name = |at: usize| could_name(&held[at].1, &held[at + 1..held.len().min(at + 9)]);
        let data =
            (0..held.len()).find(|&at| is_wide(&held[at].1, usual) && !could_name(at)).unwrap_or(held.len());
        let find = |least: usize| (0..data).find(|&at| is_wide(&held[at].1, least) && could_name(at));
        let header = find(usual).or_else(|| find(usual / 2 + 1));
        let at =
            header.or_else(|| held.iter().position(|(_, cells)| is_wide(cells, usual / 2 + 1))).unwrap_or(0);
        let (number, mut rest) = (held[at].0, &held[at + usize::from(header.is_some())..]);
        if header.is_none() {
            let width = held[at].1.len();
            let message = format!(
                "this is no header, so the columns are named by their place: column_1 to {}. Settings take those names, or plain numbers, as in {}.",
                by_place(width),
                offbeat_policy::wording::joined(&[ACTION.with(&["1"]), OBS.with(&["3-5"])])
            );
            sheet.remark(Some(number), Finding::note(message));
            let names: Vec<_> = (1..=width).map(|place| Cell::Text(by_place(place).into())).collect();
            self.name(&names, number, rest, sheet)?;
        } else {
            let title = Finding::note("this is taken as the header, and the rows above it as a title.");
            (at > 0).then(|| sheet.remark(Some(number), title));
            self.name(&held[at].1, number, rest, sheet)?;
        }
        if let [(number, first), (_, second), (_, third), ..] = rest
            && is_units(first, [second, third])
        {
            sheet.remark(
                Some(*number),
                Finding::note("this row holds no number, so it is taken as units and left out."),
            );
            rest = &rest[1..];
        }
        rest.iter().try_for_each(|(number, cells)| self.place(*number, cells.clone(), sheet))
    }

    fn name(&mut self, cells: &[Cell], number: u32, below: &[Held], sheet: &mut SheetWriter) -> Result<()> {
        self.header =
            cells.iter().map(|cell| cell.text().split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        let mut taken = HashSet::new();
        for (at, (name, cell)) in self.header.iter().zip(cells).enumerate() {
            let is_used =
                || below.iter().any(|(_, cells)| cells.get(at).is_some_and(|cell| !cell.is_blank()));
            let own = match name {
                _ if name.is_empty() => is_used().then(|| unnamed(at)),
                _ if taken.insert(name) => Some(name.clone()),
                _ => {
                    let own = format!("{name} (column {})", at + 1);
                    let message = format!("two columns are named {name:?}. The later one is called {own:?}.");
                    sheet.remark(Some(number), Finding::warning(message));
                    Some(own)
                }
            };
            self.columns.push(own.map(|own| sheet.column(&own, &cell.text())).transpose()?);
        }
        Ok(())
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
                None => *self.columns[at].insert(sheet.column(&unnamed(at), "")?),
            };
            placed.resize(placed.len().max(column + 1), Cell::Blank);
            placed[column] = cell;
        }
        sheet.push(number, &placed)
    }
}

/// Whether a row has no value above two columns of values, and a word above one of them or none at all.
fn is_units(row: &[Cell], below: [&[Cell]; 2]) -> bool {
    let holds_values = |at: &usize| below.iter().all(|cells| cells.get(*at).is_some_and(is_value));
    let is_word = |at: usize| row.get(at).is_some_and(|cell| !numbers::is_missing(&cell.text()));
    let columns = (0..below[0].len()).filter(holds_values);
    let has_units = columns.clone().any(is_word) || !(0..row.len()).any(is_word);
    !row.iter().any(is_value) && columns.count() >= 2 && has_units
}
