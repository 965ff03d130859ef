//! What a policy sees and what it may do, in the user's names and units.

use std::ops::Range;

use serde::{Deserialize, Serialize, Serializer};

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
    /// A list of several codes, or of codes and amounts.
    #[non_exhaustive]
    Mixed {
        /// For each number of the list, whether it is a code.
        discrete: Vec<bool>,
        /// The codes that the log used together, ascending. No other combination is chosen.
        combinations: Vec<Vec<i64>>,
        /// The least value of each amount.
        low: Vec<f64>,
        /// The greatest value of each amount.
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

    /// `discrete`, `continuous` or `mixed`.
    #[doc(hidden)]
    pub fn kind(&self) -> &'static str {
        match self.head() {
            Head { amounts: 0, .. } => "discrete",
            Head { choices: 0, .. } => "continuous",
            _ => "mixed",
        }
    }

    pub(crate) fn head(&self) -> Head {
        match self {
            Self::Discrete { codes } => Head::categorical(codes.len()),
            Self::Continuous { low, .. } => Head::gaussian(low.len()),
            Self::Mixed { combinations, low, .. } => Head { choices: combinations.len(), amounts: low.len() },
        }
    }

    /// The least and the greatest value of each amount.
    pub(crate) fn limits(&self) -> (&[f64], &[f64]) {
        match self {
            Self::Discrete { .. } => (&[], &[]),
            Self::Continuous { low, high } | Self::Mixed { low, high, .. } => (low, high),
        }
    }

    /// For each number of an action, whether it is a code.
    #[doc(hidden)]
    pub fn columns(&self) -> impl Iterator<Item = bool> + Clone {
        let (listed, alike): (&[bool], _) = match self {
            Self::Discrete { .. } => (&[true], 0),
            Self::Continuous { low, .. } => (&[], low.len()),
            Self::Mixed { discrete, .. } => (discrete, 0),
        };
        listed.iter().copied().chain(std::iter::repeat_n(false, alike))
    }

    /// The amounts among an action's numbers.
    #[cfg(feature = "train")]
    pub(crate) fn amounts_in(&self, numbers: &[f64]) -> impl Iterator<Item = f64> {
        self.columns().zip(numbers).filter(|(is_code, _)| !is_code).map(|(_, amount)| *amount)
    }

    /// The number of the choice that an action's numbers make. Amounts alone make choice 0.
    #[cfg(feature = "train")]
    pub(crate) fn choice_in(&self, numbers: &[f64]) -> Option<usize> {
        match self {
            Self::Discrete { codes } => codes.binary_search(&(numbers[0] as i64)).ok(),
            Self::Continuous { .. } => Some(0),
            Self::Mixed { discrete, combinations, .. } => {
                let made = || {
                    discrete
                        .iter()
                        .zip(numbers)
                        .filter(|(is_code, _)| **is_code)
                        .map(|(_, code)| *code as i64)
                };
                combinations.binary_search_by(|codes| codes.iter().copied().cmp(made())).ok()
            }
        }
    }

    /// Adds the choices of a space of the same kind.
    #[cfg(feature = "train")]
    pub(crate) fn include(&mut self, other: &Self) {
        fn unite<T: Clone + Ord>(own: &mut Vec<T>, more: &[T]) {
            own.extend_from_slice(more);
            own.sort_unstable();
            own.dedup();
        }
        match (self, other) {
            (Self::Discrete { codes }, Self::Discrete { codes: more }) => unite(codes, more),
            (Self::Mixed { combinations, .. }, Self::Mixed { combinations: more, .. }) => {
                unite(combinations, more)
            }
            _ => {}
        }
    }

    /// The action of a choice's number and of amounts in the user's units.
    pub(crate) fn action(&self, choice: usize, mut amounts: impl Iterator<Item = f64>) -> Action {
        match self {
            Self::Discrete { codes } => Action::Discrete(codes[choice]),
            Self::Continuous { .. } => Action::Continuous(amounts.collect()),
            Self::Mixed { discrete, combinations, .. } => {
                let mut codes = combinations[choice].iter().map(|code| *code as f64);
                let values = discrete
                    .iter()
                    .filter_map(|&is_code| if is_code { codes.next() } else { amounts.next() });
                Action::Mixed { values: values.collect(), discrete: discrete.clone() }
            }
        }
    }
}

/// The distribution that a network's outputs describe: one of some choices, independent amounts, or both.
///
/// The outputs are a logit for each choice, and then for each choice, or once if there is none, the
/// amounts' means and their raw spreads. A target is the choice's number, if any, and then the amounts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    pub choices: usize,
    pub amounts: usize,
}

impl Head {
    pub const fn categorical(choices: usize) -> Self {
        Self { choices, amounts: 0 }
    }

    pub const fn gaussian(amounts: usize) -> Self {
        Self { choices: 0, amounts }
    }

    pub fn outputs(self) -> usize {
        self.choices + self.choices.max(1) * 2 * self.amounts
    }

    /// The outputs that describe the amounts of one choice.
    pub fn amounts_of(self, choice: usize) -> Range<usize> {
        let start = self.choices + choice * 2 * self.amounts;
        start..start + 2 * self.amounts
    }
}

/// One action, in the user's codes or units.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// A code as it was logged.
    Discrete(i64),
    /// Numbers within the policy's limits.
    Continuous(Vec<f64>),
    /// Several codes, or codes and amounts.
    #[non_exhaustive]
    Mixed {
        /// In the order they were logged.
        values: Vec<f64>,
        /// For each of them, whether it is a code.
        discrete: Vec<bool>,
    },
}

impl Action {
    /// The action's numbers, or its code as one number.
    #[doc(hidden)]
    pub fn numbers(&self) -> Vec<f64> {
        match self {
            Self::Discrete(code) => vec![*code as f64],
            Self::Continuous(values) | Self::Mixed { values, .. } => values.clone(),
        }
    }
}

/// A number or a list, in which codes have no fraction.
impl Serialize for Action {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Discrete(code) => code.serialize(serializer),
            Self::Continuous(values) => values.serialize(serializer),
            Self::Mixed { values, discrete } => {
                serializer.collect_seq(values.iter().zip(discrete).map(|(&value, &is_code)| {
                    if is_code { serde_json::Value::from(value as i64) } else { value.into() }
                }))
            }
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
