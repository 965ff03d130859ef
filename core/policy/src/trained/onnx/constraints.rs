//! A policy's constraints in an ONNX model.

use super::graph::Graph;
use super::{PREVIOUS, inward};
use crate::trained::Interface;
use crate::trained::constraints::ROUNDS;

impl Interface {
    /// The least and the greatest value of each amount.
    fn bounds_in(&self, graph: &mut Graph) -> [String; 2] {
        let (low, high) = self.actions.limits();
        let (low, high): (Vec<_>, Vec<_>) =
            low.iter().zip(high).map(|(low, high)| inward(*low, *high)).unzip();
        let limits = [low, high].map(|own| graph.floats(&[own.len()], own));
        if self.constraints.max_moves.is_empty() {
            return limits;
        }
        let places =
            self.actions.columns().enumerate().filter(|(_, is_code)| !is_code).map(|(place, _)| place);
        let previous = graph.columns(PREVIOUS, places);
        let is_unknown = graph.node("IsNaN", &[&previous], &[]);
        [("Sub", &limits[0]), ("Add", &limits[1])].map(|(operator, otherwise)| {
            let sizes =
                self.constraints.max_moves.iter().map(|size| size.map_or(f32::INFINITY, |size| size as f32));
            let moved = graph.by_column(operator, &previous, sizes);
            let known = graph.node("Where", &[&is_unknown, otherwise, &moved], &[]);
            graph.clip(&known, &limits)
        })
    }

    /// Brings rows of `amounts` in the user's units within the bounds and the guards.
    pub(super) fn constrain_in(&self, graph: &mut Graph, features: &str, amounts: &str) -> String {
        let (bounds, scaler) = (self.bounds_in(graph), &self.action_scaler);
        let (mut rows, mut guards) = (graph.clip(amounts, &bounds), Vec::new());
        for guard in &self.constraints.guards {
            let (scaled, weights) = (
                self.scale_in(graph, features),
                graph.floats(&[guard.features.len(), 1], guard.features.clone()),
            );
            let sum = graph.node("MatMul", &[&scaled, &weights], &[]);
            let each =
                || guard.amounts.iter().zip(&scaler.spread).map(|(weight, spread)| (*weight, *spread as f32));
            let slopes = each().map(|(weight, spread)| if spread > 0.0 { weight / spread } else { 0.0 });
            guards.push([
                graph.by_column("Add", &sum, [guard.constant]),
                graph.floats(&[guard.amounts.len(), 1], slopes),
                graph.floats(&[1, guard.amounts.len()], each().map(|(weight, spread)| weight * spread)),
            ]);
        }
        for [rest, slopes, direction] in std::iter::repeat_n(&guards, ROUNDS).flatten() {
            let centred = graph.by_column("Sub", &rows, scaler.centre.iter().map(|centre| *centre as f32));
            let own = graph.node("MatMul", &[&centred, slopes], &[]);
            let excess = graph.node("Add", &[&own, rest], &[]);
            let excess = graph.node("Relu", &[&excess], &[]);
            let step = graph.node("MatMul", &[&excess, direction], &[]);
            let moved = graph.node("Sub", &[&rows, &step], &[]);
            rows = graph.clip(&moved, &bounds);
        }
        rows
    }
}
