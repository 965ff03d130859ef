//! The CPU's arithmetic, on plain slices. Vector instructions are chosen at run time.
//!
//! Sums run in a fixed order, so one machine always gives the same bits. Values too small to
//! matter are set to zero here, because denormal numbers are slow and the processor's own switch
//! for them is not available to Rust or wasm.

mod activation;
mod backward;
pub mod distribution;
pub mod fit;
pub mod head;
pub mod initial;
mod mlp;
pub mod norm;
pub mod optimiser;
mod outer;
pub mod parallel;
mod planes;
mod product;

pub use activation::{Activation, exp};
pub use backward::Grads;
pub use mlp::{Layer, Mlp, Trace};

#[inline(always)]
fn flush_tiny(value: f32) -> f32 {
    if value.abs() < 1e-24 { 0.0 } else { value }
}

/// Appends a row to a matrix. A copy of unknown length is a call, in wasm into the browser, and costs more than a
/// short row does.
#[inline(always)]
pub fn append(values: &mut Vec<f32>, row: &[f32]) {
    match *row {
        [a] => values.push(a),
        [a, b] => values.extend([a, b]),
        [a, b, c] => values.extend([a, b, c]),
        [a, b, c, d] => values.extend([a, b, c, d]),
        _ if cfg!(target_family = "wasm") && row.len() <= planes::LANES => {
            row.iter().for_each(|&value| values.push(value));
        }
        _ => values.extend_from_slice(row),
    }
}

pub fn added(mut sums: Vec<f32>, values: Vec<f32>) -> Vec<f32> {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    sums
}

/// The sum of a `term` of each value, in an order that suits vectors.
#[inline(always)]
pub fn total(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<{ planes::LANES }>();
    let mut sums = [0.0; planes::LANES];
    for chunk in chunks {
        for (sum, value) in sums.iter_mut().zip(chunk) {
            *sum += term(*value);
        }
    }
    sums.iter().sum::<f32>() + rest.iter().map(|value| term(*value)).sum::<f32>()
}
