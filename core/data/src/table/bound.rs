//! A given policy as one that takes a log's features, so that models of a process can play it.

use std::sync::Arc;

use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::mean;
use offbeat_policy::text::list_names;
use offbeat_policy::wording::OBS;
use offbeat_policy::{ActionColumn, BLANK, Input, Policy, find_label, truth};
use serde_json::Value;

use super::answers::Answers;
use super::formula::{Columns, Formula, When};
use super::profile::{Kind, label_value};
use super::proposals::{refuse_rule, require_one_each};
use crate::dataset::Dataset;
use crate::given::{Frame, Function, Given};

/// An input is taken to this share of its range. Models hold it in single precision, and `stock == 0` must hold.
const DIGITS: f64 = 5.0;
/// The usual action is found among about so many steps.
const SAMPLE: usize = 2000;

/// The inputs, and then the action's columns.
struct Layout {
    names: Vec<String>,
    labels: Vec<Vec<String>>,
    inputs: Vec<Input>,
    /// For each input, a power of ten to round it by.
    scales: Vec<f64>,
    actions: Vec<ActionColumn>,
    /// What counts as in force before the first decision.
    usual: Vec<f64>,
}

enum Source {
    /// The place of the first feature that holds its action.
    Proposed(usize),
    Rules(Vec<Formula>),
    Function(Arc<dyn Function>),
}

pub struct Bound {
    name: String,
    source: Source,
    layout: Layout,
    answers: Vec<Answers>,
    space: ActionSpace,
    step_names: Vec<String>,
    history: usize,
}

impl Columns for Layout {
    fn all_names(&self) -> &[String] {
        &self.names
    }

    fn kind_of(&self, column: usize) -> Kind {
        let is_number =
            |label: &String| label.parse::<f64>().is_ok() || truth(label).is_some() || label == BLANK;
        if self.labels[column].iter().all(is_number) { Kind::Number } else { Kind::Text }
    }

    fn label(&self, column: usize, label: &str, _: bool) -> std::result::Result<f64, String> {
        let (name, labels) = (&self.names[column], &self.labels[column]);
        match self.kind_of(column) {
            Kind::Text => find_label(labels, label).map(|_| label_value(label)).ok_or_else(|| {
                format!("{name:?} never holds {label:?}. Give one of {}.", list_names(labels))
            }),
            _ => label
                .parse()
                .ok()
                .or(truth(label).map(f64::from))
                .ok_or_else(|| format!("{name:?} holds numbers, and {label:?} is none.")),
        }
    }
}

impl Layout {
    fn new(dataset: &Dataset) -> Self {
        let (features, view) = (dataset.features(), dataset.view());
        let mut inputs = view.naming.labels.inputs(&features.names[..features.own], 0);
        inputs.retain(|input| !input.is_embedded());
        let steps: Vec<_> = view.steps().step_by(view.steps().len() / SAMPLE + 1).collect();
        let interface = dataset.judging_interface(&steps.iter().map(|step| *step as u32).collect::<Vec<_>>());
        let scale = |input: &Input| {
            let width = interface.obs_high[input.columns.start] - interface.obs_low[input.columns.start];
            10f64.powf(DIGITS - if width > 0.0 { width.log10().floor() } else { 0.0 })
        };
        let action = |index: usize| {
            let plain = || ActionColumn {
                name: view.naming.labels.action_name("action", index, view.action_width),
                labels: Vec::new(),
                numeric: true,
            };
            view.naming.labels.actions.get(index).cloned().unwrap_or_else(plain)
        };
        let usual = |(index, is_code): (usize, bool)| {
            let all: Vec<_> =
                steps.iter().filter_map(|step| dataset.action_numbers(*step).nth(index)).collect();
            if is_code { all[0] } else { mean(&all) }
        };
        let actions: Vec<_> = (0..view.action_width).map(action).collect();
        let of_inputs = inputs.iter().map(|own| (own.name.clone(), own.labels().to_vec()));
        let (names, labels) =
            of_inputs.chain(actions.iter().map(|own| (own.name.clone(), own.labels.clone()))).unzip();
        let (scales, usual) =
            (inputs.iter().map(scale).collect(), dataset.actions.columns().enumerate().map(usual).collect());
        Self { names, labels, inputs, scales, actions, usual }
    }

    /// A column's number, or its label's place, given a step's features and the action before.
    fn number(&self, column: usize, features: &[f64], previous: &[f64]) -> f64 {
        let Some(input) = self.inputs.get(column) else {
            let index = column - self.inputs.len();
            return previous.get(index).copied().filter(|own| !own.is_nan()).unwrap_or(self.usual[index]);
        };
        match &features[input.columns.clone()] {
            [value, ..] if input.labels().is_empty() => {
                ((value + input.offset()) * self.scales[column]).round() / self.scales[column]
            }
            flags => (0..flags.len()).max_by(|a, b| flags[*a].total_cmp(&flags[*b])).unwrap_or(0) as f64,
        }
    }

    /// The same as a table would hold it.
    fn cell(&self, column: usize, number: f64) -> Value {
        match self.labels[column].get(number as usize) {
            Some(label) if label == BLANK => Value::Null,
            Some(label) => label.parse::<f64>().map_or(label.as_str().into(), Value::from),
            None => number.into(),
        }
    }
}

