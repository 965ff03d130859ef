//! Streams files into the core's loader, through gzip and zip where their first bytes say so.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use offbeat_core::data::{DataConfig, Dataset, Finding, Loader, MemorySink};
use offbeat_core::text::list_names;
use offbeat_core::{Error, Result};
use zip::ZipArchive;

use crate::files::{refuse, unreadable};
use crate::sources::{Sources, by_name, is_log_name};
use crate::terminal::{progress, say_findings};

const CHUNK_BYTES: usize = 1 << 18;
const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK";

/// Reads a log whatever its cells hold.
pub fn read(patterns: &[String], config: &DataConfig) -> Result<Dataset> {
    let mut loader = Loader::new(config, MemorySink::default())?;
    let Sources { files, mut passed_over, repeated, .. } = Sources::find(patterns)?;
    let total = files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum();
    let bar = progress("Reading", total, "{bytes} of {total_bytes}");
    for path in &files {
        let file = File::open(path).map_err(|cause| unreadable(path, &cause))?;
        let mut reader = BufReader::with_capacity(CHUNK_BYTES, bar.wrap_read(&file));
        if reader.fill_buf().map_err(|cause| unreadable(path, &cause))?.starts_with(ZIP) {
            let size = file.metadata().map_or(0, |metadata| metadata.len());
            read_zip(&mut loader, path, &file, &mut passed_over, |share| {
                bar.inc((share * size as f64) as u64)
            })?;
        } else {
            read_stream(&mut loader, path, reader)?;
        }
    }
    for (names, what) in [
        (passed_over, "these files do not look like logs, and were not read"),
        (repeated, "these were named more than once, and were read once"),
    ] {
        if !names.is_empty() {
            loader.add_finding(Finding::note(format!("{what}: {}.", list_names(&names))));
        }
    }
    loader.finish()
}

/// Reads a log to learn from or judge on: refuses bad cells, and shows all other findings.
pub fn read_clean(patterns: &[String], config: &DataConfig) -> Result<Dataset> {
    let dataset = read(patterns, config)?;
    dataset.require_clean()?;
    say_findings(dataset.findings());
    Ok(dataset)
}

fn damaged(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    refuse(
        path,
        format!(
            "cannot be read to its end ({cause}). It may be cut off or damaged: copy it again, or unpack it first."
        ),
    )
}

/// `advance` is told what share of the archive each member was.
fn read_zip(
    loader: &mut Loader<MemorySink>,
    path: &Path,
    file: &File,
    passed_over: &mut Vec<String>,
    advance: impl Fn(f64),
) -> Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|cause| damaged(path, &cause))?;
    let mut members = Vec::new();
    for (index, name) in archive.file_names().enumerate() {
        let name = name.map_err(|cause| damaged(path, &cause))?.into_owned();
        if is_log_name(&name) {
            members.push((name, index));
        } else if !name.ends_with('/') {
            passed_over.push(format!("{}/{name}", path.display()));
        }
    }
    if members.is_empty() {
        return Err(refuse(path, "the archive holds no .json file. Give an archive of RLlib JSON logs."));
    }
    members.sort_by(|a, b| by_name(&a.0, &b.0));
    for (name, index) in &members {
        let name = format!("{}/{name}", path.display());
        let member = archive.by_index(*index).map_err(|cause| damaged(name.as_ref(), &cause))?;
        read_stream(loader, name.as_ref(), BufReader::with_capacity(CHUNK_BYTES, member))?;
        advance(1.0 / members.len() as f64);
    }
    Ok(())
}

fn read_stream(loader: &mut Loader<MemorySink>, name: &Path, mut reader: impl BufRead) -> Result<()> {
    loader.begin_file(&name.display().to_string());
    let head = reader.fill_buf().map_err(|cause| damaged(name, &cause))?;
    if head.starts_with(ZIP) {
        return Err(refuse(name, "is an archive inside an archive. Unpack the outer one first."));
    }
    if head.starts_with(GZIP) {
        feed(loader, name, BufReader::with_capacity(CHUNK_BYTES, MultiGzDecoder::new(reader)))
    } else {
        feed(loader, name, reader)
    }
}

fn feed(loader: &mut Loader<MemorySink>, name: &Path, mut reader: impl BufRead) -> Result<()> {
    loop {
        let chunk = match reader.fill_buf() {
            Ok([]) => return loader.end_file(),
            Ok(chunk) => chunk,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
            Err(cause) => return Err(damaged(name, &cause)),
        };
        loader.feed(chunk)?;
        let taken = chunk.len();
        reader.consume(taken);
    }
}
