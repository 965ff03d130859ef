//! A formula in one launch, which also works out its slopes.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::{Cube, TensorMetadata};
use burn_cubecl::cubecl;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::launch::{self, UNITS, along, empty, parent, primitive};
use super::sum::over_units;
use super::trace::{Operation, Step, trace};
use crate::nn::{self, Formula};

const MAX_INPUTS: usize = 4;
const MAX_CUBES: usize = 1024;

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Program {
    steps: Vec<Step>,
    /// The inputs whose slopes are kept.
    tracked: usize,
    /// Each input's first column that is read, and how many are.
    columns: [(usize, usize); MAX_INPUTS],
    is_mean: bool,
}

/// A matrix with fewer rows or columns is repeated.
#[cube]
fn read(matrix: &Tensor<f32>, row: usize, column: usize, #[comptime] own: (usize, usize)) -> f32 {
    matrix[row % matrix.shape(0) * matrix.stride(0)
        + (comptime!(own.0) + column % comptime!(own.1)) * matrix.stride(1)]
}

/// The value, and its derivatives by both operands.
#[cube]
fn apply(#[comptime] operation: Operation, a: f32, b: f32) -> (f32, f32, f32) {
    let zero = f32::new(0.0f32);
    let one = f32::new(1.0f32);
    match comptime!(operation) {
        Operation::Constant(bits) => (f32::new(comptime!(f32::from_bits(bits))), zero, zero),
        Operation::Add => (a + b, one, one),
        Operation::Sub => (a - b, one, -one),
        Operation::Mul => (a * b, b, a),
        Operation::Div => (a / b, one / b, -a / b / b),
        Operation::Min => (select(b < a, b, a), select(b < a, zero, one), select(b < a, one, zero)),
        Operation::Exp => (a.exp(), a.exp(), zero),
        Operation::Sqrt => (a.sqrt(), 0.5 / a.sqrt().max(1e-30f32), zero),
        Operation::Clamp(low, high) => {
            let least = f32::new(comptime!(f32::from_bits(low)));
            let most = f32::new(comptime!(f32::from_bits(high)));
            let value = select(a < least, least, select(a > most, most, a));
            (value, select(value == a, one, zero), zero)
        }
        Operation::IsNegative => (select(a < zero, one, zero), zero, zero),
        _ => (a, zero, zero),
    }
}

/// A mean takes one cube, and Y counts the members, which have so many `cells` each. `slopes` holds those of all cells by one input, and then by the next.
#[cube(launch)]
fn evaluate(
    a: &Tensor<f32>,
    b: &Tensor<f32>,
    c: &Tensor<f32>,
    d: &Tensor<f32>,
    values: &mut [f32],
    slopes: &mut [f32],
    cells: usize,
    width: usize,
    #[comptime] program: Program,
) {
    let steps = comptime!(program.steps.len());
    let tracked = comptime!(program.tracked);
    let each = comptime!(tracked + 1);
    let mut total = 0.0f32;
    let members = CUBE_COUNT_Y as usize;
    for place in range_stepped(ABSOLUTE_POS_X as usize, cells, CUBE_COUNT_X as usize * UNITS) {
        let (row, column) = (place / width * members + CUBE_POS_Y as usize, place % width);
        let cell = row * width + column;
        let mut inputs = Array::<f32>::new(MAX_INPUTS);
        inputs[0] = read(a, row, column, comptime!(program.columns[0]));
        inputs[1] = read(b, row, column, comptime!(program.columns[1]));
        inputs[2] = read(c, row, column, comptime!(program.columns[2]));
        inputs[3] = read(d, row, column, comptime!(program.columns[3]));
        // Each step's value, and then its slopes.
        let mut duals = Array::<f32>::new(comptime!(steps * each));
        #[unroll]
        for step in 0..steps {
            let operation = comptime!(program.steps[step].0);
            let first = comptime!(program.steps[step].1 * each);
            let second = comptime!(program.steps[step].2 * each);
            let own = comptime!(step * each);
            match comptime!(operation) {
                Operation::Input(input) => {
                    duals[own] = inputs[input];
                    #[unroll]
                    for by in 0..tracked {
                        duals[own + 1 + by] = f32::new(comptime!(f32::from(by == input)));
                    }
                }
                _ => {
                    let (value, by_first, by_second) = apply(operation, duals[first], duals[second]);
                    duals[own] = value;
                    #[unroll]
                    for by in 0..tracked {
                        duals[own + 1 + by] =
                            by_first * duals[first + 1 + by] + by_second * duals[second + 1 + by];
                    }
                }
            }
        }
        let last = comptime!((steps - 1) * each);
        #[unroll]
        for by in 0..tracked {
            slopes[by * members * cells + cell] = duals[last + 1 + by];
        }
        if comptime!(program.is_mean) {
            total += duals[last];
        } else {
            values[cell] = duals[last];
        }
    }
    if comptime!(program.is_mean) {
        let sum = over_units(total);
        if UNIT_POS == 0 {
            values[CUBE_POS_Y as usize] = sum / f32::cast_from(cells);
        }
    }
}

