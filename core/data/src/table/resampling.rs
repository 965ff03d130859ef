//! Writes a table with one row at each multiple of an interval, which holds each column's latest reading.

use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::text::count;
use offbeat_policy::wording::{INTERVAL, TIME};

use super::guess::complete_time;
use super::numbers;
use super::profile::{Kind, Table};
use super::roles::Roles;
use super::sheet::{Cell, File, Row, SheetWriter};
use super::times::{Times, sorted};
use crate::builder::Builder;
use crate::config::DataConfig;
use crate::recipe::Span;

const MAX_CELLS: usize = 200_000_000;
/// No reading for this many of the usual pauses is a gap in the log.
const SILENCE: f64 = 5.0;

pub struct Resampler {
    pub sheet: SheetWriter,
    /// By column. The first is the time.
    pub latest: Vec<Cell<'static>>,
    pub interval: f64,
    silence: f64,
    has_dates: bool,
    pub written: usize,
}

fn stamp(time: f64, is_date: bool) -> Cell<'static> {
    let date = chrono::DateTime::from_timestamp_micros((1e6 * time).round() as i64).filter(|_| is_date);
    date.map_or(Cell::Number(time), |date| Cell::Text(date.naive_utc().to_string().into()))
}

/// A cell with its number, if it has one, in a spelling that needs no other cell.
pub fn reading(table: &Table, row: &Row, column: usize) -> Cell<'static> {
    match &row.cells[column] {
        Cell::Text(text) if let Some(number) = numbers::read(text, table.has_second_reading(row, column)) => {
            Cell::Number(number)
        }
        other => other.clone().into_owned(),
    }
}

impl Resampler {
    /// `usual` is the time between two readings, and `time` their column.
    pub fn new(
        table: &Table,
        (time, are_dates): (usize, bool),
        usual: f64,
        builder: &mut Builder,
    ) -> Result<Self> {
        let length =
            |span: &Option<Span>, key| span.as_ref().map(|span| span.length(key, are_dates)).transpose();
        let interval = length(&builder.config.interval, "data.interval")?.unwrap_or(usual);
        let silence = length(&builder.config.gap, "data.gap")?.unwrap_or(SILENCE * usual.max(interval));
        let (mut sheet, file) = (SheetWriter::default(), table.sheet.files[0].index);
        builder.files[file] += " (resampled)";
        sheet.file =
            File { name: builder.files[file].clone(), is_derived: true, ..table.sheet.files[0].clone() };
        sheet.column(table.name(time), table.name(time))?;
        let has_dates = are_dates && table.kind(time) != Kind::Clock;
        Ok(Self { sheet, latest: vec![Cell::Blank], interval, silence, has_dates, written: 0 })
    }

    /// Adds a column, and gives its place.
    pub fn column(&mut self, name: &str) -> Result<usize> {
        self.latest.push(Cell::Blank);
        self.sheet.column(name, name)
    }

    /// The readings up to `now` hold until the `next` one. Before a silence, they hold only for this moment.
    pub fn write(&mut self, now: f64, next: Option<f64>, builder: &mut Builder) -> Result<()> {
        let (first, interval) = ((now / self.interval - 1e-6).ceil(), self.interval);
        let end = next
            .filter(|next| next - now <= self.silence)
            .map_or((now / interval + 1e-6).floor() + 1.0, |next| (next / interval - 1e-6).ceil());
        let moments = (end - first).max(0.0) as usize;
        let cells = moments.saturating_add(self.written).saturating_mul(self.latest.len());
        let message = || format!("gives over {}. Give a longer one.", count(MAX_CELLS, "cell"));
        if cells > MAX_CELLS {
            return Err(Error::Setting("data.interval".into(), message()));
        }
        for moment in 0..moments {
            (self.latest[0], self.written) =
                (stamp((first + moment as f64) * interval, self.has_dates), self.written + 1);
            self.sheet.push(self.written as u32 + 1, &self.latest)?;
            self.sheet.flush(&mut *builder.sink)?;
        }
        Ok(())
    }

    pub fn finish(mut self, table: &Table, time: usize, builder: &mut Builder) -> Result<Table> {
        if self.sheet.end_file(&mut *builder.sink)? == 0 {
            return Err(table.sheet.refuse(format!("there is no moment at which every column has had a reading. Give a shorter {INTERVAL}, or export fewer.")));
        }
        let config = &mut builder.config;
        (config.time, config.interval) = (Some(table.name(time).into()), Some(Span::Number(self.interval)));
        let config = DataConfig { decimal: None, dates: None, ..config.clone() };
        let mut resampled =
            Table::new(self.sheet.finish(&mut *builder.sink, &mut builder.findings)?, &config);
        resampled.has_decimal_comma = table.has_decimal_comma;
        Ok(resampled)
    }
}

/// Resamples a table with a column for each tag, in which a blank is no new reading.
pub fn of_wide(table: &Table, builder: &mut Builder) -> Result<Table> {
    let time = builder.config.time.as_ref().map(|name| table.find_one("data.time", name)).transpose()?;
    let mut roles = Roles { time, ..Roles::default() };
    complete_time(&mut roles, table);
    let missing =
        || Error::Setting("data.interval".into(), format!("needs a column of times. Name it with {TIME}."));
    let time = roles.time.ok_or_else(missing)?;
    let Times { values: times, are_dates } = Times::of(table, &roles, time, true, &mut builder.findings)?;
    if let Some(row) = times.iter().position(|time| !time.is_finite()) {
        let place = table.sheet.place(&table.sheet.row(row), time);
        return Err(Error::Data(place, "a reading needs its time. Correct the row, or delete it.".into()));
    }
    let rows = sorted((0..times.len() as u32).collect(), &times);
    let pauses = || rows.windows(2).map(|pair| times[pair[1] as usize] - times[pair[0] as usize]);
    let usual = offbeat_policy::stats::median(pauses().filter(|pause| *pause > 0.0).collect());
    let message =
        "is for one process, but the table's times do not rise. Give each unit's rows a run of its own.";
    require(usual.is_finite(), "data.interval", message)?;
    let columns: Vec<_> =
        (0..table.columns.len()).filter(|own| *own != time && Some(*own) != roles.clock).collect();
    let mut resampler = Resampler::new(table, (time, are_dates), usual, builder)?;
    for &column in &columns {
        table.require_clear(column)?;
        resampler.column(table.name(column))?;
    }
    let (mut unseen, mut clashes): (Vec<_>, _) =
        (columns.iter().map(|own| table.columns[*own].filled > 0).collect(), 0);
    let mut read_at = vec![f64::NAN; columns.len()];
    for (at, &index) in rows.iter().enumerate() {
        let (row, now) = (table.sheet.row(index as usize), times[index as usize]);
        let mut clashed = false;
        for (place, &column) in
            columns.iter().enumerate().filter(|(_, column)| !table.is_blank(&row, **column))
        {
            let cell = match table.kind(column) {
                Kind::Number => reading(table, &row, column),
                _ => row.cells[column].clone().into_owned(),
            };
            clashed |=
                std::mem::replace(&mut read_at[place], now) == now && resampler.latest[1 + place] != cell;
            (resampler.latest[1 + place], unseen[place]) = (cell, false);
        }
        clashes += usize::from(clashed);
        if !unseen.contains(&true) {
            resampler.write(now, rows.get(at + 1).map(|next| times[*next as usize]), builder)?;
        }
    }
    // The hour that a clock goes back holds a few.
    require(20 * clashes <= rows.len(), "data.interval", message)?;
    resampler.finish(table, time, builder)
}
