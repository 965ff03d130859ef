//! A reward as arithmetic on a row's columns, such as `yield - 0.1 * abs(energy)`.

use crate::policy::find_label;
use crate::text::list_names;

const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 4096;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// NaN, which stands for a bad cell, stays NaN in all but `fill`.
fn strict(a: f64, b: f64, result: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { result }
}

/// Each with how tightly it binds. Longer signs come first.
const OPERATORS: [(&str, u8, Binary); 11] = [
    ("**", 5, |a, b| strict(a, b, a.powf(b))),
    ("^", 5, |a, b| strict(a, b, a.powf(b))),
    ("*", 3, |a, b| a * b),
    ("/", 3, |a, b| a / b),
    ("+", 2, |a, b| a + b),
    ("-", 2, |a, b| a - b),
    ("<=", 1, |a, b| strict(a, b, f64::from(a <= b))),
    (">=", 1, |a, b| strict(a, b, f64::from(a >= b))),
    ("==", 1, |a, b| strict(a, b, f64::from(a == b))),
    ("<", 1, |a, b| strict(a, b, f64::from(a < b))),
    (">", 1, |a, b| strict(a, b, f64::from(a > b))),
];
/// A minus in front binds less than a power, and more than a product.
const NEGATION: u8 = 4;
const FUNCTIONS: [(&str, Step); 7] = [
    ("abs(", Step::Unary(f64::abs)),
    ("sqrt(", Step::Unary(f64::sqrt)),
    ("exp(", Step::Unary(f64::exp)),
    ("log(", Step::Unary(f64::ln)),
    ("min(", Step::Binary(|a, b| strict(a, b, a.min(b)))),
    ("max(", Step::Binary(|a, b| strict(a, b, a.max(b)))),
    ("fill(", Step::Binary(|a, b| if a.is_finite() { a } else { b })),
];

#[derive(Clone, Copy)]
enum Step {
    Number(f64),
    Column(usize),
    Unary(Unary),
    Binary(Binary),
}

#[derive(Clone, Default)]
pub struct Formula {
    pub text: String,
    /// In postfix order.
    steps: Vec<Step>,
}

impl Formula {
    /// Names need no quotes, whatever signs they hold: the longest one that fits is taken.
    pub fn new(text: &str, names: &[String]) -> Result<Self, String> {
        let mut parser = Parser { rest: text, names, steps: Vec::new() };
        match find_label(names, text) {
            Some(column) => parser.steps.push(Step::Column(column)),
            None if text.len() > MAX_BYTES => {
                return Err(format!("is longer than {MAX_BYTES} letters. Work it out in the table."));
            }
            None => {
                parser.expression(0, 0)?;
                if !parser.rest.trim().is_empty() {
                    return Err(parser.unexpected("+, -, *, / or ^"));
                }
            }
        }
        Ok(Self { text: text.to_owned(), steps: parser.steps })
    }

    /// Each once.
    pub fn columns(&self) -> Vec<usize> {
        let column = |step: &Step| if let Step::Column(column) = step { Some(*column) } else { None };
        let mut columns: Vec<_> = self.steps.iter().filter_map(column).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    pub fn value(&self, cell: impl Fn(usize) -> f64) -> f64 {
        let mut stack = smallvec::SmallVec::<[f64; 8]>::new();
        for step in &self.steps {
            let mut pop = || stack.pop().unwrap_or(f64::NAN);
            let value = match *step {
                Step::Number(value) => value,
                Step::Column(column) => cell(column),
                Step::Unary(apply) => apply(pop()),
                Step::Binary(apply) => {
                    let second = pop();
                    apply(pop(), second)
                }
            };
            stack.push(value);
        }
        stack.pop().unwrap_or(f64::NAN)
    }
}

struct Parser<'a> {
    rest: &'a str,
    names: &'a [String],
    steps: Vec<Step>,
}

