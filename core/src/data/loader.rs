//! The state machine that loads a log: the caller feeds it each file's bytes, in chunks of any size.

use encoding_rs::{Decoder, Encoding, UTF_8};

use super::batch::Batch;
use super::builder::Builder;
use super::config::DataConfig;
use super::dataset::Dataset;
use super::finding::Finding;
use super::rllib;
use super::store::Sink;
use crate::error::{Error, Place, Result};
use crate::space::list_names;

/// The longest line, or the largest file whose objects span lines.
const MAX_LINE_BYTES: usize = 1 << 30;
/// Bytes that are enough to tell a file's encoding and kind.
const HEAD_BYTES: usize = 8;

pub struct Loader<S> {
    builder: Builder<S>,
    file: File,
    /// Those of the record that is being read.
    batches: Vec<Batch>,
    passed_over: Vec<String>,
}

/// The file that is being read.
#[derive(Default)]
struct File {
    /// Its first bytes, until there are enough of them.
    head: Vec<u8>,
    started: bool,
    /// Present for UTF-16, which some Windows tools write.
    decoder: Option<Decoder>,
    /// The unfinished line.
    text: Vec<u8>,
    lines: u64,
    /// Set when objects span lines, so that the file is parsed as a whole at its end.
    whole: bool,
    rows: usize,
}

impl<S: Sink> Loader<S> {
    pub fn new(config: &DataConfig, sink: S) -> Result<Self> {
        config.validate()?;
        Ok(Self {
            builder: Builder::new(config.clone(), sink),
            file: File::default(),
            batches: Vec::new(),
            passed_over: Vec::new(),
        })
    }

    /// Starts a file. Give files in the order they were written, since episodes continue across them.
    pub fn begin_file(&mut self, name: &str) {
        self.builder.files.push(name.to_owned());
        self.file = File::default();
    }

    /// Reads the next bytes of the current file. The work done is proportional to their number.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<()> {
        if self.file.started {
            return self.decode(bytes);
        }
        self.file.head.extend_from_slice(bytes);
        if self.file.head.len() >= HEAD_BYTES { self.start() } else { Ok(()) }
    }

    pub fn end_file(&mut self) -> Result<()> {
        if !self.file.started {
            self.start()?;
        }
        let text = std::mem::take(&mut self.file.text);
        self.parse(&text)?;
        if self.file.rows == 0 {
            return Err(Error::Data(
                self.place(),
                "the file is empty: it holds no steps. Remove it, or give the right file.".into(),
            ));
        }
        Ok(())
    }

    /// Adds something that the caller found, such as a file that was named twice.
    pub fn add_finding(&mut self, finding: Finding) {
        self.builder.findings.push(finding);
    }

    /// Notes a file that is not read, because its name is not that of a log.
    pub fn pass_over(&mut self, name: String) {
        self.passed_over.push(name);
    }

    /// About how much memory the whole log will take if `share` of it has been read, with what it
    /// takes to parse the unfinished line.
    pub fn bytes_needed(&self, share: f64) -> f64 {
        self.builder.bytes() as f64 / share + 4.0 * self.file.text.len() as f64
    }

    pub fn finish(mut self) -> Result<Dataset> {
        if !self.passed_over.is_empty() {
            let names = list_names(&self.passed_over);
            self.add_finding(Finding::note(format!(
                "these files do not look like logs, and were not read: {names}."
            )));
        }
        self.builder.finish()
    }

    fn place(&self) -> Place {
        Place { file: self.builder.files.last().cloned(), ..Place::default() }
    }

    fn start(&mut self) -> Result<()> {
        let head = std::mem::take(&mut self.file.head);
        self.file.started = true;
        for (magic, kind) in [
            (&b"PAR1"[..], "a Parquet"),
            (b"\x89HDF", "an HDF5"),
            (b"ARROW1", "an Arrow"),
            (b"\x93NUMPY", "a numpy"),
        ] {
            if head.starts_with(magic) {
                return Err(Error::Data(
                    self.place(),
                    format!(
                        "this is {kind} file, and Offbeat reads RLlib JSON. Write the log as JSON lines."
                    ),
                ));
            }
        }
        let (encoding, mark) = Encoding::for_bom(&head).unwrap_or((UTF_8, 0));
        self.file.decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        self.decode(&head[mark..])
    }

    fn decode(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(decoder) = &mut self.file.decoder else { return self.split(bytes) };
        let mut text =
            String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(MAX_LINE_BYTES));
        // The capacity is the worst case, so all of the input is taken.
        let _ = decoder.decode_to_string(bytes, &mut text, false);
        self.split(text.as_bytes())
    }

    fn split(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some(end) = memchr::memchr(b'\n', bytes).filter(|_| !self.file.whole) {
            let mut held = std::mem::take(&mut self.file.text);
            let line = if held.is_empty() {
                &bytes[..=end]
            } else {
                held.extend_from_slice(&bytes[..=end]);
                &held
            };
            if self.file.rows == 0 && spans_lines(line) {
                (self.file.whole, self.file.text) = (true, line.to_vec());
            } else {
                self.parse(line.trim_ascii_end())?;
                self.file.lines += 1;
                held.clear();
                self.file.text = held;
            }
            bytes = &bytes[end + 1..];
        }
        if self.file.text.len() + bytes.len() > MAX_LINE_BYTES {
            let message = "the line is longer than 1 GiB. Write smaller batches, one JSON object per line.";
            return Err(Error::Data(self.place().at_line(self.file.lines + 1), message.into()));
        }
        self.file.text.extend_from_slice(bytes);
        Ok(())
    }

    fn parse(&mut self, text: &[u8]) -> Result<()> {
        let mut reader = rllib::Reader::new(text, self.file.lines + 1);
        loop {
            match reader.next_record(self.builder.obs_is_tuple(), &mut self.batches) {
                Ok(None) => return Ok(()),
                Ok(Some(line)) => {
                    for batch in &self.batches {
                        self.file.rows += batch.rows();
                        self.builder.push(batch, line)?;
                    }
                    self.batches.clear();
                }
                Err(Error::Data(place, message)) => {
                    return Err(Error::Data(Place { file: self.place().file, ..place }, message));
                }
                Err(error) => return Err(error),
            }
        }
    }
}

/// Whether a file's first line opens an indented object or a list of objects.
fn spans_lines(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line == b"{" || line.starts_with(b"[")
}
