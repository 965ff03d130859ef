//! Cuts an unbroken log by time into blocks that count as episodes. The steps between two blocks are
//! left out, so that one block's noise has faded before the next begins.

use std::sync::Arc;

use offbeat_policy::error::{Result, require};
use offbeat_policy::text::count;
use offbeat_policy::wording::BLOCK;

use super::config::DataConfig;
use super::episode::{Ending, Episode, MAX_HORIZON, MIN_TEST_EPISODES};
use super::finding::Finding;
use super::identity;
use super::recipe::Pace;
use super::view::View;

/// A log of few episodes is unbroken if they average this many steps.
const UNBROKEN: usize = 800;
/// Unless a length is given, there are about this many blocks, within these lengths.
const BLOCKS: usize = 40;
const LENGTHS: (usize, usize) = (50, 200);
/// A continuing process has about so many blocks between two pauses, of at least so many decisions. It is cut only if
/// they hold this share of its steps.
const PER_RUN: usize = 6;
const LEAST_DECISIONS: usize = 12;
const KEPT: f64 = 0.6;
/// A block is this many times as long as a gap.
const PER_GAP: usize = 10;
/// A log is cut only if an episode is as long as this many blocks.
const LEAST_BLOCKS: usize = 4;

#[derive(Clone)]
pub struct Blocks {
    pub length: usize,
    /// The episodes as they were logged, and their time limit.
    pub(crate) logged: Arc<[Episode]>,
    pub(crate) time_limit: Option<usize>,
}

/// The length of the blocks, if the log is to be cut.
pub fn length(episodes: &[Episode], config: &DataConfig, continuing: Option<Pace>) -> Result<Option<usize>> {
    let steps: usize = episodes.iter().map(|episode| episode.len).sum();
    let longest = episodes.iter().map(|episode| episode.len).max().unwrap_or(0);
    let fits = |length: &usize| longest / LEAST_BLOCKS >= *length;
    require(
        config.block.is_none_or(|length| fits(&length)),
        "data.block",
        format!(
            "the longest episode has {}, and must hold {LEAST_BLOCKS} blocks. Lower this setting or leave it out.",
            count(longest, "step")
        ),
    )?;
    let is_long =
        longest > MAX_HORIZON || (episodes.len() < MIN_TEST_EPISODES && steps >= UNBROKEN * episodes.len());
    let (most, least) = continuing.map_or((usize::MAX, LENGTHS.0), |pace| {
        (steps / episodes.len() / PER_RUN, (LENGTHS.0 / pace.rows).max(LEAST_DECISIONS))
    });
    let usual = (steps / (BLOCKS + BLOCKS / PER_GAP)).min(most).clamp(least, LENGTHS.1);
    let whole =
        episodes.iter().flat_map(|own| of_episode(*own, usual)).filter(|own| own.len == usual).count();
    let is_worth_it = whole >= MIN_TEST_EPISODES && (whole * usual) as f64 >= KEPT * steps as f64;
    let unbroken = is_long || (continuing.is_some() && !config.judges && is_worth_it);
    // A policy knows the steps that it saw only as blocks of its own length.
    let inherited = config.inherited_block.filter(|length| longest > *length);
    Ok(config.block.or(inherited).or(unbroken.then_some(usual).filter(fits)))
}

/// Blocks start at fixed steps of their episode, so a log that grows keeps those it had. A part of a
/// block at the end is kept only if it is a whole episode, or holds a real ending. So is a gap that holds one.
fn of_episode(episode: Episode, length: usize) -> impl Iterator<Item = Episode> {
    let (period, ends) = (length + length.div_ceil(PER_GAP), episode.ending == Ending::Terminated);
    let last_gap = (episode.len - 1) / period * period + length;
    let offsets =
        (0..episode.len).step_by(period).chain((ends && last_gap < episode.len).then_some(last_gap));
    offsets.filter_map(move |offset| {
        let block =
            Episode { start: episode.start + offset, len: length.min(episode.len - offset), ..episode };
        if block.last() < episode.last() {
            return Some(Episode { ending: Ending::Truncated, has_final_obs: true, ..block });
        }
        (block.len == length || offset == 0 || ends).then_some(block)
    })
}

/// Those of a process that `is_continuing` are all of one length.
pub fn cut(
    view: View,
    episodes: &[Episode],
    (length, is_continuing): (usize, bool),
    findings: &mut Vec<Finding>,
) -> Vec<Episode> {
    let mut blocks: Vec<_> = episodes.iter().flat_map(|episode| of_episode(*episode, length)).collect();
    blocks.retain(|block| !is_continuing || block.len == length);
    identity::assign(view, &mut blocks, &mut Vec::new());
    findings.push(Finding::note(format!(
        "the log is unbroken, so it was cut into {} of {}, {} apart. Each counts as an episode, and returns are per block. If an action's effect lasts longer, give a greater {BLOCK}.",
        count(blocks.len(), "block"),
        count(length, "step"),
        count(length.div_ceil(PER_GAP), "step")
    )));
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_gaps_and_only_a_real_ending_keeps_a_part_of_one() {
        let cut = |ending| {
            let episode = Episode { start: 7, len: 50, ending, has_final_obs: false, identity: 0 };
            of_episode(episode, 20).map(|block| (block.start, block.len, block.ending)).collect::<Vec<_>>()
        };
        assert_eq!(cut(Ending::Incomplete), [(7, 20, Ending::Truncated), (29, 20, Ending::Truncated)]);
        assert_eq!(cut(Ending::Terminated)[2], (51, 6, Ending::Terminated));
        let in_a_gap =
            Episode { start: 0, len: 44, ending: Ending::Terminated, has_final_obs: false, identity: 0 };
        assert_eq!(of_episode(in_a_gap, 20).last(), Some(Episode { start: 42, len: 2, ..in_a_gap }));
    }
}
