//! Rows as a format's reader hands them to the builder.

use crate::space::{column_name, list_names};
use crate::text::count;

/// A named run of numbers within a row, such as one entry of a Dict observation.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub name: String,
    pub width: usize,
}

/// A field with one or more numbers per row. A cell that held no number is NaN.
#[derive(Debug, Default)]
pub struct Table {
    pub parts: Vec<Part>,
    /// Row after row.
    pub values: Vec<f64>,
    /// Whether every number was written without a fraction.
    pub integers: bool,
    /// Whether each row was a bare number and not a list.
    pub scalar: bool,
}

impl Table {
    pub fn width(&self) -> usize {
        self.parts.iter().map(|part| part.width).sum()
    }
}

/// The name of every number in a row.
pub fn column_names(parts: &[Part]) -> Vec<String> {
    parts
        .iter()
        .flat_map(|part| (0..part.width).map(|index| column_name(&part.name, index, part.width)))
        .collect()
}

/// `3 numbers`, or `3 numbers ("pos", "temp")` when they come in named parts.
pub fn describe(parts: &[Part]) -> String {
    let total = count(parts.iter().map(|part| part.width).sum(), "number");
    match parts {
        [only] if ["obs", "actions", ""].contains(&only.name.as_str()) => total,
        _ => format!("{total} ({})", list_names(&parts.iter().map(|part| &part.name).collect::<Vec<_>>())),
    }
}

/// Consecutive rows of a log. Every field that is present has `rewards.len()` rows.
#[derive(Debug, Default)]
pub struct Batch {
    pub policy: Option<String>,
    pub obs: Table,
    pub next_obs: Option<Table>,
    pub actions: Table,
    pub rewards: Vec<f64>,
    pub terminated: Option<Vec<f64>>,
    pub truncated: Option<Vec<f64>>,
    /// The older flag, which marks both kinds of ending.
    pub done: Option<Vec<f64>>,
    pub episode: Option<Vec<i128>>,
    pub agent: Option<Vec<i128>>,
    pub time: Option<Vec<f64>>,
    pub log_prob: Option<Vec<f64>>,
    pub prob: Option<Vec<f64>>,
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.rewards.len()
    }

    /// One row of one of this batch's tables.
    pub fn row<'a>(&self, table: &'a Table, row: usize) -> &'a [f64] {
        let width = table.width();
        &table.values[row * width..][..width]
    }
}
