//! The arrays in an HDF5 file.

use std::ops::Range;

use hdf5_pure::{DType, Dataset, Group};
use offbeat_policy::error::Result;

use super::arrays::Stored;
use super::frame::{Leaf, Path};
use super::{Decoded, Reading, require_plausible, require_small};
use crate::value::{Array, MAX_DEPTH, Numbers, Value};

/// Links can make a small file hold any number of groups.
const MAX_PARTS: usize = 1 << 16;

pub fn read_whole(reading: &Reading, arrays: Vec<Stored>, size: u64) -> Result<Vec<Leaf>> {
    let leaf = |array: Stored| {
        require_plausible(reading.loader.file_name(), array.numbers() as u64, size)?;
        require_small(reading.loader.file_name(), 8 * array.numbers() as u64)?;
        array.leaf(reading, 0..array.shape.first().copied().unwrap_or(1))
    };
    arrays.into_iter().map(leaf).collect()
}

pub fn add_arrays(
    group: &Group,
    path: &[String],
    found: &mut Vec<Stored>,
    groups: &mut usize,
) -> Decoded<()> {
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

pub fn stored(path: Path, dataset: Dataset) -> Decoded<Stored<'static>> {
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
