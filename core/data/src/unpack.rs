//! Reads a file that the caller has opened into a [`Loader`], as whatever its first bytes say it is.

use std::io::{BufRead, BufReader, Cursor, ErrorKind, Read, Seek};

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use flate2::bufread::MultiGzDecoder;
use offbeat_policy::error::{Error, Place, Result};
use zip::ZipArchive;

use super::formats::known::{self, Reader, reader_for};
use super::formats::{self, Reading, Source, Watch, batches, damaged, member_names, minari, npz, xlsx};
use super::loader::Loader;
use super::names::is_log_name;
use crate::natural_order::by_name;

const CHUNK_BYTES: usize = 1 << 18;
const GZIP: &[u8] = b"\x1f\x8b";

impl Loader {
    /// Reads a whole file; text need not be seekable. Now and then `watch` is told how many of the
    /// source's bytes were taken so far, and can stop the reading with an error.
    pub fn read_file(
        &mut self,
        name: &str,
        source: impl Read + Seek + Send + 'static,
        mut watch: impl FnMut(&Self, u64) -> Result<()>,
    ) -> Result<()> {
        let source = Source::new(source);
        let mut reader = BufReader::with_capacity(CHUNK_BYTES, source.clone());
        let format = reader_for(reader.fill_buf().map_err(|cause| damaged(name, &cause))?);
        let mut reading = Reading { loader: self, watch: Watch { call: &mut watch, source: source.clone() } };
        match format {
            Reader::Text => reading.stream(name, &mut reader),
            _ => reading.binary(name, format, source, true),
        }
    }

    /// Reads a table that is in memory already, as if it were the file `name`.
    pub fn read_batches(
        &mut self,
        name: &str,
        schema: &Schema,
        batches: &[RecordBatch],
        mut watch: impl FnMut(&Self, u64) -> Result<()>,
    ) -> Result<()> {
        self.begin_file(name);
        let reading = &mut Reading {
            loader: self,
            watch: Watch { call: &mut watch, source: Source::new(Cursor::new([])) },
        };
        let mut frames = batches::frames(reading, schema);
        batches.iter().try_for_each(|batch| batches::take(reading, &mut frames, batch))?;
        frames.finish(reading)?;
        self.end_file()
    }
}

impl Reading<'_> {
    fn binary(&mut self, name: &str, format: Reader, source: Source, is_outer: bool) -> Result<()> {
        let refuse = |message: &str| Err(Error::Data(Place::in_file(name), message.into()));
        let read: known::Read = match format {
            Reader::Text => return self.stream(name, &mut BufReader::new(source)),
            Reader::Binary(read) => read,
            Reader::Refused(why) => return refuse(why),
            Reader::Zip => {
                let archive = source.archive().map_err(|cause| damaged(name, &cause))?;
                let names = member_names(&archive).map_err(|cause| damaged(name, &cause))?;
                match names.iter().any(|member| is_log_name(member)) {
                    _ if names.iter().any(|member| member.starts_with("xl/workbook.")) => xlsx::read,
                    false if names.iter().any(|member| member.ends_with(".npy")) => npz::read,
                    false => {
                        return refuse(
                            "the archive holds no log. Give an archive of tables or logs, or save a spreadsheet as xlsx or CSV.",
                        );
                    }
                    true if is_outer => return self.members(name, archive, &names),
                    true => return refuse("is an archive inside an archive. Unpack the outer one first."),
                }
            }
        };
        self.loader.begin_file(name);
        formats::guarded(name, || read(self, source))?;
        self.loader.end_file()
    }

    fn members(
        &mut self,
        name: &str,
        mut archive: ZipArchive<BufReader<Source>>,
        names: &[String],
    ) -> Result<()> {
        let mut members = Vec::new();
        for (index, member) in names.iter().enumerate() {
            if is_log_name(member) {
                members.push((format!("{name}/{member}"), index));
            } else if !member.ends_with('/') {
                self.loader.pass_over(format!("{name}/{member}"));
            }
        }
        members.sort_by(|a, b| by_name(&a.0, &b.0));
        for (name, index) in &members {
            let member = archive.by_index(*index).map_err(|cause| damaged(name, &cause))?;
            self.stream(name, &mut BufReader::with_capacity(CHUNK_BYTES, member))?;
        }
        Ok(())
    }

    fn stream(&mut self, name: &str, reader: &mut dyn BufRead) -> Result<()> {
        let reader = if reader.fill_buf().map_err(|cause| damaged(name, &cause))?.starts_with(GZIP) {
            &mut BufReader::with_capacity(CHUNK_BYTES, MultiGzDecoder::new(reader))
        } else {
            reader
        };
        let format = reader_for(reader.fill_buf().map_err(|cause| damaged(name, &cause))?);
        if !matches!(format, Reader::Text) {
            let bytes = self.whole(name, reader)?;
            return self.binary(name, format, Source::new(Cursor::new(bytes)), false);
        }
        if name.ends_with("metadata.json") {
            let bytes = self.whole(name, reader)?;
            if minari::take_metadata(self.loader, name, &bytes) {
                return Ok(());
            }
            return self.text(name, &mut &bytes[..]);
        }
        self.text(name, reader)
    }

    fn text(&mut self, name: &str, reader: &mut dyn BufRead) -> Result<()> {
        self.loader.begin_file(name);
        let mut unpacked = 0;
        loop {
            let chunk = match reader.fill_buf() {
                Ok([]) => return self.loader.end_file(),
                Ok(chunk) => chunk,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
                Err(cause) => return Err(damaged(name, &cause)),
            };
            self.loader.feed(chunk)?;
            let taken = chunk.len();
            reader.consume(taken);
            unpacked += taken as u64;
            formats::require_plausible(name, unpacked, self.watch.source.taken())?;
            self.report()?;
        }
    }
}
