//! Parquet, read as Arrow's batches, one group of rows after another.

use std::io::{BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use offbeat_policy::error::Result;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::Compression;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as Decoded};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::{Reading, Source, WINDOW, batches, require_plausible, unzstd};
use crate::value::MAX_DEPTH;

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
    let (schema, notes) =
        (metadata.file_metadata().schema_descr(), metadata.file_metadata().key_value_metadata());
    if schema.columns().iter().any(|column| column.path().parts().len() > MAX_DEPTH) {
        return Err(reading
            .loader
            .refuse(format!("its columns are nested more than {MAX_DEPTH} deep. Flatten them.")));
    }
    // Older releases of Ray put a pickle among the notes, which the library cannot read and tensors do not need.
    let arrow = parquet_to_arrow_schema(schema, notes).or_else(|_| parquet_to_arrow_schema(schema, None));
    let arrow = arrow.map_err(|cause| reading.damaged(cause))?;
    let (mut frames, mut cells) = (batches::frames(reading, &arrow), 0u64);
    let needed: Vec<_> =
        (0..schema.num_columns()).filter(|&leaf| frames.needs(schema.column(leaf).path().parts())).collect();
    let mask = ProjectionMask::leaves(schema, needed.iter().copied());
    let levels = parquet_to_arrow_field_levels(schema, mask, Some(arrow.fields()))
        .map_err(|cause| reading.damaged(cause))?;
    for group in metadata.row_groups().iter().filter(|group| group.num_rows() > 0) {
        let chunks = || needed.iter().map(|&leaf| group.column(leaf));
        if chunks().any(|chunk| matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO)) {
            let message = "it is compressed with Brotli or LZO, which Offbeat does not read. Write it with Snappy, zstd, gzip or LZ4.";
            return Err(reading.loader.refuse(message));
        }
        let values =
            chunks().fold(0u64, |values, chunk| values.saturating_add(chunk.num_values().unsigned_abs()));
        cells = cells.saturating_add(values);
        require_plausible(reading.loader.file_name(), cells, size)?;
        let window = (WINDOW / (values / group.num_rows() as u64).max(1) as usize).clamp(1, 4096);
        let own = Group { file: &file, metadata: &metadata, group };
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(&levels, &own, window, None);
        let mut rows = 0;
        for batch in reader.map_err(|cause| reading.damaged(cause))? {
            let batch = batch.map_err(|cause| reading.damaged(cause))?;
            rows += batch.num_rows();
            require_plausible(reading.loader.file_name(), rows as u64, size)?;
            batches::take(reading, &mut frames, &batch)?;
        }
        if rows != own.num_rows() {
            return Err(reading.damaged("a group has other rows than its index says"));
        }
    }
    frames.finish(reading)
}

/// Gives the library the pages of one group of rows.
struct Group<'a> {
    file: &'a Arc<File>,
    metadata: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
}

/// The pages of its one chunk of a column.
struct Chunk(Option<Box<dyn PageReader>>);

impl Iterator for Chunk {
    type Item = Decoded<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for Chunk {}

impl RowGroups for Group<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, column: usize) -> Decoded<Box<dyn PageIterator>> {
        let (chunk, rows) = (self.group.column(column), self.num_rows());
        let pages: Box<dyn PageReader> = if let Compression::ZSTD(_) = chunk.compression() {
            let plain = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
            Box::new(Zstd(SerializedPageReader::new(self.file.clone(), &plain, rows, None)?))
        } else {
            Box::new(SerializedPageReader::new(self.file.clone(), chunk, rows, None)?)
        };
        Ok(Box::new(Chunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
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
            unzstd(packed, &mut bytes)?;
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
