//! Gives a table back with the policy's action for each row.

use serde_json::Value;

use super::encode::Coder;
use super::guess::{complete_done, complete_time};
use super::profile::Table;
use super::roles::Roles;
use super::settings::{Recipe, Rows};
use super::sheet::{Cell, Row};
use super::writer::Writer;
use super::{historian, order};
use crate::data::builder::usable;
use crate::data::config::DataConfig;
use crate::data::finding::Finding;
use crate::data::loader::Loader;
use crate::data::store::Sink;
use crate::error::{Error, Place, Result};
use crate::policy::{Input, Policy, Session, find_label};
use crate::random::Random;
use crate::text::{count, list_names, number};

/// A row's note names at most this many columns.
const NOTED: usize = 3;

pub struct Advice {
    /// CSV.
    pub text: String,
    pub rows: usize,
    /// The rows that have a note, and those of them that have no action.
    pub noted: usize,
    pub unanswered: usize,
    pub findings: Vec<Finding>,
}

impl Advice {
    pub fn describe(&self) -> String {
        let noted = match self.noted {
            0 => "none needs a note".to_owned(),
            noted => format!("the last column has a note for {}", number(noted as f64)),
        };
        let (answered, rows) = (number((self.rows - self.unanswered) as f64), count(self.rows, "row"));
        format!("Recommended an action for {answered} of {rows}; {noted}.")
    }
}

/// What one row is told.
#[derive(Clone, Default)]
struct Answer {
    cells: Vec<Cell<'static>>,
    notes: Vec<String>,
}

struct Adviser<'a> {
    policy: &'a Policy,
    table: &'a Table,
    inputs: Vec<(Input, Coder)>,
    /// For each of a step's numbers: its least, its usual and its greatest value.
    ranges: Vec<[f64; 3]>,
    /// Those that say whether a choice is allowed.
    flags: Vec<usize>,
    trial: Option<(f64, Random)>,
}

impl Adviser<'_> {
    fn observe(&mut self, row: &Row, notes: &mut Vec<String>) -> Vec<f64> {
        let mut obs = Vec::with_capacity(self.ranges.len());
        for (Input { name, columns, labels }, coder) in &mut self.inputs {
            let ([low, _, high], usual) =
                (self.ranges[columns.start], self.ranges[columns.clone()].iter().map(|range| range[1]));
            let found = match &*row.cells[coder.column].text() {
                "" => format!("{name} is blank"),
                text => format!("{name} is {:?}", format!("{text:.40}")),
            };
            if !labels.is_empty() {
                match coder.code(self.table, row) {
                    Some(Some(code)) => obs.extend((0..labels.len()).map(|label| f64::from(label == code))),
                    other => {
                        notes.push(format!(
                            "{found}{}, so the most common value was used",
                            if other.is_some() { ", which the log never had" } else { "" }
                        ));
                        obs.extend(usual);
                    }
                }
                continue;
            }
            let value = self.table.number(row, coder.column);
            if self.flags.contains(&columns.start) {
                notes.extend(
                    (value != 0.0 && value != 1.0)
                        .then(|| format!("{found}, so that choice counts as not allowed")),
                );
                obs.push(f64::from(value == 1.0));
            } else if usable(value) {
                let is_outside =
                    self.policy.is_outside(self.policy.interface.present().start + columns.start, value);
                notes
                    .extend(is_outside.then(|| {
                        format!("{name} is outside the logged {} to {}", number(low), number(high))
                    }));
                obs.push(value);
            } else {
                notes.push(format!(
                    "{found}, so its usual value {} was used",
                    number(self.ranges[columns.start][1])
                ));
                obs.extend(usual);
            }
        }
        obs
    }

    fn answer(&mut self, row: &Row, session: &mut Session) -> Result<Answer> {
        let (policy, mut answer) = (self.policy, Answer::default());
        let obs = session.push(&self.observe(row, &mut answer.notes), policy.interface.earlier);
        let acted = match &mut self.trial {
            None => policy.act(obs).map(|action| (action, None)),
            Some((variation, random)) => policy
                .explore(obs, None, *variation, random)
                .map(|(action, log_prob)| (action, Some(log_prob.exp()))),
        };
        match acted {
            Err(Error::Observation(_)) => {
                answer.notes.insert(0, "no choice that the policy knows is allowed".into())
            }
            other => {
                let (action, probability) = other?;
                let cell = |value: &Value| {
                    value.as_f64().map_or_else(
                        || Cell::Text(value.as_str().unwrap_or_default().to_owned().into()),
                        Cell::Number,
                    )
                };
                answer.cells = match policy.as_logged(&action) {
                    Value::Array(parts) => parts.iter().map(cell).collect(),
                    only => vec![cell(&only)],
                };
                answer.cells.extend(probability.map(Cell::Number));
            }
        }
        Ok(answer)
    }
}

impl Loader {
    /// For a table that is to be answered by [`Loader::advise`]. `config` says only how its cells are spelled.
    pub fn for_advice(config: &DataConfig, sink: impl Sink + 'static) -> Result<Self> {
        let mut loader = Self::new(config, sink)?;
        loader.wants_table = true;
        Ok(loader)
    }

