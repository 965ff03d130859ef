//! Rows as a format's reader hands them to the builder.

use std::borrow::Cow;

use offbeat_policy::space::{column_name, list_names};
use offbeat_policy::text::count;
use smallvec::SmallVec;

/// One value for each row. A line that holds one step needs no allocation for it.
pub type PerRow<T> = SmallVec<[T; 1]>;

/// A named run of numbers within a row, such as one entry of a Dict observation.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub name: Cow<'static, str>,
    pub width: usize,
}

/// A field with one or more numbers per row. A cell that held no number is NaN.
#[derive(Debug, Default)]
pub struct Table {
    pub parts: SmallVec<[Part; 1]>,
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

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        let width = self.width();
        &self.values[row * width..][..width]
    }
}

/// The name of every number in a row.
pub fn column_names(parts: &[Part]) -> Vec<String> {
    parts
        .iter()
        .flat_map(|part| (0..part.width).map(|index| column_name(&part.name, index, part.width)))
        .collect()
}

/// Whether a column such as `pos[0]` or `pos.x` belongs to `name`.
pub fn is_part_of(column: &str, name: &str) -> bool {
    column.strip_prefix(name).is_some_and(|rest| rest.starts_with(['[', '.']))
}

/// `3 numbers`, or `3 numbers ("pos", "temp")` when they come in named parts.
pub fn describe(parts: &[Part]) -> String {
    let total = count(parts.iter().map(|part| part.width).sum(), "number");
    match parts {
        [only] if ["obs", "actions", ""].contains(&&*only.name) => total,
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
    pub rewards: PerRow<f64>,
    pub terminated: Option<PerRow<f64>>,
    pub truncated: Option<PerRow<f64>>,
    /// The older flag, which marks both kinds of ending.
    pub done: Option<PerRow<f64>>,
    pub episode: Option<PerRow<i128>>,
    pub agent: Option<PerRow<i128>>,
    pub time: Option<PerRow<f64>>,
    pub log_prob: Option<PerRow<f64>>,
    pub prob: Option<PerRow<f64>>,
    /// Whether its file may begin with all the rows of an earlier one.
    pub may_be_rewritten: bool,
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.rewards.len()
    }
}
