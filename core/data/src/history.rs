//! Lays a log out so that each step's last few observations can be read as one.

use bytemuck::cast_slice;
use offbeat_policy::error::{Result, require};

use super::dataset::Dataset;
use super::episode::Episode;
use super::selection::require_room;
use super::store::{Column, MemorySink, Sink};
use super::view::View;

/// Numbers that are handed to the sink at a time.
const CHUNK: usize = 1 << 14;

/// Writes [`Column::Windows`] and [`Column::WindowStarts`], unless there are no `earlier` observations.
fn write(view: View, episodes: &[Episode], earlier: usize, sink: &mut dyn Sink) -> Result<()> {
    if earlier == 0 {
        return Ok(());
    }
    let rows = view.steps().len() as u64 + episodes.len() as u64 * (earlier as u64 + 1);
    require(rows <= u32::MAX.into(), "data.history", "is too long for a log this large. Lower it.")?;
    let (mut values, mut starts, mut row) = (Vec::new(), Vec::new(), 0);
    for episode in episodes {
        values.extend(view.obs(episode.start).repeat(earlier));
        for step in episode.steps() {
            values.extend(view.obs(step));
            starts.push((row + step - episode.start) as u32);
            if values.len() >= CHUNK {
                sink.append(Column::Windows, cast_slice(&std::mem::take(&mut values)))?;
                sink.append(Column::WindowStarts, cast_slice(&std::mem::take(&mut starts)))?;
            }
        }
        let last = episode.last();
        values.extend(if episode.has_final_obs { view.next_obs(last) } else { view.obs(last) });
        row += earlier + episode.len + 1;
    }
    sink.append(Column::Windows, cast_slice(&values))?;
    sink.append(Column::WindowStarts, cast_slice(&starts))
}

impl Dataset {
    /// This log, which has none, as it is read with a `history`. The windows are kept in memory.
    pub fn with_history(&self, history: usize) -> Result<Self> {
        require_room(self.features().used(), Some(history))?;
        self.with_windows(history - 1, &mut MemorySink::default())
    }

    pub(crate) fn with_windows(&self, earlier: usize, sink: &mut dyn Sink) -> Result<Self> {
        let features = self.features();
        write(self.view(), self.logged(), earlier, sink)?;
        Ok(Self {
            columns: self.columns.with_windows(earlier, sink)?,
            obs_names: features.window_names(earlier).into(),
            allowed: self
                .allowed
                .iter()
                .map(|(code, flag)| (*code, earlier * features.used() + flag))
                .collect(),
            ..self.clone()
        })
    }
}
