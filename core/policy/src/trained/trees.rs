//! Regression trees as a policy stores them.

use serde::{Deserialize, Serialize};

/// No tree is deeper.
pub const MAX_DEPTH: usize = 8;

/// A row goes right if the sum of some of its features, in the user's units, is above the threshold. That is one
/// number, or the flags of some labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub features: Vec<usize>,
    pub threshold: f32,
}

/// A full binary tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// Level after level, from the left. A symmetric tree has only one for each level.
    pub splits: Vec<Split>,
    /// Leaf after leaf, a value for each of its forest's outputs.
    pub leaves: Vec<f32>,
}

/// Trees whose values add to some outputs of a network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forest {
    pub outputs: Vec<usize>,
    pub trees: Vec<Tree>,
}

/// Rows of features, one feature after another.
pub struct Features {
    rows: usize,
    values: Vec<f32>,
}

impl Features {
    pub fn new<T: Copy + Into<f64>>(obs: &[T], rows: usize) -> Self {
        let width = obs.len() / rows;
        let column = |feature| obs[feature..].iter().step_by(width).map(|value| (*value).into() as f32);
        Self { rows, values: (0..width).flat_map(column).collect() }
    }

    fn of(&self, feature: usize) -> &[f32] {
        &self.values[feature * self.rows..][..self.rows]
    }
}

impl Tree {
    pub fn depth(&self, outputs: usize) -> usize {
        (self.leaves.len() / outputs).checked_ilog2().unwrap_or(0) as usize
    }

    /// The place among its splits of the one at a `node` of a `level`, both from 0.
    pub fn split_at(&self, depth: usize, level: usize, node: usize) -> usize {
        if self.splits.len() == depth { level } else { (1 << level) - 1 + node }
    }

    fn find_leaves(&self, depth: usize, features: &Features, leaves: &mut [u32]) {
        leaves.fill(0);
        for level in 0..depth {
            if let (true, &[feature]) = (self.splits.len() == depth, &self.splits[level].features[..]) {
                let threshold = self.splits[level].threshold;
                for (leaf, value) in leaves.iter_mut().zip(features.of(feature)) {
                    *leaf = 2 * *leaf + u32::from(*value > threshold);
                }
                continue;
            }
            for (row, leaf) in leaves.iter_mut().enumerate() {
                let split = &self.splits[self.split_at(depth, level, *leaf as usize)];
                let sum: f32 = split.features.iter().map(|feature| features.of(*feature)[row]).sum();
                *leaf = 2 * *leaf + u32::from(sum > split.threshold);
            }
        }
    }
}

impl Forest {
    /// `outputs` holds those of all rows, row after row.
    pub fn add_to(&self, features: &Features, outputs: &mut [f32]) {
        let (rows, lanes) = (features.rows, self.outputs.len());
        let (mut leaves, mut sums) = (vec![0; rows], vec![0.0; rows * lanes]);
        for tree in &self.trees {
            tree.find_leaves(tree.depth(lanes), features, &mut leaves);
            for (lane, sums) in sums.chunks_exact_mut(rows).enumerate() {
                sums.iter_mut()
                    .zip(&leaves)
                    .for_each(|(sum, leaf)| *sum += tree.leaves[*leaf as usize * lanes + lane]);
            }
        }
        let width = outputs.len() / rows;
        for (sums, output) in sums.chunks_exact(rows).zip(&self.outputs) {
            outputs[*output..].iter_mut().step_by(width).zip(sums).for_each(|(value, sum)| *value += sum);
        }
    }

    /// Whether it suits a network of so many inputs and outputs.
    pub fn fits(&self, inputs: usize, outputs: usize) -> bool {
        let lanes = self.outputs.len();
        let is_whole = |tree: &Tree| {
            let depth = tree.depth(lanes);
            (1..=MAX_DEPTH).contains(&depth)
                && tree.leaves.len() == lanes << depth
                && [depth, (1 << depth) - 1].contains(&tree.splits.len())
                && tree.splits.iter().flat_map(|split| &split.features).all(|feature| *feature < inputs)
        };
        lanes > 0
            && !self.trees.is_empty()
            && self.outputs.iter().all(|output| *output < outputs)
            && self.trees.iter().all(is_whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symmetric_and_other_trees_match_a_hand_calculation() {
        let split = |features: &[usize], threshold| Split { features: features.to_vec(), threshold };
        let symmetric =
            Tree { splits: vec![split(&[0], 5.0), split(&[1, 2], 0.5)], leaves: vec![1.0, 2.0, 3.0, 4.0] };
        let splits = vec![split(&[1], 0.5), split(&[0], 9.0), split(&[], -1.0)];
        let trees = vec![symmetric, Tree { splits, leaves: vec![10.0, 20.0, 30.0, 40.0] }];
        let (forest, mut outputs) = (Forest { outputs: vec![1], trees }, [0.5; 6]);
        assert!(forest.fits(3, 2) && !forest.fits(2, 2) && !forest.fits(3, 1));
        forest.add_to(&Features::new(&[5.0, 0.0, 0.0, 10.0, 0.0, 1.0, 0.0, 1.0, 0.0], 3), &mut outputs);
        assert_eq!(outputs, [0.5, 11.5, 0.5, 24.5, 0.5, 42.5]);
    }
}
