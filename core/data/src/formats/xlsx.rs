//! The table in an Excel workbook: one sheet, or several that have the same columns.

use std::io::{BufReader, Read};

use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx};
use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::text::list_names;
use offbeat_policy::wording::SHEET;
use offbeat_policy::{find_label, fold};

use super::{Reading, Source, require_plausible, require_small};
use crate::finding::Finding;
use crate::table::{Cell, Grid, MAX_COLUMNS};

/// Formulas without a result may stand in this many last rows, which then are totals.
const TOTALS: u32 = 3;

struct Workbook {
    sheets: Xlsx<BufReader<Source>>,
    /// Set by programs that write formulas and leave it to Excel to work them out.
    awaits_excel: bool,
}

fn awaits_excel(source: &Source) -> Option<bool> {
    let mut text = String::new();
    source.archive().ok()?.by_name("xl/workbook.xml").ok()?.read_to_string(&mut text).ok()?;
    Some(["fullCalcOnLoad=\"1\"", "fullCalcOnLoad=\"true\""].iter().any(|flag| text.contains(flag)))
}

pub fn read(reading: &mut Reading, source: Source) -> Result<()> {
    let size = source.size().map_err(|cause| reading.damaged(cause))?;
    let unpacked = source.archive().map_err(|cause| reading.damaged(cause))?.decompressed_size().unwrap_or(0);
    let unpacked = u64::try_from(unpacked).unwrap_or(u64::MAX);
    require_plausible(reading.loader.file_name(), unpacked, size)?;
    require_small(reading.loader.file_name(), unpacked)?;
    let awaits_excel = awaits_excel(&source).unwrap_or(false);
    let sheets = Xlsx::new(BufReader::new(source)).map_err(|cause| reading.damaged(cause))?;
    let mut workbook = Workbook { sheets, awaits_excel };
    reading.loader.has_workbook = true;
    let sheets = workbook.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let (names, visible): (Vec<_>, Vec<_>) =
        sheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).unzip();
    if let Some(wanted) = &reading.loader.builder.config.sheet {
        let message = format!(
            "{} has no sheet {wanted:?}. Name one of {}.",
            reading.loader.file_name(),
            list_names(&names)
        );
        let found = find_label(&names, wanted).ok_or(Error::Setting("data.sheet".into(), message))?;
        return read_sheet(reading, &mut workbook, &names[found]);
    }
    let inherited =
        reading.loader.builder.config.inherited_recipe.as_ref().and_then(|recipe| recipe.sheet.as_ref());
    if let Some(found) = inherited.and_then(|name| find_label(&names, name)) {
        return read_sheet(reading, &mut workbook, &names[found]);
    }
    let shown = names.iter().zip(visible).filter(|(_, visible)| *visible);
    let mut filled: Vec<_> = shown.map(|(name, _)| (name, excerpt(&mut workbook, name))).collect();
    filled.retain(|(_, (cells, _))| *cells > 0);
    let Some((_, (_, header))) = filled.iter().rev().max_by_key(|(_, (cells, _))| *cells) else {
        return Ok(());
    };
    let (alike, others): (Vec<_>, Vec<_>) = filled.iter().partition(|(_, (_, own))| own == header);
    let [alike, others] =
        [alike, others].map(|sheets| sheets.into_iter().map(|(name, _)| *name).collect::<Vec<_>>());
    let file = reading.loader.file_name().to_owned();
    if !others.is_empty() {
        let message = format!(
            "only {} was read, and not {}, whose columns differ. To choose another sheet, give {SHEET}.",
            list_names(&alike),
            list_names(&others)
        );
        reading.loader.add_finding(Finding::warning(message).at(Place::in_file(&file)).settled_by(SHEET));
    }
    for (at, name) in alike.iter().enumerate() {
        if at > 0 {
            reading.loader.end_file()?;
            reading.loader.begin_file(&file);
        }
        if alike.len() > 1 {
            reading.loader.rename_file(format!("{file} [{name}]"));
        }
        read_sheet(reading, &mut workbook, name)?;
    }
    Ok(())
}

/// How many cells a sheet has, counted only as far as tells a table from a page of notes, and the words of its
/// first widest row in any order.
fn excerpt(workbook: &mut Workbook, name: &str) -> (usize, Vec<String>) {
    let Ok(mut reader) = workbook.sheets.worksheet_cells_reader(name) else { return Default::default() };
    let cells = std::iter::from_fn(|| reader.next_cell().ok()?).take(2 * MAX_COLUMNS);
    let cells: Vec<_> = cells.filter(|cell| *cell.get_value() != DataRef::Empty).collect();
    let rows = cells.chunk_by(|a, b| a.get_position().0 == b.get_position().0);
    let is_text = |cell: &&calamine::Cell<DataRef>| {
        matches!(cell.get_value(), DataRef::String(_) | DataRef::SharedString(_))
    };
    let widest = rows.rev().max_by_key(|row| row.iter().filter(is_text).count()).unwrap_or_default();
    let mut header: Vec<_> = widest.iter().map(|cell| fold(&convert(cell.get_value()).text())).collect();
    header.sort_unstable();
    (cells.len().min(2000), header)
}

