//! Flattens a field's value into rows of numbers: Dict keys sorted, tuple parts in order.

use std::borrow::Cow;

use offbeat_policy::text::count;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128;

use super::batch::{Part, PerRow, Table, describe};
use super::value::{Array, Numbers, Value};

/// Why a field is not a table, and the row from 1 if it is one row's fault.
pub struct Ragged(pub Option<usize>, pub String);

/// How many rows a value has when it is taken as a column.
pub fn rows_of(value: &Value) -> Option<usize> {
    match value {
        Value::Array(array) => array.shape.first().copied(),
        Value::List(items) => Some(items.len()),
        Value::Tuple(parts) => parts.first().and_then(rows_of),
        Value::Dict(entries) => entries.first().and_then(|(_, part)| rows_of(part)),
        _ => None,
    }
}

fn wrong_rows(found: Option<usize>, rows: usize) -> Ragged {
    let found = found
        .map_or("is one value and not a list".to_owned(), |found| format!("has {}", count(found, "row")));
    Ragged(
        None,
        format!(
            "{found}, but `rewards` has {}. Give every column of a line the same length.",
            count(rows, "row")
        ),
    )
}

/// A Dict's parts go by their keys alone; all else goes by `name`, such as `obs[0]` or `obs.1`.
fn child(name: &str, key: &str, root: bool) -> String {
    if root { key.to_owned() } else { format!("{name}.{key}") }
}

fn named_parts(value: Value, name: &str, root: bool) -> Vec<(String, Value)> {
    match value {
        Value::Dict(mut entries) => {
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.into_iter().map(|(key, part)| (child(name, &key, root), part)).collect()
        }
        Value::List(parts) | Value::Tuple(parts) => {
            parts.into_iter().enumerate().map(|(index, part)| (format!("{name}.{index}"), part)).collect()
        }
        other => vec![(name.to_owned(), other)],
    }
}

fn one_part(name: &str, width: usize) -> SmallVec<[Part; 1]> {
    let usual = ["obs", "actions"].into_iter().find(|usual| *usual == name);
    SmallVec::from_buf([Part { name: usual.map_or_else(|| name.to_owned().into(), Cow::Borrowed), width }])
}

fn of_numbers(name: &str, width: usize, numbers: Numbers, scalar: bool) -> Table {
    Table {
        parts: one_part(name, width),
        integers: numbers.are_integers(),
        values: numbers.into_floats(),
        scalar,
    }
}

/// The value of one step as a table of one row.
pub fn one_row(value: Value, name: &str, root: bool) -> Table {
    match value {
        Value::Int(value) => of_numbers(name, 1, Numbers::Whole(vec![value as f64]), true),
        Value::Float(value) => of_numbers(name, 1, Numbers::Floats(vec![value]), true),
        // Converters often leave numbers in quotes.
        Value::Text(text) if let Ok(value) = text.trim().parse() => one_row(Value::Int(value), name, root),
        Value::Text(text) if let Ok(value) = text.trim().parse() => one_row(Value::Float(value), name, root),
        Value::Null | Value::Text(_) | Value::Bytes(_) => {
            of_numbers(name, 1, Numbers::Whole(vec![f64::NAN]), true)
        }
        Value::Array(Array { shape, numbers }) => {
            of_numbers(name, elements(&shape), numbers, shape.is_empty())
        }
        nested => {
            let is_list = matches!(nested, Value::List(_));
            let named = named_parts(nested, name, root);
            let names: Vec<_> = named.iter().map(|(name, _)| name.clone()).collect();
            let mut table =
                join(named.into_iter().map(|(name, part)| one_row(part, &name, false)).collect(), 1);
            // A list of like items is a vector that holds something other than plain numbers.
            if is_list
                && table.parts.iter().map(|part| &part.name).eq(&names)
                && table.parts.windows(2).all(|pair| pair[0].width == pair[1].width)
            {
                table.parts = one_part(name, table.values.len());
            }
            table
        }
    }
}

fn elements(shape: &[usize]) -> usize {
    shape.iter().fold(1, |total, &len| total.saturating_mul(len))
}

/// Whether a list may be a tuple of columns, which JSON writes like a list of rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Tuples {
    Never,
    Possible,
    Expected,
}

