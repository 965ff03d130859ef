//! Gives a table back with the policy's action for each row.

use std::collections::VecDeque;

use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::random::Random;
use offbeat_policy::text::{count, list_names, number};
use offbeat_policy::{History, Input, TrainedPolicy, find_label};
use serde_json::Value;

use super::encoder::{Encoder, Reading};
use super::guess::{complete_done, complete_time};
use super::profile::Table;
use super::roles::Roles;
use super::sheet::{Cell, Row};
use super::writer::Writer;
use super::{historian, order, totals};
use crate::config::DataConfig;
use crate::finding::Finding;
use crate::loader::Loader;
use crate::recipe::{Recipe, Rows};
use crate::store::Sink;

/// A row's note names at most this many columns.
const NOTED: usize = 3;
/// A rounded amount has at least this many values between its limits.
const LEAST_STEPS: f64 = 20.0;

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
    policy: &'a TrainedPolicy,
    table: &'a Table,
    inputs: Vec<Encoder>,
    /// For each of a step's features: its least, its usual and its greatest value.
    ranges: Vec<[f64; 3]>,
    /// Those that say whether a choice is allowed.
    flags: Vec<usize>,
    /// For each of the action's numbers: how it is rounded, if it is an amount.
    roundings: Vec<Option<Rounding>>,
    trial: Option<(f64, Random)>,
    /// For each of the action's numbers: the table's column for what was done, if it has one.
    logged: Vec<Option<usize>>,
}

/// What the rows before one in its episode left.
struct Memory {
    /// One for each row of a decision, so that a history holds the same row of earlier decisions.
    histories: VecDeque<History>,
    features: Vec<f64>,
    /// The numbers of the action, as it was logged or else as it was recommended.
    action: Vec<f64>,
}

impl Memory {
    fn new(rows: usize) -> Self {
        Self { histories: vec![History::default(); rows].into(), features: Vec::new(), action: Vec::new() }
    }
}

#[derive(Clone, Copy)]
struct Rounding {
    /// A power of ten.
    scale: f64,
}

impl Rounding {
    /// To the log's `decimals`, or as many more as the range between the limits needs.
    fn new(decimals: Option<u8>, (low, high): (f64, f64)) -> Self {
        let needed = |steps: f64| {
            Some((steps / (high - low)).log10().ceil()).filter(|digits| digits.is_finite()).unwrap_or(0.0)
        };
        let digits = decimals.map_or(needed(1e5).max(0.0), |digits| needed(LEAST_STEPS).max(digits.into()));
        Self { scale: 10f64.powf(digits) }
    }

    fn apply(self, value: f64, (low, high): (f64, f64)) -> f64 {
        let Self { scale } = self;
        let (low, high) = ((low * scale - 1e-6).ceil(), (high * scale + 1e-6).floor());
        if low <= high { (value * scale).round().clamp(low, high) / scale } else { value }
    }
}