impl Bound {
    /// `place` is that of `given` among the policies that the log was read for. The log's observations may have to get a
    /// history before it is judged on.
    pub fn new(given: &Given, place: usize, dataset: &Dataset) -> Result<Self> {
        let (features, layout) = (dataset.features(), Layout::new(dataset));
        let (width, inputs) = (layout.actions.len(), layout.inputs.len());
        let source = match given {
            _ if features.proposals > 0 => {
                Source::Proposed(features.own - features.proposals + place * width)
            }
            Given::Columns(_) => {
                let message = "is for a table of single decisions. In a process another action leads to other rows, so give the policy as a formula or a function.";
                return Err(Error::Setting("proposed".into(), message.into()));
            }
            Given::Function(function) => Source::Function(Arc::clone(&function.0)),
            Given::Rules(texts) => {
                require_one_each("rule", texts, width)?;
                let refuse = |text, problem| {
                    refuse_rule(
                        text,
                        format!(
                            "{problem} It can take only the inputs, which {OBS} names, and the action in force."
                        ),
                    )
                };
                let read = |(text, action): (_, usize)| {
                    Formula::rule(text, &layout, action).map_err(|problem| refuse(text, problem))
                };
                Source::Rules(
                    texts.iter().map(String::as_str).zip(inputs..).map(read).collect::<Result<_>>()?,
                )
            }
        };
        let looks_back = matches!(&source, Source::Rules(all) if all.iter().flat_map(|own| own.columns_at(&[When::Previous])).any(|column| column < inputs));
        require(
            !looks_back || !dataset.has_single_decisions(),
            "rule",
            "takes `prev`, but here each step stands alone. Leave that out.",
        )?;
        Ok(Self {
            name: given.name(),
            answers: layout
                .actions
                .iter()
                .zip(dataset.actions.columns())
                .map(|(own, is_code)| Answers::new(own, is_code))
                .collect(),
            source,
            layout,
            space: dataset.actions.clone(),
            step_names: features.names[..features.own].to_vec(),
            history: dataset.history().max(1 + usize::from(looks_back)),
        })
    }

    /// For each row, an answer for each of the action's columns. `cell` gives a row's number for a column.
    fn ask(&self, rows: usize, cell: impl Fn(usize, usize, When) -> f64) -> Result<Vec<Vec<Value>>> {
        let layout = &self.layout;
        match &self.source {
            Source::Function(function) => {
                let cells = |column: usize| {
                    (0..rows).map(|row| layout.cell(column, cell(row, column, When::Now))).collect()
                };
                let columns = layout.names.iter().cloned().zip((0..layout.inputs.len()).map(cells)).collect();
                let previous = (layout.inputs.len()..layout.names.len()).map(cells).collect();
                function.call(&Frame { rows, columns, actions: &layout.actions, previous })
            }
            Source::Rules(formulas) => {
                let of_label = |column: usize| {
                    layout.labels[column]
                        .iter()
                        .map(move |own| layout.label(column, own, false).unwrap_or(f64::NAN))
                };
                let labels: Vec<Vec<_>> =
                    (0..layout.names.len()).map(|column| of_label(column).collect()).collect();
                let value = |row: usize, column: usize, when| {
                    let number = cell(row, column, when);
                    labels[column].get(number as usize).copied().unwrap_or(number)
                };
                let answer = |row| {
                    formulas
                        .iter()
                        .map(|own| own.value(|column, when| value(row, column, when)).into())
                        .collect()
                };
                Ok((0..rows).map(answer).collect())
            }
            Source::Proposed(_) => Ok(Vec::new()),
        }
    }
}

impl Policy for Bound {
    fn action_space(&self) -> &ActionSpace {
        &self.space
    }

    fn step_names(&self) -> &[String] {
        &self.step_names
    }

    fn history(&self) -> usize {
        self.history
    }

    fn actions(&self, rows: &[f64]) -> Result<Vec<f64>> {
        self.actions_after(rows, &[])
    }

    fn actions_after(&self, rows: &[f64], previous: &[f64]) -> Result<Vec<f64>> {
        let (step, width) = (self.step_names.len(), self.answers.len());
        if let Source::Proposed(first) = self.source {
            return Ok(rows.chunks_exact(step).flat_map(|row| &row[first..first + width]).copied().collect());
        }
        let cell = |row: usize, column: usize, when: When| {
            let age = usize::from(when == When::Previous && self.history > 1);
            let features = &rows[((row + 1) * self.history - 1 - age) * step..];
            self.layout.number(column, features, previous.get(row * width..).unwrap_or_default())
        };
        let (mut coders, mut numbers) = (self.answers.clone(), Vec::new());
        for answer in self.ask(rows.len().checked_div(step * self.history).unwrap_or(1), cell)? {
            for (coder, own) in coders.iter_mut().zip(&answer) {
                let number = coder
                    .of(own)
                    .ok_or_else(|| refuse_rule(&self.name, format!("at some step {}", coder.problem(own))))?;
                numbers.push(number);
            }
        }
        Ok(numbers)
    }
}
