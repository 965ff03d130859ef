//! What given policies would do in each row of a table of single decisions.

use offbeat_policy::ActionColumn;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::text::count;
use offbeat_policy::wording::OBS;
use serde_json::Value;

use super::answers::Answers;
use super::formula::Formula;
use super::order::Order;
use super::profile::{Kind, Table};
use super::rewards::Rewards;
use super::roles::Roles;
use super::sheet::Row;
use crate::config::ActionKind;
use crate::given::{Frame, Function, Given};

/// A function is given so many rows at a time.
const CHUNK: usize = 50_000;

/// Refuses rules or columns that are not one for each of the action's columns.
pub fn require_one_each(key: &str, texts: &[String], actions: usize) -> Result<()> {
    let message = format!(
        "is given {}, and the action has {}. Give one for each, in that order.",
        count(texts.len(), "time"),
        count(actions, "column")
    );
    require(texts.len() == actions, key, message)
}

pub fn refuse_rule(text: &str, problem: String) -> Error {
    Error::Setting("rule".into(), format!("{text:?} {problem}"))
}

fn rules(table: &Table, roles: &Roles, texts: &[String]) -> Result<Vec<Formula>> {
    require_one_each("rule", texts, roles.actions.len())?;
    let read = |(text, action): (&String, &usize)| {
        Formula::rule(text, table, *action).map_err(|problem| refuse_rule(text, problem))
    };
    texts.iter().zip(&roles.actions).map(read).collect()
}

/// The columns that a policy is known to take.
pub fn required(table: &Table, roles: &Roles, given: &Given) -> Result<Vec<usize>> {
    Ok(match given {
        Given::Rules(texts) => rules(table, roles, texts)?.iter().flat_map(Formula::columns).collect(),
        Given::Function(function) => {
            function.0.columns().iter().filter_map(|name| table.column(name)).collect()
        }
        Given::Columns(_) => Vec::new(),
    })
}

fn value(table: &Table, row: &Row, column: usize) -> Value {
    match table.kind(column) {
        kind if kind.is_numeric() && !table.columns[column].is_coded => table.number(row, column).into(),
        _ => table.word(row, column).map_or(Value::Null, |word| word.into_owned().into()),
    }
}

pub struct Proposer<'a> {
    pub table: &'a Table,
    pub roles: &'a Roles,
    pub order: &'a Order,
    pub actions: &'a [(ActionColumn, ActionKind)],
    /// Those that need an answer.
    pub rows: Vec<u32>,
}

impl Proposer<'_> {
    fn require_known(&self, given: &Given, column: usize, is_alone: bool) -> Result<()> {
        let (roles, name) = (self.roles, self.table.name(column));
        let problem = match () {
            () if roles.actions.contains(&column) => format!(
                "takes {name:?}, the logged action, which is not known before the decision. Write it over the inputs."
            ),
            () if roles.was_known(column) || (is_alone && !roles.reward_columns().contains(&column)) => {
                return self.table.require_clear(column);
            }
            () => format!(
                "takes {name:?}, which looks recorded after the decision. If it was known before, name it in {OBS}."
            ),
        };
        Err(refuse_rule(&given.name(), problem))
    }

    fn call(&self, given: &Given, function: &dyn Function) -> Result<Vec<Vec<Value>>> {
        let (table, mut columns) = (self.table, self.roles.inputs.clone());
        columns.extend(
            required(table, self.roles, given)?.into_iter().filter(|own| !self.roles.inputs.contains(own)),
        );
        columns.iter().try_for_each(|column| self.require_known(given, *column, false))?;
        let actions: Vec<_> = self.actions.iter().map(|own| own.0.clone()).collect();
        let mut by_action = vec![Vec::new(); actions.len()];
        for rows in self.rows.chunks(CHUNK) {
            let mut cells: Vec<_> =
                columns.iter().map(|column| (table.name(*column).to_owned(), Vec::new())).collect();
            for row in rows.iter().map(|row| table.sheet.row(*row as usize)) {
                cells
                    .iter_mut()
                    .zip(&columns)
                    .for_each(|((_, own), column)| own.push(value(table, &row, *column)));
            }
            for answer in function.call(&Frame {
                rows: rows.len(),
                columns: cells,
                actions: &actions,
                previous: Vec::new(),
            })? {
                by_action.iter_mut().zip(answer).for_each(|(all, own)| all.push(own));
            }
        }
        Ok(by_action)
    }

    /// For each of the action's columns, an answer for each row.
    fn answers(&self, given: &Given) -> Result<Vec<Vec<Value>>> {
        let table = self.table;
        let of_column = |column: usize| {
            self.require_known(given, column, true)?;
            Ok(self
                .rows
                .iter()
                .map(|row| value(table, &table.sheet.part_of(*row as usize, &[column]), column))
                .collect())
        };
        let of_formula = |formula: &Formula| {
            formula.columns().into_iter().try_for_each(|column| self.require_known(given, column, false))?;
            let values = Rewards::new(table, formula, self.order, &[]).values;
            Ok(self.rows.iter().map(|row| values[*row as usize].into()).collect())
        };
        match given {
            Given::Function(function) => self.call(given, &*function.0),
            Given::Columns(names) => {
                require_one_each("proposed", names, self.actions.len())?;
                names.iter().map(|name| of_column(table.find_one("proposed", name)?)).collect()
            }
            Given::Rules(texts) => rules(table, self.roles, texts)?
                .iter()
                .map(|own| {
                    own.plain()
                        .filter(|column| table.kind(*column) == Kind::Text)
                        .map_or_else(|| of_formula(own), of_column)
                })
                .collect(),
        }
    }

    /// For each of the action's columns, its number in each of the table's rows.
    pub fn propose(&self, given: &Given) -> Result<Vec<Vec<f64>>> {
        let numbers = |(answers, (action, kind)): (Vec<Value>, &(ActionColumn, ActionKind))| {
            let (mut coder, mut numbers) =
                (Answers::new(action, *kind == ActionKind::Discrete), vec![0.0; self.table.sheet.len()]);
            for (row, answer) in self.rows.iter().map(|row| *row as usize).zip(&answers) {
                numbers[row] =
                    coder.of(answer).filter(|own| crate::builder::usable(*own)).ok_or_else(|| {
                        let place = self.table.sheet.place_of(&self.table.sheet.row(row));
                        Error::Data(place, format!("here {:?} {}", given.name(), coder.problem(answer)))
                    })?;
            }
            Ok(numbers)
        };
        self.answers(given)?.into_iter().zip(self.actions).map(numbers).collect()
    }
}
