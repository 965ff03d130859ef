//! A column's labels, and the code of each however it is spelled.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use offbeat_policy::error::{Error, Place, Result};
use offbeat_policy::text::count;
use offbeat_policy::{fold, truth};

use super::numbers;
use super::profile::{Kind, Table};
use crate::natural_order::by_name;

type Map<K, V> = HashMap<K, V, FixedState>;

/// Counts the spellings in a column.
pub struct Spellings {
    counts: Map<String, usize>,
    /// The most labels that it may have.
    most: usize,
}

impl Spellings {
    pub fn new(most: usize) -> Self {
        Self { counts: Map::default(), most }
    }

    pub fn add(&mut self, word: &str) {
        let has_room = self.counts.len() < 4 * self.most;
        match self.counts.get_mut(word) {
            Some(times) => *times += 1,
            None if has_room => drop(self.counts.insert(word.to_owned(), 1)),
            None => {}
        }
    }

    /// The labels in order, each as it is most often spelled.
    pub fn labels(self, table: &Table, column: usize) -> Result<Vec<String>> {
        let mut best = Map::default();
        for (word, times) in self.counts {
            let as_truth = value(&word).filter(|_| table.kind(column) == Kind::Truth);
            let known = best
                .entry(as_truth.map_or_else(|| fold(&word), |truth| truth.to_string()))
                .or_insert((0, String::new()));
            *known = (times, word).max(std::mem::take(known));
        }
        let place = || Place::in_file(&table.sheet.files[0].name).at_field(table.name(column));
        if !(1..=self.most).contains(&best.len()) {
            let problem = match best.len() {
                0 => "is empty. Fill it in, or name another column.".into(),
                _ => format!(
                    "has over {}, which is the limit. Group its values.",
                    count(self.most, "different value")
                ),
            };
            return Err(Error::Data(place(), problem));
        }
        let mut labels: Vec<_> = best
            .into_iter()
            .map(|(key, (_, word))| (key.parse().unwrap_or(f64::INFINITY), key, word))
            .collect();
        labels.sort_by(|a, b| {
            a.0.total_cmp(&b.0).then_with(|| by_name(&a.1, &b.1)).then_with(|| a.1.cmp(&b.1))
        });
        Ok(labels.into_iter().map(|(.., word)| word).collect())
    }
}

/// Those of one column, of which there may be `most`.
pub fn labels(table: &Table, column: usize, most: usize) -> Result<Vec<String>> {
    let mut spellings = Spellings::new(most);
    table
        .sheet
        .rows()
        .for_each(|row| table.word(&row, column).into_iter().for_each(|word| spellings.add(&word)));
    spellings.labels(table, column)
}

/// Another table may hold 0.05 for the label `5%`, or 1 for `True`.
fn value(text: &str) -> Option<f64> {
    numbers::readings(text)
        .into_iter()
        .flatten()
        .next()
        .or(truth(text).map(f64::from))
        .filter(|value| value.abs() < 1e15)
}

#[derive(Clone, Default)]
pub struct Coder {
    /// By spelling, folded spelling and value.
    exact: Map<String, Option<u32>>,
    folded: Map<String, u32>,
    values: Map<u64, u32>,
}

impl Coder {
    pub fn new(labels: &[String]) -> Self {
        let mut coder = Self::default();
        for (code, label) in labels.iter().enumerate().rev() {
            coder.exact.insert(label.clone(), Some(code as u32));
            coder.folded.insert(fold(label), code as u32);
            coder.values.extend(value(label).map(|value| (value.to_bits(), code as u32)));
        }
        coder
    }

    /// `None` for a label that is not known.
    pub fn code(&mut self, word: &str) -> Option<u32> {
        self.exact.get(word).copied().unwrap_or_else(|| {
            let code =
                self.folded.get(&fold(word)).or_else(|| self.values.get(&value(word)?.to_bits())).copied();
            *self.exact.entry(word.to_owned()).or_insert(code)
        })
    }
}
