//! A policy as an ONNX model that does all that [`TrainedPolicy::act`] does, in single precision.

mod constraints;
mod features;
mod graph;
mod greedy;
mod networks;

use graph::{FLOAT, Graph, INT64, int, ints, port};
use serde_json::json;

use super::scaler::LIMIT;
use super::{FORBIDDEN, Interface, TrainedPolicy};
use crate::space::ActionSpace;

const INPUT: &str = "obs";
const PREVIOUS: &str = "previous";
const OUTPUT: &str = "action";

/// The nearest limits in single precision that lie within `low` and `high`, if there are any.
fn inward(low: f64, high: f64) -> (f32, f32) {
    let (near_low, near_high) = (low as f32, high as f32);
    let least = if f64::from(near_low) < low { near_low.next_up() } else { near_low };
    let most = if f64::from(near_high) > high { near_high.next_down() } else { near_high };
    if least <= most { (least, most) } else { (near_low, near_high) }
}

impl Interface {
    fn scale_in(&self, graph: &mut Graph, features: &str) -> String {
        let (centres, spreads) = (self.obs_scaler.centre.iter(), self.obs_scaler.spread.iter());
        let blanks = graph.node("IsNaN", &[features], &[]);
        let rows = graph.refuse(features, &blanks, "refused_because_an_observation_is_NaN");
        // A centre is taken off in two parts, since one f32 is too coarse for a sensor such as 1,200,000 ± 5.
        let rows = graph.by_column("Sub", &rows, centres.clone().map(|centre| *centre as f32));
        let rows =
            graph.by_column("Sub", &rows, centres.map(|centre| (centre - f64::from(*centre as f32)) as f32));
        let divisors = spreads.clone().map(|spread| (*spread as f32).max(f32::MIN_POSITIVE));
        let rows = graph.by_column("Div", &rows, divisors);
        let limits = spreads.map(|spread| if *spread > 0.0 { LIMIT as f32 } else { 0.0 });
        let rows = graph.by_column("Min", &rows, limits.clone());
        graph.by_column("Max", &rows, limits.map(|limit| -limit))
    }

    /// For each choice, the number of the option that each row takes.
    fn choose_in(&self, graph: &mut Graph, features: &str, outputs: &str) -> Vec<String> {
        let mut flags = vec![Vec::new(); self.actions.outputs()];
        for (code, column) in &self.allowed {
            self.actions.logits_of(*code).for_each(|logit| flags[logit].push(*column));
        }
        let choose = |logits: std::ops::Range<usize>| {
            let (flags, mut rows) = (&flags[logits.clone()], graph.columns(outputs, logits));
            if let Some(most @ 1..) = flags.iter().map(Vec::len).max() {
                let forbidden = graph.floats(&[1], [FORBIDDEN]);
                for at in 0..most {
                    let given =
                        graph.columns(features, flags.iter().map(|own| own.get(at).copied().unwrap_or(0)));
                    // Nothing is less than minus infinity, so an output without a flag is never ruled out.
                    let least = flags.iter().map(|own| if at < own.len() { 0.5 } else { f32::NEG_INFINITY });
                    let unset = graph.by_column("Less", &given, least);
                    rows = graph.node("Where", &[&unset, &forbidden, &rows], &[]);
                }
                let best = graph.node("ReduceMax", &[&rows], &[ints("axes", 1)]);
                let none = graph.node("Equal", &[&best, &forbidden], &[]);
                rows = graph.refuse(&rows, &none, "refused_because_no_choice_is_allowed");
            }
            graph.node("ArgMax", &[&rows], &[int("axis", 1), int("keepdims", 0)])
        };
        self.actions.logits().map(choose).collect()
    }

    fn amounts_in(&self, graph: &mut Graph, [features, outputs]: [&str; 2], choices: &[String]) -> String {
        let head = self.actions.head();
        let means = |choice| self.actions.amounts_of(&[choice]).take(head.amounts);
        let mut rows = if matches!(self.actions, ActionSpace::Mixed { .. }) {
            let all = (0..head.choices).flat_map(means).map(|column| column as i64);
            let all = graph.integers(&[head.choices, head.amounts], all);
            let own = graph.node("Gather", &[&all, &choices[0]], &[]);
            graph.node("GatherElements", &[outputs, &own], &[int("axis", 1)])
        } else {
            graph.columns(outputs, means(0))
        };
        if self.squashed {
            rows = graph.node("Tanh", &[&rows], &[]);
        }
        rows = graph.by_column("Mul", &rows, self.action_scaler.spread.iter().map(|spread| *spread as f32));
        rows = graph.by_column("Add", &rows, self.action_scaler.centre.iter().map(|centre| *centre as f32));
        if !self.whole.is_empty() {
            let marks = graph.floats(&[head.amounts], self.whole.iter().map(|whole| f32::from(*whole)));
            let is_whole = graph.by_column("Greater", &marks, [0.0]);
            let rounded = graph.node("Round", &[&rows], &[]);
            rows = graph.node("Where", &[&is_whole, &rounded, &rows], &[]);
        }
        self.constrain_in(graph, features, &rows)
    }

