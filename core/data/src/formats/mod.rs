//! The binary formats. Each reader hands its columns to [`Reading`], as steps or as rows of a table.

mod arrays;
mod arrow;
pub mod batches;
mod cells;
mod chunks;
mod d3rlpy;
mod frame;
mod hdf5;
mod hdf5_arrays;
pub mod known;
pub mod minari;
mod npy;
pub mod npz;
mod parquet;
mod source;
pub mod xlsx;

use std::fmt::Display;
use std::io::Read;

pub use cells::hexadecimal;
use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::text::size;
pub use source::{Source, member_names};

use super::fields::Fields;
use super::flatten::Tuples;
use super::loader::Loader;
use super::row_source::RowSource;

/// The most that is unpacked into memory at once.
const MAX_WHOLE_BYTES: u64 = 2 << 30;
/// Beyond this size, nothing may unpack to more than this many times its packed size.
const EXPANSION: (u64, u64) = (256 << 20, 500);
/// About the numbers that are decoded at a time.
const WINDOW: usize = 1 << 18;

type Decoded<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The caller's view of the progress.
pub struct Watch<'a> {
    pub call: &'a mut dyn FnMut(&Loader, u64) -> Result<()>,
    /// The file that the caller opened.
    pub source: Source,
}

pub struct Reading<'a> {
    pub loader: &'a mut Loader,
    pub watch: Watch<'a>,
}

impl Reading<'_> {
    pub fn report(&mut self) -> Result<()> {
        self.loader.sheet.flush(&mut *self.loader.builder.sink)?;
        (self.watch.call)(self.loader, self.watch.source.taken())
    }

    fn damaged(&self, cause: impl Display) -> Error {
        damaged(self.loader.file_name(), &cause)
    }

    /// Adds steps. With `own_episode`, rows that have no id never continue those of another call's number.
    fn steps(
        &mut self,
        mut fields: Fields,
        policy: Option<String>,
        own_episode: Option<u32>,
        row_source: RowSource,
    ) -> Result<()> {
        let batch = fields.take_batch(policy, Tuples::Never).map_err(|error| match error {
            Error::Data(Place { row, field, .. }, message) => {
                let row = row.map(|row| row + row_source.before as usize);
                Error::Data(Place { row, field, ..row_source.place(self.loader.file_name()) }, message)
            }
            error => error,
        })?;
        if let Some(mut batch) = batch {
            batch.may_be_rewritten = self.loader.has_schema && batch.episode.is_some();
            let id = own_episode
                .map(|number| (self.loader.builder.files.len() as i128) << 96 | i128::from(number));
            batch.episode =
                batch.episode.or_else(|| id.map(|id| smallvec::smallvec![id; batch.rewards.len()]));
            self.loader.push(&mut batch, row_source)?;
        }
        self.report()
    }

    /// All that `reader` holds, which may be packed in the caller's file.
    pub fn whole(&mut self, name: &str, reader: &mut dyn Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while reader.take(1 << 22).read_to_end(&mut bytes).map_err(|cause| damaged(name, &cause))? > 0 {
            require_plausible(name, bytes.len() as u64, self.watch.source.taken())?;
            require_small(name, bytes.len() as u64)?;
            self.report()?;
        }
        Ok(bytes)
    }
}

pub fn damaged(name: &str, cause: &dyn Display) -> Error {
    let remedy = "It may be cut off or damaged: copy it again, or unpack it first.";
    Error::Data(
        Place::in_file(name),
        format!("cannot be read to its end ({:.300}). {remedy}", cause.to_string()),
    )
}

/// Refuses a file that unpacks to more than any real log does.
pub fn require_plausible(name: &str, unpacked: u64, packed: u64) -> Result<()> {
    if unpacked <= EXPANSION.0.max(packed.saturating_mul(EXPANSION.1)) {
        return Ok(());
    }
    let message = format!(
        "unpacks to over {} times its size, which is the limit. If it really is a log, store it without compression.",
        EXPANSION.1
    );
    Err(Error::Data(Place::in_file(name), message))
}

fn require_small(name: &str, bytes: u64) -> Result<()> {
    if bytes <= MAX_WHOLE_BYTES {
        return Ok(());
    }
    let message = format!(
        "a part of it unpacks to over {}, which is the limit. Unpack it, split it, or save it as Parquet or CSV.",
        size(MAX_WHOLE_BYTES as f64)
    );
    Err(Error::Data(Place::in_file(name), message))
}

/// Appends what a zstd frame unpacks to, as far as is ever held in memory.
fn unzstd(packed: &[u8], plain: &mut Vec<u8>) -> std::io::Result<()> {
    let decoder = ruzstd::decoding::StreamingDecoder::new(packed).map_err(std::io::Error::other)?;
    decoder.take(MAX_WHOLE_BYTES / 2).read_to_end(plain).map(drop)
}

/// The libraries that decode these formats panic on some damaged files.
pub fn guarded(name: &str, read: impl FnOnce() -> Result<()>) -> Result<()> {
    offbeat_policy::panics::caught(read)
        .unwrap_or_else(|_| Err(damaged(name, &"its parts do not fit together")))
}
