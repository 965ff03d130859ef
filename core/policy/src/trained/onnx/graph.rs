//! Builds an ONNX model node by node. The field numbers are those of `onnx.proto`.

use crate::protobuf::Message;

/// Old enough for any runtime in use.
const IR_VERSION: u64 = 7;
const OPSET: u64 = 13;

pub const FLOAT: u64 = 1;
pub const INT64: u64 = 7;
pub const DOUBLE: u64 = 11;

/// An attribute of a node.
pub fn int(name: &str, value: u64) -> Message {
    Message::default().bytes(1, name).integer(3, value).integer(20, 2)
}

/// An attribute that is a list of one number.
pub fn ints(name: &str, value: u64) -> Message {
    Message::default().bytes(1, name).integer(8, value).integer(20, 7)
}

/// An input or output with any number of rows, each of `width` values or a single one.
pub fn port(name: &str, kind: u64, width: Option<usize>) -> Message {
    let columns = width.map(|width| Message::default().integer(1, width as u64));
    let shape = Message::default().bytes(1, Message::default().bytes(2, "batch")).repeated(1, columns);
    let tensor = Message::default().integer(1, kind).bytes(2, shape);
    Message::default().bytes(1, name).bytes(2, Message::default().bytes(1, tensor))
}

/// Each method gives the name of the tensor that it adds.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<Message>,
    constants: Vec<Message>,
}

impl Graph {
    fn constant(&mut self, kind: u64, shape: &[usize], bytes: Vec<u8>) -> String {
        let name = format!("constant_{}", self.constants.len());
        let tensor = shape.iter().fold(Message::default(), |tensor, size| tensor.integer(1, *size as u64));
        self.constants.push(tensor.integer(2, kind).bytes(8, &name).bytes(9, bytes));
        name
    }

    pub fn floats(&mut self, shape: &[usize], values: impl IntoIterator<Item = f32>) -> String {
        self.constant(FLOAT, shape, values.into_iter().flat_map(f32::to_le_bytes).collect())
    }

    pub fn doubles(&mut self, shape: &[usize], values: impl IntoIterator<Item = f64>) -> String {
        self.constant(DOUBLE, shape, values.into_iter().flat_map(f64::to_le_bytes).collect())
    }

    pub fn integers(&mut self, shape: &[usize], values: impl IntoIterator<Item = i64>) -> String {
        self.constant(INT64, shape, values.into_iter().flat_map(i64::to_le_bytes).collect())
    }

    /// A node and its output, both under `name`.
    pub fn named(&mut self, name: &str, operator: &str, inputs: &[&str], attributes: &[Message]) -> String {
        let node = Message::default().repeated(1, inputs).bytes(2, name).bytes(3, name);
        self.nodes.push(node.bytes(4, operator).repeated(5, attributes));
        name.to_owned()
    }

    pub fn node(&mut self, operator: &str, inputs: &[&str], attributes: &[Message]) -> String {
        self.named(&format!("{operator}_{}", self.nodes.len()), operator, inputs, attributes)
    }

    /// Applies `operator` to `rows` and one value for each of their columns.
    pub fn by_column(&mut self, operator: &str, rows: &str, values: impl IntoIterator<Item = f32>) -> String {
        let values: Vec<_> = values.into_iter().collect();
        let values = self.floats(&[values.len()], values);
        self.node(operator, &[rows, &values], &[])
    }

    pub fn columns(&mut self, rows: &str, columns: impl IntoIterator<Item = usize>) -> String {
        let columns: Vec<_> = columns.into_iter().map(|column| column as i64).collect();
        let columns = self.integers(&[columns.len()], columns);
        self.node("Gather", &[rows, &columns], &[int("axis", 1)])
    }

    pub fn clip(&mut self, rows: &str, [low, high]: &[String; 2]) -> String {
        let raised = self.node("Max", &[rows, low], &[]);
        self.node("Min", &[&raised, high], &[])
    }

    /// Side by side.
    pub fn concat(&mut self, parts: &[String]) -> String {
        self.node("Concat", &parts.iter().map(String::as_str).collect::<Vec<_>>(), &[int("axis", 1)])
    }

    /// Gives `rows` as they are, but fails the run if a row has one of its `flags` set. ONNX has no assertion, so
    /// this reads past the end of a list, in a node whose name the runtime's error then shows.
    pub fn refuse(&mut self, rows: &str, flags: &str, why: &str) -> String {
        let flags = self.node("Cast", &[flags], &[int("to", FLOAT)]);
        let any = self.node("ReduceMax", &[&flags], &[ints("axes", 1)]);
        let (index, zero) = (self.node("Cast", &[&any], &[int("to", INT64)]), self.floats(&[1], [0.0]));
        let zeros = self.named(&format!("{why}_{}", self.nodes.len()), "Gather", &[&zero, &index], &[]);
        self.node("Add", &[rows, &zeros], &[])
    }

    pub fn into_model(
        self,
        inputs: impl Iterator<Item = Message>,
        output: Message,
        metadata: &[(&str, String)],
    ) -> Vec<u8> {
        let graph = Message::default().repeated(1, self.nodes).bytes(2, "policy").repeated(5, self.constants);
        let model = Message::default()
            .integer(1, IR_VERSION)
            .bytes(2, "offbeat")
            .bytes(3, env!("CARGO_PKG_VERSION"))
            .bytes(7, graph.repeated(11, inputs).bytes(12, output))
            .bytes(8, Message::default().integer(2, OPSET))
            .repeated(
                14,
                metadata.iter().map(|(key, value)| Message::default().bytes(1, key).bytes(2, value)),
            );
        model.as_ref().to_vec()
    }
}
