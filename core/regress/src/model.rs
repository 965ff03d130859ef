//! A fitted model: a sum of a constant, linear terms, networks and trees.

use std::collections::BTreeMap;
use std::ops::Range;

use offbeat_policy::greedy::Regressor;
use offbeat_policy::kernel::Mlp;
use offbeat_policy::random::Random;
use offbeat_policy::trees;

use crate::binned::{Binned, Binning, Bins};
use crate::tree::Tree;

#[derive(Clone)]
pub struct Forest {
    pub outputs: Vec<usize>,
    pub trees: Vec<Tree>,
}

/// A network on the scaled features of some columns.
#[derive(Clone)]
pub struct Member {
    pub columns: Vec<usize>,
    pub mlp: Mlp,
    pub params: Vec<f32>,
}

#[derive(Clone, Default)]
pub struct Model {
    pub(crate) bias: Vec<f32>,
    /// By column, output after output: the slope of a number, or the value of each label.
    pub(crate) terms: BTreeMap<usize, Vec<f32>>,
    /// All are of one shape. A model that has any has no linear terms.
    pub(crate) networks: Vec<Member>,
    pub(crate) forests: Vec<Forest>,
}

impl Model {
    pub fn constant(bias: Vec<f32>) -> Self {
        Self { bias, ..Self::default() }
    }

    pub fn is_constant(&self) -> bool {
        self.terms.is_empty() && self.networks.is_empty() && self.forests.is_empty()
    }

