//! A reward, a limit or a rule as a formula over a row's columns, such as `sales - 2 * (offer == 'coupon')`.

use offbeat_policy::dates::{self, DAY};
use offbeat_policy::text::list_names;
use offbeat_policy::{find_label, truth};

use super::numbers;
use super::profile::{Kind, Table, label_value};
use super::sheet::Row;

const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 4096;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// NaN, which stands for a blank, stays NaN wherever the result depends on it.
fn strict(a: f64, b: f64, result: impl Into<f64>) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { result.into() }
}

/// How tightly these bind. A minus in front binds less than a power, and more than a product.
const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const NEGATION: u8 = 7;
const EQUALITIES: [&str; 4] = ["==", "=", "!=", "<>"];
/// Longer signs come first.
const OPERATORS: [(&str, u8, Binary); 16] = [
    ("**", 8, |a, b| strict(a, b, a.powf(b))),
    ("^", 8, |a, b| strict(a, b, a.powf(b))),
    ("*", 6, |a, b| a * b),
    ("/", 6, |a, b| a / b),
    ("+", 5, |a, b| a + b),
    ("-", 5, |a, b| a - b),
    ("<=", COMPARISON, |a, b| strict(a, b, a <= b)),
    (">=", COMPARISON, |a, b| strict(a, b, a >= b)),
    ("==", COMPARISON, |a, b| strict(a, b, a == b)),
    ("!=", COMPARISON, |a, b| strict(a, b, a != b)),
    ("<>", COMPARISON, |a, b| strict(a, b, a != b)),
    ("=", COMPARISON, |a, b| strict(a, b, a == b)),
    ("<", COMPARISON, |a, b| strict(a, b, a < b)),
    (">", COMPARISON, |a, b| strict(a, b, a > b)),
    ("and", 2, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { strict(a, b, true) }),
    ("or", 1, |a, b| if a.abs() > 0.0 || b.abs() > 0.0 { 1.0 } else { strict(a, b, false) }),
];
const FUNCTIONS: [(&str, Step); 8] = [
    ("abs", Step::Unary(f64::abs)),
    ("sqrt", Step::Unary(f64::sqrt)),
    ("exp", Step::Unary(f64::exp)),
    ("log", Step::Unary(f64::ln)),
    ("min", Step::Binary(|a, b| strict(a, b, a.min(b)))),
    ("max", Step::Binary(|a, b| strict(a, b, a.max(b)))),
    ("fill", Step::Binary(|a, b| if a.is_finite() { a } else { b })),
    ("if", Step::If),
];

/// Which of a column's cells is meant.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Now,
    /// That of the row before.
    Previous,
    /// The latest one that is not blank.
    Last,
}

#[derive(Clone, Copy)]
enum Step {
    Number(f64),
    Column(usize, When),
    Unary(Unary),
    Binary(Binary),
    If,
}

#[derive(Clone, Default)]
pub struct Formula {
    pub text: String,
    /// In postfix order.
    steps: Vec<Step>,
    /// Whether its last operation is a comparison, `and` or `or`.
    is_condition: bool,
}

/// A cell as a formula takes it. A label is a number that stands for it, and a blank is a label too.
pub fn cell(table: &Table, row: &Row, column: usize) -> f64 {
    match table.kind(column) {
        Kind::Text => label_value(&table.word(row, column).unwrap_or_default()),
        Kind::Date | Kind::Clock => table.moment(row, column),
        _ => table.number(row, column),
    }
}

/// What a formula may name.
pub trait Columns {
    fn all_names(&self) -> &[String];

    fn kind_of(&self, column: usize) -> Kind;

    /// The number that stands for `label` in a column. Unless it `is_inherited` from another table, it must occur there.
    fn label(&self, column: usize, label: &str, is_inherited: bool) -> Result<f64, String>;

    /// The column that a number stands for, where they have no names.
    fn at_place(&self, _text: &str) -> Option<usize> {
        None
    }
}

impl Columns for Table {
    fn all_names(&self) -> &[String] {
        &self.sheet.names
    }

    fn kind_of(&self, column: usize) -> Kind {
        self.kind(column)
    }

