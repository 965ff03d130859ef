//! Takes a text file's bytes in chunks of any size, decodes them, and tells JSON from a table.

use encoding_rs::{Encoding, UTF_8};
use offbeat_policy::decode::{decode, decoder};
use offbeat_policy::error::Result;

use super::finding::Finding;
use super::loader::Loader;
use super::table::Csv;

/// Bytes that are enough to tell a file's kind, and its encoding.
const HEAD_BYTES: usize = 256;
const SAMPLE_BYTES: usize = 1 << 16;

impl Loader {
    /// Reads the next bytes of the current text file. The work done is proportional to their number.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<()> {
        if self.text.decoder.is_none() && self.text.undecoded.is_empty() && bytes.is_ascii() {
            return self.take_text(bytes);
        }
        self.text.undecoded.extend_from_slice(bytes);
        if self.text.undecoded.len() >= SAMPLE_BYTES { self.decode(false) } else { Ok(()) }
    }

    pub(crate) fn end_text(&mut self) -> Result<()> {
        if self.text.decoder.is_some() || !self.text.undecoded.is_empty() {
            self.decode(true)?;
        }
        if !self.text.started && !self.text.head.is_empty() {
            self.start_text()?;
        }
        if let Some(csv) = self.text.csv.take() {
            return csv.finish(&mut self.sheet);
        }
        self.end_json()
    }

    fn decode(&mut self, is_last: bool) -> Result<()> {
        let (bytes, is_first) = (std::mem::take(&mut self.text.undecoded), self.text.decoder.is_none());
        let decoder = self.text.decoder.get_or_insert_with(|| decoder(&bytes, is_last));
        let (text, encoding) = (decode(decoder, &bytes, is_last), decoder.encoding());
        let (name, has_mark) = (encoding.name(), Encoding::for_bom(&bytes).is_some());
        self.sheet.file.is_marked |= has_mark || encoding != UTF_8;
        if is_first && !has_mark && encoding != UTF_8 {
            self.sheet.remark(None, Finding::note(format!("the text was read as {name}.")));
        }
        let broken = || {
            self.refuse(format!(
                "the text begins as {name}, but a later part is not. Save all of it as UTF-8."
            ))
        };
        self.take_text(text.ok_or_else(broken)?.as_bytes())
    }

    fn start_text(&mut self) -> Result<()> {
        let head = std::mem::take(&mut self.text.head);
        self.text.started = true;
        if head.iter().take(HEAD_BYTES / 2).filter(|byte| matches!(byte, 0..=8 | 14..=25)).count() > 3 {
            return Err(self.refuse("this is neither text nor a format that Offbeat reads. Save it as CSV in UTF-8, xlsx or Parquet."));
        }
        self.text.csv = (!is_json(self.file_name(), &head)).then(Csv::default);
        self.take_text(&head)
    }

    fn take_text(&mut self, bytes: &[u8]) -> Result<()> {
        if !self.text.started {
            self.text.head.extend_from_slice(bytes);
            return if self.text.head.len() >= HEAD_BYTES { self.start_text() } else { Ok(()) };
        }
        match &mut self.text.csv {
            Some(csv) => csv.feed(bytes, &mut self.sheet)?,
            None => self.take_json(bytes)?,
        }
        self.sheet.flush(&mut *self.builder.sink)
    }
}

fn is_json(name: &str, text: &[u8]) -> bool {
    let name = name.to_lowercase();
    let named =
        [".json", ".jsonl", ".ndjson"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending));
    let mut signs = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    named || matches!((signs.next(), signs.next()), (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{')))
}