    /// The mean of one or more. If any is a network, its other parts count only with their constants and trees.
    pub fn mean(models: impl IntoIterator<Item = Self>) -> Self {
        let models: Vec<_> = models.into_iter().collect();
        let (share, mut all) = (1.0 / models.len() as f32, Self::default());
        let add = |sums: &mut Vec<f32>, values: &[f32]| {
            sums.resize(values.len(), 0.0);
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += share * value);
        };
        for Self { bias, terms, mut networks, forests } in models {
            add(&mut all.bias, &bias);
            terms.iter().for_each(|(column, values)| add(all.terms.entry(*column).or_default(), values));
            for Member { mlp, params, .. } in &mut networks {
                let last = mlp.layers().last().map_or(0, |layer| layer.weights.start);
                params[last..].iter_mut().for_each(|param| *param *= share);
            }
            all.networks.extend(networks);
            for mut forest in forests {
                forest.trees.iter_mut().flat_map(|tree| &mut tree.leaves).for_each(|leaf| *leaf *= share);
                match all.forests.iter_mut().find(|own| own.outputs == forest.outputs) {
                    Some(own) => own.trees.extend(forest.trees),
                    None => all.forests.push(forest),
                }
            }
        }
        all
    }

    /// This plus `factor` times another, of which neither is a network.
    #[must_use]
    pub fn plus(&self, factor: f32, other: &Self) -> Self {
        let times = |model: &Self, factor: f32| {
            let mut own = model.clone();
            let leaves =
                own.forests.iter_mut().flat_map(|forest| &mut forest.trees).flat_map(|tree| &mut tree.leaves);
            own.bias
                .iter_mut()
                .chain(own.terms.values_mut().flatten())
                .chain(leaves)
                .for_each(|value| *value *= factor);
            own
        };
        Self::mean([times(self, 2.0), times(other, 2.0 * factor)])
    }

    /// A linear model of some `columns`, whose weights are standard normal draws.
    pub fn random(outputs: usize, binning: &Binning, columns: &[usize], random: &mut Random) -> Self {
        let terms = |&column: &usize| {
            let each = match &binning.columns[column] {
                Bins::Number { .. } => 1,
                labels => labels.count(),
            };
            (column, (0..outputs * each).map(|_| random.normal() as f32).collect())
        };
        Self { terms: columns.iter().map(terms).collect(), ..Self::constant(vec![0.0; outputs]) }
    }

    /// The outputs, row after row.
    pub fn predict(&self, x: &Binned, rows: Range<usize>) -> Vec<f32> {
        let (count, width) = (rows.len(), self.bias.len());
        if self.is_constant() || count == 0 {
            return self.bias.repeat(count);
        }
        // Output after output, so that vectors run along the rows.
        let mut sums: Vec<_> = self.bias.iter().flat_map(|bias| std::iter::repeat_n(*bias, count)).collect();
        for (&column, weights) in &self.terms {
            let (bins, each) = (&x.bins[column][rows.clone()], weights.chunks_exact(weights.len() / width));
            let values: Vec<_> = match &x.binning.columns[column] {
                Bins::Number { means, .. } => bins.iter().map(|bin| means[usize::from(*bin)]).collect(),
                Bins::Labels { .. } => Vec::new(),
            };
            for (sums, weights) in sums.chunks_exact_mut(count).zip(each) {
                match *weights {
                    [slope] => sums.iter_mut().zip(&values).for_each(|(sum, value)| *sum += slope * value),
                    _ => sums.iter_mut().zip(bins).for_each(|(sum, bin)| *sum += weights[usize::from(*bin)]),
                }
            }
        }
        let (mut leaves, mut values) = (Vec::new(), [0.0; 256]);
        for Forest { outputs, trees } in &self.forests {
            for tree in trees {
                tree.find_leaves(x, rows.clone(), &mut leaves);
                for (lane, output) in outputs.iter().enumerate() {
                    values
                        .iter_mut()
                        .zip(tree.leaves[lane..].iter().step_by(outputs.len()))
                        .for_each(|(to, from)| *to = *from);
                    let own = sums[output * count..].iter_mut().zip(&leaves);
                    own.for_each(|(sum, leaf)| *sum += values[usize::from(*leaf)]);
                }
            }
        }
        let mut outputs = Vec::with_capacity(sums.len());
        (0..count).for_each(|row| outputs.extend((0..width).map(|output| sums[output * count + row])));
        if let Some(Member { columns, .. }) = self.networks.first() {
            let mut scaled = Vec::new();
            rows.for_each(|row| x.extend_scaled(row, columns, &mut scaled));
            for Member { mlp, params, .. } in &self.networks {
                outputs.iter_mut().zip(mlp.forward(params, &scaled)).for_each(|(sum, value)| *sum += value);
            }
        }
        outputs
    }

    /// Its linear terms as one layer on all features.
    fn linear_layer(&self, Binning { columns, scaler }: &Binning) -> (Vec<f32>, Vec<f32>) {
        let (inputs, mut bias) = (scaler.width(), self.bias.clone());
        let mut weights = vec![0.0; inputs * bias.len()];
        for (&column, values) in &self.terms {
            for (output, values) in values.chunks_exact(values.len() / self.bias.len()).enumerate() {
                let (own, features) = (&mut weights[output * inputs..], columns[column].features());
                let [labels @ .., _, none] = values else {
                    own[features.start] = values[0];
                    continue;
                };
                bias[output] += none;
                for (feature, value) in features.zip(&values[..=labels.len()]) {
                    let [off, on] = [0.0, 1.0].map(|flag| scaler.scale(feature, flag));
                    own[feature] = if on > off { (value - none) / (on - off) } else { 0.0 };
                    bias[output] -= own[feature] * off;
                }
            }
        }
        (weights, bias)
    }

    /// Its networks side by side as one on all features: the weights and the bias of each layer.
    fn joined_layers(&self, first: &Member, binning: &Binning) -> Vec<(Vec<f32>, Vec<f32>)> {
        let features: Vec<_> =
            first.columns.iter().flat_map(|column| binning.columns[*column].features()).collect();
        let (members, last) = (self.networks.len(), first.mlp.hidden().len());
        let join = |(index, layer): (usize, offbeat_policy::kernel::Layer)| {
            let inputs = if index == 0 { binning.scaler.width() } else { members * layer.inputs };
            let mut bias = if index == last { self.bias.clone() } else { vec![0.0; members * layer.outputs] };
            let mut weights = vec![0.0; inputs * bias.len()];
            for (member, Member { params, .. }) in self.networks.iter().enumerate() {
                for (output, row) in params[layer.weights.clone()].chunks_exact(layer.inputs).enumerate() {
                    let joined = if index == last { output } else { member * layer.outputs + output };
                    bias[joined] += params[layer.bias.start + output];
                    for (input, weight) in row.iter().enumerate() {
                        weights[joined * inputs
                            + if index == 0 { features[input] } else { member * layer.inputs + input }] +=
                            weight;
                    }
                }
            }
            (weights, bias)
        };
        first.mlp.layers().enumerate().map(join).collect()
    }

    /// As a policy stores it that is `given` only the first features. Those after them have the values `fixed`, and
    /// any after those are not used.
    pub fn to_regressor(&self, binning: &Binning, given: usize, fixed: &[f64]) -> Regressor {
        let mut layers = match self.networks.first() {
            Some(first) => self.joined_layers(first, binning),
            None => vec![self.linear_layer(binning)],
        };
        let (weights, bias) = &mut layers[0];
        let rows = weights.chunks_exact(binning.scaler.width());
        for (row, bias) in rows.clone().zip(bias) {
            *bias += (given..)
                .zip(fixed)
                .map(|(feature, value)| row[feature] * binning.scaler.scale(feature, *value))
                .sum::<f32>();
        }
        *weights = rows.flat_map(|row| &row[..given]).copied().collect();
        let stored = |Forest { outputs, trees }: &Forest| trees::Forest {
            outputs: outputs.clone(),
            trees: trees.iter().map(|tree| tree.to_stored(binning, given, fixed)).collect(),
        };
        Regressor {
            hidden: layers[..layers.len() - 1].iter().map(|(_, bias)| bias.len()).collect(),
            params: layers.into_iter().flat_map(|(weights, bias)| weights.into_iter().chain(bias)).collect(),
            forests: self.forests.iter().map(stored).collect(),
        }
    }
}
