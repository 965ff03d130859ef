//! Turns what a given policy answers, a number or a label, into the number of an action.

use offbeat_policy::text::list_names;
use offbeat_policy::{ActionColumn, truth};
use serde_json::Value;

use super::labels::Coder;
use super::profile::label_value;
use super::sheet::number_text;

/// For one of the action's columns.
#[derive(Clone)]
pub struct Answers {
    action: ActionColumn,
    is_code: bool,
    coder: Coder,
    /// The number that stands for each label in a formula.
    values: Vec<f64>,
}

impl Answers {
    pub fn new(action: &ActionColumn, is_code: bool) -> Self {
        let values = action.labels.iter().map(|label| label_value(label)).collect();
        Self { action: action.clone(), is_code, coder: Coder::new(&action.labels), values }
    }

    /// Of a formula's value.
    pub fn of_number(&mut self, value: f64) -> Option<f64> {
        match self.values.iter().position(|own| *own == value) {
            _ if !value.is_finite() => None,
            Some(code) => Some(code as f64),
            None if self.values.is_empty() => {
                Some(value).filter(|value| !self.is_code || value.fract() == 0.0)
            }
            // A model in single precision gives 9.99 as 9.98999977.
            None => [number_text(value), (value as f32).to_string()]
                .iter()
                .find_map(|text| self.coder.code(text))
                .map(f64::from),
        }
    }

    pub fn of(&mut self, answer: &Value) -> Option<f64> {
        match answer {
            Value::String(text) if !self.values.is_empty() => self.coder.code(text).map(f64::from),
            Value::String(text) => self.of_number(text.trim().parse().ok().or(truth(text).map(f64::from))?),
            Value::Bool(flag) => self.of_number((*flag).into()),
            other => self.of_number(other.as_f64()?),
        }
    }

    /// What is wrong with an answer that has no number.
    pub fn problem(&self, answer: &Value) -> String {
        let ActionColumn { name, labels, .. } = &self.action;
        match answer {
            Value::Null => format!(
                "gives no {name:?}. Where an input may be blank, say what to do, as with `fill(column, 0)`."
            ),
            _ if !labels.is_empty() => {
                format!("gives {answer} for {name:?}. Give one of {}.", list_names(labels))
            }
            _ => format!(
                "gives {answer} for {name:?}. Give a {}number.",
                if self.is_code { "whole " } else { "" }
            ),
        }
    }
}
