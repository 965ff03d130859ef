//! The kernels for whole networks.

use burn_cubecl::cubecl;
use cubecl::prelude::*;
use offbeat_policy::kernel::Activation;

use super::norm::normalise;
use super::plan::{Finish, Gradients, Pass, Stage, TILE};
use super::product::{Quad, SHARED, UNITS, corner, product};

/// The value and the slope.
#[cube]
fn activate(sum: f32, #[comptime] activation: Activation) -> (f32, f32) {
    let bounded = clamp(sum, -20.0f32, 20.0f32);
    match comptime!(activation) {
        Activation::Relu => (select(sum < 0.0, 0.0f32, sum), select(sum > 0.0, 1.0f32, 0.0f32)),
        Activation::Tanh => {
            let value = 1.0 - 2.0 / ((2.0 * bounded).exp() + 1.0);
            (value, 1.0 - value * value)
        }
        Activation::Silu => {
            let open = 1.0 / (1.0 + (-bounded).exp());
            (sum * open, open * (1.0 + sum * (1.0 - open)))
        }
        Activation::Elu => {
            (select(sum > 0.0, sum, bounded.exp() - 1.0), select(sum > 0.0, 1.0f32, bounded.exp()))
        }
    }
}

/// Takes a tile of rows through some layers, forward or back. X counts those tiles, Y the tiles of a layer that is
/// launched alone, and Z the networks of each member, which has so many `rows`. Those of `front` are repeated.
#[cube(launch)]
pub fn layers(
    first: &[f32],
    second: &[f32],
    front: &[f32],
    back: &[f32],
    records: &mut [f32],
    outputs: &mut [f32],
    rows: usize,
    front_rows: usize,
    #[comptime] pass: Pass,
) {
    let count = comptime!(pass.count);
    let (network, member, members) =
        (CUBE_POS_Z as usize % count, CUBE_POS_Z as usize / count, CUBE_COUNT_Z as usize / count);
    let own = member * comptime!(pass.size);
    let top = CUBE_POS_X as usize * TILE;
    let stride = comptime!(pass.stride);
    let base = (CUBE_POS_Z as usize * rows + top) * stride;
    if comptime!(pass.input.is_some()) {
        let input = comptime!(pass.input.clone().unwrap());
        let width = comptime!(input.width);
        let split = comptime!(input.front_width);
        for cell in range_stepped(UNIT_POS as usize, TILE * width, UNITS * UNITS) {
            let row = cell / width;
            let column = cell % width;
            if top + row < rows {
                let at = base + row * stride + comptime!(input.to) + column;
                let source = (top + row) * members + member;
                if column < split {
                    let start = source % front_rows * comptime!(input.front_stride);
                    records[at] = front[start + network * comptime!(input.network_step) + column];
                } else {
                    records[at] = back[source * comptime!(input.back_stride) + column - split];
                }
            }
        }
        if (UNIT_POS as usize) < TILE && top + (UNIT_POS as usize) < rows {
            #[unroll]
            for one in 0..comptime!(input.ones.len()) {
                records[base + UNIT_POS as usize * stride + comptime!(input.ones[one])] = 1.0f32;
            }
        }
    }
    let mut shared = Shared::new_slice(2 * SHARED);
    let (corner_row, corner_column) = corner();
    #[unroll]
    for at in 0..comptime!(pass.stages.len()) {
        let stage: Stage = comptime!(pass.stages[at]);
        let width = comptime!(stage.width);
        let depth = comptime!(stage.depth);
        let steps = comptime!(stage.steps);
        sync_storage();
        for tile in 0..comptime!(stage.tiles) {
            let edge = (CUBE_POS_Y as usize + tile) * TILE;
            let from = base + comptime!(stage.from);
            let along = comptime!((stride, 1));
            let start = own + comptime!(stage.weights) + edge * comptime!(steps.0);
            let (high, wide) = (rows - top, width - edge);
            let mut sums = Quad::new(0.0f32);
            // A shader cannot choose a buffer as a value, so each network has its own call.
            if network == 0 {
                sums = product(
                    &*records,
                    from,
                    high,
                    along,
                    first,
                    start,
                    wide,
                    steps,
                    depth,
                    depth,
                    &mut shared,
                );
            } else if comptime!(count > 1) {
                sums = product(
                    &*records,
                    from,
                    high,
                    along,
                    second,
                    start,
                    wide,
                    steps,
                    depth,
                    depth,
                    &mut shared,
                );
            }
            #[unroll]
            for part in 0..4usize {
                let row = corner_row + part / 2 * UNITS;
                let column = edge + corner_column + part % 2 * UNITS;
                if top + row < rows && column < width {
                    let mut sum = sums.extract(part);
                    if comptime!(stage.bias.is_some()) {
                        let bias = own + comptime!(stage.bias.unwrap()) + column;
                        sum += select(network == 0, first[bias], second[bias]);
                    }
                    let cell = base + row * stride + comptime!(stage.to) + column;
                    match comptime!(stage.finish) {
                        Finish::Activate(activation, slopes) => {
                            let (value, slope) = activate(sum, activation);
                            records[cell] = value;
                            if comptime!(slopes > 0) {
                                records[cell + slopes] = slope;
                            }
                        }
                        Finish::Slope => {
                            records[cell] *= sum;
                        }
                        Finish::Keep => {
                            records[cell] = sum;
                        }
                        Finish::Output => {
                            outputs[((top + row) * CUBE_COUNT_Z as usize + CUBE_POS_Z as usize) * width
                                + column] = sum;
                        }
                    }
                }
            }
        }
        if comptime!(stage.norm.is_some()) {
            sync_storage();
            normalise(records, base, rows - top, &mut shared, stride, comptime!(stage.norm.unwrap()));
        }
    }
}