    fn label(&self, column: usize, label: &str, is_inherited: bool) -> Result<f64, String> {
        let table = self;
        let value = match table.kind(column) {
            Kind::Text => Some(label_value(label)),
            Kind::Date => dates::local(label, table.has_second_reading(&table.sheet.row(0), column)),
            Kind::Clock => dates::clock(label),
            _ => numbers::read_any(label, false).or_else(|| truth(label).map(f64::from)),
        };
        let occurs = |value: &f64| {
            is_inherited
                || table.kind(column) != Kind::Text
                || table.sheet.rows().any(|row| cell(table, &row, column) == *value)
        };
        value.filter(occurs).ok_or_else(|| {
            let mut known: Vec<_> =
                table.sample(200).map(|row| row.cells[column].text().into_owned()).collect();
            known.sort_unstable();
            known.dedup();
            format!(
                "{:?} never holds {label:?}. Give one of its values, such as {}.",
                table.name(column),
                list_names(&known)
            )
        })
    }

    fn at_place(&self, text: &str) -> Option<usize> {
        self.places(text)?.pop().filter(|_| !text.contains('-'))
    }
}

impl Formula {
    /// Names need no quotes, whatever signs they hold: the longest one that fits is taken. Unless the formula
    /// `is_inherited` from another table, each label must occur in its column.
    pub fn new(text: &str, table: &dyn Columns, is_inherited: bool) -> Result<Self, String> {
        Self::parse(text, table, is_inherited, None)
    }

    /// One that gives a value of the `action` column. A label by itself needs no quotes.
    pub fn rule(text: &str, table: &dyn Columns, action: usize) -> Result<Self, String> {
        let is_label = table.kind_of(action) == Kind::Text || truth(text).is_some();
        match is_label.then(|| table.label(action, text.trim(), false)) {
            Some(Ok(value)) => {
                Ok(Self { text: text.to_owned(), steps: vec![Step::Number(value)], is_condition: false })
            }
            _ => Self::parse(text, table, false, Some(action)),
        }
    }

    fn parse(
        text: &str,
        table: &dyn Columns,
        is_inherited: bool,
        action: Option<usize>,
    ) -> Result<Self, String> {
        let mut parser =
            Parser { rest: text, table, action, is_inherited, steps: Vec::new(), last_condition: None };
        let whole = match find_label(table.all_names(), text).or_else(|| table.at_place(text)) {
            Some(column) => parser.column(column, When::Now),
            None if text.len() > MAX_BYTES => {
                return Err(format!("is longer than {MAX_BYTES} letters. Work it out in the table."));
            }
            None => {
                let whole = parser.expression(0, 0)?;
                if !parser.rest.trim().is_empty() {
                    return Err(parser.unexpected("+, -, *, /, ^, a comparison, `and` or `or`"));
                }
                whole
            }
        };
        parser.as_number(whole)?;
        let is_condition = parser.last_condition == Some(parser.steps.len());
        Ok(Self { text: text.to_owned(), steps: parser.steps, is_condition })
    }

    /// The column that is all of it, if one is.
    pub fn plain(&self) -> Option<usize> {
        if let [Step::Column(column, When::Now)] = self.steps[..] { Some(column) } else { None }
    }

