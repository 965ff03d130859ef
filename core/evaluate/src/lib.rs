//! Off-policy evaluation: how much more reward per episode would a policy earn than the log did?
//!
//! `docs/verdict.md` gives the method and its limits.

mod baseline;
mod behaviour;
mod config;
mod cross_check;
mod evaluation;
mod evaluator;
pub mod explain;
mod features;
mod fit;
mod horizon;
pub mod importance;
mod latest;
mod linear;
mod memory;
mod methods;
mod model;
mod neighbours;
mod questions;
mod result;
mod sample;

mod trial;
mod verdict;

pub use baseline::Baseline;
pub use config::EvaluationConfig;
pub use evaluation::{Evaluation, check_spaces, seen_episodes};
pub use evaluator::{Estimates, EvalData, Evaluator, Fit, Purpose};
pub use latest::Latest;
pub use offbeat_policy::Verdict;
pub use questions::Question;
pub use result::{Assessment, EstimatorRow};

pub use trial::{TrialPlan, is_determined};
pub use verdict::quick_gain;
