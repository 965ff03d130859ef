//! The CPU's arithmetic, on plain slices. Vector instructions are chosen at run time.
//!
//! Sums run in a fixed order, so one machine always gives the same bits. Values too small to
//! matter are set to zero here, because denormal numbers are slow and the processor's own switch
//! for them is not available to Rust or wasm.

#[cfg(feature = "train")]
mod backward;
pub mod distribution;
mod mlp;
#[cfg(feature = "train")]
pub mod optimiser;
mod planes;
mod product;

pub use mlp::Mlp;
#[cfg(feature = "train")]
pub use mlp::Trace;

#[cfg(feature = "train")]
#[inline(always)]
fn flush_tiny(value: f32) -> f32 {
    if value.abs() < 1e-24 { 0.0 } else { value }
}