    /// Those that it takes at one of the times `when`, each once.
    pub fn columns_at(&self, when: &[When]) -> Vec<usize> {
        let column = |step: &Step| match step {
            Step::Column(column, own) if when.contains(own) => Some(*column),
            _ => None,
        };
        let mut columns: Vec<_> = self.steps.iter().filter_map(column).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    pub fn columns(&self) -> Vec<usize> {
        self.columns_at(&[When::Now, When::Previous, When::Last])
    }

    pub fn is_condition(&self) -> bool {
        self.is_condition
    }

    /// This less another.
    pub fn less(mut self, other: Self) -> Self {
        self.steps.extend(other.steps.into_iter().chain([Step::Binary(|a, b| a - b)]));
        Self { text: format!("{} - ({})", self.text, other.text), ..self }
    }

    /// Whether it takes a column's latest reading.
    pub fn holds(&self, column: usize) -> bool {
        self.columns_at(&[When::Last]).contains(&column)
    }

    /// Whether it takes a column as it is, and has a value where that is blank.
    pub fn fills(&self, column: usize) -> bool {
        self.columns_at(&[When::Now]).contains(&column)
            && !self.value(|own, _| if own == column { f64::NAN } else { 0.7 }).is_nan()
    }

    pub fn looks_back(&self) -> bool {
        !self.columns_at(&[When::Previous, When::Last]).is_empty()
    }

    pub fn value(&self, cell: impl Fn(usize, When) -> f64) -> f64 {
        let mut stack = smallvec::SmallVec::<[f64; 8]>::new();
        for step in &self.steps {
            let mut pop = || stack.pop().unwrap_or(f64::NAN);
            let value = match *step {
                Step::Number(value) => value,
                Step::Column(column, when) => cell(column, when),
                Step::Unary(apply) => apply(pop()),
                Step::Binary(apply) => {
                    let second = pop();
                    apply(pop(), second)
                }
                Step::If => {
                    let [otherwise, then, test] = [pop(), pop(), pop()];
                    strict(test, 0.0, if test == 0.0 { otherwise } else { then })
                }
            };
            stack.push(value);
        }
        stack.pop().unwrap_or(f64::NAN)
    }
}

/// What a part of a formula is.
enum Operand<'a> {
    Number,
    Column(usize),
    /// Text in quotes, and its step, which is filled in once its meaning is known.
    Quoted(&'a str, usize),
}

struct Parser<'a> {
    rest: &'a str,
    table: &'a dyn Columns,
    /// In a rule: the action's column, whose labels may be its result.
    action: Option<usize>,
    is_inherited: bool,
    steps: Vec<Step>,
    /// How many steps there were after the latest comparison, `and` or `or`.
    last_condition: Option<usize>,
}

impl<'a> Parser<'a> {
    /// The length of `word` if it comes next, in any case and not as the start of a longer one.
    fn sees(&self, word: &str) -> Option<usize> {
        let is_letter = |sign: char| sign.is_alphanumeric() || sign == '_';
        let (next, after) = self.rest.split_at_checked(word.len())?;
        let is_whole = !(word.ends_with(is_letter) && after.starts_with(is_letter));
        (is_whole && next.to_lowercase() == word.to_lowercase()).then_some(word.len())
    }

    fn eat(&mut self, word: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.sees(word).map(|len| self.rest = &self.rest[len..]).is_some()
    }

