//! Sorts rows into episodes, which may be interleaved and may continue in later lines and files.

use std::collections::{HashMap, HashSet};

use bytemuck::cast_slice;
use foldhash::fast::FixedState;
use offbeat_policy::error::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::batch::{Batch, PerRow};
use super::store::{Column, Sink};

/// Closed episodes are remembered until between one and two times this many others have closed.
const REMEMBERED: usize = 4096;
/// Where episodes never close, repeats are looked for only among this many rows.
const MAX_HASHES: usize = 1 << 22;

/// The flag that closed an episode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    Terminated,
    Truncated,
    /// The lone `dones`, which may mean either.
    Done,
    None,
}

impl Flag {
    pub const ALL: [Self; 4] = [Self::Terminated, Self::Truncated, Self::Done, Self::None];
}

/// What became of a row.
pub enum Taken {
    InOrder,
    /// Its `t` skips steps.
    AfterGap,
    /// Its `t` is before that of the episode's previous row.
    OutOfOrder,
    /// It was not taken: it and the rows after it, this many in all, repeat earlier ones.
    Repeats(usize),
}

/// The policy, the episode id and the agent.
pub type Key = (usize, i128, i128);

pub fn key(batch: &Batch, row: usize, policy: usize) -> Key {
    let id = |ids: &Option<PerRow<i128>>| ids.as_ref().map_or(i128::MIN, |ids| ids[row]);
    (policy, id(&batch.episode), id(&batch.agent))
}

struct OpenEpisode {
    index: u32,
    file: usize,
    /// The `t` of the first and of the latest row.
    times: Option<(f64, f64)>,
    /// A hash of the latest row's next observation.
    expected: Option<u64>,
    /// A hash of each row, kept only where rows have an id and a `t`.
    rows: Vec<u64>,
}

#[derive(Default)]
pub struct Grouper {
    open: HashMap<Key, OpenEpisode, FixedState>,
    closed: [HashMap<Key, OpenEpisode, FixedState>; 2],
    agents: HashSet<(usize, i128), FixedState>,
    /// Runs of kept rows that belong to one episode: that episode, the first row, and how many.
    runs: Vec<[u32; 3]>,
    /// Each episode's length and flag, in order of first appearance.
    pub episodes: Vec<(u32, Flag)>,
    /// Episodes that were cut off because their id began again.
    pub restarts: usize,
    /// Whether `t` has been seen to go up by one, so that it counts steps and is not a clock.
    counts_steps: bool,
    /// The hashes of rows that open episodes hold.
    hashes: usize,
    /// For an episode that was cut at a dropped row, its steps so far.
    cut: HashMap<Key, usize, FixedState>,
    /// The last pieces of such episodes, each with the whole episode's length.
    last_pieces: Vec<(usize, usize)>,
}

impl Grouper {
    /// Takes the row `row`, unless rows from there on repeat earlier ones.
    pub fn take(&mut self, batch: &Batch, row: usize, policy: usize, file: usize) -> Taken {
        let key = key(batch, row, policy);
        let time = batch.time.as_ref().map(|times| times[row]);
        let repeats = time.map_or(0, |time| self.repeats(batch, row, key, time, file));
        if repeats > 0 {
            return Taken::Repeats(repeats);
        }

        let Self { open, agents, episodes, restarts, .. } = self;
        let mut begin = || {
            agents.insert((policy, key.2));
            episodes.push((0, Flag::None));
            OpenEpisode {
                index: episodes.len() as u32 - 1,
                file,
                times: None,
                expected: None,
                rows: Vec::new(),
            }
        };
        let track = open.entry(key).or_insert_with(&mut begin);
        let (mut counts_anew, mut taken) = (false, Taken::InOrder);
        if let Some((time, (first, last))) = time.zip(track.times) {
            counts_anew = time < last && (time == first || time == 0.0 || track.file != file);
            self.counts_steps |= time == last + 1.0;
            if time < last && !counts_anew {
                taken = Taken::OutOfOrder;
            } else if time >= last + 2.0 && self.counts_steps {
                taken = Taken::AfterGap;
            }
        }
        let jumps = track.file != file
            && track.expected.is_some_and(|expected| expected != obs_hash(batch.obs.row(row)));
        if counts_anew || jumps {
            self.hashes -= std::mem::replace(track, begin()).rows.len();
            *restarts += 1;
        }
        track.file = file;
        track.times = time.map(|time| (track.times.map_or(time, |(first, _)| first), time));
        track.expected = batch.next_obs.as_ref().map(|next| obs_hash(next.row(row)));
        if time.is_some() && batch.episode.is_some() && self.hashes < MAX_HASHES {
            self.hashes += 1;
            track.rows.push(row_hash(batch, row));
        }
        match self.runs.last_mut() {
            Some([episode, _, len]) if *episode == track.index => *len += 1,
            last => {
                let first = last.map_or(0, |[_, first, len]| *first + *len);
                self.runs.push([track.index, first, 1]);
            }
        }
        let episode = &mut self.episodes[track.index as usize];
        *episode = (episode.0 + 1, flag(batch, row));
        if episode.1 != Flag::None {
            self.last_pieces.extend(
                self.cut.remove(&key).map(|before| (track.index as usize, before + episode.0 as usize)),
            );
            self.close(key);
        }
        taken
    }

