//! The features that networks take for a step, and how they follow from the numbers that are stored for it.
//!
//! A category is stored as one code, and becomes a flag for each label only in a batch. After the policy's own
//! features come *covariates*, such as a trend. Learning and judging take those into account, but a policy is not
//! given them. Last come columns that were left out as results, in case they are none.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A limit's quantity is kept for so many rows, spread evenly over a step.
pub const LIMIT_VALUES: usize = 4;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Source {
    /// The place of its stored number.
    pub place: usize,
    /// Set if the feature is a flag for this value of that number.
    pub code: Option<u32>,
    /// Whether the row's own cells decide it, so that it is the same in any log that holds the row.
    pub is_stable: bool,
}

/// A column of which only the user knows whether it was recorded before the decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UncertainColumn {
    pub column: String,
    pub features: Range<usize>,
    pub is_input: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Features {
    pub names: Vec<String>,
    pub sources: Vec<Source>,
    /// How many of them a policy takes.
    pub own: usize,
    /// The value of each covariate at which a policy acts.
    pub fixed: Vec<f64>,
    /// The one that predicts the action best comes first.
    pub uncertain_columns: Vec<UncertainColumn>,
    /// Whether the used ones are just the stored numbers.
    pub is_plain: bool,
    /// The covariate that rises with a table's time, if that predicts what the inputs do not.
    pub trend: Option<usize>,
    /// Where single decisions come in clusters: their column, and the place of the stored number that tells them apart.
    pub clusters: Option<(String, usize)>,
    /// The limits as they were stated. The last stored numbers are then a step's rows, and for each limit the share of
    /// them that break it, and by how much [`LIMIT_VALUES`] of them do.
    pub limits: Vec<String>,
    /// The table's columns that are inputs.
    pub inputs: Vec<String>,
    /// Present if the last of the limits is one. What is stored as its share is its mean excess.
    pub budget: Option<Budget>,
    pub segments: Option<Segments>,
    /// So many of the last own features are the actions of given policies, one after another.
    pub proposals: usize,
    /// Whether the log was read to compare what was done.
    pub is_compared: bool,
    /// In a comparison: the place of the number that is 1 if the advice was followed, 0 if not, and -1 if there was none.
    pub followed: Option<usize>,
    /// The column that shows the table to be a trial's.
    pub arm: Option<String>,
    /// The time that a table with dates covers.
    pub seconds: Option<f64>,
}

/// A bound on the mean of a formula.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub bound: f64,
    pub is_upper: bool,
}

/// The groups that a gain is also given for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Segments {
    pub column: String,
    pub labels: Vec<String>,
    /// That of the stored number which is a step's place among the labels.
    pub place: usize,
}

impl Source {
    #[inline]
    pub fn of(self, stored: &[f32]) -> f32 {
        self.code.map_or(stored[self.place], |code| f32::from(stored[self.place] == code as f32))
    }
}

impl Features {
    /// Each stored number is one.
    pub(crate) fn plain(names: &[String]) -> Self {
        let sources = (0..names.len()).map(|place| Source { place, code: None, is_stable: true }).collect();
        Self { names: names.to_vec(), sources, own: names.len(), is_plain: true, ..Self::default() }
    }

    /// The policy's own and the covariates.
    pub fn used(&self) -> usize {
        self.own + self.fixed.len()
    }

    /// How many numbers are stored for the limits.
    pub fn limits_width(&self) -> usize {
        self.limits.len().min(1) + self.limits.len() * (1 + LIMIT_VALUES)
    }

    /// The values that identify a step.
    pub(crate) fn stable<'a>(&'a self, stored: &'a [f32]) -> impl Iterator<Item = f32> {
        self.sources[..self.own].iter().filter(|source| source.is_stable).map(|source| source.of(stored))
    }

    /// Those of the used ones in a window with `earlier` steps.
    pub(crate) fn window_names(&self, earlier: usize) -> Vec<String> {
        offbeat_policy::space::window_names(&self.names[..self.used()], earlier)
    }
}
