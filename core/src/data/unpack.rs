//! Streams a file that the caller has opened into a [`Loader`], through gzip and zip where its first
//! bytes say so.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};

use flate2::bufread::MultiGzDecoder;
use zip::ZipArchive;

use super::loader::Loader;
use super::names::{by_name, is_log_name};
use super::store::Sink;
use crate::error::{Error, Place, Result};

const CHUNK_BYTES: usize = 1 << 18;
const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK";

/// Called after each chunk. An error stops the reading.
type AfterChunk<'a, S> = &'a mut dyn FnMut(&Loader<S>) -> Result<()>;

/// Counts the bytes that are taken from a source.
struct Counted<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|taken| self.1.set(self.1.get() + *taken as u64))
    }
}

impl<R: Seek> Seek for Counted<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

fn refuse(name: &str, message: impl Into<String>) -> Error {
    Error::Data(Place::in_file(name), message.into())
}

fn damaged(name: &str, cause: &dyn Display) -> Error {
    let remedy = "It may be cut off or damaged: copy it again, or unpack it first.";
    refuse(name, format!("cannot be read to its end ({cause}). {remedy}"))
}

impl<S: Sink> Loader<S> {
    /// Reads a whole file; only a zip archive has to be seekable. After each chunk `watch` is told
    /// how many of the source's bytes were taken so far, and can stop the reading with an error.
    pub fn read_file(
        &mut self,
        name: &str,
        source: impl Read + Seek,
        mut watch: impl FnMut(&Self, u64) -> Result<()>,
    ) -> Result<()> {
        let taken = Cell::new(0);
        let after_chunk = &mut |loader: &Self| watch(loader, taken.get());
        let mut reader = BufReader::with_capacity(CHUNK_BYTES, Counted(source, &taken));
        if reader.fill_buf().map_err(|cause| damaged(name, &cause))?.starts_with(ZIP) {
            self.read_zip(name, BufReader::new(reader.into_inner()), after_chunk)
        } else {
            self.read_stream(name, &mut reader, after_chunk)
        }
    }

    fn read_zip(&mut self, name: &str, source: impl Read + Seek, after_chunk: AfterChunk<S>) -> Result<()> {
        let mut archive = ZipArchive::new(source).map_err(|cause| damaged(name, &cause))?;
        let mut members = Vec::new();
        for (index, member) in archive.file_names().enumerate() {
            let member = member.map_err(|cause| damaged(name, &cause))?;
            if is_log_name(&member) {
                members.push((format!("{name}/{member}"), index));
            } else if !member.ends_with('/') {
                self.pass_over(format!("{name}/{member}"));
            }
        }
        if members.is_empty() {
            return Err(refuse(name, "the archive holds no .json file. Give an archive of RLlib JSON logs."));
        }
        members.sort_by(|a, b| by_name(&a.0, &b.0));
        for (name, index) in &members {
            let member = archive.by_index(*index).map_err(|cause| damaged(name, &cause))?;
            self.read_stream(name, &mut BufReader::with_capacity(CHUNK_BYTES, member), after_chunk)?;
        }
        Ok(())
    }

    fn read_stream(
        &mut self,
        name: &str,
        reader: &mut dyn BufRead,
        after_chunk: AfterChunk<S>,
    ) -> Result<()> {
        self.begin_file(name);
        let head = reader.fill_buf().map_err(|cause| damaged(name, &cause))?;
        if head.starts_with(ZIP) {
            return Err(refuse(name, "is an archive inside an archive. Unpack the outer one first."));
        }
        let reader = if head.starts_with(GZIP) {
            &mut BufReader::with_capacity(CHUNK_BYTES, MultiGzDecoder::new(reader))
        } else {
            reader
        };
        loop {
            let chunk = match reader.fill_buf() {
                Ok([]) => return self.end_file(),
                Ok(chunk) => chunk,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
                Err(cause) => return Err(damaged(name, &cause)),
            };
            self.feed(chunk)?;
            let taken = chunk.len();
            reader.consume(taken);
            after_chunk(self)?;
        }
    }
}
