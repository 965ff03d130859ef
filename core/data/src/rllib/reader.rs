//! Turns RLlib's JSON records into batches: whole batches, multi-policy batches and single steps.

use offbeat_policy::error::{Error, Place, Result};

use super::json::Parser;
use crate::batch::Batch;
use crate::fields::{Field, Fields, NAMES};
use crate::flatten::Tuples;
use crate::value::Value;

/// Reads the records of one line, or of a whole file whose records span lines.
pub struct Reader<'a> {
    text: &'a [u8],
    parser: Parser<'a>,
    /// A position in `text`, and its line.
    counted: (usize, u64),
    in_list: bool,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a [u8], first_line: u64) -> Self {
        Self { text, parser: Parser::new(text), counted: (0, first_line), in_list: false }
    }

    /// Adds the next record's batches to `batches`, and gives its line. An error's place lacks only the file.
    pub fn next_record(&mut self, obs_is_tuple: bool, batches: &mut Vec<Batch>) -> Result<Option<u64>> {
        if !self.advance().map_err(|message| self.syntax(None, message))? {
            return Ok(None);
        }
        let line = self.line();
        let tuples = if obs_is_tuple { Tuples::Expected } else { Tuples::Possible };
        self.object(None, tuples, batches).map_err(|error| match error {
            Error::Data(place, message) if place.line.is_none() => Error::Data(place.at_line(line), message),
            error => error,
        })?;
        Ok(Some(line))
    }

    /// Whether the first record is RLlib's, and not a row of a table. One that is broken counts as RLlib's.
    pub fn holds_steps(text: &[u8]) -> bool {
        let (mut reader, mut found) = (Reader::new(text, 1), 0);
        let mut look = || {
            let mut more = reader.advance()? && reader.parser.open(b'{', b'}')?;
            while more && found < 2 {
                found += match &*reader.parser.key()? {
                    b"policy_batches" => 2,
                    b"obs" | b"actions" | b"rewards" => 1,
                    _ => 0,
                };
                more = reader.parser.skip(0).and_then(|()| reader.parser.more(b'}'))?;
            }
            Ok::<_, String>(())
        };
        look().is_err() || found >= 2
    }

    /// The next record as it stands.
    pub fn next_value(&mut self) -> Result<Option<Value>> {
        let value = self.advance().and_then(|more| more.then(|| self.parser.value(0, true)).transpose());
        value.map_err(|message| self.syntax(None, message))
    }

    /// Moves to the next record, and says whether there is one.
    fn advance(&mut self) -> std::result::Result<bool, String> {
        if self.in_list {
            self.in_list = self.parser.more(b']')?;
        }
        while !self.in_list && self.parser.peek() == Some(b'[') {
            self.in_list = self.parser.open(b'[', b']')?;
        }
        match self.parser.peek() {
            None if !self.in_list => Ok(false),
            Some(b'{') => Ok(true),
            _ if self.parser.at == 0 => Err("this is not a JSON log: every line must be one JSON object, starting with `{`. Check that this is the right file.".into()),
            _ => Err(self.parser.unexpected("an object")),
        }
    }

    fn line(&mut self) -> u64 {
        let (from, line) = self.counted;
        self.counted = (
            self.parser.at,
            line + memchr::memchr_iter(b'\n', &self.text[from..self.parser.at]).count() as u64,
        );
        self.counted.1
    }

    #[cold]
    fn syntax(&mut self, key: Option<&[u8]>, message: String) -> Error {
        let field = key.map(|key| String::from_utf8_lossy(&key[..key.len().min(80)]).into_owned());
        Error::Data(Place { field, ..Place::default().at_line(self.line()) }, message)
    }

    /// Reads a record, or one policy's part of a record.
    fn object(&mut self, policy: Option<String>, tuples: Tuples, batches: &mut Vec<Batch>) -> Result<()> {
        let (mut fields, mut named, mut has_policies) = (Fields::default(), [false; NAMES.len()], false);
        let mut more = self.parser.open(b'{', b'}').map_err(|message| self.syntax(None, message))?;
        while more {
            let key = self.parser.key().map_err(|message| self.syntax(None, message))?;
            let own = Field::find(&key);
            let repeated = own.is_some_and(|field| std::mem::replace(&mut named[field as usize], true));
            let read =
                match own.or_else(|| Field::find_other_name(&key).filter(|field| !named[*field as usize])) {
                    Some(_) if repeated => Err("occurs twice in the line. Keep one.".into()),
                    Some(field) => {
                        let exact = matches!(field, Field::EpsId | Field::AgentIndex | Field::AgentId);
                        self.parser.value(0, exact).map(|value| fields.set(field, value))
                    }
                    None if *key == *b"policy_batches" && policy.is_none() => {
                        has_policies = true;
                        self.policies(tuples, batches).map(Ok)?
                    }
                    None => self.parser.skip(0),
                };
            more = read
                .and_then(|()| self.parser.more(b'}'))
                .map_err(|message| self.syntax(Some(&key), message))?;
        }
        if !has_policies {
            batches.extend(fields.take_batch(policy, tuples)?);
        }
        Ok(())
    }

    fn policies(&mut self, tuples: Tuples, batches: &mut Vec<Batch>) -> Result<()> {
        let key = Some(&b"policy_batches"[..]);
        let mut more = self.parser.open(b'{', b'}').map_err(|message| self.syntax(key, message))?;
        while more {
            let name = self.parser.key().map_err(|message| self.syntax(key, message))?;
            self.object(Some(String::from_utf8_lossy(&name).into_owned()), tuples, batches)?;
            more = self.parser.more(b'}').map_err(|message| self.syntax(key, message))?;
        }
        Ok(())
    }
}
