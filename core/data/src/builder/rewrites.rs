//! RLlib's recorder writes all that it has recorded so far into each new folder. This finds those rows.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::batch::Batch;
use crate::episodes::row_hash;

/// A file begins a recording again if this many first rows agree, or all that there are.
const HEAD: usize = 32;

#[derive(Default)]
pub struct Rewrites {
    /// The hash of each row of each recording, by that of its first.
    recordings: HashMap<u64, Vec<u64>, FixedState>,
    /// The recording that is being read, and how many of its rows have come.
    place: (u64, usize),
    /// The file and the folder of the row before.
    last: Option<(usize, String)>,
}

fn hash(batch: &Batch, row: usize) -> u64 {
    let id = batch.episode.as_ref().map_or(0, |ids| ids[row]);
    xxh3_64_with_seed(&id.to_le_bytes(), row_hash(batch, row))
}

impl Rewrites {
    /// Whether an earlier file has the row. `name` is that of its own `file`.
    pub fn has(&mut self, batch: &Batch, row: usize, file: usize, name: &str) -> bool {
        let own = hash(batch, row);
        if self.last.as_ref().is_none_or(|(last, _)| *last != file) {
            let folder = name.rsplit_once(['/', '\\']).map_or("", |(folder, _)| folder);
            let is_new_folder =
                self.last.replace((file, folder.into())).is_none_or(|(_, last)| last != folder);
            let begins_alike = |rows: &Vec<u64>| {
                rows.iter().zip(row..batch.rows()).take(HEAD).all(|(known, row)| *known == hash(batch, row))
            };
            match self.recordings.get(&own).map(begins_alike) {
                Some(true) => self.place = (own, 0),
                None if is_new_folder => self.place = (own, 0),
                Some(false) if is_new_folder => self.place = (file as u64, 0),
                _ => {}
            }
        }
        let (rows, at) = (self.recordings.entry(self.place.0).or_default(), self.place.1);
        self.place.1 += 1;
        let is_known = rows.get(at) == Some(&own);
        if !is_known {
            rows.truncate(at);
            rows.push(own);
        }
        is_known
    }
}