    /// `trial` holds the variation and the draws of one. Unless a `separator` is given, it is the table's own.
    pub fn advise(
        mut self,
        policy: &Policy,
        trial: Option<(f64, Random)>,
        separator: Option<u8>,
    ) -> Result<Advice> {
        if self.sheet.file_names().is_empty() || self.builder.has_steps() {
            let message = "this is a log of episodes. Give a table with one situation in each row.";
            return Err(Error::Data(Place::in_file(self.file_name()), message.into()));
        }
        let (sheet, recipe) = (self.take_sheet()?, Recipe::of(policy)?.unwrap_or_default());
        let config = &mut self.builder.config;
        config.inherited_recipe = Recipe::of(policy)?;
        if let Some(lost) = recipe
            .episode
            .as_ref()
            .filter(|name| policy.interface.earlier > 0 && find_label(&sheet.names, name).is_none())
        {
            let message = format!(
                "the table has no column {lost:?}, so its rows are taken as one run, in which the policy remembers the rows before."
            );
            self.builder.findings.push(Finding::warning(message));
        }
        let is_there = |name: &String| find_label(&sheet.names, name).is_some();
        (config.episode, config.time) = (
            config.episode.take().or(recipe.episode.filter(is_there)),
            config.time.take().or(recipe.time.filter(is_there)),
        );
        (config.terminated, config.truncated) =
            (recipe.terminated.filter(is_there), recipe.truncated.filter(is_there));
        config.tag = recipe.tag.filter(is_there);
        (config.interval, config.gap) =
            (recipe.interval.filter(|_| config.tag.is_some()), recipe.gap.filter(|_| config.time.is_some()));
        let table = historian::resample(Table::new(sheet, config), &mut self.builder)?;

        let input = |input: Input| {
            let column = table.find_one("", &input.name).map_err(|_| {
                let names: Vec<_> = policy.step_inputs().into_iter().map(|input| input.name).collect();
                table.sheet.refuse(format!(
                    "has no column {:?}. The policy takes {}; add or rename the column.",
                    input.name,
                    list_names(&names)
                ))
            })?;
            table.require_clear(column).map(|()| (input.clone(), Coder::new(column, input.labels)))
        };
        let (present, inputs) =
            (policy.interface.present(), policy.step_inputs().into_iter().map(input).collect::<Result<_>>()?);
        let mut ranges = policy.obs_ranges()[present.clone()].to_vec();
        ranges.iter_mut().zip(recipe.usual).for_each(|(range, usual)| range[1] = usual);
        let flags = policy.interface.allowed.iter().map(|(_, column)| column - present.start).collect();
        let mut adviser = Adviser { policy, table: &table, inputs, ranges, flags, trial };

        let mut answers = vec![None; table.sheet.len()];
        if policy.interface.earlier > 0 {
            let (mut roles, config) = (Roles::default(), &mut self.builder.config);
            config.rows = config.episode.is_none().then_some(Rows::Process);
            roles.take_stated(&table, config)?;
            complete_time(&mut roles, &table);
            complete_done(&mut roles, &table);
            for (rows, _) in order::arrange(&table, &roles, config, &mut self.builder.findings)?.episodes() {
                let mut session = Session::default();
                for &row in rows {
                    answers[row as usize] =
                        Some(adviser.answer(&table.sheet.row(row as usize), &mut session)?);
                }
            }
        }
        let (mut out, columns) =
            (Writer::new(&table, separator), added_columns(&table, policy, adviser.trial.is_some()));
        out.row(table.sheet.names.iter().chain(&columns).map(|name| Cell::Text(name.into())));
        let (mut noted, mut unanswered) = (0, 0);
        for (row, answer) in table.sheet.rows().zip(answers) {
            let Answer { mut cells, notes } =
                answer.map_or_else(|| adviser.answer(&row, &mut Session::default()), Ok)?;
            (noted, unanswered) =
                (noted + usize::from(!notes.is_empty()), unanswered + usize::from(cells.is_empty()));
            let more = if notes.len() > NOTED {
                format!("; and {} more", notes.len() - NOTED)
            } else {
                String::new()
            };
            cells.resize(columns.len() - 1, Cell::Blank);
            out.row(
                row.cells
                    .into_iter()
                    .chain(cells)
                    .chain([Cell::Text((notes[..notes.len().min(NOTED)].join("; ") + &more).into())]),
            );
        }
        Ok(Advice {
            text: out.text,
            rows: table.sheet.len(),
            noted,
            unanswered,
            findings: self.builder.findings,
        })
    }
}

fn added_columns(table: &Table, policy: &Policy, is_trial: bool) -> Vec<String> {
    let width = policy.action_space().columns().count();
    let actions = (0..width)
        .map(|index| format!("recommended_{}", policy.labels().action_name("action", index, width)));
    let unique = |name: String| {
        let tries = std::iter::once(name.clone()).chain((2..).map(|copy| format!("{name}_{copy}")));
        tries.into_iter().find(|name| find_label(&table.sheet.names, name).is_none()).unwrap_or_default()
    };
    actions.chain(is_trial.then(|| "action_prob".into())).chain(["note".into()]).map(unique).collect()
}
