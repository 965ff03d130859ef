//! Networks, algorithms and environments. No other part of Offbeat depends on Burn.

pub mod algo;
pub mod env;
pub mod nn;
