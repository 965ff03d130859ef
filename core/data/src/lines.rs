//! Splits JSON text into lines, and has them parsed: one after another, or in blocks side by side.

use memchr::{memchr, memrchr};
use offbeat_policy::error::{Error, Place, Result};

use super::loader::Loader;
use super::rllib::Reader;
use super::row_source::RowSource;
use super::text_file::{Executor, ParseTask, Piece};

/// The longest line, or the largest file whose objects span lines.
const MAX_LINE_BYTES: usize = 1 << 30;
/// A block has about this much text for each thread, in pieces of about this size.
const BLOCK_BYTES: usize = 4 << 20;
const PIECE_BYTES: usize = 1 << 17;

impl Loader {
    pub(crate) fn take_json(&mut self, bytes: &[u8]) -> Result<()> {
        // The first batch settles how a square table of observations is read.
        let json = &mut self.text.json;
        let Some(executor) = self
            .executor
            .filter(|_| json.holds_steps == Some(true) && !json.whole && self.builder.has_layout())
        else {
            return self.split_json(bytes);
        };
        json.complete = memrchr(b'\n', bytes).map_or(json.complete, |end| json.line.len() + end + 1);
        json.line.extend_from_slice(bytes);
        if json.line.len() >= BLOCK_BYTES * executor.threads.min(16) && json.complete > 0 {
            self.parse_block(executor)?;
        }
        if self.text.json.line.len() > MAX_LINE_BYTES {
            self.end_blocks().and(Err(self.too_long()))
        } else {
            Ok(())
        }
    }

    pub(crate) fn end_json(&mut self) -> Result<()> {
        self.end_blocks()?;
        let line = std::mem::take(&mut self.text.json.line);
        self.parse_json(&line)
    }

    fn end_blocks(&mut self) -> Result<()> {
        while let Some(executor) =
            self.executor.filter(|_| self.text.json.complete > 0 || !self.text.json.parsed.is_empty())
        {
            self.parse_block(executor)?;
        }
        Ok(())
    }

    /// Parses the whole lines that are held, and meanwhile gives the builder those that were parsed before.
    fn parse_block(&mut self, executor: Executor) -> Result<()> {
        let json = &mut self.text.json;
        let (mut text, earlier) = (std::mem::take(&mut json.line), std::mem::take(&mut json.parsed));
        let complete = std::mem::take(&mut json.complete);
        let (mut rest, mut texts) = (&text[..complete], Vec::new());
        while !rest.is_empty() {
            let end = rest
                .get(PIECE_BYTES..)
                .and_then(|tail| memchr(b'\n', tail))
                .map_or(rest.len(), |end| PIECE_BYTES + end + 1);
            texts.extend(rest.split_off(..end));
        }
        let (obs_is_tuple, mut result) = (self.builder.obs_is_tuple(), Ok(()));
        let mut pieces: Vec<_> = texts.iter().map(|_| Piece::default()).collect();
        let mut tasks: Vec<ParseTask> =
            vec![Box::new(|| result = earlier.into_iter().try_for_each(|piece| self.take_piece(piece)))];
        for (piece, text) in pieces.iter_mut().zip(texts) {
            tasks.push(Box::new(move || *piece = Piece::parse(text, obs_is_tuple)));
        }
        (executor.run)(executor.threads, tasks);
        text.drain(..complete);
        (self.text.json.line, self.text.json.parsed) = (text, pieces);
        result
    }

    fn take_piece(&mut self, mut piece: Piece) -> Result<()> {
        let before = self.text.json.lines;
        self.text.json.lines += piece.len;
        for (batch, line) in piece.batches.iter_mut().zip(piece.lines) {
            self.push(batch, RowSource::line(before + line))?;
        }
        piece.error.map_or(Ok(()), |error| {
            Err(self.locate(match error {
                Error::Data(place, message) => {
                    Error::Data(Place { line: place.line.map(|line| before + line), ..place }, message)
                }
                error => error,
            }))
        })
    }

    fn too_long(&self) -> Error {
        let message = "the line is longer than 1 GiB. Write smaller batches, one JSON object per line.";
        Error::Data(RowSource::line(self.text.json.lines + 1).place(self.file_name()), message.into())
    }

    fn split_json(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some(end) = memchr(b'\n', bytes).filter(|_| !self.text.json.whole) {
            let mut held = std::mem::take(&mut self.text.json.line);
            let line = if held.is_empty() {
                &bytes[..=end]
            } else {
                held.extend_from_slice(&bytes[..=end]);
                &held
            };
            if self.text.json.holds_steps.is_none() && spans_lines(line) {
                (self.text.json.whole, self.text.json.line) = (true, line.to_vec());
            } else {
                self.parse_json(line.trim_ascii_end())?;
                self.text.json.lines += 1;
                held.clear();
                self.text.json.line = held;
            }
            bytes = &bytes[end + 1..];
        }
        if self.text.json.line.len() + bytes.len() > MAX_LINE_BYTES {
            return Err(self.too_long());
        }
        self.text.json.line.extend_from_slice(bytes);
        Ok(())
    }

    fn parse_json(&mut self, text: &[u8]) -> Result<()> {
        if text.trim_ascii().is_empty() {
            return Ok(());
        }
        let mut reader = Reader::new(text, self.text.json.lines + 1);
        if !*self.text.json.holds_steps.get_or_insert_with(|| !self.wants_table && Reader::holds_steps(text))
        {
            while let Some(record) = reader.next_value().map_err(|error| self.locate(error))? {
                self.sheet.push_record(record)?;
            }
            return Ok(());
        }
        let mut batches = std::mem::take(&mut self.text.json.batches);
        while let Some(line) = reader
            .next_record(self.builder.obs_is_tuple(), &mut batches)
            .map_err(|error| self.locate(error))?
        {
            batches.iter_mut().try_for_each(|batch| self.push(batch, RowSource::line(line)))?;
            batches.clear();
        }
        self.text.json.batches = batches;
        Ok(())
    }
}

/// Whether a file's first line opens an indented object or a list of objects.
fn spans_lines(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line.starts_with(b"[")
        || line == b"{"
        || (line.starts_with(b"{\"") && line.ends_with(b"[") && line.len() < 100 && !line.contains(&b','))
}
