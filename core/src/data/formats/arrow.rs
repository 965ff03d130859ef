//! Arrow's file format, which Feather is too.

use std::io::{BufReader, Read};

use arrow_array::cast::AsArray;
use arrow_array::types::{self, ArrowPrimitiveType};
use arrow_array::{Array, ArrayRef};
use arrow_ipc::reader::{FileReader, read_footer_length};
use arrow_schema::{DataType, Field, TimeUnit};

use super::frame::{Frames, Path, clock, lists, moment, text_or_bytes};
use super::{Reading, Source, WINDOW, require_plausible};
use crate::data::value::Value;
use crate::error::Result;

pub fn read(reading: &mut Reading, source: Source) -> Result<()> {
    let size = source.size().map_err(|cause| reading.damaged(cause))?;
    if !blocks_fit(&source, size).unwrap_or(false) {
        return Err(reading.damaged("its index does not fit its size"));
    }
    let file = FileReader::try_new(BufReader::new(source), None).map_err(|cause| reading.damaged(cause))?;
    let mut paths = Vec::new();
    file.schema().fields().iter().for_each(|field| add_paths(field, Vec::new(), &mut paths));
    let (mut frames, window) = (Frames::new(reading, &paths), (WINDOW / paths.len().max(64)).max(1));
    for batch in file {
        let (batch, mut columns) = (batch.map_err(|cause| reading.damaged(cause))?, Vec::new());
        require_plausible(reading.loader.file_name(), batch.num_rows() as u64, size)?;
        batch.columns().iter().for_each(|column| add_leaves(column, &mut columns));
        for start in (0..batch.num_rows()).step_by(window) {
            let leaves =
                paths.iter().zip(&columns).filter(|(path, _)| frames.needs(path)).map(|(path, column)| {
                    let (items, lengths) = items(&column.slice(start, window.min(batch.num_rows() - start)));
                    (
                        path.clone(),
                        if let Some(lengths) = lengths { lists(items, &lengths) } else { Value::List(items) },
                    )
                });
            frames.take(reading, leaves.collect())?;
        }
    }
    frames.finish(reading)
}

/// The library fills as much memory as the footer says that a block has, before it reads any.
fn blocks_fit(source: &Source, size: u64) -> Option<bool> {
    let (end, mut tail) = (size.checked_sub(10)?, [0; 10]);
    source.at(end).read_exact(&mut tail).ok()?;
    let len = read_footer_length(tail).ok()?;
    let (mut start, mut footer) = (source.at(end.checked_sub(len as u64)?), vec![0; len]);
    start.read_exact(&mut footer).ok()?;
    let footer = arrow_ipc::root_as_footer(&footer).ok()?;
    let mut blocks = footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten();
    Some(blocks.all(|block| {
        [block.bodyLength(), block.metaDataLength().into()].iter().all(|len| (0..size as i64).contains(len))
    }))
}

fn add_paths(field: &Field, mut path: Path, paths: &mut Vec<Path>) {
    path.push(field.name().clone());
    match field.data_type() {
        DataType::Struct(children) => children.iter().for_each(|child| add_paths(child, path.clone(), paths)),
        _ => paths.push(path),
    }
}

fn add_leaves(column: &ArrayRef, leaves: &mut Vec<ArrayRef>) {
    match column.as_struct_opt() {
        Some(parent) => parent.columns().iter().for_each(|child| add_leaves(child, leaves)),
        None => leaves.push(column.clone()),
    }
}

/// A column's values, and for a column of lists the number of them in each row.
fn items(column: &dyn Array) -> (Vec<Value>, Option<Vec<usize>>) {
    let rows: Vec<_> = match column.data_type() {
        DataType::FixedSizeList(..) => column.as_fixed_size_list().iter().collect(),
        DataType::List(_) => column.as_list::<i32>().iter().collect(),
        DataType::LargeList(_) => column.as_list::<i64>().iter().collect(),
        _ => return (scalars(column), None),
    };
    let rows: Vec<_> = rows.into_iter().map(|row| row.map_or(Vec::new(), |row| items(&row).0)).collect();
    let lengths = rows.iter().map(Vec::len).collect();
    (rows.into_iter().flatten().collect(), Some(lengths))
}

