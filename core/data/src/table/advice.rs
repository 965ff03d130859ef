//! Gives a table back with the policy's action for each row.

use offbeat_policy::error::{Error, Place, Result, require};
use offbeat_policy::random::Random;
use offbeat_policy::text::{count, number};
use offbeat_policy::{TrainedPolicy, find_label};

use super::adviser::{Adviser, Answer};
use super::arms::{ARM, ARMS, NOTE, RECOMMENDED};
use super::assignment::Assignment;
use super::guess::{complete_done, complete_time};
use super::profile::Table;
use super::roles::Roles;
use super::sheet::Cell;
use super::writer::Writer;
use super::{historian, order, totals};
use crate::config::DataConfig;
use crate::finding::Finding;
use crate::loader::Loader;
use crate::recipe::{Recipe, Rows};
use crate::store::Sink;

/// A row's note names at most this many columns.
const NOTED: usize = 3;

/// What is asked for beside the actions.
#[derive(Default)]
pub struct AdviceOptions {
    /// The variation and the draws of a trial that explores.
    pub variation: Option<(f64, Random)>,
    pub assignment: Option<Assignment>,
    /// Whether each choice's expected reward is added.
    pub expected: bool,
    /// Unless it is given, it is the table's own.
    pub separator: Option<u8>,
    pub form: AdviceForm,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum AdviceForm {
    #[default]
    Csv,
    Columns,
    /// Only those that are added, unless the table was resampled and so has other rows.
    AddedColumns,
}

pub struct Advice {
    /// As CSV, or else as columns with their names, of which the first `own` are the table's.
    pub text: String,
    pub columns: Vec<(String, Vec<Cell<'static>>)>,
    pub own: usize,
    pub rows: usize,
    /// The rows that have a note, and those of them that have no action.
    pub noted: usize,
    pub unanswered: usize,
    /// The rows of a trial's control arm, which get no action either.
    pub controls: usize,
    pub findings: Vec<Finding>,
}

impl Advice {
    pub fn describe(&self) -> String {
        let noted = match self.noted {
            0 => "none needs a note".to_owned(),
            noted => format!("the last column has a note for {}", number(noted as f64)),
        };
        let (answered, rows) =
            (number((self.rows - self.unanswered - self.controls) as f64), count(self.rows, "row"));
        format!("Recommended an action for {answered} of {rows}; {noted}.")
    }
}

impl Loader {
    /// For a table that is to be answered by [`Loader::advise`]. `config` says only how its cells are spelled.
    pub fn for_advice(config: &DataConfig, sink: impl Sink + 'static) -> Result<Self> {
        let mut loader = Self::new(config, sink)?;
        (loader.wants_table, loader.is_for_advice) = (true, true);
        Ok(loader)
    }

