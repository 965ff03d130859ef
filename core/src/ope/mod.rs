//! Off-policy evaluation: how much more reward per episode would a policy earn than the log did?
//!
//! `docs/verdict.md` gives the method and its limits.

mod behaviour;
mod case;
mod config;
mod cross_check;
mod evaluation;
pub mod explain;
mod features;
mod fit;
mod horizon;
pub mod importance;
mod jury;
mod latest;
mod linear;
mod memory;
mod methods;
mod model;
mod neighbours;
mod questions;
mod result;
mod sample;
mod task;
mod trial;
mod verdict;

use crate::data::Dataset;
pub use crate::policy::Verdict;
pub(crate) use case::Case;
pub use config::EvaluationConfig;
pub use evaluation::{Evaluation, check_spaces, seen_episodes};
pub use jury::{Bench, Fit, Hearing, Jury, Purpose};
pub use latest::Latest;
pub use questions::Question;
pub use result::{Assessment, Estimator};
pub(crate) use task::Pace;
pub use task::{Gauge, Task};
pub use trial::{TrialPlan, is_determined};
pub(crate) use verdict::quick_gain;

/// The most steps that a policy is judged for. `stated` is the limit of the policy's own log.
pub(crate) fn time_limit(dataset: &Dataset, stated: Option<usize>) -> usize {
    let longest = dataset.episodes.iter().map(|episode| episode.len).max().unwrap_or(0);
    dataset.time_limit.or(stated).unwrap_or(0).max(longest)
}
