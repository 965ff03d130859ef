//! Prints the most floating-point operations that one core does in a second: multiply-adds in registers alone.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

/// Enough independent sums to keep every unit busy.
const SUMS: usize = 12;
const ROUNDS: usize = 20_000_000;

/// Gives the operations that it did.
#[inline(always)]
fn multiply_and_add<S: Simd>(simd: S) -> usize {
    let [factor, term] = black_box([0.5, 1.0]).map(|value| S::f32s::splat(simd, value));
    let mut sums = black_box([term; SUMS]);
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, term);
        }
    }
    black_box(sums);
    2 * S::f32s::LEN * SUMS * ROUNDS
}

fn main() {
    if std::env::var_os("OFFBEAT_NO_AVX512").is_some() {
        offbeat_policy::kernel::leave_out_avx512();
    }
    let pace = |_| {
        let started = Instant::now();
        dispatch!(offbeat_policy::kernel::level(), simd => multiply_and_add(simd)) as f64
            / started.elapsed().as_secs_f64()
    };
    println!("{:.0}", (0..10).map(pace).fold(0.0, f64::max));
}