/// A column of `rows` steps as a table.
pub fn many_rows(value: Value, rows: usize, name: &str, root: bool, tuples: Tuples) -> Result<Table, Ragged> {
    let by_parts = |value: Value| {
        let parts = named_parts(value, name, root).into_iter().map(|(name, part)| {
            let inner = if tuples == Tuples::Never { tuples } else { Tuples::Possible };
            many_rows(part, rows, &name, false, inner)
                .map_err(|Ragged(row, message)| Ragged(row, format!("its part {name:?} {message}")))
        });
        Ok(join(parts.collect::<Result<_, _>>()?, rows))
    };
    let prefers_rows = |len: usize| len == rows && tuples != Tuples::Expected;
    match value {
        Value::Dict(_) | Value::Tuple(_) => by_parts(value),
        Value::Array(Array { shape, numbers }) => match shape[..] {
            [len @ 1..=64, second, ..]
                if tuples != Tuples::Never
                    && second == rows
                    && !prefers_rows(len)
                    && elements(&shape) > 0 =>
            {
                let integers = numbers.are_integers();
                let values = numbers.into_floats();
                let part = |values: &[f64]| {
                    let numbers = if integers { Numbers::Whole } else { Numbers::Floats }(values.to_vec());
                    Value::Array(Array { shape: shape[1..].into(), numbers })
                };
                by_parts(Value::Tuple(values.chunks(values.len() / len).map(part).collect()))
            }
            [len, ref rest @ ..] if len == rows => {
                Ok(of_numbers(name, elements(rest), numbers, rest.is_empty()))
            }
            _ => Err(wrong_rows(shape.first().copied(), rows)),
        },
        Value::List(items) => {
            let may_be_tuple = tuples != Tuples::Never
                && !items.is_empty()
                && items.iter().all(|item| rows_of(item) == Some(rows));
            match (may_be_tuple, items.len()) {
                (true, len) if !prefers_rows(len) => by_parts(Value::List(items)),
                (true, _) => stack(items.clone(), name, root).or_else(|_| by_parts(Value::List(items))),
                (false, len) if len == rows => stack(items, name, root),
                (false, len) => Err(wrong_rows(Some(len), rows)),
            }
        }
        _ => Err(wrong_rows(None, rows)),
    }
}

/// One value per step, under one another.
fn stack(items: Vec<Value>, name: &str, root: bool) -> Result<Table, Ragged> {
    let mut rows = items.into_iter().map(|item| one_row(item, name, root));
    let mut table = rows.next().unwrap_or_default();
    for (index, row) in rows.enumerate() {
        if row.parts != table.parts {
            let [found, first] = [&row.parts, &table.parts].map(|parts| describe(parts));
            return Err(Ragged(
                Some(index + 2),
                format!("has {found}, but row 1 has {first}. Give every row the same columns."),
            ));
        }
        table.values.extend(row.values);
        table.integers &= row.integers;
    }
    Ok(table)
}

/// Tables of `rows` rows, side by side.
fn join(tables: Vec<Table>, rows: usize) -> Table {
    let mut values = Vec::with_capacity(tables.iter().map(|table| table.values.len()).sum());
    for row in 0..rows {
        for table in &tables {
            let width = table.values.len() / rows;
            values.extend_from_slice(&table.values[row * width..][..width]);
        }
    }
    let integers = tables.iter().all(|table| table.integers);
    Table {
        parts: tables.into_iter().flat_map(|table| table.parts).collect(),
        values,
        integers,
        scalar: false,
    }
}

/// Ids as exact integers. Text is hashed. With `rows` absent, the value is one step's id.
pub fn ids(value: Value, rows: Option<usize>) -> Result<PerRow<i128>, Ragged> {
    let refuse =
        |index: usize| Ragged(rows.map(|_| index + 1), "is not an id. Give a whole number or text.".into());
    let (items, rows) = match (value, rows) {
        (value, None) => return id(value).map(|id| PerRow::from_buf([id])).ok_or_else(|| refuse(0)),
        (Value::List(items), Some(rows)) => (items, rows),
        (Value::Array(array), Some(rows)) => (array.numbers.into_values(), rows),
        (_, Some(rows)) => return Err(wrong_rows(None, rows)),
    };
    if rows != items.len() {
        return Err(wrong_rows(Some(items.len()), rows));
    }
    items.into_iter().enumerate().map(|(index, item)| id(item).ok_or_else(|| refuse(index))).collect()
}

fn id(value: Value) -> Option<i128> {
    match value {
        Value::Null => Some(i128::MIN),
        Value::Int(id) => Some(id),
        Value::Float(id) if id.is_finite() => {
            Some(if id.fract() == 0.0 { id as i128 } else { i128::from(id.to_bits()) << 64 })
        }
        Value::Text(id) => Some(xxh3_128(id.as_bytes()) as i128),
        Value::Array(array) => id(Value::List(array.numbers.into_values())),
        Value::List(mut items) if items.len() == 1 => id(items.pop()?),
        _ => None,
    }
}
