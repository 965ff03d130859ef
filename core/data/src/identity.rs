//! Recognises an episode by its content, since ids recur between files.
//!
//! Short episodes, and those of a process with few states, are often equal by chance: two anonymous
//! customers get the same offer and buy nothing. Treating those as one would bias every figure. Such
//! an episode is known by its content together with all that comes before it in its file, which
//! still recognises a file that was copied or has grown. A table's single decisions have theirs from `table::keys`.
//!
//! Policy files store these hashes, so the way they are computed is part of that format.

use std::collections::{HashMap, HashSet};

use foldhash::fast::FixedState;
use offbeat_policy::text::count;
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_64_with_seed};

use super::episode::Episode;
use super::finding::Finding;
use super::view::View;

/// An episode with this many steps, and this many different fractional values, is never equalled by chance.
const MIN_UNIQUE_STEPS: (usize, usize) = (3, 8);
/// Nor is one of this many steps, unless the process has few states.
const LONG: usize = 20;
/// Nor is a run of this many episodes. Shorter files are joined to the next one.
const RUN: usize = 32;

type Set = HashSet<u64, FixedState>;

pub fn assign(view: View, episodes: &mut [Episode], findings: &mut Vec<Finding>) {
    if view.key(0).is_some() {
        episodes
            .iter_mut()
            .for_each(|episode| episode.identity = view.key(episode.start).unwrap_or_default()[1]);
    } else {
        by_content(view, episodes);
    }
    let copies = repeats(&repeated(episodes.iter().map(|episode| episode.identity)));
    if copies > 0 {
        findings.push(Finding::warning(format!(
            "the log holds exact copies of other episodes ({}). Each is used once. Check that no file was copied.",
            count(copies, "episode")
        )));
    }
}

fn by_content(view: View, episodes: &mut [Episode]) {
    let mut equals = HashMap::<u64, usize, FixedState>::default();
    for episode in episodes.iter_mut() {
        episode.identity = content_hash(view, episode);
        *equals.entry(episode.identity).or_default() += 1;
    }
    let coarse = equals.len() < episodes.len() && is_coarse(view, episodes);
    let stands_alone = |episode: &Episode| match equals[&episode.identity] {
        1 => episode.len >= LONG || has_fractions(view, episode, 2),
        _ => {
            !coarse
                && (episode.len >= LONG
                    || (episode.len >= MIN_UNIQUE_STEPS.0
                        && has_fractions(view, episode, MIN_UNIQUE_STEPS.1)))
        }
    };

    let (mut runs, mut taken, mut rest) = (Set::default(), Set::default(), &mut *episodes);
    while !rest.is_empty() {
        let len = (RUN..rest.len()).find(|&at| view.file(rest[at].start) != view.file(rest[at - 1].start));
        let run;
        (run, rest) = rest.split_at_mut(len.unwrap_or(rest.len()));
        let mut chain = Vec::with_capacity(run.len());
        for episode in &*run {
            chain.push(link(chain.last().copied().unwrap_or(0), episode.identity));
        }
        let is_copy = !runs.insert(chain[chain.len() - 1]);
        for (episode, mut hash) in run.iter_mut().zip(chain).filter(|(episode, _)| !stands_alone(episode)) {
            // Two runs may begin alike by chance.
            while !taken.insert(hash) && !is_copy {
                hash = link(hash, runs.len() as u64);
            }
            episode.identity = hash;
        }
    }
}

fn link(hash: u64, next: u64) -> u64 {
    xxh3_64_with_seed(&next.to_le_bytes(), hash)
}

/// A step's observation, action and reward. As f32, they are the same whether packed or written out.
fn values(view: View<'_>, step: usize) -> impl Iterator<Item = f32> {
    // A reward that rests on samples is estimated from the whole log, and changes when that grows.
    let is_own = view.naming.recipe.as_ref().is_none_or(|recipe| recipe.lag.is_empty());
    let rest =
        view.action(step).iter().map(|&value| value as f32).chain(is_own.then(|| view.reward(step) as f32));
    view.naming.features.stable(view.obs(step)).chain(rest)
}

fn content_hash(view: View, episode: &Episode) -> u64 {
    let (mut hasher, mut bytes) = (Xxh3::new(), Vec::new());
    for step in episode.steps() {
        bytes.clear();
        values(view, step).for_each(|value| bytes.extend(value.to_le_bytes()));
        hasher.update(&bytes);
    }
    hasher.digest()
}

/// Whether the episode holds at least `least` different values that are not whole numbers.
fn has_fractions(view: View, episode: &Episode, least: usize) -> bool {
    let mut found = Vec::new();
    episode.steps().flat_map(|step| values(view, step)).filter(|value| value.fract() != 0.0).any(|value| {
        if !found.contains(&value) {
            found.push(value);
        }
        found.len() >= least
    })
}

/// Whether different episodes often pass through exactly the same observations.
fn is_coarse(view: View, episodes: &[Episode]) -> bool {
    let mut distinct = Set::default();
    let steps = episodes
        .iter()
        .filter(|episode| distinct.insert(episode.identity))
        .flat_map(Episode::steps)
        .take(100_000);
    let stable = |step: usize| view.naming.features.stable(view.obs(step)).collect::<Vec<_>>();
    let hashes: Vec<_> = steps.map(|step| xxh3_64(bytemuck::cast_slice(&stable(step)))).collect();
    hashes.iter().copied().collect::<Set>().len() * 10 < hashes.len() * 8
}

/// Each of some hashes that occurs more than once, with its number. Sorting them takes a third of the memory of a set.
pub fn repeated(hashes: impl IntoIterator<Item = u64>) -> HashMap<u64, u32, FixedState> {
    let mut sorted: Vec<_> = hashes.into_iter().collect();
    sorted.sort_unstable();
    let equal = sorted.chunk_by(PartialEq::eq).filter(|equal| equal.len() > 1);
    equal.map(|equal| (equal[0], equal.len() as u32)).collect()
}

/// How many of some hashes equal one before them, given those that are [`repeated`].
pub fn repeats(repeated: &HashMap<u64, u32, FixedState>) -> usize {
    repeated.values().map(|count| *count as usize - 1).sum()
}
