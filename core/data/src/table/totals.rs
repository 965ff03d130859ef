//! Finds rows of totals and averages by their arithmetic, whatever they are called.

use super::profile::{Kind, Table};
use super::sheet::Row;

/// A file may end in this many such rows.
const LAST: usize = 4;
/// Only this many columns of numbers are added up.
const COLUMNS: usize = 64;
/// A sum of fewer numbers than this can be met by chance.
const TERMS: usize = 3;
/// A row is one of averages if another would agree with them no more often than this.
const CHANCE: f64 = 1e-4;
/// These name a row whose totals are out of date or were never worked out.
const WORDS: [&str; 6] = ["total", "totals", "grand total", "sum", "summe", "gesamt"];

#[derive(Clone, Copy, Default)]
struct Sum {
    total: f64,
    count: usize,
    nonzero: usize,
    /// The least and the greatest term, with 0 among them.
    range: (f64, f64),
}

impl Sum {
    fn add(&mut self, value: f64) {
        if value.is_finite() {
            (self.total, self.count) = (self.total + value, self.count + 1);
            self.nonzero += usize::from(value != 0.0);
            self.range = (self.range.0.min(value), self.range.1.max(value));
        }
    }

    /// The terms may have been rounded after they were added, and so may their sum.
    fn is(&self, value: f64) -> bool {
        let (miss, size) = ((value - self.total).abs(), self.range.1.max(-self.range.0).max(value.abs()));
        self.nonzero >= TERMS
            && miss <= 2e-3 * size
            && miss <= rounding(value) * (1.0 + (self.count as f64).sqrt()) + 1e-7 * size
    }

    fn is_beyond(&self, value: f64) -> bool {
        !(self.range.0..=self.range.1).contains(&value)
    }
}

/// Half of a number's last digit.
fn rounding(value: f64) -> f64 {
    let mut scales = (0..9).map(|digits| 10f64.powi(digits));
    0.5 / scales.find(|scale| (value * scale - (value * scale).round()).abs() < 1e-6).unwrap_or(1e9)
}

struct Finder<'a> {
    table: &'a Table,
    columns: Vec<usize>,
}

impl Finder<'_> {
    fn values(&self, row: &Row) -> Vec<f64> {
        self.columns.iter().map(|&column| self.table.number(row, column)).collect()
    }

    /// The cells that the row lacks or that hold a word, where nearly every other row has a proper one.
    fn gaps(&self, row: &Row) -> usize {
        let is_gap = |column: &usize| {
            let profile = &self.table.columns[*column];
            let is_lacking = match profile.kind {
                Kind::Number => self.table.number(row, *column).is_nan(),
                Kind::Date => self.table.moment(row, *column).is_nan(),
                _ => row.cells[*column].is_blank(),
            };
            is_lacking && (self.table.sheet.len() - profile.filled) <= LAST.max(self.table.sheet.len() / 20)
        };
        (0..row.cells.len()).filter(is_gap).count()
    }

    /// Whether a row at an end of its file sums up `others`, of which `sums` are the sums.
    fn sums_up(&self, row: &Row, sums: &[Sum], others: &[usize]) -> bool {
        let (values, gaps) = (self.values(row), self.gaps(row));
        let filled = || values.iter().zip(sums).enumerate().filter(|(_, (value, _))| value.is_finite());
        if filled().any(|(_, (value, sum))| {
            sum.is(*value) && sum.is_beyond(*value) && (gaps > 0 || sum.nonzero > 2 * TERMS)
        }) {
            return true;
        }
        let first =
            row.cells.iter().find(|cell| !cell.is_blank()).map(|cell| cell.text()).unwrap_or_default();
        if gaps >= 2
            && 2 * gaps + 1 >= row.cells.len()
            && WORDS.iter().any(|word| word.eq_ignore_ascii_case(first.trim_end_matches(':')))
        {
            return true;
        }
        let agrees = |value: f64, sum: &Sum| {
            sum.is(value) || (value - sum.total / sum.count as f64).abs() <= 1.001 * rounding(value)
        };
        if filled().next().is_none() || !filled().all(|(_, (value, sum))| agrees(*value, sum)) {
            return false;
        }
        let sample: Vec<_> = others
            .iter()
            .step_by(others.len().div_ceil(2000).max(1))
            .map(|&row| self.values(&self.table.sheet.row(row)))
            .collect();
        let share = |(at, (value, _)): (usize, (&f64, _))| {
            let alike = sample.iter().filter(|other| (other[at] - value).abs() <= rounding(*value)).count();
            (alike + 1) as f64 / (sample.len() + 1) as f64
        };
        filled().map(share).product::<f64>() * 0.01f64.powi(gaps.min(2) as i32) < CHANCE
    }

    /// Those among the rows of one file.
    fn in_file(&self, rows: &[usize], found: &mut Vec<usize>) {
        let (sheet, none) = (&self.table.sheet, vec![Sum::default(); self.columns.len()]);
        let (first, rest) = (rows[0], &rows[1..]);
        let (mut sums, mut group, mut others) = (none.clone(), none.clone(), Vec::new());
        group.iter_mut().zip(self.values(&sheet.row(first))).for_each(|(sum, value)| sum.add(value));
        let mut all = group.clone();
        for (at, &index) in rest.iter().enumerate() {
            let row = sheet.row(index);
            let values = self.values(&row);
            let filled = || values.iter().zip(&group).filter(|(value, _)| value.is_finite());
            // A subtotal is that of the rows since the one before it.
            let is_subtotal = filled()
                .all(|(value, sum)| sum.is(*value) || (*value == sum.total && sum.count > 0))
                && filled().filter(|(value, sum)| sum.is(**value) && sum.is_beyond(**value)).count() >= 2;
            if is_subtotal || (at + LAST >= rest.len() && self.sums_up(&row, &all, &others)) {
                found.push(index);
                group.clone_from(&none);
                continue;
            }
            others.push(index);
            for sums in [&mut sums, &mut group, &mut all] {
                sums.iter_mut().zip(&values).for_each(|(sum, value)| sum.add(*value));
            }
        }
        found.extend(self.sums_up(&sheet.row(first), &sums, &others).then_some(first));
    }
}

/// In ascending order.
pub fn find(table: &Table) -> Vec<usize> {
    let is_own =
        |column: &usize| table.kind(*column) == Kind::Number && !table.sheet.of_folders.contains(column);
    let finder = Finder { table, columns: (0..table.columns.len()).filter(is_own).take(COLUMNS).collect() };
    let (mut found, rows): (_, Vec<_>) = (Vec::new(), (0..table.sheet.len()).collect());
    let mut rest = &rows[..];
    while let Some(&first) = rest.first() {
        let file = table.sheet.row(first).file;
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|&row| table.sheet.row(row).file == file));
        finder.in_file(own, &mut found);
    }
    found.sort_unstable();
    found
}
