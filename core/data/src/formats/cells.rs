//! The values of an Arrow array, of whatever type.

use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::types::{self, ArrowPrimitiveType, DecimalType};
use arrow_array::{Array, ArrayRef, downcast_integer_array, downcast_run_array};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use chrono::{DateTime, NaiveTime};

use crate::value::{Array as Grid, Numbers, Value};

/// Holds the type that cannot be read.
type Read<T> = Result<T, DataType>;

/// Gives the values as the file shows them, if they are to be written out again. Otherwise truths and decimals are
/// plain numbers.
#[derive(Clone, Copy)]
pub struct Cells {
    pub as_shown: bool,
}

fn each<T>(cells: impl IntoIterator<Item = Option<T>>, convert: impl Fn(T) -> Value) -> Vec<Value> {
    cells.into_iter().map(|cell| cell.map_or(Value::Null, &convert)).collect()
}

fn fractional<T: ArrowPrimitiveType<Native: Into<f64>>>(column: &dyn Array) -> Vec<Value> {
    each(column.as_primitive::<T>(), |value| Value::Float(value.into()))
}

/// The whole numbers that a column of times or durations is stored as.
fn counts(column: &dyn Array, convert: impl Fn(i64) -> Value) -> Vec<Value> {
    let data = column.to_data();
    let is_narrow = column.data_type().primitive_width() == Some(4);
    let count =
        |row: usize| if is_narrow { data.buffer::<i32>(0)[row].into() } else { data.buffer::<i64>(0)[row] };
    each((0..column.len()).map(|row| column.is_valid(row).then(|| count(row))), convert)
}

fn per_second(unit: &TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// Whole seconds, and the nanoseconds beyond them.
fn seconds(count: i64, per_second: i64) -> (i64, u32) {
    (count.div_euclid(per_second), (count.rem_euclid(per_second) * (1_000_000_000 / per_second)) as u32)
}

/// A count of units since 1970 as the text that a table would hold.
fn moment(count: i64, per_second: i64, zone: Option<Tz>) -> Value {
    let (seconds, nanos) = seconds(count, per_second);
    Value::Text(match (DateTime::from_timestamp(seconds, nanos), zone) {
        (Some(moment), Some(zone)) => {
            let local = moment.with_timezone(&zone).fixed_offset();
            format!("{}{}", local.naive_local(), local.offset())
        }
        (Some(moment), None) => moment.naive_utc().to_string(),
        (None, _) => count.to_string(),
    })
}

fn day(count: i64, per_second: i64) -> Value {
    let Value::Text(text) = moment(count, per_second, None) else { return Value::Null };
    Value::Text(text.trim_end_matches(" 00:00:00").into())
}

/// A count of units since midnight, likewise.
fn clock(count: i64, per_second: i64) -> Value {
    let (seconds, nanos) = seconds(count, per_second);
    let time = NaiveTime::from_num_seconds_from_midnight_opt(seconds as u32, nanos);
    Value::Text(time.map_or(count.to_string(), |time| time.to_string()))
}

/// Text where the bytes are, and else the bytes.
fn text_or_bytes(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.to_vec()), |text| Value::Text(text.to_owned()))
}

impl Cells {
    /// A column with a value for each row. Lists of equally many fractions become a grid.
    pub fn column(self, column: &dyn Array) -> Read<Value> {
        let Some((items, lengths)) = self.lists(column)? else { return self.values(column).map(Value::List) };
        let width = lengths.first().copied().unwrap_or(0);
        let number = |item: &Value| if let Value::Float(value) = item { Some(*value) } else { None };
        if lengths.iter().all(|len| *len == width)
            && let Some(values) = items.iter().map(number).collect()
        {
            return Ok(Value::Array(Grid {
                shape: [lengths.len(), width].into(),
                numbers: Numbers::Floats(values),
            }));
        }
        let mut items = items.into_iter();
        Ok(Value::List(lengths.iter().map(|len| Value::List(items.by_ref().take(*len).collect())).collect()))
    }

    /// For a column of lists: all their items, and the number in each row. Lists within lists are laid end to end.
    fn lists(self, column: &dyn Array) -> Read<Option<(Vec<Value>, Vec<usize>)>> {
        let rows: Vec<Option<ArrayRef>> = match column.data_type() {
            DataType::FixedSizeList(..) => column.as_fixed_size_list().iter().collect(),
            DataType::List(_) => column.as_list::<i32>().iter().collect(),
            DataType::LargeList(_) => column.as_list::<i64>().iter().collect(),
            DataType::ListView(_) => column.as_list_view::<i32>().iter().collect(),
            DataType::LargeListView(_) => column.as_list_view::<i64>().iter().collect(),
            _ => return Ok(None),
        };
        let (mut items, mut lengths) = (Vec::new(), Vec::with_capacity(rows.len()));
        for row in rows {
            let before = items.len();
            if let Some(row) = row {
                items.extend(self.lists(&row)?.map_or_else(|| self.values(&row), |(items, _)| Ok(items))?);
            }
            lengths.push(items.len() - before);
        }
        Ok(Some((items, lengths)))
    }

    fn decimals<T: DecimalType>(self, column: &dyn Array) -> Vec<Value> {
        let column = column.as_primitive::<T>();
        let convert = |text: String| match text.parse() {
            Ok(whole) => Value::Int(whole),
            Err(_) => text.parse().ok().filter(|_| !self.as_shown).map_or(Value::Text(text), Value::Float),
        };
        each((0..column.len()).map(|row| column.is_valid(row).then(|| column.value_as_string(row))), convert)
    }

