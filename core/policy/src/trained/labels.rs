//! The words of a table that a policy's numbers stand for.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::TrainedPolicy;
use super::input::{Encoding, Input};
use crate::space::{Action, ActionSpace, column_name};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    /// In the order of their columns.
    pub categories: Vec<Category>,
    /// One for each number of an action, or none if the log did not name them.
    pub actions: Vec<ActionColumn>,
    /// The inputs of a step that are neither plain numbers nor plain categories, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub encoded: Vec<Input>,
}

/// A column of text. A policy takes one number for each label: 1 for the one that holds, and else 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Category {
    pub name: String,
    /// The first of those numbers within a step's observation.
    pub start: usize,
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionColumn {
    pub name: String,
    /// By code from 0. There are none if the column's own numbers are the action.
    pub labels: Vec<String>,
    /// Whether the labels are numbers, such as a few fixed prices.
    pub numeric: bool,
}

/// Text without the differences that people do not mean: letter case, spaces, Unicode's several forms of one
/// letter, signs that cannot be seen, a full stop after a word, and the `'` that keeps a spreadsheet from running it.
pub fn fold(text: &str) -> String {
    let text = text.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(text);
    let text = text.trim();
    let text = text.strip_suffix('.').filter(|rest| rest.ends_with(char::is_alphabetic)).unwrap_or(text);
    if text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') && !text.contains("  ") {
        return text.to_ascii_lowercase();
    }
    let seen = text.nfkc().filter(|sign| !['\0', '\u{ad}', '\u{200b}', '\u{feff}'].contains(sign));
    // By way of capitals, `ß` and `ss` agree.
    seen.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ").to_uppercase().to_lowercase()
}

/// Yes and no as people and spreadsheets write them.
#[cfg(feature = "train")]
pub fn truth(text: &str) -> Option<bool> {
    let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    let yes = is_among(&[
        "true",
        "t",
        "yes",
        "y",
        "on",
        "wahr",
        "ja",
        "j",
        "vrai",
        "oui",
        "verdadero",
        "si",
        "sí",
        "sì",
        "sim",
        "vero",
    ]);
    let no = ["false", "f", "no", "n", "off", "falsch", "nein", "nee", "faux", "non", "falso", "não", "nao"];
    (yes || is_among(&no)).then_some(yes)
}

/// The place of `text` among `labels`.
pub fn find_label(labels: &[String], text: &str) -> Option<usize> {
    labels.iter().position(|label| label == text).or_else(|| {
        let (folded, value) = (fold(text), text.trim().parse::<f64>().ok());
        let by_value = || labels.iter().position(|label| value.is_some() && label.parse().ok() == value);
        labels.iter().position(|label| fold(label) == folded).or_else(by_value)
    })
}

