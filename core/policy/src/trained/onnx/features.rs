//! The first part of the ONNX model, which makes the network's features of an observation.

use serde_json::{Value, json};

use super::INPUT;
use super::graph::{DOUBLE, FLOAT, Graph, INT64, int};
use crate::trained::Interface;
use crate::trained::input::{Blank, Encoding, Input};
use crate::trained::labels::Category;
use crate::trained::observation::Given;

/// The features of an input, from its column of numbers.
fn encode(graph: &mut Graph, input: &Input, column: String) -> Vec<String> {
    match &input.encoding {
        Encoding::Number { offset, blank: Some(Blank { fill, is_flagged, .. }) } => {
            let (is_blank, fill) =
                (graph.node("IsNaN", &[&column], &[]), graph.floats(&[1], [(fill - offset) as f32]));
            let filled = graph.node("Where", &[&is_blank, &fill, &column], &[]);
            [filled]
                .into_iter()
                .chain(is_flagged.then(|| graph.node("Cast", &[&is_blank], &[int("to", FLOAT)])))
                .collect()
        }
        Encoding::Embedding { labels, vectors } => {
            let width = input.columns.len();
            // A last row of zeros serves every number that is no label's.
            let table =
                graph.floats(&[labels.len() + 1, width], vectors.iter().copied().chain(vec![0.0; width]));
            let [zero, end] = [0.0, labels.len() as f32].map(|bound| graph.floats(&[1], [bound]));
            let bounds = [("GreaterOrEqual", &zero), ("Less", &end)];
            let [above, below] = bounds.map(|(test, bound)| graph.node(test, &[&column, bound], &[]));
            let is_known = graph.node("And", &[&above, &below], &[]);
            let code = graph.node("Where", &[&is_known, &column, &end], &[]);
            let code = graph.node("Cast", &[&code], &[int("to", INT64)]);
            let rows = graph.node("Gather", &[&table, &code], &[]);
            vec![graph.node("Flatten", &[&rows], &[])]
        }
        Encoding::Number { .. } | Encoding::OneHot { .. } => vec![column],
    }
}

impl Interface {
    /// The features, and the type of the model's input. That is double precision where single would lose a number.
    pub(super) fn features_in(&self, graph: &mut Graph) -> (String, u64) {
        if self.is_given_as_is() {
            return (INPUT.into(), FLOAT);
        }
        let given: Vec<_> = self.given().enumerate().collect();
        let offsets: Vec<_> = given.iter().map(|(_, given)| given.input.map_or(0.0, Input::offset)).collect();
        let (mut rows, mut kind) = (INPUT.to_owned(), FLOAT);
        if offsets.iter().any(|offset| *offset != 0.0) {
            let offsets = graph.doubles(&[offsets.len()], offsets);
            let near = graph.node("Sub", &[INPUT, &offsets], &[]);
            (rows, kind) = (graph.node("Cast", &[&near], &[int("to", FLOAT)]), DOUBLE);
        }
        let mut parts = Vec::new();
        for run in given.chunk_by(|a, b| a.1.input.is_none() && b.1.input.is_none()) {
            let columns = graph.columns(&rows, run.iter().map(|(column, _)| *column));
            match run[0].1.input {
                Some(input) => parts.extend(encode(graph, input, columns)),
                None => parts.push(columns),
            }
        }
        (graph.concat(&parts), kind)
    }

    /// The metadata about the input's columns.
    pub(super) fn describe_input(&self) -> [(&'static str, Value); 6] {
        let range = |Given { feature, input }: Given| match input {
            Some(input) if input.is_embedded() => (-1.0, input.labels().len() as f64 - 1.0),
            _ => {
                let offset = input.map_or(0.0, Input::offset);
                (self.obs_low[feature] + offset, self.obs_high[feature] + offset)
            }
        };
        let (low, high): (Vec<_>, Vec<_>) = self.given().map(range).unzip();
        let (features, encoded): (Vec<_>, _) =
            (self.given().map(|given| given.feature).collect(), &self.labels.encoded);
        let moved = |category: &Category| Category {
            start: features.partition_point(|feature| *feature < category.start),
            ..category.clone()
        };
        let coded = encoded.iter().filter(|input| input.is_embedded());
        let coded: serde_json::Map<_, _> =
            coded.map(|input| (input.name.clone(), json!(input.labels()))).collect();
        let blanks: Vec<_> =
            encoded.iter().filter(|input| input.blank().is_some()).map(|input| &input.name).collect();
        [
            ("format_version", json!(1)),
            ("obs_low", json!(low)),
            ("obs_high", json!(high)),
            ("categories", json!(self.labels.categories.iter().map(moved).collect::<Vec<_>>())),
            ("codes", json!(coded)),
            ("blanks", json!(blanks)),
        ]
    }
}
