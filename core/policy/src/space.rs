//! What a policy sees and what it may do, in the user's names and units.

use std::ops::Range;

use serde::{Deserialize, Serialize, Serializer};

/// The actions that a policy can take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActionSpace {
    /// One choice among the codes that the log used.
    Discrete {
        /// The codes, ascending.
        codes: Vec<i64>,
    },
    /// A list of numbers, each within its limits.
    Continuous {
        /// The least value of each number.
        low: Vec<f64>,
        /// The greatest value of each number.
        high: Vec<f64>,
    },
    /// A list of several codes, or of codes and amounts.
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
    /// The same kind of list, as an environment takes it: any codes may go together.
    Factored {
        /// For each number of the list, whether it is a code.
        discrete: Vec<bool>,
        /// The codes of each choice, ascending.
        codes: Vec<Vec<i64>>,
        /// The least value of each amount.
        low: Vec<f64>,
        /// The greatest value of each amount.
        high: Vec<f64>,
    },
}

impl ActionSpace {
    /// A choice among ascending `codes`.
    pub fn discrete(codes: Vec<i64>) -> Self {
        Self::Discrete { codes }
    }

    /// Numbers between their limits.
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

    /// It does not describe the outputs of a factored space, which no log has.
    pub fn head(&self) -> Head {
        match self {
            Self::Factored { codes, low, .. } => {
                Head { choices: codes.iter().map(Vec::len).sum(), amounts: low.len() }
            }
            Self::Discrete { codes } => Head::categorical(codes.len()),
            Self::Continuous { low, .. } => Head::gaussian(low.len()),
            Self::Mixed { combinations, low, .. } => Head { choices: combinations.len(), amounts: low.len() },
        }
    }

    /// How many outputs a policy's network has.
    pub fn outputs(&self) -> usize {
        let head = self.head();
        if matches!(self, Self::Factored { .. }) { head.choices + 2 * head.amounts } else { head.outputs() }
    }

