//! Works out a formula for each row.

use super::formula::{Formula, When, cell};
use super::order::Order;
use super::profile::Table;

pub struct Rewards {
    /// By row. NaN where there is none.
    pub values: Vec<f64>,
    /// The rows that come before the first reading of a column under `last`, in ascending order.
    pub too_early: Vec<u32>,
}

impl Rewards {
    /// Some columns are `replaced`, each by a value for every row.
    pub fn new(table: &Table, formula: &Formula, order: &Order, replaced: &[(usize, &[f64])]) -> Self {
        let (columns, held) = (formula.columns(), formula.columns_at(&[When::Last]));
        let place = |column: usize| columns.partition_point(|own| *own < column);
        let mut rewards = Self { values: vec![f64::NAN; table.sheet.len()], too_early: Vec::new() };
        let runs: Vec<_> = if order.is_independent {
            vec![&order.rows[..]]
        } else {
            order.episodes().map(|(rows, _)| rows).collect()
        };
        let [mut now, mut previous, mut last] = [(); 3].map(|()| vec![f64::NAN; columns.len()]);
        for rows in runs {
            now.fill(f64::NAN);
            last.fill(f64::NAN);
            for (at, &index) in rows.iter().enumerate() {
                let row = table.sheet.part_of(index as usize, &columns);
                std::mem::swap(&mut previous, &mut now);
                for ((&column, now), last) in columns.iter().zip(&mut now).zip(&mut last) {
                    let other = replaced.iter().find(|(own, _)| *own == column);
                    *now =
                        other.map_or_else(|| cell(table, &row, column), |(_, values)| values[index as usize]);
                    *last = if other.is_none() && table.is_blank(&row, column) { *last } else { *now };
                }
                let with = |previous: &[f64]| {
                    formula.value(|column, when| match when {
                        When::Now => now[place(column)],
                        When::Previous => previous[place(column)],
                        When::Last => last[place(column)],
                    })
                };
                // Unless `fill` says otherwise, nothing has changed at the first row.
                let value = Some(with(&previous))
                    .filter(|value| at > 0 || !value.is_nan())
                    .unwrap_or_else(|| with(&now));
                rewards.values[index as usize] = value;
                let is_unread =
                    |&column: &usize| last[place(column)].is_nan() && table.is_blank(&row, column);
                rewards.too_early.extend((value.is_nan() && held.iter().any(is_unread)).then_some(index));
            }
        }
        rewards.too_early.sort_unstable();
        rewards
    }

    /// Gives each row the value that stands so many `rows` after it.
    pub fn delayed(mut self, order: &Order, rows: usize) -> Self {
        let mut too_early = Vec::new();
        for (own, _) in order.episodes().filter(|_| rows > 0) {
            for (at, &row) in own.iter().enumerate() {
                let later = own.get(at.saturating_add(rows));
                self.values[row as usize] = later.map_or(f64::NAN, |later| self.values[*later as usize]);
                too_early
                    .extend(later.filter(|later| self.too_early.binary_search(later).is_ok()).map(|_| row));
            }
        }
        too_early.sort_unstable();
        if rows > 0 { Self { too_early, ..self } } else { self }
    }
}
