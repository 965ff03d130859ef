//! What a process's table has beyond any other: held actions, sampled columns and limits.

use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::stats::mean;
use offbeat_policy::text::count;
use offbeat_policy::wording::{EPISODE, PROCESS_ROWS};

use super::excerpt::Excerpt;
use super::formula::{Formula, cell};
use super::holds::{Holds, row_pace};
use super::limits;
use super::order::Order;
use super::profile::{Kind, Table};
use super::rewards::Rewards;
use super::roles::Roles;
use super::samples::{self, Sampled};
use crate::config::DataConfig;
use crate::features::Budget;
use crate::finding::Finding;
use crate::recipe::Pace;

/// A column jumps with the action if its squared change is this many times as large there.
const JUMP: f64 = 1.5;

#[derive(Default)]
pub struct Process {
    /// Absent where each row is a step of an episode or stands alone, and in the log of a policy that has none.
    pub pace: Option<Pace>,
    /// By row: the rows of the decision that begins there, or 0. It is empty if each row is one.
    lengths: Vec<u32>,
    /// The sampled columns, each with its lag in rows.
    pub sampled: Vec<(usize, usize)>,
    /// For each limit and row: how far it is beyond. A budget comes last.
    excesses: Vec<Vec<f64>>,
    pub budget: Option<Budget>,
}

/// A row without a value keeps that of the row before.
fn excesses(
    log: (&Table, &Order),
    (text, formula): (&String, &Formula),
    sampled: &[Sampled],
) -> Result<Vec<f64>> {
    let (table, order) = log;
    formula.columns().into_iter().try_for_each(|column| table.require_clear(column))?;
    let filled: Vec<_> = sampled.iter().map(|own| (own.column, own.filled(order))).collect();
    let filled: Vec<_> = filled.iter().map(|(column, values)| (*column, &values[..])).collect();
    let mut values = Rewards::new(table, formula, order, &filled).values;
    let is_usable = |value: &f64| crate::builder::usable(*value);
    let mut latest = order.rows.iter().map(|row| values[*row as usize]).find(is_usable);
    require(latest.is_some(), "data.limit", format!("{text:?} has a value in no row. Check its columns."))?;
    for row in order.rows.iter().map(|row| *row as usize) {
        latest = Some(values[row]).filter(is_usable).or(latest);
        values[row] = latest.unwrap_or_default();
    }
    Ok(values)
}

/// Those of a budget for single decisions.
fn spends(table: &Table, order: &Order, formula: &Formula) -> Result<Vec<f64>> {
    let (columns, values) = (formula.columns(), Rewards::new(table, formula, order, &[]).values);
    columns.iter().try_for_each(|column| table.require_clear(*column))?;
    let Some(row) = order.rows.iter().find(|row| !crate::builder::usable(values[**row as usize])) else {
        return Ok(values);
    };
    let row = table.sheet.row(*row as usize);
    let column = columns.iter().find(|column| cell(table, &row, **column).is_nan()).unwrap_or(&columns[0]);
    let message = format!(
        "leaves the budget's formula without a value. Correct it, or if a blank means 0, write `fill({}, 0)`.",
        table.name(*column)
    );
    Err(Error::Data(table.sheet.place(&row, *column), message))
}

impl Process {
    /// Also gives each row's reward, which is that of its whole decision.
    pub fn new(
        table: &Table,
        roles: &Roles,
        order: &Order,
        config: &DataConfig,
        findings: &mut Vec<Finding>,
    ) -> Result<(Self, Rewards)> {
        let (log, reward) = ((table, order), roles.reward.clone().unwrap_or_default());
        let keys = [
            ("data.lag", !config.lag.is_empty()),
            ("data.hold", config.hold.is_some()),
            ("data.limit", !config.limit.is_empty()),
        ];
        for (key, is_set) in keys {
            let message = format!(
                "is for a process, and here each row stands alone. Leave it out, or give {EPISODE} or {PROCESS_ROWS}."
            );
            require(!is_set || !order.is_independent, key, message)?;
            require(
                !is_set || roles.next.is_empty(),
                key,
                "is for a table without next observations. Delete those columns.",
            )?;
        }
        for (key, is_set) in [("data.budget", config.budget.is_some()), ("data.by", config.by.is_some())] {
            require(
                !is_set || roles.next.is_empty(),
                key,
                "is for a table without next observations. Delete those columns.",
            )?;
        }
        let inherited = config.inherited_recipe.as_ref();
        let budget = |text: &String| {
            limits::budget(text, table, inherited.is_some_and(|own| own.budget == config.budget))
        };
        let (spend, budget) = config.budget.as_ref().map(budget).transpose()?.unzip();
        if order.is_independent {
            let excesses =
                spend.iter().map(|formula| spends(table, order, formula)).collect::<Result<_>>()?;
            return Ok((
                Self { excesses, budget, ..Self::default() },
                Rewards::new(table, &reward, order, &[]),
            ));
        }
        let limit = |text: &String| {
            limits::excess(text, table, inherited.is_some_and(|own| own.limit.contains(text)))
        };
        let limits = config.limit.iter().map(limit).chain(spend.map(Ok)).collect::<Result<Vec<_>>>()?;
        let (holds, formulas) = (Holds::new(table, roles, order), [&reward].into_iter().chain(&limits));
        let pace = holds.pace(row_pace(roles, order), roles, config, findings)?;
        let sampled = samples::find(log, roles, &formulas.collect::<Vec<_>>(), (pace, config), findings)?;
        let mut rewards =
            samples::rewards(log, &reward, &sampled).delayed(order, config.reward_delay.unwrap_or(0));
        let is_paced = !config.judges || inherited.is_some_and(|own| own.pace.is_some());
        let mut process = Self {
            pace: Some(pace).filter(|own| is_paced && (own.rows > 1 || own.is_continuing)),
            lengths: Vec::new(),
            sampled: sampled.iter().map(|own| (own.column, own.lag)).collect(),
            budget,
            excesses: config
                .limit
                .iter()
                .chain(&config.budget)
                .zip(&limits)
                .map(|own| excesses(log, own, &sampled))
                .collect::<Result<_>>()?,
        };
        if pace.rows > 1 {
            findings.extend(process.join((table, order), (&holds, pace), &mut rewards));
        }
        Ok((process, rewards))
    }

