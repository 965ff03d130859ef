//! What a policy sees and what it may do, in the user's names and units.

use serde::{Deserialize, Serialize};

/// The actions that a policy can take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActionSpace {
    /// One choice among the codes that the log used.
    #[non_exhaustive]
    Discrete {
        /// The codes, ascending.
        codes: Vec<i64>,
    },
    /// A list of numbers, each within its limits.
    #[non_exhaustive]
    Continuous {
        /// The least value of each number.
        low: Vec<f64>,
        /// The greatest value of each number.
        high: Vec<f64>,
    },
}

impl ActionSpace {
    /// A choice among ascending `codes`.
    #[doc(hidden)]
    pub fn discrete(codes: Vec<i64>) -> Self {
        Self::Discrete { codes }
    }

    /// Numbers between their limits.
    #[doc(hidden)]
    pub fn continuous(low: Vec<f64>, high: Vec<f64>) -> Self {
        Self::Continuous { low, high }
    }

    /// `discrete` or `continuous`.
    #[doc(hidden)]
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Discrete { .. } => "discrete",
            Self::Continuous { .. } => "continuous",
        }
    }

    /// The width of a policy network's output: a logit per code, or means and then spreads.
    pub(crate) fn head_width(&self) -> usize {
        match self {
            Self::Discrete { codes } => codes.len(),
            Self::Continuous { low, .. } => 2 * low.len(),
        }
    }
}

/// One action, in the user's codes or units.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Action {
    /// A code as it was logged.
    Discrete(i64),
    /// Numbers within the policy's limits.
    Continuous(Vec<f64>),
}

impl Action {
    /// The action's numbers, or its code as one number.
    #[doc(hidden)]
    pub fn numbers(&self) -> Vec<f64> {
        match self {
            Self::Discrete(code) => vec![*code as f64],
            Self::Continuous(values) => values.clone(),
        }
    }
}

/// The name of one number of a part: `pos[1]`, or plain `temp` when the part has only one.
pub(crate) fn column_name(part: &str, index: usize, width: usize) -> String {
    if width == 1 { part.to_owned() } else { format!("{part}[{index}]") }
}

/// Lists names for a message, leaving out all but the first dozen.
pub fn list_names<T: AsRef<str>>(names: &[T]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("{:?}", name.as_ref())).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
