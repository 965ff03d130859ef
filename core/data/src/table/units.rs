//! The units that stand beside the numbers of one column.

use super::numbers::is_currency;

/// A column with more units than this holds labels, such as `12a` and `7c`.
const MAX_UNITS: usize = 4;

#[derive(Clone)]
struct Unit {
    /// Empty for bare numbers.
    name: String,
    is_word: bool,
    cells: usize,
    /// Its greatest size, and the row of that.
    greatest: (f64, usize),
}

#[derive(Clone, Default)]
pub struct Units(Vec<Unit>);

impl Units {
    /// Zero is the same in any unit.
    pub fn add(&mut self, row: usize, value: f64, name: String, is_word: bool) {
        let is_full = self.0.len() > MAX_UNITS + 1;
        match self.0.iter_mut().find(|unit| unit.name.bytes().eq(name.bytes())) {
            _ if value == 0.0 && !is_word => {}
            Some(unit) => {
                unit.cells += 1;
                unit.greatest =
                    if value.abs() > unit.greatest.0 { (value.abs(), row) } else { unit.greatest };
            }
            None if is_full => {}
            None => self.0.push(Unit { name, is_word, cells: 1, greatest: (value.abs(), row) }),
        }
    }

    /// Whether there is any but a currency's symbol.
    pub fn has_words(&self) -> bool {
        self.0.iter().any(|unit| unit.is_word || unit.name == "%")
    }

    /// Whether the words are no units, but parts of labels such as `1st` and `2nd`. `few` values could all be labels.
    pub fn are_labels(&self, distinct: usize, few: usize) -> bool {
        let words = || self.0.iter().filter(|unit| unit.is_word && !is_currency(&unit.name));
        let is_common =
            20 * words().map(|unit| unit.cells).sum::<usize>() > self.0.iter().map(|unit| unit.cells).sum();
        is_common && self.0.len() > 1 && (distinct <= 4 * few || words().count() > MAX_UNITS)
    }

    /// A row of a rare unit and one of the usual unit, unless they plainly count the same thing.
    pub fn conflict(&self, header: &str) -> Option<[usize; 2]> {
        let usual = self.0.iter().max_by_key(|unit| unit.cells)?;
        let suits_bare = |unit: &Unit, bare: &Unit| match &*unit.name {
            // 0.05 can be 5%, and 5 can be either.
            "%" => bare.greatest.0 <= 1.0 && unit.greatest.0 > 0.01,
            "k" | "m" | "b" | "bn" | "mn" | "mio" | "mio." | "tsd" => false,
            name => {
                is_currency(name)
                    || unit.cells >= bare.cells
                    || super::names::words(header).iter().any(|word| word == name)
            }
        };
        let clashes = |a: &Unit, b: &Unit| match (&*a.name, &*b.name) {
            ("", _) => !suits_bare(b, a),
            (_, "") => !suits_bare(a, b),
            _ => true,
        };
        let mut others = self.0.iter().filter(|unit| unit.name != usual.name);
        let odd = others.clone().find(|unit| clashes(unit, usual));
        odd.map(|odd| [odd, usual])
            .or_else(|| others.next().zip(others.next()).map(<[_; 2]>::from))
            .map(|pair| pair.map(|unit| unit.greatest.1))
    }
}
