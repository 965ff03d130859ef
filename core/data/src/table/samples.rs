//! Columns that are measured now and then, or recorded late, as a laboratory's values are.
//!
//! Each reading is moved back to the row that it describes. A regression on the other columns, a *soft sensor*, gives
//! the rows between. A reward takes that estimate, plus each reading's departure from it times the rows that the reading
//! stands for. So its mean is right even where the regression is wrong, and it keeps the noise that few readings leave.

use offbeat_policy::Scaler;
use offbeat_policy::error::{Result, require};
use offbeat_policy::stats::{median, moments};
use offbeat_policy::text::count;
use offbeat_policy::wording::LAG;
use offbeat_regress::{Polynomial, Products};

use super::formula::Formula;
use super::order::Order;
use super::profile::{Kind, Table};
use super::rewards::Rewards;
use super::roles::Roles;
use crate::config::{DataConfig, named_values};
use crate::finding::Finding;
use crate::recipe::{Pace, Span};

/// Unless it is stated, a column is sampled if it has so many readings, which are so many rows apart on average.
const LEAST_READINGS: usize = 30;
const LEAST_SPACING: usize = 3;
/// A lag is looked for up to this many times the readings' spacing, at so many places, on so many readings.
const SEARCH: (usize, usize, usize) = (4, 100, 1500);
/// It is taken if it leaves this share of the error without one.
const BETTER: f64 = 0.8;
/// A value that is repeated until the next is a sample, and no price, if the process leaves this share of the error of
/// taking the reading before.
const PREDICTED: f64 = 0.35;
/// The soft sensor takes at most this many columns.
const MAX_INPUTS: usize = 60;

pub struct Sampled {
    pub column: usize,
    /// In rows.
    pub lag: usize,
    /// By row.
    estimates: Vec<f64>,
    /// Each with the row that it describes, and how many it stands for.
    readings: Vec<(u32, f64, f64)>,
}

/// A value, by its place among the ordered rows and that of its run's first row.
#[derive(Clone, Copy)]
struct Reading {
    at: usize,
    start: usize,
    value: f64,
}

/// What a soft sensor takes, for each of the ordered rows.
struct Sensors {
    values: Vec<f32>,
    width: usize,
}

/// A column's latest reading at each of the ordered rows, or NaN before a run's first.
pub fn held(table: &Table, order: &Order, column: usize) -> Vec<f64> {
    let of_run = |(rows, _): (&[u32], bool)| {
        let latest = |latest: &mut f64, row: &u32| {
            let value = table.number(&table.sheet.part_of(*row as usize, &[column]), column);
            *latest = if value.is_finite() { value } else { *latest };
            Some(*latest)
        };
        rows.iter().scan(f64::NAN, latest).collect::<Vec<_>>()
    };
    order.episodes().flat_map(of_run).collect()
}

/// Also says whether the column repeats each until the next.
fn readings(table: &Table, order: &Order, column: usize) -> (Vec<Reading>, bool) {
    let (mut filled, mut start) = (Vec::new(), 0);
    for (rows, _) in order.episodes() {
        let cells =
            rows.iter().map(|row| table.number(&table.sheet.part_of(*row as usize, &[column]), column));
        filled.extend(
            (start..)
                .zip(cells)
                .map(|(at, value)| Reading { at, start, value })
                .filter(|own| own.value.is_finite()),
        );
        start += rows.len();
    }
    let is_new = |pair: &&[Reading]| pair[0].value != pair[1].value && pair[1].at > pair[1].start;
    let changes: Vec<_> = filled.windows(2).filter(is_new).map(|pair| pair[1]).collect();
    let is_repeated = 2 * filled.len() > start && LEAST_SPACING * changes.len() <= filled.len();
    (if is_repeated { changes } else { filled }, is_repeated)
}

impl Sensors {
    fn new(table: &Table, order: &Order, columns: &[usize]) -> Self {
        let (rows, width) = (order.rows.len(), columns.len());
        let mut values = vec![0.0; rows * width];
        for (at, &column) in columns.iter().enumerate() {
            let own = held(table, order, column);
            let known: Vec<_> =
                own.iter().copied().filter(|value| value.is_finite()).step_by(rows / 5000 + 1).collect();
            let scaler = Scaler::fit_near(known.len(), 1, |row, _| known[row]);
            for (cell, value) in values[at..].iter_mut().step_by(width).zip(own) {
                *cell = if value.is_finite() { scaler.scale(0, value) } else { 0.0 };
            }
        }
        Self { values, width }
    }

