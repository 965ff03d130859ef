//! Text whose cells stand between separators. It takes bytes in chunks of any size.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use offbeat_policy::error::Result;

use super::grid::Grid;
use super::sheet::{Cell, MAX_COLUMNS, SheetWriter};

/// The separator is told from this much text, and these many rows of it.
const SAMPLE: (usize, usize) = (1 << 20, 200);
const MAX_ROW_BYTES: usize = 16 << 20;
/// Where two fit equally well, the earlier is taken.
const SEPARATORS: [u8; 4] = *b"\t;|,";

#[derive(Default)]
pub struct Csv {
    sample: Vec<u8>,
    records: Option<Records>,
    grid: Grid,
    /// The cells of the row before.
    width: usize,
}

/// Splits text into rows of cells.
struct Records {
    reader: Reader,
    separator: u8,
    /// The unfinished row's text and the ends of its cells, each with the part that is used.
    text: (Vec<u8>, usize),
    ends: (Vec<usize>, usize),
    /// The last byte that was taken.
    last: u8,
    /// The rows that were given, and the line breaks inside their cells.
    rows: u64,
    breaks: u64,
}

enum Next<'a> {
    /// With the number that a spreadsheet gives it.
    Row(u32, Vec<&'a [u8]>),
    More,
    TooLarge(u32),
}

impl Records {
    fn new(separator: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(separator).build();
        Self {
            reader,
            separator,
            text: (vec![0; 1024], 0),
            ends: (vec![0; 64], 0),
            last: 0,
            rows: 0,
            breaks: 0,
        }
    }

    /// Takes bytes up to the next row's end. No bytes mean that the text has ended.
    fn next(&mut self, bytes: &mut &[u8]) -> Next<'_> {
        loop {
            let Self { text: (text, used), ends: (ends, cells), .. } = self;
            let (result, taken, written, found) =
                self.reader.read_record(bytes, &mut text[*used..], &mut ends[*cells..]);
            self.last = bytes[..taken].last().copied().unwrap_or(self.last);
            (*bytes, *used, *cells) = (&bytes[taken..], *used + written, *cells + found);
            let breaks = || self.breaks + memchr::memchr_iter(b'\n', &text[..*used]).count() as u64;
            // Lines count empty rows too, but not where rows end in a bare carriage return.
            let number = |breaks: u64| {
                (self.reader.line()
                    - breaks
                    - u64::from(self.last == b'\n' && result == ReadRecordResult::Record && taken > 0))
                .max(self.rows + 1) as u32
            };
            match result {
                ReadRecordResult::InputEmpty | ReadRecordResult::End => return Next::More,
                ReadRecordResult::OutputFull if text.len() < MAX_ROW_BYTES => text.resize(2 * text.len(), 0),
                ReadRecordResult::OutputEndsFull if ends.len() <= MAX_COLUMNS => {
                    ends.resize(2 * ends.len(), 0)
                }
                ReadRecordResult::OutputFull | ReadRecordResult::OutputEndsFull => {
                    return Next::TooLarge(number(breaks()));
                }
                ReadRecordResult::Record => {
                    let breaks = breaks();
                    let number = number(breaks);
                    (self.rows, self.breaks, *used) = (self.rows + 1, breaks, 0);
                    let (text, ends, mut start) =
                        (&self.text.0, &self.ends.0[..std::mem::take(&mut self.ends.1)], 0);
                    let cells = ends.iter().map(|&end| &text[std::mem::replace(&mut start, end)..end]);
                    // Any number of spaces is one separator, and numpy puts a `#` before the header.
                    let is_cell = |cell: &&[u8]| self.separator != b' ' || !matches!(cell, [] | [b'#']);
                    return Next::Row(number, cells.filter(is_cell).collect());
                }
            }
            if bytes.is_empty() && taken > 0 {
                return Next::More;
            }
        }
    }
}

/// The number of cells in each of the first rows.
fn widths(sample: &[u8], separator: u8) -> Vec<usize> {
    let (mut records, mut rest, mut widths) = (Records::new(separator), sample, Vec::new());
    while widths.len() < SAMPLE.1 {
        let was_empty = rest.is_empty();
        match records.next(&mut rest) {
            Next::Row(_, cells) => widths.extend((!cells.is_empty()).then_some(cells.len())),
            Next::More if !was_empty => {}
            _ => break,
        }
    }
    widths
}

