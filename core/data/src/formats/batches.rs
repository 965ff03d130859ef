//! Passes Arrow's record batches on, as Parquet and Feather both give them.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, Schema};
use offbeat_policy::error::{Error, Place, Result};

use super::cells::Cells;
use super::frame::{Frames, Leaf, Path};
use super::{Reading, WINDOW};
use crate::value::Value;

/// Also tells the layout.
pub fn frames(reading: &mut Reading, schema: &Schema) -> Frames {
    fn add_paths(field: &Field, mut path: Path, paths: &mut Vec<Path>) {
        path.push(field.name().clone());
        match field.data_type() {
            DataType::Struct(children) => {
                children.iter().for_each(|child| add_paths(child, path.clone(), paths))
            }
            _ => paths.push(path),
        }
    }
    let mut paths = Vec::new();
    schema.fields().iter().for_each(|field| add_paths(field, Vec::new(), &mut paths));
    reading.loader.has_schema = true;
    Frames::new(reading, &paths)
}

pub fn take(reading: &mut Reading, frames: &mut Frames, batch: &RecordBatch) -> Result<()> {
    let window = (WINDOW / batch.num_columns().max(64)).max(1);
    for start in (0..batch.num_rows()).step_by(window) {
        let (part, mut leaves) = (batch.slice(start, window.min(batch.num_rows() - start)), Vec::new());
        for (field, column) in part.schema().fields().iter().zip(part.columns()) {
            let path = vec![field.name().clone()];
            if frames.needs(&path) {
                add_leaves(reading, path, column, None, &mut leaves)?;
            }
        }
        frames.take(reading, leaves)?;
    }
    Ok(())
}

/// `nulls` are those of the records that the column is a part of.
fn add_leaves(
    reading: &Reading,
    path: Path,
    column: &ArrayRef,
    nulls: Option<&NullBuffer>,
    leaves: &mut Vec<Leaf>,
) -> Result<()> {
    if let Some(parent) = column.as_struct_opt() {
        let (nulls, mut parts) =
            (NullBuffer::union(nulls, parent.nulls()), parent.fields().iter().zip(parent.columns()));
        return parts.try_for_each(|(field, part)| {
            add_leaves(
                reading,
                [&path[..], std::slice::from_ref(field.name())].concat(),
                part,
                nulls.as_ref(),
                leaves,
            )
        });
    }
    let mut values = Cells { as_shown: reading.loader.is_for_advice }.column(column).map_err(|kind| {
        let place = Place::in_file(reading.loader.file_name()).at_field(path.join("."));
        Error::Data(
            place,
            format!("has the type {kind:.200}, which Offbeat does not read. Cast it to numbers or text."),
        )
    })?;
    if let (Value::List(cells), Some(nulls)) = (&mut values, nulls) {
        cells
            .iter_mut()
            .zip(nulls)
            .filter(|(_, is_valid)| !is_valid)
            .for_each(|(cell, _)| *cell = Value::Null);
    }
    leaves.push((path, values));
    Ok(())
}