/// A type that is neither a number, a time nor text is blank.
fn scalars(column: &dyn Array) -> Vec<Value> {
    fn each<T>(cells: impl IntoIterator<Item = Option<T>>, convert: impl Fn(T) -> Value) -> Vec<Value> {
        cells.into_iter().map(|cell| cell.map_or(Value::Null, &convert)).collect()
    }
    fn whole<T: ArrowPrimitiveType<Native: Into<i128>>>(column: &dyn Array) -> Vec<Value> {
        each(column.as_primitive::<T>(), |value| Value::Int(value.into()))
    }
    fn fractional<T: ArrowPrimitiveType<Native: Into<f64>>>(column: &dyn Array) -> Vec<Value> {
        each(column.as_primitive::<T>(), |value| Value::Float(value.into()))
    }
    fn times<T: ArrowPrimitiveType<Native = i64>>(column: &dyn Array, per_second: i64) -> Vec<Value> {
        each(column.as_primitive::<T>(), |count| moment(count, per_second))
    }
    let text = |text: &str| Value::Text(text.to_owned());
    match column.data_type() {
        DataType::Boolean => each(column.as_boolean(), |value| Value::Int(value.into())),
        DataType::Int8 => whole::<types::Int8Type>(column),
        DataType::Int16 => whole::<types::Int16Type>(column),
        DataType::Int32 => whole::<types::Int32Type>(column),
        DataType::Int64 => whole::<types::Int64Type>(column),
        DataType::UInt8 => whole::<types::UInt8Type>(column),
        DataType::UInt16 => whole::<types::UInt16Type>(column),
        DataType::UInt32 => whole::<types::UInt32Type>(column),
        DataType::UInt64 => whole::<types::UInt64Type>(column),
        DataType::Float16 => fractional::<types::Float16Type>(column),
        DataType::Float32 => fractional::<types::Float32Type>(column),
        DataType::Float64 => fractional::<types::Float64Type>(column),
        DataType::Decimal128(_, scale) => each(column.as_primitive::<types::Decimal128Type>(), |digits| {
            Value::Float(digits as f64 / 10f64.powi((*scale).into()))
        }),
        DataType::Date32 => {
            each(column.as_primitive::<types::Date32Type>(), |days| moment(86_400 * i64::from(days), 1))
        }
        DataType::Date64 => times::<types::Date64Type>(column, 1_000),
        DataType::Timestamp(TimeUnit::Second, _) => times::<types::TimestampSecondType>(column, 1),
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            times::<types::TimestampMillisecondType>(column, 1_000)
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            times::<types::TimestampMicrosecondType>(column, 1_000_000)
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            times::<types::TimestampNanosecondType>(column, 1_000_000_000)
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            each(column.as_primitive::<types::Time64MicrosecondType>(), |count| clock(count, 1_000_000))
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            each(column.as_primitive::<types::Time64NanosecondType>(), |count| clock(count, 1_000_000_000))
        }
        DataType::Utf8 => each(column.as_string::<i32>(), text),
        DataType::LargeUtf8 => each(column.as_string::<i64>(), text),
        DataType::Utf8View => each(column.as_string_view(), text),
        DataType::Binary => each(column.as_binary::<i32>(), text_or_bytes),
        DataType::Dictionary(..) => {
            let dictionary = column.as_any_dictionary();
            let word = |key: Value| scalars(&dictionary.values().slice(key.number()? as usize, 1)).pop();
            scalars(dictionary.keys()).into_iter().map(|key| word(key).unwrap_or(Value::Null)).collect()
        }
        _ => vec![Value::Null; column.len()],
    }
}
