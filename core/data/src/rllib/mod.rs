//! RLlib's JSON logs, as `docs/logs.md` describes them.

mod graph;
mod json;
mod numpy;
mod packed;
mod pickle;
mod reader;
mod writer;

pub(super) use json::Parser;
pub(super) use packed::PREFIX;
pub use packed::unpack;
pub(super) use reader::Reader;
pub use writer::{Recording, Transition};

pub use super::value::{Array, Numbers, Value};
