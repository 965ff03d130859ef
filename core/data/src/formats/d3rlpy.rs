//! d3rlpy's files of version 2, and those from before it wrote a version. Version 1 is plain arrays.

use std::collections::BTreeMap;

use hdf5_pure::Group;
use offbeat_policy::error::{Place, Result};

use super::arrays::Stored;
use super::frame::{Path, nest};
use super::hdf5_arrays::{read_whole, stored};
use super::{Decoded, Reading, require_plausible, require_small};
use crate::fields::{Field, Fields};
use crate::finding::Finding;
use crate::flatten::{one_row, rows_of};
use crate::row_source::RowSource;
use crate::value::{Array, Value};

/// Its arrays are named `rewards_7`, or `observations_7_0` for a part of a tuple.
pub fn read(reading: &mut Reading, root: &Group, size: u64) -> Result<()> {
    let mut episodes = BTreeMap::<u32, Vec<_>>::new();
    for (name, dataset) in root.iter_datasets().map_err(|cause| reading.damaged(cause))? {
        let mut path: Path = name.split('_').map(str::to_owned).collect();
        if let Some(number) = path.get(1).and_then(|number| number.parse().ok()) {
            path.remove(1);
            episodes.entry(number).or_default().push((path, dataset));
        }
    }
    for (number, datasets) in episodes {
        let found = datasets.into_iter().map(|(path, dataset)| stored(path, dataset)).collect::<Decoded<_>>();
        let fields =
            Fields::named(nest(read_whole(reading, found.map_err(|cause| reading.damaged(cause))?, size)?));
        let ended = fields.get(Field::Terminateds).and_then(Value::number) == Some(1.0);
        episode(reading, fields, ended, number)?;
    }
    Ok(())
}

/// A row holds the reward for the action of the row before, and an episode's last row only shows where it ended.
pub fn read_unversioned(reading: &mut Reading, arrays: Vec<Stored>, size: u64) -> Result<()> {
    let find = |name: &str| arrays.iter().find(|array| array.path == [name]);
    let [Some(states), Some(actions), Some(rewards), Some(terminals)] =
        ["observations", "actions", "rewards", "terminals"].map(find)
    else {
        return Err(reading.damaged("it lacks one of d3rlpy's arrays"));
    };
    let numbers = arrays.iter().fold(0u64, |total, array| total.saturating_add(array.numbers() as u64));
    require_plausible(reading.loader.file_name(), numbers, size)?;
    let rows = terminals.shape.first().copied().unwrap_or(0);
    let flags =
        |array: &Stored| array.leaf(reading, 0..rows).map(|(_, flags)| one_row(flags, "", false).values);
    let (ended, cut) = (flags(terminals)?, flags(find("episode_terminals").unwrap_or(terminals))?);
    let note =
        "d3rlpy wrote this before its version 1.0, so each reward was taken from the row after its action.";
    reading.loader.add_finding(Finding::note(note).at(Place::in_file(reading.loader.file_name())));
    let is_end = |row: &usize| ended[*row] != 0.0 || cut[*row] != 0.0 || row + 1 == rows;
    let mut first = 0;
    for (number, last) in (0..).zip((0..rows).filter(is_end)) {
        let (start, mut fields) = (std::mem::replace(&mut first, last + 1), Fields::default());
        if start < last {
            require_small(reading.loader.file_name(), 8 * (states.numbers() / rows * (last - start)) as u64)?;
            fields.set_states(&states.leaf(reading, start..last + 1)?.1);
            fields.set(Field::Actions, actions.leaf(reading, start..last)?.1);
            fields.set(Field::Rewards, rewards.leaf(reading, start + 1..last + 1)?.1);
            episode(reading, fields, ended[last] != 0.0, number)?;
        }
    }
    Ok(())
}

fn episode(reading: &mut Reading, mut fields: Fields, ended: bool, number: u32) -> Result<()> {
    let rows = fields.get(Field::Rewards).and_then(rows_of).unwrap_or(0);
    fields.set_end(Field::Terminateds, rows, ended);
    fields.set_end(Field::Truncateds, rows, !ended);
    // A choice is stored as a list of one number, which may be a float.
    if let Some(Value::Array(Array { shape, numbers })) = fields.get(Field::Actions)
        && let [rows, 1] = shape[..]
    {
        fields
            .set(Field::Actions, Value::Array(Array { shape: [rows][..].into(), numbers: numbers.clone() }));
    }
    reading.steps(fields, None, Some(number), RowSource::episode(number))
}
