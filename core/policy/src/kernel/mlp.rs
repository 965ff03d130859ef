//! A fully connected network whose parameters lie in one flat slice.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;

use super::activation::Activation;
use super::dots::append_dots;
use super::level;
use super::matrix::Matrix;
use super::nonzeros::{LEAST_COLUMNS, Nonzeros};
use super::norm::{Normed, normalise};
use super::parallel::map;
use super::product::{Finish, Left, product};

/// The rows that go through the layers together. More would not stay in the processor's cache.
pub(super) const BLOCK_ROWS: usize = 256;
/// A long batch is cut into at most this many groups of blocks, each with a gradient of its own.
const MAX_GROUPS: usize = 16;

/// The blocks in each group. Adding up the groups' gradients costs little beside four blocks' work.
pub(super) fn group_size(blocks: usize) -> usize {
    blocks.div_ceil(1 << (blocks / 4).clamp(1, MAX_GROUPS).ilog2()).max(1)
}

/// Whether a layer has so few inputs that vectors along them would be half empty.
pub(super) fn is_narrow(inputs: usize, outputs: usize) -> bool {
    inputs < outputs.min(LEAST_COLUMNS)
}

/// The shape of a network. Each layer stores its weights as `[outputs, inputs]`, then its bias.
#[derive(Clone, Debug, PartialEq)]
pub struct Mlp {
    widths: Arc<[usize]>,
    pub activation: Activation,
    /// Whether each hidden layer's outputs are normalised. No policy's are.
    pub layer_norm: bool,
}

/// Where one layer lies in the flat parameters.
pub struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    pub weights: Range<usize>,
    pub bias: Range<usize>,
}

/// What the backward pass needs.
#[derive(Debug)]
pub struct Trace {
    /// Each layer's.
    pub(super) inputs: Vec<Matrix>,
    /// One for each hidden layer, or none.
    pub(super) norms: Vec<Normed>,
    /// Likewise, the activation's slopes.
    pub(super) slopes: Vec<Matrix>,
}

impl Trace {
    /// What the last layer took in, row after row.
    pub fn features(&self) -> Vec<f32> {
        self.inputs[self.inputs.len() - 1].to_rows()
    }
}

/// The parameters as the forward pass reads them. For a few rows, packing takes longer than the pass.
pub struct Packed {
    /// Each layer's weights with a row for each input, and its bias.
    hidden: Vec<[Matrix; 2]>,
    /// With a row for each output.
    last: Matrix,
    last_bias: Vec<f32>,
}

impl Mlp {
    /// All widths must be positive.
    pub fn new(inputs: usize, hidden: &[usize], outputs: usize) -> Self {
        Self {
            widths: [&[inputs], hidden, &[outputs]].concat().into(),
            activation: Activation::Relu,
            layer_norm: false,
        }
    }

    pub fn inputs(&self) -> usize {
        self.widths[0]
    }

    pub fn hidden(&self) -> &[usize] {
        &self.widths[1..self.widths.len() - 1]
    }

    pub fn outputs(&self) -> usize {
        self.widths[self.widths.len() - 1]
    }

    /// The number of its parameters.
    pub fn size(&self) -> usize {
        self.layers().map(|layer| (layer.inputs + 1) * layer.outputs).sum()
    }

    pub fn layers(&self) -> impl Iterator<Item = Layer> {
        self.widths.windows(2).scan(0, |next, pair| {
            let (inputs, outputs) = (pair[0], pair[1]);
            let weights = *next..*next + inputs * outputs;
            let bias = weights.end..weights.end + outputs;
            *next = bias.end;
            Some(Layer { inputs, outputs, weights, bias })
        })
    }

    /// The outputs for any number of rows. A row's output does not depend on the other rows.
    pub fn forward(&self, params: &[f32], input: &[f32]) -> Vec<f32> {
        self.pass(params, input, false).0
    }

    /// The same, and the traces that [`Mlp::backward`] needs if they are `tracked`.
    pub fn pass(&self, params: &[f32], input: &[f32], tracked: bool) -> (Vec<f32>, Vec<Trace>) {
        let packed = self.pack(params);
        let of_group = |group: &[f32]| {
            let mut traces = Vec::new();
            (self.forward_packed(&packed, group, |trace| traces.extend(tracked.then_some(trace))), traces)
        };
        let (rows, block) = (input.len() / self.inputs(), BLOCK_ROWS * self.inputs());
        let group = group_size(rows.div_ceil(BLOCK_ROWS)) * block;
        if input.len() <= group {
            return of_group(input);
        }
        let (outputs, traces): (Vec<_>, Vec<_>) =
            map(rows.saturating_mul(params.len()), input.chunks(group), of_group).into_iter().unzip();
        (outputs.concat(), traces.into_iter().flatten().collect())
    }

