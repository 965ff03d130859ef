//! One sheet of an Excel workbook.

use std::io::BufReader;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::{Reading, Source, require_plausible, require_small};
use crate::data::finding::Finding;
use crate::data::table::{Cell, Grid, MAX_COLUMNS};
use crate::error::{Error, Place, Result};
use crate::policy::find_label;
use crate::text::list_names;

type Workbook = Xlsx<BufReader<Source>>;

pub fn read(reading: &mut Reading, source: Source) -> Result<()> {
    let size = source.size().map_err(|cause| reading.damaged(cause))?;
    let unpacked = source.archive().map_err(|cause| reading.damaged(cause))?.decompressed_size().unwrap_or(0);
    let unpacked = u64::try_from(unpacked).unwrap_or(u64::MAX);
    require_plausible(reading.loader.file_name(), unpacked, size)?;
    require_small(reading.loader.file_name(), unpacked)?;
    let mut workbook = Workbook::new(BufReader::new(source)).map_err(|cause| reading.damaged(cause))?;
    reading.loader.has_workbook = true;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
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
    let mut filled: Vec<_> = names
        .iter()
        .zip(visible)
        .filter(|(_, visible)| *visible)
        .map(|(name, _)| (name, cells(&mut workbook, name)))
        .collect();
    filled.retain(|(_, cells)| *cells > 0);
    let Some(&(name, _)) = filled.iter().rev().max_by_key(|(_, cells)| *cells) else { return Ok(()) };
    if filled.len() > 1 {
        let others: Vec<_> = filled.iter().map(|(other, _)| *other).filter(|other| *other != name).collect();
        let message = format!(
            "only the sheet {name:?} was read, and not {}. To choose another, give --sheet.",
            list_names(&others)
        );
        reading.loader.add_finding(Finding::warning(message).at(Place::in_file(reading.loader.file_name())));
    }
    read_sheet(reading, &mut workbook, name)
}

/// How many cells a sheet has, counted only as far as tells a table from a page of notes.
fn cells(workbook: &mut Workbook, name: &str) -> usize {
    let Ok(mut reader) = workbook.worksheet_cells_reader(name) else { return 0 };
    let cells = std::iter::from_fn(|| reader.next_cell().ok()?).take(10_000);
    cells.filter(|cell| *cell.get_value() != DataRef::Empty).take(2000).count()
}

fn read_sheet(reading: &mut Reading, workbook: &mut Workbook, name: &str) -> Result<()> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(|cause| reading.damaged(cause))?;
    let (mut grid, mut number, mut row) = (Grid::default(), 0, Vec::new());
    while let Some(cell) = reader.next_cell().map_err(|cause| reading.damaged(cause))? {
        let ((down, across), value) = (cell.get_position(), convert(cell.get_value()));
        if down != number {
            grid.push(number.saturating_add(1), std::mem::take(&mut row), &mut reading.loader.sheet)?;
            reading.report()?;
            number = down;
        }
        if !value.is_blank() {
            let across = (across as usize).min(MAX_COLUMNS);
            row.resize(row.len().max(across + 1), Cell::Blank);
            row[across] = value;
        }
    }
    grid.push(number.saturating_add(1), row, &mut reading.loader.sheet)?;
    grid.finish(&mut reading.loader.sheet)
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
