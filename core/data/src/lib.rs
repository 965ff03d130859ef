//! Logs: reading them into an immutable columnar [`Dataset`], checking it and splitting it.
//!
//! A format's reader turns bytes into batches of rows. The builder streams those into a [`Sink`]
//! in the order they arrive, and at the end works out episodes, endings and the action space.

mod actions;
mod amounts;
mod batch;
mod blocks;
mod builder;
mod checks;
mod config;
mod counting;
mod dataset;
mod dtype;
mod endings;
mod episode;
mod episodes;
mod features;
mod fields;
mod finding;
mod flatten;
mod formats;
mod given;
mod history;
mod identity;
mod interface;
mod lines;
mod loader;
mod masks;
pub mod names;
mod naming;
mod natural_order;
mod outliers;
mod overlap;
mod parsed;
mod period;
mod recipe;
pub mod rllib;
mod rounding;
mod row_source;
mod seen;
mod selection;
mod split;
pub mod sql;
mod statistics;
mod store;
mod stored;
mod summary;
pub mod table;
mod text;
mod text_file;
mod trend;
mod unpack;
mod value;
mod view;

pub use config::{ActionKind, DataConfig};
pub use dataset::Dataset;
pub use episode::{Ending, Episode, MANY_STEPS, MAX_HORIZON, MIN_TEST_EPISODES, few};
pub use features::{Budget, Features, LIMIT_VALUES, Segments, UncertainColumn};
pub use finding::{Finding, Severity};
pub use given::{Frame, Function, Given, Shared};
pub use loader::Loader;
pub use parsed::Parsed;
pub use period::Period;
pub use recipe::{BadCells, Pace, Recipe, Rows};
pub use split::{CHANGED, Split, shuffled};
pub use statistics::ColumnSummary;
pub use store::{Bytes, Column, MemorySink, Sink};
pub use summary::{Shape, Summary};
pub use text_file::ParseTask;
pub use trend::Trend;

/// Differs between builds that may read a file differently.
pub const READER_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("SOURCE_DIGEST"));
