//! Turns an export with one reading to a row (tag, time, value) into one row for each decision.

use std::collections::HashMap;

use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::fold;
use offbeat_policy::stats::median;
use offbeat_policy::text::{count, list_names};
use offbeat_policy::wording::{INTERVAL, TAG, TIME};

use super::guess::complete_time;
use super::names::{ACTIONS, REWARDS, is_among, mentions, words};
use super::numbers;
use super::profile::{Kind, Table};
use super::roles::Roles;
use super::sheet::{Cell, File, SheetWriter};
use super::times::{Times, sorted};
use crate::builder::Builder;
use crate::config::DataConfig;
use crate::finding::{Finding, Tally};
use crate::recipe::Span;

const MAX_CELLS: usize = 200_000_000;
/// No reading of any tag for this many of their usual pauses is a gap in the log.
const SILENCE: f64 = 5.0;

/// In OPC's codes for a reading's quality, those below the first are bad, and the second is good.
const OPC: (f64, f64) = (64.0, 192.0);

struct Columns {
    tag: usize,
    value: usize,
    quality: Option<usize>,
    /// Holds the time.
    roles: Roles,
}

fn columns(table: &Table, config: &DataConfig) -> Result<Option<Columns>> {
    let named = |list: &str| {
        (0..table.columns.len()).find(|&column| is_among(&words(table.name(column)).concat(), list))
    };
    let is_role = |name: &String| ACTIONS.iter().chain(&REWARDS).any(|list| mentions(&words(name), list));
    // A policy's later tables are like its own.
    let is_wide = table.columns.len() > 7
        || config.inherited_recipe.is_some()
        || config.action.iter().any(|name| table.find("", name).is_ok())
        || table.sheet.names.iter().any(is_role);
    let guess =
        named("tag tagname tagid sensor sensorid signal variable point pointname name").filter(|_| !is_wide);
    let Some(tag) = config.tag.as_ref().map(|name| table.find_one("data.tag", name)).transpose()?.or(guess)
    else {
        return Ok(None);
    };
    let time = config.time.as_ref().map(|name| table.find_one("data.time", name)).transpose()?;
    let mut roles = Roles { time, ignored: vec![tag], ..Roles::default() };
    complete_time(&mut roles, table);
    let taken = roles.taken(table);
    let rest: Vec<_> = (0..table.columns.len()).filter(|&column| !taken[column]).collect();
    let value = named("value val reading tagvalue")
        .or(rest.first().copied().filter(|_| rest.len() == 1 && config.tag.is_some()));
    match value.filter(|_| roles.time.is_some()) {
        Some(value) => Ok(Some(Columns { tag, value, quality: named("quality status"), roles })),
        None => require(
            config.tag.is_none(),
            "data.tag",
            format!(
                "needs a column of times and one named `value` beside it. Give {TIME}, or rename the column."
            ),
        )
        .map(|()| None),
    }
}

