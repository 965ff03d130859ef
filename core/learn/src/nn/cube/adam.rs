//! Clipping, Adam and the average of the weights, in two launches.

use burn::backend::Cube;
use burn_cubecl::cubecl;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use offbeat_policy::kernel::optimiser::{AdamStep, BETAS, EPSILON};

use super::launch::{UNITS, along, empty, primitive};
use super::sum::over_units;

type Flat = burn::tensor::Tensor<1>;

const MEAN: f32 = BETAS[0];
const SQUARE: f32 = BETAS[1];

/// Each cube's part of the gradient's squared length. Y counts the members, which have `length` numbers each.
#[cube(launch)]
fn squares(grads: &[f32], parts: &mut [f32], length: usize) {
    let mut own = 0.0f32;
    for place in range_stepped(ABSOLUTE_POS_X as usize, length, CUBE_COUNT_X as usize * UNITS) {
        let at = CUBE_POS_Y as usize * length + place;
        own += grads[at] * grads[at];
    }
    let total = over_units(own);
    if UNIT_POS == 0 {
        parts[CUBE_POS_Y as usize * UNITS + CUBE_POS_X as usize] = total;
    }
}

/// It has the cubes of [`squares`]. A stack takes its rates, corrections and `tau`s from a `row` of its `schedule`.
#[cube(launch)]
fn update(
    params: &mut [f32],
    means: &mut [f32],
    squares: &mut [f32],
    averages: &mut [f32],
    grads: &[f32],
    parts: &[f32],
    schedule: &[f32],
    row: usize,
    length: usize,
    own_rate: f32,
    own_correction: f32,
    clip: f32,
    own_tau: f32,
    #[comptime] is_stack: bool,
) {
    let member = CUBE_POS_Y as usize;
    let entry = (row * CUBE_COUNT_Y as usize + member) * 3;
    let rate = if is_stack { schedule[entry] } else { own_rate };
    let correction = if is_stack { schedule[entry + 1] } else { own_correction };
    let tau = if is_stack { schedule[entry + 2] } else { own_tau };
    let mut own = 0.0f32;
    if UNIT_POS < CUBE_COUNT_X {
        own = parts[member * UNITS + UNIT_POS as usize];
    }
    let shrink = clip / over_units(own).sqrt().max(clip);
    for place in range_stepped(ABSOLUTE_POS_X as usize, length, CUBE_COUNT_X as usize * UNITS) {
        let at = member * length + place;
        let grad = grads[at] * shrink;
        let mean = MEAN * means[at] + comptime!(1.0 - MEAN) * grad;
        let square = SQUARE * squares[at] + comptime!(1.0 - SQUARE) * grad * grad;
        let param = params[at] - rate * mean / (square.sqrt() * correction + EPSILON);
        let average = averages[at];
        means[at] = mean;
        squares[at] = square;
        params[at] = param;
        averages[at] = average + tau * (param - average);
    }
}

/// The next parameters, mean, mean square and average. A tensor that nothing else holds is changed in place.
/// A stack has a schedule, its number of members and a row.
pub fn adam_step(
    (step, tau): (AdamStep, f32),
    stack: Option<(&Flat, usize, usize)>,
    tensors: [Flat; 4],
    grad: Flat,
) -> [Flat; 4] {
    let (schedule, members, row) = stack.unwrap_or((&grad, 1, 0));
    let (length, grads) = (grad.dims()[0] / members, into_contiguous(primitive(&grad)));
    let state = tensors
        .map(|tensor| into_contiguous(primitive(&tensor)))
        .map(|own| if own.can_mut() { own } else { own.copy() });
    let ((count, units), parts, client) =
        (along(length, UNITS, members), empty(&grads, [members * UNITS]), grads.client.clone());
    squares::launch(
        &client,
        count.clone(),
        units,
        grads.clone().into_buffer_arg(),
        parts.clone().into_buffer_arg(),
        length,
    );
    let [params, means, squares, averages] = state.clone().map(CubeTensor::into_buffer_arg);
    let AdamStep { rate, correction, clip } = step;
    update::launch(
        &client,
        count,
        units,
        params,
        means,
        squares,
        averages,
        grads.into_buffer_arg(),
        parts.into_buffer_arg(),
        primitive(schedule).into_buffer_arg(),
        row,
        length,
        rate,
        correction,
        clip,
        tau,
        stack.is_some(),
    );
    state.map(Flat::from_primitive::<Cube>)
}