    pub fn advise(mut self, policy: &TrainedPolicy, options: AdviceOptions) -> Result<Advice> {
        let message = "needs a policy for single decisions among choices, from `auto` or one of its learners. Train one, or leave this out.";
        require(
            !options.expected || policy.greedy.as_ref().is_some_and(|own| own.rewards.is_some()),
            "expected",
            message,
        )?;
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
        let is_whole =
            options.form != AdviceForm::AddedColumns || config.tag.is_some() || config.interval.is_some();
        let given = sheet.len();
        let table = historian::resample(Table::new(sheet, config), &mut self.builder)?;
        let own = if is_whole || table.sheet.len() != given { table.sheet.headers.len() } else { 0 };

        let (mut adviser, config) = (Adviser::new(policy, &table)?, &mut self.builder.config);
        (adviser.trial, adviser.expects) = (options.variation, options.expected);
        let findings = &mut self.builder.findings;
        let arms = options.assignment.map(|own| own.arms(&table, policy, config, findings)).transpose()?;

        let needed = policy.interface.earlier * recipe.pace.map_or(1, |pace| pace.rows);
        findings.extend((table.sheet.len() <= needed).then(|| Finding::warning(format!("the policy looks {} back, and the table has fewer, so its first row stands in for those before it. Unless an episode begins there, add them.", count(needed, "row")))));
        let mut answers = vec![None; table.sheet.len()];
        if adviser.remembers(config.time.is_some() || config.episode.is_some()) {
            let mut roles = Roles::default();
            (config.rows, config.cluster) = (config.episode.is_none().then_some(Rows::Process), None);
            roles.take_stated(&table, config)?;
            complete_time(&mut roles, &table);
            complete_done(&mut roles, &table);
            answers = adviser.answer_all(&order::arrange(&table, &roles, (&[], None), config, findings)?)?;
        }
        // A frame's rows are all situations.
        let sums = if options.form == AdviceForm::AddedColumns { Vec::new() } else { totals::find(&table) };
        for row in &sums {
            answers[*row] =
                Some(Answer { notes: vec!["this row sums up others".into()], ..Answer::default() });
        }
        let [actions, expected, last] =
            added_columns(&table, policy, [adviser.trial.is_some(), adviser.expects, arms.is_some()]);
        let names = table.sheet.headers[..own].iter().chain(&actions).chain(&expected).chain(&last);
        let (mut out, mut columns) = (Writer::new(&table, options.separator), Vec::new());
        match options.form {
            AdviceForm::Csv => out.row(names.map(|name| Cell::Text(name.into()))),
            _ => columns.extend(names.map(|name| (name.clone(), Vec::with_capacity(table.sheet.len())))),
        }
        let (mut noted, mut unanswered, mut controls) = (0, 0, 0);
        for (at, (row, answer)) in table.sheet.rows().zip(answers).enumerate() {
            let arm = arms.as_ref().map(|arms| Some(arms[at]).filter(|_| !sums.contains(&at)));
            let Answer { mut cells, notes, expected: rewards } = match arm {
                Some(Some(false)) => Answer::default(),
                _ => answer.map_or_else(|| adviser.answer_alone(&row), Ok)?,
            };
            noted += usize::from(!notes.is_empty());
            *(if arm == Some(Some(false)) { &mut controls } else { &mut unanswered }) +=
                usize::from(cells.is_empty());
            cells.resize(actions.len(), Cell::Blank);
            cells.extend(
                rewards.iter().map(|own| format!("{own:.5e}").parse().map_or(Cell::Blank, Cell::Number)),
            );
            cells.resize(actions.len() + expected.len(), Cell::Blank);
            cells.extend(
                arm.map(|arm| arm.map_or(Cell::Blank, |own| Cell::Text(ARMS[usize::from(own)].into()))),
            );
            let more = if notes.len() > NOTED {
                format!("; and {} more", notes.len() - NOTED)
            } else {
                String::new()
            };
            cells.push(Cell::Text((notes[..notes.len().min(NOTED)].join("; ") + &more).into()));
            let cells = row.cells.into_iter().take(own).chain(cells);
            match options.form {
                AdviceForm::Csv => out.row(cells),
                _ => columns.iter_mut().zip(cells).for_each(|((_, all), cell)| all.push(cell.into_owned())),
            }
        }
        Ok(Advice {
            text: out.text,
            columns,
            own,
            rows: table.sheet.len(),
            noted,
            unanswered,
            controls,
            findings: self.builder.findings,
        })
    }
}

/// Those of the action, those of the expected rewards, and the last ones.
fn added_columns(
    table: &Table,
    policy: &TrainedPolicy,
    [explores, expects, has_arms]: [bool; 3],
) -> [Vec<String>; 3] {
    let (space, labels) = (policy.action_space(), policy.labels());
    let width = space.columns().count();
    let actions =
        (0..width).map(|index| format!("{RECOMMENDED}{}", labels.action_name("action", index, width)));
    let expected = (0..space.head().choices)
        .filter(|_| expects)
        .map(|choice| format!("expected_{}", labels.choice_name(space, choice)));
    let unique = |name: String| {
        let tries = std::iter::once(name.clone()).chain((2..).map(|copy| format!("{name}_{copy}")));
        tries.into_iter().find(|name| find_label(&table.sheet.names, name).is_none()).unwrap_or_default()
    };
    [
        actions.chain(explores.then(|| "action_prob".into())).map(unique).collect(),
        expected.map(unique).collect(),
        has_arms.then_some(ARM).into_iter().chain([NOTE]).map(|name| unique(name.into())).collect(),
    ]
}