    /// Takes a function's name and its opening bracket, unless they begin a column's name, such as `max (kW)`.
    fn eat_call(&mut self, name: &str) -> bool {
        let is_name = self.longest_name().is_some_and(|(len, _)| len > name.len());
        let after = self.sees(name).and_then(|len| self.rest[len..].trim_start().strip_prefix('('));
        after.filter(|_| !is_name).map(|after| self.rest = after).is_some()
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
            list_names(self.table.all_names())
        )
    }

    fn column(&mut self, column: usize, when: When) -> Operand<'a> {
        self.steps.push(Step::Column(column, when));
        Operand::Column(column)
    }

    /// Outside a comparison with a column, text in quotes is a column's name.
    fn named(&mut self, operand: Operand<'a>) -> Operand<'a> {
        let Operand::Quoted(name, step) = operand else { return operand };
        let Some(column) = find_label(self.table.all_names(), name) else { return operand };
        self.steps[step] = Step::Column(column, When::Now);
        Operand::Column(column)
    }

    fn as_number(&mut self, operand: Operand<'a>) -> Result<(), String> {
        if let (&Operand::Quoted(label, step), Some(action)) = (&operand, self.action) {
            let value = self.table.label(action, label, false);
            if value.is_ok() || find_label(self.table.all_names(), label).is_none() {
                return value.map(|value| self.steps[step] = Step::Number(value));
            }
        }
        let is_text = |table: &dyn Columns, column: usize| table.kind_of(column) == Kind::Text;
        match self.named(operand) {
            Operand::Column(column)
                if is_text(self.table, column) && self.action.is_some_and(|own| is_text(self.table, own)) =>
            {
                Ok(())
            }
            Operand::Column(column) if !self.table.kind_of(column).is_numeric() => {
                let name = &self.table.all_names()[column];
                Err(format!(
                    "{name:?} must hold numbers, and does not. Correct it, name another column, or test a label as in `{name} == 'label'`."
                ))
            }
            Operand::Quoted(label, _) => Err(format!(
                "{label:?} is no column, and a label can only be compared with one, as in `offer == 'coupon'`."
            )),
            _ => Ok(()),
        }
    }

    fn compare(&mut self, sign: &str, left: Operand<'a>, right: Operand<'a>) -> Result<(), String> {
        let left = if matches!(right, Operand::Column(_)) { left } else { self.named(left) };
        let is_ordered =
            |column: usize| EQUALITIES.contains(&sign) || self.table.kind_of(column) != Kind::Text;
        match (left, right) {
            (Operand::Column(column), Operand::Quoted(label, step))
            | (Operand::Quoted(label, step), Operand::Column(column))
                if is_ordered(column) =>
            {
                self.steps[step] = Step::Number(self.table.label(column, label, self.is_inherited)?);
                // A date without a time stands for its whole day.
                if self.table.kind_of(column) == Kind::Date && !label.contains(':') {
                    let after_column = if step + 1 == self.steps.len() { step } else { self.steps.len() };
                    self.steps.insert(after_column, Step::Unary(|time| (time / DAY).floor() * DAY));
                }
                Ok(())
            }
            (Operand::Column(a), Operand::Column(b))
                if self.table.kind_of(a) == self.table.kind_of(b) && is_ordered(a) =>
            {
                Ok(())
            }
            (left, right) => self.as_number(left).and(self.as_number(right)),
        }
    }

    fn number(&mut self, binding: u8, depth: usize) -> Result<(), String> {
        self.expression(binding, depth).and_then(|operand| self.as_number(operand))
    }

    /// Takes operands as long as their operators bind more than `binding`.
    fn expression(&mut self, binding: u8, depth: usize) -> Result<Operand<'a>, String> {
        if depth > MAX_DEPTH {
            return Err(format!("is nested more than {MAX_DEPTH} deep. Work it out in the table."));
        }
        let (mut left, mut latest) = (self.operand(depth + 1)?, 0);
        loop {
            self.rest = self.rest.trim_start();
            let next = OPERATORS.iter().find(|(sign, ..)| self.sees(sign).is_some());
            let Some(&(sign, own, apply)) = next.filter(|(_, own, _)| *own > binding) else {
                return Ok(left);
            };
            if [own, std::mem::replace(&mut latest, own)] == [COMPARISON; 2] {
                return Err("has two comparisons in a row. Write `a < x and x < b`.".into());
            }
            self.eat(sign);
            // Powers group from the right.
            let right = self.expression(own.min(NEGATION), depth + 1)?;
            match own {
                COMPARISON => self.compare(sign, left, right)?,
                _ => self.as_number(left).and(self.as_number(right))?,
            }
            self.steps.push(Step::Binary(apply));
            self.last_condition = (own <= COMPARISON).then_some(self.steps.len());
            left = Operand::Number;
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Operand<'a>, String> {
        self.rest = self.rest.trim_start();
        let step = if let Some(&(name, step)) = FUNCTIONS.iter().find(|(name, _)| self.eat_call(name)) {
            self.number(0, depth)?;
            for _ in
                0..usize::from(matches!(step, Step::Binary(_))) + 2 * usize::from(matches!(step, Step::If))
            {
                self.expect(",")?;
                self.number(0, depth)?;
            }
            while ["min", "max"].contains(&name) && self.eat(",") {
                self.steps.push(step);
                self.number(0, depth)?;
            }
            self.expect(")")?;
            step
        } else if let Some((name, when)) =
            [("prev", When::Previous), ("last", When::Last)].into_iter().find(|(name, _)| self.eat_call(name))
        {
            let inner = self.expression(0, depth)?;
            let (Operand::Column(column), Some(Step::Column(_, When::Now))) =
                (self.named(inner), self.steps.pop())
            else {
                return Err(format!("`{name}` takes one column. Write `{name}(column)`."));
            };
            return self.expect(")").map(|()| self.column(column, when));
        } else if let Some(operand) = self.column_or_number().or_else(|| self.quoted()) {
            return Ok(operand);
        } else if self.eat("not") {
            self.number(NOT, depth)?;
            Step::Unary(|value| strict(value, 0.0, value == 0.0))
        } else if let Some(sign) = ["-", "−", "+"].into_iter().find(|sign| self.eat(sign)) {
            self.number(NEGATION, depth)?;
            Step::Unary(if sign == "+" { |value| value } else { |value| 0.0 - value })
        } else if self.eat("(") {
            let inner = self.expression(0, depth)?;
            return self.expect(")").map(|()| inner);
        } else {
            return Err(self.unexpected("a column, a number or a label in quotes"));
        };
        self.steps.push(step);
        Ok(Operand::Number)
    }

    fn quoted(&mut self) -> Option<Operand<'a>> {
        let quotes = [('\'', '\''), ('"', '"'), ('‘', '’'), ('“', '”')];
        let (text, rest) =
            quotes.iter().find_map(|(open, close)| self.rest.strip_prefix(*open)?.split_once(*close))?;
        self.rest = rest;
        self.steps.push(Step::Number(f64::NAN));
        Some(Operand::Quoted(text, self.steps.len() - 1))
    }

    /// Its length and its column.
    fn longest_name(&self) -> Option<(usize, usize)> {
        let fit =
            |(column, name): (usize, &String)| Some((self.sees(name)?, self.rest.starts_with(name), column));
        self.table.all_names().iter().enumerate().filter_map(fit).max().map(|(len, _, column)| (len, column))
    }

    fn column_or_number(&mut self) -> Option<Operand<'a>> {
        let column = self.longest_name().map(|(len, column)| (Step::Column(column, When::Now), len));
        let is_number = self.rest.starts_with(|sign: char| sign.is_ascii_digit() || sign == '.');
        let number = fast_float2::parse_partial(self.rest)
            .ok()
            .filter(|_| is_number)
            .map(|(value, len)| (Step::Number(value), len));
        let (step, len) =
            column.into_iter().chain(number).max_by_key(|(_, len)| *len).filter(|(_, len)| *len > 0)?;
        self.rest = &self.rest[len..];
        self.steps.push(step);
        Some(if let Step::Column(column, _) = step { Operand::Column(column) } else { Operand::Number })
    }
}

