//! Single decisions, or the contextual bandit: policies from estimated effects, and verdicts from doubly robust scores.
//!
//! `docs/decisions.md` gives the method and its limits.

mod amounts;
mod costs;
mod decisions;
mod effects;
mod explain;
mod judge;
mod learn;
mod leaves;
mod nuisance;
mod overlap;
mod policy;
mod pricing;
mod robustness;
mod scores;
mod tally;
mod verdict;

pub use decisions::Decisions;
pub use effects::{Learner, Settings};
pub use judge::{Judge, evaluate};
pub use learn::{Compared, Learned, learn};
pub use offbeat_regress::{Boosting, Network};
