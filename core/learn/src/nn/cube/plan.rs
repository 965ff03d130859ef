//! What the networks' kernels are compiled for.
//!
//! Each row has a record: the input and each layer's outputs, every one followed by a 1. If a backward pass will
//! follow, a second half of the same form holds the activation's slopes, which that pass turns into the deltas.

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
    Output,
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
    fn half(&self) -> usize {
        self.mlp.layers().map(|layer| layer.inputs + 1).sum::<usize>() + self.mlp.outputs()
    }

    pub fn stride(&self) -> usize {
        self.half() * (1 + usize::from(self.is_tracked))
    }

    fn layers(&self) -> Vec<LayerPlaces> {
        let places = self.mlp.layers().scan(0, |next, layer| {
            let values = std::mem::replace(next, *next + layer.inputs + 1);
            let (inputs, outputs, weights) = (layer.inputs, layer.outputs, layer.weights.start);
            Some(LayerPlaces { inputs, outputs, weights, values, deltas: self.half() + *next })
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
        let alone =
            stages.into_iter().map(|stage| (pass(None, vec![Stage { tiles: 1, ..stage }]), stage.tiles));
        [(pass(Some(input), Vec::new()), 1)].into_iter().chain(alone).collect()
    }

    pub fn forward_passes(&self) -> Vec<(Pass, usize)> {
        let (layers, slopes) = (self.layers(), self.stride() - self.half());
        let stage = |(at, layer): (usize, &LayerPlaces)| Stage {
            from: layer.values,
            depth: layer.inputs,
            to: layer.deltas - self.half(),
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
            to: self.half() + layer.values,
            width: layer.inputs,
            weights: layer.weights,
            steps: (1, layer.inputs),
            bias: None,
            finish: if layer.values > 0 { Finish::Slope } else { Finish::Output },
            tiles: layer.inputs.div_ceil(TILE),
        };
        let input = Input {
            to: self.stride() - width,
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