/// Of `all` columns of a tracked input, `width` are read from the `first` on.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Part {
    all: usize,
    first: usize,
    width: usize,
    is_mean: bool,
}

#[cube(launch)]
fn chain(
    slopes: &[f32],
    grad: &[f32],
    of_input: &mut [f32],
    rows: usize,
    members: usize,
    input: usize,
    #[comptime] node: Part,
) {
    let cells = rows * comptime!(node.width);
    for at in range_stepped(ABSOLUTE_POS, rows * comptime!(node.all), CUBE_COUNT * UNITS) {
        let column = at % comptime!(node.all);
        let mut found = 0.0f32;
        if column >= comptime!(node.first) && column < comptime!(node.first + node.width) {
            let cell = at / comptime!(node.all) * comptime!(node.width) + column - comptime!(node.first);
            let factor = if comptime!(node.is_mean) {
                grad[at / comptime!(node.all) % members] / f32::cast_from(cells / members)
            } else {
                grad[cell]
            };
            found = slopes[input * cells + cell] * factor;
        }
        of_input[at] = found;
    }
}

/// The cells of a matrix of this `shape`, or as a vector each member's mean.
pub fn cells<F: Formula<T, G>, const T: usize, const G: usize, const D: usize>(
    formula: F,
    members: usize,
    tracked: [nn::Tensor<2>; T],
    given: [nn::Tensor<2>; G],
    shape: [usize; 2],
) -> nn::Tensor<D> {
    let inputs: Vec<_> = tracked.iter().chain(&given).map(primitive).collect();
    let (cells, is_mean, is_tracked) =
        (shape[0] * shape[1], D == 1, tracked.iter().any(nn::Tensor::is_autodiff));
    const { assert!(T + G <= MAX_INPUTS, "the kernel takes no more inputs") };
    let width = |at: usize| inputs[at].shape()[1];
    let columns = std::array::from_fn(|at| formula.columns(at % (T + G), width(at % (T + G))))
        .map(|own| (own.start, own.len()));
    let program =
        Program { steps: trace(formula), tracked: if is_tracked { T } else { 0 }, columns, is_mean };
    let values = if is_mean { empty(&inputs[0], [members]) } else { empty(&inputs[0], shape) };
    let slopes = empty(&values, [(program.tracked * cells).max(1)]);
    let [a, b, c, d] = std::array::from_fn(|at| inputs[at % inputs.len()].clone().into_tensor_arg());
    let (count, units) = along(cells, if is_mean { 1 } else { MAX_CUBES }, members);
    evaluate::launch(
        &values.client,
        count,
        units,
        a,
        b,
        c,
        d,
        values.clone().into_buffer_arg(),
        slopes.clone().into_buffer_arg(),
        cells / members,
        shape[1],
        program,
    );
    if is_tracked {
        let parts = (0..T)
            .map(|at| Part { all: width(at), first: columns[at].0, width: shape[1], is_mean })
            .collect();
        launch::tracked(
            Node { rows: shape[0], members, parts },
            tracked.each_ref().map(parent),
            slopes,
            values,
        )
    } else {
        nn::Tensor::from_primitive::<Cube>(values)
    }
}

#[derive(Debug)]
struct Node {
    rows: usize,
    members: usize,
    parts: Vec<Part>,
}

impl<const T: usize> Backward<Cube, T> for Node {
    type State = CubeTensor;

    fn backward(self, ops: Ops<CubeTensor, T>, grads: &mut Gradients, _: &mut Checkpointer) {
        let grad = into_contiguous(grads.consume::<Cube>(&ops.node));
        for (input, parent) in
            ops.parents.into_iter().enumerate().filter_map(|(at, parent)| Some((at, parent?)))
        {
            let (rows, part) = (self.rows, self.parts[input]);
            let (of_input, (count, units)) =
                (empty(&grad, [rows, part.all]), along(rows * part.all, MAX_CUBES, 1));
            let [slopes, given, own] =
                [&ops.state, &grad, &of_input].map(|own| own.clone().into_buffer_arg());
            chain::launch(&grad.client, count, units, slopes, given, own, rows, self.members, input, part);
            grads.register::<Cube>(parent.id, of_input);
        }
    }
}