impl Labels {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    #[cfg(feature = "train")]
    pub fn new<'a>(inputs: impl Iterator<Item = &'a Input>, actions: Vec<ActionColumn>) -> Self {
        let mut all = Self { actions, ..Self::default() };
        for input in inputs {
            if let Encoding::OneHot { labels } = &input.encoding {
                let (name, start) = (input.name.clone(), input.columns.start);
                all.categories.push(Category { name, start, labels: labels.clone() });
            }
            all.encoded.extend((!input.is_given_as_is() || input.calendar.is_some()).then(|| input.clone()));
        }
        all
    }

    /// The inputs behind the features `names`, which are those of the present step after `earlier` ones.
    pub fn inputs(&self, names: &[String], earlier: usize) -> Vec<Input> {
        let (width, mut inputs, mut at) = (names.len() / (earlier + 1), Vec::new(), 0);
        while at < names.len() {
            let (start, age) = (at % width, earlier - at / width);
            let aged = |name: &String| if age == 0 { name.clone() } else { format!("{name}[t-{age}]") };
            let encoded = self.encoded.binary_search_by_key(&start, |input| input.columns.start);
            let category = self.categories.binary_search_by_key(&start, |category| category.start);
            let (name, len, encoding, calendar) = match (encoded, category) {
                (Ok(found), _) => {
                    let Input { name, columns, encoding, calendar } = self.encoded[found].clone();
                    (aged(&name), columns.len(), encoding, calendar)
                }
                (_, Ok(found)) => {
                    let Category { name, labels, .. } = self.categories[found].clone();
                    (aged(&name), labels.len(), Encoding::OneHot { labels }, None)
                }
                _ => (names[at].clone(), 1, Encoding::PLAIN, None),
            };
            inputs.push(Input { name, columns: at..at + len, encoding, calendar });
            at += len;
        }
        inputs
    }

    /// What one of a step's features lacks of the user's number.
    #[cfg(feature = "train")]
    pub fn offset(&self, feature: usize) -> f64 {
        let found = self.encoded.binary_search_by_key(&feature, |input| input.columns.start);
        found.map_or(0.0, |at| self.encoded[at].offset())
    }

    /// The name of one of an action's `width` numbers, which is made of `usual` if the log gave none.
    pub fn action_name(&self, usual: &str, index: usize, width: usize) -> String {
        self.actions.get(index).map_or_else(|| column_name(usual, index, width), |column| column.name.clone())
    }

    /// What each amount is called.
    #[cfg(feature = "train")]
    pub fn amount_names(&self, space: &ActionSpace) -> impl Iterator<Item = String> {
        let width = space.columns().count();
        let amounts = space.columns().enumerate().filter(|(_, is_code)| !is_code);
        amounts.map(move |(index, _)| self.action_name("action", index, width))
    }

    /// The label that one number of an action stands for, if it has one.
    pub fn label(&self, index: usize, code: f64) -> Option<&str> {
        self.actions.get(index)?.labels.get(code as usize).map(String::as_str)
    }

    /// What one of a space's choices is called: its labels or its codes, as they were logged.
    #[cfg(feature = "train")]
    pub fn choice_name(&self, space: &ActionSpace, choice: usize) -> String {
        let places = space.columns().enumerate().filter(|(_, is_code)| *is_code);
        let name = |((index, _), codes): ((usize, bool), Vec<i64>)| {
            self.label(index, codes[choice] as f64).map_or(codes[choice].to_string(), str::to_owned)
        };
        places.zip(space.code_tables()).map(name).collect::<Vec<_>>().join(" and ")
    }

    /// An action space in words, with the labels that its codes stand for.
    #[cfg(feature = "train")]
    pub fn describe(&self, space: &ActionSpace) -> String {
        use crate::text::{actions, list_names};
        match &self.actions[..] {
            [only] if !only.labels.is_empty() => format!("the choices {}", list_names(&only.labels)),
            columns => columns
                .iter()
                .filter(|column| !column.labels.is_empty())
                .fold(actions(space), |text, column| {
                    format!("{text}; {:?} is one of {}", column.name, list_names(&column.labels))
                }),
        }
    }

    /// Whether these are the labels of a step of `width` numbers, and of `actions`.
    pub(super) fn fit(&self, width: usize, actions: &ActionSpace) -> bool {
        let end = self.categories.iter().try_fold(0, |end, Category { start, labels, .. }| {
            start.checked_add(labels.len()).filter(|_| *start >= end && !labels.is_empty())
        });
        let encoded_end = self.encoded.iter().try_fold(0, |end, input| {
            (input.columns.start >= end && input.is_consistent()).then_some(input.columns.end)
        });
        let is_apart = |input: &Input| {
            let mut others = self.categories.iter().filter(|other| other.start != input.columns.start);
            others.all(|other| {
                other.start >= input.columns.end || other.start + other.labels.len() <= input.columns.start
            })
        };
        [end, encoded_end].iter().all(|end| end.is_some_and(|end| end <= width))
            && self.encoded.iter().all(is_apart)
            && [0, actions.columns().count()].contains(&self.actions.len())
    }
}

impl TrainedPolicy {
    /// The label that the log had for the number `index` of an action, where it was text or one of a few
    /// fixed amounts. The action itself then holds that label's code.
    pub fn label(&self, action: &Action, index: usize) -> Option<&str> {
        self.interface.labels.label(index, *action.numbers().get(index)?)
    }

    #[doc(hidden)]
    pub fn labels(&self) -> &Labels {
        &self.interface.labels
    }

    /// Its inputs as the user knows them, with those of earlier steps first.
    #[doc(hidden)]
    pub fn inputs(&self) -> Vec<Input> {
        self.labels().inputs(&self.interface.obs_names, self.interface.earlier)
    }

    #[doc(hidden)]
    pub fn step_inputs(&self) -> Vec<Input> {
        self.labels().inputs(self.step_names(), 0)
    }

    /// An action as it was logged: with labels in place of their codes.
    #[doc(hidden)]
    pub fn as_logged(&self, action: &Action) -> Value {
        let mut logged = serde_json::json!(action);
        let parts = match &mut logged {
            Value::Array(parts) => &mut parts[..],
            only => std::slice::from_mut(only),
        };
        let amounts = parts.iter_mut().zip(self.action_space().columns()).filter(|(_, is_code)| !is_code);
        for ((part, _), _) in amounts.zip(&self.interface.whole).filter(|(_, whole)| **whole) {
            *part = part.as_f64().map(|amount| amount as i64).into();
        }
        for (index, (part, column)) in parts.iter_mut().zip(&self.labels().actions).enumerate() {
            if let Some(label) = self.label(action, index) {
                *part = label.parse().ok().filter(|_| column.numeric).map_or(label.into(), Value::Number);
            }
        }
        logged
    }
}
