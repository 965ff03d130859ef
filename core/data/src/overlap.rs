//! Finds out whether steps that training saw come back inside episodes that look new, as they do when a log is
//! exported again from another start, in another order or with another reward. A bottom-k MinHash sketch stands for
//! those steps.

use std::collections::BTreeMap;

use offbeat_policy::Sketch;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::dataset::Dataset;
use super::episode::{Episode, few};
use super::view::View;

/// The hashes that a sketch keeps.
const KEPT: usize = 1024;
/// Where more of the steps than this equal another by chance, equal steps show nothing.
const MAX_CHANCE: f64 = 0.2;
/// An overlap counts from this many found steps, and this share beyond twice that of chance.
const LEAST: (usize, f64) = (8, 0.05);

/// Of each step's observation and action. Policy files store these, so this is part of that format.
fn hashes<'a>(view: View<'a>, episodes: &'a [Episode]) -> impl Iterator<Item = u64> {
    let mut bytes = Vec::new();
    episodes.iter().flat_map(Episode::steps).map(move |step| {
        let action = view.action(step).iter().map(|value| *value as f32);
        bytes.clear();
        bytes.extend(view.naming.features.stable(view.obs(step)).chain(action).flat_map(f32::to_le_bytes));
        xxh3_64_with_seed(&bytes, 1) >> 11
    })
}

impl Dataset {
    /// There is none for a large log, of which training sees each step too seldom to memorise it.
    pub fn sketch(&self, episodes: &[Episode]) -> Option<Sketch> {
        let mut counts = BTreeMap::<u64, usize>::new();
        for hash in hashes(self.columns.view(), Some(episodes).filter(|all| few(all).len() == all.len())?) {
            if counts.len() < KEPT || counts.last_key_value().is_some_and(|(last, _)| hash <= *last) {
                *counts.entry(hash).or_default() += 1;
            }
            if counts.len() > KEPT {
                counts.pop_last();
            }
        }
        let repeated: usize = counts.values().filter(|count| **count > 1).sum();
        let chance = repeated as f64 / counts.values().sum::<usize>() as f64;
        (chance <= MAX_CHANCE).then(|| Sketch { least: counts.into_keys().collect(), chance })
    }

    /// About what share of the steps of `episodes` is in the sketch's log, if that is more than chance gives.
    pub fn overlap(&self, episodes: &[Episode], Sketch { least, chance }: &Sketch) -> Option<f64> {
        let bound = if least.len() < KEPT { u64::MAX } else { *least.last()? };
        let comparable: Vec<_> =
            hashes(self.columns.view(), few(episodes)).filter(|hash| *hash <= bound).collect();
        let found = comparable.iter().filter(|hash| least.binary_search(hash).is_ok()).count();
        let share = found as f64 / comparable.len() as f64;
        (found >= LEAST.0 && share > 2.0 * chance + LEAST.1).then_some(share)
    }
}