    /// The outputs of each choice that is made by itself.
    pub fn logits(&self) -> impl Iterator<Item = Range<usize>> {
        let (only, several) = match self {
            Self::Continuous { .. } => (None, &[][..]),
            Self::Factored { codes, .. } => (None, &codes[..]),
            _ => (Some(self.head().choices), &[][..]),
        };
        let sizes = only.into_iter().chain(several.iter().map(Vec::len));
        sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end))
    }

    /// The outputs that describe the amounts, given the number of each choice.
    pub fn amounts_of(&self, choices: &[usize]) -> Range<usize> {
        self.head().amounts_of(if matches!(self, Self::Mixed { .. }) { choices[0] } else { 0 })
    }

    /// The outputs that a flag of a mask rules out. One choice's flags go by their codes, a factored space's by their
    /// outputs, and a mixed space's by [`ActionSpace::flag_of`].
    #[doc(hidden)]
    pub fn logits_of(&self, flag: i64) -> impl Iterator<Item = usize> {
        let (only, combinations) = match self {
            Self::Discrete { codes } => (codes.binary_search(&flag).ok(), &[][..]),
            Self::Mixed { combinations, .. } => (None, &combinations[..]),
            _ => (usize::try_from(flag).ok().filter(|logit| *logit < self.head().choices), &[][..]),
        };
        let has_it =
            move |codes: &[i64]| (0..codes.len()).any(|at| Self::flag_of(codes[at], at, codes.len()) == flag);
        only.into_iter().chain((0..combinations.len()).filter(move |logit| has_it(&combinations[*logit])))
    }

    /// The flag for a `code` of choice number `at` among so many `choices`.
    #[doc(hidden)]
    pub fn flag_of(code: i64, at: usize, choices: usize) -> i64 {
        code.wrapping_mul(choices as i64).wrapping_add(at as i64)
    }

    /// The least and the greatest value of each amount.
    pub fn limits(&self) -> (&[f64], &[f64]) {
        match self {
            Self::Discrete { .. } => (&[], &[]),
            Self::Continuous { low, high }
            | Self::Mixed { low, high, .. }
            | Self::Factored { low, high, .. } => (low, high),
        }
    }

    /// For each number of an action, whether it is a code.
    #[doc(hidden)]
    pub fn columns(&self) -> impl Iterator<Item = bool> + Clone {
        let (listed, alike): (&[bool], _) = match self {
            Self::Discrete { .. } => (&[true], 0),
            Self::Continuous { low, .. } => (&[], low.len()),
            Self::Mixed { discrete, .. } | Self::Factored { discrete, .. } => (discrete, 0),
        };
        listed.iter().copied().chain(std::iter::repeat_n(false, alike))
    }

    /// The amounts among an action's numbers.
    pub fn amounts_in(&self, numbers: &[f64]) -> impl Iterator<Item = f64> {
        self.columns().zip(numbers).filter(|(is_code, _)| !is_code).map(|(_, amount)| *amount)
    }

    /// For each code of an action, its value for each option of the choice that decides it.
    pub fn code_tables(&self) -> Vec<Vec<i64>> {
        match self {
            Self::Continuous { .. } => Vec::new(),
            Self::Discrete { codes } => vec![codes.clone()],
            Self::Factored { codes, .. } => codes.clone(),
            Self::Mixed { combinations, .. } => (0..combinations[0].len())
                .map(|at| combinations.iter().map(|codes| codes[at]).collect())
                .collect(),
        }
    }

    /// The number of the choice that an action's numbers make. Amounts alone make choice 0.
    pub fn choice_in(&self, numbers: &[f64]) -> Option<usize> {
        match self {
            Self::Discrete { codes } => codes.binary_search(&(numbers[0] as i64)).ok(),
            Self::Continuous { .. } => Some(0),
            Self::Factored { .. } => None,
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
    pub fn include(&mut self, other: &Self) {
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

    /// Appends the numbers of an action, given the number of each choice, and amounts in the user's units.
    pub fn write(&self, choices: &[usize], mut amounts: impl Iterator<Item = f64>, numbers: &mut Vec<f64>) {
        let mut codes = (0..).map(|at: usize| match self {
            Self::Discrete { codes } => codes[choices[0]],
            Self::Continuous { .. } => 0,
            Self::Mixed { combinations, .. } => combinations[choices[0]][at],
            Self::Factored { codes, .. } => codes[at][choices[at]],
        } as f64);
        numbers
            .extend(self.columns().filter_map(|is_code| if is_code { codes.next() } else { amounts.next() }));
    }

    /// The same as an action.
    pub fn action(&self, choices: &[usize], amounts: impl Iterator<Item = f64>) -> Action {
        if let Self::Discrete { codes } = self {
            return Action::Discrete(codes[choices[0]]);
        }
        let mut numbers = Vec::new();
        self.write(choices, amounts, &mut numbers);
        self.action_of(numbers)
    }

    pub fn action_of(&self, numbers: Vec<f64>) -> Action {
        match self {
            Self::Discrete { .. } => Action::Discrete(numbers[0] as i64),
            Self::Continuous { .. } => Action::Continuous(numbers),
            _ => Action::Mixed { values: numbers, discrete: self.columns().collect() },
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
pub fn column_name(part: &str, index: usize, width: usize) -> String {
    if width == 1 { part.to_owned() } else { format!("{part}[{index}]") }
}

/// Those of a `step` in a window with `earlier` steps: `temp[t-2]`, `temp[t-1]` and then `temp`.
#[cfg(feature = "train")]
pub fn window_names(step: &[String], earlier: usize) -> Vec<String> {
    let aged = |age: usize| step.iter().map(move |name| format!("{name}[t-{age}]"));
    (1..=earlier).rev().flat_map(aged).chain(step.iter().cloned()).collect()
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
