//! Layer normalisation of a tile of rows, forward or back, in their records.

use burn_cubecl::cubecl;
use cubecl::prelude::*;
use offbeat_policy::kernel::norm::EPSILON;

use super::plan::{Norm, TILE};
use super::product::{Quad, UNITS};

/// The units that share a row.
const TEAM: usize = UNITS * UNITS / TILE;

/// The sum of the team's `own` numbers.
#[cube]
fn over_row(own: f32, shared: &mut Shared<[Quad]>) -> f32 {
    shared[UNIT_POS as usize] = Quad::new(own);
    sync_cube();
    let mut sum = 0.0f32;
    #[unroll]
    for unit in 0..TEAM {
        sum += shared[UNIT_POS as usize / TEAM * TEAM + unit].extract(0usize);
    }
    sync_cube();
    sum
}

/// The first of the tile's `rows` has its record at `base`, and each is `stride` long.
#[cube]
pub fn normalise(
    records: &mut [f32],
    base: usize,
    rows: usize,
    shared: &mut Shared<[Quad]>,
    #[comptime] stride: usize,
    #[comptime] norm: Norm,
) {
    let (row, first) = (UNIT_POS as usize / TEAM, UNIT_POS as usize % TEAM);
    let values = base + row * stride + comptime!(norm.values);
    // A unit without a row has no columns, and still takes part in the sums.
    let width = usize::cast_from(row < rows) * comptime!(norm.width);
    let share = f32::new(comptime!((norm.width as f32).recip()));
    let slopes = comptime!(norm.slopes);
    let grads = comptime!(2 * slopes);

    let mut sum = 0.0f32;
    for column in range_stepped(first, width, TEAM) {
        sum += records[values + comptime!(if norm.is_backward { grads } else { 0 }) + column];
    }
    let mean = share * over_row(sum, shared);
    let mut products = 0.0f32;
    for column in range_stepped(first, width, TEAM) {
        let value = records[values + column];
        if comptime!(norm.is_backward) {
            products += value * records[values + grads + column];
        } else {
            products += (value - mean) * (value - mean);
        }
    }
    let moment = share * over_row(products, shared);
    for column in range_stepped(first, width, TEAM) {
        let value = records[values + column];
        if comptime!(norm.is_backward) {
            let grad = records[values + grads + column];
            records[values + slopes + column] *= grad - mean - value * moment;
        } else {
            let factor = 1.0 / (moment + EPSILON).sqrt();
            records[values + column] = (value - mean) * factor;
            if comptime!(slopes > 0) {
                records[values + slopes + column] *= factor;
            }
        }
    }
}
