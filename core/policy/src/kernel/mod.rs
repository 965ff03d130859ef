//! The CPU's arithmetic, on plain slices. Vector instructions are chosen at run time.
//!
//! Sums run in a fixed order, so one machine always gives the same bits. Values too small to
//! matter are set to zero here, because denormal numbers are slow and the processor's own switch
//! for them is not available to Rust or wasm.

mod activation;
mod backward;
pub mod distribution;
mod dots;
pub mod fit;
pub mod head;
pub mod initial;
mod matrix;
mod mlp;
mod nonzeros;
pub mod norm;
pub mod optimiser;
pub mod parallel;
mod product;
pub mod squash;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::Level;

pub use activation::{Activation, exp};
pub use backward::Grads;
pub use mlp::{Layer, Mlp, Packed, Trace};

static LEVEL: OnceLock<Level> = OnceLock::new();

/// The vectors that all kernels use.
pub fn level() -> Level {
    *LEVEL.get_or_init(Level::new)
}

/// Keeps to AVX2, if no kernel has run yet.
pub fn leave_out_avx512() {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = Level::new().as_avx2() {
        LEVEL.get_or_init(|| Level::Avx2(avx2));
    }
}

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
        _ if cfg!(target_family = "wasm") && row.len() <= matrix::LANES => {
            row.iter().for_each(|&value| values.push(value));
        }
        _ => values.extend_from_slice(row),
    }
}

/// Some `rows` of a matrix that has `width` columns.
#[inline]
pub fn gather(values: &[f32], width: usize, rows: &[u32]) -> Vec<f32> {
    if width == 1 {
        return rows.iter().map(|row| values[*row as usize]).collect();
    }
    let mut chosen = Vec::with_capacity(rows.len() * width);
    rows.iter().for_each(|row| append(&mut chosen, &values[*row as usize * width..][..width]));
    chosen
}

/// Some columns of a matrix that has `width`.
pub fn columns(values: &[f32], width: usize, own: Range<usize>) -> Cow<'_, [f32]> {
    match own.len() {
        all if all == width => values.into(),
        1 => values.chunks_exact(width).map(|row| row[own.start]).collect(),
        _ => {
            let mut found = Vec::with_capacity(values.len() / width * own.len());
            values.chunks_exact(width).for_each(|row| append(&mut found, &row[own.clone()]));
            found.into()
        }
    }
}

/// Writes those.
pub fn set_columns(values: &mut [f32], width: usize, own: Range<usize>, from: &[f32]) {
    for (at, column) in own.clone().enumerate() {
        for (row, source) in values.chunks_exact_mut(width).zip(from.chunks_exact(own.len())) {
            row[column] = source[at];
        }
    }
}

pub fn added(mut sums: Vec<f32>, values: Vec<f32>) -> Vec<f32> {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    sums
}

/// The sum of a `term` of each value, in an order that suits vectors.
#[inline(always)]
pub fn total(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<{ matrix::LANES }>();
    let mut sums = [0.0; matrix::LANES];
    for chunk in chunks {
        for (sum, value) in sums.iter_mut().zip(chunk) {
            *sum += term(*value);
        }
    }
    sums.iter().sum::<f32>() + rest.iter().map(|value| term(*value)).sum::<f32>()
}

/// Every instruction set that this processor can run.
#[cfg(test)]
fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lesser = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
    #[cfg(not(target_arch = "x86_64"))]
    let lesser = [None];
    lesser.into_iter().flatten().chain([Level::baseline(), best]).collect()
}
