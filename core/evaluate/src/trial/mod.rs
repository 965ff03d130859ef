//! A trial of a policy: how large it must be, and what it found.

mod compare;
mod facts;
mod observations;
mod plan;
mod sequence;

pub use compare::{compare_arms, compare_periods};
pub use facts::{Comparison, ComparisonReason};
pub use plan::TrialPlan;