/// The gradients of all weights and biases. X and Y count the tiles of a layer's inputs and outputs, and Z the
/// layers of each network of each member.
#[cube(launch)]
pub fn weight_gradients(
    records: &[f32],
    first: &mut [f32],
    second: &mut [f32],
    rows: usize,
    #[comptime] plan: Gradients,
) {
    let count = comptime!(plan.layers.len());
    let network = CUBE_POS_Z as usize / count;
    let stride = comptime!(plan.stride);
    let edge = CUBE_POS_X as usize * TILE;
    let top = CUBE_POS_Y as usize * TILE;
    let mut shared = Shared::new_slice(2 * SHARED);
    let (corner_row, corner_column) = corner();
    #[unroll]
    for at in 0..count {
        let layer = comptime!(plan.layers[at]);
        let inputs = comptime!(layer.inputs);
        let outputs = comptime!(layer.outputs);
        // The 1 after the inputs makes the last column the bias's.
        if CUBE_POS_Z as usize % count == at && edge <= inputs && top < outputs {
            let base = network * rows * stride;
            let down = comptime!((1, stride));
            let sums = product(
                records,
                base + comptime!(layer.deltas) + top,
                outputs - top,
                down,
                records,
                base + comptime!(layer.values) + edge,
                inputs + 1 - edge,
                down,
                rows,
                comptime!(plan.slabs * TILE),
                &mut shared,
            );
            #[unroll]
            for part in 0..4usize {
                let output = top + corner_row + part / 2 * UNITS;
                let input = edge + corner_column + part % 2 * UNITS;
                if output < outputs && input <= inputs {
                    let cell = network / comptime!(plan.count) * comptime!(plan.size)
                        + comptime!(layer.weights)
                        + select(input < inputs, output * inputs + input, inputs * outputs + output);
                    if network.is_multiple_of(comptime!(plan.count)) {
                        first[cell] = sums.extract(part);
                    } else {
                        second[cell] = sums.extract(part);
                    }
                }
            }
        }
    }
}
