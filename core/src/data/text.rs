//! Takes a text file's bytes in chunks of any size, decodes them, and tells JSON from a table.

use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::batch::Batch;
use super::loader::Loader;
use super::rllib::Reader;
use super::spot::Spot;
use super::table::Csv;
use crate::error::{Error, Result};

/// The longest line of JSON, or the largest file whose objects span lines.
const MAX_LINE_BYTES: usize = 1 << 30;
/// Bytes that are enough to tell a file's encoding and kind.
const HEAD_BYTES: usize = 256;

#[derive(Default)]
pub struct TextFile {
    /// Its first bytes, until there are enough of them.
    head: Vec<u8>,
    started: bool,
    /// Present for UTF-16, which some Windows tools write.
    decoder: Option<Decoder>,
    /// Absent for JSON.
    csv: Option<Csv>,
    /// The unfinished line of JSON.
    line: Vec<u8>,
    lines: u64,
    /// Set when objects span lines, so that the file is parsed as a whole at its end.
    whole: bool,
    /// Whether its records are RLlib's and not rows of a table, once the first has been seen.
    holds_steps: Option<bool>,
    /// Those of the record that is being read.
    batches: Vec<Batch>,
}

impl TextFile {
    pub fn held(&self) -> usize {
        self.line.len()
    }
}

impl Loader {
    /// Reads the next bytes of the current text file. The work done is proportional to their number.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<()> {
        if self.text.started {
            let decoded = decode(&mut self.text.decoder, bytes);
            return self.take_text(decoded.as_ref().map_or(bytes, String::as_bytes));
        }
        self.text.head.extend_from_slice(bytes);
        if self.text.head.len() >= HEAD_BYTES { self.start_text() } else { Ok(()) }
    }

    pub(super) fn end_text(&mut self) -> Result<()> {
        if !self.text.started && !self.text.head.is_empty() {
            self.start_text()?;
        }
        if let Some(csv) = self.text.csv.take() {
            return csv.finish(&mut self.sheet);
        }
        let line = std::mem::take(&mut self.text.line);
        self.parse_json(&line)
    }

    fn start_text(&mut self) -> Result<()> {
        let head = std::mem::take(&mut self.text.head);
        let (encoding, mark) = Encoding::for_bom(&head).unwrap_or((unmarked_encoding(&head), 0));
        self.text.started = true;
        self.text.decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        let decoded = decode(&mut self.text.decoder, &head[mark..]);
        let text = decoded.as_ref().map_or(&head[mark..], String::as_bytes);
        if !is_json(self.file_name(), text) {
            if text.iter().take(HEAD_BYTES / 2).any(|byte| matches!(byte, 0..=8 | 14..=25)) {
                return Err(self.refuse("this is neither text nor a format that Offbeat reads. Save it as CSV in UTF-8, xlsx or Parquet."));
            }
            self.text.csv = Some(Csv::new(mark > 0));
        }
        self.take_text(text)
    }

    fn take_text(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.text.csv {
            Some(csv) => csv.feed(bytes, &mut self.sheet)?,
            None => self.split_json(bytes)?,
        }
        self.sheet.flush(&mut *self.builder.sink)
    }

    fn split_json(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some(end) = memchr::memchr(b'\n', bytes).filter(|_| !self.text.whole) {
            let mut held = std::mem::take(&mut self.text.line);
            let line = if held.is_empty() {
                &bytes[..=end]
            } else {
                held.extend_from_slice(&bytes[..=end]);
                &held
            };
            if self.text.holds_steps.is_none() && spans_lines(line) {
                (self.text.whole, self.text.line) = (true, line.to_vec());
            } else {
                self.parse_json(line.trim_ascii_end())?;
                self.text.lines += 1;
                held.clear();
                self.text.line = held;
            }
            bytes = &bytes[end + 1..];
        }
        if self.text.line.len() + bytes.len() > MAX_LINE_BYTES {
            let message = "the line is longer than 1 GiB. Write smaller batches, one JSON object per line.";
            return Err(Error::Data(Spot::line(self.text.lines + 1).place(self.file_name()), message.into()));
        }
        self.text.line.extend_from_slice(bytes);
        Ok(())
    }

    fn parse_json(&mut self, text: &[u8]) -> Result<()> {
        if text.trim_ascii().is_empty() {
            return Ok(());
        }
        let mut reader = Reader::new(text, self.text.lines + 1);
        if !*self.text.holds_steps.get_or_insert_with(|| !self.wants_table && Reader::holds_steps(text)) {
            while let Some(record) = reader.next_value().map_err(|error| self.locate(error))? {
                self.sheet.push_record(record)?;
            }
            return Ok(());
        }
        let mut batches = std::mem::take(&mut self.text.batches);
        while let Some(line) = reader
            .next_record(self.builder.obs_is_tuple(), &mut batches)
            .map_err(|error| self.locate(error))?
        {
            batches.iter_mut().try_for_each(|batch| self.push(batch, Spot::line(line)))?;
            batches.clear();
        }
        self.text.batches = batches;
        Ok(())
    }
}

fn decode(decoder: &mut Option<Decoder>, bytes: &[u8]) -> Option<String> {
    let decoder = decoder.as_mut()?;
    let mut text =
        String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(MAX_LINE_BYTES));
    // The capacity is the worst case, so all of the input is taken.
    let _ = decoder.decode_to_string(bytes, &mut text, false);
    Some(text)
}

/// In UTF-16, every second byte of ordinary text is zero.
fn unmarked_encoding(head: &[u8]) -> &'static Encoding {
    let head = &head[..head.len().min(HEAD_BYTES)];
    let zeros = |first: usize| head.iter().skip(first).step_by(2).filter(|byte| **byte == 0).count();
    match (zeros(0), zeros(1)) {
        (0, odd) if odd * 4 > head.len() => UTF_16LE,
        (even, 0) if even * 4 > head.len() => UTF_16BE,
        _ => UTF_8,
    }
}

fn is_json(name: &str, text: &[u8]) -> bool {
    let name = name.to_lowercase();
    let named =
        [".json", ".jsonl", ".ndjson"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending));
    let mut signs = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    named || matches!((signs.next(), signs.next()), (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{')))
}

/// Whether a file's first line opens an indented object or a list of objects.
fn spans_lines(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line == b"{" || line.starts_with(b"[")
}
