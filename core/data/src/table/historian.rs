//! Turns an export with one reading to a row (tag, time, value) into one row for each moment.

use std::collections::HashMap;

use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::fold;
use offbeat_policy::stats::median;
use offbeat_policy::text::{count, list_names};
use offbeat_policy::wording::{INTERVAL, TIME};

use super::guess::complete_time;
use super::names::{ACTIONS, REWARDS, is_among, mentions, words};
use super::profile::{Kind, Table};
use super::resampling::{Resampler, of_wide, reading};
use super::roles::Roles;
use super::sheet::Cell;
use super::times::{Times, sorted};
use crate::builder::Builder;
use crate::config::DataConfig;
use crate::finding::{Finding, Tally};
use crate::recipe::Span;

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

/// A table with a column for each tag is resampled only on request.
pub fn resample(table: Table, builder: &mut Builder) -> Result<Table> {
    let Some(Columns { tag, value, quality, roles }) = columns(&table, &builder.config)? else {
        return if builder.config.interval.is_some() { of_wide(&table, builder) } else { Ok(table) };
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
    let mut resampler = Resampler::new(&table, (time, are_dates), usual, builder)?;
    let mut names: Vec<_> = names.into_iter().collect();
    names.sort_unstable();
    let (mut places, mut unseen) = (vec![0; names.len()], vec![true; names.len()]);
    for (_, (tag, name)) in &names {
        places[*tag] = resampler.column(name)?;
    }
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
        resampler.latest[places[own]] =
            if is_bad { Cell::Text("#BAD!".into()) } else { reading(&table, &row, value) };
        waiting -= usize::from(std::mem::take(&mut unseen[own]));
        if waiting == 0 {
            resampler.write(now, rows.get(at + 1).map(|&next| times[next as usize]), builder)?;
        }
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
    let shown = Span::shown(resampler.interval, are_dates);
    let message = format!(
        "the table has one reading in each row, so it was made into {} of {}, one every {shown} with each tag's latest reading. For another time between rows, give {INTERVAL}.",
        count(resampler.written, "row"),
        count(names.len(), "tag")
    );
    builder.findings.push(Finding::note(message));
    builder.config.tag = Some(table.name(tag).into());
    resampler.finish(&table, time, builder)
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