    /// Joins the rows of each decision.
    fn join(
        &mut self,
        (table, order): (&Table, &Order),
        (holds, pace): (&Holds, Pace),
        rewards: &mut Rewards,
    ) -> Option<Finding> {
        let (mut rest, mut missing) = (&order.rows[..], Vec::new());
        self.lengths = vec![0; table.sheet.len()];
        for length in holds.decisions(pace) {
            let rows;
            (rows, rest) = rest.split_at(length);
            self.lengths[rows[0] as usize] = length as u32;
            let (known, unknown): (Vec<u32>, Vec<_>) =
                rows.iter().partition(|row| rewards.values[**row as usize].is_finite());
            if !known.is_empty() {
                let usual = mean(&known.iter().map(|row| rewards.values[*row as usize]).collect::<Vec<_>>());
                let reward = if pace.is_continuing { usual } else { usual * length as f64 };
                rows.iter().for_each(|row| rewards.values[*row as usize] = reward);
                missing
                    .extend(unknown.into_iter().filter(|row| rewards.too_early.binary_search(row).is_err()));
            }
        }
        rewards.too_early.retain(|row| rewards.values[*row as usize].is_nan());
        let message = format!(
            "has no usable reward ({} in all), so it counts as the other rows of its decision do.",
            count(missing.len(), "row")
        );
        Some(Finding::warning(message).at(table.sheet.place_of(&table.sheet.row(*missing.first()? as usize))))
    }

    /// The rows of the decision that begins at a row, or 0.
    pub fn length(&self, row: u32) -> usize {
        self.lengths.get(row as usize).map_or(1, |length| *length as usize)
    }

    /// Whether actions are held, and a column changes no more in a decision's first row than in any other.
    pub fn responds_later(&self, table: &Table, order: &Order, column: usize) -> bool {
        if !self.joins_rows() || table.kind(column) != Kind::Number {
            return false;
        }
        let (values, mut squares) = (samples::held(table, order, column), [Vec::new(), Vec::new()]);
        for (pair, row) in
            values.windows(2).zip(&order.rows[1..]).filter(|(pair, _)| (pair[0] + pair[1]).is_finite())
        {
            squares[usize::from(self.length(*row) > 0)].push((pair[1] - pair[0]).powi(2));
        }
        // A gap's jump is one of a few far ones.
        let [others, firsts] = squares.map(|mut own| {
            own.sort_unstable_by(f64::total_cmp);
            mean(&own[..own.len() * 97 / 100])
        });
        firsts <= JUMP * others
    }

    fn joins_rows(&self) -> bool {
        !self.lengths.is_empty()
    }

    /// Whether a column's blanks only say that nothing new was measured.
    pub fn is_sampled(&self, table: &Table, column: usize) -> bool {
        let is_sparse =
            table.kind(column) == Kind::Number && 2 * table.columns[column].filled < table.sheet.len();
        (self.joins_rows() && is_sparse) || self.sampled.iter().any(|(own, _)| *own == column)
    }

    /// Gives the sampled columns of an `excerpt` their latest reading.
    pub fn hold_readings(&self, table: &Table, order: &Order, excerpt: &mut Excerpt) {
        for column in (0..table.columns.len()).filter(|column| self.is_sampled(table, *column)) {
            let mut by_row = vec![f64::NAN; table.sheet.len()];
            order
                .rows
                .iter()
                .zip(samples::held(table, order, column))
                .for_each(|(row, value)| by_row[*row as usize] = value);
            excerpt.columns[column] = excerpt.of(&by_row);
        }
    }

    /// Appends what is stored of the limits for the decision of some `rows`.
    pub fn store_limits(&self, rows: &[u32], stored: &mut Vec<f64>) {
        stored.extend(self.excesses.first().map(|_| rows.len() as f64));
        for (at, own) in self.excesses.iter().enumerate() {
            let is_budget = self.budget.is_some() && at + 1 == self.excesses.len();
            limits::store(&rows.iter().map(|row| own[*row as usize]).collect::<Vec<_>>(), is_budget, stored);
        }
    }
}
