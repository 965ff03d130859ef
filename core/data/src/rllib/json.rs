//! A JSON parser for logs, which reads grids of numbers straight into a vector. Most general ones reject Python's
//! `NaN` and `Infinity`, and round large ids. `jiter` is about as fast, but rejects the `nan` and `inf` of logs that
//! were printed by hand.

use std::borrow::Cow;

use super::packed::{PREFIX, unpack};
use crate::value::{Array, MAX_DEPTH, Numbers, Shape, Value};

/// A failure's message. The parser's position says where it happened.
pub type Parsed<T> = Result<T, String>;

pub struct Parser<'a> {
    text: &'a [u8],
    pub at: usize,
}

/// A regular grid that is being read.
struct Grid {
    shape: Shape,
    values: Vec<f64>,
    /// How many lists enclose a number, once one was met.
    rank: Option<usize>,
    whole: bool,
}

const UNKNOWN: usize = usize::MAX;

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        while let Some(&byte) = self.text.get(self.at) {
            if !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return Some(byte);
            }
            self.at += 1;
        }
        None
    }

    /// Takes `byte` if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[cold]
    pub fn unexpected(&mut self, wanted: &str) -> String {
        if self.peek().is_none() {
            return "the line is cut off: it ends inside its JSON. Restore the line, or delete it.".into();
        }
        let start = memchr::memrchr(b'\n', &self.text[..self.at]).map_or(0, |newline| newline + 1);
        let found = String::from_utf8_lossy(&self.text[self.at..self.text.len().min(self.at + 12)]);
        format!(
            "not valid JSON at column {}: found {found:?} where {wanted} belongs. Correct the line, or delete it.",
            self.at - start + 1
        )
    }

    /// After an item: whether another follows before `close`.
    #[inline(always)]
    pub fn more(&mut self, close: u8) -> Parsed<bool> {
        if self.eat(b',') {
            Ok(true)
        } else if self.eat(close) {
            Ok(false)
        } else {
            Err(self.unexpected(if close == b']' { "`,` or `]`" } else { "`,` or `}`" }))
        }
    }

    /// Enters a list or an object, and says whether it has a first item.
    #[inline(always)]
    pub fn open(&mut self, open: u8, close: u8) -> Parsed<bool> {
        if self.eat(open) {
            Ok(!self.eat(close))
        } else {
            Err(self.unexpected(if open == b'[' { "a list" } else { "an object" }))
        }
    }

    /// An object's key and its colon.
    #[inline(always)]
    pub fn key(&mut self) -> Parsed<Cow<'a, [u8]>> {
        let key = self.string()?;
        if self.eat(b':') { Ok(key) } else { Err(self.unexpected("`:`")) }
    }

    /// Passes a string, and says whether it has escapes.
    #[inline(always)]
    fn pass_string(&mut self) -> Parsed<bool> {
        if !self.eat(b'"') {
            return Err(self.unexpected("a quoted name"));
        }
        // Most strings are short keys, which end before a vector search would have started.
        let rest = &self.text[self.at..];
        if let Some(end) = rest.first_chunk().and_then(quote_or_escape)
            && rest[end] == b'"'
        {
            self.at += end + 1;
            return Ok(false);
        }
        let mut escaped = false;
        while let Some(offset) = self.text.get(self.at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
        {
            self.at += offset + 1;
            if self.text[self.at - 1] == b'"' {
                return Ok(escaped);
            }
            (escaped, self.at) = (true, self.at + 1);
        }
        self.at = self.text.len();
        Err(self.unexpected("`\"`"))
    }

    #[inline(always)]
    fn string(&mut self) -> Parsed<Cow<'a, [u8]>> {
        self.peek();
        let start = self.at;
        if !self.pass_string()? {
            return Ok(Cow::Borrowed(&self.text[start + 1..self.at - 1]));
        }
        serde_json::from_slice::<String>(&self.text[start..self.at])
            .map(|text| Cow::Owned(text.into_bytes()))
            .map_err(|_| {
                self.at = start;
                self.unexpected("text with valid escapes")
            })
    }

    /// A number, a boolean or null (as NaN), and the text that it was read from.
    #[inline(always)]
    fn number(&mut self) -> Option<(f64, &'a [u8])> {
        let rest = &self.text[self.at..];
        let (value, len) = match rest.first()? {
            b't' if rest.starts_with(b"true") => (1.0, 4),
            b'f' if rest.starts_with(b"false") => (0.0, 5),
            b'n' if rest.starts_with(b"null") => (f64::NAN, 4),
            // Flags, choices and many rewards are one digit.
            digit @ b'0'..=b'9' if matches!(rest.get(1), Some(b',' | b']')) => (f64::from(digit - b'0'), 1),
            _ => fast_float2::parse_partial(rest).ok()?,
        };
        self.at += len;
        Some((value, &rest[..len]))
    }

    /// Checks the syntax of a value without decoding it.
    pub fn skip(&mut self, depth: usize) -> Parsed<()> {
        match self.peek() {
            Some(open @ (b'[' | b'{')) => {
                let close = open + 2;
                let mut more = self.descend(depth, open, close)?;
                while more {
                    if open == b'{' {
                        self.key()?;
                    }
                    self.skip(depth + 1)?;
                    more = self.more(close)?;
                }
            }
            Some(b'"') => _ = self.pass_string()?,
            Some(b'0'..=b'9') => self.pass_digits(),
            Some(b'-') if self.text.get(self.at + 1).is_some_and(u8::is_ascii_digit) => self.pass_digits(),
            _ => _ = self.number().ok_or_else(|| self.unexpected("a value"))?,
        }
        Ok(())
    }

    #[inline(always)]
    fn pass_digits(&mut self) {
        let rest = &self.text[self.at..];
        self.at += rest
            .iter()
            .position(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E'))
            .unwrap_or(rest.len());
    }

    fn descend(&mut self, depth: usize, open: u8, close: u8) -> Parsed<bool> {
        if depth >= MAX_DEPTH {
            Err(format!("values are nested more than {MAX_DEPTH} deep. Flatten them."))
        } else {
            self.open(open, close)
        }
    }

    /// Decodes a value, unpacking packed text. With `exact`, lists keep every digit of integers.
    pub fn value(&mut self, depth: usize, exact: bool) -> Parsed<Value> {
        match self.peek() {
            Some(b'[') => {
                if !exact && let Some(array) = self.array() {
                    return Ok(Value::Array(array));
                }
                let (mut items, mut more) = (Vec::new(), self.descend(depth, b'[', b']')?);
                while more {
                    items.push(self.value(depth + 1, exact)?);
                    more = self.more(b']')?;
                }
                Ok(Value::List(items))
            }
            Some(b'{') => {
                let (mut entries, mut more) = (Vec::new(), self.descend(depth, b'{', b'}')?);
                while more {
                    entries.push((
                        String::from_utf8_lossy(&self.key()?).into_owned(),
                        self.value(depth + 1, exact)?,
                    ));
                    more = self.more(b'}')?;
                }
                Ok(Value::Dict(entries))
            }
            Some(b'"') => {
                let text = self.string()?;
                if text.starts_with(PREFIX) {
                    unpack(&text)
                } else {
                    Ok(Value::Text(String::from_utf8_lossy(&text).into_owned()))
                }
            }
            _ => match self.number().ok_or_else(|| self.unexpected("a value"))? {
                (_, b"null") => Ok(Value::Null),
                (value, token) if !is_whole(value, token) => Ok(Value::Float(value)),
                (value, _) if value.abs() < 1e15 => Ok(Value::Int((value as i64).into())),
                (value, token) => Ok(str::from_utf8(token)
                    .ok()
                    .and_then(|digits| digits.parse().ok())
                    .map_or(Value::Float(value), Value::Int)),
            },
        }
    }

    /// Reads a regular grid of numbers. If the list is anything else, stays at its start.
    fn array(&mut self) -> Option<Array> {
        let start = self.at;
        let mut grid = Grid { shape: Shape::new(), values: Vec::with_capacity(8), rank: None, whole: true };
        if self.grid(&mut grid, 0).is_none() {
            self.at = start;
            return None;
        }
        let numbers = if grid.whole { Numbers::Whole(grid.values) } else { Numbers::Floats(grid.values) };
        Some(Array { shape: grid.shape, numbers })
    }

    fn grid(&mut self, grid: &mut Grid, depth: usize) -> Option<()> {
        if depth >= grid.rank.unwrap_or(MAX_DEPTH) {
            return None;
        }
        if depth == grid.shape.len() {
            grid.shape.push(UNKNOWN);
        }
        self.at += 1;
        let (mut len, mut more) = (0, !self.eat(b']'));
        while more {
            if self.peek()? == b'[' {
                self.grid(grid, depth + 1)?;
            } else {
                if *grid.rank.get_or_insert(grid.shape.len()) != depth + 1 {
                    return None;
                }
                let (value, token) = self.number()?;
                grid.whole = grid.whole && (value.is_nan() || is_whole(value, token));
                grid.values.push(value);
            }
            len += 1;
            more = self.eat(b',');
            if !more && !self.eat(b']') {
                return None;
            }
        }
        let known = std::mem::replace(&mut grid.shape[depth], len);
        (known == UNKNOWN || known == len).then_some(())
    }
}

