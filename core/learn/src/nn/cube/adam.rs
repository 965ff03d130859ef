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

/// Each cube's part of the gradient's squared length.
#[cube(launch)]
fn squares(grads: &[f32], parts: &mut [f32], length: usize) {
    let mut own = 0.0f32;
    for at in range_stepped(ABSOLUTE_POS, length, CUBE_COUNT * UNITS) {
        own += grads[at] * grads[at];
    }
    let total = over_units(own);
    if UNIT_POS == 0 {
        parts[CUBE_POS] = total;
    }
}

/// It has the cubes of [`squares`].
#[cube(launch)]
fn update(
    params: &mut [f32],
    means: &mut [f32],
    squares: &mut [f32],
    averages: &mut [f32],
    grads: &[f32],
    parts: &[f32],
    length: usize,
    rate: f32,
    correction: f32,
    clip: f32,
    tau: f32,
) {
    let mut own = 0.0f32;
    if (UNIT_POS as usize) < CUBE_COUNT {
        own = parts[UNIT_POS as usize];
    }
    let shrink = clip / over_units(own).sqrt().max(clip);
    for at in range_stepped(ABSOLUTE_POS, length, CUBE_COUNT * UNITS) {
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
pub fn adam_step(step: AdamStep, tau: f32, tensors: [Flat; 4], grad: Flat) -> [Flat; 4] {
    let ([length], grads) = (grad.dims(), into_contiguous(primitive(&grad)));
    let state = tensors
        .map(|tensor| into_contiguous(primitive(&tensor)))
        .map(|own| if own.can_mut() { own } else { own.copy() });
    let ((count, units), parts, client) =
        (along(length, UNITS), empty(&grads, [UNITS]), grads.client.clone());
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
        length,
        rate,
        correction,
        clip,
        tau,
    );
    state.map(Flat::from_primitive::<Cube>)
}
