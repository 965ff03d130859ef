//! Fills bad cells or drops their rows, where the user asked for that.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use offbeat_policy::error::Place;
use offbeat_policy::text::{count, percent};

use super::cells::usable;
use crate::batch::{Batch, Table};
use crate::episodes::{Flag, Key, flag, key};
use crate::finding::{Finding, Tally};

#[derive(Default)]
pub struct Repair {
    /// Each open episode's latest readings.
    latest: HashMap<Key, Vec<f64>, FixedState>,
    filled: Tally,
    dropped: Tally,
}

fn row_mut(table: &mut Table, row: usize) -> &mut [f64] {
    let width = table.width();
    &mut table.values[row * width..][..width]
}

impl Repair {
    /// Gives each bad cell among the `selected` observations its column's previous reading.
    pub fn fill(
        &mut self,
        batch: &mut Batch,
        row: usize,
        policy: usize,
        selected: &[usize],
        place: impl Fn() -> Place,
    ) {
        let (key, ends) = (key(batch, row, policy), flag(batch, row) != Flag::None);
        let (obs, latest) = (row_mut(&mut batch.obs, row), self.latest.entry(key).or_default());
        latest.resize(obs.len(), f64::NAN);
        let mut filled = false;
        for &column in selected {
            if usable(obs[column]) {
                latest[column] = obs[column];
            } else if usable(latest[column]) {
                (obs[column], filled) = (latest[column], true);
            }
        }
        if let Some(next) = batch.next_obs.as_mut().map(|next| row_mut(next, row)) {
            for &column in selected {
                if !usable(next[column]) {
                    (next[column], filled) = (obs[column], true);
                }
            }
        }
        if filled {
            self.filled.add(place);
        }
        if ends {
            self.latest.remove(&key);
        }
    }

    /// Whether a row has to be dropped. A bad probability only counts as missing.
    pub fn drops(
        &mut self,
        batch: &Batch,
        row: usize,
        selected: &[usize],
        place: impl Fn() -> Place,
    ) -> bool {
        let readings = [Some(&batch.obs), batch.next_obs.as_ref()].into_iter().flatten().flat_map(|table| {
            let values = table.row(row);
            selected.iter().map(move |&column| values[column])
        });
        let rest = batch.actions.row(row).iter().copied().chain([batch.rewards[row]]);
        let mut flags = [&batch.terminated, &batch.truncated, &batch.done].into_iter().flatten();
        let is_whole = readings.chain(rest).chain(batch.time.as_ref().map(|times| times[row])).all(usable)
            && flags.all(|flags| flags[row] == 0.0 || flags[row] == 1.0);
        if !is_whole {
            self.note_dropped(place);
        }
        !is_whole
    }

    pub fn note_dropped(&mut self, place: impl FnOnce() -> Place) {
        self.dropped.add(place);
    }

    /// `kept` is the number of rows that were not dropped.
    pub fn findings(self, kept: usize) -> impl Iterator<Item = Finding> {
        [
            self.filled.finding(|amount| Finding::warning(format!(
                "bad inputs were given their column's previous reading ({} in all).",
                count(amount, "row")
            ))),
            self.dropped.finding(|amount| Finding::warning(format!(
                "rows with a bad cell were dropped, and their episodes cut there ({}, {} of all). Returns are those of the pieces. If cells go missing when things go badly or well, the verdict is biased.",
                count(amount, "row"),
                percent(amount as f64 / (amount + kept) as f64)
            ))),
        ]
        .into_iter()
        .flatten()
    }
}
