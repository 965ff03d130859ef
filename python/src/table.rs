//! A caller's table as Arrow's batches, and advice as columns for Python.

use std::sync::Arc;

use arrow_array::types::{DurationNanosecondType, TimestampMicrosecondType};
use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeListArray, Float32Array, Float64Array, Int64Array, LargeStringArray,
    RecordBatch,
};
use arrow_schema::{ArrowError, Field};
use offbeat::Log;
use offbeat_data::table::Cell;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyBytes;

use crate::errors::InputError;

#[pyclass(frozen, module = "offbeat._native")]
pub struct Table(pub Log);

fn unusable(cause: ArrowError) -> PyErr {
    InputError::new_err(format!("the table cannot be read: {cause}."))
}

fn numbers<const N: usize, T>(bytes: &[u8], read: fn([u8; N]) -> T) -> impl Iterator<Item = T> {
    bytes.as_chunks().0.iter().map(move |own| read(*own))
}

/// `kind` is numpy's letter for the type of the `cells`. NaN and NaT are blanks.
fn array(kind: char, cells: &Bound<PyAny>) -> PyResult<ArrayRef> {
    if kind == 'O' {
        return Ok(Arc::new(
            cells.extract::<Vec<Option<PyBackedStr>>>()?.into_iter().collect::<LargeStringArray>(),
        ));
    }
    let bytes: &[u8] = cells.extract()?;
    let times = || {
        numbers(bytes, i64::from_ne_bytes).map(|own| (own != i64::MIN).then_some(own)).collect::<Int64Array>()
    };
    Ok(match kind {
        '?' => Arc::new(bytes.iter().map(|own| Some(*own != 0)).collect::<BooleanArray>()),
        'f' => Arc::new(
            numbers(bytes, f32::from_ne_bytes)
                .map(|own| (!own.is_nan()).then_some(own))
                .collect::<Float32Array>(),
        ),
        'd' => Arc::new(
            numbers(bytes, f64::from_ne_bytes)
                .map(|own| (!own.is_nan()).then_some(own))
                .collect::<Float64Array>(),
        ),
        'M' => Arc::new(times().reinterpret_cast::<TimestampMicrosecondType>()),
        'm' => Arc::new(times().reinterpret_cast::<DurationNanosecondType>()),
        _ => Arc::new(numbers(bytes, i64::from_ne_bytes).collect::<Int64Array>()),
    })
}

#[pymethods]
impl Table {
    #[staticmethod]
    fn of_stream(frame: &Bound<PyAny>) -> PyResult<Self> {
        let (batches, schema) =
            <arrow_pyarrow::Table as arrow_pyarrow::FromPyArrow>::from_pyarrow_bound(frame)?.into_inner();
        Ok(Self(Log::Arrow(schema, batches)))
    }

    #[staticmethod]
    fn of_columns(columns: Vec<(String, char, Option<i32>, Bound<PyAny>)>) -> PyResult<Self> {
        let column = |(name, kind, width, cells): (String, char, Option<i32>, Bound<PyAny>)| {
            let values = array(kind, &cells)?;
            let Some(width) = width else { return Ok((name, values)) };
            let item = Field::new_list_field(values.data_type().clone(), true);
            Ok((
                name,
                Arc::new(FixedSizeListArray::try_new(item.into(), width, values, None).map_err(unusable)?)
                    as ArrayRef,
            ))
        };
        let columns = columns.into_iter().map(column).collect::<PyResult<Vec<_>>>()?;
        let batch = RecordBatch::try_from_iter(columns).map_err(unusable)?;
        Ok(Self(Log::Arrow(batch.schema(), vec![batch])))
    }
}

/// Numbers as the bytes of float64 with NaN for a blank, or else a list with None.
pub fn column<'py>(py: Python<'py>, cells: &[Cell]) -> PyResult<Bound<'py, PyAny>> {
    if cells.iter().any(|cell| matches!(cell, Cell::Text(_))) {
        let text = |cell: &Cell| (*cell != Cell::Blank).then(|| cell.text().into_owned());
        return cells.iter().map(text).collect::<Vec<_>>().into_bound_py_any(py);
    }
    let number = |cell: &Cell| if let Cell::Number(value) = cell { *value } else { f64::NAN };
    Ok(PyBytes::new(py, &cells.iter().flat_map(|cell| number(cell).to_ne_bytes()).collect::<Vec<_>>())
        .into_any())
}
