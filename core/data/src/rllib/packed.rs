//! A packed column: base64 of an LZ4 frame of a pickle.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lz4_flex::frame::FrameDecoder;

use super::pickle;
use crate::value::Value;

/// The LZ4 frame's magic number, in base64.
pub const PREFIX: &[u8] = b"BCJNG";
/// The most that one packed column may expand to.
const MAX_BYTES: u64 = 512 << 20;

/// Decodes a packed column. Nothing in it is ever executed.
pub fn unpack(text: &[u8]) -> Result<Value, String> {
    let damaged = |cause: &dyn std::fmt::Display| {
        format!("the packed column is damaged ({cause}). Restore the line, or delete it.")
    };
    let frame = STANDARD.decode(text).map_err(|cause| damaged(&cause))?;
    let mut bytes = Vec::new();
    FrameDecoder::new(&frame[..])
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| damaged(&cause))?;
    match bytes.first() {
        None => Err(damaged(&"it is empty")),
        _ if bytes.len() as u64 > MAX_BYTES => Err("the packed column expands to more than 512 MiB. Write smaller batches.".into()),
        Some(0x80) => pickle::read(&bytes).map_err(|cause| {
            format!("the packed column was refused: {cause}. Only numbers and numpy arrays are read; write the log again with output_compress_columns=[].")
        }),
        Some(_) => Err("the column is packed in the pyarrow format that RLlib retired in 2019, which cannot be read. \
                        Write the log again with a newer RLlib, or with output_compress_columns=[]."
            .into()),
    }
}
