//! The values that one key may take. Samplers see each range as the numbers from 0 to 1.

use toml::Value;

const FORMS: &str = "Write { uniform = [0.9, 1] }, { log_uniform = [1e-5, 1e-3] }, { integer = [1, 10] }, { log_integer = [16, 512] } or { choice = [[], [64]] }.";
const MAX_CHOICES: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Range {
    /// Both ends belong to it.
    Numbers {
        low: f64,
        high: f64,
        is_log: bool,
        is_whole: bool,
    },
    Choice(Vec<Value>),
}

fn is_plain(value: &Value) -> bool {
    match value {
        Value::Float(number) => number.is_finite(),
        Value::Datetime(_) => false,
        Value::Array(items) => items.iter().all(is_plain),
        Value::Table(table) => table.values().all(is_plain),
        _ => true,
    }
}

impl Range {
    /// An error says what is wrong, and what would do.
    pub fn new(written: &Value) -> Result<Self, String> {
        let only = written.as_table().filter(|table| table.len() == 1).and_then(|table| table.iter().next());
        let Some((kind, Value::Array(items))) = only else {
            return Err(format!("{written} is not a range. {FORMS}"));
        };
        let (is_log, is_whole) = match kind.as_str() {
            "choice" => return Self::choice(items),
            "uniform" => (false, false),
            "log_uniform" => (true, false),
            "integer" | "int" => (false, true),
            "log_integer" => (true, true),
            _ => return Err(format!("there is no range `{kind}`. {FORMS}")),
        };
        let number = |item: &Value| {
            let number =
                item.as_integer().map(|whole| whole as f64).or(item.as_float().filter(|_| !is_whole));
            number.filter(|number| number.abs() <= 1e15)
        };
        match items.iter().map(number).collect::<Vec<_>>()[..] {
            [Some(low), Some(high)] if low >= high => Err(format!(
                "its range from {low} to {high} is empty. Give the lower end first, and a higher one after it."
            )),
            [Some(low), Some(_)] if is_log && low <= 0.0 => {
                Err(format!("`{kind}` cannot start at {low}. Give a lower end above 0."))
            }
            [Some(low), Some(high)] => Ok(Self::Numbers { low, high, is_log, is_whole }),
            _ => Err(format!(
                "`{kind}` takes two {} numbers within ±1e15: its lower and its upper end.",
                if is_whole { "whole" } else { "finite" }
            )),
        }
    }

    fn choice(items: &[Value]) -> Result<Self, String> {
        if !(1..=MAX_CHOICES).contains(&items.len()) || !items.iter().all(is_plain) {
            return Err(format!("`choice` takes from 1 to {MAX_CHOICES} values, without dates, nan or inf."));
        }
        match (1..items.len()).find(|at| items[..*at].contains(&items[*at])) {
            Some(at) => Err(format!("the choice {} is given twice. Give each once.", items[at])),
            None => Ok(Self::Choice(items.to_vec())),
        }
    }

    /// How many choices there are, or 0 for numbers.
    pub fn choices(&self) -> usize {
        if let Self::Choice(items) = self { items.len() } else { 0 }
    }

    /// Its ends on the scale that is drawn from evenly. A whole number owns the half on each side of it.
    fn ends(low: f64, high: f64, is_log: bool, is_whole: bool) -> [f64; 2] {
        let spare = if is_whole { 0.5 } else { 0.0 };
        [low - spare, high + spare].map(|end| if is_log { end.ln() } else { end })
    }

    pub fn at(&self, share: f64) -> Value {
        match *self {
            Self::Choice(ref items) => {
                items[((share * items.len() as f64) as usize).min(items.len() - 1)].clone()
            }
            Self::Numbers { low, high, is_log, is_whole } => {
                let [from, to] = Self::ends(low, high, is_log, is_whole);
                let place = from + share * (to - from);
                let value = if is_log { place.exp() } else { place };
                if is_whole {
                    return (value.round().clamp(low, high) as i64).into();
                }
                // More digits than a ten-thousandth of the range needs would only be harder to read.
                let size = if is_log { value.min(high - low) } else { high - low };
                let decimals = (4.0 - size.log10().floor()).max(0.0) as usize;
                format!("{value:.decimals$}").parse().unwrap_or(value).clamp(low, high).into()
            }
        }
    }

    /// The reverse of [`Range::at`].
    pub fn share_of(&self, value: &Value) -> Option<f64> {
        match *self {
            Self::Choice(ref items) => {
                Some((items.iter().position(|item| item == value)? as f64 + 0.5) / items.len() as f64)
            }
            Self::Numbers { low, high, is_log, is_whole } => {
                let ([from, to], value) = (
                    Self::ends(low, high, is_log, is_whole),
                    value.as_float().or(value.as_integer().map(|whole| whole as f64))?,
                );
                Some((if is_log { value.ln() } else { value } - from) / (to - from))
            }
        }
    }

    /// The shares of all choices, or of up to `points` different numbers from end to end.
    pub fn levels(&self, points: usize) -> Vec<f64> {
        let points = if self.choices() > 0 { self.choices() } else { points };
        let mut shares: Vec<_> = match self.choices() {
            0 => (0..points).map(|at| at as f64 / (points - 1) as f64).collect(),
            _ => (0..points).map(|at| (at as f64 + 0.5) / points as f64).collect(),
        };
        shares.dedup_by_key(|share| self.at(*share));
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels(text: &str, points: usize) -> String {
        let range = Range::new(&text.parse().unwrap()).unwrap();
        let values: Vec<_> = range.levels(points).into_iter().map(|share| range.at(share)).collect();
        assert!(values.iter().all(|value| range.at(range.share_of(value).unwrap()) == *value));
        Value::from(values).to_string()
    }

    #[test]
    fn each_kind_spans_its_ends() {
        assert_eq!(levels("{ uniform = [0, 1] }", 3), "[0.0, 0.5, 1.0]");
        assert_eq!(levels("{ log_uniform = [0.001, 0.1] }", 3), "[0.001, 0.01, 0.1]");
        assert_eq!(levels("{ integer = [-1, 2] }", 9), "[-1, 0, 1, 2]");
        assert_eq!(levels("{ log_integer = [16, 256] }", 3), "[16, 63, 256]");
        assert_eq!(levels("{ choice = [[], [64], [64, 64]] }", 2), "[[], [64], [64, 64]]");
    }
}
