//! The GPU's forms of the operations that the CPU fuses, as CubeCL kernels.
//!
//! Burn's own fusion stays off. With that of version 0.22.1, an update of IQL takes twice the launches, and TD3+BC's
//! loss differs from the CPU's.

mod adam;
mod formula;
mod launch;
mod layers;
mod networks;
mod norm;
mod plan;
mod product;
mod sum;
mod trace;

pub use adam::adam_step;
pub use formula::cells;
pub use networks::networks;
