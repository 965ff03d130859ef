//! A small log in RLlib's JSON, in its several forms.

use serde_json::{Value, json};

use crate::damage::pack;
use crate::lines;

/// Two episodes: three steps that end, and two that are cut off.
pub fn batch() -> Value {
    json!({
        "type": "SampleBatch",
        "obs": [[1.0, 10.0], [2.0, 20.0], [3.0, 30.0], [5.0, 50.0], [4.0, 40.0]],
        "new_obs": [[2.0, 20.0], [3.0, 30.0], [0.0, 0.0], [4.0, 40.0], [3.0, 30.0]],
        "actions": [0, 1, 0, 1, 1],
        "rewards": [1.0, 2.0, 3.0, 10.0, 20.0],
        "terminateds": [false, false, true, false, false],
        "truncateds": [false, false, false, false, true],
        "eps_id": [9_007_199_254_740_992u64, 9_007_199_254_740_992u64, 9_007_199_254_740_992u64, 9_007_199_254_740_993u64, 9_007_199_254_740_993u64],
        "infos": [{}, {"note": "a \"quoted\" ]"}, {}, {}, {}],
    })
}

pub fn with(changes: Value) -> Value {
    let mut batch = batch();
    changes.as_object().unwrap().iter().for_each(|(key, value)| batch[key] = value.clone());
    batch
}

/// Each of `batch`'s columns, through `pick`.
pub fn map_columns(batch: &Value, pick: impl Fn(&[Value]) -> Value) -> Value {
    batch
        .as_object()
        .unwrap()
        .iter()
        .filter_map(|(key, column)| Some((key.clone(), pick(column.as_array()?))))
        .collect()
}

pub fn steps(batch: &Value, order: [usize; 5]) -> String {
    lines(order.map(|row| map_columns(batch, |column| column[row].clone())))
}

/// A column packed as RLlib packs it: a protocol 5 pickle of a numpy array.
pub fn packed(dtype: &str, shape: &[u8], data: &[u8]) -> String {
    let text = |text: &str| [&[0x8c, text.len() as u8], text.as_bytes()].concat();
    let global = |module: &str, name: &str| [text(module), text(name), vec![0x93]].concat();
    let shape: Vec<u8> = shape.iter().flat_map(|len| [b'K', *len]).collect();
    let dtype =
        [&global("numpy", "dtype")[..], &text(dtype), b"\x89\x88\x87R(K\x03", &text("<"), b"tb"].concat();
    let call = global("numpy._core.numeric", "_frombuffer");
    pack(
        &[
            b"\x80\x05",
            &call[..],
            b"(C",
            &[data.len() as u8],
            data,
            &dtype,
            b"(",
            &shape,
            b"t",
            &text("C"),
            b"tR.",
        ]
        .concat(),
    )
}

pub fn packed_batch() -> Value {
    let obs: Vec<_> = [1f32, 10., 2., 20., 3., 30., 5., 50., 4., 40.]
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    let ids: Vec<_> = [0i64, 0, 0, 1, 1].iter().flat_map(|id| (id + (1 << 53)).to_le_bytes()).collect();
    with(
        json!({"obs": packed("f4", &[5, 2], &obs), "eps_id": packed("i8", &[5], &ids), "terminateds": packed("b1", &[5], &[0, 0, 1, 0, 0])}),
    )
}