    /// Leaves a row out. Its episode is cut off before it, and what follows is another.
    pub fn leave_out(&mut self, batch: &Batch, row: usize, policy: usize) {
        let key = key(batch, row, policy);
        let mut steps = self.cut.remove(&key).unwrap_or(0) + 1;
        if let Some(track) = self.open.remove(&key) {
            self.hashes -= track.rows.len();
            let episode = &mut self.episodes[track.index as usize];
            (steps, episode.1) = (steps + episode.0 as usize, Flag::Truncated);
        }
        if flag(batch, row) == Flag::None {
            self.cut.insert(key, steps);
        }
    }

    /// The last piece of an episode is short, but its lone `dones` may still be the time limit.
    pub fn settle_pieces(&mut self) {
        let lengths = self.episodes.iter().map(|episode| episode.0 as usize);
        let longest = lengths.chain(self.last_pieces.iter().map(|piece| piece.1)).max();
        for &(index, whole) in &self.last_pieces {
            if Some(whole) == longest && self.episodes[index].1 == Flag::Done {
                self.episodes[index].1 = Flag::Truncated;
            }
        }
    }

    fn close(&mut self, key: Key) {
        let Some(track) = self.open.remove(&key).filter(|track| !track.rows.is_empty()) else { return };
        self.hashes -= track.rows.len();
        if self.closed[0].len() == REMEMBERED {
            self.closed.swap(0, 1);
            self.closed[0].clear();
        }
        self.closed[0].insert(key, track);
    }

    /// RLlib writes a finished agent's trajectory again when its episode goes on in the next batch.
    /// Rows count as such a repeat only if they match to the end of what was seen. In a log of one
    /// agent, equal one-step episodes and equal episodes of another file are real and are kept.
    fn repeats(&self, batch: &Batch, row: usize, key: Key, time: f64, file: usize) -> usize {
        let Some(track) =
            self.open.get(&key).or_else(|| self.closed.iter().find_map(|closed| closed.get(&key)))
        else {
            return 0;
        };
        let Some((first, last)) = track.times else { return 0 };
        let may_repeat = self.agents.len() > 1 || (last > first && track.file == file);
        let earlier = track.rows.get((time - first) as usize..).unwrap_or_default();
        let matches = may_repeat
            && time <= last
            && row + earlier.len() <= batch.rows()
            && earlier.iter().enumerate().all(|(offset, hash)| *hash == row_hash(batch, row + offset));
        if matches { earlier.len() } else { 0 }
    }

    /// Writes [`Column::Order`] and [`Column::Lengths`].
    pub fn write(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.runs.sort_unstable();
        let mut rows = self.runs.iter().flat_map(|&[_, first, len]| first..first + len).peekable();
        while rows.peek().is_some() {
            sink.append(Column::Order, cast_slice(&rows.by_ref().take(1 << 14).collect::<Vec<_>>()))?;
        }
        let words = |&(len, flag): &(u32, Flag)| [len, flag as u32];
        self.episodes.chunks(1 << 14).try_for_each(|episodes| {
            sink.append(Column::Lengths, cast_slice(&episodes.iter().map(words).collect::<Vec<_>>()))
        })
    }
}

pub fn flag(batch: &Batch, row: usize) -> Flag {
    let set = |flags: &Option<PerRow<f64>>| flags.as_ref().is_some_and(|flags| flags[row] == 1.0);
    match (set(&batch.terminated), set(&batch.truncated), set(&batch.done)) {
        (true, _, _) => Flag::Terminated,
        (_, true, _) => Flag::Truncated,
        (_, _, true) => Flag::Done,
        _ => Flag::None,
    }
}

/// Rounds to f32 first, so that a file written as text continues one that was packed.
fn obs_hash(obs: &[f64]) -> u64 {
    obs.iter().fold(0, |hash: u64, &value| {
        (hash.rotate_left(23) ^ u64::from((value as f32).to_bits())).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

pub fn row_hash(batch: &Batch, row: usize) -> u64 {
    let rest = [batch.rewards[row], batch.time.as_ref().map_or(0.0, |times| times[row])];
    [batch.obs.row(row), batch.actions.row(row), &rest]
        .into_iter()
        .fold(0, |hash, values| xxh3_64_with_seed(cast_slice(values), hash))
}