/// The first `"` or `\` of 16 bytes, found without a branch for each.
#[inline(always)]
fn quote_or_escape(bytes: &[u8; 16]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 255;
    // Subtracting one from a zero byte borrows, which sets its top bit.
    let find = |wanted: u8| {
        let differences = u128::from_le_bytes(*bytes) ^ (ONES * u128::from(wanted));
        differences.wrapping_sub(ONES) & !differences & (ONES << 7)
    };
    let found = find(b'"') | find(b'\\');
    (found != 0).then(|| found.trailing_zeros() as usize / 8)
}

#[inline(always)]
fn is_whole(value: f64, token: &[u8]) -> bool {
    value.is_finite()
        && (token[0].is_ascii_alphabetic() || !token.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, exact: bool) -> Parsed<Value> {
        Parser::new(text.as_bytes()).value(0, exact)
    }

    #[test]
    fn reads_pythons_spellings_of_numbers() {
        let numbers = Numbers::Floats(vec![1.0, f64::NEG_INFINITY, 2.5e-3, f64::INFINITY]);
        assert_eq!(
            parse("[[true, -Infinity], [2.5e-3,Infinity]]", false),
            Ok(Value::Array(Array { shape: [2, 2].into(), numbers }))
        );
        assert!(matches!(parse("NaN", false), Ok(Value::Float(value)) if value.is_nan()));
    }

    #[test]
    fn strings_of_any_length_end_at_their_own_quote() {
        for text in (0..40).flat_map(|len| ["é".repeat(len / 2), "a".repeat(len) + "\"#\\"]) {
            let written = format!("{}, \"more text follows here\"", serde_json::json!(text));
            assert_eq!(parse(&written, false), Ok(Value::Text(text)));
        }
    }

    #[test]
    fn ids_keep_every_digit() {
        assert_eq!(
            parse("[9007199254740993]", true),
            Ok(Value::List(vec![Value::Int(9_007_199_254_740_993)]))
        );
    }

    #[test]
    fn an_irregular_list_is_not_taken_for_a_grid() {
        for text in ["[[1, 2], [3]]", "[1, [2]]", "[[1], 2]", "[[], 1]", "[[[]], [1]]", "[1, \"a\"]"] {
            assert!(matches!(parse(text, false), Ok(Value::List(_))), "{text}");
        }
    }

    #[test]
    fn bad_syntax_is_refused_whether_decoded_or_skipped() {
        for text in [
            "[1,, 2]",
            "[1 2]",
            "[1,]",
            "{\"a\" 1}",
            "{\"a\": [1",
            "\"open\\",
            "[tru]",
            "[-]",
            &"[".repeat(100_000),
        ] {
            assert!(parse(text, false).is_err() && Parser::new(text.as_bytes()).skip(0).is_err(), "{text}");
        }
    }
}
