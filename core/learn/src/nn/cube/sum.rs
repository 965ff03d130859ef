//! A sum over the units of a cube, in a fixed order.

use burn_cubecl::cubecl;
use cubecl::prelude::*;

use super::launch::UNITS;

#[cube]
pub fn over_units(own: f32) -> f32 {
    let mut sums = Shared::new_slice(UNITS);
    let unit = UNIT_POS as usize;
    sums[unit] = own;
    #[unroll]
    for round in 0..comptime!(UNITS.ilog2() as usize) {
        let half = comptime!(UNITS >> (round + 1));
        sync_cube();
        if unit < half {
            let other = sums[unit + half];
            sums[unit] += other;
        }
    }
    sync_cube();
    sums[0]
}
