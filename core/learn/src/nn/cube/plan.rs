//! What the networks' kernels are compiled for.
//!
//! Each row has a record: the input and each layer's outputs, every one followed by a 1. If a backward pass will
//! follow, a second part of the same form holds the activation's slopes, which that pass turns into the deltas.
//! With layer norm the slopes include its factor, and a third part holds the gradients of the normalised outputs.

use offbeat_policy::kernel::{Activation, Mlp};

pub const TILE: usize = 32;
/// Up to this width one launch goes through all layers. A wider layer is launched alone, with a cube for each tile.
const NARROW: usize = 256;

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Finish {
    /// With the distance to the slopes, or 0 if none are kept.
    Activate(Activation, usize),
    /// Multiplies the slope that is there.
    Slope,
    /// Only stores the sum.
    Keep,
    Output,
}

/// The normalisation of `width` outputs of a layer, which are at `values` in a record.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Norm {
    pub values: usize,
    pub width: usize,
    /// The distance to the slopes, or 0 if none are kept.
    pub slopes: usize,
    pub is_backward: bool,
}

/// One product of a part of the records with a layer's weights.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Stage {
    /// Where in a record `depth` numbers are read, and `width` written.
    pub from: usize,
    pub depth: usize,
    pub to: usize,
    pub width: usize,
    /// Where the weights begin, and their steps along the width and the depth.
    pub weights: usize,
    pub steps: (usize, usize),
    pub bias: Option<usize>,
    pub finish: Finish,
    /// Those of the width that one cube computes.
    pub tiles: usize,
    /// What follows once whole rows are there.
    pub norm: Option<Norm>,
}

/// Copies `width` numbers into each record: `front_width` from one matrix, and the rest from another.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Input {
    pub to: usize,
    pub width: usize,
    pub front_width: usize,
    pub front_stride: usize,
    /// The columns of the front matrix from one network's to the next's.
    pub network_step: usize,
    pub back_stride: usize,
    /// The places that are set to 1.
    pub ones: Vec<usize>,
}

/// One launch.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Pass {
    /// The length of a record.
    pub stride: usize,
    /// The networks of one member, and the parameters of each.
    pub count: usize,
    pub size: usize,
    pub input: Option<Input>,
    pub stages: Vec<Stage>,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct LayerPlaces {
    pub inputs: usize,
    pub outputs: usize,
    pub weights: usize,
    /// Where a record has its inputs, and its outputs' deltas.
    pub values: usize,
    pub deltas: usize,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Gradients {
    pub stride: usize,
    pub count: usize,
    pub size: usize,
    /// The tiles of rows.
    pub slabs: usize,
    pub layers: Vec<LayerPlaces>,
}

/// One or two networks of one shape. They take `obs_width` observations, and then the first of `action_width` actions.
#[derive(Clone, Debug)]
pub struct Networks {
    pub mlp: Mlp,
    pub count: usize,
    /// Those of a stack, each with so many networks.
    pub members: usize,
    pub obs_width: usize,
    pub action_width: usize,
    pub is_tracked: bool,
}

impl Networks {
    fn part(&self) -> usize {
        self.mlp.layers().map(|layer| layer.inputs + 1).sum::<usize>() + self.mlp.outputs()
    }

    pub fn stride(&self) -> usize {
        self.part() * if self.is_tracked { 2 + usize::from(self.mlp.layer_norm) } else { 1 }
    }

    fn slopes(&self) -> usize {
        if self.is_tracked { self.part() } else { 0 }
    }

    fn norm(&self, values: usize, width: usize, is_backward: bool) -> Option<Norm> {
        self.mlp.layer_norm.then_some(Norm { values, width, slopes: self.slopes(), is_backward })
    }

    fn layers(&self) -> Vec<LayerPlaces> {
        let places = self.mlp.layers().scan(0, |next, layer| {
            let values = std::mem::replace(next, *next + layer.inputs + 1);
            let (inputs, outputs, weights) = (layer.inputs, layer.outputs, layer.weights.start);
            Some(LayerPlaces { inputs, outputs, weights, values, deltas: self.part() + *next })
        });
        places.collect()
    }

    /// Each launch with its cubes along the width.
    fn passes(&self, input: Input, stages: Vec<Stage>) -> Vec<(Pass, usize)> {
        let pass = |input, stages| Pass {
            stride: self.stride(),
            count: self.count,
            size: self.mlp.size(),
            input,
            stages,
        };
        if self.mlp.hidden().iter().all(|width| *width <= NARROW) {
            return vec![(pass(Some(input), stages), 1)];
        }
        let alone = stages.into_iter().flat_map(|stage| {
            let norm = stage.norm.map(|_| (pass(None, vec![Stage { tiles: 0, ..stage }]), 1));
            [(pass(None, vec![Stage { tiles: 1, norm: None, ..stage }]), stage.tiles)].into_iter().chain(norm)
        });
        [(pass(Some(input), Vec::new()), 1)].into_iter().chain(alone).collect()
    }

    pub fn forward_passes(&self) -> Vec<(Pass, usize)> {
        let (layers, slopes) = (self.layers(), self.slopes());
        let stage = |(at, layer): (usize, &LayerPlaces)| Stage {
            from: layer.values,
            depth: layer.inputs,
            to: layer.deltas - self.part(),
            width: layer.outputs,
            weights: layer.weights,
            steps: (layer.inputs, 1),
            bias: Some(layer.weights + layer.inputs * layer.outputs),
            finish: if at + 1 < layers.len() {
                Finish::Activate(self.mlp.activation, slopes)
            } else {
                Finish::Output
            },
            tiles: layer.outputs.div_ceil(TILE),
            norm: self
                .norm(layer.deltas - self.part(), layer.outputs, false)
                .filter(|_| at + 1 < layers.len()),
        };
        let input = Input {
            to: 0,
            width: self.mlp.inputs(),
            front_width: self.obs_width,
            front_stride: self.obs_width,
            network_step: 0,
            back_stride: self.action_width,
            ones: layers.iter().map(|layer| layer.values + layer.inputs).collect(),
        };
        self.passes(input, layers.iter().enumerate().map(stage).collect())
    }

    /// Its outputs are the gradient of the input, if it goes `to_input`.
    pub fn backward_passes(&self, to_input: bool) -> Vec<(Pass, usize)> {
        let (layers, width) = (self.layers(), self.mlp.outputs());
        let stage = |layer: &LayerPlaces| Stage {
            from: layer.deltas,
            depth: layer.outputs,
            to: self.stride() - self.part() + layer.values,
            width: layer.inputs,
            weights: layer.weights,
            steps: (1, layer.inputs),
            bias: None,
            finish: match layer.values {
                0 => Finish::Output,
                _ if self.mlp.layer_norm => Finish::Keep,
                _ => Finish::Slope,
            },
            tiles: layer.inputs.div_ceil(TILE),
            norm: self.norm(layer.values, layer.inputs, true).filter(|_| layer.values > 0),
        };
        let input = Input {
            to: 2 * self.part() - width,
            width,
            front_width: width,
            front_stride: self.count * width,
            network_step: width,
            back_stride: 0,
            ones: Vec::new(),
        };
        self.passes(input, layers[usize::from(!to_input)..].iter().rev().map(stage).collect())
    }

    pub fn gradients(&self, rows: usize) -> Gradients {
        Gradients {
            stride: self.stride(),
            count: self.count,
            size: self.mlp.size(),
            slabs: rows.div_ceil(TILE),
            layers: self.layers(),
        }
    }
}
