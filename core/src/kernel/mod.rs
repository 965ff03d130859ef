//! The CPU's arithmetic, on plain slices. Vector instructions are chosen at run time.
//!
//! Sums run in a fixed order, so one machine always gives the same bits. Values too small to
//! matter are set to zero here, because denormal numbers are slow and the processor's own switch
//! for them is not available to Rust or wasm.

mod activation;
#[cfg(feature = "train")]
mod backward;
pub mod distribution;
mod halves;
mod mlp;
pub mod norm;
#[cfg(feature = "train")]
pub mod optimiser;
mod planes;
mod product;

pub use activation::Activation;
#[cfg(feature = "train")]
pub use halves::{Join, set_join};
pub use mlp::Mlp;
#[cfg(feature = "train")]
pub use mlp::Trace;

#[cfg(feature = "train")]
#[inline(always)]
fn flush_tiny(value: f32) -> f32 {
    if value.abs() < 1e-24 { 0.0 } else { value }
}

/// Appends a row to a matrix. In wasm a copy is a call into the browser, which costs more than a short row does.
#[cfg(feature = "train")]
#[inline(always)]
pub fn append(values: &mut Vec<f32>, row: &[f32]) {
    if cfg!(target_family = "wasm") && row.len() <= planes::LANES {
        row.iter().for_each(|&value| values.push(value));
    } else {
        values.extend_from_slice(row);
    }
}