#[cfg(test)]
mod tests {
    use super::super::profile::tests::table;
    use super::*;

    fn value(text: &str) -> Result<f64, String> {
        let table =
            table(&["yield,Energy (kWh),yield-1,blank,offer,order", "10,4,7,,Coupon,2", "1,1,1,1,none,1"]);
        let row = table.sheet.row(0);
        Formula::new(text, &table, false).map(|formula| formula.value(|column, _| cell(&table, &row, column)))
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
            ("min(yield, 3, 8) + max(1, 2, order, 0)", 5.0),
            ("+\"Energy (kWh)\"", 4.0),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
        assert!(value("max(blank, 0)").unwrap().is_nan());
    }

    #[test]
    fn labels_and_conditions_match_a_hand_calculation() {
        for (text, expected) in [
            ("yield - 2 * (offer == 'coupon')", 8.0),
            ("'none' != offer", 1.0),
            ("if(offer = \"none\" or order > 1 and yield < 5, 1, 2)", 2.0),
            ("not yield > 11 and not order == 1", 1.0),
            ("if(yield > 5, 3, blank) + (yield < 5 and blank > 0)", 3.0),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_date_without_a_time_is_its_whole_day() {
        let table = table(&["when,x", "2024-03-01 14:00,1", "2024-03-02 00:00,1"]);
        for (text, expected) in [
            ("when == '2024-03-01'", [1.0, 0.0]),
            ("'2024-03-01' < when", [0.0, 1.0]),
            ("when > '2024-03-01 13:00'", [1.0, 1.0]),
        ] {
            let formula = Formula::new(text, &table, false).unwrap();
            let of = |row| formula.value(|column, _| cell(&table, &table.sheet.row(row), column));
            assert_eq!([0, 1].map(of), expected, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        for (text, part) in [
            ("yields", "\"yields\""),
            ("yield +", "ends"),
            ("min(1)", "`,`"),
            (&"(".repeat(99), "nested"),
            ("offer == 'cupon'", "never holds \"cupon\""),
            ("offer * 2", "must hold numbers"),
            ("offer < 'none'", "must hold numbers"),
            ("1 < yield < 3", "two comparisons"),
            ("prev(yield + 1)", "one column"),
        ] {
            assert!(value(text).unwrap_err().contains(part), "{text}");
        }
    }
}
