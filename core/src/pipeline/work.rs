//! The independent pieces of a run, and what they give.

use serde::{Deserialize, Serialize};

use crate::ope::{Assessment, Fit, Hearing, Purpose};
use crate::run::Learned;

/// The episodes that a policy learns from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lot {
    /// Those of the delivered policy.
    Main,
    Half(usize),
}

/// The episodes that a jury is fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Panel {
    Validation,
    Test,
    Half(usize),
}

/// A lot, and the number of a candidate.
pub type Pupil = (Lot, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Work {
    Learn(Pupil),
    Fit(Panel, usize),
    Hear(Panel, Pupil, Purpose),
    Decide,
}

/// The first two can be passed between workers.
#[derive(Serialize, Deserialize)]
pub enum Product {
    Learned(Box<Learned>),
    Fit(Fit),
    #[serde(skip)]
    Hearing(Box<Hearing>),
    #[serde(skip)]
    Assessment(Box<Assessment>),
}