impl Adviser<'_> {
    /// A row's features. `previous` holds those of the row before it in its episode.
    fn observe(&mut self, row: &Row, previous: &[f64], notes: &mut Vec<String>) -> Vec<f64> {
        let mut obs = Vec::with_capacity(self.ranges.len());
        for encoder in &mut self.inputs {
            let reading = encoder.read(self.table, row);
            let known = encoder.stand_in(reading).filter(|_| reading != Reading::Bad);
            let (input @ Input { name, .. }, start) = (&encoder.input, encoder.input.columns.start);
            let found = || match &*row.cells[encoder.column].text() {
                "" => format!("{name} is blank"),
                text => format!("{name} is {:?}", format!("{text:.40}")),
            };
            if self.flags.contains(&start) {
                let is_clear = [0.0, 1.0].map(Reading::Value).contains(&reading);
                notes.extend(
                    (!is_clear).then(|| format!("{}, so that choice counts as not allowed", found())),
                );
                obs.push(f64::from(reading == Reading::Value(1.0)));
                continue;
            }
            let is_number = input.labels().is_empty();
            let is_outside = |value: f64| {
                self.policy.is_outside(self.policy.interface.present().start + start, value - input.offset())
            };
            let never = if reading == Reading::Unknown { ", which the log never had" } else { "" };
            notes.extend(match known {
                Some(value) if is_number && is_outside(value) && input.calendar.is_none() => {
                    let [low, _, high] = self.ranges[start].map(|figure| number(figure + input.offset()));
                    Some(format!("{name} is outside the logged {low} to {high}"))
                }
                Some(_) if reading == Reading::Unknown => {
                    Some(format!("{}{never}, so it counts as an average one", found()))
                }
                Some(_) => None,
                None if is_number => {
                    Some(format!("{}, so its usual value {} was used", found(), number(encoder.usual)))
                }
                None => Some(format!("{}{never}, so the most common value was used", found())),
            });
            input.encode(known.unwrap_or(encoder.usual), previous.get(start).copied(), &mut obs);
        }
        obs
    }

    fn answer(&mut self, row: &Row, memory: &mut Memory) -> Result<Answer> {
        let (policy, mut answer) = (self.policy, Answer::default());
        memory.features = self.observe(row, &memory.features, &mut answer.notes);
        memory.histories.rotate_left(1);
        let (obs, previous) = (
            memory.histories[0].push(&memory.features, policy.interface.earlier),
            std::mem::take(&mut memory.action),
        );
        let acted = match &mut self.trial {
            None => policy.act_within(obs, None, &previous).map(|action| (action, None)),
            Some((variation, random)) => policy
                .vary(obs, (None, &previous), *variation, random)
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
                let mut bounds = policy.interface.bounds(&previous);
                for ((cell, rounding), logged) in
                    answer.cells.iter_mut().zip(&self.roundings).zip(&self.logged)
                {
                    let mut done = f64::NAN;
                    if let (Cell::Number(value), Some(rounding)) = (cell, rounding) {
                        *value = rounding.apply(*value, bounds.next().unwrap_or_default());
                        done = logged
                            .map(|column| self.table.number(row, column))
                            .filter(|own| own.is_finite())
                            .unwrap_or(*value);
                    }
                    memory.action.push(done);
                }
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
        (loader.wants_table, loader.is_for_advice) = (true, true);
        Ok(loader)
    }

    /// `trial` holds the variation and the draws of one. Unless a `separator` is given, it is the table's own.
    pub fn advise(
        mut self,
        policy: &TrainedPolicy,
        trial: Option<(f64, Random)>,
        separator: Option<u8>,
    ) -> Result<Advice> {
        self.require_rows()?;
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
        let is_wide = recipe.tag.is_none();
        config.tag = recipe.tag.filter(is_there);
        (config.interval, config.gap) = (
            recipe.interval.filter(|_| config.tag.is_some() || (is_wide && config.time.is_some())),
            recipe.gap.filter(|_| config.time.is_some()),
        );
        let table = historian::resample(Table::new(sheet, config), &mut self.builder)?;

        let (present, own) = (policy.interface.present(), policy.step_inputs());
        let ranges = policy.obs_ranges()[present.clone()].to_vec();
        let usual = Some(recipe.usual).filter(|usual| usual.len() == ranges.len());
        let usual = usual.unwrap_or_else(|| ranges.iter().map(|range| range[1]).collect());
        let input = |input: &Input| {
            let column = table.find_one("", input.source()).map_err(|_| {
                let mut names: Vec<_> = own.iter().map(Input::source).collect();
                names.dedup();
                table.sheet.refuse(format!(
                    "has no column {:?}. The policy takes {}; add or rename the column.",
                    input.source(),
                    list_names(&names)
                ))
            })?;
            let mut encoder = Encoder::new(input.clone(), column);
            encoder.inherit_usual(&usual[input.columns.clone()]);
            encoder.require_clear(&table).map(|()| encoder)
        };
        let inputs: Vec<_> = own.iter().map(input).collect::<Result<_>>()?;
        let holds = |encoder: &Encoder| {
            encoder.input.blank().is_some_and(|blank| blank.holds)
                && table.columns[encoder.column].filled < table.sheet.len()
        };
        let config = &self.builder.config;
        let takes_previous = policy.interface.constraints.max_moves.iter().any(Option::is_some);
        let remembers = policy.interface.earlier > 0
            || takes_previous
            || (inputs.iter().any(holds) && config.time.is_some() | config.episode.is_some());
        let flags = policy.interface.allowed.iter().map(|(_, column)| column - present.start).collect();
        let (space, mut amounts) = (policy.action_space(), 0..);
        let rounding = |(index, is_code): (usize, bool)| {
            let (amount, (low, high)) = ((!is_code).then(|| amounts.next())??, space.limits());
            Some(Rounding::new(recipe.decimals.get(index).copied().flatten(), (low[amount], high[amount])))
        };
        let roundings = space.columns().enumerate().map(rounding).collect();
        let logged: Vec<_> = (0..space.columns().count())
            .map(|index| table.column(recipe.action.get(index)?).filter(|_| takes_previous))
            .collect();
        logged.iter().flatten().try_for_each(|column| table.require_clear(*column))?;
        let mut adviser = Adviser { policy, table: &table, inputs, ranges, flags, roundings, trial, logged };

        let mut answers = vec![None; table.sheet.len()];
        if remembers {
            let (mut roles, config) = (Roles::default(), &mut self.builder.config);
            config.rows = config.episode.is_none().then_some(Rows::Process);
            roles.take_stated(&table, config)?;
            complete_time(&mut roles, &table);
            complete_done(&mut roles, &table);
            for (rows, _) in
                order::arrange(&table, &roles, (&[], None), config, &mut self.builder.findings)?.episodes()
            {
                let mut memory = Memory::new(recipe.pace.map_or(1, |pace| pace.rows.clamp(1, rows.len())));
                for &row in rows {
                    answers[row as usize] =
                        Some(adviser.answer(&table.sheet.row(row as usize), &mut memory)?);
                }
            }
        }
        for row in totals::find(&table) {
            answers[row] = Some(Answer { cells: Vec::new(), notes: vec!["this row sums up others".into()] });
        }
        let (mut out, columns) =
            (Writer::new(&table, separator), added_columns(&table, policy, adviser.trial.is_some()));
        out.row(table.sheet.headers.iter().chain(&columns).map(|name| Cell::Text(name.into())));
        let (mut noted, mut unanswered) = (0, 0);
        for (row, answer) in table.sheet.rows().zip(answers) {
            let Answer { mut cells, notes } =
                answer.map_or_else(|| adviser.answer(&row, &mut Memory::new(1)), Ok)?;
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

fn added_columns(table: &Table, policy: &TrainedPolicy, is_trial: bool) -> Vec<String> {
    let width = policy.action_space().columns().count();
    let actions = (0..width)
        .map(|index| format!("recommended_{}", policy.labels().action_name("action", index, width)));
    let unique = |name: String| {
        let tries = std::iter::once(name.clone()).chain((2..).map(|copy| format!("{name}_{copy}")));
        tries.into_iter().find(|name| find_label(&table.sheet.names, name).is_none()).unwrap_or_default()
    };
    actions.chain(is_trial.then(|| "action_prob".into())).chain(["note".into()]).map(unique).collect()
}
