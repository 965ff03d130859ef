//! A field's content, in whichever format it was written.

use std::ops::Range;

/// No real log nests deeper than this, and the limit keeps recursion off the end of the stack.
pub const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    /// Also a boolean, as 0 or 1.
    Int(i128),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    Array(Array),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Dict(Vec<(String, Value)>),
}

impl Value {
    /// A column of one number for each row.
    pub(crate) fn column(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<_> = values.into_iter().collect();
        Self::Array(Array { shape: [values.len()][..].into(), numbers: Numbers::Whole(values) })
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Dict(entries) = self else { return None };
        entries.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    /// The value if it is one number.
    pub(crate) fn number(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            Self::Array(array) if array.numbers.len() == 1 => array.numbers.clone().into_floats().pop(),
            _ => None,
        }
    }

    /// Some rows of a column, as far as it has them.
    pub(crate) fn rows(&self, wanted: Range<usize>) -> Self {
        let within = |len: usize| wanted.start.min(wanted.end).min(len)..wanted.end.min(len);
        match self {
            Self::Array(Array { shape, numbers }) if !shape.is_empty() => {
                let (rows, width, mut shape) =
                    (within(shape[0]), numbers.len() / shape[0].max(1), shape.clone());
                shape[0] = rows.len();
                Self::Array(Array { shape, numbers: numbers.part(rows.start * width..rows.end * width) })
            }
            Self::List(items) => Self::List(items[within(items.len())].to_vec()),
            Self::Tuple(parts) => Self::Tuple(parts.iter().map(|part| part.rows(wanted.clone())).collect()),
            Self::Dict(entries) => Self::Dict(
                entries.iter().map(|(key, part)| (key.clone(), part.rows(wanted.clone()))).collect(),
            ),
            other => other.clone(),
        }
    }

    /// One value for each row of a column that has no named parts.
    pub(crate) fn into_rows(self) -> Vec<Self> {
        match self {
            Self::Array(Array { shape, numbers }) if shape.len() > 1 => {
                let width = numbers.len() / shape[0].max(1);
                let row = |row: usize| Array {
                    shape: shape[1..].into(),
                    numbers: numbers.part(row * width..(row + 1) * width),
                };
                (0..shape[0]).map(row).map(Self::Array).collect()
            }
            Self::Array(array) => array.numbers.into_values(),
            Self::List(items) => items,
            other => vec![other],
        }
    }
}

pub type Shape = smallvec::SmallVec<[usize; 2]>;

/// A regular grid of numbers, in C order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Shape,
    pub numbers: Numbers,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Numbers {
    Floats(Vec<f64>),
    /// Written without a fraction, and rounded where above 2^53.
    Whole(Vec<f64>),
    /// The bits of 64-bit integers, and whether they are signed. Ids need every digit.
    Exact(Vec<u64>, bool),
}

impl Numbers {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Floats(values) | Self::Whole(values) => values.len(),
            Self::Exact(bits, _) => bits.len(),
        }
    }

    fn part(&self, range: Range<usize>) -> Self {
        match self {
            Self::Floats(values) => Self::Floats(values[range].to_vec()),
            Self::Whole(values) => Self::Whole(values[range].to_vec()),
            Self::Exact(bits, signed) => Self::Exact(bits[range].to_vec(), *signed),
        }
    }

    pub fn are_integers(&self) -> bool {
        !matches!(self, Self::Floats(_))
    }

    pub fn into_floats(self) -> Vec<f64> {
        match self {
            Self::Floats(values) | Self::Whole(values) => values,
            Self::Exact(bits, signed) => {
                bits.into_iter().map(|bits| if signed { bits as i64 as f64 } else { bits as f64 }).collect()
            }
        }
    }

    pub fn into_values(self) -> Vec<Value> {
        match self {
            Self::Exact(bits, signed) => bits
                .into_iter()
                .map(|bits| Value::Int(if signed { (bits as i64).into() } else { bits.into() }))
                .collect(),
            numbers => numbers.into_floats().into_iter().map(Value::Float).collect(),
        }
    }
}
