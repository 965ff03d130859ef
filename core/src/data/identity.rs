//! Recognises an episode by its content, since ids recur between files.
//!
//! Policy files store these hashes, so the way they are computed is part of that format.

use std::collections::HashSet;

use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_64_with_seed};

use super::dataset::{Episode, View};
use super::finding::Finding;
use crate::text::count;

/// Gives each episode its identity.
///
/// In a coarse log, such as a few offers to a few customer segments, separate episodes are often
/// equal by chance. Their content cannot tell them apart, so their identity also depends on the
/// whole log and on their place in it.
pub fn assign(view: View, episodes: &mut [Episode], findings: &mut Vec<Finding>) {
    let (mut hasher, mut bytes) = (Xxh3::new(), Vec::new());
    for episode in episodes.iter_mut() {
        hasher.reset();
        for step in episode.steps() {
            bytes.clear();
            let rest = view.action(step).iter().map(|&value| value as f32).chain([view.reward(step) as f32]);
            view.obs(step).iter().copied().chain(rest).for_each(|value| bytes.extend(value.to_le_bytes()));
            hasher.update(&bytes);
        }
        episode.identity = hasher.digest();
    }
    let mut distinct = HashSet::new();
    let originals: Vec<_> = episodes.iter().filter(|episode| distinct.insert(episode.identity)).collect();
    let copies = episodes.len() - originals.len();
    if copies > 0 && is_coarse(view, &originals) {
        let whole =
            episodes.iter().fold(0, |hash, episode| xxh3_64_with_seed(&episode.identity.to_le_bytes(), hash));
        for (index, episode) in episodes.iter_mut().enumerate() {
            episode.identity = xxh3_64_with_seed(&(index as u64).to_le_bytes(), whole);
        }
    } else if copies > 0 {
        findings.push(Finding::warning(format!(
            "the log holds exact copies of other episodes ({}). Each is used once. Check that no file was copied.",
            count(copies, "episode")
        )));
    }
}

/// Whether different episodes often pass through exactly the same observations.
fn is_coarse(view: View, originals: &[&Episode]) -> bool {
    let steps = originals.iter().flat_map(|episode| episode.steps()).take(100_000);
    let hashes: Vec<_> = steps.map(|step| xxh3_64(bytemuck::cast_slice(view.obs(step)))).collect();
    let one_step_decisions = originals.iter().all(|episode| episode.len == 1) && hashes.len() < 1000;
    one_step_decisions || hashes.iter().collect::<HashSet<_>>().len() * 10 < hashes.len() * 8
}
