//! Asks a policy about the rows of a table.

use std::collections::VecDeque;

use offbeat_policy::error::{Error, Result};
use offbeat_policy::random::Random;
use offbeat_policy::text::{list_names, number};
use offbeat_policy::{History, Input, TrainedPolicy};
use serde_json::Value;

use super::encoder::{Encoder, Reading};
use super::order::Order;
use super::profile::Table;
use super::sheet::{Cell, Row};
use crate::recipe::Recipe;
use crate::rounding::Rounding;

/// What one row is told.
#[derive(Clone, Default)]
pub struct Answer {
    /// The action's, and then a trial's probability. There are none if it has no action.
    pub cells: Vec<Cell<'static>>,
    pub notes: Vec<String>,
    /// The reward of each choice, if that is asked for.
    pub expected: Vec<f64>,
}

pub struct Adviser<'a> {
    policy: &'a TrainedPolicy,
    table: &'a Table,
    inputs: Vec<Encoder>,
    /// For each of a step's features: its least, its usual and its greatest value.
    ranges: Vec<[f64; 3]>,
    /// Those that say whether a choice is allowed.
    flags: Vec<usize>,
    /// For each of the action's numbers: how it is rounded, if it is an amount.
    roundings: Vec<Option<Rounding>>,
    pub trial: Option<(f64, Random)>,
    pub expects: bool,
    /// The rows for which a decision stands.
    hold: usize,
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

impl<'a> Adviser<'a> {
    pub fn new(policy: &'a TrainedPolicy, table: &'a Table) -> Result<Self> {
        let recipe = Recipe::of(policy)?.unwrap_or_default();
        let (present, own) = (policy.interface.present(), policy.step_inputs());
        let (ranges, usual) = (policy.obs_ranges()[present.clone()].to_vec(), recipe.usual_features(policy));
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
            encoder.require_clear(table).map(|()| encoder)
        };
        let inputs: Vec<_> = own.iter().map(input).collect::<Result<_>>()?;
        let flags = policy.interface.allowed.iter().map(|(_, column)| column - present.start).collect();
        let takes_previous = policy.interface.constraints.max_moves.iter().any(Option::is_some);
        let logged: Vec<_> = (0..policy.action_space().columns().count())
            .map(|index| table.column(recipe.action.get(index)?).filter(|_| takes_previous))
            .collect();
        logged.iter().flatten().try_for_each(|column| table.require_clear(*column))?;
        let (roundings, hold) = (Rounding::all(policy, &recipe), recipe.pace.map_or(1, |pace| pace.rows));
        Ok(Self {
            policy,
            table,
            inputs,
            ranges,
            flags,
            roundings,
            trial: None,
            expects: false,
            hold,
            logged,
        })
    }

    /// Whether an answer depends on the rows before. A blank holds the reading before only in a table that `is_ordered`.
    pub fn remembers(&self, is_ordered: bool) -> bool {
        let holds = |encoder: &Encoder| {
            encoder.input.blank().is_some_and(|blank| blank.holds)
                && self.table.columns[encoder.column].filled < self.table.sheet.len()
        };
        let interface = &self.policy.interface;
        interface.earlier > 0
            || interface.constraints.max_moves.iter().any(Option::is_some)
            || (is_ordered && self.inputs.iter().any(holds))
    }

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

    /// For a row that follows from no other.
    pub fn answer_alone(&mut self, row: &Row) -> Result<Answer> {
        self.answer(row, &mut Memory::new(1))
    }

    /// Answers the rows of each episode in turn, and gives them by row.
    pub fn answer_all(&mut self, order: &Order) -> Result<Vec<Option<Answer>>> {
        let mut answers = vec![None; self.table.sheet.len()];
        for (rows, _) in order.episodes() {
            let mut memory = Memory::new(self.hold.clamp(1, rows.len()));
            for row in rows.iter().map(|row| *row as usize) {
                answers[row] = Some(self.answer(&self.table.sheet.row(row), &mut memory)?);
            }
        }
        Ok(answers)
    }

    fn answer(&mut self, row: &Row, memory: &mut Memory) -> Result<Answer> {
        let (policy, mut answer) = (self.policy, Answer::default());
        memory.features = self.observe(row, &memory.features, &mut answer.notes);
        memory.histories.rotate_left(1);
        let (obs, previous) = (
            memory.histories[0].push(&memory.features, policy.interface.earlier),
            std::mem::take(&mut memory.action),
        );
        answer.expected = self.expects.then(|| policy.expected_rewards(obs)).flatten().unwrap_or_default();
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
