//! Off-policy evaluation: how much more reward per episode would a policy earn than the log did?
//!
//! `docs/episodes.md` gives the method and its limits.

mod asking;
mod baseline;
mod behaviour;
mod config;
mod cross_check;
pub mod decisions;
mod estimator;
mod eval_data;
mod evaluation;
mod evaluator;
mod experiment;
pub mod explain;
mod features;
mod fit;
mod horizon;
pub mod importance;
mod latest;
pub mod limits;
mod linear;
mod markov;
mod memory;
mod model;
mod neighbours;
pub mod process;
mod question;
mod reason;
mod result;
mod rollouts;
mod sample;
mod search;
mod sensitivity;
mod verdict;

pub use asking::ask;
pub use baseline::Baseline;
pub use config::EvaluationConfig;
pub use estimator::{Doubt, Estimate, Estimates, Estimator, Nuisance, Purpose, Query};
pub use eval_data::{EvalData, Fit};
pub use evaluation::{Evaluation, check_spaces, seen_episodes};
pub use evaluator::Evaluator;
pub use experiment::{ExperimentPlan, is_determined};
pub use latest::Latest;
pub use offbeat_policy::Verdict;
pub use question::Question;
pub use reason::Reason;
pub use result::{Assessment, EstimatorRow};
pub use sample::Sample;
pub use search::search;
pub use verdict::quick_gain;
