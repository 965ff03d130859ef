//! Arrow's file format, which Feather is too.

use std::io::Read;

use arrow_buffer::Buffer;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::{Block, CompressionType, convert, root_as_footer, root_as_message};
use offbeat_policy::error::Result;

use super::{Decoded, MAX_WHOLE_BYTES, Reading, Source, batches, require_plausible, unzstd};

pub fn read(reading: &mut Reading, source: Source) -> Result<()> {
    let size = source.size().map_err(|cause| reading.damaged(cause))?;
    let bytes = footer(&source, size).map_err(|cause| reading.damaged(cause))?;
    let footer = root_as_footer(&bytes).map_err(|cause| reading.damaged(cause))?;
    let schema = footer.schema().ok_or_else(|| reading.damaged("it has no schema"))?;
    let schema = convert::try_fb_to_schema(schema).map_err(|cause| reading.damaged(cause))?;
    let mut frames = batches::frames(reading, &schema);
    let mut decoder = FileDecoder::new(schema.into(), footer.version());
    for block in footer.dictionaries().into_iter().flatten() {
        let read =
            message(&source, size, block).and_then(|bytes| Ok(decoder.read_dictionary(block, &bytes)?));
        read.map_err(|cause| reading.damaged(cause))?;
    }
    for block in footer.recordBatches().into_iter().flatten() {
        let read =
            message(&source, size, block).and_then(|bytes| Ok(decoder.read_record_batch(block, &bytes)?));
        if let Some(batch) = read.map_err(|cause| reading.damaged(cause))? {
            require_plausible(reading.loader.file_name(), batch.num_rows() as u64, size)?;
            batches::take(reading, &mut frames, &batch)?;
        }
    }
    frames.finish(reading)
}

/// No memory is taken for a part that the file cannot hold.
fn part(source: &Source, size: u64, start: u64, len: u64) -> Decoded<Vec<u8>> {
    let mut bytes = Vec::new();
    source.at(start.min(size)).take(len).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == len { Ok(bytes) } else { Err("its index does not fit its size".into()) }
}

fn footer(source: &Source, size: u64) -> Decoded<Vec<u8>> {
    let end = size.saturating_sub(10);
    let len = read_footer_length(part(source, size, end, 10)?[..].try_into()?)? as u64;
    part(source, size, end.checked_sub(len).unwrap_or(size), len)
}

/// A block's bytes. The library's own decoder for zstd is in C, which the page cannot be built with, so such
/// buffers are unpacked here, and marked as the format marks one that was stored as it is.
fn message(source: &Source, size: u64, block: &Block) -> Decoded<Buffer> {
    let (head, body) = (usize::try_from(block.metaDataLength())?, u64::try_from(block.bodyLength())?);
    let bytes = part(source, size, block.offset().try_into()?, head as u64 + body)?;
    let prefix = if bytes.starts_with(&[0xff; 4]) { 8 } else { 4 };
    let message =
        root_as_message(bytes.get(prefix..head).unwrap_or_default()).map_err(|cause| cause.to_string())?;
    let batch = message.header_as_record_batch().or_else(|| message.header_as_dictionary_batch()?.data());
    let is_zstd = |batch: &arrow_ipc::RecordBatch| {
        batch.compression().is_some_and(|how| how.codec() == CompressionType::ZSTD)
    };
    let Some(buffers) = batch.filter(is_zstd).and_then(|batch| batch.buffers()) else {
        return Ok(bytes.into());
    };
    let mut plain = bytes[..head].to_vec();
    for buffer in buffers.iter().filter(|buffer| buffer.length() > 0) {
        let stored = bytes[head..]
            .get(buffer.offset().try_into()?..)
            .and_then(|rest| rest.get(..buffer.length() as usize));
        let (len, packed) =
            stored.and_then(<[u8]>::split_first_chunk).ok_or("a buffer lies beyond its block")?;
        let start = (plain.len() - head).next_multiple_of(8);
        plain.resize(head + start, 0);
        plain.extend((-1i64).to_le_bytes());
        match i64::from_le_bytes(*len) {
            ..=0 => plain.extend(packed.iter().filter(|_| *len != [0; 8])),
            _ => unzstd(packed, &mut plain)?,
        }
        if plain.len() as u64 > MAX_WHOLE_BYTES / 2 {
            return Err("a block unpacks to over 1 GiB".into());
        }
        let entry = buffer.0.as_ptr().addr() - bytes.as_ptr().addr();
        let moved = arrow_ipc::Buffer::new(start as i64, (plain.len() - head - start) as i64);
        plain[entry..][..moved.0.len()].copy_from_slice(&moved.0);
    }
    Ok(plain.into())
}