/// The first row that is not to be read, since it holds totals that were never worked out.
fn require_calculated(reading: &Reading, workbook: &mut Workbook, name: &str) -> Result<u32> {
    let mut reader = workbook.sheets.worksheet_cells_reader(name).map_err(|cause| reading.damaged(cause))?;
    let (mut first, mut last_row) = (None, 0);
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(|cause| reading.damaged(cause))? {
        let is_empty = convert(&cell.value).is_blank();
        last_row = if is_empty && cell.formula.is_none() { last_row } else { cell.pos.0 };
        match cell.formula {
            // Such a program stores nothing or 0 as a formula's result. One other result shows that it did not.
            Some(_) if !is_empty && convert(&cell.value) != Cell::Number(0.0) => return Ok(u32::MAX),
            Some(_) => first = first.or(Some(cell.pos.0)),
            None => {}
        }
    }
    match first {
        Some(row) if row.saturating_add(TOTALS) <= last_row || row <= TOTALS => Err(reading.loader.sheet.refuse(
            Some(row.saturating_add(1)),
            "its formulas were never calculated, so the file holds no values for them. Open it in a spreadsheet, recalculate and save it, or write the values.",
        )),
        first => Ok(first.unwrap_or(u32::MAX)),
    }
}

/// Gives each row of a merged range the value of its first.
struct Merged {
    /// Those that have not begun, the next one last.
    waiting: Vec<Dimensions>,
    /// The column, the last row and the value of those that have.
    open: Vec<(usize, u32, Cell<'static>)>,
}

impl Merged {
    fn fill(&mut self, number: u32, row: &mut Vec<Cell<'static>>) {
        self.open.retain(|(_, last, _)| *last >= number);
        // A header that is two rows high has nothing else in its second.
        if row.is_empty() {
            return;
        }
        self.open.iter().for_each(|(column, _, value)| set(row, *column, value.clone()));
        while let Some(range) = self.waiting.pop_if(|range| range.start.0 <= number) {
            let value = row.get(range.start.1 as usize).filter(|_| range.start.0 == number);
            self.open.extend(value.map(|value| (range.start.1 as usize, range.end.0, value.clone())));
        }
    }
}

fn set(row: &mut Vec<Cell<'static>>, column: usize, value: Cell<'static>) {
    if !value.is_blank() {
        let column = column.min(MAX_COLUMNS);
        row.resize(row.len().max(column + 1), Cell::Blank);
        row[column] = value;
    }
}

fn read_sheet(reading: &mut Reading, workbook: &mut Workbook, name: &str) -> Result<()> {
    let end = if workbook.awaits_excel { require_calculated(reading, workbook, name)? } else { u32::MAX };
    let mut waiting =
        workbook.sheets.merge_cells_by_sheet_name(name).map_err(|cause| reading.damaged(cause))?;
    waiting.sort_unstable_by_key(|range| std::cmp::Reverse(range.start.0));
    let mut merged = Merged { waiting, open: Vec::new() };
    let mut reader = workbook.sheets.worksheet_cells_reader(name).map_err(|cause| reading.damaged(cause))?;
    // A format of only zeros pads a code, such as a postcode, to that many digits.
    let padding = |code: &str| if code.bytes().all(|byte| byte == b'0') { code.len().min(32) } else { 0 };
    let paddings: Vec<_> = reader
        .styles()
        .iter()
        .map(|style| style.number_format.as_ref().map_or(0, |own| padding(&own.format_code)))
        .collect();
    let (mut grid, mut number, mut row) = (Grid::default(), 0, Vec::new());
    loop {
        let next = reader.next_cell_with_style_id().map_err(|cause| reading.damaged(cause))?;
        let next = next.filter(|(cell, _)| cell.get_position().0 < end);
        if next.as_ref().is_none_or(|(cell, _)| cell.get_position().0 != number) {
            merged.fill(number, &mut row);
            grid.push(number.saturating_add(1), std::mem::take(&mut row), &mut reading.loader.sheet)?;
            reading.report()?;
        }
        let Some((cell, style)) = next else { return grid.finish(&mut reading.loader.sheet) };
        let value = match (convert(cell.get_value()), paddings.get(style)) {
            (Cell::Number(code), Some(&digits @ 2..)) if code.fract() == 0.0 => {
                Cell::Text(format!("{code:0digits$}").into())
            }
            (value, _) => value,
        };
        number = cell.get_position().0;
        set(&mut row, cell.get_position().1 as usize, value);
    }
}

fn convert(value: &DataRef) -> Cell<'static> {
    Cell::Text(
        match value {
            DataRef::Empty => return Cell::Blank,
            DataRef::Int(value) => return Cell::Number(*value as f64),
            DataRef::Float(value) => return Cell::Number(*value),
            DataRef::DateTime(time) if time.is_duration() => {
                return Cell::Number((86_400e3 * time.as_f64()).round() / 1e3);
            }
            DataRef::DateTime(time) => {
                let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
                let fraction = if milli == 0 { String::new() } else { format!(".{milli:03}") };
                let (date, clock) = (
                    format!("{year}-{month:02}-{day:02}"),
                    format!("{hour:02}:{minute:02}:{second:02}{fraction}"),
                );
                match time.as_f64() {
                    ..1.0 => clock,
                    _ if clock == "00:00:00" => date,
                    _ => format!("{date} {clock}"),
                }
            }
            DataRef::SharedString(text) => (*text).to_owned(),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
            DataRef::Bool(value) => if *value { "TRUE" } else { "FALSE" }.to_owned(),
            DataRef::Error(error) => error.to_string(),
        }
        .into(),
    )
}
