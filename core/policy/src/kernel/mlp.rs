//! A fully connected network whose parameters lie in one flat slice.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;

use super::activation::Activation;
use super::norm::{Normed, normalise};
use super::parallel::map;
use super::planes::Planes;
use super::product::{Finish, Weights, product};

/// The rows that go through the layers together. More would not stay in the processor's cache.
pub(super) const BLOCK_ROWS: usize = 256;
/// A long batch is cut into at most this many groups of blocks, each with a gradient of its own.
const MAX_GROUPS: usize = 16;

/// The blocks in each group. Adding up the groups' gradients costs little beside four blocks' work.
pub(super) fn group_size(blocks: usize) -> usize {
    blocks.div_ceil(1 << (blocks / 4).clamp(1, MAX_GROUPS).ilog2()).max(1)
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

/// The input and every layer's output, as the backward pass needs them.
#[derive(Debug)]
pub struct Trace {
    pub(super) planes: Vec<Planes>,
    /// One for each hidden layer, or none.
    pub(super) norms: Vec<Normed>,
    /// Likewise, the activation's slopes.
    pub(super) slopes: Vec<Planes>,
}

impl Trace {
    /// Appends the network's output, row after row.
    pub fn append_to(&self, output: &mut Vec<f32>) {
        self.planes[self.planes.len() - 1].append_to(output);
    }

    /// What the last layer took in, row after row.
    pub fn features(&self) -> Vec<f32> {
        self.planes[self.planes.len() - 2].to_rows()
    }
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
        let of_group = |group: &[f32]| {
            let mut traces = Vec::new();
            (self.forward_with(params, group, |trace| traces.extend(tracked.then_some(trace))), traces)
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
    pub fn forward_with(&self, params: &[f32], input: &[f32], mut keep: impl FnMut(Trace)) -> Vec<f32> {
        let mut output = Vec::with_capacity(input.len() / self.inputs() * self.outputs());
        for block in input.chunks(BLOCK_ROWS * self.inputs()) {
            let trace = self.trace_at(Level::new(), params, block);
            trace.append_to(&mut output);
            keep(trace);
        }
        output
    }

    pub(super) fn trace_at(&self, level: Level, params: &[f32], input: &[f32]) -> Trace {
        let (mut planes, mut norms, mut slopes) =
            (Vec::with_capacity(self.widths.len()), Vec::new(), Vec::new());
        planes.push(Planes::from_rows(input, self.inputs()));
        for (index, layer) in self.layers().enumerate() {
            let weights =
                Weights { values: &params[layer.weights], output_step: layer.inputs, input_step: 1 };
            let is_hidden = index < self.hidden().len();
            let floor =
                if is_hidden && self.activation == Activation::Relu { 0.0 } else { f32::NEG_INFINITY };
            let finish = Finish { bias: Some(&params[layer.bias]), floor, ..Finish::NOTHING };
            let mut output = product(level, weights, &planes[index], layer.outputs, finish);
            if is_hidden {
                slopes.extend(self.activation.apply(level, &mut output));
            }
            if self.layer_norm && is_hidden {
                let normed;
                (output, normed) = normalise(level, output);
                norms.push(normed);
            }
            planes.push(output);
        }
        Trace { planes, norms, slopes }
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
}
