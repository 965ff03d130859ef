//! Networks and trees in an ONNX model.

use super::graph::{Graph, INT64, int};
use crate::kernel::{Activation, Mlp};
use crate::trained::trees::{Forest, Split};

impl Graph {
    pub fn network(&mut self, mlp: &Mlp, params: &[f32], scaled: &str) -> String {
        let mut rows = scaled.to_owned();
        for (index, layer) in mlp.layers().enumerate() {
            let weights = self.floats(&[layer.outputs, layer.inputs], params[layer.weights].iter().copied());
            let bias = self.floats(&[layer.outputs], params[layer.bias].iter().copied());
            rows = self.node("Gemm", &[&rows, &weights, &bias], &[int("transB", 1)]);
            rows = match mlp.activation {
                _ if index == mlp.hidden().len() => rows,
                Activation::Relu => self.node("Relu", &[&rows], &[]),
                Activation::Tanh => self.node("Tanh", &[&rows], &[]),
                Activation::Elu => self.node("Elu", &[&rows], &[]),
                Activation::Silu => {
                    let open = self.node("Sigmoid", &[&rows], &[]);
                    self.node("Mul", &[&rows, &open], &[])
                }
            };
        }
        rows
    }

    /// For each row and split: 1 if the row goes right, and else 0.
    fn sides(&mut self, splits: &[&Split], features: &str) -> String {
        let mut used: Vec<_> = splits.iter().flat_map(|split| &split.features).copied().chain([0]).collect();
        used.sort_unstable();
        used.dedup();
        // Infinity times 0 would be NaN.
        let rows = self.columns(features, used.iter().copied());
        let rows = self.by_column("Min", &rows, [f32::MAX]);
        let rows = self.by_column("Max", &rows, [f32::MIN]);
        let counts = |feature| splits.iter().map(move |split| f32::from(split.features.contains(feature)));
        let counts = self.floats(&[used.len(), splits.len()], used.iter().flat_map(counts));
        let sums = self.node("MatMul", &[&rows, &counts], &[]);
        let sides = self.by_column("Greater", &sums, splits.iter().map(|split| split.threshold));
        self.node("Cast", &[&sides], &[int("to", INT64)])
    }

    /// What a forest adds to each of so many `outputs`. All its trees are walked at once, level by level.
    pub fn forest(&mut self, forest: &Forest, outputs: usize, features: &str) -> String {
        let (trees, lanes) = (&forest.trees, forest.outputs.len());
        let deepest = trees.iter().map(|tree| tree.depth(lanes)).max().unwrap_or(0);
        // A shallower tree goes on to the left, by a first split that no row passes.
        let left = Split { features: Vec::new(), threshold: 1.0 };
        let splits: Vec<_> = [&left].into_iter().chain(trees.iter().flat_map(|tree| &tree.splits)).collect();
        let sides = self.sides(&splits, features);
        // The nodes of a level are numbered tree after tree.
        let (first, numbers) =
            (self.columns(&sides, [0]), self.integers(&[trees.len()], 0..trees.len() as i64));
        let mut nodes = self.node("Add", &[&first, &numbers], &[]);
        for level in 0..deepest {
            let (mut places, mut start) = (Vec::new(), 1);
            for tree in trees {
                let depth = tree.depth(lanes);
                let place =
                    |node| if level < depth { (start + tree.split_at(depth, level, node)) as i64 } else { 0 };
                places.extend((0..1 << level).map(place));
                start += tree.splits.len();
            }
            let places = self.integers(&[places.len()], places);
            let places = self.node("Gather", &[&places, &nodes], &[]);
            let taken = self.node("GatherElements", &[&sides, &places], &[int("axis", 1)]);
            let doubled = self.node("Add", &[&nodes, &nodes], &[]);
            nodes = self.node("Add", &[&doubled, &taken], &[]);
        }
        let leaves = trees.iter().flat_map(|tree| {
            let copies = 1 << (deepest - tree.depth(lanes));
            tree.leaves.chunks_exact(lanes).flat_map(move |leaf| leaf.repeat(copies))
        });
        let leaves = self.floats(&[trees.len() << deepest, lanes], leaves);
        let (values, axis) = (self.node("Gather", &[&leaves, &nodes], &[]), self.integers(&[1], [1]));
        let sums = self.node("ReduceSum", &[&values, &axis], &[int("keepdims", 0)]);
        let targets =
            forest.outputs.iter().flat_map(|own| (0..outputs).map(move |output| f32::from(output == *own)));
        let targets = self.floats(&[lanes, outputs], targets);
        self.node("MatMul", &[&sums, &targets], &[])
    }

    /// The same `values` for each of the `rows`, which may have no columns.
    pub fn for_each_row(&mut self, rows: &str, values: Vec<f32>) -> String {
        let (shape, first) = (self.node("Shape", &[rows], &[]), self.integers(&[1], [0]));
        let (count, width) =
            (self.node("Gather", &[&shape, &first], &[]), self.integers(&[1], [values.len() as i64]));
        let (shape, values) =
            (self.node("Concat", &[&count, &width], &[int("axis", 0)]), self.floats(&[values.len()], values));
        self.node("Expand", &[&values, &shape], &[])
    }
}
