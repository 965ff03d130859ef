//! One tile of a product of two matrices. A cube of 16 × 16 units computes its 32 × 32 numbers.

use burn_cubecl::cubecl;
use cubecl::prelude::*;

use super::plan::TILE;

pub const UNITS: usize = TILE / 2;
/// A shared tile's rows are one longer, so that a column lies in all banks.
const PITCH: usize = UNITS + 1;
pub const SHARED: usize = UNITS * PITCH;

/// Four entries of a tile: one, the one half a tile to its right, and the two half a tile below those. Shared memory
/// limits the speed, and is read faster by quads.
pub type Quad = Vector<f32, Const<4>>;

/// The first row and column of the quad that this unit computes. Four neighbouring units form a square, since NVIDIA's
/// shared memory serves twice as many at once where they read the same quad in pairs.
#[cube]
pub fn corner() -> (usize, usize) {
    let unit = UNIT_POS as usize;
    (unit / TILE * 2 + unit / 2 % 2, unit % TILE / 4 * 2 + unit % 2)
}

/// The first column and row of the quad that this unit fetches, such that neighbouring units read neighbouring numbers.
#[cube]
fn place(#[comptime] steps: (usize, usize)) -> (usize, usize) {
    let (near, far) = (UNIT_POS_X as usize, UNIT_POS_Y as usize);
    let outer = if comptime!(steps.1 == 1) { far } else { near };
    let inner = if comptime!(steps.1 == 1) { near } else { far };
    (outer, inner)
}

/// This unit's quad of a `slab` of a factor, with zeros beyond its edges.
#[cube]
fn fetch(
    values: &[f32],
    start: usize,
    outers: usize,
    inners: usize,
    slab: usize,
    #[comptime] steps: (usize, usize),
) -> Quad {
    let (column, row) = place(steps);
    let mut quad = Quad::new(0.0f32);
    #[unroll]
    for part in 0..4usize {
        let outer = column + part % 2 * UNITS;
        let inner = slab * TILE + row + part / 2 * UNITS;
        let mut value = 0.0f32;
        if outer < outers && inner < inners {
            value = values[start + outer * comptime!(steps.0) + inner * comptime!(steps.1)];
        }
        quad.insert(part, value);
    }
    quad
}

/// This unit's quad of the tile, whose rows are the `left` factor's outers.
///
/// A factor's entry (`outer`, `inner`) is at `start + outer * steps.0 + inner * steps.1`, and it has so many `outers`
/// from there on. The `inners` are summed over, and are at most `depth`. `shared` has room for two tiles.
#[cube]
#[allow(clippy::too_many_arguments)]
pub fn product(
    left: &[f32],
    left_start: usize,
    left_outers: usize,
    #[comptime] left_steps: (usize, usize),
    right: &[f32],
    right_start: usize,
    right_outers: usize,
    #[comptime] right_steps: (usize, usize),
    inners: usize,
    #[comptime] depth: usize,
    shared: &mut Shared<[Quad]>,
) -> Quad {
    let (row, column) = corner();
    let (left_column, left_row) = place(left_steps);
    let (right_column, right_row) = place(right_steps);
    let mut next_left = fetch(left, left_start, left_outers, inners, 0usize, left_steps);
    let mut next_right = fetch(right, right_start, right_outers, inners, 0usize, right_steps);
    let mut sums = Array::<f32>::new(4usize);
    #[unroll]
    for part in 0..4usize {
        sums[part] = 0.0f32;
    }
    for slab in 0..comptime!(depth.div_ceil(TILE)) {
        shared[left_row * PITCH + left_column] = next_left;
        shared[SHARED + right_row * PITCH + right_column] = next_right;
        sync_cube();
        // The next slab is on its way while this one is multiplied.
        if comptime!(depth > TILE) {
            next_left = fetch(left, left_start, left_outers, inners, slab + 1, left_steps);
            next_right = fetch(right, right_start, right_outers, inners, slab + 1, right_steps);
        }
        #[unroll]
        for inner in 0..comptime!(depth.min(UNITS)) {
            let of_left = shared[inner * PITCH + row];
            let of_right = shared[SHARED + inner * PITCH + column];
            #[unroll]
            for term in 0..8usize {
                let part = comptime!(term % 4);
                sums[part] = fma(
                    of_left.extract(comptime!(term / 4 * 2 + part / 2)),
                    of_right.extract(comptime!(term / 4 * 2 + part % 2)),
                    sums[part],
                );
            }
        }
        sync_cube();
    }
    let mut quad = Quad::new(0.0f32);
    #[unroll]
    for part in 0..4usize {
        quad.insert(part, sums[part]);
    }
    quad
}
