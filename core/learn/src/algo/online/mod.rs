//! The algorithms that learn in an environment, one to a file, and what they share.

mod algorithm;
pub(super) mod dqn;
mod joint;
mod moments;
mod off_policy;
pub(super) mod ppo;
mod priorities;
mod replay;
pub(super) mod sac;
mod state;
mod temperature;

pub use algorithm::{OnlineAlgorithm, OnlineSettings, Pending, Step};
pub(super) use off_policy::WithReplay;
pub use state::AgentState;