    /// The outputs, while `keep` gets the trace of each block of rows.
    pub fn forward_with(&self, params: &[f32], input: &[f32], keep: impl FnMut(Trace)) -> Vec<f32> {
        self.forward_packed(&self.pack(params), input, keep)
    }

    pub fn forward_packed(&self, packed: &Packed, input: &[f32], mut keep: impl FnMut(Trace)) -> Vec<f32> {
        let mut output = Vec::with_capacity(input.len() / self.inputs() * self.outputs());
        for block in input.chunks(BLOCK_ROWS * self.inputs()) {
            keep(self.block(level(), packed, block, &mut output));
        }
        output
    }

    pub fn pack(&self, params: &[f32]) -> Packed {
        self.pack_at(level(), params)
    }

    pub(super) fn pack_at(&self, level: Level, params: &[f32]) -> Packed {
        let mut layers = self.layers();
        let hidden = layers.by_ref().take(self.hidden().len()).map(|layer| {
            let weights = Matrix::transposed(level, &params[layer.weights], layer.inputs);
            [weights, Matrix::from_rows(level, &params[layer.bias], layer.outputs)]
        });
        let (hidden, last) = (hidden.collect(), layers.next().expect("a network has a last layer"));
        let weights = Matrix::from_rows(level, &params[last.weights], last.inputs);
        Packed { hidden, last: weights, last_bias: params[last.bias].to_vec() }
    }

    /// Appends the outputs for some rows.
    pub(super) fn block(&self, level: Level, packed: &Packed, input: &[f32], output: &mut Vec<f32>) -> Trace {
        let (mut inputs, mut norms, mut slopes) =
            (Vec::with_capacity(self.widths.len()), Vec::new(), Vec::new());
        let mut values = match self.hidden().first() {
            Some(&width) if is_narrow(self.inputs(), width) => Matrix::unpadded(input, self.inputs()),
            _ => Matrix::from_rows(level, input, self.inputs()),
        };
        let is_relu = self.activation == Activation::Relu;
        for [weights, bias] in &packed.hidden {
            let nonzeros = (inputs.is_empty() || is_relu && !self.layer_norm)
                .then(|| Nonzeros::if_few(level, &values, weights.columns))
                .flatten();
            let floor = if is_relu { 0.0 } else { f32::NEG_INFINITY };
            let finish = Finish { bias: Some(bias), floor, ..Finish::NOTHING };
            let mut next = product(level, Left::of(&values, nonzeros.as_ref()), weights, finish);
            slopes.extend(self.activation.apply(level, &mut next));
            if self.layer_norm {
                let normed;
                (next, normed) = normalise(level, next);
                norms.push(normed);
            }
            inputs.push(std::mem::replace(&mut values, next));
        }
        append_dots(level, [&values, &packed.last], Some(&packed.last_bias), output);
        inputs.push(values);
        Trace { inputs, norms, slopes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forward_matches_a_hand_calculation() {
        // Hidden: relu(x0 - x1), relu(2 x1 - 1). Output: 3 h0 - h1 + 0.5.
        let params = [1.0, -1.0, 0.0, 2.0, 0.0, -1.0, 3.0, -1.0, 0.5];
        let output = Mlp::new(2, &[2], 1).forward(&params, &[2.0, 1.0, 0.0, 3.0]);
        assert_eq!(output, [2.5, -4.5]);
    }

    #[test]
    fn a_rows_output_does_not_depend_on_the_other_rows() {
        let wavy =
            |count: usize| -> Vec<f32> { (0..count).map(|at| ((at * at) as f32).sin() / 4.0).collect() };
        for outputs in [1, 2, 5] {
            // The rows of zeros make the zeros worth passing over.
            let (mlp, mut input) = (Mlp::new(40, &[90, 64], outputs), wavy(40 * 300));
            input[..40 * 20].fill(0.0);
            let params = wavy(mlp.size());
            let alone: Vec<_> = input.chunks(40).flat_map(|row| mlp.forward(&params, row)).collect();
            assert_eq!(mlp.forward(&params, &input), alone);
        }
    }
}
