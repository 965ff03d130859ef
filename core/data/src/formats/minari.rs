//! What Minari's storages have in common: their episodes and their metadata.

use offbeat_policy::error::Place;

use crate::fields::Fields;
use crate::finding::Finding;
use crate::flatten::{one_row, rows_of};
use crate::loader::Loader;
use crate::rllib::Parser;
use crate::value::Value;

/// An episode has one more observation than steps. Where it `is_padded`, so has every other column.
pub fn episode(mut columns: Vec<(String, Value)>, is_padded: bool) -> Fields {
    let states = columns.iter().position(|(name, _)| name == "observations").map(|at| columns.remove(at).1);
    for (_, values) in columns.iter_mut().filter(|_| is_padded) {
        *values = values.rows(0..rows_of(values).unwrap_or(0).saturating_sub(1));
    }
    let mut fields = Fields::named(columns);
    states.iter().for_each(|states| fields.set_states(states));
    fields
}

/// Whether a file named `metadata.json` describes a dataset and is no log itself. Its limits are then taken.
pub fn take_metadata(loader: &mut Loader, name: &str, bytes: &[u8]) -> bool {
    let Ok(metadata @ Value::Dict(_)) = Parser::new(bytes).value(0, false) else { return false };
    if let Some(Value::Text(space)) = metadata.get("action_space") {
        take_action_space(loader, space);
    }
    let is_minari = ["total_steps", "action_space"].iter().any(|key| metadata.get(key).is_some());
    let is_log = ["rewards", "reward"].iter().any(|key| metadata.get(key).is_some());
    if !is_minari && !is_log {
        loader.add_finding(
            Finding::note("this describes a dataset, and was not read as steps.").at(Place::in_file(name)),
        );
    }
    is_minari || !is_log
}

/// `space` is JSON. Only a Box with finite bounds has limits.
pub fn take_action_space(loader: &mut Loader, space: &str) {
    let Ok(space) = Parser::new(space.as_bytes()).value(0, false) else { return };
    let bounds = |key: &str| Some(one_row(space.get(key)?.clone(), "", false).values);
    let is_range = |(low, high): (&f64, &f64)| low < high && high - low < 1e20;
    let limits = bounds("low").zip(bounds("high"));
    loader.builder.limits =
        limits.filter(|(low, high)| low.len() == high.len() && low.iter().zip(high).all(is_range));
}
