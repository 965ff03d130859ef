//! HDF5, as Minari, d3rlpy and D4RL lay it out.

use std::collections::BTreeMap;
use std::ops::Range;

use hdf5_pure::{DType, Dataset, File, Group, ReadSeekSource};
use offbeat_policy::error::Result;

use super::arrays::{self, Stored};
use super::frame::{Leaf, Path, nest};
use super::{Decoded, Reading, Source, d3rlpy, minari, require_plausible, require_small};
use crate::fields::Field;
use crate::row_source::RowSource;
use crate::value::{Array, MAX_DEPTH, Numbers, Value};

/// Links can make a small file hold any number of groups.
const MAX_PARTS: usize = 1 << 16;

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

pub(super) fn read_whole(reading: &Reading, arrays: Vec<Stored>, size: u64) -> Result<Vec<Leaf>> {
    let leaf = |array: Stored| {
        require_plausible(reading.loader.file_name(), array.numbers() as u64, size)?;
        require_small(reading.loader.file_name(), 8 * array.numbers() as u64)?;
        array.leaf(reading, 0..array.shape.first().copied().unwrap_or(1))
    };
    arrays.into_iter().map(leaf).collect()
}

fn add_arrays(group: &Group, path: &[String], found: &mut Vec<Stored>, groups: &mut usize) -> Decoded<()> {
    *groups += 1;
    if path.len() >= MAX_DEPTH || found.len() + *groups > MAX_PARTS {
        return Err(format!("it has over {MAX_PARTS} parts, or groups nested over {MAX_DEPTH} deep").into());
    }
    let child = |name: String| [path, &[name]].concat();
    for (name, dataset) in group.iter_datasets()? {
        found.push(stored(child(name), dataset)?);
    }
    group.iter_groups()?.try_for_each(|(name, group)| add_arrays(&group, &child(name), found, groups))
}

pub(super) fn stored(path: Path, dataset: Dataset) -> Decoded<Stored<'static>> {
    let shape: Vec<usize> =
        dataset.shape()?.into_iter().map(usize::try_from).collect::<std::result::Result<_, _>>()?;
    let inner = shape.get(1..).unwrap_or_default().to_vec();
    let read = move |rows| read_rows(&dataset, rows, &inner).map_err(|cause| cause.to_string());
    Ok(Stored { path, shape, read: Box::new(read) })
}

fn read_rows(dataset: &Dataset, rows: Range<usize>, inner: &[usize]) -> Decoded<Value> {
    let (start, len, shape) = (rows.start as u64, rows.len() as u64, [&[rows.len()], inner].concat());
    let numbers = match dataset.dtype()? {
        DType::String | DType::VariableLengthString if inner.is_empty() => {
            return Ok(Value::List(
                dataset.read_string_rows(start, len)?.into_iter().map(Value::Text).collect(),
            ));
        }
        DType::F32 | DType::F64 | DType::Other(_) => Numbers::Floats(dataset.read_f64_rows(start, len)?),
        DType::U64 => Numbers::Exact(dataset.read_u64_rows(start, len)?, false),
        _ => Numbers::Exact(
            dataset.read_i64_rows(start, len)?.into_iter().map(i64::cast_unsigned).collect(),
            true,
        ),
    };
    if numbers.len() != shape.iter().product::<usize>() {
        return Err("its shape does not fit its numbers".into());
    }
    Ok(Value::Array(Array { shape: shape.into(), numbers }))
}
