//! Some rows from all over a table, column by column, for the tests that look at every column.

use super::profile::{Kind, Table};

/// Rows are taken in stretches of this many, so that what follows from the row before still shows.
const STRETCH: usize = 250;
/// A wide table gives fewer rows, but at least so many.
const CELLS: usize = 2_000_000;
const LEAST_ROWS: usize = 1000;

pub struct Excerpt {
    pub rows: Vec<u32>,
    /// As [`Table::value`] gives them, with NaN for a word among numbers too.
    pub columns: Vec<Vec<f64>>,
}

impl Excerpt {
    /// Of about `most` of `rows`, in their order.
    pub fn new(table: &Table, rows: &[u32], most: usize) -> Self {
        let most = most.min((CELLS / table.columns.len().max(1)).max(LEAST_ROWS));
        let rows: Vec<_> =
            rows.chunks(STRETCH).step_by(rows.len().div_ceil(most).max(1)).flatten().copied().collect();
        let mut columns: Vec<_> = table.columns.iter().map(|_| Vec::with_capacity(rows.len())).collect();
        for row in rows.iter().map(|&row| table.sheet.row(row as usize)) {
            for (column, values) in columns.iter_mut().enumerate() {
                let number = matches!(table.kind(column), Kind::Number | Kind::Truth)
                    .then(|| table.number(&row, column));
                values.push(
                    number
                        .filter(|number| number.is_nan() || number.abs() < 1e15)
                        .unwrap_or_else(|| table.value(&row, column)),
                );
            }
        }
        Self { rows, columns }
    }

    /// Its rows' entries in a list that has one for each row of the table.
    pub fn of<T: Copy + Into<f64>>(&self, by_row: &[T]) -> Vec<f64> {
        self.rows.iter().map(|&row| by_row[row as usize].into()).collect()
    }
}
