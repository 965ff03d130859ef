//! A field's content, whether it was written as JSON or packed.

/// No real log nests deeper than this, and the limit keeps recursion off the end of the stack.
pub const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    /// Also a boolean, as 0 or 1.
    Int(i128),
    Float(f64),
    Text(String),
    Array(Array),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Dict(Vec<(String, Value)>),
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
