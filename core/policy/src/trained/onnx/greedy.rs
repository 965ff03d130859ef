//! The outputs of a greedy policy in an ONNX model.

use super::graph::{Graph, int, ints};
use crate::kernel::Mlp;
use crate::space::Head;
use crate::trained::greedy::{Greedy, Moves, NARROW, Propensity, Regressor, SHARPNESS, UNTRIED};
use crate::trained::trees::Forest;

/// The tensors that networks and trees take, and the features in a row.
pub struct Batch<'a> {
    pub scaled: &'a str,
    pub features: &'a str,
    pub width: usize,
}

impl Batch<'_> {
    fn predict(&self, graph: &mut Graph, mlp: &Mlp, params: &[f32], forests: &[Forest]) -> String {
        let rows = graph.network(mlp, params, self.scaled);
        forests.iter().fold(rows, |rows, forest| {
            let more = graph.forest(forest, mlp.outputs(), self.features);
            graph.node("Add", &[&rows, &more], &[])
        })
    }

    fn regress(&self, graph: &mut Graph, model: &Regressor, outputs: usize) -> String {
        self.predict(graph, &Mlp::new(self.width, &model.hidden, outputs), &model.params, &model.forests)
    }
}

/// For each choice: the value of its best move, and the outputs for its amounts.
fn best_moves(
    graph: &mut Graph,
    moves: &Moves,
    head: Head,
    effects: &str,
    batch: &Batch,
) -> [Vec<String>; 2] {
    let (choices, width) = (head.choices.max(1), moves.width());
    let [means, spreads] = [&moves.means, &moves.spreads].map(|models| {
        let each: Vec<_> = models.iter().map(|model| batch.regress(graph, model, choices)).collect();
        graph.concat(&each)
    });
    let spreads = graph.node("Relu", &[&spreads], &[]);
    let terms = graph.floats(&[moves.count(), width], moves.terms.iter().copied());
    let sizes = graph.floats(&[moves.count(), head.amounts], moves.sizes.iter().copied());
    let narrow = graph.for_each_row(effects, vec![NARROW; head.amounts]);
    let (mut tops, mut amounts) = (Vec::new(), Vec::new());
    for choice in 0..choices {
        let curve = graph.columns(effects, (head.choices + choice * width..).take(width));
        let values = graph.node("Gemm", &[&curve, &terms], &[int("transB", 1)]);
        let best = graph.node("ArgMax", &[&values], &[int("axis", 1), int("keepdims", 0)]);
        let [mean, spread] =
            [&means, &spreads].map(|all| graph.columns(all, (choice..).step_by(choices).take(head.amounts)));
        let size = graph.node("Gather", &[&sizes, &best], &[]);
        let change = graph.node("Mul", &[&spread, &size], &[]);
        amounts.extend([graph.node("Add", &[&mean, &change], &[]), narrow.clone()]);
        tops.push(graph.node("ReduceMax", &[&values], &[ints("axes", 1)]));
    }
    [tops, amounts]
}

impl Greedy {
    pub(super) fn outputs_in(
        &self,
        graph: &mut Graph,
        mlp: &Mlp,
        params: &[f32],
        head: Head,
        batch: &Batch,
    ) -> String {
        let effects = batch.predict(graph, mlp, params, &self.forests);
        let [tops, amounts] = self
            .moves
            .as_ref()
            .map(|moves| best_moves(graph, moves, head, &effects, batch))
            .unwrap_or_default();
        if head.choices == 0 {
            return graph.concat(&amounts);
        }
        let mut values = graph.columns(&effects, 0..head.choices);
        if !tops.is_empty() {
            let tops = graph.concat(&tops);
            values = graph.node("Add", &[&values, &tops], &[]);
        }
        let mut logits = graph.by_column("Mul", &values, [SHARPNESS]);
        if let Some(Propensity { model, least }) = &self.propensity {
            let logged = batch.regress(graph, model, head.choices);
            let logged = graph.node("LogSoftmax", &[&logged], &[int("axis", 1)]);
            let is_untried = graph.by_column("Less", &logged, least.iter().copied());
            let last = graph.by_column("Mul", &logged, [SHARPNESS]);
            let last = graph.by_column("Add", &last, [UNTRIED]);
            logits = graph.node("Where", &[&is_untried, &last, &logits], &[]);
        }
        graph.concat(&[vec![logits], amounts].concat())
    }
}
