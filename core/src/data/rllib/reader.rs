//! Turns RLlib's JSON records into batches: whole batches, multi-policy batches and single steps.

use super::columns::{Ragged, Tuples, ids, many_rows, one_row, rows_of};
use super::json::Parser;
use super::value::Value;
use crate::data::batch::{Batch, PerRow, Table};
use crate::error::{Error, Place, Result};

/// The fields that are decoded. All others are checked for syntax and passed over.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Obs,
    NewObs,
    Actions,
    Rewards,
    Terminateds,
    Truncateds,
    Dones,
    EpsId,
    AgentIndex,
    AgentId,
    T,
    ActionLogp,
    ActionProb,
}

const NAMES: [&str; 13] = [
    "obs",
    "new_obs",
    "actions",
    "rewards",
    "terminateds",
    "truncateds",
    "dones",
    "eps_id",
    "agent_index",
    "agent_id",
    "t",
    "action_logp",
    "action_prob",
];

impl Field {
    fn find(key: &[u8]) -> Option<Self> {
        Some(match key {
            b"obs" => Self::Obs,
            b"new_obs" => Self::NewObs,
            b"actions" => Self::Actions,
            b"rewards" => Self::Rewards,
            b"terminateds" => Self::Terminateds,
            b"truncateds" => Self::Truncateds,
            b"dones" => Self::Dones,
            b"eps_id" => Self::EpsId,
            b"agent_index" => Self::AgentIndex,
            b"agent_id" => Self::AgentId,
            b"t" => Self::T,
            b"action_logp" => Self::ActionLogp,
            b"action_prob" => Self::ActionProb,
            _ => return None,
        })
    }

    /// What Gymnasium, D4RL and Minari call a field. Passing over an end flag would silently turn
    /// endings into cut-offs. RLlib's own name wins where a line has both.
    fn find_other_name(key: &[u8]) -> Option<Self> {
        Some(match key {
            b"next_obs" | b"next_observations" => Self::NewObs,
            b"terminated" | b"terminations" | b"terminal" | b"terminals" => Self::Terminateds,
            b"truncated" | b"truncations" | b"timeouts" => Self::Truncateds,
            b"done" => Self::Dones,
            b"episode_id" | b"episode" => Self::EpsId,
            _ => return None,
        })
    }

    fn refuse(self, Ragged(row, message): Ragged) -> Error {
        Error::Data(Place { row, ..Place::default().at_field(NAMES[self as usize]) }, message)
    }
}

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
            _ if self.parser.at == 0 => Err("this is not RLlib JSON: every line must be one JSON object, starting with `{`. Check that this is the right file.".into()),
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
                        self.parser.value(0, exact).map(|value| fields.0[field as usize] = Some(value))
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

#[derive(Default)]
struct Fields([Option<Value>; NAMES.len()]);

impl Fields {
    /// `None` for a batch without rows.
    fn take_batch(&mut self, policy: Option<String>, tuples: Tuples) -> Result<Option<Batch>> {
        let missing = |field: Field| {
            field.refuse(Ragged(
                None,
                "is missing. Every line of an RLlib log needs `obs`, `actions` and `rewards`. If this file is not a log, name the logs themselves or use a glob.".into(),
            ))
        };
        // A line whose reward is a bare number is one step.
        let rows = rows_of(self.0[Field::Rewards as usize].as_ref().ok_or_else(|| missing(Field::Rewards))?);
        if rows == Some(0)
            && [Field::Obs, Field::Actions]
                .iter()
                .all(|&field| self.0[field as usize].as_ref().and_then(rows_of).unwrap_or(0) == 0)
        {
            return Ok(None);
        }
        let batch = Batch {
            policy,
            rewards: self.numbers(Field::Rewards, rows)?.unwrap_or_default(),
            actions: self
                .table(Field::Actions, rows, "actions", Tuples::Never)?
                .ok_or_else(|| missing(Field::Actions))?,
            obs: self.table(Field::Obs, rows, "obs", tuples)?.ok_or_else(|| missing(Field::Obs))?,
            next_obs: self.table(Field::NewObs, rows, "obs", tuples)?,
            terminated: self.numbers(Field::Terminateds, rows)?,
            truncated: self.numbers(Field::Truncateds, rows)?,
            done: self.numbers(Field::Dones, rows)?,
            episode: self.ids(Field::EpsId, rows)?,
            agent: self.ids(Field::AgentIndex, rows)?.or(self.ids(Field::AgentId, rows)?),
            time: self.numbers(Field::T, rows)?,
            log_prob: self.numbers(Field::ActionLogp, rows)?,
            prob: self.numbers(Field::ActionProb, rows)?,
        };
        Ok(Some(batch))
    }

    /// A field that is null counts as absent, unless a guess at it would change the returns.
    fn take(&mut self, field: Field) -> Option<Value> {
        self.0[field as usize].take().filter(|value| {
            !matches!(value, Value::Null)
                || matches!(
                    field,
                    Field::Obs
                        | Field::Actions
                        | Field::Rewards
                        | Field::Terminateds
                        | Field::Truncateds
                        | Field::Dones
                )
        })
    }

    fn table(
        &mut self,
        field: Field,
        rows: Option<usize>,
        name: &str,
        tuples: Tuples,
    ) -> Result<Option<Table>> {
        let table = self.take(field).map(|value| match rows {
            None => Ok(one_row(value, name, true)),
            Some(rows) => many_rows(value, rows, name, true, tuples),
        });
        table.transpose().map_err(|ragged| field.refuse(ragged))
    }

    /// A field with one number per step.
    fn numbers(&mut self, field: Field, rows: Option<usize>) -> Result<Option<PerRow<f64>>> {
        match (&self.0[field as usize], rows) {
            (None, _) => return Ok(None),
            (&Some(Value::Float(value)), None) => return Ok(Some(PerRow::from_buf([value]))),
            (&Some(Value::Int(value)), None) if let Ok(value) = i32::try_from(value) => {
                return Ok(Some(PerRow::from_buf([value.into()])));
            }
            _ => {}
        }
        match self.table(field, rows, "", Tuples::Never)? {
            Some(table) if table.width() != 1 => {
                Err(field.refuse(Ragged(None, format!("has {} numbers per step. Give one.", table.width()))))
            }
            table => Ok(table.map(|table| table.values.into())),
        }
    }

    fn ids(&mut self, field: Field, rows: Option<usize>) -> Result<Option<PerRow<i128>>> {
        self.take(field).map(|value| ids(value, rows)).transpose().map_err(|ragged| field.refuse(ragged))
    }
}