/// Any other table is given back as it is.
pub fn resample(table: Table, builder: &mut Builder) -> Result<Table> {
    let Some(Columns { tag, value, quality, roles }) = columns(&table, &builder.config)? else {
        require(
            builder.config.interval.is_none(),
            "data.interval",
            format!(
                "is for an export with a tag, a time and a value in each row. Name its tag column with {TAG}, or leave this out."
            ),
        )?;
        return Ok(table);
    };
    table.require_decimal_mark(value)?;
    let time = roles.time.unwrap_or_default();
    let Times { values: times, are_dates } = Times::of(&table, &roles, time, true, &mut builder.findings)?;
    let (mut names, mut tags) = (HashMap::<String, (usize, String)>::new(), Vec::new());
    for (row, at) in table.sheet.rows().zip(&times) {
        let (name, known) = (row.cells[tag].text(), names.len());
        if let Some(column) =
            [(tag, name.is_empty()), (time, !at.is_finite())].iter().find(|(_, is_bad)| *is_bad)
        {
            return Err(Error::Data(
                table.sheet.place(&row, column.0),
                "a reading needs its tag and its time. Correct the row, or delete it.".into(),
            ));
        }
        tags.push(names.entry(fold(&name)).or_insert_with(|| (known, name.into_owned())).0 as u32);
    }
    let rows = sorted((0..times.len() as u32).collect(), &times);
    let usual = usual_pause(&rows, &times, &tags, names.len())
        .ok_or_else(|| table.sheet.refuse("no tag has readings at two times. Export a longer period."))?;
    let length = |span: &Option<Span>, key| span.as_ref().map(|span| span.length(key, are_dates)).transpose();
    let interval = length(&builder.config.interval, "data.interval")?.unwrap_or(usual);
    let silence = length(&builder.config.gap, "data.gap")?.unwrap_or(SILENCE * usual.max(interval));

    let (mut sheet, file) = (SheetWriter::default(), table.sheet.files[0].index);
    builder.files[file] += " (resampled)";
    sheet.file = File { name: builder.files[file].clone(), is_derived: true, ..table.sheet.files[0].clone() };
    let mut names: Vec<_> = names.into_iter().collect();
    names.sort_unstable();
    let mut places = vec![sheet.column(table.name(time), table.name(time))?; names.len()];
    for (_, (tag, name)) in &names {
        places[*tag] = sheet.column(name, name)?;
    }
    let (mut latest, mut unseen, mut written) =
        (vec![Cell::Blank; names.len() + 1], vec![true; names.len()], 0);
    let (mut waiting, mut last, mut clashes) =
        (names.len(), vec![(f64::NAN, 0); names.len()], Tally::default());
    let has_codes =
        quality.is_some_and(|column| table.sample(5000).any(|row| table.number(&row, column) == OPC.1));
    for (at, &index) in rows.iter().enumerate() {
        let (row, own, now) =
            (table.sheet.row(index as usize), tags[index as usize] as usize, times[index as usize]);
        let is_bad = quality.is_some_and(|column| {
            fold(&row.cells[column].text()).starts_with("bad")
                || (has_codes && table.number(&row, column) < OPC.0)
        });
        let (before, earlier) = std::mem::replace(&mut last[own], (now, index));
        if before == now && table.sheet.row(earlier as usize).cells[value] != row.cells[value] {
            clashes.add(|| table.sheet.place(&row, value));
        }
        latest[places[own]] = match &row.cells[value] {
            _ if is_bad => Cell::Text("#BAD!".into()),
            Cell::Text(text)
                if let Some(number) = numbers::read(text, table.has_second_reading(&row, value)) =>
            {
                Cell::Number(number)
            }
            other => other.clone(),
        };
        waiting -= usize::from(std::mem::take(&mut unseen[own]));
        // The readings so far hold until the next one. Before a silence, they hold only for this moment.
        let (first, next) =
            ((now / interval - 1e-6).ceil(), rows.get(at + 1).map(|&next| times[next as usize]));
        let end = next
            .filter(|next| next - now <= silence)
            .map_or((now / interval + 1e-6).floor() + 1.0, |next| (next / interval - 1e-6).ceil());
        let moments = if waiting == 0 { (end - first).max(0.0) as usize } else { 0 };
        written = moments.saturating_add(written);
        require(
            written.saturating_mul(latest.len()) <= MAX_CELLS,
            "data.interval",
            format!("gives over {}. Give a longer one.", count(MAX_CELLS, "cell")),
        )?;
        for moment in 0..moments {
            latest[0] =
                stamp((first + moment as f64) * interval, are_dates && table.kind(time) != Kind::Clock);
            sheet.push((written - moments + moment + 2) as u32, &latest)?;
            sheet.flush(&mut *builder.sink)?;
        }
    }
    if sheet.end_file(&mut *builder.sink)? == 0 {
        return Err(table.sheet.refuse(format!("there is no moment at which every tag has had a reading. Give a shorter {INTERVAL}, or export fewer tags.")));
    }
    // The hour that a clock goes back holds a few.
    let is_grave = 20 * clashes.count > rows.len();
    builder.findings.extend(clashes.finding(|amount| {
        let message = format!("is a second reading of its tag at the same time ({} in all), and only the last counts. Give each unit's sensors tags of their own.", count(amount, "reading"));
        if is_grave { Finding::error(message) } else { Finding::warning(message) }
    }));
    let taken = roles.taken(&table);
    let is_unused = |column: &usize| {
        ![tag, value].contains(column)
            && !taken[*column]
            && table.columns[*column].distinct > 1
            && Some(*column) != quality.filter(|&column| has_codes || table.kind(column) == Kind::Text)
    };
    let unused = table.names(&(0..table.columns.len()).filter(is_unused).collect::<Vec<_>>());
    builder.findings.extend((!unused.is_empty()).then(|| {
        Finding::warning(format!(
            "besides the tag, the time and the value, these columns are not used: {}.",
            list_names(&unused)
        ))
    }));
    let shown = Span::shown(interval, are_dates);
    let message = format!(
        "the table has one reading in each row, so it was made into {} of {}, one every {shown} with each tag's latest reading. Give {INTERVAL} the time between two decisions.",
        count(written, "row"),
        count(names.len(), "tag")
    );
    let config = &mut builder.config;
    builder.findings.push(if config.interval.is_none() {
        Finding::warning(message)
    } else {
        Finding::note(message)
    });
    (config.tag, config.time, config.interval) =
        (Some(table.name(tag).into()), Some(table.name(time).into()), Some(Span::Number(interval)));
    let config = DataConfig { decimal: None, dates: None, ..config.clone() };
    let mut resampled = Table::new(sheet.finish(&mut *builder.sink, &mut builder.findings)?, &config);
    resampled.has_decimal_comma = table.has_decimal_comma;
    Ok(resampled)
}

/// The median over the tags of the median time between a tag's readings.
fn usual_pause(rows: &[u32], times: &[f64], tags: &[u32], count: usize) -> Option<f64> {
    let mut pauses = vec![(f64::NAN, Vec::new()); count];
    for &row in rows {
        let ((last, own), now) = (&mut pauses[tags[row as usize] as usize], times[row as usize]);
        own.extend(Some(now - std::mem::replace(last, now)).filter(|pause| *pause > 0.0));
    }
    let usual: Vec<_> =
        pauses.into_iter().filter(|(_, own)| !own.is_empty()).map(|(_, own)| median(own)).collect();
    (!usual.is_empty()).then(|| median(usual))
}

fn stamp(time: f64, is_date: bool) -> Cell<'static> {
    let date = chrono::DateTime::from_timestamp_micros((1e6 * time).round() as i64).filter(|_| is_date);
    date.map_or(Cell::Number(time), |date| Cell::Text(date.naive_utc().to_string().into()))
}
