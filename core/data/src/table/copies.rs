//! Finds the single decisions that a table holds twice.
//!
//! Equal rows are common by chance: two customers of one age get the same offer and buy nothing. Counting only the
//! rare ones as copies would bias every figure, so the evidence is taken from whole stretches, or the whole table.

use std::collections::{HashMap, HashSet};

use foldhash::fast::FixedState;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::excerpt::Excerpt;
use super::groups::Groups;
use super::names::{is_index, means, words};
use super::profile::Table;
use super::roles::Roles;
use super::sheet::Row;
use crate::identity::{repeated, repeats};

/// A stretch is looked for after this many of the earlier rows that equal its first.
const TRIED: usize = 16;
/// A table of fewer different rows can hold each an even number of times by chance.
const DISTINCT: usize = 24;

type Map<T> = HashMap<u64, T, FixedState>;

/// Adds a cell's value to a row's hash. A fraction counts in single precision, which all formats keep.
pub fn link(hash: u64, value: f64) -> u64 {
    let value = if value.fract() == 0.0 { value + 0.0 } else { f64::from(value as f32) };
    xxh3_64_with_seed(&if value.is_nan() { [0xff; 8] } else { value.to_le_bytes() }, hash)
}

/// For each row, the one that it copies, or itself.
pub fn find(table: &Table, roles: &Roles, excerpt: &Excerpt) -> Vec<u32> {
    let outcomes = [roles.actions.clone(), roles.reward_columns(), Vec::from_iter(roles.propensity)].concat();
    let says_where =
        |words: &[String]| is_index(words) || means(words, "file filename sheet", "source name path");
    let columns: Vec<_> =
        (0..table.columns.len()).filter(|&column| !says_where(&words(table.name(column)))).collect();
    let (after, before): (Vec<usize>, Vec<_>) = columns.iter().partition(|column| outcomes.contains(column));
    let hashes = |row: Row| {
        let linked = |hash, columns: &[usize]| {
            columns.iter().fold(hash, |hash, &column| link(hash, table.value(&row, column)))
        };
        let situation = linked(0, &before);
        (linked(situation, &after), situation)
    };
    let (rows, situations): (Vec<_>, Vec<_>) = table.sheet.rows().map(hashes).unzip();
    let equal = |&column: &usize| {
        let sizes = Groups::of_labels(excerpt.columns[column].iter().copied()).sizes();
        sizes.iter().map(|size| (*size as f64 / excerpt.rows.len() as f64).powi(2)).sum::<f64>()
    };
    originals(
        &rows,
        situations,
        columns.iter().map(equal).product::<f64>() * (rows.len() as f64).powi(2) / 2.0,
    )
}

/// `rows` holds the hash of each row's cells, and `situations`
/// that of all but the action and the reward. Columns that were independent would make `by_chance` pairs of rows equal.
fn originals(rows: &[u64], situations: Vec<u64>, by_chance: f64) -> Vec<u32> {
    let mut places = Map::<Vec<u32>>::default();
    let (repeated_situations, counts) = (repeats(&repeated(situations)), repeated(rows.iter().copied()));
    for (row, hash) in (0..).zip(rows).filter(|(_, hash)| counts.contains_key(hash)) {
        places.entry(*hash).or_default().push(row);
    }
    let mut originals: Vec<_> = (0..rows.len() as u32).collect();
    let equal = repeats(&counts);
    let (distinct, alike) = (rows.len() - equal, repeated_situations.saturating_sub(equal));
    // If chance made rows equal, it would also make many that differ only in what was done and earned.
    let are_all_copies = 10 * alike <= equal
        && 10.0 * by_chance <= equal as f64
        && (alike > 0 || distinct >= DISTINCT)
        && 5 * distinct >= rows.len()
        && (equal >= 5 || 100 * equal <= rows.len());
    let times = (2..=8).rev().find(|times| {
        distinct >= DISTINCT && counts.len() == distinct && counts.values().all(|count| count % times == 0)
    });
    if are_all_copies || times.is_some() {
        for own in places.values() {
            let kept = times.filter(|_| !are_all_copies).map_or(1, |times| own.len() / times as usize);
            own.iter().enumerate().for_each(|(at, &row)| originals[row as usize] = own[at % kept]);
        }
        return originals;
    }
    let (total, mut row) = (rows.len() as f64, 0);
    while row < rows.len() {
        let earlier = places.get(&rows[row]).into_iter().flatten().take(TRIED).map(|first| *first as usize);
        let stretch = |first: usize| {
            ((0..row - first).take_while(|at| rows.get(row + at) == Some(&rows[first + at])).count(), first)
        };
        let (len, first) =
            earlier.filter(|first| *first < row).map(stretch).max_by_key(|(len, _)| *len).unwrap_or_default();
        // Each different row counts once, since sorting puts equal ones side by side.
        let different: HashSet<_, FixedState> = rows[row..row + len].iter().collect();
        let surprise: f64 = different.iter().map(|hash| (total / f64::from(counts[hash])).ln()).sum();
        if different.len() >= 4 && surprise > 2.0 * total.ln() + 14.0 {
            originals.copy_within(first..first + len, row);
        }
        row += len.max(1);
    }
    originals
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::*;

    fn copies(rows: &[u64]) -> usize {
        let situations: Vec<_> = rows.iter().map(|row| row / 4).collect();
        originals(rows, situations, 0.0)
            .into_iter()
            .zip(0..)
            .filter(|(original, row)| original != row)
            .count()
    }

    #[test]
    fn every_copy_is_found_and_no_row_that_is_equal_by_chance() {
        let mut random = Random::new(1, "test");
        for kinds in [200, 5000, 1 << 30] {
            let rows: Vec<_> = (0..900).map(|_| random.below(kinds) as u64).collect();
            let mut twice = rows.repeat(2);
            assert_eq!([copies(&rows), copies(&twice)], [0, 900], "{kinds}");
            assert_eq!(copies(&[&rows[..], &rows[300..500]].concat()), 200, "{kinds}");
            random.shuffle(&mut twice);
            assert_eq!(copies(&twice), 900, "{kinds}");
            let mut sorted = rows.clone();
            sorted.sort_unstable();
            assert_eq!(copies(&sorted), 0, "{kinds}");
        }
    }
}
