//! Makes a batch of the fields that RLlib and its peers name alike.

use offbeat_policy::error::{Error, Place, Result};

use super::batch::{Batch, PerRow, Table};
use super::flatten::{Ragged, Tuples, ids, many_rows, one_row, rows_of};
use super::value::Value;

/// The fields that are decoded. All others are passed over.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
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

pub const NAMES: [&str; 13] = [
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
    pub fn find(key: &[u8]) -> Option<Self> {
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
    pub fn find_other_name(key: &[u8]) -> Option<Self> {
        Some(match key {
            b"next_obs" | b"next_observations" => Self::NewObs,
            b"terminated" | b"terminations" | b"terminal" | b"terminals" => Self::Terminateds,
            b"truncated" | b"truncations" | b"timeouts" => Self::Truncateds,
            b"done" => Self::Dones,
            b"episode_id" | b"episode" => Self::EpsId,
            _ => return None,
        })
    }

    /// Also by the names that files of arrays use.
    pub fn find_any_name(name: &str) -> Option<Self> {
        Self::find(name.as_bytes()).or(Self::find_other_name(name.as_bytes())).or(match name {
            "observations" => Some(Self::Obs),
            "episode_terminals" => Some(Self::Truncateds),
            "action_log_probs" => Some(Self::ActionLogp),
            _ => None,
        })
    }

    fn refuse(self, Ragged(row, message): Ragged) -> Error {
        Error::Data(Place { row, ..Place::default().at_field(NAMES[self as usize]) }, message)
    }
}

#[derive(Default)]
pub struct Fields([Option<Value>; NAMES.len()]);

impl Fields {
    #[inline]
    pub fn set(&mut self, field: Field, value: Value) {
        self.0[field as usize] = Some(value);
    }

    pub fn get(&self, field: Field) -> Option<&Value> {
        self.0[field as usize].as_ref()
    }

    /// Takes the columns whose names are those of fields. RLlib's own name wins over another.
    pub fn named(columns: Vec<(String, Value)>) -> Self {
        let mut fields = Self::default();
        for (name, value) in columns {
            let is_own = Field::find(name.as_bytes()).is_some();
            if let Some(field) =
                Field::find_any_name(&name).filter(|field| is_own || fields.get(*field).is_none())
            {
                fields.set(field, value);
            }
        }
        fields
    }

    /// Takes observations that have one row more than there are steps.
    pub fn set_states(&mut self, states: &Value) {
        let rows = rows_of(states).unwrap_or(0);
        self.set(Field::Obs, states.rows(0..rows.saturating_sub(1)));
        self.set(Field::NewObs, states.rows(1..rows));
    }

    /// Sets a flag at the last of `rows` steps.
    pub fn set_end(&mut self, field: Field, rows: usize, is_set: bool) {
        self.set(field, Value::column((1..=rows).map(|row| f64::from(is_set && row == rows))));
    }

    /// `None` for a batch without rows.
    pub fn take_batch(&mut self, policy: Option<String>, tuples: Tuples) -> Result<Option<Batch>> {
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
            may_be_rewritten: false,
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
