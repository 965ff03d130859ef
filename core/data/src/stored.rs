//! Writes what is known about a log beside its columns, and opens it again without a pass over them.
//!
//! Only the build that wrote these bytes reads them, and the caller checks that they are unchanged.

use std::sync::{Arc, OnceLock};

use bytemuck::cast_slice;
use offbeat_policy::error::{Error, Result};
use offbeat_policy::space::ActionSpace;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Trend;
use super::blocks::Blocks;
use super::dataset::Dataset;
use super::episode::{Ending, Episode};
use super::finding::Finding;
use super::parsed::Parsed;
use super::recipe::Span;
use super::statistics::{self, Statistics};
use super::store::{Column, Sink, typed};

const ENDINGS: [Ending; 3] = [Ending::Terminated, Ending::Truncated, Ending::Incomplete];

/// A dataset without its columns and episodes.
#[derive(Serialize, Deserialize)]
struct Index {
    earlier: usize,
    /// The blocks' length, the logged episodes' time limit, and their number.
    blocks: Option<(usize, Option<usize>, usize)>,
    allowed: Vec<(i64, usize)>,
    trend: Option<Trend>,
    actions: ActionSpace,
    normalized: bool,
    time_limit: Option<usize>,
    has_probabilities: bool,
    chain_breaks: usize,
    endings_unknown: bool,
    endings_guessed: bool,
    findings: Vec<Finding>,
    statistics: statistics::Stored,
    wording: (Option<String>, Option<Span>),
}

fn write(index: &impl Serialize, sink: &mut dyn Sink) -> Result<()> {
    let bytes = serde_json::to_vec(index)
        .map_err(|cause| Error::Failed(format!("the log's index cannot be written: {cause}")))?;
    sink.append(Column::Index, &bytes)?;
    sink.seal(Column::Index).map(drop)
}

fn read<T: DeserializeOwned>(stored: &mut dyn Sink) -> Result<T> {
    serde_json::from_slice((*stored.seal(Column::Index)?).as_ref())
        .map_err(|cause| Error::Failed(format!("the log's index is damaged: {cause}")))
}

impl Parsed {
    /// `sink` holds the columns already.
    pub fn store(&self, sink: &mut dyn Sink) -> Result<()> {
        write(&self.facts, sink)
    }

    pub fn open(stored: &mut dyn Sink) -> Result<Self> {
        Self::new(read(stored)?, stored)
    }
}

impl Dataset {
    /// `sink` is the one that it was resolved with.
    pub fn store(&self, sink: &mut dyn Sink) -> Result<()> {
        let words = |&Episode { start, len, ending, has_final_obs, identity }: &Episode| {
            [start as u64, (len as u64) << 8 | (ending as u64) << 1 | u64::from(has_final_obs), identity]
        };
        for episodes in self
            .blocks
            .iter()
            .map(|blocks| &blocks.logged)
            .chain([&self.episodes])
            .flat_map(|episodes| episodes.chunks(4096))
        {
            sink.append(Column::Episodes, cast_slice(&episodes.iter().map(words).collect::<Vec<_>>()))?;
        }
        sink.seal(Column::Episodes)?;
        let index = Index {
            earlier: self.columns.earlier,
            blocks: self
                .blocks
                .as_ref()
                .map(|blocks| (blocks.length, blocks.time_limit, blocks.logged.len())),
            allowed: self.allowed.clone(),
            trend: self.trend,
            actions: self.actions.clone(),
            normalized: self.normalized,
            time_limit: self.time_limit,
            has_probabilities: self.has_probabilities,
            chain_breaks: self.chain_breaks,
            endings_unknown: self.endings_unknown,
            endings_guessed: self.endings_guessed,
            findings: self.findings.to_vec(),
            statistics: self.statistics().to_stored(),
            wording: self.wording.clone(),
        };
        write(&index, sink)
    }

    pub fn open(parsed: &Parsed, stored: &mut dyn Sink) -> Result<Self> {
        let (index, words): (Index, _) = (read(stored)?, stored.seal(Column::Episodes)?);
        let episode = |&[start, rest, identity]: &[u64; 3]| Episode {
            start: start as usize,
            len: (rest >> 8) as usize,
            ending: ENDINGS[(rest >> 1 & 3) as usize],
            has_final_obs: rest & 1 == 1,
            identity,
        };
        let (logged, episodes) = typed(&words).split_at(index.blocks.map_or(0, |(_, _, logged)| logged));
        Ok(Self {
            columns: parsed.columns.with_windows(index.earlier, stored)?,
            episodes: episodes.iter().map(episode).collect(),
            blocks: index.blocks.map(|(length, time_limit, _)| Blocks {
                length,
                time_limit,
                logged: logged.iter().map(episode).collect(),
            }),
            obs_names: parsed.facts.naming.features.window_names(index.earlier).into(),
            allowed: index.allowed,
            wording: index.wording,
            trend: index.trend,
            actions: index.actions,
            normalized: index.normalized,
            time_limit: index.time_limit,
            has_probabilities: index.has_probabilities,
            chain_breaks: index.chain_breaks,
            endings_unknown: index.endings_unknown,
            endings_guessed: index.endings_guessed,
            findings: index.findings.into(),
            statistics: Arc::new(
                Statistics::from_stored(index.statistics, parsed.facts.naming.features.used())
                    .map_or_else(OnceLock::new, OnceLock::from),
            ),
        })
    }
}