    /// The value at each of `places` in `values`.
    fn picked(self, values: &dyn Array, places: impl Iterator<Item = Option<usize>>) -> Read<Vec<Value>> {
        let one = |at: usize| Ok(self.values(&values.slice(at, 1))?.pop().unwrap_or(Value::Null));
        places.map(|place| place.map_or(Ok(Value::Null), one)).collect()
    }

    fn values(self, column: &dyn Array) -> Read<Vec<Value>> {
        let (text, rows) = (|text: &str| Value::Text(text.to_owned()), 0..column.len());
        Ok(downcast_integer_array!(
            column => each(column, |value| Value::Int(value.into())),
            DataType::Null => vec![Value::Null; column.len()],
            DataType::Boolean if self.as_shown => each(column.as_boolean(), |value| text(&value.to_string())),
            DataType::Boolean => each(column.as_boolean(), |value| Value::Int(value.into())),
            DataType::Float16 => fractional::<types::Float16Type>(column),
            DataType::Float32 => fractional::<types::Float32Type>(column),
            DataType::Float64 => fractional::<types::Float64Type>(column),
            DataType::Decimal32(..) => self.decimals::<types::Decimal32Type>(column),
            DataType::Decimal64(..) => self.decimals::<types::Decimal64Type>(column),
            DataType::Decimal128(..) => self.decimals::<types::Decimal128Type>(column),
            DataType::Decimal256(..) => self.decimals::<types::Decimal256Type>(column),
            DataType::Date32 => counts(column, |days| day(86_400 * days, 1)),
            DataType::Date64 => counts(column, |count| day(count, 1_000)),
            DataType::Timestamp(unit, zone) => {
                let zone = zone.as_ref().map(|zone| zone.parse()).transpose().map_err(|_| column.data_type().clone())?;
                counts(column, |count| moment(count, per_second(unit), zone))
            }
            DataType::Time32(unit) | DataType::Time64(unit) => counts(column, |count| clock(count, per_second(unit))),
            DataType::Duration(unit) => counts(column, |count| Value::Float(count as f64 / per_second(unit) as f64)),
            // A month is a twelfth of a mean year.
            DataType::Interval(IntervalUnit::YearMonth) => counts(column, |months| Value::Int(2_629_746 * i128::from(months))),
            DataType::Interval(IntervalUnit::DayTime) => each(column.as_primitive::<types::IntervalDayTimeType>(), |span| {
                Value::Float(86_400.0 * f64::from(span.days) + f64::from(span.milliseconds) / 1e3)
            }),
            DataType::Interval(IntervalUnit::MonthDayNano) => each(column.as_primitive::<types::IntervalMonthDayNanoType>(), |span| {
                Value::Float(2_629_746.0 * f64::from(span.months) + 86_400.0 * f64::from(span.days) + span.nanoseconds as f64 / 1e9)
            }),
            DataType::Utf8 => each(column.as_string::<i32>(), text),
            DataType::LargeUtf8 => each(column.as_string::<i64>(), text),
            DataType::Utf8View => each(column.as_string_view(), text),
            DataType::Binary => each(column.as_binary::<i32>(), text_or_bytes),
            DataType::LargeBinary => each(column.as_binary::<i64>(), text_or_bytes),
            DataType::BinaryView => each(column.as_binary_view(), text_or_bytes),
            DataType::FixedSizeBinary(16) => each(column.as_fixed_size_binary(), |bytes| Value::Text(hexadecimal(bytes))),
            DataType::FixedSizeBinary(_) => each(column.as_fixed_size_binary(), text_or_bytes),
            DataType::Dictionary(..) => {
                let dictionary = column.as_any_dictionary();
                let keys = self.values(dictionary.keys())?;
                self.picked(dictionary.values(), keys.iter().map(|key| Some(key.number()? as usize)))?
            }
            DataType::RunEndEncoded(..) => downcast_run_array!(
                column => self.picked(column.values(), rows.map(|row| Some(column.get_physical_index(row))))?,
                other => return Err(other.clone())
            ),
            DataType::Struct(fields) => {
                let parts = column.as_struct().columns().iter().map(|part| Ok(self.column(part)?.into_rows().into_iter()));
                let mut parts = parts.collect::<Read<Vec<_>>>()?;
                let record = |row: usize| {
                    let entries = fields.iter().zip(&mut parts).map(|(field, part)| (field.name().clone(), part.next().unwrap_or(Value::Null)));
                    Some(Value::Dict(entries.collect())).filter(|_| column.is_valid(row)).unwrap_or(Value::Null)
                };
                rows.map(record).collect()
            }
            DataType::Map(..) => {
                let record = |row: usize| {
                    let entries = column.as_map().value(row);
                    let (keys, values) = (self.values(entries.column(0))?, self.column(entries.column(1))?.into_rows());
                    let name = |key: Value| if let Value::Text(name) = key { name } else { key.number().unwrap_or_default().to_string() };
                    Ok(Value::Dict(keys.into_iter().map(name).zip(values).collect()))
                };
                rows.map(record).collect::<Read<_>>()?
            }
            other => return Err(other.clone())
        ))
    }
}

/// Sixteen bytes are grouped as a UUID is.
pub fn hexadecimal(bytes: &[u8]) -> String {
    let digits = |(at, byte): (usize, &u8)| {
        format!("{}{byte:02x}", if bytes.len() == 16 && [4, 6, 8, 10].contains(&at) { "-" } else { "" })
    };
    bytes.iter().enumerate().map(digits).collect()
}
