//! Which of a log's episodes a policy was trained on.

use std::collections::{HashMap, HashSet};

use foldhash::fast::FixedState;

use super::blocks::Blocks;
use super::dataset::Dataset;
use super::episode::Episode;
use super::table::{RARE_DUPLICATES, identity};
use crate::recipe::RowKey;

/// Whether a row lies among shared ones is judged from this many on each side.
const NEIGHBOURS: usize = 12;

/// A single decision.
#[derive(Clone, Copy)]
struct Decision {
    content: u64,
    has_usual_reward: bool,
    position: [u32; 3],
}

/// Whether each row is among the `seen`, if rows are numbered among their equals from the first of these.
fn matches(rows: &[Decision], seen: &[u64]) -> Vec<bool> {
    let mut counts = HashMap::<u64, u64, FixedState>::default();
    let is_seen = |row: &Decision| {
        let count = counts.entry(row.content).or_default();
        seen.binary_search(&identity(row.content, std::mem::replace(count, *count + 1))).is_ok()
    };
    rows.iter().map(is_seen).collect()
}

/// Where the whole of the policy's table stands among the rows, in any order.
fn whole_table(rows: &[Decision], key: &RowKey) -> Option<usize> {
    let mut sum = 0u64;
    let end = (0..rows.len()).find(|&at| {
        sum = sum
            .wrapping_add(rows[at].content)
            .wrapping_sub(at.checked_sub(key.rows).map_or(0, |first| rows[first].content));
        at + 1 >= key.rows && sum == key.sum
    });
    end.map(|end| end + 1 - key.rows)
}

/// Whether each row is one of the policy's table that is among the `seen`. Taking out every row that equals one of
/// those would take out the common kinds of new rows too, and bias what is left.
fn shared(rows: &[Decision], seen: &[u64], key: &RowKey) -> Vec<bool> {
    let mut is_shared = vec![false; rows.len()];
    if key.twins.iter().all(|share| *share <= RARE_DUPLICATES) {
        return matches(rows, seen);
    }
    // Shared rows stand together in time, or in the file.
    let places: Vec<_> = (0..rows.len()).collect();
    let mut as_filed = places.clone();
    as_filed.sort_by_key(|&at| rows[at].position);
    let (orders, among) =
        ([&as_filed, &places], |places: &[usize]| places.iter().map(|&at| rows[at]).collect::<Vec<_>>());
    if let Some(own) =
        orders.iter().find_map(|order| Some(&order[whole_table(&among(order), key)?..][..key.rows]))
    {
        own.iter().zip(matches(&among(own), seen)).for_each(|(&at, is_seen)| is_shared[at] = is_seen);
        return is_shared;
    }
    let is_known: Vec<_> =
        rows.iter().map(|row| seen.binary_search(&identity(row.content, 0)).is_ok()).collect();
    let chance = |at: usize| key.twins[usize::from(rows[at].has_usual_reward)].max(RARE_DUPLICATES);
    // First, stretches of known rows that chance does not give.
    let stretches = |order: &'_ Vec<usize>| {
        let is_surprising = |stretch: &&[usize]| {
            let surprise: f64 = stretch.iter().map(|&at| -chance(at).sqrt().ln()).sum();
            is_known[stretch[0]] && stretch.len() > NEIGHBOURS && surprise > (rows.len() as f64).ln() + 7.0
        };
        order.chunk_by(|a, b| is_known[*a] == is_known[*b]).filter(is_surprising).collect::<Vec<_>>().concat()
    };
    let longest = orders.map(stretches).into_iter().max_by_key(Vec::len).unwrap_or_default();
    longest.into_iter().for_each(|at| is_shared[at] = true);
    // Then as many of the other known rows as chance does not account for.
    let rest = [false, true].map(|kind| -> Vec<_> {
        places.iter().copied().filter(|&at| !is_shared[at] && rows[at].has_usual_reward == kind).collect()
    });
    let excess = |rest: &[usize]| {
        let (all, chance) = (rest.len() as f64, rest.first().map_or(1.0, |&at| chance(at)));
        let beyond = rest.iter().filter(|&&at| is_known[at]).count() as f64 - chance * all;
        // The share of duplicates is an estimate too.
        let error = (chance * (1.0 - chance) * all * (1.0 + 4.0 * all / key.rows as f64)).sqrt();
        (beyond / (1.0 - chance).max(0.01), beyond > 4.0 * error + 1.0 && chance < 0.9)
    };
    if rest.iter().any(|rest| excess(rest).1) {
        for rest in &rest {
            let (amount, mut known) = (excess(rest).0, rest.clone());
            known.retain(|&at| is_known[at]);
            let around =
                |at: usize| &is_known[at.saturating_sub(NEIGHBOURS)..rows.len().min(at + NEIGHBOURS + 1)];
            known.sort_by_cached_key(|&at| {
                (around(at).iter().filter(|known| !**known).count(), identity(rows[at].content, at as u64))
            });
            known.into_iter().take(amount.round() as usize).for_each(|at| is_shared[at] = true);
        }
    }
    is_shared
}

impl Dataset {
    /// The episodes whose identity is not among the ascending `seen`, nor that of the episode they were cut from.
    pub fn unseen(&self, seen: &[u64]) -> Vec<Episode> {
        let view = self.view();
        if let Some(key) = view
            .naming
            .recipe
            .as_ref()
            .and_then(|recipe| recipe.key.as_ref())
            .filter(|_| view.key(0).is_some())
        {
            let mut taken = HashSet::<_, FixedState>::default();
            let distinct: Vec<_> =
                self.episodes.iter().filter(|episode| taken.insert(episode.identity)).collect();
            let decision = |episode: &&Episode| Decision {
                content: view.key(episode.start).unwrap_or_default()[0],
                has_usual_reward: view.reward(episode.start) == key.usual_reward,
                position: view.position(episode.start),
            };
            let is_shared = shared(&distinct.iter().map(decision).collect::<Vec<_>>(), seen, key);
            for (episode, _) in distinct.iter().zip(is_shared).filter(|(_, is_shared)| *is_shared) {
                taken.remove(&episode.identity);
            }
            return self
                .episodes
                .iter()
                .copied()
                .filter(|episode| taken.contains(&episode.identity))
                .collect();
        }
        let is_new = |episode: &Episode| seen.binary_search(&episode.identity).is_err();
        let of_new_episode = |block: &Episode| {
            self.blocks.as_ref().is_none_or(|Blocks { logged, .. }| {
                is_new(&logged[logged.partition_point(|episode| episode.last() < block.start)])
            })
        };
        self.episodes.iter().copied().filter(|episode| is_new(episode) && of_new_episode(episode)).collect()
    }
}