/// The separator under which most rows have the same number of cells. Spaces are one only where no other will do.
fn separator(sample: &[u8]) -> u8 {
    let agreeing = |separator: &u8| {
        let mut widths = widths(sample, *separator);
        widths.retain(|width| *width > 1);
        widths.sort_unstable();
        widths.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0)
    };
    let best = SEPARATORS.into_iter().rev().max_by_key(agreeing).unwrap_or(b',');
    let (fits, by_spaces, rows) = (agreeing(&best), agreeing(&b' '), widths(sample, b' ').len());
    let splits_header = || widths(sample, best).first().is_some_and(|width| *width > 1);
    match fits {
        _ if by_spaces > 1 && (by_spaces > 4 * fits || (by_spaces == rows && !splits_header())) => b' ',
        0 => b',',
        _ => best,
    }
}

impl Csv {
    pub fn feed(&mut self, mut bytes: &[u8], sheet: &mut SheetWriter) -> Result<()> {
        if self.records.is_none() {
            self.sample.extend_from_slice(bytes);
            return if self.sample.len() >= SAMPLE.0 { self.start(sheet) } else { Ok(()) };
        }
        while !bytes.is_empty() {
            self.step(&mut bytes, sheet)?;
        }
        Ok(())
    }

    pub fn finish(mut self, sheet: &mut SheetWriter) -> Result<()> {
        if self.records.is_none() {
            self.start(sheet)?;
        }
        self.step(&mut &[][..], sheet)?;
        self.grid.finish(sheet)
    }

    fn start(&mut self, sheet: &mut SheetWriter) -> Result<()> {
        let sample = std::mem::take(&mut self.sample);
        // Excel's way to state the separator.
        let (separator, rest) = match &sample[..] {
            [b's', b'e', b'p', b'=', stated, rest @ ..] => (*stated, rest),
            all => (separator(&all[..all.len().min(SAMPLE.0)]), all),
        };
        (self.records, sheet.file.separator) = (Some(Records::new(separator)), Some(separator));
        self.grid.is_full = true;
        self.feed(rest, sheet)
    }

    fn step(&mut self, bytes: &mut &[u8], sheet: &mut SheetWriter) -> Result<()> {
        let Some(records) = &mut self.records else { return Ok(()) };
        let separator = records.separator;
        let (number, cells) = match records.next(bytes) {
            Next::More => return Ok(()),
            Next::Row(number, cells) => (number, cells),
            Next::TooLarge(number) => {
                let message = "the row has over 16 MiB or 16,384 cells, which is the limit. Check for a quote that is not closed.";
                return Err(sheet.refuse(Some(number), message));
            }
        };
        // A remark can have a line with as many commas as a row, but then its own row is whole.
        let least = if cells.len() < std::mem::replace(&mut self.width, cells.len()) { 1 } else { 2 };
        let swallows_rows = |cell: &&[u8]| {
            let has_cells =
                |line: &&[u8]| memchr::memchr_iter(separator, line).count() >= (cells.len() - 1).max(2);
            cell.contains(&b'\n')
                && cell.split(|byte| *byte == b'\n').skip(1).filter(has_cells).count() >= least
        };
        if cells.iter().any(swallows_rows) {
            return Err(sheet.refuse(Some(number), "a quote opens here and is not closed, so a cell runs on through later rows. Close it or remove it."));
        }
        let cells = cells.into_iter().map(|bytes| Cell::Text(String::from_utf8_lossy(bytes))).collect();
        self.grid.push(number, cells, sheet)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_separator_is_the_one_that_header_and_rows_agree_on() {
        for (text, expected) in [
            ("a;b\n1,5;2\n3,5;4\n", b';'),
            ("a,b\nx;y,2\nx;z,4", b','),
            ("Report, 2024\n\na\tb\n1,5\t2\n", b'\t'),
            ("a|b\n\"1,2,3\"|2\n", b'|'),
            ("one\n1\n", b','),
            ("a   b\n 1,5 2,5\n3,5  4,5\n", b' '),
            ("my a,b\n2024-01-01 10:00,2\n", b','),
        ] {
            assert_eq!(separator(text.as_bytes()), expected, "{text:?}");
        }
    }
}
