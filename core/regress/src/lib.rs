//! Supervised fits. On binned columns: a constant, a linear model, one tree, boosted trees and a small network. On
//! plain numbers: a [`Polynomial`].
//!
//! Each has any number of outputs. All sums have a fixed order, so a fit repeats exactly.

mod binned;
mod boosting;
mod components;
mod grow;
mod lanes;
mod linear;
mod loss;
mod model;
mod network;
mod path;
mod polynomial;
mod tree;

#[cfg(test)]
mod tests;

pub use binned::{Binned, Binning, Bins};
pub use boosting::{Boosting, boost, one_tree};
pub use components::{COMPONENTS, Components};
pub use lanes::MAX_LANES;
pub use loss::{Loss, Sample};
pub use model::Model;
pub use network::{Network, network};
pub use path::{CONSTANT, LINEAR, Path};
pub use polynomial::{Polynomial, Products};
