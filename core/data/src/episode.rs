//! An episode, and the limits on episodes.

use std::ops::Range;

/// The longest episode that can be judged.
pub const MAX_HORIZON: usize = 20_000;
/// Below this many independent episodes no verdict is given.
pub const MIN_TEST_EPISODES: usize = 8;

/// How an episode stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// A real ending: nothing could have followed.
    Terminated,
    /// Cut off by a time limit: the process would have gone on.
    Truncated,
    /// The log stops without a flag. It is treated as cut off.
    Incomplete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Episode {
    /// Its first step. Steps are numbered episode after episode.
    pub start: usize,
    pub len: usize,
    pub ending: Ending,
    /// Whether the observation after its last step is known.
    pub has_final_obs: bool,
    /// A hash of its content; see `identity.rs`.
    pub identity: u64,
}

impl Episode {
    pub fn steps(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    pub fn last(&self) -> usize {
        self.start + self.len - 1
    }
}

/// Anything that is kept for each step is kept for at most this many, so that memory does not grow with the log.
pub const MANY_STEPS: usize = 1 << 20;

/// All of some shuffled episodes, or a sample of them if they have [`MANY_STEPS`].
pub fn few(episodes: &[Episode]) -> &[Episode] {
    let reaching = |steps: usize| {
        episodes
            .iter()
            .scan(0, |sum, episode| Some(std::mem::replace(sum, *sum + episode.len) + episode.len))
            .position(|sum| sum > steps)
    };
    reaching(MANY_STEPS).and(reaching(MANY_STEPS / 4)).map_or(episodes, |last| &episodes[..=last])
}
