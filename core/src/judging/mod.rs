//! Verdicts without training: on a finished policy or the user's own, and on a trial.

mod compare;
mod evaluate;
mod judged;
mod selection;

pub use compare::{Design, compare};
pub use evaluate::{Subject, evaluate};
pub use judged::Judged;
