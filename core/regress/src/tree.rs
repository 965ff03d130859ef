//! A tree over binned columns.

use std::ops::Range;

use offbeat_policy::trees;

use crate::binned::{Binned, Binning, Bins};

/// The bins of a column that go right.
#[derive(Clone)]
pub enum Test {
    Above(u8),
    Among(Box<[bool; 256]>),
}

#[derive(Clone)]
pub struct Split {
    pub column: usize,
    pub test: Test,
}

/// Laid out as [`trees::Tree`] is.
#[derive(Clone)]
pub struct Tree {
    pub depth: usize,
    pub splits: Vec<Split>,
    pub leaves: Vec<f32>,
}

impl Split {
    fn passes(&self, bin: u8) -> bool {
        match &self.test {
            Test::Above(cut) => bin > *cut,
            Test::Among(right) => right[usize::from(bin)],
        }
    }

    /// Features from the `given` number on are fixed at the values in `fixed`.
    fn to_stored(&self, binning: &Binning, given: usize, fixed: &[f64]) -> trees::Split {
        let (features, threshold) = match (&binning.columns[self.column], &self.test) {
            (Bins::Number { feature, cuts, .. }, Test::Above(cut)) if usize::from(*cut) < cuts.len() => {
                (vec![*feature], cuts[usize::from(*cut)])
            }
            (Bins::Labels { features }, Test::Among(right)) => {
                (features.clone().filter(|feature| right[feature - features.start]).collect(), 0.5)
            }
            _ => (Vec::new(), 1.0),
        };
        if features.iter().all(|feature| *feature < given) {
            return trees::Split { features, threshold };
        }
        let passes = features.iter().map(|feature| fixed[feature - given] as f32).sum::<f32>() > threshold;
        trees::Split { features: Vec::new(), threshold: if passes { -1.0 } else { 1.0 } }
    }
}

/// Takes some `rows` one level down. There is a split for each of their nodes, or one for all.
pub fn descend(splits: &[Split], x: &Binned, rows: Range<usize>, nodes: &mut [u8]) {
    match splits {
        [Split { column, test: Test::Above(cut) }] => nodes
            .iter_mut()
            .zip(&x.bins[*column][rows])
            .for_each(|(node, bin)| *node = 2 * *node + u8::from(bin > cut)),
        _ => nodes.iter_mut().zip(rows).for_each(|(node, row)| {
            let split = &splits[usize::from(*node).min(splits.len() - 1)];
            *node = 2 * *node + u8::from(split.passes(x.bins[split.column][row]));
        }),
    }
}

impl Tree {
    /// Puts the leaf of each of the `rows` in `leaves`.
    pub fn find_leaves(&self, x: &Binned, rows: Range<usize>, leaves: &mut Vec<u8>) {
        leaves.clear();
        leaves.resize(rows.len(), 0);
        for level in 0..self.depth {
            let own = if self.splits.len() == self.depth {
                level..level + 1
            } else {
                (1 << level) - 1..(2 << level) - 1
            };
            descend(&self.splits[own], x, rows.clone(), leaves);
        }
    }

    pub fn to_stored(&self, binning: &Binning, given: usize, fixed: &[f64]) -> trees::Tree {
        let splits = self.splits.iter().map(|split| split.to_stored(binning, given, fixed)).collect();
        trees::Tree { splits, leaves: self.leaves.clone() }
    }
}
