//! Gives each single decision its identity, from its cells.
//!
//! Rows that are equal by chance are told apart by their number among their equals. Policy files store the
//! identities, so the way they are computed is part of that format.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use offbeat_policy::stats::median;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::copies::link;
use super::profile::Table;
use crate::identity::repeated;
use crate::recipe::RowKey;

/// Where fewer of the rows than this equal another by chance, a row's cells say which one it is.
pub const RARE_DUPLICATES: f64 = 0.001;

/// That of a row with `before` equal ones before it.
pub fn identity(content: u64, before: u64) -> u64 {
    xxh3_64_with_seed(&before.to_le_bytes(), content)
}

/// Adds some columns to each row's hash.
pub fn linked(table: &Table, columns: &[usize], mut hashes: Vec<u64>) -> Vec<u64> {
    for (hash, row) in hashes.iter_mut().zip(table.sheet.rows()).filter(|_| !columns.is_empty()) {
        *hash = columns.iter().fold(*hash, |hash, &column| link(hash, table.value(&row, column)));
    }
    hashes
}

/// The share of `contents` that equal another.
fn duplicate_share(contents: impl Iterator<Item = u64>) -> f64 {
    let mut contents: Vec<_> = contents.collect();
    contents.sort_unstable();
    let duplicates: usize = contents.chunk_by(PartialEq::eq).map(<[_]>::len).filter(|equal| *equal > 1).sum();
    duplicates as f64 / contents.len().max(1) as f64
}

pub struct Keys<'a> {
    /// By row.
    contents: Vec<u64>,
    originals: &'a [u32],
    rewards: &'a [f64],
    identities: Vec<u64>,
    /// Of the contents that recur: how many have been taken.
    counts: HashMap<u64, u32, FixedState>,
    /// The rows that became steps.
    taken: Vec<u32>,
    columns: Vec<String>,
}

impl<'a> Keys<'a> {
    /// `own` holds the inputs and the action. Each of `more` is added only while rows are still often equal, since a
    /// later table may lack it, unless all are `inherited`.
    pub fn new(
        table: &Table,
        own: &[usize],
        more: &[usize],
        inherited: bool,
        (rewards, originals): (&'a [f64], &'a [u32]),
    ) -> Self {
        let mut contents = linked(table, own, rewards.iter().map(|reward| link(0, *reward)).collect());
        let mut columns = Vec::new();
        for &column in more {
            let distinct = (0..).zip(originals).filter(|(row, original)| row == *original);
            if inherited || duplicate_share(distinct.map(|(row, _)| contents[row as usize])) > RARE_DUPLICATES
            {
                contents = linked(table, &[column], contents);
                columns.push(table.name(column).to_owned());
            }
        }
        let mut counts = repeated(contents.iter().copied());
        counts.values_mut().for_each(|count| *count = 0);
        let identities = vec![0; contents.len()];
        Self { contents, originals, rewards, identities, counts, taken: Vec::new(), columns }
    }

    /// Takes in the next step, and gives its content and its identity.
    pub fn push(&mut self, row: u32) -> [u64; 2] {
        let (content, original) = (self.contents[row as usize], self.originals[row as usize] as usize);
        if self.identities[original] == 0 {
            let before =
                self.counts.get_mut(&content).map_or(0, |count| std::mem::replace(count, *count + 1));
            self.identities[original] = identity(content, before.into());
            self.taken.push(row);
        }
        [content, self.identities[original]]
    }

    pub fn finish(mut self) -> RowKey {
        self.identities = Vec::new();
        let (reward, content) =
            (|row: &u32| self.rewards[*row as usize], |row: &u32| self.contents[*row as usize]);
        let usual_reward = Some(median(self.taken.iter().map(reward).collect()))
            .filter(|it| it.is_finite())
            .unwrap_or_default();
        RowKey {
            usual_reward,
            twins: [false, true].map(|is_usual| {
                duplicate_share(
                    self.taken.iter().filter(|row| (reward(row) == usual_reward) == is_usual).map(content),
                )
            }),
            rows: self.taken.len(),
            sum: self.taken.iter().map(content).fold(0, u64::wrapping_add),
            columns: self.columns,
        }
    }
}
