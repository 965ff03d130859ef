//! Takes a text file's bytes in chunks of any size, decodes them, and tells JSON from a table.

use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::lines::Lines;
use super::loader::Loader;
use super::table::Csv;
use crate::error::Result;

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
    pub json: Lines,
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
        self.end_json()
    }

    fn start_text(&mut self) -> Result<()> {
        let head = std::mem::take(&mut self.text.head);
        let (encoding, mark) = Encoding::for_bom(&head).unwrap_or((unmarked_encoding(&head), 0));
        self.text.started = true;
        self.text.decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        let decoded = decode(&mut self.text.decoder, &head[mark..]);
        let text = decoded.as_ref().map_or(&head[mark..], String::as_bytes);
        if !is_json(self.file_name(), text) {
            if text.iter().take(HEAD_BYTES / 2).filter(|byte| matches!(byte, 0..=8 | 14..=25)).count() > 3 {
                return Err(self.refuse("this is neither text nor a format that Offbeat reads. Save it as CSV in UTF-8, xlsx or Parquet."));
            }
            self.text.csv = Some(Csv::new(mark > 0));
        }
        self.take_text(text)
    }

    fn take_text(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.text.csv {
            Some(csv) => csv.feed(bytes, &mut self.sheet)?,
            None => self.take_json(bytes)?,
        }
        self.sheet.flush(&mut *self.builder.sink)
    }
}

fn decode(decoder: &mut Option<Decoder>, bytes: &[u8]) -> Option<String> {
    let decoder = decoder.as_mut()?;
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(bytes.len()));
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