    /// Of the readings in standard units, if they describe the row `lag` before theirs. All have one.
    fn fit(
        &self,
        readings: &[Reading],
        (centre, spread): (f64, f64),
        lag: usize,
        products: Products,
    ) -> Polynomial {
        let rows = readings.iter().flat_map(|own| &self.values[(own.at - lag) * self.width..][..self.width]);
        let targets: Vec<_> = readings.iter().map(|own| ((own.value - centre) / spread) as f32).collect();
        Polynomial::fit(&rows.copied().collect::<Vec<_>>(), self.width, &targets, products)
    }

    /// The lag at which the readings are best predicted, with the error there as a share of their variance.
    fn best_lag(&self, readings: &[Reading], units: (f64, f64), spacing: usize) -> Option<(usize, f64)> {
        let usable = |most: usize| readings.iter().filter(move |own| own.at >= own.start + most);
        let most = (1..=SEARCH.0)
            .rev()
            .map(|times| times * spacing)
            .find(|most| 2 * usable(*most).count() >= readings.len())?;
        let usable: Vec<_> = usable(most).step_by(readings.len() / SEARCH.2 + 1).copied().collect();
        let error = |lag: usize| (lag, self.fit(&usable, units, lag, Products::Squares).errors[0]);
        let best = (0..=most).step_by(most / SEARCH.1 + 1).map(error).min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(if best.1 < BETTER * error(0).1 { best } else { error(0) })
    }
}

/// The mean and the spread of some readings, and the usual number of rows from one to the next.
fn summary(readings: &[Reading]) -> ((f64, f64), usize) {
    let (centre, spread) = moments(|| readings.iter().map(|own| own.value));
    let spacing = median(readings.windows(2).map(|pair| (pair[1].at - pair[0].at) as f64).collect());
    ((centre, spread.max(1e-300)), (spacing as usize).max(1))
}

impl Sampled {
    /// At least one of the `readings` describes a row of its run.
    fn new(
        column: usize,
        lag: usize,
        mut readings: Vec<Reading>,
        sensors: &Sensors,
        (table, order): (&Table, &Order),
    ) -> Self {
        readings.retain(|own| own.at - own.start >= lag);
        let ((centre, spread), spacing) = summary(&readings);
        let model = sensors.fit(&readings, (centre, spread), lag, Products::OfLast(sensors.width));
        let mut estimates = vec![f64::NAN; table.sheet.len()];
        for (row, value) in order.rows.iter().zip(model.predict(&sensors.values)) {
            estimates[*row as usize] = centre + spread * f64::from(value);
        }
        // Extra samples are taken when something is amiss, so each counts only until the next.
        let weighted = |(index, own): (usize, &Reading)| {
            let next = readings.get(index + 1).filter(|next| next.start == own.start);
            let rows = next.map_or(spacing, |next| (next.at - own.at).min(2 * spacing));
            (order.rows[own.at - lag], own.value, rows as f64)
        };
        Self { column, lag, estimates, readings: readings.iter().enumerate().map(weighted).collect() }
    }

    /// By row: the estimate, plus the departure of the latest reading.
    pub fn filled(&self, order: &Order) -> Vec<f64> {
        let (mut values, mut readings, mut departure) =
            (self.estimates.clone(), self.readings.iter().peekable(), 0.0);
        for &row in &order.rows {
            if let Some((_, value, _)) = readings.next_if(|(own, ..)| *own == row) {
                departure = value - values[row as usize];
            }
            values[row as usize] += departure;
        }
        values
    }
}

