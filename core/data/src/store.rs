//! Where a dataset's columns live. The caller owns the bytes, so they can be memory or a mapped file.

use std::sync::Arc;

use offbeat_policy::error::{Error, Result};

/// A finished column. Its bytes must start at a multiple of 8.
pub type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

pub(crate) fn typed<T: bytemuck::Pod>(bytes: &Bytes) -> &[T] {
    let bytes = (**bytes).as_ref();
    if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }
}

/// The columns of a dataset. Those before `Order` are in the order that the log was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// f32, one row per step.
    Obs,
    /// f32, one row per step; empty when the log has no next observations.
    NextObs,
    /// f64, one row per step, as logged.
    Actions,
    /// f64.
    Rewards,
    /// f64; NaN where the log has no probability.
    LogProbs,
    /// Four u32 per batch: its first row, its file and its `RowSource`.
    Origins,
    /// Two u64, only for a table of single decisions: the row's content and its identity.
    Keys,
    /// u32: the rows, episode after episode.
    Order,
    /// f32, only with a history: each episode's observations in order, after copies of its first and
    /// before the one that follows its last. A step's window is then one run of them.
    Windows,
    /// u32, only with a history: the row of `Windows` at which each step's window starts.
    WindowStarts,
    /// The cells of a table, until it has been made into steps.
    Cells,
    /// Two u32 per episode: its length and its flag.
    Lengths,
    /// Only in a cache: the episodes, and all else that is known as JSON.
    Episodes,
    Index,
}

/// Takes a dataset's columns as they are read.
pub trait Sink: Send {
    fn append(&mut self, column: Column, bytes: &[u8]) -> Result<()>;
    /// Ends a column and gives it back for reading. A cache also gives back those that it holds already.
    fn seal(&mut self, column: Column) -> Result<Bytes>;
}

/// Keeps the columns in memory.
#[derive(Default)]
pub struct MemorySink([Aligned; Column::Index as usize + 1]);

#[derive(Default)]
struct Aligned {
    words: Vec<u64>,
    len: usize,
}

impl AsRef<[u8]> for Aligned {
    fn as_ref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }
}

impl Sink for MemorySink {
    fn append(&mut self, column: Column, bytes: &[u8]) -> Result<()> {
        let Aligned { words, len } = &mut self.0[column as usize];
        let needed = (*len + bytes.len()).div_ceil(8);
        // Room that is never touched costs nothing where memory is virtual, and growing means copying.
        if needed > words.capacity() && cfg!(target_pointer_width = "64") {
            let _ = words.try_reserve((7 * needed).min(1 << 27));
        }
        words.try_reserve(needed - words.len()).map_err(|_| {
            Error::Failed("the log does not fit in memory. Give fewer files, or use a larger machine.".into())
        })?;
        words.resize(needed, 0);
        bytemuck::cast_slice_mut(words)[*len..][..bytes.len()].copy_from_slice(bytes);
        *len += bytes.len();
        Ok(())
    }

    fn seal(&mut self, column: Column) -> Result<Bytes> {
        Ok(Arc::new(std::mem::take(&mut self.0[column as usize])))
    }
}
