//! HDF5, as Minari, d3rlpy and D4RL lay it out.

use std::collections::BTreeMap;

use hdf5_pure::{File, Group, ReadSeekSource};
use offbeat_policy::error::Result;

use super::arrays::{self};
use super::frame::nest;
use super::hdf5_arrays::{add_arrays, read_whole};
use super::{Reading, Source, d3rlpy, minari};
use crate::fields::Field;
use crate::row_source::RowSource;

pub fn read(reading: &mut Reading, source: Source) -> Result<()> {
    let size = source.size().map_err(|cause| reading.damaged(cause))?;
    let source = ReadSeekSource::new(source).map_err(|cause| reading.damaged(cause))?;
    let root = File::from_source(source).map_err(|cause| reading.damaged(cause))?.root();
    let groups = root.iter_groups().map_err(|cause| reading.damaged(cause))?;
    let episodes: BTreeMap<u32, _> = groups
        .filter_map(|(name, group)| Some((name.strip_prefix("episode_")?.parse().ok()?, group)))
        .collect();
    if !episodes.is_empty() {
        return read_minari(reading, &root, episodes, size);
    }
    if root.dataset("num_episodes").is_ok()
        && root.dataset("observations_0").or(root.dataset("observations_0_0")).is_ok()
    {
        return d3rlpy::read(reading, &root, size);
    }
    let mut found = Vec::new();
    add_arrays(&root, &[], &mut found, &mut 0).map_err(|cause| reading.damaged(cause))?;
    if root.dataset("discrete_action").is_ok() && root.dataset("version").is_err() {
        return d3rlpy::read_unversioned(reading, found, size);
    }
    arrays::read(reading, found, size)
}

fn read_minari(reading: &mut Reading, root: &Group, episodes: BTreeMap<u32, Group>, size: u64) -> Result<()> {
    // Older releases keep the spaces here.
    if let Some(space) =
        root.attrs().ok().as_ref().and_then(|attributes| attributes.get("action_space")?.as_str())
    {
        minari::take_action_space(reading.loader, space);
    }
    for (number, group) in episodes {
        let mut found = Vec::new();
        add_arrays(&group, &[], &mut found, &mut 0).map_err(|cause| reading.damaged(cause))?;
        found.retain(|array| Field::find_any_name(&array.path[0]).is_some());
        let fields = minari::episode(nest(read_whole(reading, found, size)?), false);
        reading.steps(fields, None, Some(number), RowSource::episode(number))?;
    }
    Ok(())
}