impl Parser<'_> {
    /// The length of `word` if it comes next, in any case.
    fn sees(&self, word: &str) -> Option<usize> {
        self.rest.get(..word.len()).filter(|next| next.to_lowercase() == word.to_lowercase()).map(str::len)
    }

    fn eat(&mut self, word: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.sees(word).map(|len| self.rest = &self.rest[len..]).is_some()
    }

    fn expect(&mut self, word: &str) -> Result<(), String> {
        if self.eat(word) { Ok(()) } else { Err(self.unexpected(&format!("`{word}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> String {
        let found = if self.rest.is_empty() {
            "ends".to_owned()
        } else {
            format!("has {:?}", format!("{:.40}", self.rest))
        };
        format!(
            "{found} where {wanted} belongs. Give a column or a formula over them: {}.",
            list_names(self.names)
        )
    }

    /// Takes operands as long as their operators bind more than `binding`.
    fn expression(&mut self, binding: u8, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("is nested more than {MAX_DEPTH} deep. Work it out in the table."));
        }
        self.operand(depth + 1)?;
        loop {
            self.rest = self.rest.trim_start();
            let next = OPERATORS.iter().find(|(sign, ..)| self.rest.starts_with(sign));
            let Some(&(sign, own, apply)) = next.filter(|(_, own, _)| *own > binding) else { return Ok(()) };
            self.eat(sign);
            // Powers group from the right.
            self.expression(own.min(NEGATION), depth + 1)?;
            self.steps.push(Step::Binary(apply));
        }
    }

    fn operand(&mut self, depth: usize) -> Result<(), String> {
        self.rest = self.rest.trim_start();
        let step = if let Some(&(_, step)) = FUNCTIONS.iter().find(|(name, _)| self.eat(name)) {
            self.expression(0, depth)?;
            if matches!(step, Step::Binary(_)) {
                self.expect(",")?;
                self.expression(0, depth)?;
            }
            self.expect(")")?;
            step
        } else if let Some(step) = self.column_or_number() {
            step
        } else if self.eat("-") {
            self.expression(NEGATION, depth)?;
            Step::Unary(|value| 0.0 - value)
        } else if self.eat("(") {
            self.expression(0, depth)?;
            return self.expect(")");
        } else {
            return Err(self.unexpected("a column or a number"));
        };
        self.steps.push(step);
        Ok(())
    }

    fn column_or_number(&mut self) -> Option<Step> {
        let is_whole =
            |len: &usize| !self.rest[*len..].starts_with(|sign: char| sign.is_alphanumeric() || sign == '_');
        let fit = |(column, name): (usize, &String)| {
            Some((self.sees(name).filter(is_whole)?, self.rest.starts_with(name), column))
        };
        let column = self
            .names
            .iter()
            .enumerate()
            .filter_map(fit)
            .max()
            .map(|(len, _, column)| (Step::Column(column), len));
        let is_number = self.rest.starts_with(|sign: char| sign.is_ascii_digit() || sign == '.');
        let number = fast_float2::parse_partial(self.rest)
            .ok()
            .filter(|_| is_number)
            .map(|(value, len)| (Step::Number(value), len));
        let (step, len) =
            column.into_iter().chain(number).max_by_key(|(_, len)| *len).filter(|(_, len)| *len > 0)?;
        self.rest = &self.rest[len..];
        Some(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<f64, String> {
        let names = ["yield", "Energy (kWh)", "yield-1", "blank"].map(String::from);
        Formula::new(text, &names).map(|formula| formula.value(|column| [10.0, 4.0, 7.0, f64::NAN][column]))
    }

    #[test]
    fn arithmetic_binds_as_usual_and_names_may_hold_any_sign() {
        for (text, expected) in [
            ("yield - 0.5 * energy (kWh) - 1", 7.0),
            ("-(yield - 7)^2", -9.0),
            ("2^3^2 / 2 / 2", 128.0),
            ("yield-1", 7.0),
            ("max(0, -yield) + 3 * (yield > 9)", 3.0),
            ("fill(blank, 0) + 2^-1", 0.5),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
        assert!(value("max(blank, 0)").unwrap().is_nan());
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        for (text, part) in
            [("yields", "\"yields\""), ("yield +", "ends"), ("min(1)", "`,`"), (&"(".repeat(99), "nested")]
        {
            assert!(value(text).unwrap_err().contains(part), "{text}");
        }
    }
}
