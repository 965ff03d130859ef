//! RLlib's JSON logs, as `docs/logs.md` describes them.

mod columns;
mod json;
mod numpy;
mod packed;
mod pickle;
mod reader;
mod value;
mod writer;

pub use packed::unpack;
pub(super) use reader::Reader;
pub use value::{Array, Numbers, Value};
pub use writer::{Recording, Transition};
