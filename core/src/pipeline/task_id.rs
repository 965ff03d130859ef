//! The independent pieces of a run, and what they give.

use offbeat_evaluate::{Assessment, Estimates, Fit, Purpose};
use serde::{Deserialize, Serialize};

use crate::run::Learned;

/// The episodes that a policy learns from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TrainFold {
    /// Those of the delivered policy.
    Main,
    Half(usize),
    /// All single decisions but those of one fold.
    Without(usize),
}

/// The episodes that an evaluator is fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum EvalFold {
    Validation,
    Test,
    Half(usize),
    /// A small evaluation log, with the training episodes as auxiliary ones.
    TestWithTraining,
}

/// The episodes to learn from, and the number of a candidate.
pub type TrainingId = (TrainFold, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TaskId {
    Learn(TrainingId),
    Fit(EvalFold, usize),
    Estimate(EvalFold, TrainingId, Purpose),
    Decide,
    /// Any other task of a run on single decisions, which keeps its result by itself.
    OfRound,
}

/// The first two can be passed between workers.
#[derive(Serialize, Deserialize)]
pub enum TaskOutput {
    Learned(Box<Learned>),
    Fit(Fit),
    #[serde(skip)]
    Estimates(Box<Estimates>),
    #[serde(skip)]
    Assessment(Box<Assessment>),
    Kept,
}
