//! Parquet, read column by column a window of rows at a time.

use std::io::{BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, ConvertedType, LogicalType, Repetition, TimeUnit};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result as Decoded};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescriptor, Type};

use super::frame::{Frames, Path, clock, lists, moment, text_or_bytes};
use super::{MAX_WHOLE_BYTES, Reading, Source, WINDOW, require_plausible};
use crate::data::value::{MAX_DEPTH, Value};
use crate::error::Result;

struct File(Source, u64);

impl Length for File {
    fn len(&self) -> u64 {
        self.1
    }
}

impl ChunkReader for File {
    type T = BufReader<Source>;

    fn get_read(&self, start: u64) -> Decoded<Self::T> {
        Ok(BufReader::with_capacity(512, self.0.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Decoded<Bytes> {
        if start.saturating_add(length as u64) > self.1 {
            return Err(ParquetError::EOF("a part lies beyond its end".into()));
        }
        let mut bytes = vec![0; length];
        self.0.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

pub fn read(reading: &mut Reading, source: Source) -> Result<()> {
    let size = source.size().map_err(|cause| reading.damaged(cause))?;
    let file = Arc::new(File(source, size));
    let metadata =
        ParquetMetaDataReader::new().parse_and_finish(&*file).map_err(|cause| reading.damaged(cause))?;
    let (schema, mut paths) = (metadata.file_metadata().schema_descr(), Vec::new());
    if schema.columns().iter().any(|column| column.path().parts().len() > MAX_DEPTH) {
        return Err(reading
            .loader
            .refuse(format!("its columns are nested more than {MAX_DEPTH} deep. Flatten them.")));
    }
    schema.root_schema().get_fields().iter().for_each(|field| add_paths(field, Vec::new(), true, &mut paths));
    let (mut frames, mut cells) = (Frames::new(reading, &paths), 0u64);
    for group in metadata.row_groups() {
        let needed: Vec<_> =
            paths.iter().zip(group.columns()).filter(|(path, _)| frames.needs(path)).collect();
        let (rows, values) =
            (group.num_rows().max(1), needed.iter().map(|(_, chunk)| chunk.num_values()).sum::<i64>());
        cells = cells.saturating_add(values.unsigned_abs());
        require_plausible(reading.loader.file_name(), cells, size)?;
        let window = (WINDOW / (values / rows).max(1) as usize).clamp(1, 4096);
        let open = |(_, chunk): &(_, &ColumnChunkMetaData)| open(&file, chunk, rows as usize);
        let mut readers =
            needed.iter().map(open).collect::<Decoded<Vec<_>>>().map_err(|cause| match cause {
                ParquetError::NYI(what) => {
                    reading.loader.refuse(format!("{what}. Write it with Snappy, zstd, gzip or LZ4."))
                }
                cause => reading.damaged(cause),
            })?;
        for start in (0..group.num_rows() as usize).step_by(window) {
            let wanted = window.min(rows as usize - start);
            let leaves = needed.iter().zip(&mut readers).map(|((path, chunk), reader)| {
                Ok(((*path).clone(), read_window(reader, chunk.column_descr(), wanted)?))
            });
            let leaves = leaves.collect::<Decoded<_>>().map_err(|cause| reading.damaged(cause))?;
            frames.take(reading, leaves)?;
        }
    }
    frames.finish(reading)
}

/// The path of each leaf, without the levels that only wrap a list's items.
fn add_paths(field: &Type, mut path: Path, is_named: bool, paths: &mut Vec<Path>) {
    path.extend(is_named.then(|| field.name().to_owned()));
    if field.is_primitive() {
        return paths.push(path);
    }
    let (info, children) = (field.get_basic_info(), field.get_fields());
    let wraps = info.converted_type() == ConvertedType::LIST
        || (!is_named && children.len() == 1 && info.repetition() == Repetition::REPEATED);
    children.iter().for_each(|child| add_paths(child, path.clone(), !wraps, paths));
}

fn open(file: &Arc<File>, chunk: &ColumnChunkMetaData, rows: usize) -> Decoded<ColumnReader> {
    let pages: Box<dyn PageReader> = match chunk.compression() {
        Compression::ZSTD(_) => {
            let plain = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
            Box::new(Zstd(SerializedPageReader::new(file.clone(), &plain, rows, None)?))
        }
        Compression::BROTLI(_) | Compression::LZO => {
            return Err(ParquetError::NYI(
                "it is compressed with Brotli or LZO, which Offbeat does not read".into(),
            ));
        }
        _ => Box::new(SerializedPageReader::new(file.clone(), chunk, rows, None)?),
    };
    Ok(get_column_reader(chunk.column_descr_ptr(), pages))
}

fn read_window(reader: &mut ColumnReader, column: &ColumnDescriptor, rows: usize) -> Decoded<Value> {
    let whole = |value: i64, bits: u32| integer(value, bits, column);
    let bytes = |bytes: &[u8]| match column.converted_type() {
        ConvertedType::DECIMAL => {
            let sign = if bytes.first().is_some_and(|first| *first > 127) { -1.0 } else { 0.0 };
            let digits = bytes.iter().fold(sign, |value, byte| 256.0 * value + f64::from(*byte));
            Value::Float(digits / 10f64.powi(column.type_scale()))
        }
        _ => text_or_bytes(bytes),
    };
    match reader {
        ColumnReader::BoolColumnReader(reader) => {
            decode(reader, column, rows, &|value| Value::Int((*value).into()))
        }
        ColumnReader::Int32ColumnReader(reader) => {
            decode(reader, column, rows, &|value| whole((*value).into(), 32))
        }
        ColumnReader::Int64ColumnReader(reader) => decode(reader, column, rows, &|value| whole(*value, 64)),
        ColumnReader::Int96ColumnReader(reader) => {
            decode(reader, column, rows, &|value| moment(value.to_micros(), 1_000_000))
        }
        ColumnReader::FloatColumnReader(reader) => {
            decode(reader, column, rows, &|value| Value::Float((*value).into()))
        }
        ColumnReader::DoubleColumnReader(reader) => {
            decode(reader, column, rows, &|value| Value::Float(*value))
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            decode(reader, column, rows, &|value| bytes(value.data()))
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            decode(reader, column, rows, &|value| bytes(value.data()))
        }
    }
}

/// What a stored integer of `bits` bits stands for.
fn integer(value: i64, bits: u32, column: &ColumnDescriptor) -> Value {
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1_000,
        TimeUnit::MICROS => 1_000_000,
        TimeUnit::NANOS => 1_000_000_000,
    };
    match (column.converted_type(), column.logical_type_ref()) {
        (_, Some(LogicalType::Timestamp(kind))) => moment(value, per_second(&kind.unit)),
        (_, Some(LogicalType::Time(kind))) => clock(value, per_second(&kind.unit)),
        (ConvertedType::TIMESTAMP_MILLIS, _) => moment(value, 1_000),
        (ConvertedType::TIMESTAMP_MICROS, _) => moment(value, 1_000_000),
        (ConvertedType::DATE, _) => moment(value.saturating_mul(86_400), 1),
        (ConvertedType::DECIMAL, _) => Value::Float(value as f64 / 10f64.powi(column.type_scale())),
        (ConvertedType::UINT_32 | ConvertedType::UINT_64, _) => {
            Value::Int(i128::from(value).rem_euclid(1 << bits))
        }
        _ => Value::Int(value.into()),
    }
}

fn decode<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    rows: usize,
    convert: &dyn Fn(&T::T) -> Value,
) -> Decoded<Value> {
    let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let (found, _, levels) =
        reader.read_records(rows, Some(&mut defined), Some(&mut repeated), &mut values)?;
    if found != rows {
        return Err(ParquetError::EOF(format!("{} has too few rows", column.path())));
    }
    let (mut values, mut items, mut lengths) = (values.iter(), Vec::with_capacity(levels), Vec::new());
    for level in 0..levels {
        let depth = defined.get(level).copied().unwrap_or(0);
        lengths.extend((repeated.get(level) == Some(&0)).then_some(0));
        // Below this depth the list itself is null or empty.
        if depth >= column.repeated_ancestor_def_level() {
            items.push(
                (depth == column.max_def_level())
                    .then(|| values.next())
                    .flatten()
                    .map_or(Value::Null, convert),
            );
            lengths.last_mut().into_iter().for_each(|len| *len += 1);
        }
    }
    Ok(if column.max_rep_level() == 0 { Value::List(items) } else { lists(items, &lengths) })
}

/// Unpacks zstd pages in Rust. The library's own decoder is in C, which the page cannot be built with.
struct Zstd(SerializedPageReader<File>);

impl PageReader for Zstd {
    fn get_next_page(&mut self) -> Decoded<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        let (buffer, plain) = match &mut page {
            None | Some(Page::DataPageV2 { is_compressed: false, .. }) => return Ok(page),
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => (buf, 0),
            Some(Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. }) => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
        };
        if let Some((levels, packed)) =
            buffer.split_at_checked(plain).filter(|(_, packed)| !packed.is_empty())
        {
            let mut bytes = levels.to_vec();
            let decoder = ruzstd::decoding::StreamingDecoder::new(packed);
            decoder
                .map_err(|cause| ParquetError::General(cause.to_string()))?
                .take(MAX_WHOLE_BYTES / 2)
                .read_to_end(&mut bytes)?;
            *buffer = bytes.into();
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Decoded<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Decoded<()> {
        self.0.skip_next_page()
    }
}

impl Iterator for Zstd {
    type Item = Decoded<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