/// The sampled ones among the columns of some `formulas`, of which the first is the reward.
pub fn find(
    (table, order): (&Table, &Order),
    roles: &Roles,
    formulas: &[&Formula],
    (pace, config): (Pace, &DataConfig),
    findings: &mut Vec<Finding>,
) -> Result<Vec<Sampled>> {
    let mut parts: Vec<_> = formulas.iter().flat_map(|formula| formula.columns()).collect();
    parts.sort_unstable();
    parts.dedup();
    parts.retain(|column| table.kind(*column) == Kind::Number && !roles.actions.contains(column));
    let mut stated = Vec::new();
    for (name, span) in named_values("data.lag", &config.lag, "")? {
        let column = table.find_one("data.lag", name)?;
        let message = format!(
            "names {name:?}, which is no measured number in the reward or a limit. An input counts from when it is recorded, so leave this out."
        );
        require(parts.contains(&column) || config.judges, "data.lag", message)?;
        stated.push((column, pace.rows_in(&Span::Text(span.into()), "data.lag")?));
    }
    let guesses = pace.is_continuing && !config.judges && config.reward_delay.is_none();
    let lag_of = |column: usize| stated.iter().find(|(own, _)| *own == column).map(|(_, lag)| *lag);
    let is_rare =
        |readings: &[Reading]| (LEAST_READINGS..=order.rows.len() / LEAST_SPACING).contains(&readings.len());
    let candidates: Vec<_> = parts
        .into_iter()
        .filter(|column| guesses || lag_of(*column).is_some())
        .map(|column| (column, readings(table, order, column)))
        .filter(|(column, (readings, _))| lag_of(*column).is_some() || is_rare(readings))
        .collect();
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let taken = roles.taken(table);
    let is_sensor = |column: &usize| {
        (!taken[*column] || roles.inputs.contains(column))
            && table.kind(*column) == Kind::Number
            && candidates.iter().all(|(own, _)| own != column)
    };
    let columns = (0..taken.len()).filter(is_sensor).take(MAX_INPUTS).chain(roles.actions.iter().copied());
    let (sensors, mut all) = (Sensors::new(table, order, &columns.collect::<Vec<_>>()), Vec::new());
    for (column, (readings, is_repeated)) in candidates {
        let (name, (units, spacing)) = (table.name(column), summary(&readings));
        let lag = match lag_of(column) {
            Some(lag) => lag,
            None if !is_repeated && formulas[0].fills(column) => continue,
            None => {
                let (lag, error) = sensors.best_lag(&readings, units, spacing).unwrap_or((0, 1.0));
                let steps =
                    readings.windows(2).map(|pair| ((pair[1].value - pair[0].value) / units.1).powi(2));
                let is_held = is_repeated || formulas.iter().any(|formula| formula.holds(column));
                if is_held && error > PREDICTED * (steps.sum::<f64>() / readings.len() as f64).min(2.0) {
                    continue;
                }
                findings.push(Finding::warning(format!(
                    "{name:?} has a reading about every {}, which the process explains best as it was {}. So it was read as {}. State that, or the true delay.",
                    pace.describe(spacing),
                    if lag > 0 { format!("{} before", pace.describe(lag)) } else { "just then".into() },
                    LAG.with(&[format!("{name}={}", pace.span(lag))])
                )));
                lag
            }
        };
        let usable = readings.iter().filter(|own| own.at - own.start >= lag).count();
        let message = format!(
            "leaves {name:?} only {} of a logged row. Give a shorter one, or a longer log.",
            count(usable, "reading")
        );
        require(usable >= 2, "data.lag", message)?;
        all.push(Sampled::new(column, lag, readings, &sensors, (table, order)));
    }
    Ok(all)
}

/// Each row's value of a `formula`, some of whose columns may be `sampled`.
pub fn rewards((table, order): (&Table, &Order), formula: &Formula, sampled: &[Sampled]) -> Rewards {
    let estimates: Vec<_> = sampled.iter().map(|own| (own.column, &own.estimates[..])).collect();
    let mut rewards = Rewards::new(table, formula, order, &estimates);
    let mut departures = Vec::new();
    for (at, own) in sampled.iter().enumerate() {
        let (mut read, mut replaced) = (own.estimates.clone(), estimates.clone());
        own.readings.iter().for_each(|(row, value, _)| read[*row as usize] = *value);
        replaced[at].1 = &read;
        let measured = Rewards::new(table, formula, order, &replaced).values;
        let departure = |&(row, _, rows): &(u32, f64, f64)| {
            (row, rows * (measured[row as usize] - rewards.values[row as usize]))
        };
        departures.extend(own.readings.iter().map(departure));
    }
    departures.into_iter().for_each(|(row, departure)| rewards.values[row as usize] += departure);
    rewards
}
