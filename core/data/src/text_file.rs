//! What is known of the text file that is being read.

use encoding_rs::Decoder;
use memchr::memchr_iter;
use offbeat_policy::error::Error;

use super::batch::Batch;
use super::rllib::Reader;
use super::table::Csv;

pub type ParseTask<'a> = Box<dyn FnOnce() + Send + 'a>;

#[derive(Clone, Copy)]
pub struct Executor {
    pub threads: usize,
    pub run: fn(usize, Vec<ParseTask>),
}

#[derive(Default)]
pub struct Lines {
    /// The text that has not been parsed: the unfinished line, or a block.
    pub line: Vec<u8>,
    pub lines: u64,
    /// Set when objects span lines, so that the file is parsed as a whole at its end.
    pub whole: bool,
    /// Whether its records are RLlib's and not rows of a table, once the first has been seen.
    pub holds_steps: Option<bool>,
    /// Those of the record that is being read.
    pub batches: Vec<Batch>,
    /// The block that was parsed last. The builder takes it while the next is being parsed.
    pub parsed: Vec<Piece>,
    /// The end of the last whole line in `line`.
    pub complete: usize,
}

/// Lines that have been parsed, as far as the first error.
#[derive(Default)]
pub struct Piece {
    pub batches: Vec<Batch>,
    /// The line of each, counted within the piece.
    pub lines: Vec<u64>,
    pub len: u64,
    pub error: Option<Error>,
}

impl Piece {
    pub fn parse(text: &[u8], obs_is_tuple: bool) -> Self {
        let (mut piece, mut start) = (Self::default(), 0);
        for end in memchr_iter(b'\n', text) {
            piece.len += 1;
            let mut reader =
                Reader::new(text[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end(), piece.len);
            loop {
                match reader.next_record(obs_is_tuple, &mut piece.batches) {
                    Ok(Some(line)) => piece.lines.resize(piece.batches.len(), line),
                    Ok(None) => break,
                    Err(error) => return Self { error: Some(error), ..piece },
                }
            }
        }
        piece
    }
}

#[derive(Default)]
pub struct TextFile {
    /// The bytes from the first that are not ASCII, until there are enough for a decoder.
    pub undecoded: Vec<u8>,
    pub decoder: Option<Decoder>,
    /// Its first text, until there is enough of that.
    pub head: Vec<u8>,
    pub started: bool,
    /// Absent for JSON.
    pub csv: Option<Csv>,
    pub json: Lines,
}
