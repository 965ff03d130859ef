//! Reads a file that the caller has opened into a [`Loader`], as whatever its first bytes say it is.

use std::io::{BufRead, BufReader, Cursor, ErrorKind, Read, Seek};

use flate2::bufread::MultiGzDecoder;
use zip::ZipArchive;

use super::formats::{self, Format, Reading, Source, Watch, damaged, minari, npz, xlsx};
use super::loader::Loader;
use super::names::{by_name, is_log_name};
use offbeat_policy::error::{Error, Place, Result};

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
        let format = Format::of(reader.fill_buf().map_err(|cause| damaged(name, &cause))?);
        let mut reading = Reading { loader: self, watch: Watch { call: &mut watch, source: source.clone() } };
        match format {
            Some(format) => reading.binary(name, format, source, true),
            None => reading.stream(name, &mut reader),
        }
    }
}

impl Reading<'_> {
    fn binary(&mut self, name: &str, format: Format, source: Source, is_outer: bool) -> Result<()> {
        let refuse = |message: &str| Err(Error::Data(Place::in_file(name), message.into()));
        let read: fn(&mut Reading, Source) -> Result<()> = match format {
            Format::Parquet => formats::parquet::read,
            Format::Arrow => formats::arrow::read,
            Format::Hdf5 => formats::hdf5::read,
            Format::Refused(why) => return refuse(why),
            Format::Zip => {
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
        if let Some(format) = Format::of(reader.fill_buf().map_err(|cause| damaged(name, &cause))?) {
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

pub(crate) fn member_names(archive: &ZipArchive<BufReader<Source>>) -> zip::result::ZipResult<Vec<String>> {
    archive.file_names().map(|name| Ok(name?.into_owned())).collect()
}
