//! The gain in one group of rows.

use offbeat_policy::stats::Interval;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Segment {
    pub label: String,
    pub rows: usize,
    /// The intervals of all segments hold together with 95% confidence.
    pub gain: Option<Interval>,
}