    /// Whether the action's number `index` is one of a few fixed amounts, which the graph gives as they were logged.
    fn is_listed(&self, index: usize) -> bool {
        self.labels.actions.get(index).is_some_and(|column| column.numeric && !column.labels.is_empty())
    }

    /// The action's numbers, in a row.
    /// `tensors` are the features and the network's outputs.
    fn numbers_in(&self, graph: &mut Graph, tensors: [&str; 2], choices: &[String]) -> String {
        let (mut order, amounts): (Vec<_>, Vec<_>) =
            self.actions.columns().enumerate().partition(|(_, is_code)| *is_code);
        let mut parts = Vec::new();
        let is_factored = matches!(self.actions, ActionSpace::Factored { .. });
        for (at, (&(index, _), codes)) in order.iter().zip(self.actions.code_tables()).enumerate() {
            let choice = if is_factored { at } else { 0 };
            let amount =
                |code| self.labels.label(index, code as f64).filter(|_| self.is_listed(index))?.parse().ok();
            let table = graph
                .floats(&[codes.len(), 1], codes.iter().map(|&code| amount(code).unwrap_or(code as f32)));
            parts.push(graph.node("Gather", &[&table, &choices[choice]], &[]));
        }
        parts.extend((!amounts.is_empty()).then(|| self.amounts_in(graph, tensors, choices)));
        let rows = graph.concat(&parts);
        order.extend(amounts);
        let mut places: Vec<_> = (0..order.len()).collect();
        places.sort_by_key(|place| order[*place].0);
        graph.columns(&rows, places)
    }
}

impl TrainedPolicy {
    fn outputs_in(&self, graph: &mut Graph, features: &str) -> String {
        let width @ 1.. = self.mlp.inputs() else {
            return graph.for_each_row(features, self.outputs::<f64>(&[]));
        };
        let scaled = &self.interface.scale_in(graph, features);
        let (head, batch) = (self.action_space().head(), greedy::Batch { scaled, features, width });
        match &self.greedy {
            Some(greedy) => greedy.outputs_in(graph, &self.mlp, &self.params, head, &batch),
            None => graph.network(&self.mlp, &self.params, scaled),
        }
    }

    fn metadata(&self) -> Vec<(&'static str, String)> {
        let (interface, width) = (&self.interface, self.action_space().columns().count());
        let labels = |index: usize| {
            let own = interface.labels.actions.get(index).map(|column| &column.labels);
            own.filter(|labels| !labels.is_empty() && !interface.is_listed(index))
        };
        let names: Vec<_> =
            (0..width).map(|index| interface.labels.action_name(OUTPUT, index, width)).collect();
        let allowed: Vec<_> =
            interface.allowed.iter().map(|(_, column)| &interface.obs_names[*column]).collect();
        let entries = [
            ("obs_names", json!(self.obs_names())),
            ("allowed", json!(allowed)),
            ("earlier", json!(interface.earlier)),
            ("action_names", json!(names)),
            ("action_labels", json!((0..width).map(labels).collect::<Vec<_>>())),
            ("algo", json!(self.origin.algo)),
            ("verdict", json!(self.origin.verdict)),
            ("caution", json!(self.caution())),
        ];
        interface
            .describe_input()
            .into_iter()
            .chain(entries)
            .map(|(key, value)| (key, value.to_string()))
            .collect()
    }

    /// The contents of an `.onnx` file.
    #[doc(hidden)]
    pub fn to_onnx(&self) -> Vec<u8> {
        let (interface, mut graph) = (&self.interface, Graph::default());
        let (features, kind) = interface.features_in(&mut graph);
        let outputs = self.outputs_in(&mut graph, &features);
        let choices = interface.choose_in(&mut graph, &features, &outputs);
        let output = match &interface.actions {
            ActionSpace::Discrete { codes } if !interface.is_listed(0) => {
                let codes = graph.integers(&[codes.len()], codes.iter().copied());
                graph.named(OUTPUT, "Gather", &[&codes, &choices[0]], &[]);
                port(OUTPUT, INT64, None)
            }
            ActionSpace::Discrete { .. } => {
                let (rows, axis) = (
                    interface.numbers_in(&mut graph, [&features, &outputs], &choices),
                    graph.integers(&[1], [1]),
                );
                graph.named(OUTPUT, "Squeeze", &[&rows, &axis], &[]);
                port(OUTPUT, FLOAT, None)
            }
            space => {
                let rows = interface.numbers_in(&mut graph, [&features, &outputs], &choices);
                graph.named(OUTPUT, "Identity", &[&rows], &[]);
                port(OUTPUT, FLOAT, Some(space.columns().count()))
            }
        };
        let previous = (!interface.constraints.max_moves.is_empty())
            .then(|| port(PREVIOUS, FLOAT, Some(interface.actions.columns().count())));
        graph.into_model(
            [port(INPUT, kind, Some(self.obs_names().len()))].into_iter().chain(previous),
            output,
            &self.metadata(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_never_rounded_outward() {
        // The nearest f32 to 0.7 is below it, and that to 1.1 is above it.
        assert_eq!(inward(0.7, 1.1), (0.7f32.next_up(), 1.1f32.next_down()));
        assert_eq!([inward(-2.0, 2.0), inward(0.7, 0.7)], [(-2.0, 2.0), (0.7, 0.7)]);
    }
}
